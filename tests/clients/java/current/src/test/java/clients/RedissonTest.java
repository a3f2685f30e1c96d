package clients;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;
import static org.awaitility.Awaitility.await;

import java.time.Duration;
import java.util.List;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.TimeUnit;
import java.util.function.Supplier;
import java.util.stream.Stream;
import org.junit.jupiter.api.AfterAll;
import org.junit.jupiter.api.Test;
import org.redisson.Redisson;
import org.redisson.api.RAtomicLong;
import org.redisson.api.RLock;
import org.redisson.api.RRateLimiter;
import org.redisson.api.RateType;
import org.redisson.api.RedissonClient;
import org.redisson.config.Config;

class RedissonTest extends ClientTest {
    private static final Duration LEASE = Duration.ofSeconds(4);
    private static final RedissonClient REDISSON = connect();

    private static RedissonClient connect() {
        var config = new Config();
        config.setLockWatchdogTimeout(LEASE.toMillis()).setPassword(PASSWORD);
        config.useSingleServer().setAddress("redis://" + SERVER.getHost() + ":" + SERVER.getPort())
                .setTimeout((int) PATIENCE.toMillis());
        return Redisson.create(config);
    }

    @AfterAll
    static void disconnect() {
        REDISSON.shutdown();
    }

    private static <T> List<T> onThreads(int count, Supplier<T> task) {
        return Stream.generate(() -> CompletableFuture.supplyAsync(task, work -> new Thread(work).start()))
                .limit(count).toList().stream().map(CompletableFuture::join).toList();
    }

    @Test
    void theWatchdogKeepsALockForAsLongAsItsOwnerLives() throws Exception {
        RedissonClient doomed = connect();
        doomed.getLock(key + ":abandoned").lock();
        doomed.shutdown();
        RLock lock = REDISSON.getLock(key);
        lock.lock();

        Thread.sleep(LEASE.plusMillis(200).toMillis());
        assertThat(lock.isHeldByCurrentThread()).isTrue();
        assertThat(REDISSON.getLock(key + ":abandoned").isLocked()).isFalse();
        lock.unlock();
        assertThat(lock.isLocked()).isFalse();
    }

    @Test
    void aLockIsReentrantAndOnlyItsOwnerReleasesIt() {
        RLock lock = REDISSON.getLock(key);
        lock.lock(10, TimeUnit.MINUTES);
        lock.lock(10, TimeUnit.MINUTES);
        assertThat(lock.getHoldCount()).isEqualTo(2);
        assertThat(onThreads(1, lock::tryLock)).containsExactly(false);
        assertThatThrownBy(() -> lock.unlockAsync(-1).get()).hasCauseInstanceOf(IllegalMonitorStateException.class);
    }

    /** The lease outlasts the test, so only the message that each unlock publishes can wake a waiter. */
    @Test
    void waitersTakeTurns() {
        RLock lock = REDISSON.getLock(key);
        RAtomicLong counter = REDISSON.getAtomicLong(key + ":counter");
        onThreads(20, () -> {
            lock.lock(10, TimeUnit.MINUTES);
            counter.set(counter.get() + 1);
            lock.unlock();
            return null;
        });
        assertThat(counter.get()).isEqualTo(20);
    }

    @Test
    void aRateLimiterGrantsExactlyItsRate() {
        RRateLimiter limiter = REDISSON.getRateLimiter(key);
        assertThat(limiter.trySetRate(RateType.OVERALL, 10, Duration.ofHours(1))).isTrue();
        assertThat(onThreads(50, limiter::tryAcquire)).filteredOn(granted -> granted).hasSize(10);
        assertThat(limiter.availablePermits()).isZero();
    }

    @Test
    void aRateLimitersPermitsReturn() {
        RRateLimiter limiter = REDISSON.getRateLimiter(key);
        limiter.trySetRate(RateType.OVERALL, 3, Duration.ofMillis(300));
        long start = System.currentTimeMillis();
        assertThat(limiter.tryAcquire(3)).isTrue();
        await().until(() -> limiter.tryAcquire(3));
        assertThat(System.currentTimeMillis() - start).isGreaterThanOrEqualTo(300);
    }
}
