package com.example.shop.cache;

import static org.assertj.core.api.Assertions.assertThat;
import static org.awaitility.Awaitility.await;

import com.example.shop.Format;
import com.example.shop.ShopTest;
import com.example.shop.lock.Locks;
import java.time.Duration;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.function.Supplier;
import org.springframework.beans.factory.annotation.Autowired;

class HotValueTest extends ShopTest {
    @Autowired
    private Locks locks;
    private final String name = uniqueName();

    private <V> HotValue<V> hotValue(Format<V> format, Duration freshFor, Supplier<V> loader) {
        return new HotValue<>(redis.getConnectionFactory(), locks, keys, name, format.serializer(), freshFor, loader);
    }

    @Format.TestEach
    <V> void twoHundredThreadsReadTheOldValueDuringOneRebuild(Format<V> format) throws Exception {
        hotValue(format, Duration.ZERO, () -> format.value(0)).load();
        var loads = new AtomicInteger();
        var databaseAnswers = new CompletableFuture<Void>();
        HotValue<V> hot = hotValue(format, Duration.ofHours(1), () -> {
            int number = loads.incrementAndGet();
            databaseAnswers.join();
            return format.value(number);
        });

        assertThat(together(200, thread -> hot.get())).containsOnly(format.value(0));
        databaseAnswers.complete(null);
        await().until(() -> hot.get().equals(format.value(1)));
        await().until(() -> !redis.hasKey(keys.of("hot", "mutex", name)));
        assertThat(loads).hasValue(1);
        assertThat(redis.getExpire(keys.of("hot", "value", name))).isEqualTo(-1);
    }

    @Format.TestEach
    <V> void aLostKeyIsLoadedByItsNextReader(Format<V> format) {
        var loads = new AtomicInteger();
        HotValue<V> hot = hotValue(format, Duration.ofHours(1), () -> format.value(loads.incrementAndGet()));
        hot.load();
        redis.delete(keys.of("hot", "value", name));
        assertThat(hot.get()).isEqualTo(format.value(2));
        assertThat(hot.get()).isEqualTo(format.value(2));
    }
}
