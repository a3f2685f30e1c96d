//! Requests for keys that never exist, and misses that only look like them.

use super::Cache;

const NEVER_EXIST: &str = "Requests for keys that never exist";

impl Cache {
    /// The reads a second in the only finding, which is about `shop:item:`.
    #[track_caller]
    fn unfilled_rate(&self) -> u32 {
        assert_eq!(self.findings(), [format!("shop:item: {NEVER_EXIST}")]);
        self.report().findings[0].evidence.split(' ').nth(1).unwrap().parse().unwrap()
    }
}

#[test]
fn misses_that_no_write_follows_are_penetration() {
    let mut cache = Cache::new();
    cache.work(6, 20, |cache, step| {
        cache.get_or_fill(step, &format!("shop:page:{}", step % 200), 9000);
        cache.get_or_fill(step, &format!("shop:user:{}", step % 200), 9000);
        cache.get(step, &format!("shop:user:-{step}"));
    });
    assert_eq!(cache.findings(), [format!("shop:user: {NEVER_EXIST}")]);
    let reply = cache.server.run("DIAGNOSE");
    for part in ["penetration", "reads a second of keys under 'shop:user:' miss", "Bloom", "ago :0"]
    {
        assert!(reply.contains(part), "{reply}");
    }

    cache.rest(60);
    assert!(!cache.report().findings[0].is_current);
    cache.rest(300);
    cache.assert_healthy();
}

#[test]
fn reads_in_transactions_and_scripts_count() {
    let mut cache = Cache::new();
    cache.work(5, 5, |cache, step| {
        cache.pipeline(["MULTI".into(), format!("HGET queued:{step} f"), "EXEC".into()]);
        cache.server.run(&format!("EVAL \"redis.call('GET', 'called:' .. ARGV[1])\" 0 {step}"));
        cache.server.run(&format!("GETEX user:{step}:cart EX 60"));
    });
    let mut findings = cache.findings();
    findings.sort();
    assert_eq!(
        findings,
        ["called:", "queued:", "user:*:cart"].map(|name| format!("{name} {NEVER_EXIST}"))
    );
}

#[test]
fn deletions_and_short_lives_of_other_keys_hide_nothing() {
    for others in [&["DEL shop:item:#", "SET shop:item:# v"][..], &["SET shop:item:# v EX 2"]] {
        for (one_in, each_tick) in [(1, 5), (8, 20)] {
            let mut cache = Cache::new();
            cache.load("shop:item:", 1000, "");
            cache.work_sparsely(one_in, 10, each_tick, |cache, step| {
                cache.get(step, &format!("shop:item:-{step}"));
                let id = (step % 1000).to_string();
                cache.pipeline(others.iter().map(|command| command.replace('#', &id)));
            });
            let (rate, truth) = (cache.unfilled_rate(), 20 * each_tick as u32);
            assert!((truth / 2..=truth * 5 / 4).contains(&rate), "{rate} for {truth}");
        }
    }
}

#[test]
fn an_earlier_cleanup_does_not_lower_the_rate() {
    let mut cache = Cache::new();
    cache.load("shop:item:", 5000, "");
    cache.pipeline((0..5000).map(|id| format!("DEL shop:item:{id}")));
    cache.work(6, 5, |cache, step| _ = cache.get(step, &format!("shop:item:-{step}")));
    assert!((90..=110).contains(&cache.unfilled_rate()));
}

#[test]
fn a_burst_straight_after_a_bulk_load_is_seen() {
    let mut cache = Cache::new();
    cache.load("shop:user:", 30_000, "");
    cache.pipeline((0..2000).map(|id| format!("GET shop:item:{id}")));
    cache.rest(5);
    assert_eq!(cache.findings(), [format!("shop:item: {NEVER_EXIST}")]);
}

#[test]
fn locks_are_healthy_however_few_of_their_commands_are_sampled() {
    for one_in in [2, 16, 64] {
        let mut cache = Cache::new();
        cache.work_sparsely(one_in, 8, 40, |cache, step| {
            cache.get(step, &format!("lock:{step}"));
            cache.pipeline([format!("SET lock:{step} me NX EX 10")]);
            cache.pipeline([format!("DEL lock:{step}")]);
        });
        cache.assert_healthy();
    }
}

#[test]
fn polled_queues_are_healthy() {
    let mut cache = Cache::new();
    cache.work(10, 10, |cache, step| {
        cache.pipeline(["LLEN jobs:idle".into()]);
        let worker = cache.clients[step % cache.clients.len()];
        if cache.server.run_as(worker, "LINDEX jobs:busy 0") != "$-1" && step % 40 == 20 {
            cache.server.run("RPOP jobs:busy");
        } else if step % 40 == 0 {
            cache.server.run("LPUSH jobs:busy job");
        }
        if step % 40 == 5 {
            cache.pipeline(["LPUSH mail:quick job".into(), "RPOP mail:quick".into()]);
        }
        cache.pipeline(["EXISTS mail:quick".into()]);
    });
    cache.assert_healthy();
}
