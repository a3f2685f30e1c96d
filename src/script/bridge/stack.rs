//! One frame of the Lua stack: reading, pushing and popping values.
//!
//! Slots count from 1 at the bottom, or from -1 at the top. Misusing one is a bug and panics.

use std::any::TypeId;
use std::cell::Cell;
use std::ffi::c_int;
use std::{ptr, slice};

use mlua::ffi;

use super::{Raise, Result, Shared};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    /// An argument that was not given.
    Absent,
    Nil,
    Boolean,
    /// The light userdata behind `cjson.null`, the only one that scripts can reach.
    Null,
    Number,
    String,
    Table,
    Function,
    /// A value made by [`Stack::push_cell`].
    Cell,
    Thread,
}

impl Kind {
    /// What Lua's messages call this type.
    pub fn name(self) -> &'static str {
        match self {
            Self::Absent => "no value",
            Self::Nil => "nil",
            Self::Boolean => "boolean",
            Self::Null | Self::Cell => "userdata",
            Self::Number => "number",
            Self::String => "string",
            Self::Table => "table",
            Self::Function => "function",
            Self::Thread => "thread",
        }
    }
}

#[repr(C)]
struct Tagged<T> {
    tag: TypeId,
    value: Cell<T>,
}

/// The current frame of a Lua thread. Strings among its arguments live for `'a`.
pub struct Stack<'a> {
    pub(super) state: *mut ffi::lua_State,
    pub(super) shared: &'a Shared,
    /// Always equal to `lua_gettop`.
    pub(super) top: c_int,
    /// Slots up to here cannot be popped. Never below `arguments`.
    pub(super) floor: c_int,
    /// Slots up to here are allocated.
    room: c_int,
    arguments: c_int,
}

impl<'a> Stack<'a> {
    /// # Safety
    /// The current frame of `state` holds `arguments` values and has `LUA_MINSTACK - 1` free
    /// slots, only this `Stack` uses it during `'a`, and the heap is not enforcing its limit.
    #[inline]
    pub(super) unsafe fn above(
        state: *mut ffi::lua_State,
        shared: &'a Shared,
        arguments: c_int,
    ) -> Self {
        let room = arguments + ffi::LUA_MINSTACK - 1;
        Self { state, shared, top: arguments, floor: arguments, room, arguments }
    }

    /// The highest slot in use.
    #[inline]
    pub fn top(&self) -> i32 {
        self.top
    }

    /// How many arguments the native function was given.
    #[inline]
    pub fn arguments(&self) -> i32 {
        self.arguments
    }

    /// `slot` counted from the bottom. It must be in use.
    #[inline]
    pub(super) fn absolute(&self, slot: i32) -> c_int {
        let absolute = if slot < 0 { self.top + 1 + slot } else { slot };
        assert!(0 < absolute && absolute <= self.top, "no such Lua stack slot");
        absolute
    }

    #[inline]
    pub fn kind(&self, slot: i32) -> Kind {
        if slot > self.top {
            return Kind::Absent;
        }
        // SAFETY: the slot is in use.
        match unsafe { ffi::lua_type(self.state, self.absolute(slot)) } {
            ffi::LUA_TNIL => Kind::Nil,
            ffi::LUA_TBOOLEAN => Kind::Boolean,
            ffi::LUA_TLIGHTUSERDATA => Kind::Null,
            ffi::LUA_TNUMBER => Kind::Number,
            ffi::LUA_TSTRING => Kind::String,
            ffi::LUA_TTABLE => Kind::Table,
            ffi::LUA_TFUNCTION => Kind::Function,
            ffi::LUA_TUSERDATA => Kind::Cell,
            _ => Kind::Thread,
        }
    }

    /// Whether the value is neither `nil` nor `false`.
    #[inline]
    pub fn is_true(&self, slot: i32) -> bool {
        // SAFETY: the slot is in use.
        slot <= self.top && unsafe { ffi::lua_toboolean(self.state, self.absolute(slot)) } != 0
    }

    /// A number, or a string that Lua reads as one.
    #[inline]
    pub fn number(&self, slot: i32) -> Option<f64> {
        if slot > self.top {
            return None;
        }
        let slot = self.absolute(slot);
        // SAFETY: the slot is in use, and neither call changes it.
        unsafe {
            let number = ffi::lua_tonumber(self.state, slot);
            (number != 0.0 || ffi::lua_isnumber(self.state, slot) != 0).then_some(number)
        }
    }

    /// The bytes of a string. Numbers are not converted.
    #[inline]
    pub fn bytes(&self, slot: i32) -> Option<&[u8]> {
        // SAFETY: it is a string, and its slot cannot change while `self` is borrowed.
        (self.kind(slot) == Kind::String).then(|| unsafe { self.string(self.absolute(slot)) })
    }

    /// The bytes of an argument that is a string, valid until the native function returns.
    #[inline]
    pub fn argument(&self, slot: i32) -> Option<&'a [u8]> {
        let is_string = (1..=self.arguments).contains(&slot) && self.kind(slot) == Kind::String;
        // SAFETY: an argument is never popped, and never replaced if it is a string.
        is_string.then(|| unsafe { self.string(slot) })
    }

    /// # Safety
    /// The slot holds a string, and keeps it during `'s`. Lua never moves a string.
    #[inline]
    pub(super) unsafe fn string<'s>(&self, slot: c_int) -> &'s [u8] {
        let mut length = 0;
        // SAFETY: the caller's contract.
        unsafe {
            let start = ffi::lua_tolstring(self.state, slot, &mut length);
            slice::from_raw_parts(start.cast(), length)
        }
    }

    /// The contents of a cell that holds a `T`.
    pub fn cell<T: Copy + 'static>(&self, slot: i32) -> Option<&Cell<T>> {
        if self.kind(slot) != Kind::Cell {
            return None;
        }
        // SAFETY: only `push_cell` makes full userdata, so it starts with the tag of its type.
        // The slot keeps it alive while `self` is borrowed.
        unsafe {
            let tagged = ffi::lua_touserdata(self.state, self.absolute(slot)).cast::<Tagged<T>>();
            (*tagged.cast::<TypeId>() == TypeId::of::<T>()).then(|| &(*tagged).value)
        }
    }

    /// Fails unless `bytes` more would fit under the memory limit. Rust code that builds something
    /// on a script's behalf calls this as it grows.
    #[inline]
    pub fn afford(&self, bytes: usize) -> Result<()> {
        if self.shared.heap.admits(bytes) { Ok(()) } else { Err(Raise::out_of_memory()) }
    }

    /// Runs `work`, which must not fail for want of memory, with the limit lifted.
    pub fn without_limit<T>(&mut self, work: impl FnOnce(&mut Self) -> T) -> T {
        let limit = self.shared.heap.set_limit(0);
        let result = work(self);
        self.shared.heap.set_limit(limit);
        result
    }

    /// Whether `slots` more values fit in the frame, which Lua limits to 8,000.
    #[inline]
    pub fn has_room(&mut self, slots: i32) -> bool {
        self.top + slots <= self.room || self.grow(slots)
    }

    #[cold]
    fn grow(&mut self, slots: c_int) -> bool {
        // SAFETY: it reports a full frame by its result, and the heap refuses nothing.
        let grown = unsafe { ffi::lua_checkstack(self.state, slots) } != 0;
        if grown {
            self.room = self.top + slots;
        }
        grown
    }

    /// Counts one more value, which the caller must then push.
    #[inline]
    pub(super) fn claim_slot(&mut self) -> Result<()> {
        if !self.has_room(1) {
            return Err(Raise::message("stack overflow"));
        }
        self.top += 1;
        Ok(())
    }

    /// Counts `count` fewer values, which the caller must then pop.
    #[inline]
    pub(super) fn release_slots(&mut self, count: c_int) {
        assert!(0 <= count && count <= self.top - self.floor, "popped a pinned Lua stack slot");
        self.top -= count;
    }

    #[inline]
    pub fn push_nil(&mut self) -> Result<()> {
        // SAFETY: a slot has been claimed.
        self.claim_slot().map(|()| unsafe { ffi::lua_pushnil(self.state) })
    }

    #[inline]
    pub fn push_null(&mut self) -> Result<()> {
        self.claim_slot()?;
        // SAFETY: a slot has been claimed.
        unsafe { ffi::lua_pushlightuserdata(self.state, ptr::null_mut()) };
        Ok(())
    }

    #[inline]
    pub fn push_boolean(&mut self, value: bool) -> Result<()> {
        // SAFETY: a slot has been claimed.
        self.claim_slot().map(|()| unsafe { ffi::lua_pushboolean(self.state, value.into()) })
    }

    #[inline]
    pub fn push_number(&mut self, value: f64) -> Result<()> {
        // SAFETY: a slot has been claimed.
        self.claim_slot().map(|()| unsafe { ffi::lua_pushnumber(self.state, value) })
    }

    #[inline]
    pub fn push_bytes(&mut self, bytes: &[u8]) -> Result<()> {
        self.afford(bytes.len())?;
        self.claim_slot()?;
        // SAFETY: a slot has been claimed, and Lua copies the bytes.
        unsafe { ffi::lua_pushlstring_(self.state, bytes.as_ptr().cast(), bytes.len()) };
        Ok(())
    }

    #[inline]
    pub fn push_copy(&mut self, slot: i32) -> Result<()> {
        let slot = self.absolute(slot);
        // SAFETY: the source is in use, and a slot has been claimed.
        self.claim_slot().map(|()| unsafe { ffi::lua_pushvalue(self.state, slot) })
    }

    /// Pushes a Rust value for Lua to keep. It cannot have a destructor.
    pub fn push_cell<T: Copy + 'static>(&mut self, value: T) -> Result<()> {
        const { assert!(align_of::<Tagged<T>>() <= 8) };
        self.claim_slot()?;
        // SAFETY: a slot has been claimed, and userdata is aligned to 8 bytes.
        unsafe {
            let block = ffi::lua_newuserdata(self.state, size_of::<Tagged<T>>());
            block.cast::<Tagged<T>>().write(Tagged { tag: TypeId::of::<T>(), value: value.into() });
        }
        Ok(())
    }

    #[inline]
    pub fn pop(&mut self, count: i32) {
        self.release_slots(count);
        // SAFETY: the new top is within the frame.
        unsafe { ffi::lua_settop(self.state, self.top) };
    }

    /// Pops everything above the slot `top`.
    #[inline]
    pub fn truncate(&mut self, top: i32) {
        self.pop(self.top - top);
    }

    /// Pops the top value into `slot`, which must be neither an argument that is a string nor the
    /// key of a traversal.
    #[inline]
    pub fn replace(&mut self, slot: i32) {
        let slot = self.absolute(slot);
        let is_argument = slot <= self.arguments;
        assert!(if is_argument { self.kind(slot) != Kind::String } else { slot != self.floor });
        self.release_slots(1);
        // SAFETY: both slots are in use, and nothing borrows from the one overwritten.
        unsafe { ffi::lua_replace(self.state, slot) };
    }
}
