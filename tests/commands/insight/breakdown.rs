//! Hot keys that expire, and those that are renewed in time.

use super::{Cache, TICKS_A_SECOND};

const ABOUT_TO_EXPIRE: &str = "A hot key is about to expire";
const MISSED_AT_ONCE: &str = "Many clients missed a hot key at once";

impl Cache {
    fn holds(&self, title: &str) -> bool {
        self.report().findings.iter().any(|found| found.title == title && found.is_current)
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
fn stampedes_that_recur_are_one_finding_that_holds() {
    let mut cache = Cache::new();
    let mut refills = std::collections::VecDeque::new();
    // Each client that misses takes half a second to store the key.
    cache.work(25, 5, |cache, step| {
        if !cache.get(step, "shop:hot") {
            refills.push_back(step + 50);
        }
        if refills.pop_front_if(|due| *due == step).is_some() {
            cache.server.run("SET shop:hot v PX 5000");
        }
        let second = step / 5 / TICKS_A_SECOND;
        assert!(second < 8 || cache.holds(MISSED_AT_ONCE), "{second}");
    });
}

#[test]
fn a_crowd_after_a_deletion_is_awaited_from_the_first_sign() {
    for sign in [["DEL shop:hot", "PING"], ["FLUSHALL", "GET shop:hot"]] {
        let mut cache = Cache::new();
        cache.server.run("SET shop:hot v");
        (0..3000).for_each(|_| assert!(cache.get(0, "shop:hot")));
        cache.pipeline(sign.map(String::from));
        cache.server.engine.draw_batches(1 << 16);
        assert!((0..20).all(|client| !cache.get(client, "shop:hot")));
        cache.rest(2);
        assert_eq!(cache.findings(), [format!("shop:hot {MISSED_AT_ONCE}")]);
        assert!(cache.server.engine.sampler.awaited.is_empty());
    }
}

#[test]
fn a_crowd_is_found_at_a_key_with_a_small_share_of_the_reads() {
    let mut cache = Cache::new();
    cache.server.run("MSET other:a v other:b v");
    cache.server.run("SET shop:hot v PX 2990");
    cache.work(3, 4, |cache, step| {
        cache.get(step, "shop:hot");
        cache.pipeline([format!("EXISTS{}", " other:a other:b".repeat(100))]);
    });
    cache.server.engine.draw_batches(1 << 16);
    assert!((0..20).all(|client| !cache.get(client, "shop:hot")));
    cache.rest(2);
    assert_eq!(cache.findings(), [format!("shop:hot {MISSED_AT_ONCE}")]);
}

#[test]
fn a_key_that_is_renewed_in_time_is_healthy_until_that_stops() {
    for (ttl, renewal, seconds) in [(30, "SET shop:hot v EX 30", 5), (10, "EXPIRE shop:hot 10", 4)]
    {
        let mut cache = Cache::new();
        let read = |cache: &mut Cache, step| assert!(cache.get(step, "shop:hot"));
        cache.server.run(&format!("SET shop:hot v EX {ttl}"));
        for _ in 0..5 {
            cache.work(seconds, 5, read);
            cache.server.run(renewal);
        }
        cache.assert_healthy();
        cache.work(ttl - 1, 5, read);
        assert!(cache.holds(ABOUT_TO_EXPIRE));
    }
}

#[test]
fn a_late_renewal_is_trusted_the_second_time() {
    let mut cache = Cache::new();
    for is_first in [true, false, false] {
        cache.server.run("SET shop:hot v EX 15");
        cache.work(12, 5, |cache, step| assert!(cache.get(step, "shop:hot")));
        assert_eq!(cache.holds(ABOUT_TO_EXPIRE), is_first);
    }
}
