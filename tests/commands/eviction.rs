//! What eviction does and tells, and the stamps that it goes by. The figure of memory in use is the
//! whole process's, so these tests set a limit of one byte; tests/server has those with real limits.

use crate::harness::Server;

const FULL: &str = "-OOM command not allowed when used memory > 'maxmemory'.";

fn with_policy(policy: &str) -> Server {
    let mut server = Server::new();
    server.check(&format!("CONFIG SET maxmemory-policy {policy} => +OK"));
    server
}

#[test]
fn each_policy_evicts_what_it_may_before_a_write_is_refused() {
    let rankings = ["lru", "lfu", "lrm", "random"];
    let policies = (rankings.map(|ranking| (format!("allkeys-{ranking}"), 0)).into_iter())
        .chain(rankings.map(|ranking| (format!("volatile-{ranking}"), 1)))
        .chain([("volatile-ttl".into(), 1), ("noeviction".into(), 2)]);
    for (policy, left) in policies {
        let mut server = with_policy(&policy);
        server.check(&format!(
            "SET lasting v => +OK
             SET passing v EX 100 => +OK
             CONFIG SET maxmemory 1 => +OK
             SET k v => {FULL}
             DBSIZE => :{left}"
        ));
        assert!(server.run("INFO stats").contains(&format!("evicted_keys:{} ", 2 - left)));
    }
}

#[test]
fn an_eviction_is_announced_logged_and_breaks_watches_and_caches() {
    let mut server = with_policy("allkeys-lru");
    let [listener, watcher] = [(); 2].map(|()| server.connect());
    server.run("CONFIG SET notify-keyspace-events Ee");
    server.run("SET k v");
    server.run_as(listener, "SUBSCRIBE __keyevent@0__:evicted");
    server.run_as(watcher, "WATCH k");
    for command in ["HELLO 3", "CLIENT TRACKING ON NOLOOP", "GET k", "CONFIG SET maxmemory 1"] {
        server.run(command);
    }
    server.engine.enable_effect_log();
    server.check("PING => >2 $10 invalidate *1 $1 k +PONG");
    assert_eq!(server.output(listener), "*3 $7 message $22 __keyevent@0__:evicted $1 k");
    assert_eq!(server.effects(), "SELECT 0, DEL k");
    server.run_as(watcher, "MULTI");
    assert_eq!(server.run_as(watcher, "EXEC"), "*-1");
}

#[test]
fn an_invalidation_is_not_dropped_with_a_reply() {
    for (before, last) in [("PING", "CLIENT REPLY OFF"), ("CLIENT REPLY OFF", "PING")] {
        let mut server = with_policy("allkeys-lru");
        for command in ["SET k v", "HELLO 3", "CLIENT TRACKING ON", "GET k", before] {
            server.run(command);
        }
        server.run("CONFIG SET maxmemory 1");
        assert_eq!(server.run(last), ">2 $10 invalidate *1 $1 k");
    }
}

#[test]
fn nothing_is_evicted_during_a_pause_or_inside_a_transaction() {
    let mut server = with_policy("allkeys-random");
    server.check(
        "MULTI => +OK
         CONFIG SET maxmemory 1 => +QUEUED
         SET k v => +QUEUED
         EVAL \"return redis.call('EXISTS', 'k')\" 0 => +QUEUED
         CLIENT PAUSE 100 WRITE => +QUEUED
         EXEC => *4 +OK +OK :1 +OK",
    );
    server.wait(60);
    server.check("DBSIZE => :1");
    server.wait(60);
    assert_eq!(server.engine.db.stats.evicted_keys, 1);
}

#[test]
fn a_lowered_limit_is_reached_in_slices_while_writes_go_on() {
    let mut server = with_policy("allkeys-lru");
    server.check(
        "EVAL \"for n = 1, 5000 do redis.call('SET', n, n) end\" 0 => $-1
         CONFIG SET maxmemory-eviction-tenacity 0 maxmemory 1 => +OK",
    );
    assert!(server.engine.upkeep());
    assert!((1..100).contains(&server.engine.db.stats.evicted_keys));
    server.wait(0);
    assert_eq!(server.engine.db.stats.evicted_keys, 5000);
}

#[test]
fn lfu_counts_uses_and_forgets_them_with_time() {
    let mut server = with_policy("allkeys-lfu");
    server.check(
        "CONFIG SET lfu-log-factor 0 lfu-decay-time 2 => +OK
         SET k v => +OK
         OBJECT FREQ k => :5
         GET k => $1 v
         SET k w => +OK
         TYPE k => +string
         OBJECT FREQ k => :7
         OBJECT FREQ missing => $-1",
    );
    assert!(
        server.run("OBJECT IDLETIME k").starts_with("-ERR An LFU maxmemory policy is selected")
    );
    server.skip(6 * 60_000);
    server.check("OBJECT FREQ k => :4 \n CONFIG SET lfu-log-factor 10 => +OK");
    server.run("EVAL \"for n = 1, 1000 do redis.call('GET', 'k') end\" 0");
    let count: u8 = server.run("OBJECT FREQ k")[1..].parse().unwrap();
    assert!((14..26).contains(&count), "{count}");
}

#[test]
fn restore_sets_the_stamp_that_the_policy_goes_by() {
    let restore = |name: &str, option: &str| {
        format!("EVAL \"redis.call('RESTORE', '{name}', 0, redis.call('DUMP', 'k'), {option})\" 0")
    };
    for (policy, figure, first, second) in
        [("allkeys-lfu", "FREQ", 100, 5), ("allkeys-lru", "IDLETIME", 0, 900_000)]
    {
        let mut server = with_policy(policy);
        server.run("SET k v");
        server.run(&restore("a", "'FREQ', 100"));
        server.run(&restore("b", "'IDLETIME', 900000"));
        server.check(&format!("OBJECT {figure} a => :{first} \n OBJECT {figure} b => :{second}"));
    }
}

#[test]
fn lrm_goes_by_writes_alone() {
    let mut server = with_policy("allkeys-lrm");
    server.run("SET k v");
    server.skip(3000);
    server.check(
        "GET k => $1 v
         TOUCH k => :1
         OBJECT IDLETIME k => :3
         EXPIRE k 100 => :1
         OBJECT IDLETIME k => :0",
    );
}

#[test]
fn idle_times_stay_right_for_weeks_and_across_policies() {
    const HOUR: u64 = 3600;
    let mut server = with_policy("allkeys-lru");
    server.run("SET old v");
    let mut idle = 0;
    for (hours, policy) in [(1, "allkeys-lru"), (4, "noeviction"), (500, "allkeys-lru")].repeat(3) {
        server.run(&format!("CONFIG SET maxmemory-policy {policy}"));
        server.run("SET new v");
        idle += hours * HOUR;
        server.skip(hours * HOUR * 1000);
        for _ in 0..2 {
            server.check(&format!("OBJECT IDLETIME old => :{idle}"));
            server.check(&format!("OBJECT IDLETIME new => :{}", hours * HOUR));
            server.wait(0);
        }
    }
}
