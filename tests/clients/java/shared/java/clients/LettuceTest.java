package clients;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;
import static org.awaitility.Awaitility.await;

import io.lettuce.core.ClientOptions;
import io.lettuce.core.KeyValue;
import io.lettuce.core.KillArgs;
import io.lettuce.core.Range;
import io.lettuce.core.RedisClient;
import io.lettuce.core.RedisConnectionException;
import io.lettuce.core.RedisFuture;
import io.lettuce.core.RedisURI;
import io.lettuce.core.ScanArgs;
import io.lettuce.core.ScanStream;
import io.lettuce.core.ScoredValue;
import io.lettuce.core.ScriptOutputType;
import io.lettuce.core.SetArgs;
import io.lettuce.core.TrackingArgs;
import io.lettuce.core.api.StatefulRedisConnection;
import io.lettuce.core.api.sync.RedisCommands;
import io.lettuce.core.protocol.ProtocolVersion;
import io.lettuce.core.support.caching.CacheAccessor;
import io.lettuce.core.support.caching.ClientSideCaching;
import java.util.List;
import java.util.Map;
import java.util.concurrent.ConcurrentHashMap;
import java.util.stream.LongStream;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.Nested;
import org.junit.jupiter.api.Test;
import reactor.core.publisher.Flux;

/** The synchronous, asynchronous and reactive APIs, on each protocol. */
@SuppressWarnings("deprecation") // Lettuce 6 lacks what replaces reactive() and ClientSideCaching.
class LettuceTest {
    @Nested
    class Resp2 extends OnEitherProtocol {
        Resp2() {
            super(ProtocolVersion.RESP2);
        }
    }

    @Nested
    class Resp3 extends OnEitherProtocol {
        Resp3() {
            super(ProtocolVersion.RESP3);
        }

        @Test
        void aClientSideCacheIsInvalidated() {
            Map<String, String> local = new ConcurrentHashMap<>();
            var cache = ClientSideCaching.enable(
                    CacheAccessor.forMap(local), client.connect(), TrackingArgs.Builder.enabled());
            sync.set(key, "old");
            assertThat(cache.get(key)).isEqualTo("old");
            assertThat(local).containsKey(key);
            sync.set(key, TEXT);
            await().until(local::isEmpty);
            assertThat(cache.get(key)).isEqualTo(TEXT);
        }
    }

    abstract static class OnEitherProtocol extends ClientTest {
        final RedisClient client = RedisClient.create(address(PASSWORD));
        final ProtocolVersion protocol;
        final StatefulRedisConnection<String, String> connection;
        final RedisCommands<String, String> sync;

        OnEitherProtocol(ProtocolVersion protocol) {
            this.protocol = protocol;
            client.setOptions(ClientOptions.builder().protocolVersion(protocol).build());
            connection = client.connect();
            sync = connection.sync();
        }

        private static RedisURI address(String password) {
            return RedisURI.Builder.redis(SERVER.getHost(), SERVER.getPort())
                    .withPassword(password.toCharArray()).withDatabase(2).withClientName("lettuce").build();
        }

        @AfterEach
        void disconnect() {
            client.shutdown();
        }

        @Test
        void theHandshakeIsRepeatedAfterADisconnection() {
            long id = sync.clientId();
            assertThat(client.connect().sync().clientKill(KillArgs.Builder.id(id))).isEqualTo(1);
            await().ignoreExceptions().until(() -> sync.clientId() != id);
            String line = "id=" + sync.clientId() + " ";
            assertThat(sync.clientList().lines().filter(listed -> listed.startsWith(line))).singleElement().asString()
                    .contains(" name=lettuce ", " db=2 ", protocol == ProtocolVersion.RESP2 ? " resp=2" : " resp=3");
        }

        @Test
        void aWrongPasswordIsRefused() {
            assertThatThrownBy(() -> client.connect(address("wrong")))
                    .isInstanceOf(RedisConnectionException.class).hasStackTraceContaining("WRONGPASS");
        }

        @Test
        void syncRepliesOfEveryShape() {
            assertThat(sync.set(key, "", SetArgs.Builder.nx().ex(600))).isEqualTo("OK");
            assertThat(sync.set(key, TEXT, SetArgs.Builder.nx())).isNull();
            assertThat(sync.mget(key, "none")).containsExactly(KeyValue.just(key, ""), KeyValue.empty("none"));
            sync.hset(key + ":hash", "名", TEXT);
            assertThat(sync.hgetall(key + ":hash")).isEqualTo(Map.of("名", TEXT));
            sync.sadd(key + ":set", "a", TEXT);
            assertThat(sync.smembers(key + ":set")).containsOnly("a", TEXT);
            sync.zadd(key + ":zset", SCORE, TEXT);
            assertThat(sync.zrangeWithScores(key + ":zset", 0, -1)).containsExactly(ScoredValue.just(SCORE, TEXT));
            sync.xadd(key + ":stream", Map.of("名", TEXT));
            assertThat(sync.xrange(key + ":stream", Range.unbounded()).get(0).getBody()).isEqualTo(Map.of("名", TEXT));
            List<Object> reply = sync.eval("return {1, {ARGV[1]}}", ScriptOutputType.MULTI, new String[0], TEXT);
            assertThat(reply).containsExactly(1L, List.of(TEXT));
            assertThatThrownBy(() -> sync.lpush(key, "x")).hasMessageStartingWith("WRONGTYPE");
        }

        @Test
        void syncTransactions() {
            sync.multi();
            sync.incr(key);
            sync.get(key);
            assertThat(sync.exec()).containsExactly(1L, "1");

            sync.watch(key);
            client.connect().sync().del(key);
            sync.multi();
            sync.incr(key);
            assertThat(sync.exec().wasDiscarded()).isTrue();
        }

        @Test
        void asyncCommandsAreAnsweredInOrder() {
            connection.setAutoFlushCommands(false);
            List<Long> expected = LongStream.rangeClosed(1, 5000).boxed().toList();
            List<RedisFuture<Long>> counts = expected.stream().map(n -> connection.async().incr(key)).toList();
            connection.flushCommands();
            assertThat(counts).map(count -> count.toCompletableFuture().join()).isEqualTo(expected);
        }

        @Test
        void anAsyncPopWaitsForAPush() {
            var popped = client.connect().async().blpop(0, key).toCompletableFuture();
            await().until(() -> sync.clientList().contains(" flags=b "));
            sync.rpush(key, TEXT);
            assertThat(popped).succeedsWithin(PATIENCE).isEqualTo(KeyValue.just(key, TEXT));
        }

        @Test
        void reactiveWritesAndScan() {
            var reactive = connection.reactive();
            Flux<String> values = Flux.range(0, 500).flatMap(n -> reactive.set(key + ":" + n, TEXT))
                    .thenMany(ScanStream.scan(reactive, ScanArgs.Builder.matches(key + ":*")))
                    .distinct().flatMap(reactive::get);
            assertThat(values.collectList().block(PATIENCE)).hasSize(500).containsOnly(TEXT);
        }

        @Test
        void reactiveSubscription() {
            var subscriber = client.connectPubSub().reactive();
            var received = subscriber.observePatterns().take(2).map(message -> message.getMessage())
                    .collectList().toFuture();
            subscriber.psubscribe(key + ":*").block(PATIENCE);
            sync.publish(key + ":1", "first");
            sync.publish(key + ":2", TEXT);
            assertThat(received).succeedsWithin(PATIENCE).isEqualTo(List.of("first", TEXT));
        }
    }
}
