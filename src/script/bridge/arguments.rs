//! The arguments of a native function, converted and refused as Lua's own libraries do it.
#![deny(unsafe_code)]

use super::{Kind, Native, Raise, Result, Stack};
use crate::script::host::Host;
use crate::script::number;

impl<'a> Stack<'a> {
    pub fn is_missing(&self, slot: i32) -> bool {
        slot > self.arguments() || self.kind(slot) == Kind::Nil
    }

    #[cold]
    pub fn wrong_type(&self, slot: i32, expected: Kind) -> Raise {
        let found = if slot > self.arguments() { Kind::Absent } else { self.kind(slot) };
        Raise::argument(slot, format!("{} expected, got {}", expected.name(), found.name()))
    }

    #[inline]
    pub fn expect_kind(&self, slot: i32, kind: Kind) -> Result<()> {
        let matches = slot <= self.arguments() && self.kind(slot) == kind;
        if matches { Ok(()) } else { Err(self.wrong_type(slot, kind)) }
    }

    /// A string, or a number turned into one.
    #[inline]
    pub fn text_argument(&mut self, slot: i32) -> Result<Option<&'a [u8]>> {
        if let Some(string) = self.argument(slot) {
            return Ok(Some(string));
        }
        if slot <= self.arguments() && self.kind(slot) == Kind::Number {
            self.push_bytes(&number::text(self.expect_number(slot)?))?;
            self.replace(slot);
        }
        Ok(self.argument(slot))
    }

    #[inline]
    pub fn expect_text(&mut self, slot: i32) -> Result<&'a [u8]> {
        self.text_argument(slot)?.ok_or_else(|| self.wrong_type(slot, Kind::String))
    }

    #[inline]
    pub fn expect_number(&self, slot: i32) -> Result<f64> {
        let number = self.number(slot).filter(|_| slot <= self.arguments());
        number.ok_or_else(|| self.wrong_type(slot, Kind::Number))
    }

    #[inline]
    pub fn expect_integer(&self, slot: i32) -> Result<i64> {
        self.expect_number(slot).map(number::truncate)
    }

    #[inline]
    pub fn integer_or(&self, slot: i32, default: i64) -> Result<i64> {
        if self.is_missing(slot) { Ok(default) } else { self.expect_integer(slot) }
    }

    /// The bytes of a string, or the text of a number.
    pub fn to_text(&self, slot: i32) -> Option<Vec<u8>> {
        match self.kind(slot) {
            Kind::Number => Some(number::text(self.number(slot)?).to_vec()),
            _ => self.bytes(slot).map(Vec::from),
        }
    }

    /// Adds native functions to `table`, each capturing the values in `captured`.
    pub fn set_natives(
        &mut self,
        table: i32,
        natives: &[(&str, Native)],
        captured: &[i32],
    ) -> Result<()> {
        natives.iter().try_for_each(|&(name, native)| {
            self.set_field(table, name, |lua| lua.push_native(native, captured))
        })
    }

    /// Adds a function to `table` by [`Self::push_inlined`].
    pub fn set_inlined(
        &mut self,
        table: i32,
        name: &str,
        native: impl Fn(&mut Stack, &mut dyn Host) -> Result<i32> + Copy + 'static,
    ) -> Result<()> {
        self.set_field(table, name, |lua| lua.push_inlined(native))
    }

    /// Pushes a table of native functions.
    pub fn push_library(&mut self, natives: &[(&str, Native)]) -> Result<()> {
        self.push_table(0, natives.len())?;
        self.set_natives(-1, natives, &[])
    }
}
