package clients;

import static org.assertj.core.api.Assertions.assertThat;
import static org.awaitility.Awaitility.await;

import java.util.Map;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.EnumSource;
import redis.clients.jedis.DefaultJedisClientConfig;
import redis.clients.jedis.RedisClient;
import redis.clients.jedis.RedisProtocol;
import redis.clients.jedis.builders.StandaloneClientBuilder;
import redis.clients.jedis.csc.CacheConfig;
import redis.clients.jedis.resps.Tuple;

/** What only the current Jedis has: its pooled RedisClient, RESP3 and a client-side cache. */
class JedisClientTest extends ClientTest {
    private static StandaloneClientBuilder<RedisClient> builder(RedisProtocol protocol) {
        return RedisClient.builder().hostAndPort(SERVER.getHost(), SERVER.getPort())
                .clientConfig(DefaultJedisClientConfig.builder()
                        .password(PASSWORD).protocol(protocol).timeoutMillis((int) PATIENCE.toMillis()).build());
    }

    @ParameterizedTest
    @EnumSource(names = {"RESP2", "RESP3"})
    void mapsAndScores(RedisProtocol protocol) {
        try (RedisClient client = builder(protocol).build()) {
            client.hset(key, "名", TEXT);
            assertThat(client.hgetAll(key)).isEqualTo(Map.of("名", TEXT));
            assertThat(client.hexpire(key, 600, "名", "none")).containsExactly(1L, -2L);
            client.zadd(key + ":zset", SCORE, TEXT);
            assertThat(client.zrangeWithScores(key + ":zset", 0, -1)).map(Tuple::getScore).containsExactly(SCORE);
        }
    }

    @Test
    void aClientSideCacheIsInvalidated() {
        try (RedisClient writer = RedisClient.create(SERVER);
                RedisClient reader = builder(RedisProtocol.RESP3).cacheConfig(CacheConfig.builder().build()).build()) {
            writer.set(key, "old");
            assertThat(reader.get(key)).isEqualTo("old");
            assertThat(reader.get(key)).isEqualTo("old");
            assertThat(reader.getCache().getStats().getHitCount()).isEqualTo(1);
            writer.set(key, TEXT);
            await().until(() -> TEXT.equals(reader.get(key)));
        }
    }
}
