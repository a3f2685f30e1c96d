//! Judges a history by the cluster's promises.
//!
//! A *line* is a run of one shard's primaries of which each handed over to the next. A restart does not
//! end one, and only an election does. A write can be lost only if its line was so ended, and only if
//! no later write of that line is known to have reached the replica that took over.

use std::collections::{BTreeMap, HashMap, HashSet};

use super::history::{Action, History, Key, Move, Outcome, Receipt, TOKEN_LEN, Time, Write};
use super::hosts::{first_owner, shard_of};

type Verdict<T = ()> = Result<T, String>;

/// An acknowledged write.
struct Acked<'a> {
    write: &'a Write,
    receipt: Receipt,
    shard: usize,
    /// Places in the list of reigns: its own, and the first of its line.
    reign: usize,
    line: usize,
}

/// The number of acknowledged writes that were lost, if the promises allow it all.
pub fn check(history: &History) -> Verdict<usize> {
    let acked = acknowledged(history)?;
    check_successions(&acked)?;
    check_slots(history, &acked)?;
    let values = final_values(history)?;
    check_values(history, &values)?;
    check_losses(history, &acked, &values)
}

fn require(holds: bool, complaint: impl FnOnce() -> String) -> Verdict {
    if holds { Ok(()) } else { Err(complaint()) }
}

/// In the order in which they were sent.
fn acknowledged(history: &History) -> Verdict<Vec<Acked<'_>>> {
    let (reigns, mut acked) = (&history.reigns, Vec::new());
    for write in &history.writes {
        let Outcome::Acknowledged(receipt) = write.outcome else { continue };
        let reign =
            reigns.iter().rposition(|it| it.node == write.node && it.epoch <= receipt.epoch);
        let reign = reign.ok_or_else(|| format!("no primary took {write:?}"))?;
        let (shard, so_far) = (shard_of(write.node), &reigns[..=reign]);
        let line = so_far.iter().rposition(|it| shard_of(it.node) == shard && !it.was_handed_over);
        acked.push(Acked { write, receipt, shard, reign, line: line.unwrap() });
    }
    acked.sort_by_key(|it| it.write.sent);
    Ok(acked)
}

/// For each group, the write that was acknowledged first.
fn firsts<'a, G: Ord>(
    acked: impl IntoIterator<Item = &'a Acked<'a>>,
    group: impl Fn(&'a Acked) -> G,
) -> BTreeMap<G, &'a Write> {
    let mut firsts = BTreeMap::new();
    for it in acked {
        let first = firsts.entry(group(it)).or_insert(it.write);
        if it.write.ended < first.ended {
            *first = it.write;
        }
    }
    firsts
}

fn require_no_overlap(old: &Write, new: &Write) -> Verdict {
    require(old.sent <= new.ended, || format!("two writers: {old:?} was sent after {new:?}"))
}

/// No primary takes a write that was sent after a successor had acknowledged one.
fn check_successions(acked: &[Acked]) -> Verdict {
    let firsts = firsts(acked, |it| (it.shard, it.reign));
    acked.iter().try_for_each(|it| {
        let mut later = firsts.range((it.shard, it.reign + 1)..(it.shard + 1, 0));
        later.try_for_each(|(_, first)| require_no_overlap(it.write, first))
    })
}

fn moves_of(history: &History, slot: i64) -> impl DoubleEndedIterator<Item = &Move> {
    history.moves.iter().filter(move |it| it.slot == slot)
}

fn owner_at(history: &History, slot: i64, time: Time) -> usize {
    moves_of(history, slot).rfind(|it| it.closed < time).map_or(first_owner(slot), |it| it.to)
}

/// Only a slot's owner or its importer takes its writes, and a key that has moved is not taken back.
fn check_slots(history: &History, acked: &[Acked]) -> Verdict {
    for &Acked { write, shard, .. } in acked {
        let is_importing =
            |it: &Move| it.to == shard && it.opened <= write.ended && write.sent <= it.closed;
        let may_write = owner_at(history, write.key.slot, write.sent) == shard
            || moves_of(history, write.key.slot).any(is_importing);
        require(may_write, || format!("two writers: another shard had the slot of {write:?}"))?;
    }
    for &Move { slot, from, to, opened, closed } in &history.moves {
        let since = &acked[acked.partition_point(|it| it.write.sent < opened)..];
        let during = since.iter().take_while(|it| it.write.sent <= closed);
        let during = during.filter(|it| it.write.key.slot == slot && it.write.ended <= closed);
        let arrivals = firsts(during.clone().filter(|it| it.shard == to), |it| &it.write.key);
        for Acked { write, .. } in during.filter(|it| it.shard == from) {
            arrivals.get(&write.key).map_or(Ok(()), |first| require_no_overlap(write, first))?;
        }
    }
    Ok(())
}

/// Each key is on its slot's owner, and so on no other shard.
fn final_values(history: &History) -> Verdict<HashMap<&Key, &str>> {
    let mut values = HashMap::new();
    for (shard, contents) in history.contents.iter().enumerate() {
        for (key, value) in contents {
            let is_owner = owner_at(history, key.slot, Time::MAX) == shard;
            require(is_owner, || format!("shard {shard} has the stray key {key:?}"))?;
            values.insert(key, value.as_str());
        }
    }
    Ok(values)
}

fn tokens(value: &str) -> impl Iterator<Item = &str> {
    value.split_inclusive(',')
}

/// Each value is what its key began with, and then writes to it, once each, in the order of time.
fn check_values(history: &History, values: &HashMap<&Key, &str>) -> Verdict {
    for (key, first) in &history.initial {
        let is_kept = values.get(key).is_some_and(|value| value.starts_with(first));
        require(is_kept, || format!("{key:?} has lost its first value"))?;
    }
    let possible = history.writes.iter().filter(|write| write.outcome != Outcome::Refused);
    let mut unused: HashMap<_, _> = possible.map(|it| ((&it.key, &*it.token), it)).collect();
    for (&key, value) in values {
        let mut latest_sent = Time::ZERO;
        let skipped = usize::from(history.initial.contains_key(key));
        for (place, token) in tokens(value).enumerate().skip(skipped) {
            let write = unused.remove(&(key, token));
            let write = write.ok_or_else(|| format!("{token} is in {key:?} twice, or unasked"))?;
            latest_sent = latest_sent.max(write.sent);
            if let (Action::Append, Outcome::Acknowledged(receipt)) = (write.action, write.outcome)
            {
                let is_in_place = receipt.number as usize == (place + 1) * TOKEN_LEN;
                require(is_in_place && latest_sent <= write.ended, || {
                    format!("{write:?} is out of order, at {place}")
                })?;
            }
        }
    }
    Ok(())
}

fn check_losses(
    history: &History,
    acked: &[Acked],
    values: &HashMap<&Key, &str>,
) -> Verdict<usize> {
    let present: HashSet<_> = values.values().flat_map(|value| tokens(value)).collect();
    let may_have_deleted = |write: &&Write| match write.outcome {
        Outcome::Acknowledged(receipt) => write.action == Action::Delete && receipt.number == 1,
        outcome => write.action == Action::Delete && outcome == Outcome::Unknown,
    };
    let deleted: HashSet<_> =
        history.writes.iter().filter(may_have_deleted).map(|write| &write.key).collect();
    let is_lost = |Acked { write, receipt, .. }: &&Acked| match write.action {
        Action::Delete => receipt.number == 1 && values.contains_key(&write.key),
        _ => !present.contains(&*write.token) && !deleted.contains(&write.key),
    };
    let starts = firsts(acked, |it| (it.shard, it.line));
    // For each line that was ended, the last write that is known to have reached its successor.
    let mut last_safe = HashMap::new();
    for &(shard, line) in starts.keys() {
        let mut later = history.reigns[line + 1..].iter();
        if !later.any(|it| shard_of(it.node) == shard && !it.was_handed_over) {
            continue;
        }
        let mut writes = acked.iter().rev().filter(|it| it.line == line).peekable();
        let end = writes.peek().unwrap().write.sent;
        let successors = starts.range((shard, line + 1)..(shard + 1, 0));
        let next = successors.map(|(_, first)| first.ended).min().unwrap_or(Time::MAX);
        // A key that was leaving the shard then may have taken its writes along, ahead of the rest.
        let was_leaving = |slot| {
            moves_of(history, slot)
                .any(|it| it.from == shard && it.opened < next && end < it.closed)
        };
        let is_safe = |Acked { write, receipt, .. }: &&Acked| {
            receipt.is_confirmed || present.contains(&*write.token) && !was_leaving(write.key.slot)
        };
        last_safe.insert(line, writes.find(is_safe).map(|it| it.write));
    }
    let lost = Vec::from_iter(acked.iter().filter(is_lost));
    for Acked { write, receipt, line, .. } in &lost {
        let safe = last_safe.get(line).ok_or_else(|| format!("no failover lost {write:?}"))?;
        require(!receipt.is_confirmed, || format!("WAIT confirmed the lost {write:?}"))?;
        require(safe.is_none_or(|safe| safe.sent <= write.ended), || {
            format!("{write:?} is lost, and the later {safe:?} is not")
        })?;
    }
    Ok(lost.len())
}
