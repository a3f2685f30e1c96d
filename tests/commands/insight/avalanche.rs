//! Keys that expire together, and spikes of expiries that are only passing.

use rand::RngExt;

use super::{Cache, TICKS_A_SECOND};

const TOGETHER: &str = "Many keys will expire together";

#[test]
fn keys_loaded_with_one_ttl_are_an_avalanche() {
    for (ttl, when) in
        [(20, "seconds"), (600, "in about 10 minutes"), (86_400, "in about 24 hours")]
    {
        let mut cache = Cache::new();
        cache.pipeline((0..10_000).map(|id| format!("SET session:{id} v EX {}", 100 + id % 3000)));
        cache.pipeline((0..3000).map(|id| format!("SET shop:price:{id} v EX {ttl}")));
        cache.rest(18);
        assert_eq!(cache.findings(), [format!("shop:price: {TOGETHER}")], "{ttl}");
        let evidence = &cache.report().findings[0].evidence;
        assert!(evidence.starts_with("About 3,") && evidence.contains(when), "{evidence}");
    }
}

#[test]
fn a_load_of_some_seconds_with_a_short_ttl_is_reported_soon() {
    let mut cache = Cache::new();
    cache.work(4, 100, |cache, step| cache.pipeline([format!("SET shop:item:{step} v EX 30")]));
    cache.rest(8);
    assert_eq!(cache.findings(), [format!("shop:item: {TOGETHER}")]);
}

#[test]
fn spread_ttls_are_healthy() {
    for range in [1..3600, 60..180, 3600..3960, 60..72, 120..144] {
        let mut cache = Cache::new();
        let ttls = Vec::from_iter((0..10_000).map(|_| cache.random.random_range(range.clone())));
        cache
            .pipeline(ttls.iter().enumerate().map(|(id, ttl)| format!("SET item:{id} v EX {ttl}")));
        cache.rest(30);
        cache.assert_healthy();
    }
}

#[test]
fn a_steady_flow_of_writes_is_healthy_and_hides_no_avalanche() {
    for ttl in [60, 3600] {
        for (loaded, expected) in [(0, vec![]), (5000, vec![format!("shop:item: {TOGETHER}")])] {
            let mut cache = Cache::new();
            cache.load("shop:item:", loaded, &format!("EX {ttl}"));
            cache.work(if loaded == 0 { 40 } else { 16 }, 10, |cache, step| {
                cache.pipeline([format!("SET web:session:{step} v EX {ttl}")]);
            });
            assert_eq!(cache.findings(), expected, "{ttl}");
        }
    }
}

#[test]
fn writes_with_one_deadline_are_an_avalanche_while_they_go_on() {
    let mut cache = Cache::new();
    let options = format!("PXAT {}", cache.server.engine.db.now() + 120_000);
    cache.load("shop:item:", 5000, &options);
    cache
        .work(15, 10, |cache, step| cache.pipeline([format!("SET shop:item:-{step} v {options}")]));
    assert_eq!(cache.findings(), [format!("shop:item: {TOGETHER}")]);
}

#[test]
fn waves_close_together_are_each_an_avalanche() {
    for first in [60, 300] {
        let mut cache = Cache::new();
        cache.load("shop:item:", 3000, &format!("EX {first}"));
        cache.load("shop:price:", 3000, &format!("EX {}", first + 30));
        cache.rest(15);
        let expected = ["item", "price"].map(|name| format!("shop:{name}: {TOGETHER}"));
        assert_eq!(cache.findings(), expected);
    }
}

#[test]
fn an_avalanche_stands_out_from_steady_expiry() {
    let mut cache = Cache::new();
    cache.pipeline((0..15_000).map(|id| format!("SET web:page:{id} v EX {}", 60 + id / 74)));
    cache.load("shop:item:", 2000, "EX 120");
    cache.rest(17);
    assert_eq!(cache.findings(), [format!("shop:item: {TOGETHER}")]);
}

#[test]
fn a_slow_load_is_an_avalanche_until_it_expires() {
    let mut cache = Cache::new();
    cache.work(10, 10, |cache, step| cache.pipeline([format!("SET shop:item:{step} v EX 130")]));
    cache.rest(110);
    assert_eq!(cache.findings(), [format!("shop:item: {TOGETHER}")]);
    assert!(cache.report().findings[0].is_current);
}

#[test]
fn keys_that_a_job_rewrites_are_healthy_until_it_stops() {
    let mut cache = Cache::new();
    for _ in 0..6 {
        cache.load("shop:price:", 2000, "EX 300");
        cache.rest(5);
    }
    cache.assert_healthy();
    cache.rest(15);
    assert_eq!(cache.findings(), [format!("shop:price: {TOGETHER}")]);
}

#[test]
fn a_slow_job_is_trusted_once_it_has_been_in_time() {
    let mut cache = Cache::new();
    for is_first in [true, false, false] {
        cache.load("shop:price:", 1500, "EX 300");
        cache.rest(30);
        assert_eq!(cache.report().findings[0].is_current, is_first);
    }
}

#[test]
fn frequent_batches_are_healthy() {
    let mut cache = Cache::new();
    cache.work(40, 1, |cache, step| {
        if step % (5 * TICKS_A_SECOND) == 0 {
            cache.load(&format!("log:event:{step}-"), 1000, "EX 3600");
        }
    });
    cache.assert_healthy();
}
