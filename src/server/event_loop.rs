//! The one task: a turn of the connections, a slice of upkeep, then back to tokio.

use std::future::poll_fn;
use std::pin::pin;
use std::rc::Rc;
use std::task::Poll;
use std::time::Duration;

use tokio::time::{Instant, sleep};

use super::network::Network;
use crate::base::clock::Millis;
use crate::base::headroom::Gauge;
use crate::engine::Engine;

/// Serves until the engine is told to shut down.
pub async fn run(mut engine: Engine, network: Rc<Network>) {
    engine.heed_system(Gauge::open("/".as_ref()));
    let mut timer = pin!(sleep(Duration::ZERO));
    // The timer runs only once it has been set, and no upkeep is ever due this late.
    let (mut timer_due, mut has_upkeep, mut keys) = (Millis::MAX, true, Vec::new());
    let mut trimmed_second = 0;
    while !engine.is_shutting_down {
        // Returns only when there is work that no event will announce.
        poll_fn(|context| {
            network.turn(&mut engine, context, &mut keys);
            let rang = timer.is_elapsed();
            if has_upkeep || rang {
                has_upkeep = engine.upkeep();
                network.end_turn(&mut engine);
            }
            if rang && engine.db.now() / 1000 != trimmed_second {
                trimmed_second = engine.db.now() / 1000;
                network.trim();
            }
            if rang || engine.upkeep_due() != timer_due {
                timer_due = engine.upkeep_due();
                let wait = (timer_due - engine.db.now()).clamp(0, 1000).unsigned_abs();
                timer.as_mut().reset(Instant::now() + Duration::from_millis(wait));
                has_upkeep |= timer.as_mut().poll(context).is_ready();
            }
            let goes_on = has_upkeep
                || network.has_more()
                || engine.clients.is_gathering()
                || engine.is_shutting_down;
            if goes_on { Poll::Ready(()) } else { Poll::Pending }
        })
        .await;
        tokio::task::yield_now().await;
    }
    network.end_turn(&mut engine);
    network.stop();
    // Freeing every key would only delay the exit.
    std::mem::forget(engine);
}
