//! Emptying sparse pages, so that they can be given back.
//!
//! A block does not know its owner. So a pass walks all stored data and shows each block to a
//! [`Mover`]. A page is judged when the first of its blocks is shown: if the other pages of its
//! class can hold all the class's blocks, it is drained. It then gives out no more blocks, and each
//! one that is shown moves out. A pass thus copies no more bytes than it frees.

use std::ptr::{self, NonNull};

use super::{LARGEST, PAGE, Page, Slab, allocate, class, footprint, free, with_slab};
use crate::base::memory;

/// Blocks that one step looks at: some ten microseconds' worth.
pub const STEP: usize = 512;
/// Copying this many bytes counts as looking at one block.
const BYTES_PER_BLOCK: usize = 32;

/// Starts a pass, in which every page is judged anew.
pub fn begin_pass() {
    with_slab(|slab| slab.pass = slab.pass.wrapping_add(1));
}

/// After a pass, lets a few of the pages that it could not empty give out blocks again. False when
/// none is left.
pub fn reopen_some() -> bool {
    with_slab(|slab| (0..STEP).all(|_| slab.reopen_page()))
}

/// One step of a pass.
#[derive(Default)]
pub struct Mover {
    work: usize,
    pub moved: u64,
}

impl Mover {
    /// Whether the step has done enough.
    #[inline]
    pub fn is_spent(&self) -> bool {
        self.work >= STEP
    }

    /// Counts work other than looking at a block, in the same unit.
    #[inline]
    pub fn spend(&mut self, blocks: usize) {
        self.work += blocks;
    }

    #[inline]
    fn count(&mut self, size: usize, moves: bool) -> bool {
        self.work += 1 + if moves { 1 + size / BYTES_PER_BLOCK } else { 0 };
        self.moved += u64::from(moves);
        moves
    }

    /// Whether a block of the slab should move.
    ///
    /// # Safety
    /// `block` is in use, and came from `allocate` on this thread for this size.
    #[inline]
    pub unsafe fn wants_block(&mut self, block: NonNull<u8>, size: usize) -> bool {
        let size = footprint(size);
        let moves = if cfg!(sanitizer) || size > LARGEST {
            memory::is_in_sparse_page(block.as_ptr())
        } else {
            // SAFETY: the caller's promise.
            with_slab(|slab| unsafe { slab.is_draining(block, size) })
        };
        self.count(size, moves)
    }

    /// Where a block of the slab is from now on.
    ///
    /// # Safety
    /// As for `wants_block`, and the old address is not used again.
    #[inline]
    pub unsafe fn block(&mut self, block: NonNull<u8>, size: usize) -> NonNull<u8> {
        // SAFETY: the caller's promise. Both blocks have at least `size` bytes.
        unsafe {
            if !self.wants_block(block, size) {
                return block;
            }
            let new = allocate(size);
            new.copy_from_nonoverlapping(block, size);
            free(block, size);
            new
        }
    }

    /// Whether a value that has an allocation of the global allocator to itself should move.
    #[inline]
    pub fn wants<T: ?Sized>(&mut self, value: &T) -> bool {
        self.count(size_of_val(value), memory::is_in_sparse_page(ptr::from_ref(value).cast()))
    }

    pub fn vector<T>(&mut self, vector: &mut Vec<T>) {
        if !vector.is_empty() && self.wants(&vector[..]) {
            let mut new = Vec::with_capacity(vector.capacity());
            new.append(vector);
            *vector = new;
        }
    }
}

impl Slab {
    /// # Safety
    /// `block` is in use, and came from this slab with this `size`.
    #[inline]
    unsafe fn is_draining(&mut self, block: NonNull<u8>, size: usize) -> bool {
        let page = Self::page_of(block.as_ptr());
        // SAFETY: the block lies in an arena, and a page with room is on its class's list.
        unsafe {
            if (*page).judged_in != self.pass {
                (*page).judged_in = self.pass;
                let class = &mut self.classes[class(size)];
                // The first on the list may hold blocks that this pass has already moved there.
                if !(*page).is_draining
                    && (*page).free as usize + size <= PAGE
                    && page != class.with_room
                    && (class.pages - 1) * (PAGE / size) >= class.blocks
                {
                    class.pages -= 1;
                    Page::unlink(page, &mut class.with_room);
                    Page::link(page, &mut self.draining);
                    (*page).is_draining = true;
                }
            }
            (*page).is_draining
        }
    }

    fn reopen_page(&mut self) -> bool {
        let page = self.draining;
        if page.is_null() {
            return false;
        }
        // SAFETY: the page is on the list of those that are draining, and so has room.
        unsafe {
            let class = &mut self.classes[usize::from((*page).class)];
            Page::unlink(page, &mut self.draining);
            Page::link(page, &mut class.with_room);
            (*page).is_draining = false;
            class.pages += 1;
        }
        true
    }
}
