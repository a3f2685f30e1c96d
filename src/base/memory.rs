//! The global allocator, and the figures of how much memory is in use.
#![allow(unsafe_code)]

use std::alloc::{GlobalAlloc, Layout};
use std::cell::Cell;
use std::sync::atomic::{AtomicIsize, AtomicUsize, Ordering::Relaxed};

#[cfg(not(sanitizer))]
use mimalloc::MiMalloc as Backing;
#[cfg(sanitizer)]
use std::alloc::System as Backing;

use super::headroom::is_address_space_limited;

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
    if is_address_space_limited() {
        super::slab::unmap_empty_arenas();
    }
    // With no delay, mimalloc would pass over the pages that were already waiting.
    purge_promptly(false);
    mimalloc::collect(true);
}

/// Says whether mimalloc gives each page back as it empties. Otherwise pages wait a second to be
/// used again and then go all at once, which after mass deletes would be a stall.
pub fn purge_promptly(is_on: bool) {
    mimalloc::option_set(mimalloc::sys::mi_option_purge_delay, if is_on { 0 } else { 1000 });
}

/// Sets mimalloc up before the first allocation, which is made by the thread that will hold the data.
fn prepare() {
    use mimalloc::sys;
    // An arena takes a gigabyte of addresses at once, and never gives them back.
    mimalloc::option_set_enabled(sys::mi_option_disallow_arena_alloc, is_address_space_limited());
    // The C library would take 64 MB of addresses for each thread, and is hardly used.
    #[cfg(all(target_os = "linux", target_env = "gnu"))]
    // SAFETY: it takes no pointer.
    unsafe {
        libc::mallopt(libc::M_ARENA_MAX, 1);
    }
    // A thread usually gives up a page once it is full, and can then no longer tell that it has
    // become sparse. The option is read when a heap is made.
    let usual = mimalloc::option_get(sys::mi_option_page_full_retain);
    mimalloc::option_set(sys::mi_option_page_full_retain, -1);
    // SAFETY: the heap is never deleted, and its part for this thread is used only here.
    unsafe { sys::mi_theap_set_default(sys::mi_heap_get_theap(sys::mi_heap_new())) };
    mimalloc::option_set(sys::mi_option_page_full_retain, usual);
}

/// Whether moving the block at `address` helps to empty a page of mimalloc's.
/// A sanitizer should see moves, so for it the answer is always yes.
pub fn is_in_sparse_page(address: *const u8) -> bool {
    use mimalloc::sys;
    const MOST_PERCENT: usize = 90;
    // SAFETY: it looks the address up without reading it. The blocks of stored data are in pages of
    // this thread or of none, which a live block keeps from being freed.
    cfg!(sanitizer)
        || unsafe {
            let any_heap = std::ptr::null_mut();
            sys::mi_unsafe_heap_page_is_under_utilized(
                any_heap,
                address.cast_mut().cast(),
                MOST_PERCENT,
            )
        }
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
static TALLIES: [Tally; SHARED_TALLY + 1] = [const { Tally(AtomicIsize::new(0)) }; _];
const SHARED_TALLY: usize = 31;
static THREADS: AtomicUsize = AtomicUsize::new(0);

thread_local! {
    static OWN_TALLY: Cell<Option<usize>> = const { Cell::new(None) };
}

#[inline]
fn own_tally() -> usize {
    OWN_TALLY.get().unwrap_or_else(enrol_thread)
}

#[cold]
fn enrol_thread() -> usize {
    let index = THREADS.fetch_add(1, Relaxed).min(SHARED_TALLY);
    OWN_TALLY.set(Some(index));
    if index == 0 {
        prepare();
    }
    index
}

#[inline]
fn count(index: usize, bytes: isize) {
    let tally = &TALLIES[index].0;
    if index == SHARED_TALLY {
        tally.fetch_add(bytes, Relaxed);
    } else {
        tally.store(tally.load(Relaxed) + bytes, Relaxed);
    }
}

/// `tally` comes first, so that a thread is enrolled before it allocates.
#[inline]
fn counted(tally: usize, block: *mut u8, bytes: isize) -> *mut u8 {
    if !block.is_null() {
        count(tally, bytes);
    }
    block
}

struct Counting;

#[global_allocator]
static ALLOCATOR: Counting = Counting;

// SAFETY: every block is the backing allocator's, and counting allocates nothing.
unsafe impl GlobalAlloc for Counting {
    #[inline]
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        // SAFETY: the caller's contract is the backing allocator's.
        counted(own_tally(), unsafe { Backing.alloc(layout) }, layout.size().cast_signed())
    }

    #[inline]
    unsafe fn alloc_zeroed(&self, layout: Layout) -> *mut u8 {
        // SAFETY: as for `alloc`.
        counted(own_tally(), unsafe { Backing.alloc_zeroed(layout) }, layout.size().cast_signed())
    }

    #[inline]
    unsafe fn realloc(&self, block: *mut u8, layout: Layout, size: usize) -> *mut u8 {
        let growth = size.cast_signed() - layout.size().cast_signed();
        // SAFETY: as for `alloc`.
        let resized = counted(own_tally(), unsafe { Backing.realloc(block, layout, size) }, growth);
        if !resized.is_null() {
            return resized;
        }
        // mimalloc refuses a block of another heap, and the engine's thread has one of its own.
        // SAFETY: the caller's contract makes the new layout valid, and both blocks hold the copy.
        unsafe {
            let moved = self.alloc(Layout::from_size_align_unchecked(size, layout.align()));
            if !moved.is_null() {
                moved.copy_from_nonoverlapping(block, size.min(layout.size()));
                self.dealloc(block, layout);
            }
            moved
        }
    }

    #[inline]
    unsafe fn dealloc(&self, block: *mut u8, layout: Layout) {
        count(own_tally(), -layout.size().cast_signed());
        // SAFETY: as for `alloc`.
        unsafe { Backing.dealloc(block, layout) }
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_block_of_another_heap_can_grow() {
        use mimalloc::sys;
        let mut bytes = vec![7; 100];
        let grower = std::thread::spawn(move || {
            // SAFETY: as in `prepare`, which gives the engine's thread such a heap.
            unsafe { sys::mi_theap_set_default(sys::mi_heap_get_theap(sys::mi_heap_new())) };
            bytes.resize(10_000, 7);
            bytes
        });
        let mut bytes = grower.join().unwrap();
        bytes.resize(100_000, 7);
        assert!(bytes.iter().all(|&byte| byte == 7));
    }
}
