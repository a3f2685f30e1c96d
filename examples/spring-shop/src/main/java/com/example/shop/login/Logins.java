package com.example.shop.login;

import com.example.shop.limit.RateLimiter;
import com.example.shop.redis.Keys;
import com.example.shop.redis.Scripts;
import java.security.SecureRandom;
import java.time.Duration;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.UUID;
import org.springframework.beans.factory.annotation.Value;
import org.springframework.data.redis.core.StringRedisTemplate;
import org.springframework.data.redis.core.script.RedisScript;
import org.springframework.stereotype.Service;

/** Login by a code sent in an SMS. The token that it earns lives for as long as it is used. */
@Service
public class Logins {
    private static final RedisScript<Boolean> LOG_IN = Scripts.load("login", Boolean.class);
    private static final Duration CODE_TTL = Duration.ofMinutes(2);
    private static final int CODES_PER_HOUR = 5;

    private final SecureRandom random = new SecureRandom();
    private final StringRedisTemplate redis;
    private final Keys keys;
    private final RateLimiter limiter;
    private final SmsOutbox outbox;
    private final Duration idleTimeout;

    Logins(StringRedisTemplate redis, Keys keys, RateLimiter limiter, SmsOutbox outbox,
            @Value("${shop.idle-timeout}") Duration idleTimeout) {
        this.redis = redis;
        this.keys = keys;
        this.limiter = limiter;
        this.outbox = outbox;
        this.idleTimeout = idleTimeout;
    }

    /** Returns false if this phone has asked too often. */
    public boolean sendCode(String phone) {
        if (!limiter.tryAcquire(keys.of("login", "limit", phone), CODES_PER_HOUR, Duration.ofHours(1))) {
            return false;
        }
        String code = "%06d".formatted(random.nextInt(1_000_000));
        redis.opsForValue().set(keys.of("login", "code", phone), code, CODE_TTL);
        outbox.send(phone, "您的验证码是 " + code);
        return true;
    }

    /** Trades a code for a token. Any attempt spends the code, so it cannot be found by trial. */
    public Optional<String> logIn(String phone, String code) {
        if (!code.equals(redis.opsForValue().getAndDelete(keys.of("login", "code", phone)))) {
            return Optional.empty();
        }
        String token = UUID.randomUUID().toString();
        String nickname = "用户" + random.nextInt(10_000);
        redis.execute(LOG_IN, List.of(tokenKey(token)), phone, nickname, String.valueOf(idleTimeout.toMillis()));
        return Optional.of(token);
    }

    /** Finds the token's user, and starts its idle timeout again. */
    public Optional<User> authenticate(String token) {
        redis.expire(tokenKey(token), idleTimeout);
        Map<String, String> user = redis.<String, String>opsForHash().entries(tokenKey(token));
        return user.isEmpty() ? Optional.empty() : Optional.of(new User(user.get("phone"), user.get("nickname")));
    }

    private String tokenKey(String token) {
        return keys.of("login", "token", token);
    }
}
