package com.example.shop.lock;

import static org.assertj.core.api.Assertions.assertThat;
import static org.awaitility.Awaitility.await;

import com.example.shop.ShopTest;
import java.time.Duration;
import java.util.Optional;
import org.junit.jupiter.api.Test;
import org.springframework.beans.factory.annotation.Autowired;

class LocksTest extends ShopTest {
    @Autowired
    private Locks locks;

    private Locks.Lease waitFor(String key) {
        return await().until(() -> locks.tryLock(key, Duration.ofMinutes(5)), Optional::isPresent).orElseThrow();
    }

    @Test
    void aLateOwnerCannotReleaseItsSuccessorsLock() throws Exception {
        String key = uniqueKey();
        Locks.Lease late = locks.tryLock(key, Duration.ofMillis(100)).orElseThrow();
        Locks.Lease successor = waitFor(key);
        assertThat(together(50, thread -> locks.unlock(late) || locks.tryLock(key, Duration.ofMinutes(5)).isPresent()))
                .containsOnly(false);
        assertThat(locks.unlock(successor)).isTrue();
        assertThat(redis.hasKey(key)).isFalse();
    }

    @Test
    void noUpdateIsLostUnderTheLock() throws Exception {
        String key = uniqueKey();
        String counter = uniqueKey();
        redis.opsForValue().set(counter, "0");
        assertThat(together(30, thread -> {
            Locks.Lease lease = waitFor(key);
            redis.opsForValue().set(counter, String.valueOf(Integer.parseInt(redis.opsForValue().get(counter)) + 1));
            return locks.unlock(lease);
        })).containsOnly(true);
        assertThat(redis.opsForValue().get(counter)).isEqualTo("30");
    }
}
