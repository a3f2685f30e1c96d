package com.example.shop.login;

import com.example.shop.queue.WorkQueue;
import com.example.shop.redis.Keys;
import java.time.Duration;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;
import org.springframework.data.redis.core.StringRedisTemplate;
import org.springframework.scheduling.annotation.Scheduled;
import org.springframework.stereotype.Component;

/** Queues messages, so that no request waits for the carrier. Here the log plays the carrier. */
@Component
class SmsOutbox {
    private static final Logger LOG = LoggerFactory.getLogger(SmsOutbox.class);

    private final WorkQueue<String> messages;

    SmsOutbox(StringRedisTemplate redis, Keys keys) {
        this.messages = new WorkQueue<>(redis, keys.of("sms", "queue", "outbox"));
    }

    void send(String phone, String text) {
        messages.add(phone + " " + text);
    }

    @Scheduled(fixedDelay = 1)
    void deliver() {
        messages.poll(Duration.ofSeconds(1)).ifPresent(message -> LOG.info("SMS to {}", message));
    }
}
