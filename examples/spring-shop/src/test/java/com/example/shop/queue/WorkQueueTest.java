package com.example.shop.queue;

import static org.assertj.core.api.Assertions.assertThat;

import com.example.shop.Format;
import com.example.shop.ShopTest;
import com.example.shop.redis.Templates;
import java.time.Duration;
import java.util.List;
import java.util.stream.LongStream;
import java.util.stream.Stream;
import org.junit.jupiter.api.Test;

class WorkQueueTest extends ShopTest {
    @Format.TestEach
    <V> void eachItemIsDeliveredOnce(Format<V> format) throws Exception {
        String key = uniqueKey();
        var queue = new WorkQueue<>(Templates.of(redis.getConnectionFactory(), format.serializer()), key);
        List<V> items = LongStream.range(0, 500).mapToObj(format::value).toList();
        // Five producers, and ten consumers that keep running dry.
        List<List<V>> received = together(15, thread -> {
            if (thread < 5) {
                items.subList(thread * 100, thread * 100 + 100).forEach(queue::add);
                return List.of();
            }
            return Stream.generate(() -> queue.poll(Duration.ofSeconds(20)).orElseThrow()).limit(50).toList();
        });
        assertThat(received.stream().flatMap(List::stream)).containsExactlyInAnyOrderElementsOf(items);
        assertThat(redis.hasKey(key)).isFalse();
    }

    @Test
    void itemsComeInOrderUntilTheWaitRunsOut() {
        var queue = new WorkQueue<>(redis, uniqueKey());
        queue.add("一");
        queue.add("二");
        assertThat(Stream.generate(() -> queue.poll(Duration.ofSeconds(1)).orElse(null)).limit(3))
                .containsExactly("一", "二", null);
    }
}
