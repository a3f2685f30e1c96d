package cluster;

import java.io.IOException;
import java.io.PrintWriter;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.Map;
import java.util.concurrent.Callable;
import java.util.concurrent.Executors;
import java.util.stream.Collectors;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.Timeout;

/** Repeats the jobs of the three Java clients until told to stop. It runs under {@code tests/clients/run cluster}. */
class Load {
    private static final Path JOURNALS = Path.of(System.getenv("CLUSTER_JOURNALS"));
    private static final int PAUSE_MILLIS = 30;

    @Test
    @Timeout(3600)
    void allAtOnce() throws Exception {
        var threads = Executors.newCachedThreadPool();
        try (Jobs spring = new SpringJobs(); Jobs lettuce = new LettuceJobs(); Jobs jedis = new JedisJobs()) {
            var loops = new ArrayList<Callable<Void>>();
            Map.of("jedis", jedis, "lettuce", lettuce, "spring", spring).forEach((client, jobs) ->
                    jobs.byName().forEach((name, job) -> loops.add(() -> repeat(client + "." + name, job))));
            for (var loop : threads.invokeAll(loops)) {
                loop.get();
            }
        }
    }

    private static Void repeat(String name, Jobs.Job job) throws IOException, InterruptedException {
        try (var journal = new PrintWriter(Files.newBufferedWriter(JOURNALS.resolve(name)), true)) {
            for (int step = 0; !Files.exists(JOURNALS.resolve("stop")); step++) {
                long started = System.currentTimeMillis();
                String outcome = attempt(job, step);
                journal.println(started + " " + System.currentTimeMillis() + " " + outcome);
                Thread.sleep(PAUSE_MILLIS);
            }
        }
        return null;
    }

    private static String attempt(Jobs.Job job, int step) {
        try {
            return job.run(Jobs.TAGS.get(step % Jobs.TAGS.size()), step).stream()
                    .map(String::valueOf).collect(Collectors.joining(" "));
        } catch (Exception error) {
            return ("error " + error + ", from " + error.getCause()).replaceAll("\\s", " ");
        }
    }
}
