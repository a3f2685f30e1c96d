//! MIGRATE. The server waits for the target, so no client sees a key in both places or in neither.
//! The keys of a migrating slot are moved by the cluster, which holds up only that slot.

use std::time::Duration;

use crate::base::clock::Millis;
use crate::cluster::{self, Shipment};
use crate::command;
use crate::config::Config;
use crate::engine::{
    Answer, Args, Begin, Categories, Engine, Family, KeySpec, LinkError, Target, key, keys,
};
use crate::keyspace::Key;
use crate::rdb::payload;
use crate::resp::{Error, Reply, Result};
use crate::types::Stored;
use crate::types::hash::Hash;

const KEY: usize = 3;
const FIRST_OPTION: usize = 6;
const DEFAULT_TIMEOUT_MILLIS: u64 = 1000;
/// Payloads are sent once they come to this much, so that they are not all held at once.
const BATCH_BYTES: usize = 1 << 20;

const ONE_KEY: KeySpec = KeySpec {
    begin: Begin::IndexUnless(KEY, |words| keyword_place(words).is_some() && words[KEY].is_empty()),
    ..key(KEY, "RW access delete")
};
const LISTED_KEYS: KeySpec = KeySpec {
    begin: Begin::Option { word: "KEYS", from: -2, find: |words, _, _| keyword_place(words) },
    ..keys(0, -1, 1, "RW access delete incomplete")
};

#[rustfmt::skip]
pub static FAMILY: Family = Family { group: "generic", categories: Categories::KEYSPACE, commands: &[
    command!("migrate", -6, [WRITE @DANGEROUS], [ONE_KEY, LISTED_KEYS], migrate,
        "host port key destination-db timeout [COPY] [REPLACE] [AUTH password | AUTH2 username password] [KEYS key [key ...]]",
        "Moves or copies keys to another server: Ochre, Redis or Valkey.", "nondeterministic_output"),
]};

/// Where KEYS stands, if it is an option and keys follow it.
fn keyword_place(words: &[&[u8]]) -> Option<usize> {
    let mut at = FIRST_OPTION;
    while at + 1 < words.len() {
        match &words[at][..words[at].len().min(6)].to_ascii_uppercase()[..] {
            b"KEYS" => return Some(at),
            b"AUTH" => at += 2,
            b"AUTH2" => at += 3,
            _ => at += 1,
        }
    }
    None
}

struct Migration<'a> {
    target: Target<'a>,
    copies: bool,
    replaces: bool,
    /// The first error with which the target refused a key.
    refusal: Option<Vec<u8>>,
    moved: Vec<&'a [u8]>,
}

fn migrate(cx: &mut Engine, args: &mut Args) -> Result<()> {
    let (host, port, mut keys) = (args.bytes()?, args.bytes()?, args.take(1)?);
    let (database, timeout) = (args.integer(), args.integer());
    let (mut copies, mut replaces, mut credentials) = (false, false, &[][..]);
    while !args.is_empty() {
        if args.keyword("KEYS") {
            if !keys[0].is_empty() {
                return Err(Error::new(
                    "When using MIGRATE KEYS option, the key argument must be set to the empty string",
                ));
            }
            keys = args.rest();
            break;
        } else if let Some(count) = args.choice(&[("AUTH", 1), ("AUTH2", 2)]) {
            credentials = args.take(count)?;
        } else if !args.flag("COPY", &mut copies) && !args.flag("REPLACE", &mut replaces) {
            return Err(Error::Syntax);
        }
    }
    let timeout = timeout?.try_into().ok().filter(|&millis| millis > 0);
    let timeout = Duration::from_millis(timeout.unwrap_or(DEFAULT_TIMEOUT_MILLIS));
    let target = Target { host, port, timeout, database: database?, credentials };

    let mut present = keys.to_vec();
    present.retain(|key| {
        cx.db.expire_all_fields(Key::new(key));
        cx.db.read_any(Key::new(key)).is_some()
    });
    if present.is_empty() {
        cx.reply.status("NOKEY");
        return Ok(());
    }
    let mut values = present.iter().filter_map(|key| cx.db.peek_any(Key::new(key)));
    values.try_for_each(|stored| cx.workroom().afford_payload(stored))?;
    if !copies
        && target.database == 0
        && let Some((slot, alias)) = cluster::moving_slot(cx, present[0], target)
    {
        let mut requests = Reply::default();
        for stored in present.iter().filter_map(|key| cx.db.peek_any(Key::new(key))) {
            write_restore(
                &mut requests,
                (&cx.config, cx.db.now()),
                stored,
                payload::dump,
                replaces,
            );
        }
        let owned = |words: &[&[u8]]| words.iter().map(|&word| word.into()).collect();
        let (keys, credentials, requests) = (owned(&present), owned(credentials), requests.buffer);
        let shipment = Shipment { slot, alias, keys, requests, credentials, timeout };
        return cluster::migrate(cx, args, shipment);
    }
    let mut migration = Migration { target, copies, replaces, refusal: None, moved: Vec::new() };
    let outcome = migration.run(cx, &present);
    migration.moved.retain(|key| cx.db.remove(Key::new(key)));
    if !migration.moved.is_empty() {
        cx.log_as(&[&[&b"DEL"[..]], &migration.moved[..]].concat());
    }
    cx.reply.ok();
    migration.refusal.map_or(outcome, |text| Err(LinkError::Refused(text))).map_err(describe)
}

fn write_restore(
    requests: &mut Reply,
    (config, now): (&Config, Millis),
    stored: &Stored,
    dump: fn(&mut Vec<u8>, &Stored),
    replaces: bool,
) {
    requests.array(4 + usize::from(replaces));
    requests.bulk(if config.cluster_enabled { "RESTORE-ASKING" } else { "RESTORE" });
    requests.bulk(stored.key());
    requests.bulk_integer(stored.deadline().map_or(0, |deadline| (deadline - now).max(1)));
    requests.bulk_with(|out| dump(out, stored));
    if replaces {
        requests.bulk("REPLACE");
    }
}

fn describe(failure: LinkError) -> Error {
    match failure {
        LinkError::Connecting => Error::coded("IOERR error or timeout connecting to the client"),
        LinkError::Writing => Error::coded("IOERR error or timeout writing to target instance"),
        LinkError::Reading => Error::coded("IOERR error or timeout reading to target instance"),
        LinkError::Refused(text) => {
            Error::from_parts(&[b"ERR Target instance replied with error: ", &text])
        }
    }
}

impl<'a> Migration<'a> {
    fn run(&mut self, cx: &mut Engine, keys: &[&'a [u8]]) -> Result<(), LinkError> {
        let mut for_valkey = Vec::new();
        // Valkey has a format of its own for field deadlines, and refuses Redis's.
        self.send(cx, keys, payload::dump, |key, stored, error| {
            let is_retried =
                error.ends_with(payload::UNREADABLE.as_bytes()) && Hash::is_timed(stored);
            for_valkey.extend(is_retried.then_some(key));
            is_retried
        })?;
        self.send(cx, &for_valkey, payload::dump_hash_for_valkey, |_, _, _| false)
    }

    /// `is_retried` says whether a key's refusal is to be overlooked.
    fn send(
        &mut self,
        cx: &mut Engine,
        mut keys: &[&'a [u8]],
        dump: fn(&mut Vec<u8>, &Stored),
        mut is_retried: impl FnMut(&'a [u8], &Stored, &[u8]) -> bool,
    ) -> Result<(), LinkError> {
        let (db, outbound) = (&cx.db, cx.outbound.as_mut().ok_or(LinkError::Connecting)?);
        let stored = |key| db.peek_any(Key::new(key)).expect("no key goes before all are sent");
        let (mut requests, mut answers) = (Reply::default(), Vec::<Answer>::new());
        while !keys.is_empty() {
            let mut count = 0;
            requests.buffer.clear();
            while count < keys.len() && requests.buffer.len() < BATCH_BYTES {
                let (context, stored) = ((&cx.config, db.now()), stored(keys[count]));
                write_restore(&mut requests, context, stored, dump, self.replaces);
                count += 1;
            }
            let outcome = outbound.exchange(
                (self.target, &cx.config),
                &requests.buffer,
                count,
                &mut answers,
                db.now(),
            );
            for (&key, answer) in keys.iter().zip(answers.drain(..)) {
                match answer {
                    Ok(()) => self.moved.extend((!self.copies).then_some(key)),
                    Err(error) if is_retried(key, stored(key), &error) => {}
                    Err(error) => _ = self.refusal.get_or_insert(error),
                }
            }
            outcome?;
            keys = &keys[count..];
        }
        Ok(())
    }
}
