//! Each trouble gets its finding, and healthy work gets none.

use rand::RngExt;

use super::Cache;

const NEVER_EXIST: &str = "Requests for keys that never exist";
const TOGETHER: &str = "Many keys will expire together";
const ABOUT_TO_EXPIRE: &str = "A hot key is about to expire";
const MISSED_AT_ONCE: &str = "Many clients missed a hot key at once";

impl Cache {
    /// A number below `count`, where `n` is about 1/n as likely as the first.
    fn zipf(&mut self, count: u32) -> u32 {
        f64::from(count).powf(self.random.random()) as u32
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
fn keys_loaded_with_one_ttl_are_an_avalanche() {
    for (ttl, when) in
        [(20, "seconds"), (600, "in about 10 minutes"), (43_200, "in about 12 hours")]
    {
        let mut cache = Cache::new();
        cache.pipeline((0..10_000).map(|id| format!("SET session:{id} v EX {}", 100 + id % 3000)));
        cache.pipeline((0..3000).map(|id| format!("SET shop:price:{id} v EX {ttl}")));
        cache.rest(8);
        assert_eq!(cache.findings(), [format!("shop:price: {TOGETHER}")], "{ttl}");
        let evidence = &cache.report().findings[0].evidence;
        assert!(evidence.starts_with("About 3,") && evidence.contains(when), "{evidence}");
    }
}

#[test]
fn a_hot_key_that_expires_is_a_breakdown_however_few_commands_are_sampled() {
    let mut cache = Cache::new();
    cache.server.run("SET home:banner v PX 5010");
    cache.server.run("SET home:menu v");
    cache.work(5, 50, |cache, step| {
        cache.get(step, "home:banner");
        cache.get(step, "home:menu");
    });
    assert_eq!(cache.findings(), [format!("home:banner {ABOUT_TO_EXPIRE}")]);

    cache.server.skip(20);
    cache.server.engine.draw_batches(1 << 16);
    assert!((0..12).all(|client| !cache.get(client, "home:banner")));
    cache.server.run("SET home:banner v EX 600");
    assert!(cache.server.engine.sampler.awaited.is_empty());
    cache.rest(1);
    let finding = &cache.report().findings[0];
    assert_eq!((finding.title, finding.trouble.name()), (MISSED_AT_ONCE, "breakdown"));
    assert!(finding.evidence.starts_with("At least 12 clients missed 'home:banner'"));
}

#[test]
fn warming_up_is_healthy() {
    let mut cache = Cache::new();
    // Each miss is filled half a second later, and there are too many to sample them all.
    cache.work(5, 400, |cache, step| {
        cache.get(step, &format!("item:{step}"));
        if let Some(earlier) = step.checked_sub(4000) {
            let ttl = cache.random.random_range(3600..4000);
            cache.pipeline([format!("SET item:{earlier} v EX {ttl}")]);
        }
    });
    assert!(cache.server.engine.sampler.one_in() > 1);
    cache.assert_healthy();
}

#[test]
fn steady_zipf_traffic_is_healthy_and_has_hot_keys() {
    let mut cache = Cache::new();
    cache.work(15, 100, |cache, step| {
        let (id, ttl) = (cache.zipf(50_000), cache.random.random_range(300..900));
        cache.get_or_fill(step, &format!("item:{id}"), ttl);
    });
    cache.rest(5);
    cache.assert_healthy();
    let hottest = cache.report().hot_keys.into_iter().take(3).map(|key| key.name);
    assert_eq!(Vec::from_iter(hottest), [b"item:1", b"item:2", b"item:3"]);
}

#[test]
fn spread_ttls_are_healthy() {
    for range in [1..3600, 60..180, 3600..3960] {
        let mut cache = Cache::new();
        let ttls = Vec::from_iter((0..10_000).map(|_| cache.random.random_range(range.clone())));
        cache
            .pipeline(ttls.iter().enumerate().map(|(id, ttl)| format!("SET item:{id} v EX {ttl}")));
        cache.rest(8);
        cache.assert_healthy();
    }
}

#[test]
fn locks_counters_and_sliding_sessions_are_healthy() {
    let mut cache = Cache::new();
    cache.server.run("SET session:1 v EX 20");
    cache.work(20, 10, |cache, step| {
        for lock in [format!("lock:{step}"), "lock:report".into()] {
            cache.get(step, &lock);
            cache.pipeline([
                format!("SET {lock} me NX EX 10"),
                format!("GET {lock}"),
                format!("DEL {lock}"),
            ]);
        }
        cache.get(step, &format!("blip:{step}"));
        cache.pipeline([
            format!("SET blip:{step} v PX 20"),
            format!("SET limit:{step} 1 NX EX 10"),
            "GETEX session:1 EX 20".into(),
        ]);
    });
    cache.assert_healthy();
}

#[test]
fn a_user_sees_only_what_it_may_read() {
    let mut cache = Cache::new();
    cache.server.run("HOTKEYS START METRICS 1 NET");
    cache.work(5, 5, |cache, step| {
        cache.get(step, "shop:missing");
        cache.get(step, "bank:missing");
    });
    let server = &mut cache.server;
    for (patterns, sees_key, sees_prefix) in
        [("~shop:* %W~bank:*", true, true), ("~shop:m*", true, false), ("", false, false)]
    {
        server.run(&format!("ACL SETUSER ada reset on nopass +@all {patterns}"));
        server.run_as(cache.clients[0], "AUTH ada any");
        let [report, hot] =
            ["DIAGNOSE", "HOTKEYS GET"].map(|command| server.run_as(cache.clients[0], command));
        assert_eq!(report.contains("under 'shop:'"), sees_prefix, "{report}");
        for reply in [report, hot] {
            assert_eq!(
                (reply.contains("shop:missing"), reply.contains("bank")),
                (sees_key, false),
                "{reply}"
            );
        }
    }
}
