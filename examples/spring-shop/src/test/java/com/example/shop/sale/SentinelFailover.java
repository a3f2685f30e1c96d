package com.example.shop.sale;

import static org.assertj.core.api.Assertions.assertThat;
import static org.awaitility.Awaitility.await;

import com.example.shop.ShopTest;
import com.example.shop.sale.FlashSale.Outcome;
import java.time.Duration;
import java.util.concurrent.atomic.AtomicInteger;
import org.junit.jupiter.api.Test;
import org.springframework.beans.factory.annotation.Autowired;
import org.springframework.jdbc.core.simple.JdbcClient;
import org.springframework.test.context.TestPropertySource;

/** Sells all through a failover. It runs only under {@code tests/clients/run sentinel}, which kills the primary. */
@TestPropertySource(properties = "logging.level.root=off")
class SentinelFailover extends ShopTest {
    private static final long VOUCHER = 1;

    @Test
    void theSaleGoesOnWithTheNewPrimary(@Autowired FlashSale sale, @Autowired JdbcClient database) {
        sale.addStock(VOUCHER, 1_000_000);
        long early = sale.buy(VOUCHER, "early").orderId();
        redis.opsForSet().add("failover:ready", uniqueName());

        // While there is no primary, a purchase waits on Lettuce and fails on Jedis.
        var buyers = new AtomicInteger();
        await().atMost(Duration.ofMinutes(2)).ignoreExceptions().until(() -> {
            Outcome outcome = sale.buy(VOUCHER, "buyer" + buyers.incrementAndGet()).outcome();
            return outcome == Outcome.ACCEPTED && redis.hasKey("failover:done");
        });

        assertThat(sale.buy(VOUCHER, "early").outcome()).isEqualTo(Outcome.ALREADY_BOUGHT);
        long late = sale.buy(VOUCHER, "late").orderId();
        await().until(() -> database.sql("SELECT buyer FROM orders WHERE id IN (?, ?)").params(early, late)
                .query(String.class).list().size() == 2);
    }
}
