package com.example.shop.login;

import static org.assertj.core.api.Assertions.assertThat;
import static org.awaitility.Awaitility.await;

import com.example.shop.ShopTest;
import com.example.shop.limit.RateLimiter;
import java.time.Duration;
import java.time.Instant;
import java.util.Optional;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;
import org.springframework.beans.factory.annotation.Autowired;

class LoginsTest extends ShopTest {
    private static final Duration IDLE_TIMEOUT = Duration.ofSeconds(3);

    private Logins logins;

    @BeforeEach
    void shortenTheIdleTimeout(@Autowired RateLimiter limiter, @Autowired SmsOutbox outbox) {
        logins = new Logins(redis, keys, limiter, outbox, IDLE_TIMEOUT);
    }

    private String receiveCode(String phone) {
        assertThat(logins.sendCode(phone)).isTrue();
        return redis.opsForValue().get(keys.of("login", "code", phone));
    }

    @Test
    void aCodeLastsTwoMinutesAndWorksOnce() throws Exception {
        String code = receiveCode("13800000001");
        assertThat(redis.getExpire(keys.of("login", "code", "13800000001"))).isBetween(90L, 120L);
        assertThat(together(50, thread -> logins.logIn("13800000001", code)))
                .filteredOn(Optional::isPresent).hasSize(1);
        await().until(() -> !redis.hasKey(keys.of("sms", "queue", "outbox")));
    }

    @Test
    void aWrongGuessSpendsTheCode() {
        String code = receiveCode("13800000002");
        assertThat(logins.logIn("13800000002", "guess")).isEmpty();
        assertThat(logins.logIn("13800000002", code)).isEmpty();
    }

    @Test
    void aTokenLivesWhileUsedAndVanishesWhenIdle() throws Exception {
        String idle = logins.logIn("13800000003", receiveCode("13800000003")).orElseThrow();
        String busy = logins.logIn("13800000004", receiveCode("13800000004")).orElseThrow();
        Instant end = Instant.now().plus(IDLE_TIMEOUT).plusMillis(200);
        together(20, thread -> {
            while (Instant.now().isBefore(end)) {
                assertThat(logins.authenticate(busy).orElseThrow().nickname()).startsWith("用户");
                Thread.sleep(50);
            }
            return null;
        });
        assertThat(logins.authenticate(busy).map(User::phone)).contains("13800000004");
        assertThat(logins.authenticate(idle)).isEmpty();
        await().until(() -> !redis.hasKey(keys.of("login", "token", busy)));
    }
}
