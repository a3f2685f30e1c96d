package com.example.shop;

import static org.assertj.core.api.Assertions.assertThat;

import com.example.shop.redis.Keys;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.UUID;
import java.util.concurrent.CountDownLatch;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import java.util.concurrent.Future;
import java.util.concurrent.TimeUnit;
import org.awaitility.Awaitility;
import org.junit.jupiter.api.BeforeAll;
import org.junit.jupiter.api.Timeout;
import org.springframework.beans.factory.annotation.Autowired;
import org.springframework.boot.test.context.SpringBootTest;
import org.springframework.data.redis.core.StringRedisTemplate;

/** The one application that all the tests share. Its keys have a prefix of their own, so nothing is flushed. */
@SpringBootTest(webEnvironment = SpringBootTest.WebEnvironment.RANDOM_PORT, properties = {
    "shop.project=test-${random.uuid}", "logging.level.root=warn", "spring.main.banner-mode=off",
    // FlashSaleTest makes a scheduled task fail on purpose.
    "logging.level.org.springframework.scheduling=off"})
@Timeout(value = 3, unit = TimeUnit.MINUTES)
public abstract class ShopTest {
    @Autowired
    protected StringRedisTemplate redis;
    @Autowired
    protected Keys keys;

    protected interface Task<T> {
        T run(int threadNumber) throws Exception;
    }

    @BeforeAll
    static void prepare(@Autowired StringRedisTemplate redis) {
        String client = System.getProperty("spring.data.redis.client-type", "lettuce");
        assertThat(redis.getConnectionFactory().getClass().getSimpleName()).startsWithIgnoringCase(client);
        Awaitility.setDefaultTimeout(Duration.ofMinutes(1));
        Awaitility.setDefaultPollInterval(Duration.ofMillis(20));
    }

    /** Runs a task on many threads that all start at the same moment. */
    protected static <T> List<T> together(int threadCount, Task<T> task) throws Exception {
        ExecutorService threads = Executors.newFixedThreadPool(threadCount);
        var ready = new CountDownLatch(threadCount);
        try {
            List<Future<T>> running = new ArrayList<>();
            for (int i = 0; i < threadCount; i++) {
                int number = i;
                running.add(threads.submit(() -> {
                    ready.countDown();
                    ready.await();
                    return task.run(number);
                }));
            }
            List<T> results = new ArrayList<>();
            for (Future<T> result : running) {
                results.add(result.get());
            }
            return results;
        } finally {
            threads.shutdownNow();
        }
    }

    protected static String uniqueName() {
        return UUID.randomUUID().toString();
    }

    protected String uniqueKey() {
        return keys.of("test", "key", uniqueName());
    }
}
