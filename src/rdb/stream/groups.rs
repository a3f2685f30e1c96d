//! A consumer group: its position, its pending entries, then its consumers with the IDs that they hold.
//!
//! Revision 3 has no place for an entry that XNACK has released, as each must have an owner. Those are
//! given to a stand-in, which Ochre knows by its name and by its never having been seen.

use super::{id_from, read_id};
use crate::base::clock::Millis;
use crate::rdb::{Error, Reader, Result, Source, require};
use crate::types::stream::{GroupEdit, Id, Name, Position, Stream};

/// Followed by as many `_` as make it unlike the name of any consumer.
pub const STAND_IN: &[u8] = b"ochre:released";
pub const UNKNOWN_COUNT: u64 = u64::MAX;
pub const NEVER: Millis = -1;

struct Pending {
    id: Id,
    time: Millis,
    deliveries: i64,
    is_placed: bool,
    owner: Option<Name>,
}

pub fn read(input: &mut impl Source, revision: u8, stream: &mut Stream) -> Result<()> {
    let (name, last_id) = input.read(|input| Ok((input.string()?.into_vec(), read_id(input)?)))?;
    let entries_read = match revision {
        1 => stream.log().added_through(last_id),
        _ => Some(input.number()?).filter(|&count| count != UNKNOWN_COUNT),
    };
    require(stream.create_group(&name, Position { last_id, entries_read }), "a group is repeated")?;
    let mut group = stream.edit_group(&name).expect("it was just created");

    let mut pending = Vec::new();
    input.each(|input| read_pending(input).map(|entry| pending.push(entry)))?;
    require(pending.is_sorted_by(|a, b| a.id < b.id), "pending entries are out of order")?;
    for _ in 0..input.number()? {
        let owner = input.read(|input| read_consumer(input, revision, &mut group))?;
        place(input, &mut pending, owner.as_ref(), &mut group)?;
    }
    if revision >= 5 {
        place(input, &mut pending, None, &mut group)?;
    }
    // Of the entries delivered together, the lowest is claimed first, whoever holds it.
    for Pending { id, time, deliveries, is_placed, owner } in pending {
        require(is_placed, "a pending entry has no consumer")?;
        owner.inspect(|owner| group.assign(id, owner, time, deliveries));
    }
    Ok(())
}

fn read_pending(input: &mut Reader) -> Result<Pending> {
    let (id, time, deliveries) =
        (id_from(input.array()?), input.signed(8)?, input.length()? as i64);
    require(time >= 0 && deliveries >= 0, "a pending entry's time or count is negative")?;
    Ok(Pending { id, time, deliveries, is_placed: false, owner: None })
}

/// Adds a consumer to the group, unless it is the stand-in.
fn read_consumer(input: &mut Reader, revision: u8, group: &mut GroupEdit) -> Result<Option<Name>> {
    let (name, seen) = (input.string()?, input.signed(8)?);
    let active = if revision >= 3 { input.signed(8)? } else { seen };
    require(seen >= 0 && active >= NEVER, "a consumer's time is negative")?;
    if seen == 0 && name.with_text(|name| name.starts_with(STAND_IN)) {
        return Ok(None);
    }
    let (name, is_new) = name.with_text(|name| group.visit(name, seen));
    if active != NEVER {
        group.mark_active(&name, active);
    }
    require(is_new, "a consumer is repeated").map(|()| Some(name))
}

/// Reads a list of IDs, and notes their owner, or else releases them in that order.
fn place(
    input: &mut impl Source,
    pending: &mut [Pending],
    owner: Option<&Name>,
    group: &mut GroupEdit,
) -> Result<()> {
    for _ in 0..input.number()? {
        let id = id_from(input.read(|input| input.array())?);
        let at = pending.binary_search_by_key(&id, |entry| entry.id);
        let entry = &mut pending[at.map_err(|_| Error::Corrupt("a held entry is not pending"))?];
        require(!entry.is_placed, "a pending entry is held twice")?;
        (entry.is_placed, entry.owner) = (true, owner.cloned());
        if owner.is_none() {
            group.release(id, entry.deliveries);
        }
    }
    Ok(())
}
