package clients;

import static org.assertj.core.api.Assertions.assertThat;

import org.junit.jupiter.api.Test;
import org.springframework.data.redis.connection.jedis.JedisConnectionFactory;
import org.springframework.test.context.TestPropertySource;

@TestPropertySource(properties = {"spring.data.redis.client-type=jedis", "spring.data.redis.timeout=1m"})
class SpringOnJedisTest extends SpringTest {
    @Test
    void theClientIsJedis() {
        assertThat(connections).isInstanceOf(JedisConnectionFactory.class);
    }
}
