//! A box in the slab, which keeps nodes aligned to cache lines and on huge pages.
#![allow(unsafe_code)]

use std::ops::{Deref, DerefMut};
use std::ptr::NonNull;

use crate::base::slab::{self, Mover};

/// Unlike a `Box`, it lets copies of its address be used between borrows.
pub struct Boxed<T>(NonNull<T>);

impl<T> Boxed<T> {
    pub const FOOTPRINT: usize = slab::footprint(size_of::<T>());

    pub fn new(value: T) -> Self {
        const { assert!(align_of::<T>() <= 64 && Self::FOOTPRINT.is_multiple_of(align_of::<T>())) };
        let block = slab::allocate(size_of::<T>()).cast();
        // SAFETY: the block is big enough, and aligned as its footprint is.
        unsafe { block.write(value) };
        Self(block)
    }

    /// Moves the value if that helps to empty a page, after which copies of its address are wrong.
    pub fn compact(&mut self, mover: &mut Mover) {
        // SAFETY: `new` allocated this size, and any value can be moved by copying its bytes.
        self.0 = unsafe { mover.block(self.0.cast(), size_of::<T>()) }.cast();
    }

    #[inline]
    pub fn address(&self) -> NonNull<T> {
        self.0
    }
}

impl<T> Deref for Boxed<T> {
    type Target = T;

    #[inline]
    fn deref(&self) -> &T {
        // SAFETY: the box owns the value.
        unsafe { self.0.as_ref() }
    }
}

impl<T> DerefMut for Boxed<T> {
    #[inline]
    fn deref_mut(&mut self) -> &mut T {
        // SAFETY: the box owns the value, and is borrowed exclusively.
        unsafe { self.0.as_mut() }
    }
}

impl<T> Drop for Boxed<T> {
    fn drop(&mut self) {
        // SAFETY: `new` allocated this size, and a box cannot leave its thread.
        unsafe {
            self.0.drop_in_place();
            slab::free(self.0.cast(), size_of::<T>());
        }
    }
}
