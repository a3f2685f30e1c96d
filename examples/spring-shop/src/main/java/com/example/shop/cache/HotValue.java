package com.example.shop.cache;

import com.example.shop.lock.Locks;
import com.example.shop.redis.Keys;
import com.example.shop.redis.Templates;
import java.nio.ByteBuffer;
import java.time.Duration;
import java.util.List;
import java.util.Map;
import java.util.function.Supplier;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;
import org.springframework.data.redis.connection.RedisConnectionFactory;
import org.springframework.data.redis.core.BoundHashOperations;
import org.springframework.data.redis.serializer.RedisSerializer;

/**
 * Logical expiry, for a value that is too popular to wait for. It is stored beside its deadline, with no
 * TTL. After the deadline readers still get it at once, while one of them has it rebuilt in the background.
 */
public class HotValue<V> {
    private static final Logger LOG = LoggerFactory.getLogger(HotValue.class);
    private static final Duration MUTEX_TTL = Duration.ofSeconds(30);

    private final BoundHashOperations<String, String, byte[]> hash;
    private final Locks locks;
    private final String mutexKey;
    private final RedisSerializer<V> serializer;
    private final Duration freshFor;
    private final Supplier<V> loader;

    public HotValue(RedisConnectionFactory connections, Locks locks, Keys keys,
            String name, RedisSerializer<V> serializer, Duration freshFor, Supplier<V> loader) {
        this.hash = Templates.of(connections, RedisSerializer.byteArray()).boundHashOps(keys.of("hot", "value", name));
        this.locks = locks;
        this.mutexKey = keys.of("hot", "mutex", name);
        this.serializer = serializer;
        this.freshFor = freshFor;
        this.loader = loader;
    }

    /** Call this at start-up too: while the key is missing, every reader goes to the loader. */
    public V load() {
        V value = loader.get();
        long deadline = System.currentTimeMillis() + freshFor.toMillis();
        hash.putAll(Map.of(
                "value", serializer.serialize(value),
                "deadline", ByteBuffer.allocate(Long.BYTES).putLong(deadline).array()));
        return value;
    }

    public V get() {
        List<byte[]> fields = hash.multiGet(List.of("value", "deadline"));
        if (fields.get(0) == null) {
            return load();
        }
        if (hasPassed(fields.get(1))) {
            locks.tryLock(mutexKey, MUTEX_TTL).ifPresent(lease -> new Thread(() -> rebuild(lease), "rebuild").start());
        }
        return serializer.deserialize(fields.get(0));
    }

    private void rebuild(Locks.Lease lease) {
        try {
            // The mutex's last holder may have finished since the reader looked.
            if (hasPassed(hash.get("deadline"))) {
                load();
            }
        } catch (RuntimeException failure) {
            LOG.warn("Cannot rebuild {}", hash.getKey(), failure);
        } finally {
            locks.unlock(lease);
        }
    }

    private static boolean hasPassed(byte[] deadline) {
        return deadline == null || ByteBuffer.wrap(deadline).getLong() <= System.currentTimeMillis();
    }
}
