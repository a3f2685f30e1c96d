package clients;

import java.util.List;
import java.util.Queue;
import java.util.concurrent.ConcurrentLinkedQueue;
import java.util.concurrent.atomic.AtomicInteger;
import org.springframework.boot.autoconfigure.SpringBootApplication;
import org.springframework.cache.annotation.CacheEvict;
import org.springframework.cache.annotation.Cacheable;
import org.springframework.cache.annotation.EnableCaching;
import org.springframework.context.ApplicationEvent;
import org.springframework.context.event.EventListener;
import org.springframework.data.annotation.Id;
import org.springframework.data.redis.core.RedisHash;
import org.springframework.data.redis.core.RedisKeyExpiredEvent;
import org.springframework.data.redis.core.RedisKeyValueAdapter.EnableKeyspaceEvents;
import org.springframework.data.redis.core.TimeToLive;
import org.springframework.data.redis.core.index.Indexed;
import org.springframework.data.redis.repository.configuration.EnableRedisRepositories;
import org.springframework.data.repository.CrudRepository;
import org.springframework.session.FindByIndexNameSessionRepository;
import org.springframework.session.events.AbstractSessionEvent;
import org.springframework.stereotype.Component;
import org.springframework.web.bind.annotation.GetMapping;
import org.springframework.web.bind.annotation.PathVariable;
import org.springframework.web.bind.annotation.RestController;
import org.springframework.web.context.request.WebRequest;

/** An application that turns on each of Spring's uses of Redis. It compiles on Boot 2.7 and on the current one. */
@SpringBootApplication
@EnableCaching
@EnableRedisRepositories(considerNestedRepositories = true, enableKeyspaceEvents = EnableKeyspaceEvents.ON_STARTUP)
class SpringApp {
    @RedisHash("tickets")
    static class Ticket {
        @Id
        String id;
        @Indexed
        String owner;
        @TimeToLive
        Long seconds;
    }

    interface Tickets extends CrudRepository<Ticket, String> {
        List<Ticket> findByOwner(String owner);
    }

    @Component
    static class Quotes {
        private final AtomicInteger computed = new AtomicInteger();

        @Cacheable(cacheNames = "quotes", sync = true)
        public String quote(String item) {
            return "报价" + computed.incrementAndGet();
        }

        @CacheEvict("quotes")
        public void forget(String item) {}

        @CacheEvict(cacheNames = "quotes", allEntries = true)
        public void forgetAll() {}
    }

    @Component
    static class Events {
        private final Queue<ApplicationEvent> heard = new ConcurrentLinkedQueue<>();

        @EventListener({RedisKeyExpiredEvent.class, AbstractSessionEvent.class})
        public void hear(ApplicationEvent event) {
            heard.add(event);
        }

        <T> List<T> of(Class<T> type) {
            return heard.stream().filter(type::isInstance).map(type::cast).toList();
        }
    }

    @RestController
    static class Visits {
        private static final String USER = FindByIndexNameSessionRepository.PRINCIPAL_NAME_INDEX_NAME;

        @GetMapping("/login/{user}")
        public void logIn(@PathVariable String user, WebRequest request) {
            request.setAttribute(USER, user, WebRequest.SCOPE_SESSION);
        }

        @GetMapping("/user")
        public String user(WebRequest request) {
            return String.valueOf(request.getAttribute(USER, WebRequest.SCOPE_SESSION));
        }
    }
}
