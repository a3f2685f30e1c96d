package com.example.shop.catalog;

import static org.assertj.core.api.Assertions.assertThat;

import com.example.shop.ShopTest;
import java.util.concurrent.atomic.AtomicLong;
import org.junit.jupiter.api.Test;
import org.springframework.beans.factory.annotation.Autowired;
import org.springframework.jdbc.core.simple.JdbcClient;

class CatalogTest extends ShopTest {
    @Autowired
    private Catalog catalog;

    @Test
    void noReadIsStaleOnceAnUpdateHasReturned() throws Exception {
        int lastPrice = 100;
        var savedPrice = new AtomicLong();
        catalog.save(new Product(100, "普洱", 0));
        together(12, thread -> {
            for (long known = 0; known < lastPrice; known = savedPrice.get()) {
                if (thread == 0) {
                    catalog.save(new Product(100, "普洱", known + 1));
                    known = savedPrice.incrementAndGet();
                }
                assertThat(catalog.find(100).orElseThrow().priceCents()).isGreaterThanOrEqualTo(known);
            }
            return null;
        });
    }

    @Test
    void readsComeFromTheCacheUntilAnUpdate(@Autowired JdbcClient database) {
        var product = new Product(101, "碧螺春", 900);
        String key = keys.of("product", "cache", "{101}");
        assertThat(catalog.find(101)).isEmpty();
        catalog.save(product);
        assertThat(catalog.find(101)).contains(product);
        assertThat(redis.opsForValue().get(key)).contains("\"name\":\"碧螺春\"");
        assertThat(redis.getExpire(key)).isBetween(27 * 60L, 36 * 60L);

        database.sql("DELETE FROM products WHERE id = 101").update();
        assertThat(catalog.find(101)).contains(product);
        catalog.save(product);
        assertThat(redis.hasKey(key)).isFalse();
    }
}
