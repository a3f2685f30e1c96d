//! Why a cache is hurting: samples of the commands and of the keyspace, and what they show. DIAGNOSE,
//! HOTKEYS and the console read it. Its memory is fixed, and until it is started it does not exist.

mod census;
mod expiries;
mod findings;
mod hotkeys;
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
use crate::engine::{AWAITED_MILLIS, Categories, Engine, Flags, Observer, Sample, Service};
use crate::keyspace::{Key, Keyspace};
use census::Census;
use expiries::Inflow;
use findings::Findings;
use traffic::{Access, MOST_CROWD, Traffic};

const TICK_MILLIS: Millis = 50;
const REVIEW_MILLIS: Millis = 1000;
/// The share of batches that are drawn is halved or doubled to keep a tick's samples in this range.
const FEWEST_SAMPLES: usize = 128;
const MOST_SAMPLES: usize = 384;
const RAREST_DRAW: u32 = 1 << 16;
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
    inflow: Inflow,
    findings: Findings,
    ticked_at: Millis,
    /// Since the last tick.
    samples: usize,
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
            engine.draw_batches(1);
            Box::new(Watch {
                traffic: Traffic::new(now, &mut engine.random),
                census: Census::new(engine.random.random()),
                inflow: Inflow::new(),
                findings: Findings::default(),
                ticked_at: now,
                samples: 0,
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
        if sample.weight > 0 {
            self.spend_sample(engine);
        }
        let row = &engine.table[sample.id];
        // A script is seen through the commands that it calls.
        let uses_data = row.flags.intersects(Flags::READONLY | Flags::WRITE)
            && !row.categories.contains(Categories::SCRIPTING);
        if !sample.succeeded || !uses_data {
            return;
        }
        let (count, only_reads) =
            (row.keys(sample.words).count(), row.flags.contains(Flags::READONLY));
        let stride = count.div_ceil(MOST_KEYS_A_COMMAND).max(1);
        let first = if stride > 1 { engine.random.random_range(0..stride) } else { 0 };
        let (db, client, weight) = (&engine.db, engine.client().id, f64::from(sample.weight));
        let awaited = &mut engine.sampler.awaited;
        for key in row.keys(sample.words).skip(first).step_by(stride) {
            let place = awaited.iter().position(|(name, _)| **name == *key);
            if sample.weight == 0 && place.is_none() {
                continue;
            }
            let access = access(db, key, sample, only_reads, count == 1);
            if sample.weight > 0 {
                let weight = weight * stride as f64;
                self.traffic.count(db, key, access, weight);
                if let Access::Write(Some(deadline)) = access {
                    self.inflow.add(deadline, db.now(), weight);
                }
            }
            let traffic = self.traffic.follow(db, key, access, client);
            if let Some(place) = place
                && traffic.is_none_or(|traffic| {
                    let deadline = traffic.deadline.map(|(deadline, _)| deadline);
                    traffic.crowd == MOST_CROWD || deadline != Some(awaited[place].1)
                })
            {
                awaited.swap_remove(place);
            }
        }
        if sample.weight > 0 {
            (1..count / stride).for_each(|_| self.spend_sample(engine));
        }
    }

    /// A sudden load must not wait for the tick to be sampled less.
    fn spend_sample(&mut self, engine: &mut Engine) {
        self.samples += 1;
        if self.samples.is_multiple_of(MOST_SAMPLES) {
            engine.draw_batches((engine.sampler.one_in() * 2).min(RAREST_DRAW));
        }
    }

    fn tick(&mut self, engine: &mut Engine) {
        let now = engine.db.now();
        self.ticked_at = now;
        if std::mem::take(&mut self.samples) < FEWEST_SAMPLES {
            engine.draw_batches(engine.sampler.one_in().div_ceil(2));
        }
        self.traffic.look_again(&engine.db);
        if (0..REVIEW_MILLIS).contains(&(now - self.traffic.faded_at)) {
            return self.census.step(&engine.db);
        }
        self.findings.review(&engine.db, &self.traffic, &self.census, &self.inflow);
        // The crowd at an expired key lasts too short a time to be drawn, so it is waited for.
        let hot_keys = findings::hot_cached_keys(&self.traffic, now).into_iter();
        engine.sampler.awaited = hot_keys
            .filter_map(|slot| Some((slot.name[..].into(), slot.figures.deadline?.0)))
            .filter(|(_, deadline)| {
                (-AWAITED_MILLIS..2 * REVIEW_MILLIS).contains(&(deadline - now))
            })
            .collect();
        self.traffic.fade(now);
        self.inflow.fade();
    }
}

/// What a command that has just run did with one of its keys.
fn access(db: &Keyspace, key: &[u8], sample: &Sample, only_reads: bool, is_sole: bool) -> Access {
    let stored = db.database().entries().get(Key::new(key));
    let deadline = stored.map(|stored| stored.deadline());
    match deadline.filter(|deadline| deadline.is_none_or(|deadline| !db.has_passed(deadline))) {
        Some(deadline) if only_reads => Access::Hit(deadline),
        None if only_reads => Access::Miss,
        // GETEX and the like.
        Some(deadline) if is_sole && sample.hits > 0 => Access::Hit(deadline),
        None if is_sole && sample.misses > 0 => Access::Miss,
        _ if !sample.made_changes => Access::Attempt,
        Some(deadline) => Access::Write(deadline),
        None => Access::Removal,
    }
}
