package clients;

import static java.nio.charset.StandardCharsets.UTF_8;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;
import static org.awaitility.Awaitility.await;

import java.util.ArrayList;
import java.util.HashSet;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.concurrent.CompletableFuture;
import java.util.stream.IntStream;
import java.util.stream.LongStream;
import org.apache.commons.pool2.impl.GenericObjectPoolConfig;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;
import redis.clients.jedis.Jedis;
import redis.clients.jedis.JedisPool;
import redis.clients.jedis.JedisPubSub;
import redis.clients.jedis.Pipeline;
import redis.clients.jedis.Response;
import redis.clients.jedis.StreamEntryID;
import redis.clients.jedis.Transaction;
import redis.clients.jedis.exceptions.JedisAccessControlException;
import redis.clients.jedis.exceptions.JedisDataException;
import redis.clients.jedis.exceptions.JedisNoScriptException;
import redis.clients.jedis.params.ScanParams;
import redis.clients.jedis.params.SetParams;
import redis.clients.jedis.params.XReadGroupParams;
import redis.clients.jedis.resps.ScanResult;

/** The classic API, which the current Jedis deprecates and most applications still use. */
@SuppressWarnings("deprecation")
class JedisTest extends ClientTest {
    private static final int DATABASE = 3;

    private JedisPool pool;
    private Jedis jedis;

    @BeforeEach
    void connect() {
        var config = new GenericObjectPoolConfig<Jedis>();
        config.setMaxTotal(4);
        config.setTestOnBorrow(true);
        pool = new JedisPool(config, SERVER.getHost(), SERVER.getPort(), (int) PATIENCE.toMillis(),
                PASSWORD, DATABASE, "pooled");
        jedis = pool.getResource();
    }

    @AfterEach
    void disconnect() {
        jedis.close();
        pool.close();
    }

    @Test
    void authAndSelect() {
        jedis.set(key, TEXT);
        try (var other = new Jedis(SERVER.getHost(), SERVER.getPort(), (int) PATIENCE.toMillis())) {
            assertThatThrownBy(() -> other.get(key)).hasMessageStartingWith("NOAUTH");
            assertThatThrownBy(() -> other.auth("wrong")).isInstanceOf(JedisAccessControlException.class);
            assertThat(other.auth(PASSWORD)).isEqualTo("OK");
            assertThat(other.get(key)).isNull();
            assertThat(other.select(DATABASE)).isEqualTo("OK");
            assertThat(other.get(key)).isEqualTo(TEXT);
            assertThatThrownBy(() -> other.select(16)).hasMessage("ERR DB index is out of range");
        }
    }

    @Test
    void threadsShareThePoolsConnections() {
        IntStream.range(0, 20).mapToObj(thread -> CompletableFuture.runAsync(() -> {
            for (int i = 0; i < 50; i++) {
                try (Jedis borrowed = pool.getResource()) {
                    borrowed.incr(key);
                }
            }
        }, task -> new Thread(task).start())).toList().forEach(CompletableFuture::join);
        assertThat(jedis.get(key)).isEqualTo("1000");
        assertThat(jedis.clientGetname()).isEqualTo("pooled");
        assertThat(pool.getDestroyedByBorrowValidationCount()).isZero();
    }

    @Test
    void dataTypes() {
        byte[] binary = {(byte) 0xac, (byte) 0xed, 0, '\r', '\n'};
        jedis.set(key.getBytes(UTF_8), binary, SetParams.setParams().nx().ex(600));
        assertThat(jedis.get(key.getBytes(UTF_8))).isEqualTo(binary);
        assertThat(jedis.ttl(key)).isBetween(500L, 600L);
        jedis.hmset(key + ":hash", Map.of("名", TEXT, "n", "10.5"));
        assertThat(jedis.hincrByFloat(key + ":hash", "n", 0.1)).isEqualTo(10.6);
        assertThat(jedis.hgetAll(key + ":hash")).isEqualTo(Map.of("名", TEXT, "n", "10.6"));
        jedis.rpush(key + ":list", "a", TEXT);
        assertThat(jedis.brpop(1, key + ":list")).containsExactly(key + ":list", TEXT);
        jedis.zadd(key + ":zset", SCORE, TEXT);
        assertThat(jedis.zscore(key + ":zset", TEXT)).isEqualTo(SCORE);
    }

    @Test
    void scanFindsEveryMember() {
        String[] members = IntStream.range(0, 2000).mapToObj(n -> "员" + n).toArray(String[]::new);
        jedis.sadd(key, members);
        Set<String> found = new HashSet<>();
        var page = new ScanResult<String>(ScanParams.SCAN_POINTER_START, List.of());
        do {
            page = jedis.sscan(key, page.getCursor());
            found.addAll(page.getResult());
        } while (!page.isCompleteIteration());
        assertThat(found).isEqualTo(Set.of(members));
    }

    @Test
    void aPipelineKeepsItsOrderPastAnError() {
        List<Response<Long>> counts = new ArrayList<>();
        Pipeline pipeline = jedis.pipelined();
        counts.add(pipeline.incr(key));
        Response<Long> mistake = pipeline.lpush(key, "x");
        IntStream.range(1, 10_000).forEach(n -> counts.add(pipeline.incr(key)));
        pipeline.sync();
        assertThat(counts).map(Response::get).isEqualTo(LongStream.rangeClosed(1, 10_000).boxed().toList());
        assertThatThrownBy(mistake::get).isInstanceOf(JedisDataException.class).hasMessageStartingWith("WRONGTYPE");
    }

    @Test
    void aTransactionRunsUnlessItsWatchedKeyChanged() {
        assertThat(incrementWatched(() -> {})).containsExactly(1L, "1");
        assertThat(incrementWatched(() -> {
            try (Jedis rival = pool.getResource()) {
                rival.set(key, "50");
            }
        })).isNull();
        assertThat(jedis.get(key)).isEqualTo("50");
    }

    private List<Object> incrementWatched(Runnable meanwhile) {
        jedis.watch(key);
        Transaction transaction = jedis.multi();
        transaction.incr(key);
        transaction.get(key);
        meanwhile.run();
        return transaction.exec();
    }

    @Test
    void scripts() {
        String digest = jedis.scriptLoad("return {redis.call('INCRBY', KEYS[1], ARGV[1]), ARGV[2]}");
        assertThat(jedis.evalsha(digest, 1, key, "5", TEXT)).isEqualTo(List.of(5L, TEXT));
        assertThatThrownBy(() -> jedis.evalsha("0".repeat(40))).isInstanceOf(JedisNoScriptException.class);
    }

    @Test
    void streamGroups() {
        jedis.xgroupCreate(key, "group", new StreamEntryID(), true);
        StreamEntryID id = jedis.xadd(key, StreamEntryID.NEW_ENTRY, Map.of("text", TEXT));
        var batch = jedis.xreadGroup("group", "reader", XReadGroupParams.xReadGroupParams().block(1000),
                Map.of(key, StreamEntryID.UNRECEIVED_ENTRY));
        assertThat(batch.get(0).getValue().get(0).getFields()).isEqualTo(Map.of("text", TEXT));
        assertThat(jedis.xinfoGroups(key).get(0).getPending()).isEqualTo(1);
        assertThat(jedis.xack(key, "group", id)).isEqualTo(1);
        assertThat(jedis.xinfoStream(key).getLastGeneratedId()).isEqualTo(id);
    }

    @Test
    void publishAndSubscribe() {
        var received = new CompletableFuture<String>();
        CompletableFuture<Void> subscription = CompletableFuture.runAsync(() -> {
            try (Jedis subscriber = pool.getResource()) {
                subscriber.subscribe(new JedisPubSub() {
                    @Override
                    public void onMessage(String channel, String message) {
                        received.complete(message);
                        unsubscribe();
                    }
                }, key);
            }
        });
        await().until(() -> jedis.publish(key, TEXT) == 1);
        assertThat(subscription).succeedsWithin(PATIENCE);
        assertThat(received).isCompletedWithValue(TEXT);
    }
}
