package cluster;

import static org.awaitility.Awaitility.await;

import java.time.Duration;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.function.BooleanSupplier;
import redis.clients.jedis.ClusterCommandObjects;
import redis.clients.jedis.DefaultJedisClientConfig;
import redis.clients.jedis.HostAndPort;
import redis.clients.jedis.Jedis;
import redis.clients.jedis.JedisCluster;
import redis.clients.jedis.JedisPubSub;
import redis.clients.jedis.JedisShardedPubSub;
import redis.clients.jedis.RedisProtocol;
import redis.clients.jedis.Response;
import redis.clients.jedis.exceptions.JedisException;
import redis.clients.jedis.exceptions.JedisRedirectionException;
import redis.clients.jedis.util.JedisClusterCRC16;

@SuppressWarnings("deprecation") // Most applications have JedisCluster, which RedisClusterClient succeeds.
class JedisJobs implements Jobs {
    private static final String SHARD_CHANNEL = STEADY_TAG + "jedis";

    private final JedisCluster cluster = new JedisCluster(Set.of(new HostAndPort(HOST, PORT)),
            DefaultJedisClientConfig.builder().timeoutMillis((int) PATIENCE.toMillis())
                    .readOnlyForRedisClusterReplicas().build(),
            10, Duration.ofSeconds(3));
    private final ClusterCommandObjects commands = new ClusterCommandObjects(RedisProtocol.RESP3);
    private final Inbox messages = new Inbox();
    private final Inbox shardMessages = new Inbox();

    JedisJobs() {
        var subscriber = new JedisPubSub() {
            @Override
            public void onMessage(String channel, String message) {
                messages.add(message);
            }
        };
        var shardSubscriber = new JedisShardedPubSub() {
            @Override
            public void onSMessage(String channel, String message) {
                shardMessages.add(message);
            }
        };
        listen(() -> cluster.subscribe(subscriber, "jedis"), subscriber::isSubscribed);
        listen(() -> cluster.ssubscribe(shardSubscriber, SHARD_CHANNEL), shardSubscriber::isSubscribed);
    }

    /** A subscription ends with its node, and is then made again. */
    private static void listen(Runnable subscribe, BooleanSupplier isSubscribed) {
        var thread = new Thread(() -> await().forever().pollInSameThread().pollDelay(Duration.ZERO)
                .ignoreExceptionsInstanceOf(JedisException.class).untilAsserted(subscribe::run));
        thread.setDaemon(true);
        thread.start();
        await().atMost(Duration.ofMinutes(1)).until(isSubscribed::getAsBoolean);
    }

    @Override
    public Map<String, Job> byName() {
        return Map.of(
                "counter", (tag, step) -> List.of(cluster.incr(tag + "jedis:counter")),
                "script", (tag, step) -> Jobs.tryingAgain(() ->
                        cluster.eval(SCRIPT, 2, tag + "jedis:left", tag + "jedis:right")),
                "pipeline", (tag, step) -> pipeline(Jobs.pipelineKeys("jedis", tag)),
                "replica", (tag, step) -> Jobs.atLeast(cluster.incr(tag + "jedis:replica"),
                        () -> cluster.executeCommandToReplica(commands.get(tag + "jedis:replica"))),
                "confirmed", (tag, step) -> confirmed(DOOMED_TAG + "jedis:confirmed", step),
                "channel", messages.fedBy(tag -> cluster.publish("jedis", tag)),
                "shard", shardMessages.fedBy(tag -> cluster.spublish(SHARD_CHANNEL, tag)));
    }

    private List<Long> pipeline(List<String> keys) {
        List<Map.Entry<String, Response<Long>>> replies;
        try (var pipeline = cluster.pipelined()) {
            replies = keys.stream().map(key -> Map.entry(key, pipeline.incr(key))).toList();
        }
        return replies.stream().map(reply -> {
            try {
                return reply.getValue().get();
            } catch (JedisRedirectionException redirection) {
                // Jedis follows no redirection in a pipeline.
                return cluster.incr(reply.getKey());
            }
        }).toList();
    }

    /** WAIT speaks only for the writes of its own connection. */
    private List<Long> confirmed(String key, int step) {
        try (var connection = cluster.getConnectionFromSlot(JedisClusterCRC16.getSlot(key))) {
            var node = new Jedis(connection);
            node.sadd(key, String.valueOf(step));
            return List.of(node.waitReplicas(1, WAIT_MILLIS));
        }
    }

    @Override
    public void close() {
        cluster.close();
    }
}
