//! The allocator for stored data.
//!
//! General allocators round small blocks up to 16 bytes, which would waste a fifth of a small key.
//! This one steps by 4 bytes, keeps no header and takes no lock.
//!
//! Invariants: an arena is aligned to its size, and its first page holds the descriptors of the
//! others, so an address leads to its descriptor. A page serves one size class, and is on that
//! class's list exactly while it has both a block in use and a block to give. Each thread has its
//! own slab, and a block is freed by the thread that allocated it.
#![allow(unsafe_code)]

use std::alloc::{self, Layout};
use std::cell::UnsafeCell;
use std::ptr::{self, NonNull};

const PAGE: usize = 64 << 10;
const ARENA: usize = 32 << 20;
/// Larger blocks come from the global allocator.
const LARGEST: usize = 4096;
const CLASSES: usize = class(LARGEST) + 1;
/// Empty pages that stay resident, so that steady churn causes no system calls.
const SPARE_PAGES: usize = 32;

/// The bytes that a block of `size` really takes. It may grow that far in place.
#[inline]
pub const fn footprint(size: usize) -> usize {
    if size <= 8 {
        return 8;
    }
    let step = 1 << step_bits(size);
    (size + step - 1) & !(step - 1)
}

/// Small sizes step by 4 bytes or 1/16 of the power of two below them, large ones by a quarter.
#[inline]
const fn step_bits(size: usize) -> usize {
    let power = ((size - 1) | 64).ilog2() as usize;
    if size <= LARGEST { power - 4 } else { power - 2 }
}

#[inline]
const fn class(footprint: usize) -> usize {
    let bits = step_bits(footprint);
    (bits - 2) * 16 + (footprint >> bits)
}

/// A block is aligned to the largest power of two, up to a cache line, that divides its footprint.
fn layout(footprint: usize) -> Layout {
    let align = 1 << footprint.trailing_zeros().min(6);
    Layout::from_size_align(footprint, align)
        .expect("a block is far smaller than the address space")
}

/// An uninitialised block of at least `size` bytes.
#[inline]
pub fn allocate(size: usize) -> NonNull<u8> {
    let size = footprint(size);
    if size <= LARGEST {
        // A sanitizer can watch only the blocks of the system allocator.
        if !cfg!(sanitizer) {
            return with_slab(|slab| slab.allocate(size));
        }
        with_slab(|slab| slab.used += size);
    }
    // SAFETY: a footprint is never zero.
    NonNull::new(unsafe { alloc::alloc(layout(size)) })
        .unwrap_or_else(|| alloc::handle_alloc_error(layout(size)))
}

/// # Safety
/// `block` came from [`allocate`] on this thread, for a size with the same footprint, and is not
/// used again.
#[inline]
pub unsafe fn free(block: NonNull<u8>, size: usize) {
    let size = footprint(size);
    if size <= LARGEST {
        if !cfg!(sanitizer) {
            // SAFETY: the caller's promise.
            return with_slab(|slab| unsafe { slab.free(block, size) });
        }
        with_slab(|slab| slab.used -= size);
    }
    // SAFETY: `allocate` used this layout.
    unsafe { alloc::dealloc(block.as_ptr(), layout(size)) }
}

/// Bytes in this thread's paged blocks.
#[inline]
pub fn used() -> usize {
    with_slab(|slab| slab.used)
}

/// Gives one empty page back to the system. False when there is none to give.
pub fn release_page() -> bool {
    with_slab(Slab::release_page)
}

struct Page {
    start: *mut u8,
    previous: *mut Page,
    next: *mut Page,
    /// Offset of the block to give next. Below `untouched`, a free block holds the offset after it.
    free: u32,
    untouched: u32,
    blocks_in_use: u32,
}

const _: () = assert!(size_of::<[Page; ARENA / PAGE]>() <= PAGE);

struct Slab {
    with_room: [*mut Page; CLASSES],
    /// Empty pages, linked by `next`: those still resident, and those given back.
    spare: *mut Page,
    released: *mut Page,
    spare_count: usize,
    /// The next page never used. At an arena's edge there is none.
    frontier: *mut u8,
    used: usize,
}

thread_local! {
    static SLAB: UnsafeCell<Slab> = const { UnsafeCell::new(Slab::new()) };
}

#[inline(always)]
fn with_slab<R>(action: impl FnOnce(&mut Slab) -> R) -> R {
    // SAFETY: no action in this module calls back into it, so the borrow is the only one.
    action(unsafe { &mut *SLAB.with(UnsafeCell::get) })
}

impl Slab {
    const fn new() -> Self {
        Self {
            with_room: [ptr::null_mut(); CLASSES],
            spare: ptr::null_mut(),
            released: ptr::null_mut(),
            spare_count: 0,
            frontier: ptr::null_mut(),
            used: 0,
        }
    }

    #[inline]
    fn allocate(&mut self, size: usize) -> NonNull<u8> {
        let mut page = self.with_room[class(size)];
        if page.is_null() {
            page = self.open_page(size);
        }
        self.used += size;
        // SAFETY: a listed page has a whole block at `free`, which holds a link if it was ever used.
        unsafe {
            let block = (*page).start.add((*page).free as usize);
            if (*page).free == (*page).untouched {
                (*page).untouched += size as u32;
                (*page).free = (*page).untouched;
            } else {
                (*page).free = block.cast::<u32>().read();
            }
            (*page).blocks_in_use += 1;
            if (*page).free as usize + size > PAGE {
                self.unlink(page, size);
            }
            NonNull::new_unchecked(block)
        }
    }

    /// # Safety
    /// `block` is in use, and came from this slab with this `size`.
    #[inline]
    unsafe fn free(&mut self, block: NonNull<u8>, size: usize) {
        self.used -= size;
        // SAFETY: the block lies in an arena, is aligned to 4 bytes, and is ours to write.
        unsafe {
            let page = Self::page_of(block.as_ptr());
            if (*page).free as usize + size > PAGE {
                self.link(page, size);
            }
            block.cast::<u32>().write((*page).free);
            (*page).free = (block.addr().get() % PAGE) as u32;
            (*page).blocks_in_use -= 1;
            if (*page).blocks_in_use == 0 {
                self.unlink(page, size);
                (*page).next = std::mem::replace(&mut self.spare, page);
                self.spare_count += 1;
            }
        }
    }

    fn page_of(address: *mut u8) -> *mut Page {
        let arena = address.map_addr(|address| address & !(ARENA - 1));
        arena.cast::<Page>().wrapping_add(address.addr() % ARENA / PAGE)
    }

    /// # Safety
    /// `page` is a descriptor of this slab that is on no list.
    unsafe fn link(&mut self, page: *mut Page, size: usize) {
        let next = std::mem::replace(&mut self.with_room[class(size)], page);
        // SAFETY: lists hold only descriptors, which are never unmapped.
        unsafe {
            ((*page).previous, (*page).next) = (ptr::null_mut(), next);
            if !next.is_null() {
                (*next).previous = page;
            }
        }
    }

    /// # Safety
    /// `page` is on the list for `size`.
    unsafe fn unlink(&mut self, page: *mut Page, size: usize) {
        // SAFETY: as in `link`.
        unsafe {
            let (previous, next) = ((*page).previous, (*page).next);
            if previous.is_null() {
                self.with_room[class(size)] = next;
            } else {
                (*previous).next = next;
            }
            if !next.is_null() {
                (*next).previous = previous;
            }
        }
    }

    #[cold]
    fn open_page(&mut self, size: usize) -> *mut Page {
        // SAFETY: each branch takes an empty page off its list, or a new one from a mapped arena.
        unsafe {
            let page;
            if !self.spare.is_null() {
                page = self.spare;
                self.spare = (*page).next;
                self.spare_count -= 1;
            } else if !self.released.is_null() {
                page = self.released;
                self.released = (*page).next;
            } else {
                if self.frontier.addr().is_multiple_of(ARENA) {
                    self.frontier = map_arena().add(PAGE);
                }
                page = Self::page_of(self.frontier);
                (*page).start = self.frontier;
                self.frontier = self.frontier.add(PAGE);
            }
            ((*page).free, (*page).untouched) = (0, 0);
            self.link(page, size);
            page
        }
    }

    fn release_page(&mut self) -> bool {
        if self.spare_count <= SPARE_PAGES {
            return false;
        }
        let page = self.spare;
        // SAFETY: the page is empty, so nothing reads the contents that the system may discard.
        unsafe {
            self.spare = (*page).next;
            self.spare_count -= 1;
            (*page).next = std::mem::replace(&mut self.released, page);
            libc::madvise((*page).start.cast(), PAGE, libc::MADV_DONTNEED);
        }
        true
    }
}

/// Maps a zeroed arena.
fn map_arena() -> *mut u8 {
    let access = libc::PROT_READ | libc::PROT_WRITE;
    // SAFETY: twice the size is mapped so that an aligned arena fits, and only the rest is unmapped.
    unsafe {
        let mapping = libc::mmap(
            ptr::null_mut(),
            2 * ARENA,
            access,
            libc::MAP_PRIVATE | libc::MAP_ANON,
            -1,
            0,
        );
        if mapping == libc::MAP_FAILED {
            alloc::handle_alloc_error(layout(ARENA));
        }
        let lead = mapping.addr().next_multiple_of(ARENA) - mapping.addr();
        let arena = mapping.cast::<u8>().add(lead);
        if lead > 0 {
            libc::munmap(mapping, lead);
        }
        libc::munmap(arena.add(ARENA).cast(), ARENA - lead);
        // In a virtual machine, the first touch of a huge page can stop the thread for 20 ms.
        #[cfg(target_os = "linux")]
        libc::madvise(arena.cast(), ARENA, libc::MADV_NOHUGEPAGE);
        arena
    }
}

#[cfg(test)]
mod tests {
    use rand::{RngExt, SeedableRng, rngs::SmallRng};

    use super::*;

    #[test]
    fn each_footprint_has_a_class_of_its_own_and_wastes_little() {
        let mut sizes = [0; CLASSES];
        for size in 1..=LARGEST {
            let taken = footprint(size);
            assert!(taken >= size && taken <= 8.max(size + 3).max(size + size / 16));
            assert_eq!(footprint(taken), taken);
            assert!([0, taken].contains(&std::mem::replace(&mut sizes[class(taken)], taken)));
        }
    }

    #[test]
    fn blocks_never_overlap_and_empty_pages_are_released_and_reused() {
        let mut random = SmallRng::seed_from_u64(1);
        let mut slab = Slab::new();
        let mut live: Vec<(NonNull<u8>, usize, u8)> = Vec::new();
        for allocating_share in [0.9, 0.5, 0.0, 0.9, 0.0] {
            for _ in 0..60_000 {
                if random.random_bool(allocating_share) {
                    let most = [64, LARGEST][random.random_range(0..2)];
                    let (size, fill) = (footprint(random.random_range(1..=most)), random.random());
                    let block = slab.allocate(size);
                    assert!(block.addr().get().is_multiple_of(layout(size).align()));
                    // SAFETY: the block is `size` bytes long.
                    unsafe { block.write_bytes(fill, size) };
                    live.push((block, size, fill));
                } else if !live.is_empty() {
                    let (block, size, fill) = live.swap_remove(random.random_range(0..live.len()));
                    // SAFETY: the block is live and filled, and leaves the model here.
                    unsafe {
                        assert!(
                            std::slice::from_raw_parts(block.as_ptr(), size) == vec![fill; size]
                        );
                        slab.free(block, size);
                    }
                }
            }
            assert_eq!(slab.used, live.iter().map(|(_, size, _)| size).sum::<usize>());
            while slab.release_page() {}
        }
        assert_eq!((slab.used, slab.spare_count), (0, SPARE_PAGES));
        assert!(slab.with_room.iter().all(|page| page.is_null()));
    }
}
