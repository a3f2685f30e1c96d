//! Bloom filters, as the values of a module type of Ochre's own. docs/rdb.md has the layout.

use super::{Error, Reader, Result, Source, Writer, require};
use crate::types::Edit;
use crate::types::bloom::{Bloom, Filter, Layer};

/// A module type's identifier is nine of these letters, then ten bits of revision.
const ALPHABET: &[u8; 64] = b"ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789-_";
const REVISION_BITS: u32 = 10;
/// `ochre-blm`, revision 0.
const IDENTIFIER: u64 = 0xa1c8_6b7b_e6e5_9800;

// Each part of a module's value says what it is, so that a reader without the module can skip it.
pub const END: u64 = 0;
pub const SIGNED: u64 = 1;
pub const UNSIGNED: u64 = 2;
pub const FLOAT: u64 = 3;
pub const DOUBLE: u64 = 4;
pub const STRING: u64 = 5;

const MALFORMED: &str = "a malformed Bloom filter";

pub fn write(out: &mut Writer, filter: &Filter) {
    write_head(out, filter.expansion(), filter.layers().len());
    for layer in filter.layers() {
        write_layer_head(out, layer);
        out.count(layer.bits.len());
        out.raw(&layer.bits);
    }
    write_end(out);
}

fn write_unsigned(out: &mut Writer, number: u64) {
    out.length(UNSIGNED);
    out.length(number);
}

pub fn write_head(out: &mut Writer, expansion: Option<u32>, layers: usize) {
    out.length(IDENTIFIER);
    write_unsigned(out, expansion.unwrap_or(0).into());
    write_unsigned(out, layers as u64);
}

/// The layer's bits follow, as a string.
pub fn write_layer_head<Bits>(out: &mut Writer, layer: &Layer<Bits>) {
    for number in [layer.capacity, layer.items, layer.probes.into()] {
        write_unsigned(out, number);
    }
    out.length(DOUBLE);
    out.raw(&layer.error_rate.to_le_bytes());
    out.length(STRING);
}

pub fn write_end(out: &mut Writer) {
    out.length(END);
}

/// Refuses the identifier of any other module type.
pub fn require_own(identifier: u64) -> Result<()> {
    if identifier == IDENTIFIER {
        Ok(())
    } else {
        Err(Error::Unsupported(describe(identifier).into()))
    }
}

pub fn read(input: &mut impl Source, filter: &mut Edit<Bloom>) -> Result<()> {
    require_own(input.number()?)?;
    let expansion = Some(input.read(unsigned)?).filter(|&expansion| expansion > 0);
    let layers = (0..input.read(unsigned::<u64>)?).map(|_| read_layer(input));
    let layers = layers.collect::<Result<_>>()?;
    input.read(|input| part(input, END).map(drop))?;
    require(filter.assemble(layers, expansion), MALFORMED)
}

fn read_layer(input: &mut impl Source) -> Result<Layer> {
    let (capacity, items, probes) =
        input.read(|input| Ok((unsigned(input)?, unsigned(input)?, unsigned(input)?)))?;
    let error_rate = input.read(|input| part(input, DOUBLE)?.double())?;
    let head = input.read(|input| part(input, STRING)?.string_head())?;
    Ok(Layer { bits: input.long_text(head)?.into(), probes, error_rate, capacity, items })
}

fn part<'r, 'a>(input: &'r mut Reader<'a>, kind: u64) -> Result<&'r mut Reader<'a>> {
    require(input.length()? == kind, MALFORMED).map(|()| input)
}

fn unsigned<N: TryFrom<u64>>(input: &mut Reader) -> Result<N> {
    part(input, UNSIGNED)?.length()?.try_into().map_err(|_| Error::Corrupt(MALFORMED))
}

pub fn describe(identifier: u64) -> String {
    let letter = |at: u32| char::from(ALPHABET[(identifier >> (58 - 6 * at)) as usize % 64]);
    let name: String = (0..9).map(letter).collect();
    format!("module type {name} (revision {})", identifier % (1 << REVISION_BITS))
}
