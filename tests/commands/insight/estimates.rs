//! How near the estimates come.

use rand::RngExt;

use super::Cache;

#[track_caller]
fn assert_near(estimate: f64, truth: f64) {
    assert!((estimate / truth - 1.0).abs() < 0.1, "{estimate} for {truth}");
}

#[test]
#[ignore = "a million keys take seconds in a debug build: .ci/run runs it"]
fn prefixes_of_a_million_keys_are_within_a_tenth() {
    let mut cache = Cache::new();
    let kinds =
        [("shop:order:", 500_000, 10), ("shop:page:", 150_000, 100), ("auth:token:", 51_000, 40)];
    let mut fill = |count: usize, name: &dyn Fn(usize) -> String, value: &str| {
        for start in (0..count).step_by(1000) {
            let pairs =
                String::from_iter((start..start + 1000).map(|id| format!(" {} {value}", name(id))));
            cache.pipeline([format!("MSET{pairs}")]);
        }
    };
    for (prefix, count, len) in kinds {
        fill(count, &|id| format!("{prefix}{id:07}"), &"x".repeat(len));
    }
    // The rest have a prefix each, which does not look like an id.
    let letters =
        |id: usize| String::from_iter(id.to_string().bytes().map(|digit| char::from(digit + 49)));
    fill(299_000, &|id| format!("{}:a:b", letters(id)), "x");
    cache.pipeline((0..25_500).map(|id| format!("EXPIRE auth:token:{id:07} {}", 9000 + id)));
    cache.server.check("DBSIZE => :1000000");
    cache.rest(8);

    let report = cache.report();
    let tally =
        |name: &str| report.prefixes.iter().find(|row| row.name == name.as_bytes()).unwrap().tally;
    for (prefix, count, _) in kinds {
        let each: f64 =
            cache.server.run(&format!("MEMORY USAGE {prefix}0050000"))[1..].parse().unwrap();
        assert_near(tally(prefix).keys, count as f64);
        // A deadline takes 8 bytes.
        let deadlines = if prefix == "auth:token:" { 25_500.0 * 8.0 } else { 0.0 };
        assert_near(tally(prefix).bytes, each * count as f64 + deadlines);
    }
    assert_near(tally("shop:").keys, 650_000.0);
    assert_near(tally("auth:").without_ttl / tally("auth:").keys, 0.5);
    let tree =
        report.prefixes.iter().map(|row| format!("{} {}", row.depth, row.name.escape_ascii()));
    assert_eq!(
        Vec::from_iter(tree),
        ["0 shop:", "1 shop:order:", "1 shop:page:", "0 auth:", "1 auth:token:"]
    );
}

#[test]
fn a_rhythm_in_the_traffic_does_not_bias_the_rates() {
    let mut cache = Cache::new();
    cache.server.run("MSET even:k v odd:k v");
    cache.work(4, 2048, |cache, step| {
        cache.get(0, ["even:k", "odd:k", "even:k", "odd:none"][step % 4]);
    });
    assert!(cache.server.engine.sampler.one_in() >= 4);
    for row in cache.report().prefixes {
        assert_near(row.uses_a_second, 1024.0 * 20.0);
        assert_near(row.hit_rate.unwrap(), if row.name == b"odd:" { 0.5 } else { 1.0 });
    }
}

#[test]
fn the_biggest_keys_of_every_database_are_listed_while_they_exist() {
    let mut cache = Cache::new();
    let sizes = Vec::from_iter((0..2000).map(|_| cache.random.random_range(1..200)));
    cache
        .pipeline(sizes.iter().enumerate().map(|(id, len)| format!("SETRANGE small:{id} {len} x")));
    cache.pipeline(["SETRANGE blob 90000 x".into(), "SELECT 9".into()]);
    cache.pipeline((0..2000).map(|id| format!("SADD members member-{id}")));
    let biggest = |cache: &mut Cache| {
        cache.rest(3);
        let keys = cache.report().big_keys.into_iter();
        Vec::from_iter(
            keys.map(|key| format!("{} {} {}", key.database, key.name.escape_ascii(), key.kind)),
        )
    };
    assert_eq!(biggest(&mut cache)[..2], ["0 blob string", "9 members set"]);
    assert_eq!(cache.report().total.keys, 2002.0);
    cache.server.run("FLUSHALL");
    assert_eq!(biggest(&mut cache), [""; 0]);
}

#[test]
fn a_huge_key_counts_once_towards_its_prefix() {
    let mut cache = Cache::new();
    cache.server.run("EVAL \"for id = 1, 70000 do redis.call('SET', 'item:' .. id, 'v') end\" 0");
    cache.server.run("SETRANGE item:all 10000000 x");
    let mut size =
        |key| cache.server.run(&format!("MEMORY USAGE {key}"))[1..].parse::<f64>().unwrap();
    let truth = 70_000.0 * size("item:50000") + size("item:all");
    assert!(cache.report().is_counting);
    let mut estimates = Vec::new();
    for _ in 0..8 {
        cache.rest(2);
        estimates.push(cache.report().prefixes[0].tally.bytes);
    }
    assert!(!cache.report().is_counting);
    // It is met in the first round or the second.
    assert!(estimates.iter().all(|&bytes| bytes < 1.1 * truth), "{estimates:?}");
    estimates[4..].iter().for_each(|&bytes| assert_near(bytes, truth));
}

#[test]
fn a_long_script_does_not_hide_what_follows_it() {
    let mut cache = Cache::new();
    cache.server.run("EVAL \"for id = 1, 100000 do redis.call('SET', 'item:' .. id, 'v') end\" 0");
    (0..300).for_each(|_| assert!(cache.get(0, "item:7")));
    let hottest = &cache.report().hot_keys[0];
    assert_eq!(hottest.name, b"item:7");
    assert_near(hottest.uses_a_second, 300.0);
}

#[test]
fn a_lasting_load_is_sampled_sparsely_and_the_calm_after_it_in_full() {
    let mut cache = Cache::new();
    let read = format!("EXISTS{}", " k".repeat(32));
    cache.work(2, 400, |cache, _| cache.pipeline([read.clone()]));
    assert!(cache.server.engine.sampler.one_in() >= 32);
    cache.server.wait(super::TICK);
    assert_eq!(cache.server.engine.sampler.one_in(), 1);
}
