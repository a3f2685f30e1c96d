package cluster;

import static org.awaitility.Awaitility.await;

import java.time.Duration;
import java.util.List;
import java.util.Map;
import java.util.concurrent.Callable;
import java.util.concurrent.ConcurrentHashMap;
import java.util.function.Consumer;
import java.util.function.Supplier;
import java.util.stream.IntStream;
import org.springframework.core.NestedExceptionUtils;

/** What one client does to the cluster. tests/clients/python/cluster.py explains the jobs, and judges them. */
interface Jobs extends AutoCloseable {
    String HOST = "127.0.0.1";
    int PORT = Integer.parseInt(System.getenv("CLUSTER_PORT"));
    List<String> TAGS = List.of(System.getenv("CLUSTER_TAGS").split(" "));
    String DOOMED_TAG = System.getenv("CLUSTER_DOOMED_TAG");
    String STEADY_TAG = System.getenv("CLUSTER_STEADY_TAG");
    String SCRIPT = System.getenv("CLUSTER_SCRIPT");
    Duration PATIENCE = Duration.ofSeconds(10);
    int WAIT_MILLIS = 200;

    interface Job {
        List<?> run(String tag, int step) throws Exception;
    }

    /** Counts the messages that a subscriber receives. */
    class Inbox {
        private final Map<String, Long> counts = new ConcurrentHashMap<>();

        void add(String message) {
            counts.merge(message, 1L, Long::sum);
        }

        Job fedBy(Consumer<String> publish) {
            return (tag, step) -> {
                long before = counts.getOrDefault(tag, 0L);
                publish.accept(tag);
                return atLeast(before + 1, () -> counts.get(tag));
            };
        }
    }

    Map<String, Job> byName();

    @Override
    void close();

    /** Keys on all the primaries. */
    static List<String> pipelineKeys(String client, String tag) {
        return IntStream.range(0, TAGS.size()).filter(index -> index % 4 == 0)
                .mapToObj(index -> TAGS.get(index) + client + ":pipeline:" + tag).toList();
    }

    static List<Object> atLeast(long count, Callable<Object> read) {
        return List.of(await().atMost(PATIENCE).pollInSameThread().pollDelay(Duration.ZERO)
                .pollInterval(Duration.ofMillis(5)).dontCatchUncaughtExceptions()
                .until(read, value -> value != null && Long.parseLong(value.toString()) >= count));
    }

    /** The Java clients leave TRYAGAIN, which says that a command's keys are on two nodes, to the application. */
    static List<?> tryingAgain(Supplier<Object> command) throws InterruptedException {
        for (int attempt = 0; ; attempt++) {
            try {
                return (List<?>) command.get();
            } catch (RuntimeException error) {
                if (attempt == 1000 || !NestedExceptionUtils.getMostSpecificCause(error).toString()
                        .contains("TRYAGAIN")) {
                    throw error;
                }
                Thread.sleep(10);
            }
        }
    }
}
