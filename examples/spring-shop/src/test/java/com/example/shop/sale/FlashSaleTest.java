package com.example.shop.sale;

import static org.assertj.core.api.Assertions.assertThat;
import static org.awaitility.Awaitility.await;

import com.example.shop.ShopTest;
import com.example.shop.sale.FlashSale.Outcome;
import com.example.shop.sale.FlashSale.Receipt;
import java.util.List;
import java.util.Objects;
import org.junit.jupiter.api.Test;
import org.springframework.beans.factory.annotation.Autowired;
import org.springframework.data.domain.Range;
import org.springframework.jdbc.core.simple.JdbcClient;

class FlashSaleTest extends ShopTest {
    @Autowired
    private FlashSale sale;
    @Autowired
    private JdbcClient database;

    private <T> List<T> written(String column, Class<T> type, long voucherId) {
        await().until(() -> redis.opsForStream().size(sale.ordersKey()) == 0);
        return database.sql("SELECT " + column + " FROM orders WHERE voucher_id = ?").param(voucherId)
                .query(type).list();
    }

    @Test
    void twoHundredBuyersGetExactly100VouchersNoneTwice() throws Exception {
        sale.addStock(1, 100);
        // Each buyer clicks twice at once.
        List<Receipt> receipts = together(400, thread -> sale.buy(1, "买家" + thread / 2));
        List<Long> orderIds = receipts.stream().map(Receipt::orderId).filter(Objects::nonNull).toList();

        assertThat(orderIds).hasSize(100);
        assertThat(receipts).filteredOn(receipt -> receipt.outcome() == Outcome.ALREADY_BOUGHT).hasSize(100);
        assertThat(receipts).filteredOn(receipt -> receipt.outcome() == Outcome.SOLD_OUT).hasSize(200);
        assertThat(written("id", Long.class, 1)).containsExactlyInAnyOrderElementsOf(orderIds);
        assertThat(written("buyer", String.class, 1)).doesNotHaveDuplicates().allMatch(name -> name.startsWith("买家"));
        assertThat(redis.opsForStream().pending(sale.ordersKey(), OrderWriter.GROUP).getTotalPendingMessages())
                .isZero();
    }

    @Test
    void anOrderThatCouldNotBeWrittenIsTriedAgain() {
        sale.addStock(2, 1);
        database.sql("ALTER TABLE orders ADD CONSTRAINT outage CHECK (voucher_id <> 2)").update();
        Receipt receipt = sale.buy(2, "买家");
        await().until(() -> redis.opsForStream().pending(sale.ordersKey(), OrderWriter.GROUP, Range.unbounded(), 10)
                .stream().anyMatch(order -> order.getTotalDeliveryCount() > 1));
        database.sql("ALTER TABLE orders DROP CONSTRAINT outage").update();
        assertThat(written("id", Long.class, 2)).containsExactly(receipt.orderId());
    }

    @Test
    void ordersAreStillWrittenAfterTheServerLosesTheStream() {
        assertThat(redis.delete(sale.ordersKey())).isTrue();
        sale.addStock(3, 1);
        Receipt receipt = sale.buy(3, "买家");
        assertThat(written("id", Long.class, 3)).containsExactly(receipt.orderId());
    }

    @Test
    void aRestartFindsItsConsumerGroup(@Autowired OrderWriter writer) {
        writer.createGroup();
        assertThat(redis.opsForStream().groups(sale.ordersKey()).groupCount()).isEqualTo(1);
    }
}
