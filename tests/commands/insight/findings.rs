//! Mixed healthy work gets no finding, and a user sees only its own.

use rand::RngExt;

use super::Cache;

impl Cache {
    /// A number below `count`, where `n` is about 1/n as likely as the first.
    fn zipf(&mut self, count: u32) -> u32 {
        f64::from(count).powf(self.random.random()) as u32
    }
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
