//! The cluster's thread, which does all the talking to etcd and to other nodes. This part keeps the
//! mirror current, and makes changes to the map.

use std::cell::{Cell, Ref, RefCell};
use std::fmt::Display;
use std::rc::Rc;
use std::sync::Arc;
use std::time::{Duration, Instant, SystemTime};

use tokio::sync::{Mutex, Notify};
use tokio::time::{sleep, timeout};

use super::broadcast::Feeds;
use super::desk::Desk;
use super::edits::MOST_RECORDS_AT_ONCE;
use super::etcd::{self, Etcd, Event, Outcome, Pair};
use super::links::Links;
use super::local_copy::{LocalCopy, Saved};
use super::map::{Map, Node};
use super::mirror::Mirror;
use super::standing::Vouching;
use super::tenure::{Holding, Tenure};
use crate::config::Config;
use crate::resp::{Error, Result};

pub type Job = Box<dyn FnOnce(Rc<Agent>) + Send>;

/// How often each task looks around, if nothing has happened.
pub const TICK: Duration = Duration::from_millis(100);
/// How long the watch gets to bring news that is known to exist, before all is read anew.
const WATCH_PATIENCE: Duration = Duration::from_millis(250);
const MOST_FAILURES: u32 = 3;
const MOST_CONFLICTS: u32 = 50;

pub fn frozen(cause: impl Display) -> Error {
    Error::new(format!("The cluster's map cannot be changed now: {cause}"))
}

/// Tells the log when etcd fails and recovers, but seldom: one that is full fails only some calls.
#[derive(Default)]
struct Complaints {
    last: Option<Instant>,
    is_open: bool,
}

impl Complaints {
    fn note(&mut self, trouble: Option<&str>) {
        const REST: Duration = Duration::from_secs(30);
        match trouble {
            Some(trouble) if !self.is_open && self.last.is_none_or(|at| at.elapsed() > REST) => {
                *self = Self { last: Some(Instant::now()), is_open: true };
                tracing::warn!("Cannot use etcd: {trouble}");
            }
            None if std::mem::take(&mut self.is_open) => tracing::info!("etcd can be used again"),
            _ => {}
        }
    }
}

pub struct Agent {
    pub desk: Desk,
    pub etcd: Etcd,
    pub links: Links,
    pub feeds: Feeds,
    pub tenure: Tenure,
    pub vouching: Vouching,
    pub etcd_trouble: RefCell<Option<String>>,
    complaints: RefCell<Complaints>,
    config: RefCell<Arc<Config>>,
    mirror: RefCell<Mirror>,
    /// The members as the engine was last told them.
    published: RefCell<Map>,
    news: Notify,
    wants_reload: Notify,
    wants_save: Notify,
    copy: Arc<LocalCopy>,
    /// What the local copy holds. It is locked for the whole of each change.
    saved: Mutex<Saved>,
    /// A transaction of this node's may yet commit, or may have without its knowing.
    is_in_doubt: Cell<bool>,
    has_changed_lately: Cell<bool>,
    /// Whether the engine has been told to withhold slots, and how many changes still need that.
    pub has_withheld: Cell<bool>,
    pub giving_up: Cell<usize>,
}

impl Agent {
    pub fn new(
        config: Arc<Config>,
        desk: Desk,
        etcd: etcd::Settings,
        copy: LocalCopy,
        saved: Saved,
    ) -> Self {
        Self {
            desk,
            etcd: Etcd::new(etcd, patience(&config)),
            links: Links::default(),
            feeds: Feeds::default(),
            tenure: Tenure::new(&saved),
            vouching: Vouching::default(),
            etcd_trouble: RefCell::default(),
            complaints: RefCell::default(),
            mirror: Mirror::new(&config.cluster_name, saved.map.clone()).into(),
            published: saved.map.clone().into(),
            config: config.into(),
            news: Notify::new(),
            wants_reload: Notify::new(),
            wants_save: Notify::new(),
            copy: Arc::new(copy),
            is_in_doubt: (!saved.is_current).into(),
            saved: saved.into(),
            has_changed_lately: false.into(),
            has_withheld: false.into(),
            giving_up: 0.into(),
        }
    }

    pub fn config(&self) -> Arc<Config> {
        self.config.borrow().clone()
    }

    pub fn configure(&self, config: Arc<Config>) {
        self.etcd.set_patience(patience(&config));
        if !config.appendonly && self.tenure.has_whole_log.take() {
            self.wants_save.notify_one();
        }
        self.config.replace(config);
    }

    /// The longest to wait for a short answer from etcd or a node.
    pub fn patience(&self) -> Duration {
        patience(&self.config.borrow())
    }

    /// Neither this nor `map` may be kept across a wait.
    pub fn mirror(&self) -> Ref<'_, Mirror> {
        self.mirror.borrow()
    }

    /// Of the members alone.
    pub fn map(&self) -> Ref<'_, Map> {
        self.published.borrow()
    }

    pub fn myself(&self) -> Arc<Node> {
        self.map().myself().clone()
    }

    pub fn is_in_doubt(&self) -> bool {
        self.is_in_doubt.get()
    }

    /// Waits for news from etcd, or for one tick.
    pub async fn rest(&self) {
        _ = timeout(TICK, self.news.notified()).await;
    }

    /// Notes whether a call to etcd worked.
    pub fn heed<T>(&self, outcome: Result<T, etcd::Error>) -> Result<T> {
        let trouble = outcome.as_ref().err().map(ToString::to_string);
        self.complaints.borrow_mut().note(trouble.as_deref());
        self.etcd_trouble.replace(trouble);
        outcome.map_err(|error| {
            // The watch may be on a member that has gone silent.
            self.wants_reload.notify_one();
            frozen(error)
        })
    }

    fn update_mirror(&self, update: impl FnOnce(&mut Mirror)) {
        let sign_of_life =
            |mirror: &Mirror| Some(mirror.same_presence(&mirror.map.my_primary()?.id));
        let mut mirror = self.mirror.borrow_mut();
        let before = sign_of_life(&mirror);
        update(&mut mirror);
        let (after, map) = (sign_of_life(&mirror), mirror.map.only_members());
        drop(mirror);
        let old = self.published.replace(map.clone());
        if after != before && after.is_some_and(|(_, revision)| revision != 0) {
            self.tenure.hear(&map);
        }
        let is_same = |(old, new)| Arc::ptr_eq(old, new);
        if old.nodes.len() != map.nodes.len()
            || !old.nodes.values().zip(map.nodes.values()).all(is_same)
        {
            self.tenure.follow(&old, &map);
            if !self.tenure.is_recorded.get() {
                self.wants_save.notify_one();
            }
            self.vouching.follow(&old, &map);
            self.links.keep_only(|id| map.nodes.contains_key(id));
            self.feeds.keep_only(|id| map.nodes.contains_key(id));
            self.desk.adjust(|view| view.set_map(map));
        }
        self.news.notify_waiters();
    }

    pub async fn follow_etcd(&self) {
        let prefix = self.mirror().prefix.clone();
        loop {
            let following = async {
                let (pairs, revision) = self.etcd.range(&prefix).await?;
                self.take_reload(pairs);
                // Whoever asked for a reload until now has had it.
                _ = timeout(Duration::ZERO, self.wants_reload.notified()).await;
                let mut watch = self.etcd.watch(&prefix, revision + 1).await?;
                loop {
                    let events = tokio::select! {
                        events = watch.next() => events?,
                        () = self.wants_reload.notified() => return Ok(()),
                    };
                    self.take_events(events);
                }
            };
            if let Err(error) = following.await {
                _ = self.heed::<()>(Err(error));
                sleep(TICK).await;
            }
        }
    }

    fn take_reload(&self, pairs: Vec<Pair>) {
        let traces = || {
            let mirror = self.mirror();
            let presence = mirror.map.my_primary().map(|node| mirror.same_presence(&node.id));
            (mirror.is_loaded, mirror.same_version(), presence)
        };
        let before = traces();
        self.update_mirror(|mirror| mirror.reload(pairs));
        // A presence that has gone may have been renewed first. One that came and went in the
        // meantime has changed the version.
        let after = traces();
        if after != before && after.2.is_none_or(|(_, revision)| revision == 0) {
            self.tenure.hear(&self.map());
        }
    }

    fn take_events(&self, events: Vec<Event>) {
        let watched = self.map().my_primary().map(|node| self.mirror().same_presence(&node.id).0);
        let is_renewal = |event: &Event| matches!(event, Event::Put(pair) if Some(&pair.key) == watched.as_ref());
        // A later event of the same batch may hide it.
        if events.iter().any(is_renewal) {
            self.tenure.hear(&self.map());
        }
        self.update_mirror(|mirror| events.into_iter().for_each(|event| mirror.apply(event)));
    }

    /// Waits until the mirror has had more news than `seen`.
    pub async fn catch_up(&self, seen: u64) {
        let news = async || {
            while self.mirror().news == seen {
                self.news.notified().await;
            }
        };
        if timeout(WATCH_PATIENCE, news()).await.is_err() {
            self.wants_reload.notify_one();
            _ = timeout(self.patience(), news()).await;
        }
    }

    /// Makes the change that `edit` makes to the latest map, as one transaction. It may be called
    /// several times. What it returns, an error too, holds for the map as etcd has it.
    pub async fn change<T>(&self, mut edit: impl FnMut(&mut Map) -> Result<T>) -> Result<T> {
        let mut saved = self.saved.lock().await;
        let (mut failures, mut conflicts, mut unconfirmed) = (0, 0, None);
        loop {
            let seen = self.mirror().news;
            let (mut map, mut expected) = {
                let mirror = self.mirror();
                (mirror.map.clone(), vec![mirror.same_version()])
            };
            if let Some((stamp, _)) = unconfirmed
                && map.nodes.values().any(|node| node.stamp == stamp)
            {
                self.is_in_doubt.set(false);
                return unconfirmed.expect("it was matched").1;
            }
            let outcome = edit(&mut map);
            let (stamp, records) = self.records_to_write(outcome.is_ok().then_some(&map));
            let puts = |mirror: &Mirror| {
                let version =
                    (!records.is_empty() || self.is_in_doubt()).then(|| mirror.put_version());
                Vec::from_iter(records.iter().map(|node| mirror.put_record(node)).chain(version))
            };
            if let Some(primary) = self.map().my_primary().filter(|_| !self.myself().is_primary()) {
                expected.push(self.mirror().same_presence(&primary.id));
            }
            if !records.is_empty() && self.myself().is_primary() {
                self.has_changed_lately.set(true);
                if saved.is_current {
                    self.save(&mut saved, false).await?;
                }
            }
            let (sent, written) = (puts(&self.mirror()), puts(&self.mirror()));
            match self.heed(self.etcd.transact(&expected, sent).await) {
                Ok(Outcome::Committed { revision }) => {
                    self.is_in_doubt.set(false);
                    self.update_mirror(|mirror| {
                        for etcd::Put { key, value, lease } in written {
                            mirror.apply(Event::Put(Pair { key, value, revision, lease }));
                        }
                        if outcome.is_ok() {
                            mirror.map.me = map.me;
                        }
                    });
                    return outcome;
                }
                Ok(Outcome::Conflict) if conflicts < MOST_CONFLICTS => conflicts += 1,
                Ok(Outcome::Conflict) => {
                    return Err(frozen("too many other changes are being made"));
                }
                Err(error) => {
                    if !records.is_empty() {
                        self.is_in_doubt.set(true);
                        unconfirmed = Some((stamp, outcome));
                    }
                    failures += 1;
                    if failures == MOST_FAILURES {
                        return Err(error);
                    }
                    continue;
                }
            }
            self.catch_up(seen).await;
        }
    }

    /// The records in which `edited` differs, under a new stamp, and those that etcd lacks.
    fn records_to_write(&self, edited: Option<&Map>) -> (u64, Vec<Node>) {
        let mirror = self.mirror();
        let known = &mirror.map.nodes;
        // By the clock too, so that stamps still rise after etcd has lost its data.
        let micros = SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default().as_micros() as u64;
        let stamp = known.values().map(|node| node.stamp.saturating_add(1)).fold(micros, u64::max);
        let nodes = edited.into_iter().flat_map(|map| map.nodes.values());
        let changed = nodes.filter(|node| {
            known.get(&node.id).is_none_or(|old| !Arc::ptr_eq(old, node) && old != *node)
        });
        let mut records = Vec::from_iter(changed.map(|node| Node { stamp, ..Node::clone(node) }));
        for node in mirror.unstored().filter(|_| mirror.is_loaded) {
            if records.len() < MOST_RECORDS_AT_ONCE && records.iter().all(|it| it.id != node.id) {
                records.push(Node::clone(node));
            }
        }
        (stamp, records)
    }

    /// Waits until this node has heard of every change so far.
    pub async fn sync(&self) -> Result<()> {
        self.change(|_| Ok(())).await
    }

    async fn save(&self, saved: &mut Saved, is_current: bool) -> Result<()> {
        let mut next = saved.clone();
        (next.map, next.is_current) = (self.map().clone(), is_current);
        next.must_wait = self.tenure.must_wait();
        if next.map.myself().is_primary() && !self.tenure.is_recorded.get() {
            // The engine has first to finish its log, if that is older than its last full sync.
            let is_promoted = self.desk.until(|view, engine| {
                (!(view.map.myself().is_primary() && engine.is_replica()))
                    .then(|| Holding::of(engine))
            });
            self.tenure.note(is_promoted.await);
        }
        next.has_whole_log = self.tenure.has_whole_log.get();
        let copy = self.copy.clone();
        let written = tokio::task::spawn_blocking(move || copy.write(&next).map(|()| next)).await;
        *saved = written.map_err(frozen)?.map_err(frozen)?;
        self.tenure.is_recorded.set(saved.map.place() == self.map().place());
        self.news.notify_waiters();
        Ok(())
    }

    pub async fn save_now(&self) -> Result<()> {
        self.save(&mut *self.saved.lock().await, !self.is_in_doubt()).await
    }

    /// During a run of changes the copy is marked as out of date once, and written when they end.
    pub async fn keep_local_copy(&self) {
        let mut was_failing = false;
        loop {
            _ = timeout(2 * TICK, self.wants_save.notified()).await;
            let mut saved = self.saved.lock().await;
            let is_current = !self.has_changed_lately.take() && !self.is_in_doubt();
            let is_due = saved.is_current != is_current
                || !self.tenure.is_recorded.get()
                || saved.must_wait != self.tenure.must_wait()
                || saved.has_whole_log != self.tenure.has_whole_log.get()
                || is_current && saved.map != *self.map();
            if is_due {
                let failure = self.save(&mut saved, is_current).await.err();
                if let Some(error) = failure.as_ref().filter(|_| !was_failing) {
                    tracing::warn!("{}", error.text().escape_ascii());
                }
                was_failing = failure.is_some();
            }
        }
    }
}

fn patience(config: &Config) -> Duration {
    (super::tenure::term(config) / 3).clamp(Duration::from_millis(500), Duration::from_secs(3))
}
