//! Tables on the stack and values kept in the registry. Access is raw: no metamethod runs.

use std::ffi::c_int;

use mlua::ffi;

use super::{Kind, Raise, Result, Stack};

/// The most entries that Lua 5.1 allows in either part of a table.
const MAX_TABLE_PART: usize = 1 << 26;
const ARRAY_ENTRY_BYTES: usize = 16;
const HASH_ENTRY_BYTES: usize = 40;

/// A Lua value kept alive until [`Stack::release`].
#[derive(Clone, Copy, Debug)]
pub struct Handle(c_int);

impl Stack<'_> {
    #[inline]
    fn table(&self, slot: i32) -> c_int {
        assert!(self.kind(slot) == Kind::Table, "not a Lua table");
        self.absolute(slot)
    }

    /// Pushes an empty table with space for `items` in sequence and `fields` other keys.
    #[inline]
    pub fn push_table(&mut self, items: usize, fields: usize) -> Result<()> {
        let (items, fields) = (items.min(MAX_TABLE_PART), fields.min(MAX_TABLE_PART));
        self.afford(items * ARRAY_ENTRY_BYTES + fields * HASH_ENTRY_BYTES)?;
        self.claim_slot()?;
        // SAFETY: a slot has been claimed, and both sizes are within Lua's bounds.
        unsafe { ffi::lua_createtable(self.state, items as c_int, fields as c_int) };
        Ok(())
    }

    /// The result of Lua's `#`.
    #[inline]
    pub fn length(&self, table: i32) -> usize {
        // SAFETY: it is a table.
        unsafe { ffi::lua_objlen(self.state, self.table(table)) }
    }

    /// No table has more entries than this, since they would not fit in the heap.
    pub fn most_table_entries(&self) -> usize {
        self.shared.heap.used() / ARRAY_ENTRY_BYTES
    }

    /// Pushes `table[index]` and returns its kind.
    #[inline]
    pub fn push_item(&mut self, table: i32, index: i32) -> Result<Kind> {
        let table = self.table(table);
        self.claim_slot()?;
        // SAFETY: it is a table, and a slot has been claimed.
        unsafe { ffi::lua_rawgeti_(self.state, table, index) };
        Ok(self.kind(-1))
    }

    /// Pushes `table[name]` and returns its kind.
    #[inline]
    pub fn push_field(&mut self, table: i32, name: &str) -> Result<Kind> {
        let table = self.table(table);
        // Unlike `push_bytes`, this works on a full heap, so that an error can still be read.
        self.claim_slot()?;
        // SAFETY: it is a table, and the value replaces the key in the claimed slot.
        unsafe {
            ffi::lua_pushlstring_(self.state, name.as_ptr().cast(), name.len());
            ffi::lua_rawget_(self.state, table);
        }
        Ok(self.kind(-1))
    }

    /// Pops a value into `table[index]`.
    #[inline]
    pub fn set_item(&mut self, table: i32, index: i32) -> Result<()> {
        let table = self.table(table);
        self.afford(0)?;
        self.release_slots(1);
        // SAFETY: it is a table, and the value is on the stack.
        unsafe { ffi::lua_rawseti_(self.state, table, index) };
        Ok(())
    }

    /// Pops a value and the key below it into `table`.
    #[inline]
    pub fn set(&mut self, table: i32) -> Result<()> {
        let table = self.table(table);
        match self.kind(-2) {
            Kind::Nil => return Err(Raise::bare("table index is nil")),
            Kind::Number if self.number(-2).is_some_and(f64::is_nan) => {
                return Err(Raise::bare("table index is NaN"));
            }
            _ => self.afford(0)?,
        }
        self.release_slots(2);
        // SAFETY: it is a table, and the key is one that Lua accepts.
        unsafe { ffi::lua_rawset(self.state, table) };
        Ok(())
    }

    /// Sets `table[name]` to the value that `push` pushes.
    #[inline]
    pub fn set_field(
        &mut self,
        table: i32,
        name: &str,
        push: impl FnOnce(&mut Self) -> Result<()>,
    ) -> Result<()> {
        let table = self.absolute(table);
        self.push_bytes(name.as_bytes())?;
        push(self)?;
        self.set(table)
    }

    /// Calls `visit` with each key at -2 and its value at -1, until it returns false. Returns
    /// whether it reached the end. `visit` must not add keys to the table.
    #[inline]
    pub fn for_each(
        &mut self,
        table: i32,
        mut visit: impl FnMut(&mut Self) -> Result<bool>,
    ) -> Result<bool> {
        let (table, top, floor) = (self.table(table), self.top, self.floor);
        self.push_nil()?;
        let outcome = loop {
            if let Err(overflow) = self.claim_slot() {
                break Err(overflow);
            }
            // SAFETY: the key is pinned while `visit` runs, so it is one that `lua_next` gave.
            // It and the claimed slot receive the next pair.
            if unsafe { ffi::lua_next(self.state, table) } == 0 {
                self.top = top;
                return Ok(true);
            }
            self.floor = top + 1;
            let proceed = visit(self);
            self.floor = floor;
            match proceed {
                Ok(true) => self.truncate(top + 1),
                stopped => break stopped,
            }
        };
        self.truncate(top);
        outcome
    }

    pub fn count_keys(&mut self, table: i32) -> Result<usize> {
        let mut count = 0;
        self.for_each(table, |_| {
            count += 1;
            Ok(true)
        })?;
        Ok(count)
    }

    /// Pushes the real metatable of a value, if it has one.
    #[inline]
    pub fn push_metatable(&mut self, slot: i32) -> Result<bool> {
        let slot = self.absolute(slot);
        self.claim_slot()?;
        // SAFETY: the slot is in use, and another has been claimed.
        let found = unsafe { ffi::lua_getmetatable(self.state, slot) } != 0;
        self.top -= c_int::from(!found);
        Ok(found)
    }

    /// Pops a table and makes it the metatable of `table`.
    pub fn set_metatable(&mut self, table: i32) {
        let (table, _) = (self.table(table), self.table(-1));
        self.release_slots(1);
        // SAFETY: both are tables.
        unsafe { ffi::lua_setmetatable(self.state, table) };
    }

    pub fn push_globals(&mut self) -> Result<()> {
        // SAFETY: a slot has been claimed.
        self.claim_slot().map(|()| unsafe { ffi::lua_pushvalue(self.state, ffi::LUA_GLOBALSINDEX) })
    }

    /// Pops the table that code compiled from now on has as its globals.
    pub fn set_globals(&mut self) {
        self.table(-1);
        self.release_slots(1);
        // SAFETY: the top value is a table.
        unsafe { ffi::lua_replace(self.state, ffi::LUA_GLOBALSINDEX) };
    }

    /// Pops a table and makes it the globals of `function`, and of the closures that it will make.
    pub fn set_globals_of(&mut self, function: i32) {
        let (function, _) = (self.absolute(function), self.table(-1));
        assert!(self.kind(function) == Kind::Function);
        self.release_slots(1);
        // SAFETY: it is a function, and the top value is a table.
        unsafe { ffi::lua_setfenv(self.state, function) };
    }

    /// Pops a value and keeps it.
    pub fn keep(&mut self) -> Handle {
        assert!(self.has_room(1));
        self.release_slots(1);
        // SAFETY: the value is on the stack, with a spare slot above it.
        Handle(unsafe { ffi::luaL_ref(self.state, ffi::LUA_REGISTRYINDEX) })
    }

    #[inline]
    pub fn push_kept(&mut self, handle: Handle) -> Result<()> {
        self.claim_slot()?;
        // SAFETY: a slot has been claimed. Any index of the registry can be read.
        unsafe { ffi::lua_rawgeti_(self.state, ffi::LUA_REGISTRYINDEX, handle.0) };
        Ok(())
    }

    /// Pops a value and keeps it in place of the one that `handle` names.
    #[inline]
    pub fn replace_kept(&mut self, handle: Handle) {
        self.release_slots(1);
        // SAFETY: the value is on the stack.
        unsafe { ffi::lua_rawseti_(self.state, ffi::LUA_REGISTRYINDEX, handle.0) };
    }

    pub fn release(&mut self, handle: Handle) {
        assert!(self.has_room(1));
        // SAFETY: it needs one spare slot, and leaves the stack as it was.
        unsafe { ffi::luaL_unref(self.state, ffi::LUA_REGISTRYINDEX, handle.0) };
    }
}
