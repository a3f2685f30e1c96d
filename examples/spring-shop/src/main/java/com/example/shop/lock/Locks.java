package com.example.shop.lock;

import com.example.shop.redis.Scripts;
import java.time.Duration;
import java.util.List;
import java.util.Optional;
import java.util.UUID;
import org.springframework.data.redis.core.StringRedisTemplate;
import org.springframework.data.redis.core.script.RedisScript;
import org.springframework.stereotype.Component;

/** Locks that expire, so that a dead owner blocks nobody, and that only their owner can release. */
@Component
public class Locks {
    private static final RedisScript<Boolean> UNLOCK = Scripts.load("unlock", Boolean.class);

    private final StringRedisTemplate redis;

    public record Lease(String key, String token) {}

    Locks(StringRedisTemplate redis) {
        this.redis = redis;
    }

    public Optional<Lease> tryLock(String key, Duration ttl) {
        var lease = new Lease(key, UUID.randomUUID().toString());
        return redis.opsForValue().setIfAbsent(key, lease.token(), ttl) ? Optional.of(lease) : Optional.empty();
    }

    /** Returns false, and changes nothing, if the lease has run out. */
    public boolean unlock(Lease lease) {
        return redis.execute(UNLOCK, List.of(lease.key()), lease.token());
    }
}
