//! A long run of bytes, which can be read as it was at one moment while it goes on changing.
//!
//! The reader reads the run itself. Before a page that it has yet to reach is changed, the page is
//! copied aside. A run that is dropped leaves its bytes to the reader.
//! Invariant: the reader's `start` is that of the run, or of `inherited`. A run never shrinks.
#![allow(unsafe_code)]

use std::cell::{Cell, RefCell};
use std::collections::BTreeMap;
use std::ops::{Deref, Range};
use std::rc::{Rc, Weak};
use std::slice;

use crate::base::slab::Mover;

const PAGE: usize = 4096;

pub struct LongBytes {
    /// Replies that wait to be sent may share them, and then a change copies them first.
    bytes: Rc<Vec<u8>>,
    /// The run. Around it may lie the rest of the request that brought it.
    span: Range<usize>,
    reader: Weak<RefCell<Reading>>,
}

struct Reading {
    start: *const u8,
    /// What is left to read. It starts on a page, unless it is empty.
    unread: Range<usize>,
    /// By offset.
    replaced: BTreeMap<usize, Box<[u8]>>,
    inherited: Option<Rc<Vec<u8>>>,
}

impl Reading {
    fn page_at(&self, offset: usize) -> Range<usize> {
        offset..self.unread.end.min(offset + PAGE)
    }
}

impl From<Vec<u8>> for LongBytes {
    fn from(bytes: Vec<u8>) -> Self {
        Self { span: 0..bytes.len(), bytes: bytes.into(), reader: Weak::new() }
    }
}

impl Clone for LongBytes {
    fn clone(&self) -> Self {
        self.to_vec().into()
    }
}

impl Deref for LongBytes {
    type Target = [u8];

    #[inline]
    fn deref(&self) -> &[u8] {
        &self.bytes[self.span.clone()]
    }
}

thread_local! {
    static OFFERED: Cell<Option<Rc<Vec<u8>>>> = const { Cell::new(None) };
}

/// Runs `work`, during which [`LongBytes::keeping`] may share `buffer`.
pub fn offering<R>(buffer: &Rc<Vec<u8>>, work: impl FnOnce() -> R) -> R {
    let outer = OFFERED.replace(Some(buffer.clone()));
    let result = work();
    OFFERED.set(outer);
    result
}

impl LongBytes {
    /// A copy of `text`, unless it nearly fills a buffer that is on offer.
    pub fn keeping(text: &[u8]) -> Self {
        let offered = OFFERED.take();
        let shared = offered.as_ref().and_then(|buffer| {
            let start = text.as_ptr().addr().checked_sub(buffer.as_ptr().addr())?;
            let span = start..start + text.len();
            (span.end <= buffer.len() && buffer.capacity() - text.len() <= text.len() / 16)
                .then(|| Self { bytes: buffer.clone(), span, reader: Weak::new() })
        });
        OFFERED.set(offered);
        shared.unwrap_or_else(|| text.to_vec().into())
    }

    pub fn capacity(&self) -> usize {
        self.bytes.capacity()
    }

    /// Moves the bytes if that helps to empty a page, unless they are being read.
    pub fn compact(&mut self, mover: &mut Mover) {
        if let Some(bytes) =
            Rc::get_mut(&mut self.bytes).filter(|_| self.reader.strong_count() == 0)
        {
            mover.vector(bytes);
        }
    }

    pub fn shared(&self) -> &Rc<Vec<u8>> {
        &self.bytes
    }

    /// Runs `change`, which may move the bytes, on a vector that nothing else shares.
    fn reshape(&mut self, change: impl FnOnce(&mut Vec<u8>)) {
        let reader = self.reader.upgrade();
        let reading = reader.as_ref().map(|reading| reading.borrow_mut());
        change(Rc::make_mut(&mut self.bytes));
        if let Some(mut reading) = reading {
            reading.start = self.bytes[self.span.start..].as_ptr();
        }
    }

    /// Pads it with zeros to at least `len` bytes.
    #[inline]
    pub fn pad_to(&mut self, len: usize) {
        if len <= self.len() {
            return;
        }
        let (old_end, end) = (self.span.end, self.span.start + len);
        self.reshape(|bytes| {
            bytes.truncate(old_end);
            if end > bytes.capacity() {
                // Doubling would waste too much of a string that can reach 512 MB.
                bytes.reserve_exact(end + end / 8 - bytes.len());
            }
            bytes.resize(end, 0);
        });
        self.span.end = end;
    }

    #[inline]
    pub fn edit(&mut self, range: Range<usize>) -> &mut [u8] {
        assert!(range.start <= range.end && range.end <= self.len());
        if let Some(reading) = self.reader.upgrade() {
            self.copy_aside(&mut reading.borrow_mut(), &range);
        }
        if Rc::strong_count(&self.bytes) > 1 {
            self.reshape(|_| ());
        }
        let start = Rc::make_mut(&mut self.bytes).as_mut_ptr();
        // SAFETY: the range is in bounds, and the reader no longer reads any of it from here.
        // Borrowing no more than that leaves its pointer to the rest valid.
        unsafe { slice::from_raw_parts_mut(start.add(self.span.start + range.start), range.len()) }
    }

    #[cold]
    fn copy_aside(&self, reading: &mut Reading, range: &Range<usize>) {
        let first = reading.unread.start.max(range.start / PAGE * PAGE);
        for offset in (first..reading.unread.end.min(range.end)).step_by(PAGE) {
            let page = reading.page_at(offset);
            reading.replaced.entry(offset).or_insert_with(|| self[page].into());
        }
    }

    /// An earlier reader must be done with.
    pub fn freeze(&mut self) -> FrozenBytes {
        assert!(self.reader.upgrade().is_none_or(|earlier| earlier.borrow().unread.is_empty()));
        let reading = Rc::new(RefCell::new(Reading {
            start: self.bytes[self.span.start..].as_ptr(),
            unread: 0..self.len(),
            replaced: BTreeMap::new(),
            inherited: None,
        }));
        self.reader = Rc::downgrade(&reading);
        FrozenBytes(reading)
    }
}

impl Drop for LongBytes {
    fn drop(&mut self) {
        if let Some(reading) = self.reader.upgrade() {
            reading.borrow_mut().inherited = Some(self.bytes.clone());
        }
    }
}

pub struct FrozenBytes(Rc<RefCell<Reading>>);

impl FrozenBytes {
    /// How many bytes it has in all.
    pub fn count(&self) -> usize {
        self.0.borrow().unread.end
    }

    /// Appends the next page to `out`. False when there is none.
    pub fn read_page(&self, out: &mut Vec<u8>) -> bool {
        let reading = &mut *self.0.borrow_mut();
        let page = reading.page_at(reading.unread.start);
        reading.unread.start = page.end;
        match reading.replaced.remove(&page.start) {
            Some(copy) => out.extend_from_slice(&copy),
            // SAFETY: the page lies in the run, and was never lent out to be changed.
            None => out.extend_from_slice(unsafe {
                slice::from_raw_parts(reading.start.add(page.start), page.len())
            }),
        }
        !page.is_empty()
    }

    /// Stops reading, and frees up to a thousand copied pages. Returns how many.
    pub fn release_some(&mut self) -> usize {
        let reading = &mut *self.0.borrow_mut();
        reading.unread.start = reading.unread.end;
        std::iter::from_fn(|| reading.replaced.pop_first()).take(1000).count()
    }
}

#[cfg(test)]
mod tests {
    use rand::{RngExt, SeedableRng, rngs::SmallRng};

    use super::*;

    #[test]
    fn a_reader_sees_the_bytes_as_they_were() {
        let mut random = SmallRng::seed_from_u64(9);
        for _ in 0..200 {
            let mut model: Vec<u8> = vec![random.random(); random.random_range(0..10 * PAGE)];
            let (margin, len) = (random.random_range(0..200), model.len());
            let request = Rc::new([&vec![7; margin][..], &model, &vec![9; margin]].concat());
            let kept = offering(&request, || LongBytes::keeping(&request[margin..][..len]));
            assert_eq!(Rc::ptr_eq(kept.shared(), &request), 2 * margin <= len / 16);
            drop(request);
            let mut live = Some(kept);
            let (before, frozen) = (model.clone(), live.as_mut().unwrap().freeze());
            let mut read = Vec::new();
            while random.random_bool(0.7) || frozen.read_page(&mut read) {
                let Some(bytes) = &mut live else { continue };
                let start = random.random_range(0..model.len() + 100);
                let (range, fill) =
                    (start..start + random.random_range(0..2 * PAGE), random.random());
                model.resize(model.len().max(range.end), 0);
                model[range.clone()].fill(fill);
                let lent = random
                    .random_bool(0.2)
                    .then(|| (bytes.shared().clone(), bytes.shared().to_vec()));
                bytes.pad_to(range.end);
                bytes.edit(range).fill(fill);
                assert!(**bytes == model && lent.is_none_or(|(lent, copy)| *lent == copy));
                live = live.filter(|_| random.random_bool(0.97));
            }
            assert!(read == before && frozen.count() == before.len());
        }
    }
}
