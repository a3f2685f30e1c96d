package com.example.shop.redis;

import org.springframework.core.io.ClassPathResource;
import org.springframework.data.redis.core.script.RedisScript;

/** Loads the scripts in resources/lua. Spring sends each by its digest, and whole if the server lacks it. */
public final class Scripts {
    private Scripts() {}

    public static <T> RedisScript<T> load(String name, Class<T> resultType) {
        return RedisScript.of(new ClassPathResource("lua/" + name + ".lua"), resultType);
    }
}
