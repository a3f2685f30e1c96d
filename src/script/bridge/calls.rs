//! Control passing between Rust and Lua: protected calls, native functions, errors and the hook
//! that stops a script.

use std::cell::Cell;
use std::ffi::{CStr, CString, c_int, c_void};
use std::ptr::NonNull;
use std::{mem, slice};

use mlua::ffi;

use super::heap::MAX_BLOCK_BYTES;
use super::{Kind, Shared, Stack, Vm};
use crate::base::words;
use crate::script::host::Host;

/// About 30 microseconds of Lua.
const INSTRUCTIONS_PER_POLL: c_int = 10_000;
/// The upvalue of a native function that holds its Rust half. Its captured values follow.
const NATIVE_UPVALUE: c_int = ffi::lua_upvalueindex(1);
const FIRST_CAPTURED_UPVALUE: c_int = ffi::lua_upvalueindex(2);

thread_local! {
    /// That of the interpreter in the innermost protected call. It is quicker than [`Shared::of`].
    static RUNNING: Cell<*const Shared> = const { Cell::new(std::ptr::null()) };
}

pub type Result<T> = std::result::Result<T, Raise>;

/// A function that scripts can call. It returns how many values at the top are its results.
pub type Native = fn(&mut Stack, &mut dyn Host) -> Result<i32>;

/// An error on its way to Lua.
#[derive(Debug)]
pub struct Raise(Box<Reason>);

#[derive(Debug)]
enum Reason {
    Message(String),
    Bare(&'static str),
    Argument(c_int, String),
    TopValue,
}

impl Raise {
    /// A message that Lua prefixes with the caller's position.
    #[cold]
    pub fn message(text: impl Into<String>) -> Self {
        Self(Box::new(Reason::Message(text.into())))
    }

    /// A message with no position.
    #[cold]
    pub fn bare(text: &'static str) -> Self {
        Self(Box::new(Reason::Bare(text)))
    }

    /// "bad argument #`slot` to 'function' (`text`)".
    #[cold]
    pub fn argument(slot: i32, text: impl Into<String>) -> Self {
        Self(Box::new(Reason::Argument(slot, text.into())))
    }

    /// The value at the top of the stack.
    #[cold]
    pub fn top_value() -> Self {
        Self(Box::new(Reason::TopValue))
    }

    pub fn out_of_memory() -> Self {
        Self::bare("not enough memory")
    }

    pub fn text(&self) -> &str {
        match &*self.0 {
            Reason::Message(text) | Reason::Argument(_, text) => text,
            Reason::Bare(text) => text,
            Reason::TopValue => "unknown error",
        }
    }
}

/// A line of Lua source.
#[derive(Debug)]
pub struct Place {
    pub source: Vec<u8>,
    pub line: i32,
}

/// A script has failed, and the error value is at the top of the stack.
#[derive(Debug)]
pub struct Failure {
    pub place: Option<Place>,
}

impl<'a> Stack<'a> {
    /// Pushes `source` compiled as a function, or the compiler's message, and says which.
    pub fn compile(&mut self, source: &[u8], name: &[u8]) -> Result<bool> {
        // Lua takes a leading escape byte to mean bytecode. After a space, it is a syntax error.
        let source = if source.first() == Some(&0x1b) { b" \x1b" } else { source };
        let name = CString::new(words::until_nul(name)).expect("cut at the first NUL");
        self.claim_slot()?;
        self.shared.heap.enforce(true);
        // SAFETY: compiling is protected, and leaves one value in the claimed slot. Lua 5.1.5
        // does not anchor the chunk's name while it first reads input (CVE-2025-49844), but
        // reading from a buffer cannot start the collector.
        let status = unsafe {
            ffi::luaL_loadbuffer(self.state, source.as_ptr().cast(), source.len(), name.as_ptr())
        };
        self.shared.heap.enforce(false);
        Ok(status == ffi::LUA_OK)
    }

    /// The bytecode of the function at the top, which [`Self::compile`] has made. `None` if it is
    /// huge: a name is repeated in each function that passes it on, and no limit counts these bytes.
    pub fn dump(&self) -> Option<Vec<u8>> {
        const LONGEST: usize = 4 << 20;
        unsafe extern "C-unwind" fn append(
            _: *mut ffi::lua_State,
            piece: *const c_void,
            len: usize,
            bytes: *mut c_void,
        ) -> c_int {
            // SAFETY: Lua gives the vector that `dump` gave it.
            let bytes = unsafe { &mut *bytes.cast::<Vec<u8>>() };
            if bytes.len() + len > LONGEST {
                return 1;
            } else if len > 0 {
                // SAFETY: Lua gives `len` bytes.
                bytes.extend(unsafe { slice::from_raw_parts(piece.cast::<u8>(), len) });
            }
            0
        }
        assert!(self.kind(-1) == Kind::Function);
        let mut bytes = Vec::<u8>::with_capacity(1024);
        // SAFETY: the function is at the top. Dumping it neither allocates in Lua nor raises.
        let status = unsafe { ffi::lua_dump_(self.state, append, (&raw mut bytes).cast()) };
        (status == 0).then_some(bytes)
    }

    /// Calls the function below the top `arguments` values. They are all replaced by its first
    /// result, or by its error; returns whether it succeeded.
    pub fn call(&mut self, host: &mut dyn Host, arguments: i32) -> bool {
        self.protected_call(host, arguments, 0)
    }

    /// [`Self::call`] for a whole script, from [`Vm::enter`]. A failure says where it arose.
    #[inline]
    pub fn run(&mut self, host: &mut dyn Host, arguments: i32) -> std::result::Result<(), Failure> {
        let succeeded = self.protected_call(host, arguments, self.absolute(Vm::HANDLER_SLOT));
        if succeeded && !self.shared.stopping.get() {
            return Ok(());
        }
        Err(Failure { place: self.shared.place.take() })
    }

    #[inline]
    fn protected_call(&mut self, host: &mut dyn Host, arguments: c_int, handler: c_int) -> bool {
        self.release_slots(arguments + 1);
        self.top += 1;
        // SAFETY: only the lifetime changes, and the pointer is withdrawn before the borrow ends.
        let host: NonNull<dyn Host> = unsafe { mem::transmute(NonNull::from(host)) };
        let outer_host = self.shared.host.replace(Some(host));
        let outer_running = RUNNING.replace(self.shared);
        self.shared.heap.enforce(true);
        // SAFETY: the function and its arguments are on the stack, and errors stop here.
        let status = unsafe { ffi::lua_pcall(self.state, arguments, 1, handler) };
        self.shared.heap.enforce(false);
        self.shared.host.set(outer_host);
        RUNNING.set(outer_running);
        status == ffi::LUA_OK
    }

    /// Asks the host whether the script may go on, as the hook does.
    pub fn poll(&mut self, host: &mut dyn Host) -> Result<()> {
        // SAFETY: the state is live.
        if unsafe { must_stop(self.state, self.shared, host) } {
            return Err(Raise::bare("the script was stopped"));
        }
        Ok(())
    }

    /// Has the collector's settings restored when the script ends.
    pub fn distrust_collector(&mut self) {
        self.shared.collector_touched.set(true);
    }

    /// Pushes a native function that captures copies of the values in `captured`.
    pub fn push_native(&mut self, native: Native, captured: &[i32]) -> Result<()> {
        self.push_closure(call_native, native, captured)
    }

    /// Pushes a native function with an entry point of its own, for one so short that finding it
    /// would be much of its cost.
    pub fn push_inlined<F>(&mut self, _: F) -> Result<()>
    where
        F: Fn(&mut Stack, &mut dyn Host) -> Result<i32> + Copy + 'static,
    {
        unsafe extern "C-unwind" fn entry<F>(state: *mut ffi::lua_State) -> c_int
        where
            F: Fn(&mut Stack, &mut dyn Host) -> Result<i32> + Copy,
        {
            const { assert!(size_of::<F>() == 0) };
            // SAFETY: Lua is calling. `F` has no bytes, so this is a copy of the one that was pushed.
            unsafe { call_with(state, mem::zeroed::<F>()) }
        }
        // SAFETY: a slot has been claimed.
        self.claim_slot().map(|()| unsafe { ffi::lua_pushcfunction(self.state, entry::<F>) })
    }

    /// Pushes a function that runs `guard`, which may change or refuse the arguments. Unless it
    /// returns results, the function of Lua's own library in the slot `original` runs next.
    pub fn push_guarded(&mut self, guard: Native, original: i32) -> Result<()> {
        self.assert_plain_builtin(original);
        self.push_closure(call_guarded, guard, &[original])
    }

    /// Pushes a function that runs Lua's own in the slot `original`, and then `filter` on the
    /// frame that it leaves.
    pub fn push_filtered(&mut self, filter: Native, original: i32) -> Result<()> {
        self.assert_plain_builtin(original);
        self.push_closure(call_filtered, filter, &[original])
    }

    /// A wrapped function runs in its wrapper's frame, so it cannot have upvalues of its own.
    fn assert_plain_builtin(&mut self, slot: i32) {
        let slot = self.absolute(slot);
        assert!(self.has_room(1));
        // SAFETY: the slot is in use, and there is room for an upvalue, should it have one.
        assert!(unsafe {
            ffi::lua_iscfunction(self.state, slot) != 0
                && ffi::lua_getupvalue(self.state, slot, 1).is_null()
        });
    }

    fn push_closure(
        &mut self,
        entry: ffi::lua_CFunction,
        native: Native,
        captured: &[i32],
    ) -> Result<()> {
        assert!(captured.len() < 8 && captured.iter().all(|&slot| slot > 0));
        self.claim_slot()?;
        // SAFETY: a slot has been claimed.
        unsafe { ffi::lua_pushlightuserdata(self.state, native as *mut c_void) };
        captured.iter().try_for_each(|&slot| self.push_copy(slot))?;
        self.release_slots(captured.len() as c_int);
        // SAFETY: the upvalues are on the stack, and the closure replaces them.
        unsafe { ffi::lua_pushcclosure(self.state, entry, captured.len() as c_int + 1) };
        Ok(())
    }

    /// Pushes a value that the running native function captured, or nil if there is none.
    #[inline]
    pub fn push_captured(&mut self, index: u8) -> Result<Kind> {
        assert!(self.shared.host.get().is_some(), "not in a native function");
        self.claim_slot()?;
        // SAFETY: a C function is running, and a slot has been claimed.
        unsafe { ffi::lua_pushvalue(self.state, FIRST_CAPTURED_UPVALUE - c_int::from(index)) };
        Ok(self.kind(-1))
    }

    /// The bytes of a string that the running native function captured.
    #[inline]
    pub fn captured_bytes(&self, index: u8) -> &'a [u8] {
        assert!(self.shared.host.get().is_some(), "not in a native function");
        let slot = FIRST_CAPTURED_UPVALUE - c_int::from(index);
        // SAFETY: a C function is running. Its upvalues never change, and outlive its frame.
        unsafe {
            assert!(ffi::lua_type(self.state, slot) == ffi::LUA_TSTRING);
            self.string(slot)
        }
    }
}

/// How a native function ended. An error's text or value is at the top of the stack.
#[derive(Clone, Copy)]
enum Outcome {
    Results(c_int),
    Message,
    Argument(c_int),
    Value,
}

/// Runs the Rust half of the current function. Nothing that it owns outlives this call.
///
/// # Safety
/// Lua is calling a C function, and `LUA_MINSTACK - 1` slots are free.
#[inline(always)]
unsafe fn run_native(
    state: *mut ffi::lua_State,
    native: impl Fn(&mut Stack, &mut dyn Host) -> Result<i32>,
) -> Outcome {
    // SAFETY: Lua code runs only within `protected_call`, which sets `RUNNING`, and lends the host
    // and does not use it meanwhile.
    unsafe {
        let shared = &*RUNNING.get();
        let host = shared.host.get().expect("a host is lent during a call").as_mut();
        shared.heap.enforce(false);
        let mut stack = Stack::above(state, shared, ffi::lua_gettop(state));
        let outcome = match native(&mut stack, host) {
            Ok(results) => {
                assert!((0..=stack.top).contains(&results));
                Outcome::Results(results)
            }
            Err(raise) => stage(stack, raise),
        };
        shared.heap.enforce(true);
        outcome
    }
}

/// Moves an error from Rust's heap to Lua's stack.
#[cold]
fn stage(mut stack: Stack, raise: Raise) -> Outcome {
    let outcome = match *raise.0 {
        Reason::TopValue if stack.top > 0 => return Outcome::Value,
        Reason::TopValue | Reason::Bare(_) => Outcome::Value,
        Reason::Message(_) => Outcome::Message,
        Reason::Argument(slot, _) => Outcome::Argument(slot),
    };
    stack.truncate(stack.arguments());
    let text = raise.text();
    // SAFETY: the slots above the arguments are free again.
    unsafe { ffi::lua_pushlstring_(stack.state, text.as_ptr().cast(), text.len()) };
    outcome
}

/// # Safety
/// As for [`call_with`], and the function is a closure made by `push_closure`.
#[inline]
unsafe extern "C-unwind" fn call_native(state: *mut ffi::lua_State) -> c_int {
    // SAFETY: the first upvalue is a `Native`, which scripts cannot reach.
    unsafe {
        let native: Native = mem::transmute(ffi::lua_touserdata(state, NATIVE_UPVALUE));
        call_with(state, native)
    }
}

/// # Safety
/// As for [`run_native`]. This may `longjmp`, so the caller must own nothing.
#[inline(always)]
unsafe fn call_with(
    state: *mut ffi::lua_State,
    native: impl Fn(&mut Stack, &mut dyn Host) -> Result<i32> + Copy,
) -> c_int {
    // SAFETY: the caller's contract; `stage` has put the error at the top.
    unsafe {
        match run_native(state, native) {
            Outcome::Results(count) => count,
            Outcome::Message => {
                ffi::luaL_error(state, c"%s".as_ptr(), ffi::lua_tostring(state, -1))
            }
            Outcome::Argument(slot) => {
                ffi::luaL_argerror(state, slot, ffi::lua_tostring(state, -1))
            }
            Outcome::Value => ffi::lua_error(state),
        }
    }
}

/// # Safety
/// Lua is calling a closure whose first captured value passed `assert_plain_builtin`.
#[inline]
unsafe fn call_original(state: *mut ffi::lua_State) -> c_int {
    // SAFETY: the caller's contract. No Rust frame above Lua's owns anything.
    unsafe { ffi::lua_tocfunction(state, FIRST_CAPTURED_UPVALUE).expect("a C function")(state) }
}

unsafe extern "C-unwind" fn call_guarded(state: *mut ffi::lua_State) -> c_int {
    // SAFETY: only `push_guarded` uses this entry point.
    unsafe {
        let arguments = ffi::lua_gettop(state);
        let results = call_native(state);
        if results > 0 {
            return results;
        }
        ffi::lua_settop(state, arguments);
        call_original(state)
    }
}

unsafe extern "C-unwind" fn call_filtered(state: *mut ffi::lua_State) -> c_int {
    // SAFETY: only `push_filtered` uses this entry point. The original may have filled the frame,
    // so the filter runs only if it can have its room.
    unsafe {
        let results = call_original(state);
        if ffi::lua_checkstack(state, ffi::LUA_MINSTACK) == 0 {
            results
        } else {
            call_native(state)
        }
    }
}

/// The message handler of a whole script. It leaves the error as it is.
pub(super) unsafe extern "C-unwind" fn note_error_place(state: *mut ffi::lua_State) -> c_int {
    // SAFETY: Lua calls this with a thread of a live `Vm`, and one argument.
    unsafe {
        let shared = Shared::of(state);
        if !shared.stopping.get() {
            shared.place.replace(current_place(state));
        }
    }
    1
}

/// The innermost line of Lua that is running.
///
/// # Safety
/// `state` is live.
unsafe fn current_place(state: *mut ffi::lua_State) -> Option<Place> {
    // SAFETY: all zeroes is a valid record, asking for "Sl" neither allocates nor raises, and the
    // source of a running function is a live C string.
    unsafe {
        let mut frame: ffi::lua_Debug = mem::zeroed();
        let mut level = 0;
        while ffi::lua_getstack(state, level, &mut frame) != 0 {
            ffi::lua_getinfo(state, c"Sl".as_ptr(), &mut frame);
            if frame.currentline > 0 {
                let source = CStr::from_ptr(frame.source).to_bytes().to_vec();
                return Some(Place { source, line: frame.currentline });
            }
            level += 1;
        }
        None
    }
}

/// # Safety
/// `state` is a thread of a live [`Vm`]. Coroutines inherit the hook.
pub(super) unsafe fn install_hook(state: *mut ffi::lua_State) {
    // SAFETY: the caller's contract.
    unsafe { ffi::lua_sethook(state, Some(hook), ffi::LUA_MASKCOUNT, INSTRUCTIONS_PER_POLL) };
}

/// Polls the host. Once it says stop, the hook fires before each instruction of this thread, so
/// that catching the error gains a script nothing.
///
/// # Safety
/// `state` is a thread of the [`Vm`] that owns `shared`.
unsafe fn must_stop(state: *mut ffi::lua_State, shared: &Shared, host: &mut dyn Host) -> bool {
    if !shared.stopping.get() {
        if host.may_continue() {
            return false;
        }
        shared.stopping.set(true);
        // SAFETY: the caller's contract.
        shared.place.replace(unsafe { current_place(state) });
    }
    // SAFETY: the caller's contract.
    unsafe { ffi::lua_sethook(state, Some(hook), ffi::LUA_MASKCOUNT, 1) };
    true
}

unsafe extern "C-unwind" fn hook(state: *mut ffi::lua_State, _: *mut ffi::lua_Debug) {
    // SAFETY: Lua code is running, so the host is lent and the heap is enforcing its limit. This
    // frame owns nothing when the allocation fails.
    unsafe {
        let shared = Shared::of(state);
        let host = shared.host.get().expect("a host is lent during a call").as_mut();
        if must_stop(state, shared, host) {
            // An ordinary error would run an `xpcall` handler here, where hooks are off and it
            // could loop for ever. A failed allocation is the one error that runs no handler.
            ffi::lua_newuserdata(state, MAX_BLOCK_BYTES + 1);
        }
    }
}
