package clients;

import java.net.URI;
import java.time.Duration;
import java.util.Objects;
import java.util.UUID;
import org.awaitility.Awaitility;

/** What every test starts from: the server's address, and a key that no other test uses. */
abstract class ClientTest {
    static final URI SERVER = URI.create(
            Objects.requireNonNull(System.getenv("REDIS_URL"), "REDIS_URL is not set: use tests/clients/run"));
    static final String PASSWORD = SERVER.getUserInfo().split(":")[1];
    static final Duration PATIENCE = Duration.ofMinutes(1);
    static final String TEXT = "你好，世界 🌏";
    static final double SCORE = 100000.84024399419;

    static {
        Awaitility.setDefaultTimeout(PATIENCE);
        Awaitility.setDefaultPollInterval(Duration.ofMillis(20));
    }

    final String key = "test:键:" + UUID.randomUUID();
}
