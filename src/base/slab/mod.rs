//! The allocator for stored data.
//!
//! General allocators round small blocks up to 16 bytes, which would waste a fifth of a small key.
//! This one steps by 4 bytes, keeps no header and takes no lock.
//!
//! Invariants: an arena is aligned to its size, and its first page holds the descriptors of the
//! others, so an address leads to its descriptor. A page serves one size class, and is on that
//! class's list, or on that of the pages being drained, exactly while it has both a block in use and
//! a block to give. Each thread has its own slab, and a block is freed by the thread that allocated it.
#![allow(unsafe_code)]

mod compaction;

use std::alloc::{self, Layout};
use std::cell::UnsafeCell;
use std::ptr::{self, NonNull};

pub use compaction::{Mover, STEP, begin_pass, reopen_some};

const PAGE: usize = 64 << 10;
const ARENA: usize = 8 << 20;
/// Those after the first.
const ARENA_PAGES: usize = ARENA / PAGE - 1;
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

/// Bytes of this thread's resident pages that are in no block.
pub fn waste() -> usize {
    with_slab(|slab| ((slab.open_count + slab.spare_count) * PAGE).saturating_sub(slab.used))
}

/// Bytes of this thread's arenas in pages that hold no block.
pub fn idle() -> usize {
    with_slab(|slab| (slab.mapped_count - slab.open_count) * PAGE)
}

/// Gives back every empty page, and the addresses of the arenas that have no other.
pub fn unmap_empty_arenas() {
    with_slab(Slab::unmap_empty_arenas);
}

/// Gives one empty page back to the system. False when there is none to give.
pub fn release_page() -> bool {
    with_slab(|slab| slab.spare_count > SPARE_PAGES && slab.release_page())
}

struct Page {
    start: *mut u8,
    previous: *mut Page,
    next: *mut Page,
    /// Offset of the block to give next. Below `untouched`, a free block holds the offset after it.
    free: u32,
    untouched: u32,
    blocks_in_use: u16,
    class: u8,
    is_draining: bool,
    /// The last pass of compaction that decided whether to drain it.
    judged_in: u32,
}

impl Page {
    /// # Safety
    /// `page` is a descriptor that is on no list.
    #[inline]
    unsafe fn link(page: *mut Self, list: &mut *mut Self) {
        let next = std::mem::replace(list, page);
        // SAFETY: lists hold only the descriptors of mapped arenas.
        unsafe {
            ((*page).previous, (*page).next) = (ptr::null_mut(), next);
            if !next.is_null() {
                (*next).previous = page;
            }
        }
    }

    /// # Safety
    /// `page` is on `list`.
    #[inline]
    unsafe fn unlink(page: *mut Self, list: &mut *mut Self) {
        // SAFETY: as in `link`.
        unsafe {
            let (previous, next) = ((*page).previous, (*page).next);
            if previous.is_null() {
                *list = next;
            } else {
                (*previous).next = next;
            }
            if !next.is_null() {
                (*next).previous = previous;
            }
        }
    }
}

#[derive(Clone, Copy)]
struct Class {
    with_room: *mut Page,
    /// Its blocks in use, and its pages but for those being drained.
    blocks: usize,
    pages: usize,
}

const _: () = assert!(size_of::<[Page; ARENA / PAGE]>() <= PAGE);

struct Slab {
    classes: [Class; CLASSES],
    draining: *mut Page,
    pass: u32,
    /// Empty pages, linked by `next`: those still resident, and those given back.
    spare: *mut Page,
    released: *mut Page,
    spare_count: usize,
    /// Pages that hold a block, and pages in all.
    open_count: usize,
    mapped_count: usize,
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
            classes: [Class { with_room: ptr::null_mut(), blocks: 0, pages: 0 }; CLASSES],
            draining: ptr::null_mut(),
            pass: 0,
            spare: ptr::null_mut(),
            released: ptr::null_mut(),
            spare_count: 0,
            open_count: 0,
            mapped_count: 0,
            frontier: ptr::null_mut(),
            used: 0,
        }
    }

    #[inline]
    fn allocate(&mut self, size: usize) -> NonNull<u8> {
        let mut page = self.classes[class(size)].with_room;
        if page.is_null() {
            page = self.open_page(size);
        }
        self.used += size;
        self.classes[class(size)].blocks += 1;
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
                Page::unlink(page, &mut self.classes[class(size)].with_room);
            }
            NonNull::new_unchecked(block)
        }
    }

    /// # Safety
    /// `block` is in use, and came from this slab with this `size`.
    #[inline]
    unsafe fn free(&mut self, block: NonNull<u8>, size: usize) {
        self.used -= size;
        self.classes[class(size)].blocks -= 1;
        // SAFETY: the block lies in an arena, is aligned to 4 bytes, and is ours to write.
        unsafe {
            let page = Self::page_of(block.as_ptr());
            if (*page).free as usize + size > PAGE {
                Page::link(page, &mut self.classes[class(size)].with_room);
            }
            block.cast::<u32>().write((*page).free);
            (*page).free = (block.addr().get() % PAGE) as u32;
            (*page).blocks_in_use -= 1;
            if (*page).blocks_in_use == 0 {
                self.close_page(page);
            }
        }
    }

    fn page_of(address: *mut u8) -> *mut Page {
        let arena = address.map_addr(|address| address & !(ARENA - 1));
        arena.cast::<Page>().wrapping_add(address.addr() % ARENA / PAGE)
    }

    /// # Safety
    /// `page` has just lost its last block.
    #[cold]
    unsafe fn close_page(&mut self, page: *mut Page) {
        // SAFETY: the page had a block in use and one to give, so it is on one of these lists.
        unsafe {
            if std::mem::take(&mut (*page).is_draining) {
                Page::unlink(page, &mut self.draining);
            } else {
                let class = &mut self.classes[usize::from((*page).class)];
                Page::unlink(page, &mut class.with_room);
                class.pages -= 1;
            }
            (*page).next = std::mem::replace(&mut self.spare, page);
        }
        self.spare_count += 1;
        self.open_count -= 1;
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
                    self.mapped_count += ARENA_PAGES;
                }
                page = Self::page_of(self.frontier);
                (*page).start = self.frontier;
                self.frontier = self.frontier.add(PAGE);
            }
            ((*page).free, (*page).untouched) = (0, 0);
            // A running pass may already have gone by the owners of its blocks.
            ((*page).class, (*page).judged_in) = (class(size) as u8, self.pass);
            self.classes[class(size)].pages += 1;
            self.open_count += 1;
            Page::link(page, &mut self.classes[class(size)].with_room);
            page
        }
    }

    fn release_page(&mut self) -> bool {
        if self.spare.is_null() {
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

    fn unmap_empty_arenas(&mut self) {
        while self.release_page() {}
        let first = NonNull::new(std::mem::take(&mut self.released));
        // SAFETY: the list holds descriptors. An arena is unmapped only if all its pages were on it.
        unsafe {
            let mut pages = Vec::from_iter(std::iter::successors(first, |page| {
                NonNull::new(page.as_ref().next)
            }));
            pages.sort_unstable();
            for pages in pages.chunk_by(|a, b| a.addr().get() / ARENA == b.addr().get() / ARENA) {
                if pages.len() == ARENA_PAGES {
                    libc::munmap(pages[0].as_ptr().sub(1).cast(), ARENA);
                    self.mapped_count -= ARENA_PAGES;
                    continue;
                }
                for page in pages.iter().map(|page| page.as_ptr()) {
                    (*page).next = std::mem::replace(&mut self.released, page);
                }
            }
        }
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
mod tests;
