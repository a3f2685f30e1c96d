package com.example.shop.cache;

import static java.nio.charset.StandardCharsets.UTF_8;

import com.example.shop.lock.Locks;
import com.example.shop.redis.Keys;
import com.example.shop.redis.Scripts;
import com.example.shop.redis.Templates;
import java.time.Duration;
import java.util.List;
import java.util.Optional;
import java.util.concurrent.ThreadLocalRandom;
import java.util.concurrent.locks.LockSupport;
import java.util.function.Supplier;
import org.springframework.data.redis.connection.RedisConnectionFactory;
import org.springframework.data.redis.core.RedisTemplate;
import org.springframework.data.redis.core.script.RedisScript;
import org.springframework.data.redis.serializer.RedisSerializer;

/**
 * A cache in front of a database. One caller loads a missing entry under a mutex while the others wait.
 *
 * <p>A slow loader could read a row, be overtaken by an update, and then cache the old row. So
 * {@link #evict} deletes the mutex too, and a loader that has lost its mutex stores nothing.
 */
public class CacheAside<V> {
    private static final RedisScript<Boolean> STORE = Scripts.load("cache-store", Boolean.class);
    private static final Duration MUTEX_TTL = Duration.ofSeconds(30);
    private static final Duration RETRY_PAUSE = Duration.ofMillis(20);
    /** Stands for a row that the database lacks, so no value may serialize to zero bytes. */
    private static final byte[] NO_ROW = {};
    private static final Duration NO_ROW_TTL = Duration.ofMinutes(2);

    private final RedisTemplate<String, byte[]> redis;
    private final Locks locks;
    private final Keys keys;
    private final String business;
    private final RedisSerializer<V> serializer;
    private final Duration ttl;

    public CacheAside(RedisConnectionFactory connections, Locks locks, Keys keys,
            String business, RedisSerializer<V> serializer, Duration ttl) {
        this.redis = Templates.of(connections, RedisSerializer.byteArray());
        this.locks = locks;
        this.keys = keys;
        this.business = business;
        this.serializer = serializer;
        this.ttl = ttl;
    }

    public Optional<V> get(long id, Supplier<Optional<V>> loader) {
        while (!Thread.currentThread().isInterrupted()) {
            byte[] entry = redis.opsForValue().get(entryKey(id));
            if (entry != null) {
                return decode(entry);
            }
            Optional<Locks.Lease> lease = locks.tryLock(mutexKey(id), MUTEX_TTL);
            if (lease.isPresent()) {
                try {
                    return rebuild(id, lease.get(), loader);
                } finally {
                    locks.unlock(lease.get());
                }
            }
            LockSupport.parkNanos(RETRY_PAUSE.toNanos());
        }
        throw new IllegalStateException("Interrupted while waiting for " + entryKey(id));
    }

    /** Call this after the database has committed a change to the row. */
    public void evict(long id) {
        redis.delete(List.of(entryKey(id), mutexKey(id)));
    }

    private Optional<V> rebuild(long id, Locks.Lease lease, Supplier<Optional<V>> loader) {
        // The mutex's last holder may have finished since this caller's miss.
        byte[] entry = redis.opsForValue().get(entryKey(id));
        if (entry != null) {
            return decode(entry);
        }
        Optional<V> row = loader.get();
        long lifeMillis = randomise(row.isPresent() ? ttl : NO_ROW_TTL);
        redis.execute(STORE, List.of(entryKey(id), lease.key()), lease.token().getBytes(UTF_8),
                row.map(serializer::serialize).orElse(NO_ROW), String.valueOf(lifeMillis).getBytes(UTF_8));
        return row;
    }

    /** Adds up to a fifth, so that entries loaded together do not expire together. */
    private static long randomise(Duration life) {
        return life.toMillis() + ThreadLocalRandom.current().nextLong(life.toMillis() / 5 + 1);
    }

    private Optional<V> decode(byte[] entry) {
        return entry.length == 0 ? Optional.empty() : Optional.of(serializer.deserialize(entry));
    }

    String entryKey(long id) {
        return keys.of(business, "cache", "{" + id + "}");
    }

    private String mutexKey(long id) {
        return keys.of(business, "mutex", "{" + id + "}");
    }
}
