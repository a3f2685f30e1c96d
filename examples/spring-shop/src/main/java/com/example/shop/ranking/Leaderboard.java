package com.example.shop.ranking;

import com.example.shop.redis.Keys;
import com.example.shop.redis.Scripts;
import java.time.Instant;
import java.util.List;
import org.springframework.data.redis.core.StringRedisTemplate;
import org.springframework.data.redis.core.script.RedisScript;
import org.springframework.stereotype.Service;

/**
 * Ranks players by points, and equals by who got there first: a score's fraction falls as time passes.
 * The more points, the fewer digits are left for it. At 100,000 it tells apart times 0.15 s from each other.
 */
@Service
public class Leaderboard {
    private static final RedisScript<Boolean> AWARD = Scripts.load("award", Boolean.class);

    private final StringRedisTemplate redis;
    private final Keys keys;

    public record Standing(String player, double score) {}

    Leaderboard(StringRedisTemplate redis, Keys keys) {
        this.redis = redis;
        this.keys = keys;
    }

    public void award(String board, String player, long points, Instant time) {
        double fraction = 1 - time.toEpochMilli() / 1e13;
        redis.execute(AWARD, List.of(key(board)), player, String.valueOf(points), String.valueOf(fraction));
    }

    public List<Standing> top(String board, int count) {
        return redis.opsForZSet().reverseRangeWithScores(key(board), 0, count - 1).stream()
                .map(entry -> new Standing(entry.getValue(), entry.getScore()))
                .toList();
    }

    private String key(String board) {
        return keys.of("ranking", "board", board);
    }
}
