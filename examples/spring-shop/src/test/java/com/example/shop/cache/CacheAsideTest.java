package com.example.shop.cache;

import static org.assertj.core.api.Assertions.assertThat;
import static org.awaitility.Awaitility.await;

import com.example.shop.Format;
import com.example.shop.ShopTest;
import com.example.shop.lock.Locks;
import java.time.Duration;
import java.util.List;
import java.util.Optional;
import java.util.Set;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.concurrent.locks.LockSupport;
import java.util.stream.LongStream;
import org.junit.jupiter.api.Test;
import org.springframework.beans.factory.annotation.Autowired;
import org.springframework.data.redis.core.RedisCallback;
import org.springframework.data.redis.serializer.RedisSerializer;

class CacheAsideTest extends ShopTest {
    private static final Duration LONG_TTL = Duration.ofHours(1);

    @Autowired
    private Locks locks;
    private final String business = uniqueName();
    private final AtomicInteger loads = new AtomicInteger();

    private <V> CacheAside<V> cache(RedisSerializer<V> serializer, Duration ttl) {
        return new CacheAside<>(redis.getConnectionFactory(), locks, keys, business, serializer, ttl);
    }

    @Format.TestEach
    <V> void aLoaderThatAnUpdateOvertakesCachesNothing(Format<V> format) {
        CacheAside<V> cache = cache(format.serializer(), LONG_TTL);
        cache.get(1, () -> {
            V rowBeforeUpdate = format.value(1);
            cache.evict(1);
            return Optional.of(rowBeforeUpdate);
        });
        assertThat(cache.get(1, () -> Optional.of(format.value(2)))).contains(format.value(2));
        assertThat(cache.get(1, () -> Optional.of(format.value(3)))).contains(format.value(2));
    }

    @Format.TestEach
    <V> void aMissingRowIsCachedAsAnEmptyString(Format<V> format) throws Exception {
        CacheAside<V> cache = cache(format.serializer(), LONG_TTL);
        assertThat(redis.opsForValue().get(cache.entryKey(1))).isNull();
        assertThat(together(50, thread -> cache.get(1, () -> {
            loads.incrementAndGet();
            return Optional.empty();
        }))).containsOnly(Optional.empty());
        assertThat(loads).hasValue(1);
        assertThat(redis.opsForValue().get(cache.entryKey(1))).isEmpty();
        assertThat(redis.getExpire(cache.entryKey(1))).isBetween(1L, 144L);
    }

    @Format.TestEach
    <V> void anExpiredHotKeyIsRebuiltOnceFor200Threads(Format<V> format) throws Exception {
        cache(format.serializer(), Duration.ofMillis(50)).get(1, () -> Optional.of(format.value(0)));
        CacheAside<V> cache = cache(format.serializer(), LONG_TTL);
        await().until(() -> !redis.hasKey(cache.entryKey(1)));

        List<Optional<V>> seen = together(200, thread -> cache.get(1, () -> {
            LockSupport.parkNanos(Duration.ofMillis(100).toNanos());
            return Optional.of(format.value(loads.incrementAndGet()));
        }));
        assertThat(seen).containsOnly(Optional.of(format.value(1)));
        assertThat(loads).hasValue(1);
    }

    @Test
    void entriesLoadedTogetherGetDifferentTtls() throws Exception {
        CacheAside<String> cache = cache(RedisSerializer.string(), LONG_TTL);
        List<Long> minutes = together(200, id -> {
            cache.get(id, () -> Optional.of("茶"));
            return redis.getExpire(cache.entryKey(id), TimeUnit.MINUTES);
        });
        assertThat(minutes).allSatisfy(left -> assertThat(left).isBetween(57L, 72L));
        assertThat(Set.copyOf(minutes)).hasSizeGreaterThan(10);
    }

    /** Each check brackets the server's moment between two readings of the clock, so a stall cannot fail it. */
    @Test
    void entriesExpireNeitherEarlyNorLate() throws Exception {
        CacheAside<String> cache = cache(RedisSerializer.string(), Duration.ofMillis(500));
        together(100, id -> {
            long earliest = System.currentTimeMillis() + 500;
            cache.get(id, () -> Optional.of("茶"));
            long latest = System.currentTimeMillis() + 600;
            for (long asked = 0; redis.hasKey(cache.entryKey(id)); asked = System.currentTimeMillis()) {
                assertThat(asked).isLessThanOrEqualTo(latest);
                Thread.sleep(20);
            }
            return assertThat(System.currentTimeMillis()).isGreaterThanOrEqualTo(earliest);
        });
    }

    @Test
    void entriesExpireThoughNobodyReadsThem() throws Exception {
        CacheAside<String> cache = cache(RedisSerializer.string(), Duration.ofMillis(500));
        long expiredBefore = expiredKeys();
        together(20, thread -> LongStream.range(thread * 50, thread * 50 + 50)
                .mapToObj(id -> cache.get(id, () -> Optional.of("茶"))).toList());
        await().until(() -> expiredKeys() >= expiredBefore + 1000);
        await().until(() -> redis.keys(keys.of(business, "*", "*")).isEmpty());
    }

    private long expiredKeys() {
        RedisCallback<String> query = server -> server.serverCommands().info("stats").getProperty("expired_keys");
        return Long.parseLong(redis.execute(query));
    }
}
