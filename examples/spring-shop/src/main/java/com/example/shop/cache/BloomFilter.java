package com.example.shop.cache;

import com.example.shop.redis.Scripts;
import java.util.List;
import org.springframework.data.redis.core.StringRedisTemplate;
import org.springframework.data.redis.core.script.RedisScript;

/**
 * Knows which IDs certainly do not exist, so that made-up ones reach neither the cache nor the database.
 * Spring has no methods for the BF.* commands, and a script sends them alike on Lettuce and Jedis.
 */
public class BloomFilter {
    private static final RedisScript<Boolean> ADD = Scripts.load("bloom-add", Boolean.class);
    private static final RedisScript<Boolean> CHECK = Scripts.load("bloom-check", Boolean.class);
    /** Added last. A filter without it is half filled or was lost, and must turn nobody away. */
    private static final String COMPLETE = "complete";
    private static final int BATCH_SIZE = 1000;

    private final StringRedisTemplate redis;
    private final List<String> key;

    public BloomFilter(StringRedisTemplate redis, String key) {
        this.redis = redis;
        this.key = List.of(key);
    }

    public void fill(List<Long> ids) {
        for (int from = 0; from < ids.size(); from += BATCH_SIZE) {
            List<Long> batch = ids.subList(from, Math.min(from + BATCH_SIZE, ids.size()));
            redis.execute(ADD, key, batch.stream().map(String::valueOf).toArray());
        }
        redis.execute(ADD, key, COMPLETE);
    }

    /** Call this before the row is inserted. */
    public void add(long id) {
        redis.execute(ADD, key, String.valueOf(id));
    }

    public boolean mightContain(long id) {
        return redis.execute(CHECK, key, COMPLETE, String.valueOf(id));
    }
}
