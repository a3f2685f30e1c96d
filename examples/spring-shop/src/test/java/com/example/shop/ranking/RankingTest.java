package com.example.shop.ranking;

import static org.assertj.core.api.Assertions.assertThat;

import com.example.shop.ShopTest;
import com.example.shop.ranking.Leaderboard.Standing;
import java.time.Instant;
import java.util.stream.IntStream;
import org.junit.jupiter.api.Test;
import org.springframework.beans.factory.annotation.Autowired;

class RankingTest extends ShopTest {
    private static final Instant START = Instant.ofEpochMilli(1_597_560_058_100L);

    @Autowired
    private Leaderboard leaderboard;
    @Autowired
    private Articles articles;
    private final String board = uniqueName();

    @Test
    void aScoreKeepsEveryDigitOfItsTime() {
        leaderboard.award(board, "张三", 100_000, START);
        assertThat(leaderboard.top(board, 10)).containsExactly(new Standing("张三", 100000.84024399419));

        String key = uniqueKey();
        redis.opsForZSet().add(key, "李四", 100000.84024399419);
        assertThat(redis.opsForZSet().score(key, "李四")).isEqualTo(100000.84024399419);
    }

    @Test
    void morePointsComeFirstAndThenEarlierTimes() throws Exception {
        // Two threads award each of 150 players half of the points. Each ten players are tied.
        together(300, thread -> {
            int player = thread / 2;
            leaderboard.award(board, "玩家" + player, 50_000 - player / 10, START.plusSeconds(player));
            return null;
        });
        assertThat(leaderboard.top(board, 150)).map(Standing::player)
                .isEqualTo(IntStream.range(0, 150).mapToObj(player -> "玩家" + player).toList());
    }

    @Test
    void votesCountOnceAndReorderATopic() throws Exception {
        articles.post("茶", "如何泡茶", START);
        articles.post("茶", "茶的历史", START.plusSeconds(49 * 600));
        articles.post("茶", "今年的新茶", START.plusSeconds(51 * 600));
        articles.post("酒", "黄酒入门", START.plusSeconds(99 * 600));

        assertThat(together(100, thread -> articles.vote("如何泡茶", "读者" + thread / 2)))
                .filteredOn(counted -> counted).hasSize(50);
        assertThat(articles.vote("没有这篇", "读者")).isFalse();
        assertThat(articles.top("茶", 10)).containsExactly("今年的新茶", "如何泡茶", "茶的历史");
        assertThat(redis.opsForZSet().score(keys.of("{article}", "ranking", "茶"), "如何泡茶"))
                .isEqualTo(START.getEpochSecond() + 50 * 600);
    }
}
