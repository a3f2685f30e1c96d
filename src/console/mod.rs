//! The console: one read-only page, Prometheus metrics and health checks, over HTTP.
//!
//! HTTP has a thread of its own. The engine's thread only answers its questions, one at a time and
//! between turns, with plain data that the other thread turns into text.

mod answers;
mod history;
mod http;
mod info;
mod metric_names;
mod metrics;
mod routes;
mod state;

use std::cell::RefCell;
use std::io;
use std::net::TcpListener;
use std::rc::Rc;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::task::Waker;
use std::time::Duration;

use parking_lot::Mutex;
use tokio::sync::oneshot;

pub use http::MOST_CONNECTIONS;

use crate::config::Config;
use crate::engine::{Engine, Service};
use crate::insight::Insight;
use answers::{Answer, Question};
use history::{History, Recorder};

/// Between questions, so that no flood of requests can take much of the engine's time.
const QUESTION_GAP: Duration = Duration::from_millis(5);
/// A long script or command answers none.
const LONGEST_WAIT: Duration = Duration::from_secs(5);

/// What the two threads share.
struct Desk {
    question: Mutex<Option<(Question, oneshot::Sender<Answer>)>>,
    /// Spares the engine's thread the lock.
    has_question: AtomicBool,
    /// Held from a question until the gap after its answer has been waited for.
    queue: tokio::sync::Mutex<tokio::time::Instant>,
    engine: Waker,
    is_ready: AtomicBool,
    history: History,
    /// The names that a request's Host header may have.
    hosts: Vec<String>,
}

impl Desk {
    fn new(config: &Config, engine: Waker) -> Self {
        Self {
            question: Mutex::default(),
            has_question: AtomicBool::new(false),
            queue: tokio::time::Instant::now().into(),
            engine,
            is_ready: AtomicBool::new(false),
            history: History::default(),
            hosts: [&config.http_hosts[..], &config.http_bind, &["localhost".into()]].concat(),
        }
    }

    /// `None` if the engine does not answer in time.
    async fn ask(&self, question: Question) -> Option<Answer> {
        let exchange = async {
            let mut last_answered = self.queue.lock().await;
            tokio::time::sleep_until(*last_answered + QUESTION_GAP).await;
            let (sender, answer) = oneshot::channel();
            *self.question.lock() = Some((question, sender));
            self.has_question.store(true, Ordering::Release);
            self.engine.wake_by_ref();
            // Set twice, as a request that is abandoned gets no further.
            *last_answered = tokio::time::Instant::now();
            let answer = answer.await.ok();
            *last_answered = tokio::time::Instant::now();
            answer
        };
        tokio::time::timeout(LONGEST_WAIT, exchange).await.ok()?
    }
}

struct Console {
    desk: Arc<Desk>,
    recorder: RefCell<Recorder>,
}

/// Serves on `listeners`, if there are any. `waker` brings the engine's thread to the end of a turn.
pub fn start(engine: &mut Engine, listeners: Vec<TcpListener>, waker: Waker) -> io::Result<()> {
    if listeners.is_empty() {
        return Ok(());
    }
    let config = &engine.config;
    let desk = Arc::new(Desk::new(config, waker));
    http::spawn(listeners, desk.clone())?;
    tracing::info!("The console is on port {}", config.http_port);
    Insight::of(engine).start_watching(engine);
    engine.add_service(Rc::new(Console { desk, recorder: RefCell::default() }));
    Ok(())
}

impl Service for Console {
    fn end_turn(&self, engine: &mut Engine) {
        let desk = &*self.desk;
        let refuses_reads = engine.is_loading || engine.busy.is_some() || engine.is_stale();
        desk.is_ready.store(!refuses_reads && !engine.is_shutting_down, Ordering::Relaxed);
        if desk.has_question.load(Ordering::Relaxed)
            && desk.has_question.swap(false, Ordering::Acquire)
        {
            let asked = desk.question.lock().take();
            if let Some((question, sender)) = asked {
                // The request may have been abandoned.
                _ = sender.send(question.answer(engine));
            }
        }
    }

    fn upkeep(&self, engine: &mut Engine) -> bool {
        self.recorder.borrow_mut().record(engine, &self.desk.history);
        false
    }

    fn configure(&self, _: &mut Engine) {}
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::base::clock::Clock;
    use crate::engine::Endpoints;

    /// The status that a request would get if it came from `peer`. No socket is used.
    fn status(config: &Config, peer: &str, path: &str) -> u16 {
        let mut engine = Engine::new(config.clone(), crate::commands::FAMILIES, Clock::system(), 1);
        let desk = Arc::new(Desk::new(config, Waker::noop().clone()));
        let console = Console { desk: desk.clone(), recorder: RefCell::default() };
        let from = Endpoints::ip(peer.parse().unwrap(), "192.0.2.1:80".parse().unwrap(), 0);
        let request = hyper::Request::get(path).header("host", "192.0.2.1").body(()).unwrap();
        let runtime = tokio::runtime::Builder::new_current_thread().enable_time().build().unwrap();
        let request = request.into_parts().0;
        let response = runtime.spawn(async move { routes::respond(&desk, &from, request).await });
        runtime.block_on(async {
            while !response.is_finished() {
                console.end_turn(&mut engine);
                tokio::task::yield_now().await;
            }
            response.await.unwrap().status().as_u16()
        })
    }

    #[test]
    fn protected_mode_gives_other_machines_only_the_health_paths() {
        let (mut config, stranger) = (Config::default(), "192.0.2.7:5000");
        let paths = ["/", "/state", "/metrics", "/healthz", "/readyz"];
        assert_eq!(paths.map(|path| status(&config, stranger, path)), [403, 403, 403, 200, 200]);
        for neighbour in ["127.0.0.1:5000", "[::1]:5000", "[::ffff:127.0.0.1]:5000"] {
            assert_eq!(status(&config, neighbour, "/"), 200);
        }
        config.protected_mode = false;
        assert_eq!(status(&config, stranger, "/"), 200);
        (config.protected_mode, config.requirepass) = (true, "secret".into());
        assert_eq!(status(&config, stranger, "/"), 401);
    }
}
