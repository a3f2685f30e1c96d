package com.example.shop.catalog;

import com.example.shop.cache.BloomFilter;
import com.example.shop.cache.CacheAside;
import com.example.shop.cache.HotValue;
import com.example.shop.lock.Locks;
import com.example.shop.redis.Keys;
import jakarta.annotation.PostConstruct;
import java.time.Duration;
import java.util.List;
import java.util.Optional;
import org.springframework.beans.factory.annotation.Value;
import org.springframework.data.redis.connection.RedisConnectionFactory;
import org.springframework.data.redis.core.StringRedisTemplate;
import org.springframework.data.redis.serializer.JacksonJsonRedisSerializer;
import org.springframework.jdbc.core.simple.JdbcClient;
import org.springframework.stereotype.Service;

/** The products table, behind a Bloom filter and two kinds of cache. */
@Service
public class Catalog {
    private final JdbcClient database;
    private final Optional<BloomFilter> knownIds;
    private final CacheAside<Product> cache;
    private final HotValue<Product[]> frontPage;

    Catalog(JdbcClient database, StringRedisTemplate redis, Locks locks, Keys keys,
            @Value("${shop.bloom-filter}") boolean useBloomFilter) {
        RedisConnectionFactory connections = redis.getRequiredConnectionFactory();
        this.database = database;
        this.knownIds = useBloomFilter
                ? Optional.of(new BloomFilter(redis, keys.of("product", "bloom", "ids")))
                : Optional.empty();
        this.cache = new CacheAside<>(connections, locks, keys, "product",
                new JacksonJsonRedisSerializer<>(Product.class), Duration.ofMinutes(30));
        this.frontPage = new HotValue<>(connections, locks, keys, "front-page",
                new JacksonJsonRedisSerializer<>(Product[].class), Duration.ofSeconds(10), this::selectCheapest);
    }

    @PostConstruct
    void warmUp() {
        knownIds.ifPresent(filter -> filter.fill(database.sql("SELECT id FROM products").query(Long.class).list()));
        frontPage.load();
    }

    public Optional<Product> find(long id) {
        boolean mightExist = knownIds.map(filter -> filter.mightContain(id)).orElse(true);
        return mightExist ? cache.get(id, () -> select(id)) : Optional.empty();
    }

    public List<Product> frontPage() {
        return List.of(frontPage.get());
    }

    /** Not transactional, on purpose: the row must be committed before its entry is evicted. */
    public void save(Product product) {
        knownIds.ifPresent(filter -> filter.add(product.id()));
        database.sql("MERGE INTO products VALUES (:id, :name, :priceCents)").paramSource(product).update();
        cache.evict(product.id());
    }

    private Optional<Product> select(long id) {
        return database.sql("SELECT * FROM products WHERE id = ?").param(id).query(Product.class).optional();
    }

    private Product[] selectCheapest() {
        return database.sql("SELECT * FROM products ORDER BY price_cents LIMIT 10")
                .query(Product.class).list().toArray(Product[]::new);
    }
}
