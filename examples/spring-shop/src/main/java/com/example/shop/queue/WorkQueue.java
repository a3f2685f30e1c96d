package com.example.shop.queue;

import java.time.Duration;
import java.util.Optional;
import org.springframework.data.redis.core.ListOperations;
import org.springframework.data.redis.core.RedisTemplate;

/**
 * A queue on LPUSH and BRPOP. Each item goes to one consumer, and is lost if that consumer dies.
 * For work that must not be lost, use a stream as the flash sale does.
 */
public class WorkQueue<V> {
    private final ListOperations<String, V> lists;
    private final String key;

    public WorkQueue(RedisTemplate<String, V> redis, String key) {
        this.lists = redis.opsForList();
        this.key = key;
    }

    public void add(V item) {
        lists.leftPush(key, item);
    }

    /** Keep the wait shorter than spring.data.redis.timeout. */
    public Optional<V> poll(Duration wait) {
        return Optional.ofNullable(lists.rightPop(key, wait));
    }
}
