//! The global allocator, and the figures of how much memory is in use.
#![allow(unsafe_code)]

use std::alloc::{GlobalAlloc, Layout};
use std::cell::Cell;
use std::sync::atomic::{AtomicIsize, AtomicUsize, Ordering::Relaxed};

#[cfg(not(sanitizer))]
use mimalloc::MiMalloc as Backing;
#[cfg(sanitizer)]
use std::alloc::System as Backing;

/// Bytes in use by the process, with the stored data of the calling thread.
#[inline]
pub fn used() -> usize {
    let threads = THREADS.load(Relaxed).min(TALLIES.len());
    let general: isize = TALLIES[..threads].iter().map(|tally| tally.0.load(Relaxed)).sum();
    general.max(0).unsigned_abs() + super::slab::used()
}

static UNCOUNTED: AtomicUsize = AtomicUsize::new(0);

/// Bytes that `maxmemory` leaves out for as long as this lives: a buffer on its way to a file.
#[derive(Default)]
pub struct Uncounted(usize);

impl Uncounted {
    pub fn set(&mut self, bytes: usize) {
        UNCOUNTED.fetch_add(bytes.wrapping_sub(std::mem::replace(&mut self.0, bytes)), Relaxed);
    }
}

impl Drop for Uncounted {
    fn drop(&mut self) {
        self.set(0);
    }
}

/// The bytes of every [`Uncounted`].
#[inline]
pub fn uncounted() -> usize {
    UNCOUNTED.load(Relaxed)
}

/// Gives the empty pages of both allocators back to the system.
pub fn purge() {
    while super::slab::release_page() {}
    mimalloc::collect(true);
}

/// What mimalloc says of itself, as JSON.
pub fn allocator_report() -> String {
    mimalloc::stats_json().map(|report| report.as_str().into()).unwrap_or_default()
}

/// Asks the processor to start loading the cache line at `address`, which may be anything.
#[inline(always)]
pub fn prefetch<T>(address: *const T) {
    #[cfg(target_arch = "x86_64")]
    // SAFETY: a prefetch is a hint, and never faults.
    unsafe {
        std::arch::x86_64::_mm_prefetch::<{ std::arch::x86_64::_MM_HINT_T0 }>(address.cast());
    }
    #[cfg(target_arch = "aarch64")]
    // SAFETY: as above.
    unsafe {
        std::arch::asm!("prfm pldl1keep, [{}]", in(reg) address, options(nostack, readonly, preserves_flags));
    }
}

/// Signed, because a thread may free what another allocated.
#[repr(align(128))]
struct Tally(AtomicIsize);

/// One for each thread, so that counting needs no locked instruction. Late threads share the last.
static TALLIES: [Tally; 32] = [const { Tally(AtomicIsize::new(0)) }; 32];
static THREADS: AtomicUsize = AtomicUsize::new(0);

thread_local! {
    static OWN_TALLY: Cell<Option<usize>> = const { Cell::new(None) };
}

#[inline]
fn count(bytes: isize) {
    let shared = TALLIES.len() - 1;
    let index = OWN_TALLY.get().unwrap_or_else(|| {
        let index = THREADS.fetch_add(1, Relaxed).min(shared);
        OWN_TALLY.set(Some(index));
        index
    });
    let tally = &TALLIES[index].0;
    if index == shared {
        tally.fetch_add(bytes, Relaxed);
    } else {
        tally.store(tally.load(Relaxed) + bytes, Relaxed);
    }
}

fn counted(block: *mut u8, bytes: isize) -> *mut u8 {
    if !block.is_null() {
        count(bytes);
    }
    block
}

struct Counting;

#[global_allocator]
static ALLOCATOR: Counting = Counting;

// SAFETY: every call is passed on unchanged, and counting allocates nothing.
unsafe impl GlobalAlloc for Counting {
    #[inline]
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        // SAFETY: the caller's contract is the backing allocator's.
        counted(unsafe { Backing.alloc(layout) }, layout.size().cast_signed())
    }

    #[inline]
    unsafe fn alloc_zeroed(&self, layout: Layout) -> *mut u8 {
        // SAFETY: as for `alloc`.
        counted(unsafe { Backing.alloc_zeroed(layout) }, layout.size().cast_signed())
    }

    #[inline]
    unsafe fn realloc(&self, block: *mut u8, layout: Layout, size: usize) -> *mut u8 {
        let growth = size.cast_signed() - layout.size().cast_signed();
        // SAFETY: as for `alloc`.
        counted(unsafe { Backing.realloc(block, layout, size) }, growth)
    }

    #[inline]
    unsafe fn dealloc(&self, block: *mut u8, layout: Layout) {
        count(-layout.size().cast_signed());
        // SAFETY: as for `alloc`.
        unsafe { Backing.dealloc(block, layout) }
    }
}
