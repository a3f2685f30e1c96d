package clients;

import static java.nio.charset.StandardCharsets.UTF_8;
import static org.assertj.core.api.Assertions.assertThat;
import static org.awaitility.Awaitility.await;

import clients.SpringApp.Events;
import clients.SpringApp.Quotes;
import clients.SpringApp.Ticket;
import clients.SpringApp.Tickets;
import java.net.CookieManager;
import java.net.URI;
import java.net.http.HttpClient;
import java.net.http.HttpRequest;
import java.net.http.HttpResponse.BodyHandlers;
import java.time.Duration;
import java.time.LocalDate;
import java.util.List;
import java.util.Map;
import java.util.Queue;
import java.util.UUID;
import java.util.concurrent.ConcurrentLinkedQueue;
import org.junit.jupiter.api.Test;
import org.springframework.beans.factory.annotation.Autowired;
import org.springframework.beans.factory.annotation.Value;
import org.springframework.boot.test.context.SpringBootTest;
import org.springframework.data.redis.connection.RedisConnectionFactory;
import org.springframework.data.redis.core.RedisCallback;
import org.springframework.data.redis.core.RedisKeyExpiredEvent;
import org.springframework.data.redis.core.RedisOperations;
import org.springframework.data.redis.core.RedisTemplate;
import org.springframework.data.redis.core.ScanOptions;
import org.springframework.data.redis.core.SessionCallback;
import org.springframework.data.redis.core.StringRedisTemplate;
import org.springframework.data.redis.core.script.RedisScript;
import org.springframework.data.redis.listener.ChannelTopic;
import org.springframework.data.redis.listener.PatternTopic;
import org.springframework.data.redis.listener.RedisMessageListenerContainer;
import org.springframework.session.FindByIndexNameSessionRepository;
import org.springframework.session.Session;
import org.springframework.session.SessionRepository;
import org.springframework.session.events.AbstractSessionEvent;
import org.springframework.session.events.SessionCreatedEvent;
import org.springframework.session.events.SessionDeletedEvent;
import org.springframework.session.events.SessionExpiredEvent;
import org.springframework.test.annotation.DirtiesContext;

/** Spring Boot on its default client, Lettuce. */
@SpringBootTest(webEnvironment = SpringBootTest.WebEnvironment.RANDOM_PORT)
// An application left running would consume the expiry events of the next.
@DirtiesContext
class SpringTest extends ClientTest {
    @Autowired
    RedisConnectionFactory connections;
    @Autowired
    private StringRedisTemplate strings;
    @Autowired
    private FindByIndexNameSessionRepository<? extends Session> sessions;
    @Autowired
    private Events events;
    @Value("${local.server.port}")
    private int port;
    private final HttpClient browser = HttpClient.newBuilder().cookieHandler(new CookieManager()).build();
    private final String user = "用户" + UUID.randomUUID();

    private String get(String path) throws Exception {
        var request = HttpRequest.newBuilder(URI.create("http://127.0.0.1:" + port + path)).build();
        return browser.send(request, BodyHandlers.ofString()).body();
    }

    @Test
    void theDefaultTemplateStoresJavaObjectsUnderBinaryKeys(@Autowired RedisTemplate<Object, Object> redisTemplate) {
        var value = List.of(TEXT, LocalDate.of(2024, 2, 10));
        redisTemplate.opsForValue().set(key, value, Duration.ofMinutes(10));
        assertThat(redisTemplate.opsForValue().get(key)).isEqualTo(value);
        assertThat(redisTemplate.getExpire(key)).isBetween(500L, 600L);
        assertThat(strings.hasKey(key)).isFalse();
        redisTemplate.opsForHash().putAll(value, Map.of(1, value));
        assertThat(redisTemplate.opsForHash().entries(value)).isEqualTo(Map.of(1, value));
    }

    @Test
    void pipelinesScansAndScripts() {
        assertThat(strings.executePipelined((RedisCallback<?>) connection -> {
            for (int n = 0; n < 300; n++) {
                connection.stringCommands().incr((key + ":" + n).getBytes(UTF_8));
            }
            return null;
        })).hasSize(300).containsOnly(1L);
        try (var found = strings.scan(ScanOptions.scanOptions().match(key + ":*").build())) {
            assertThat(found.stream().distinct()).hasSize(300);
        }
        // The server has not seen this script, so Spring must recognise NOSCRIPT and send it.
        assertThat(strings.execute(RedisScript.of("return '" + key + "'", String.class), List.of())).isEqualTo(key);
    }

    @Test
    void transactions() {
        assertThat(strings.execute(new SessionCallback<List<Object>>() {
            @Override
            public <K, V> List<Object> execute(RedisOperations<K, V> operations) {
                strings.watch(key);
                strings.multi();
                strings.opsForZSet().add(key, TEXT, SCORE);
                strings.opsForZSet().score(key, TEXT);
                return strings.exec();
            }
        })).containsExactly(true, SCORE);
    }

    @Test
    void cacheable(@Autowired Quotes quotes) {
        String first = quotes.quote(key);
        await().until(() -> strings.getExpire("quotes::" + key) > 500);
        assertThat(quotes.quote(key)).isEqualTo(first);
        // The current Spring evicts in the background.
        quotes.forget(key);
        await().until(() -> !strings.hasKey("quotes::" + key));
        assertThat(quotes.quote(key)).isNotEqualTo(first);
        quotes.forgetAll();
        await().until(() -> strings.keys("quotes::*").isEmpty());
    }

    @Test
    void aRepositoryFindsByIndexAndReportsExpiry(@Autowired Tickets tickets) {
        var ticket = new Ticket();
        ticket.owner = user;
        ticket.seconds = 600L;
        String id = tickets.save(ticket).id;
        assertThat(tickets.findByOwner(user)).map(found -> found.id).containsExactly(id);

        ticket.seconds = 2L;
        tickets.save(ticket);
        await().until(() -> events.of(RedisKeyExpiredEvent.class).stream()
                .anyMatch(event -> event.getValue() instanceof Ticket expired && user.equals(expired.owner)));
        assertThat(tickets.findById(id)).isEmpty();
        await().until(() -> !strings.hasKey("tickets:owner:" + user));
    }

    @Test
    void messageListeners() throws Exception {
        Queue<String> heard = new ConcurrentLinkedQueue<>();
        var container = new RedisMessageListenerContainer();
        container.setConnectionFactory(connections);
        container.setMaxSubscriptionRegistrationWaitingTime(PATIENCE.toMillis());
        container.addMessageListener((message, pattern) -> heard.add(new String(message.getBody(), UTF_8)),
                List.of(new ChannelTopic(key), new PatternTopic(key + ":*")));
        container.afterPropertiesSet();
        container.start();
        await().until(() -> publish(key, "频道") == 1);
        await().until(() -> publish(key + ":news", "模式") == 1);
        await().untilAsserted(() -> assertThat(heard).containsExactlyInAnyOrder("频道", "模式"));
        container.destroy();
    }

    private long publish(String channel, String text) {
        return strings.execute((RedisCallback<Long>) to -> to.publish(channel.getBytes(UTF_8), text.getBytes(UTF_8)));
    }

    @Test
    void aSessionIsFoundByItsUserAndDeleted() throws Exception {
        get("/login/" + user);
        String id = await().until(() -> sessions.findByPrincipalName(user).keySet(), ids -> ids.size() == 1)
                .iterator().next();
        assertThat(get("/user")).isEqualTo(user);
        awaitEvent(SessionCreatedEvent.class, id);

        sessions.deleteById(id);
        awaitEvent(SessionDeletedEvent.class, id);
        assertThat(sessions.findByPrincipalName(user)).isEmpty();
    }

    @Test
    void aSessionChangesItsIdAndExpires() {
        awaitEvent(SessionExpiredEvent.class, renameAndShorten(sessions));
    }

    private <S extends Session> String renameAndShorten(SessionRepository<S> repository) {
        S session = repository.createSession();
        session.setAttribute("text", TEXT);
        repository.save(session);
        String oldId = session.getId();
        String id = session.changeSessionId();
        repository.save(session);
        assertThat(repository.findById(oldId)).isNull();
        assertThat(repository.findById(id).<String>getAttribute("text")).isEqualTo(TEXT);
        session.setMaxInactiveInterval(Duration.ofSeconds(1));
        repository.save(session);
        return id;
    }

    private void awaitEvent(Class<? extends AbstractSessionEvent> type, String sessionId) {
        await().until(() -> events.of(type).stream().anyMatch(event -> event.getSessionId().equals(sessionId)));
    }

    @Test
    void actuatorHealth() throws Exception {
        assertThat(get("/actuator/health/redis")).contains("\"status\":\"UP\"")
                .containsPattern("\"version\":\"\\d+\\.\\d+\\.\\d+\"");
    }
}
