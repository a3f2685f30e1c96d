//! The engine's side: who is asking, and the facts that this user may have.

use crate::base::clock::Millis;
use crate::base::histogram::Histogram;
use crate::commands::info_text;
use crate::engine::acl::User;
use crate::engine::{Endpoints, Engine, SlowEntry};
use crate::insight::{Insight, Report};

const SLOW_ENTRIES_SHOWN: usize = 15;
const SLOW_ENTRIES_READ: usize = 128;
const SLOW_KEYS_SHOWN: usize = 3;

#[derive(Clone, Copy, PartialEq)]
pub enum Topic {
    /// Only whether the asker is let in.
    Entry,
    Metrics,
    State,
}

pub struct Question {
    pub topic: Topic,
    pub from: Endpoints,
    /// A name and a password.
    pub credentials: Option<[Vec<u8>; 2]>,
}

pub enum Answer {
    Protected,
    Unidentified,
    /// The user may not run INFO.
    Forbidden,
    Admitted,
    Facts(Box<Facts>),
}

/// Each part is left out for a user who may not run the command that gives it.
pub struct Facts {
    pub now: Millis,
    pub info: String,
    pub databases: usize,
    /// Each command's name, and its times in nanoseconds with their sum.
    pub latencies: Vec<(&'static str, Histogram, u64)>,
    pub slow_log: Option<SlowLog>,
    pub report: Option<Report>,
}

pub struct SlowLog {
    pub len: usize,
    pub last_id: u64,
    pub last_micros: u64,
    pub entries: Vec<SlowCommand>,
}

/// Any word but the name and the keys may be a value, and is left out.
pub struct SlowCommand {
    pub unix_seconds: i64,
    pub micros: u64,
    pub name: &'static str,
    pub keys: Vec<Vec<u8>>,
    pub client: String,
}

impl Question {
    pub fn answer(self, engine: &mut Engine) -> Answer {
        if engine.is_protected_from(&self.from) {
            return Answer::Protected;
        }
        let credentials =
            self.credentials.as_ref().map(|words| words.each_ref().map(Vec::as_slice));
        match engine.identify(self.from, credentials) {
            None => Answer::Unidentified,
            Some(user) if !engine.allows(&user, "info") => Answer::Forbidden,
            Some(_) if self.topic == Topic::Entry => Answer::Admitted,
            Some(user) => Answer::Facts(facts(engine, &user, self.topic == Topic::Metrics).into()),
        }
    }
}

fn facts(engine: &Engine, user: &User, for_metrics: bool) -> Facts {
    let has_latencies = for_metrics && engine.allows(user, "latency|histogram");
    let commands = engine.table.rows().iter().zip(&engine.stats.commands);
    let insight = engine.service::<Insight>().filter(|_| engine.allows(user, "diagnose"));
    let cluster =
        crate::cluster::info_text(engine).ok().filter(|_| engine.allows(user, "cluster|info"));
    Facts {
        now: engine.db.now(),
        info: info_text(engine, |_, is_default| is_default || for_metrics)
            + &cluster.unwrap_or_default(),
        databases: engine.db.databases().len(),
        latencies: commands
            .filter(|(_, stats)| has_latencies && !stats.times.is_empty())
            .map(|(row, stats)| (row.command.name, stats.times.clone(), stats.nanos))
            .collect(),
        slow_log: engine.allows(user, "slowlog|get").then(|| slow_log(engine, user)),
        report: insight.and_then(|insight| insight.report(&engine.db, Some(user))),
    }
}

fn slow_log(engine: &Engine, user: &User) -> SlowLog {
    let log = &engine.stats.slow_log;
    let entries =
        log.iter().take(SLOW_ENTRIES_READ).filter_map(|entry| slow_command(engine, user, entry));
    let (last_id, last_micros) = log.front().map_or((0, 0), |entry| (entry.id, entry.micros));
    SlowLog {
        len: log.len(),
        last_id,
        last_micros,
        entries: entries.take(SLOW_ENTRIES_SHOWN).collect(),
    }
}

/// `None` if the user may read none of its keys.
fn slow_command(engine: &Engine, user: &User, entry: &SlowEntry) -> Option<SlowCommand> {
    let words = Vec::from_iter(entry.words.iter().map(Vec::as_slice));
    let by_name = |len: usize| engine.table.find_full(&words.get(..len)?.join(&b'|'));
    let command = engine.table[by_name(2).or_else(|| by_name(1))?].command;
    // A request that was cut short may be too short for its keys to be found.
    let specs =
        command.keys.iter().filter(|spec| command.accepts(words.len()) && spec.is_of_keys());
    let mut keys =
        specs.filter_map(|spec| spec.positions(&words)).flatten().map(|at| words[at]).peekable();
    let has_keys = keys.peek().is_some();
    let keys =
        Vec::from_iter(keys.filter(|key| user.may_read(key)).take(SLOW_KEYS_SHOWN).map(Vec::from));
    (has_keys != keys.is_empty()).then(|| SlowCommand {
        unix_seconds: entry.unix_seconds,
        micros: entry.micros,
        name: command.name,
        keys,
        client: entry.client_address.to_string(),
    })
}
