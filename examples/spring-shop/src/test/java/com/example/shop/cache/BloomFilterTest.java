package com.example.shop.cache;

import static org.assertj.core.api.Assertions.assertThat;

import com.example.shop.ShopTest;
import com.example.shop.catalog.Catalog;
import java.util.List;
import java.util.stream.LongStream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.condition.DisabledIfEnvironmentVariable;
import org.springframework.beans.factory.annotation.Autowired;

@DisabledIfEnvironmentVariable(named = "SHOP_BLOOMFILTER", matches = "false", disabledReason = "no BF.* commands")
class BloomFilterTest extends ShopTest {
    @Test
    void knownIdsAllPassAndFewOthersDo() throws Exception {
        var filter = new BloomFilter(redis, uniqueKey());
        filter.fill(LongStream.range(0, 50_000).boxed().toList());
        List<Long> strangers = together(20, thread -> {
            assertThat(LongStream.range(0, 100).map(n -> n * 500 + thread)).allMatch(filter::mightContain);
            return LongStream.range(0, 100).map(n -> -1 - n * 500 - thread).filter(filter::mightContain).count();
        });
        assertThat(strangers.stream().mapToLong(Long::longValue).sum()).isLessThan(10);
    }

    @Test
    void aFilterThatWasNeverFilledTurnsNobodyAway() {
        var filter = new BloomFilter(redis, uniqueKey());
        assertThat(filter.mightContain(1)).isTrue();
        filter.add(2);
        assertThat(filter.mightContain(1)).isTrue();
    }

    @Test
    void madeUpIdsDoNotReachTheDatabase(@Autowired Catalog catalog) throws Exception {
        assertThat(together(100, thread -> catalog.find(9000 + thread))).allMatch(found -> found.isEmpty());
        // Each query would have left an empty entry.
        assertThat(redis.keys(keys.of("product", "cache", "{90??}"))).isEmpty();
    }
}
