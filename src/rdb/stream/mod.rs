//! Streams: nodes of entries, counters, and consumer groups. Each revision of the format adds to
//! the last: 2 the counters of additions and deletions, 3 a consumer's active time, 4 the state of
//! idempotent producers, and 5 released entries.

mod groups;
mod node;
mod write;

pub use write::parts;

use super::{Error, Reader, Result, Source, require};
use crate::types::stream::{ChunkLimits, Counters, Id, Stream};

pub fn read(
    input: &mut impl Source,
    revision: u8,
    stream: &mut Stream,
    limits: ChunkLimits,
) -> Result<()> {
    input.each(|input| node::read(input, stream, limits))?;
    let (len, last_id) = (input.number()?, input.read(read_id)?);
    require(len == stream.log().len() as u64, "a stream's length is wrong")?;
    let mut counters = Counters { last_id, max_deleted: Id::ZERO, added: len };
    if revision >= 2 {
        // The first ID, which the entries tell as well.
        input.read(read_id)?;
        (counters.max_deleted, counters.added) = (input.read(read_id)?, input.number()?);
    }
    stream.set_counters(counters).map_err(|_| Error::Corrupt("a stream's counters are wrong"))?;
    (0..input.number()?).try_for_each(|_| groups::read(input, revision, stream))?;
    if revision >= 4 { skip_producers(input) } else { Ok(()) }
}

/// What Redis remembers for a while to refuse repeated XADDs, which Ochre has no command to use.
fn skip_producers(input: &mut impl Source) -> Result<()> {
    let (_duration, _most, producers) = (input.number()?, input.number()?, input.number()?);
    for _ in 0..producers {
        input.read(|input| input.string().map(drop))?;
        input.each(|input| input.string().and_then(|_| read_id(input)).map(drop))?;
    }
    let (_added, _refused) = (input.number()?, input.number()?);
    if producers > 0 {
        tracing::warn!(
            "A stream was read without the state of its {producers} idempotent producers"
        );
    }
    Ok(())
}

fn read_id(input: &mut Reader) -> Result<Id> {
    Ok(Id { ms: input.length()?, seq: input.length()? })
}

/// An ID at its fixed width.
fn id_bytes(id: Id) -> [u8; 16] {
    u128::from(id).to_be_bytes()
}

fn id_from(bytes: [u8; 16]) -> Id {
    u128::from_be_bytes(bytes).into()
}
