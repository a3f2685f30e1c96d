package com.example.shop.redis;

import org.springframework.data.redis.connection.RedisConnectionFactory;
import org.springframework.data.redis.core.RedisTemplate;
import org.springframework.data.redis.serializer.RedisSerializer;

/** Makes templates whose keys are readable text, whatever the form of their values. */
public final class Templates {
    private Templates() {}

    public static <V> RedisTemplate<String, V> of(RedisConnectionFactory connections, RedisSerializer<V> values) {
        var template = new RedisTemplate<String, V>();
        template.setConnectionFactory(connections);
        template.setKeySerializer(RedisSerializer.string());
        template.setHashKeySerializer(RedisSerializer.string());
        template.setDefaultSerializer(values);
        template.afterPropertiesSet();
        return template;
    }
}
