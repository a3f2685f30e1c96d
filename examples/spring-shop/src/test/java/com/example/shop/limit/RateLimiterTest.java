package com.example.shop.limit;

import static org.assertj.core.api.Assertions.assertThat;

import com.example.shop.ShopTest;
import java.time.Duration;
import java.util.List;
import org.junit.jupiter.api.Test;
import org.springframework.beans.factory.annotation.Autowired;

class RateLimiterTest extends ShopTest {
    @Autowired
    private RateLimiter limiter;

    @Test
    void aBurstGetsExactlyTheLimit() throws Exception {
        String key = uniqueKey();
        assertThat(together(200, thread -> limiter.tryAcquire(key, 25, Duration.ofHours(1))))
                .filteredOn(permitted -> permitted).hasSize(25);
    }

    @Test
    void permitsReturnNoFasterThanTheWindowSlides() throws Exception {
        String key = uniqueKey();
        long start = System.currentTimeMillis();
        List<Long> waits = together(40, thread -> {
            while (!limiter.tryAcquire(key, 10, Duration.ofMillis(200))) {
                Thread.sleep(10);
            }
            return System.currentTimeMillis() - start;
        }).stream().sorted().toList();
        for (int permit = 0; permit < waits.size(); permit++) {
            assertThat(waits.get(permit)).isGreaterThanOrEqualTo(permit / 10 * 200);
        }
    }
}
