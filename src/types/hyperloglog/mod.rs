//! HyperLogLog sketches, kept as strings in Redis's format so that they can move between servers.
//!
//! A string is `HYLL`, a byte for its form, three spare bytes, the last count in eight little-endian
//! bytes whose top bit marks it stale, and then the registers.

mod dense;
mod estimate;
mod sparse;
#[cfg(test)]
mod tests;

use std::borrow::Cow;

use super::Edit;
use super::string::Text;

const INDEX_BITS: u32 = 14;
const REGISTERS: usize = 1 << INDEX_BITS;
const SEED: u64 = 0xadc8_3b19;

const HEADER_LEN: usize = 16;
const FORM_AT: usize = 4;
const COUNT_AT: usize = 8;
const DENSE: u8 = 0;
const SPARSE: u8 = 1;
const STALE: u8 = 0x80;

/// The sketch of nothing.
pub const EMPTY: &[u8] = b"HYLL\x01\0\0\0\0\0\0\0\0\0\0\x80\x7f\xff";

type Registers = [u8; REGISTERS];

#[derive(Debug, PartialEq, Eq)]
pub enum Invalid {
    /// The string is something else.
    Header,
    /// The runs of a sparse sketch do not add up to the number of registers.
    Registers,
}

/// A string with the header of a sketch.
#[derive(Clone, Copy)]
pub struct Sketch<'a> {
    header: &'a [u8; HEADER_LEN],
    body: &'a [u8],
}

impl<'a> Sketch<'a> {
    #[inline]
    pub fn parse(text: &'a [u8]) -> Result<Self, Invalid> {
        let (header, body) = text.split_first_chunk::<HEADER_LEN>().ok_or(Invalid::Header)?;
        match header {
            [b'H', b'Y', b'L', b'L', SPARSE, ..] => Ok(Self { header, body }),
            [b'H', b'Y', b'L', b'L', DENSE, ..] if body.len() == dense::LEN => {
                Ok(Self { header, body })
            }
            _ => Err(Invalid::Header),
        }
    }

    fn is_dense(self) -> bool {
        self.header[FORM_AT] == DENSE
    }

    /// The count in the header, unless the registers have changed since.
    pub fn remembered_count(self) -> Option<i64> {
        Some(i64::from_le_bytes(*self.header.last_chunk()?)).filter(|count| *count >= 0)
    }

    #[inline(never)]
    pub fn count(self) -> Result<i64, Invalid> {
        if !self.is_dense() {
            return Ok(estimate::from_histogram(&sparse::histogram(self.body)?));
        }
        let mut union = Union::default();
        union.add(self)?;
        Ok(union.count())
    }

    #[cold]
    #[inline(never)]
    fn to_dense_with(self, floor: Floor) -> Result<Vec<u8>, Invalid> {
        let mut union = Union::default();
        union.add(self)?;
        union.registers[floor.index] = floor.value;
        Ok(union.to_dense(self))
    }
}

/// Several sketches merged, with a byte for each register.
pub struct Union {
    registers: Registers,
    has_dense_part: bool,
}

impl Default for Union {
    fn default() -> Self {
        Self { registers: [0; REGISTERS], has_dense_part: false }
    }
}

impl Union {
    pub fn add(&mut self, sketch: Sketch) -> Result<(), Invalid> {
        if !sketch.is_dense() {
            return sparse::merge_into(sketch.body, &mut self.registers);
        }
        self.has_dense_part = true;
        dense::merge_into(sketch.body, &mut self.registers);
        Ok(())
    }

    pub fn count(&self) -> i64 {
        estimate::from_registers(&self.registers)
    }

    /// The dense string for these registers, with the rest of its header taken from `old`.
    fn to_dense(&self, old: Sketch) -> Vec<u8> {
        let mut text = vec![0; HEADER_LEN + dense::LEN];
        text[..HEADER_LEN].copy_from_slice(old.header);
        text[FORM_AT] = DENSE;
        dense::pack(&self.registers, &mut text[HEADER_LEN..]);
        text
    }
}

/// The least that one register must hold.
#[derive(Clone, Copy)]
struct Floor {
    index: usize,
    value: u8,
}

impl Floor {
    #[inline]
    fn of(element: &[u8]) -> Self {
        let hash = murmur2::murmur64a(element, SEED);
        let zeros = (hash >> INDEX_BITS).trailing_zeros().min(u64::BITS - INDEX_BITS);
        Self { index: hash as usize % REGISTERS, value: zeros as u8 + 1 }
    }
}

impl Edit<'_, Text> {
    /// Adds to a sketch, which turns dense rather than grow past `sparse_limit` bytes.
    pub fn add_to_sketch(
        &mut self,
        elements: &[&[u8]],
        sparse_limit: usize,
    ) -> Result<(), Invalid> {
        self.raise_registers(elements.iter().copied().map(Floor::of), sparse_limit)
    }

    /// Makes a sketch equal to `union`, of which it is a part.
    pub fn set_sketch(&mut self, union: &Union, sparse_limit: usize) -> Result<(), Invalid> {
        let old = Sketch::parse(self.view())?;
        if old.is_dense() {
            dense::pack(&union.registers, self.stale_body());
        } else if union.has_dense_part {
            self.set(&union.to_dense(old));
        } else {
            let filled = union.registers.iter().enumerate().filter(|(_, value)| **value > 0);
            let floors = filled.map(|(index, &value)| Floor { index, value });
            self.raise_registers(floors, sparse_limit)?;
        }
        self.stale_body();
        Ok(())
    }

    /// Stores the result of [`Sketch::count`] in the header of that sketch.
    pub fn remember_count(&mut self, count: i64) {
        self.part_mut(COUNT_AT..HEADER_LEN).copy_from_slice(&count.to_le_bytes());
    }

    /// The registers, to change.
    fn stale_body(&mut self) -> &mut [u8] {
        let (header, body) = self.part_mut(0..self.view().len()).split_at_mut(HEADER_LEN);
        header[HEADER_LEN - 1] |= STALE;
        body
    }

    fn raise_registers(
        &mut self,
        mut floors: impl Iterator<Item = Floor>,
        sparse_limit: usize,
    ) -> Result<(), Invalid> {
        if !Sketch::parse(self.view())?.is_dense() {
            // Damage may show only after some changes, so those are made in a copy.
            let mut text = Cow::Borrowed(self.view());
            for floor in floors.by_ref() {
                if !sparse::raise(&mut text, floor, sparse_limit)? {
                    text = Sketch::parse(&text)?.to_dense_with(floor)?.into();
                    break;
                }
            }
            if let Cow::Owned(text) = text {
                self.set(&text);
                self.stale_body();
            }
        }
        for floor in floors {
            if dense::get(&self.view()[HEADER_LEN..], floor.index) < floor.value {
                dense::set(self.stale_body(), floor.index, floor.value);
            }
        }
        Ok(())
    }
}
