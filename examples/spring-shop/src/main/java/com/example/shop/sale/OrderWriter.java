package com.example.shop.sale;

import jakarta.annotation.PostConstruct;
import java.time.Duration;
import java.util.List;
import org.springframework.dao.DataAccessException;
import org.springframework.data.redis.connection.stream.Consumer;
import org.springframework.data.redis.connection.stream.MapRecord;
import org.springframework.data.redis.connection.stream.ReadOffset;
import org.springframework.data.redis.connection.stream.StreamReadOptions;
import org.springframework.data.redis.core.BoundStreamOperations;
import org.springframework.data.redis.core.StringRedisTemplate;
import org.springframework.jdbc.core.simple.JdbcClient;
import org.springframework.scheduling.annotation.Scheduled;
import org.springframework.stereotype.Component;

/**
 * Moves orders from the stream to the database. An order stays pending until its row is written, so after
 * a crash it is read again. Writing it twice does no harm.
 */
@Component
class OrderWriter {
    static final String GROUP = "database";
    private static final Consumer WRITER = Consumer.from(GROUP, "writer");
    private static final StreamReadOptions BATCH = StreamReadOptions.empty().count(1000);

    private final BoundStreamOperations<String, String, String> orders;
    private final JdbcClient database;

    OrderWriter(StringRedisTemplate redis, FlashSale sale, JdbcClient database) {
        this.orders = redis.boundStreamOps(sale.ordersKey());
        this.database = database;
    }

    @PostConstruct
    void createGroup() {
        try {
            orders.createGroup(ReadOffset.from("0"), GROUP);
        } catch (DataAccessException failure) {
            if (!hasCode(failure, "BUSYGROUP")) {
                throw failure;
            }
        }
    }

    @Scheduled(fixedDelay = 100)
    void writeBatch() {
        for (MapRecord<String, String, String> order : nextBatch()) {
            database.sql("MERGE INTO orders VALUES (:id, :voucher, :buyer)").params(order.getValue()).update();
            orders.acknowledge(GROUP, order.getId().getValue());
            orders.delete(order.getId().getValue());
        }
    }

    private List<MapRecord<String, String, String>> nextBatch() {
        try {
            List<MapRecord<String, String, String>> pending = orders.read(WRITER, BATCH, ReadOffset.from("0"));
            return pending.isEmpty()
                    ? orders.read(WRITER, BATCH.block(Duration.ofSeconds(1)), ReadOffset.lastConsumed())
                    : pending;
        } catch (DataAccessException failure) {
            if (!hasCode(failure, "NOGROUP")) {
                throw failure;
            }
            // The server has lost the stream. Without a new group, later orders would never be written.
            createGroup();
            return List.of();
        }
    }

    private static boolean hasCode(DataAccessException failure, String code) {
        return String.valueOf(failure.getMostSpecificCause().getMessage()).startsWith(code);
    }
}
