package com.example.shop;

import com.example.shop.catalog.Product;
import java.lang.annotation.Retention;
import java.lang.annotation.RetentionPolicy;
import java.util.List;
import java.util.function.LongFunction;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.MethodSource;
import org.springframework.data.redis.serializer.JacksonJsonRedisSerializer;
import org.springframework.data.redis.serializer.RedisSerializer;

/** A serializer, and numbered values that it can store. */
public record Format<V>(RedisSerializer<V> serializer, LongFunction<V> values) {
    /** Runs a test with the JDK, string and JSON serializers. */
    @Retention(RetentionPolicy.RUNTIME)
    @ParameterizedTest
    @MethodSource("com.example.shop.Format#all")
    public @interface TestEach {}

    static List<Format<?>> all() {
        return List.of(
                new Format<>(RedisSerializer.java(), Format::product),
                new Format<>(RedisSerializer.string(), number -> product(number).name()),
                new Format<>(new JacksonJsonRedisSerializer<>(Product.class), Format::product));
    }

    private static Product product(long number) {
        return new Product(7, "铁观音 🍵 第" + number + "批", number);
    }

    public V value(long number) {
        return values.apply(number);
    }

    @Override
    public String toString() {
        return serializer.getClass().getSimpleName();
    }
}
