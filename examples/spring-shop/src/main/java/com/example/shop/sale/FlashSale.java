package com.example.shop.sale;

import com.example.shop.id.IdGenerator;
import com.example.shop.redis.Keys;
import com.example.shop.redis.Scripts;
import com.fasterxml.jackson.annotation.JsonFormat;
import java.util.List;
import org.springframework.data.redis.core.StringRedisTemplate;
import org.springframework.data.redis.core.script.RedisScript;
import org.springframework.stereotype.Service;

/** Sells vouchers, one to a buyer. A script decides each sale, and {@link OrderWriter} records it later. */
@Service
public class FlashSale {
    private static final RedisScript<String> BUY = Scripts.load("buy", String.class);
    private static final String BUSINESS = "{sale}";

    private final StringRedisTemplate redis;
    private final Keys keys;
    private final IdGenerator ids;

    public enum Outcome { ACCEPTED, SOLD_OUT, ALREADY_BOUGHT }

    /** The order ID is null unless the order was accepted. In JSON it is text, as JavaScript would round it. */
    public record Receipt(Outcome outcome, @JsonFormat(shape = JsonFormat.Shape.STRING) Long orderId) {}

    FlashSale(StringRedisTemplate redis, Keys keys, IdGenerator ids) {
        this.redis = redis;
        this.keys = keys;
        this.ids = ids;
    }

    public void addStock(long voucherId, int count) {
        redis.opsForValue().increment(stockKey(voucherId), count);
    }

    public Receipt buy(long voucherId, String buyer) {
        long orderId = ids.next("order");
        List<String> saleKeys = List.of(stockKey(voucherId), keys.of(BUSINESS, "buyers", voucherId), ordersKey());
        String reply = redis.execute(BUY, saleKeys, String.valueOf(orderId), String.valueOf(voucherId), buyer);
        Outcome outcome = Outcome.valueOf(reply);
        return new Receipt(outcome, outcome == Outcome.ACCEPTED ? orderId : null);
    }

    String ordersKey() {
        return keys.of(BUSINESS, "stream", "orders");
    }

    private String stockKey(long voucherId) {
        return keys.of(BUSINESS, "stock", voucherId);
    }
}
