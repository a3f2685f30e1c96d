package cluster;

import static java.nio.charset.StandardCharsets.UTF_8;

import io.lettuce.core.cluster.ClusterClientOptions;
import io.lettuce.core.cluster.models.partitions.RedisClusterNode.NodeFlag;
import java.util.List;
import java.util.Map;
import org.springframework.boot.WebApplicationType;
import org.springframework.boot.autoconfigure.ImportAutoConfiguration;
import org.springframework.boot.builder.SpringApplicationBuilder;
import org.springframework.boot.data.redis.autoconfigure.DataRedisAutoConfiguration;
import org.springframework.boot.data.redis.autoconfigure.LettuceClientOptionsBuilderCustomizer;
import org.springframework.context.ConfigurableApplicationContext;
import org.springframework.context.annotation.Bean;
import org.springframework.data.redis.core.RedisCallback;
import org.springframework.data.redis.core.StringRedisTemplate;
import org.springframework.data.redis.core.script.RedisScript;
import org.springframework.data.redis.listener.ChannelTopic;
import org.springframework.data.redis.listener.RedisMessageListenerContainer;

/** Spring Data Redis as Spring Boot sets it up, on Lettuce. */
class SpringJobs implements Jobs {
    @ImportAutoConfiguration(DataRedisAutoConfiguration.class)
    static class Application {
        @Bean
        LettuceClientOptionsBuilderCustomizer withoutFailedNodes() {
            return options -> ((ClusterClientOptions.Builder) options).nodeFilter(node -> !node.is(NodeFlag.FAIL));
        }
    }

    private final ConfigurableApplicationContext context = new SpringApplicationBuilder(Application.class)
            .web(WebApplicationType.NONE).run(
                    "--spring.config.name=none",
                    "--spring.main.banner-mode=off",
                    "--logging.level.root=off",
                    "--spring.data.redis.cluster.nodes=" + HOST + ":" + PORT,
                    "--spring.data.redis.lettuce.cluster.refresh.period=1s",
                    "--spring.data.redis.lettuce.read-from=replica-preferred");
    private final StringRedisTemplate redis = context.getBean(StringRedisTemplate.class);
    private final RedisMessageListenerContainer listeners = new RedisMessageListenerContainer();
    private final Inbox messages = new Inbox();

    SpringJobs() {
        listeners.setConnectionFactory(redis.getRequiredConnectionFactory());
        listeners.addMessageListener((message, pattern) -> messages.add(new String(message.getBody(), UTF_8)),
                ChannelTopic.of("spring"));
        listeners.afterPropertiesSet();
        listeners.start();
    }

    @Override
    public Map<String, Job> byName() {
        var values = redis.opsForValue();
        var script = RedisScript.of(SCRIPT, List.class);
        return Map.of(
                "counter", (tag, step) -> List.of(values.increment(tag + "spring:counter")),
                "script", (tag, step) -> Jobs.tryingAgain(() ->
                        redis.execute(script, List.of(tag + "spring:left", tag + "spring:right"))),
                "pipeline", (tag, step) -> pipeline(Jobs.pipelineKeys("spring", tag)),
                "replica", (tag, step) -> Jobs.atLeast(values.increment(tag + "spring:replica"),
                        () -> values.get(tag + "spring:replica")),
                "channel", messages.fedBy(tag -> redis.convertAndSend("spring", tag)));
    }

    private List<Object> pipeline(List<String> keys) {
        return redis.executePipelined((RedisCallback<?>) connection -> {
            keys.forEach(key -> connection.stringCommands().incr(key.getBytes(UTF_8)));
            return null;
        });
    }

    @Override
    public void close() {
        listeners.stop();
        context.close();
    }
}
