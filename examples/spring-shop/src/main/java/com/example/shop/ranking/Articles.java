package com.example.shop.ranking;

import com.example.shop.redis.Keys;
import com.example.shop.redis.Scripts;
import java.time.Duration;
import java.time.Instant;
import java.util.List;
import org.springframework.data.redis.connection.zset.Aggregate;
import org.springframework.data.redis.core.StringRedisTemplate;
import org.springframework.data.redis.core.script.RedisScript;
import org.springframework.stereotype.Service;

/** Ranks articles by the time they were posted, in seconds. Each vote counts as ten minutes later. */
@Service
public class Articles {
    private static final RedisScript<Boolean> VOTE = Scripts.load("vote", Boolean.class);
    private static final String SECONDS_PER_VOTE = "600";
    private static final String BUSINESS = "{article}";

    private final StringRedisTemplate redis;
    private final Keys keys;
    private final String scoresKey;

    Articles(StringRedisTemplate redis, Keys keys) {
        this.redis = redis;
        this.keys = keys;
        this.scoresKey = keys.of(BUSINESS, "scores", "all");
    }

    public void post(String topic, String title, Instant time) {
        redis.opsForZSet().addIfAbsent(scoresKey, title, time.getEpochSecond());
        redis.opsForSet().add(topicKey(topic), title);
    }

    /** Returns false for a second vote, or an unknown article. */
    public boolean vote(String title, String voter) {
        List<String> voteKeys = List.of(scoresKey, keys.of(BUSINESS, "voters", title));
        return redis.execute(VOTE, voteKeys, title, voter, SECONDS_PER_VOTE);
    }

    /** A topic's ranking is kept for a minute, so new votes take that long to show. */
    public List<String> top(String topic, int count) {
        String ranking = keys.of(BUSINESS, "ranking", topic);
        if (redis.getExpire(ranking) <= 0) {
            // A plain set's members all score 1, so MAX keeps each article's own score.
            redis.opsForZSet().intersectAndStore(topicKey(topic), List.of(scoresKey), ranking, Aggregate.MAX);
            redis.expire(ranking, Duration.ofMinutes(1));
        }
        return List.copyOf(redis.opsForZSet().reverseRange(ranking, 0, count - 1));
    }

    private String topicKey(String topic) {
        return keys.of(BUSINESS, "topic", topic);
    }
}
