package cluster;

import io.lettuce.core.ReadFrom;
import io.lettuce.core.RedisURI;
import io.lettuce.core.ScriptOutputType;
import io.lettuce.core.cluster.ClusterClientOptions;
import io.lettuce.core.cluster.ClusterTopologyRefreshOptions;
import io.lettuce.core.cluster.RedisClusterClient;
import io.lettuce.core.cluster.SlotHash;
import io.lettuce.core.cluster.api.StatefulRedisClusterConnection;
import io.lettuce.core.cluster.api.sync.RedisAdvancedClusterCommands;
import io.lettuce.core.cluster.models.partitions.RedisClusterNode.NodeFlag;
import io.lettuce.core.pubsub.RedisPubSubAdapter;
import java.time.Duration;
import java.util.List;
import java.util.Map;
import java.util.concurrent.CompletableFuture;

class LettuceJobs implements Jobs {
    private static final String SHARD_CHANNEL = STEADY_TAG + "lettuce";

    private final RedisClusterClient client = RedisClusterClient.create(RedisURI.create(HOST, PORT));
    private final StatefulRedisClusterConnection<String, String> connection;
    private final StatefulRedisClusterConnection<String, String> reader;
    /** WAIT holds up whatever shares its connection. */
    private final StatefulRedisClusterConnection<String, String> waiter;
    private final Inbox messages = new Inbox();
    private final Inbox shardMessages = new Inbox();

    LettuceJobs() {
        client.setOptions(ClusterClientOptions.builder()
                .topologyRefreshOptions(ClusterTopologyRefreshOptions.builder()
                        .enablePeriodicRefresh(Duration.ofSeconds(1)).build())
                .nodeFilter(node -> !node.is(NodeFlag.FAIL))
                .build());
        connection = client.connect();
        waiter = client.connect();
        reader = client.connect();
        reader.setReadFrom(ReadFrom.REPLICA_PREFERRED);

        var subscriber = client.connectPubSub();
        subscriber.setNodeMessagePropagation(true);
        subscriber.addListener(new RedisPubSubAdapter<>() {
            @Override
            public void message(String channel, String message) {
                messages.add(message);
            }

            @Override
            public void smessage(String channel, String message) {
                shardMessages.add(message);
            }
        });
        subscriber.sync().subscribe("lettuce");
        subscriber.sync().ssubscribe(SHARD_CHANNEL);
    }

    @Override
    public Map<String, Job> byName() {
        RedisAdvancedClusterCommands<String, String> cluster = connection.sync();
        return Map.of(
                "counter", (tag, step) -> List.of(cluster.incr(tag + "lettuce:counter")),
                "script", (tag, step) -> Jobs.tryingAgain(() ->
                        cluster.eval(SCRIPT, ScriptOutputType.MULTI, tag + "lettuce:left", tag + "lettuce:right")),
                "pipeline", (tag, step) -> pipeline(Jobs.pipelineKeys("lettuce", tag)),
                "replica", (tag, step) -> Jobs.atLeast(cluster.incr(tag + "lettuce:replica"),
                        () -> reader.sync().get(tag + "lettuce:replica")),
                "confirmed", (tag, step) -> confirmed(DOOMED_TAG + "lettuce:confirmed", step),
                "channel", messages.fedBy(tag -> cluster.publish("lettuce", tag)),
                "shard", shardMessages.fedBy(tag -> cluster.spublish(SHARD_CHANNEL, tag)));
    }

    private List<Long> pipeline(List<String> keys) {
        var replies = keys.stream().map(key -> connection.async().incr(key).toCompletableFuture()).toList();
        return replies.stream().map(CompletableFuture::join).toList();
    }

    /** WAIT speaks only for the writes of its own connection. */
    private List<Long> confirmed(String key, int step) {
        String primary = waiter.getPartitions().getMasterBySlot(SlotHash.getSlot(key)).getNodeId();
        var node = waiter.getConnection(primary);
        node.sync().sadd(key, String.valueOf(step));
        long replicas = node.sync().waitForReplication(1, WAIT_MILLIS);
        // What a dead node left unanswered, Lettuce asks of another.
        return List.of(node.isOpen() ? replicas : 0);
    }

    @Override
    public void close() {
        client.shutdown();
    }
}
