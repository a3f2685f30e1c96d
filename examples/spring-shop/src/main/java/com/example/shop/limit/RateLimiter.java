package com.example.shop.limit;

import com.example.shop.redis.Scripts;
import java.time.Duration;
import java.util.List;
import java.util.UUID;
import org.springframework.data.redis.core.StringRedisTemplate;
import org.springframework.data.redis.core.script.RedisScript;
import org.springframework.stereotype.Component;

/** A sliding window: no span of time as long as the window holds more permits than the limit. */
@Component
public class RateLimiter {
    private static final RedisScript<Boolean> ACQUIRE = Scripts.load("rate-limit", Boolean.class);

    private final StringRedisTemplate redis;

    RateLimiter(StringRedisTemplate redis) {
        this.redis = redis;
    }

    public boolean tryAcquire(String key, int limit, Duration window) {
        String permit = UUID.randomUUID().toString();
        return redis.execute(ACQUIRE, List.of(key), String.valueOf(limit), String.valueOf(window.toMillis()), permit);
    }
}
