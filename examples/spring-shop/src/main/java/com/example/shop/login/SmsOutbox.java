package com.example.shop.login;

import com.example.shop.queue.WorkQueue;
import com.example.shop.redis.Keys;
import java.time.Duration;
import java.util.Optional;
import java.util.stream.Stream;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;
import org.springframework.data.redis.core.StringRedisTemplate;
import org.springframework.scheduling.annotation.Scheduled;
import org.springframework.stereotype.Component;

/**
 * Queues messages, so that no request waits for the carrier.
 * Here the log plays the carrier, so it has the login codes: replace that line before real use.
 */
@Component
class SmsOutbox {
    private static final Logger LOG = LoggerFactory.getLogger(SmsOutbox.class);
    private static final int BATCH_SIZE = 100;

    private final WorkQueue<String> messages;

    SmsOutbox(StringRedisTemplate redis, Keys keys) {
        this.messages = new WorkQueue<>(redis, keys.of("sms", "queue", "outbox"));
    }

    void send(String phone, String text) {
        messages.add(phone + " " + text);
    }

    /** The pause between batches keeps this from spinning while the server is down. */
    @Scheduled(fixedDelay = 100)
    void deliverBatch() {
        Stream.generate(() -> messages.poll(Duration.ofSeconds(1))).limit(BATCH_SIZE).takeWhile(Optional::isPresent)
                .forEach(message -> LOG.info("SMS to {}", message.orElseThrow()));
    }
}
