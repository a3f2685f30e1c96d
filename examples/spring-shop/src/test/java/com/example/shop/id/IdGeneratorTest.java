package com.example.shop.id;

import static org.assertj.core.api.Assertions.assertThat;

import com.example.shop.ShopTest;
import java.time.Instant;
import java.time.temporal.ChronoUnit;
import java.util.List;
import java.util.Set;
import java.util.stream.Stream;
import org.junit.jupiter.api.Test;
import org.springframework.beans.factory.annotation.Autowired;

class IdGeneratorTest extends ShopTest {
    @Test
    void threeHundredThreadsGet30000DistinctIds(@Autowired IdGenerator generator) throws Exception {
        Instant start = Instant.now().truncatedTo(ChronoUnit.SECONDS);
        List<Long> ids = together(300, thread -> Stream.generate(() -> generator.next("parcel")).limit(100).toList())
                .stream().flatMap(List::stream).toList();
        assertThat(Set.copyOf(ids).size()).isEqualTo(30_000);
        assertThat(IdGenerator.EPOCH.plusSeconds(ids.get(0) >> 32)).isBetween(start, Instant.now());
    }
}
