package com.example.shop.redis;

import org.springframework.beans.factory.annotation.Value;
import org.springframework.stereotype.Component;

/**
 * Names every key {@code project:business:type:id}. Keys that one command uses together have the
 * same part in braces, which would keep them on one node of a cluster.
 */
@Component
public class Keys {
    private final String project;

    Keys(@Value("${shop.project}") String project) {
        this.project = project;
    }

    public String of(String business, String type, Object id) {
        return project + ":" + business + ":" + type + ":" + id;
    }
}
