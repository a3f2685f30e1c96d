//! Why a cache is hurting: samples of the commands and of the keyspace, and what they show. DIAGNOSE,
//! HOTKEYS and the console read it. Its memory is fixed, and until it is started it does not exist.

mod access;
mod avalanche;
mod biggest;
mod breakdown;
mod census;
mod expiries;
mod findings;
mod hotkeys;
mod pace;
mod penetration;
mod prefix;
mod report;
mod sketch;
mod traffic;

use std::cell::{Ref, RefCell};
use std::rc::Rc;

use rand::RngExt;

pub use expiries::STEP_MILLIS;
pub use findings::{Finding, Subject, Trouble};
pub use hotkeys::{Session, Terms};
pub use report::{Expiries, Prefix, Report};

use crate::base::clock::Millis;
use crate::engine::acl::User;
use crate::engine::{Categories, Engine, Flags, Observer, Sample, Service};
use crate::keyspace::Keyspace;
use access::Access;
use census::Census;
use findings::Findings;
use pace::Pace;
use traffic::Traffic;

const TICK_MILLIS: Millis = 50;
const REVIEW_MILLIS: Millis = 1000;
/// Of a command with more keys, only so many are looked at.
const MOST_KEYS_A_COMMAND: usize = 32;

#[derive(Default)]
pub struct Insight {
    watch: RefCell<Option<Box<Watch>>>,
    session: RefCell<Option<Session>>,
}

/// The sampling that findings rest on.
struct Watch {
    traffic: Traffic,
    census: Census,
    findings: Findings,
    ticked_at: Millis,
    pace: Pace,
}

impl Insight {
    /// The engine's, which it gets now if it has none.
    pub fn of(engine: &mut Engine) -> Rc<Self> {
        engine.service().unwrap_or_else(|| {
            let insight = Rc::<Self>::default();
            engine.add_service(insight.clone());
            insight
        })
    }

    pub fn start_watching(self: &Rc<Self>, engine: &mut Engine) {
        let now = engine.db.now();
        self.watch.borrow_mut().get_or_insert_with(|| {
            Box::new(Watch {
                traffic: Traffic::new(now, &mut engine.random),
                census: Census::new(engine.random.random()),
                findings: Findings::default(),
                ticked_at: now,
                pace: Pace::start(engine),
            })
        });
        self.attach(engine);
    }

    pub fn stop_watching(self: &Rc<Self>, engine: &mut Engine) {
        self.watch.take();
        engine.sampler.awaited.clear();
        self.attach(engine);
    }

    /// What `user` may see of it, or all with no user. `None` unless it is watching.
    pub fn report(&self, db: &Keyspace, user: Option<&User>) -> Option<Report> {
        self.watch.borrow().as_ref().map(|watch| watch.report(db, user))
    }

    /// The latest session of HOTKEYS.
    pub fn session(&self) -> Ref<'_, Option<Session>> {
        self.session.borrow()
    }

    /// Replaces the session by a new one, or by none.
    pub fn replace_session(self: &Rc<Self>, engine: &mut Engine, terms: Option<Terms>) {
        self.session.replace(terms.map(|terms| Session::start(engine, terms)));
        self.attach(engine);
    }

    pub fn stop_session(self: &Rc<Self>, engine: &mut Engine) {
        self.session.borrow_mut().iter_mut().for_each(|session| session.stop(engine.db.now()));
        self.attach(engine);
    }

    /// Has the engine show what is needed now, and nothing if nothing is.
    fn attach(self: &Rc<Self>, engine: &mut Engine) {
        let is_watching = self.watch.borrow().is_some();
        if !is_watching {
            engine.draw_batches(0);
        }
        let sampler = &mut engine.sampler;
        sampler.shows_all = self.session().as_ref().is_some_and(Session::is_active);
        sampler.observer = (is_watching || sampler.shows_all).then(|| self.clone() as _);
    }
}

impl Observer for Insight {
    fn observe(&self, engine: &mut Engine, sample: &Sample) {
        if let Some(session) = &mut *self.session.borrow_mut()
            && session.is_active()
        {
            session.count(engine, sample);
        }
        if let Some(watch) = &mut *self.watch.borrow_mut() {
            watch.observe(engine, sample);
        }
    }
}

impl Service for Insight {
    fn end_turn(&self, _: &mut Engine) {}

    fn upkeep(&self, engine: &mut Engine) -> bool {
        let now = engine.db.now();
        if engine.sampler.shows_all && self.session().iter().any(|session| session.is_overdue(now))
        {
            Self::of(engine).stop_session(engine);
        }
        if let Some(watch) = &mut *self.watch.borrow_mut()
            && !(0..TICK_MILLIS).contains(&(now - watch.ticked_at))
        {
            watch.tick(engine);
        }
        false
    }

    fn configure(&self, _: &mut Engine) {}
}

impl Watch {
    fn observe(&mut self, engine: &mut Engine, sample: &Sample) {
        let weight = self.pace.weigh(engine, sample.weight);
        if weight == 0.0 && engine.sampler.awaited.is_empty() {
            return;
        }
        let row = &engine.table[sample.id];
        // A script is seen through the commands that it calls.
        let uses_data = row.flags.intersects(Flags::READONLY | Flags::WRITE)
            && !row.categories.contains(Categories::SCRIPTING);
        if !sample.succeeded || !uses_data {
            return;
        }
        let count = row.keys(sample.words).count();
        let stride = count.div_ceil(MOST_KEYS_A_COMMAND).max(1);
        let first = if stride > 1 { engine.random.random_range(0..stride) } else { 0 };
        let (client, now) = (engine.client().id, engine.db.now());
        for key in row.keys(sample.words).skip(first).step_by(stride) {
            if weight == 0.0 && !engine.sampler.awaited.iter().any(|(name, _)| **name == *key) {
                continue;
            }
            let access = Access::of(engine, sample, key, count == 1);
            if weight > 0.0 {
                self.traffic.count(&engine.db, key, access, weight * stride as f64);
            }
            if let Some(traffic) = self.traffic.keys.get_mut(engine.db.selected(), key) {
                traffic.follow(key, access, client, now, &mut engine.sampler.awaited);
            }
        }
        if weight > 0.0 {
            (1..count / stride).for_each(|_| self.pace.spend(engine));
        }
    }

    fn tick(&mut self, engine: &mut Engine) {
        let now = engine.db.now();
        self.ticked_at = now;
        self.pace.tick(engine);
        self.traffic.look_again(&engine.db);
        breakdown::end_overdue_waits(now, &mut engine.sampler.awaited);
        if (0..REVIEW_MILLIS).contains(&(now - self.traffic.faded_at)) {
            return self.census.step(&engine.db);
        }
        self.findings.review(&engine.db, &self.traffic, &self.census);
        breakdown::await_expiries(&self.traffic, now, &mut engine.sampler.awaited);
        self.traffic.fade(now);
    }
}
