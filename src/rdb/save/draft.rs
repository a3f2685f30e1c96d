//! Big values, read a piece at a time into drafts. A draft is RDB without the work of compression,
//! so making one is little more than a copy, and another thread can finish it.

use std::cell::{RefCell, RefMut};
use std::future::poll_fn;
use std::pin::Pin;
use std::rc::Rc;
use std::task::{Context, Poll, Waker};

use super::write_head;
use crate::base::clock::Millis;
use crate::collections::deque::End;
use crate::collections::long_bytes::FrozenBytes;
use crate::collections::packed::Item;
use crate::collections::table::Key;
use crate::rdb::writer::{Compression, Gap, Gaps};
use crate::rdb::{Format, Writer, bloom, encode, stream};
use crate::types::{FrozenValue, Use};

/// A compressed string starts with its length, so it must be copied whole.
const LONGEST_COMPRESSED: usize = 1 << 20;

#[derive(Default)]
pub struct Draft {
    pub bytes: Vec<u8>,
    pub(super) gaps: Gaps,
}

/// Adds one value at a time to a draft, which may be taken away between any two pieces.
pub struct Drafter {
    is_for_valkey: bool,
    pen: Pen,
    open: Option<(Rc<FrozenValue>, Writing)>,
}

/// A future only so that its loops can stop and go on. Nothing ever waits to wake it.
type Writing = Pin<Box<dyn Future<Output = ()>>>;

impl Drafter {
    pub fn new(is_for_valkey: bool) -> Self {
        Self { is_for_valkey, pen: Pen::default(), open: None }
    }

    pub fn is_open(&self) -> bool {
        self.open.is_some()
    }

    pub fn draft(&self) -> RefMut<'_, Draft> {
        self.pen.0.borrow_mut()
    }

    pub fn open(
        &mut self,
        database: usize,
        key: &[u8],
        deadline: Option<Millis>,
        usage: Option<Use>,
        value: FrozenValue,
    ) {
        assert!(!self.is_open());
        let offset = self.draft().bytes.len();
        self.draft().gaps.push((offset, Gap::Select(database)));
        let format = format_of(&value).for_reader(self.is_for_valkey);
        self.pen.write(|out| write_head(out, key, deadline, usage, format));
        let (pen, value) = (self.pen.clone(), Rc::new(value));
        self.open = Some((value.clone(), Box::pin(async move { pen.value(&value, format).await })));
    }

    /// Adds a few kilobytes of the open value, and gives it back if that was the last of it.
    pub fn advance(&mut self) -> Option<FrozenValue> {
        let (_, writing) = self.open.as_mut()?;
        let is_whole = writing.as_mut().poll(&mut Context::from_waker(Waker::noop())).is_ready();
        if is_whole { self.close() } else { None }
    }

    /// Gives back the open value, however far it was read.
    pub fn close(&mut self) -> Option<FrozenValue> {
        let (value, writing) = self.open.take()?;
        drop(writing);
        Rc::into_inner(value)
    }
}

fn format_of(value: &FrozenValue) -> Format {
    match value {
        FrozenValue::Text(_) => Format::String,
        FrozenValue::List(_) => Format::List,
        FrozenValue::Set(_) => Format::Set,
        FrozenValue::SortedSet(_) => Format::SortedSet,
        FrozenValue::Hash(_, None) => Format::Hash,
        FrozenValue::Hash(_, Some(_)) => Format::TimedHash,
        FrozenValue::Stream(_) => Format::Stream(3),
        FrozenValue::Bloom(_) => Format::Module,
    }
}

#[derive(Clone, Default)]
struct Pen(Rc<RefCell<Draft>>);

impl Pen {
    fn write<R>(&self, write: impl FnOnce(&mut Writer) -> R) -> R {
        let Draft { bytes, gaps } = &mut *self.0.borrow_mut();
        write(&mut Writer::with(bytes, Compression::Later(gaps)))
    }

    /// Calls `write` until it gives false, with a stop after each call.
    async fn pieces(&self, mut write: impl FnMut(&mut Writer) -> bool) {
        poll_fn(|_| if self.write(&mut write) { Poll::Pending } else { Poll::Ready(()) }).await;
    }

    async fn value(&self, value: &FrozenValue, format: Format) {
        match value {
            FrozenValue::Text(bytes) => self.string(bytes).await,
            FrozenValue::List(list) => {
                self.write(|out| out.count(list.len()));
                let mut rows = list.rows();
                self.pieces(|out| {
                    let Some(mut row) = rows.next() else { return false };
                    std::iter::from_fn(|| row.pop(End::Front)).for_each(|item| out.item(item));
                    true
                })
                .await;
            }
            FrozenValue::Set(members) => {
                self.write(|out| out.count(members.count()));
                self.pieces(|out| members.visit_piece(|member| out.string(member.key()))).await;
            }
            FrozenValue::SortedSet(members) => {
                self.write(|out| out.count(members.count()));
                self.pieces(|out| {
                    members.visit_piece(|member| {
                        encode::member(out, (member.key(), member.head()).into())
                    })
                })
                .await;
            }
            FrozenValue::Hash(fields, deadlines) => {
                let earliest = deadlines.as_ref().map(|&(earliest, _)| earliest);
                let timing = encode::Timing::of(format, earliest);
                self.write(|out| encode::hash_head(out, timing, fields.count()));
                self.pieces(|out| {
                    fields.visit_piece(|field| {
                        let deadline = deadlines.as_ref().and_then(|(_, all)| {
                            all.find(Key::new(field.key()), |time| time.head() as Millis)
                        });
                        let pair = (Item::Bytes(field.key()), Item::Bytes(field.value()));
                        encode::field(out, timing, pair, deadline);
                    })
                })
                .await;
            }
            FrozenValue::Stream(stream) => {
                let (mut parts, mut scratch) = (stream::parts(stream), Vec::new());
                self.pieces(|out| parts.next().map(|part| part.write(out, &mut scratch)).is_some())
                    .await;
            }
            FrozenValue::Bloom(filter) => {
                self.write(|out| bloom::write_head(out, filter.expansion, filter.layers.len()));
                for layer in &filter.layers {
                    self.write(|out| bloom::write_layer_head(out, layer));
                    self.string(&layer.bits).await;
                }
                self.write(bloom::write_end);
            }
        }
    }

    async fn string(&self, bytes: &FrozenBytes) {
        if bytes.count() <= LONGEST_COMPRESSED {
            let Draft { bytes: out, gaps } = &mut *self.0.borrow_mut();
            gaps.push((out.len(), Gap::String(bytes.count())));
            while bytes.read_page(out) {}
        } else {
            self.write(|out| out.count(bytes.count()));
            self.pieces(|out| bytes.read_page(out.bytes)).await;
        }
    }
}
