package com.example.shop.id;

import com.example.shop.redis.Keys;
import java.time.Duration;
import java.time.Instant;
import java.time.LocalDate;
import java.time.ZoneOffset;
import org.springframework.data.redis.core.StringRedisTemplate;
import org.springframework.stereotype.Component;

/** IDs that are unique across machines: 31 bits of seconds, then 32 bits of a counter that restarts daily. */
@Component
public class IdGenerator {
    static final Instant EPOCH = Instant.parse("2024-01-01T00:00:00Z");

    private final StringRedisTemplate redis;
    private final Keys keys;

    IdGenerator(StringRedisTemplate redis, Keys keys) {
        this.redis = redis;
        this.keys = keys;
    }

    public long next(String business) {
        Instant now = Instant.now();
        String key = keys.of(business, "counter", LocalDate.ofInstant(now, ZoneOffset.UTC));
        long count = redis.opsForValue().increment(key);
        if (count == 1) {
            redis.expire(key, Duration.ofDays(2));
        }
        return Duration.between(EPOCH, now).toSeconds() << 32 | count;
    }
}
