//! Reading a value in any format.

use super::build::{Builder, Field, extend_hash, extend_list, extend_set, extend_sorted_set};
use super::reader::{StringHead, parse_double};
use super::source::{Inlined, Run, Source};
use super::{
    Blob, Error, Format, Reader, Result, bloom, intset, listpack, require, stream, ziplist, zipmap,
};
use crate::base::clock::Millis;
use crate::collections::packed::Item;
use crate::types::sorted_set::Scored;
use crate::types::stream::Stream;
use crate::types::string::Text;
use crate::types::{Edit, Entry, Type};

/// The two kinds of node in a list of listpacks.
const LONE_ITEM: u64 = 1;
const LISTPACK: u64 = 2;

/// The elements of a ziplist, a listpack or the like.
pub(super) trait Items<'a>: Iterator<Item = Result<Item<'a>>> + Sized {
    /// The next, which must be there.
    #[inline]
    fn item(&mut self) -> Result<Item<'a>> {
        self.next().unwrap_or(Err(Error::Corrupt("a container ends too soon")))
    }

    #[inline]
    fn integer(&mut self) -> Result<i64> {
        match self.item()?.canonical() {
            Item::Integer(number) => Ok(number),
            Item::Bytes(_) => Err(Error::Corrupt("a string in place of an integer")),
        }
    }

    #[inline]
    fn canonical(self) -> impl Iterator<Item = Result<Item<'a>>> {
        self.map(|item| item.map(Item::canonical))
    }

    /// Groups of items: a name, and what `finish` takes after it.
    #[inline]
    fn rows<T>(
        mut self,
        finish: impl Fn(Item<'a>, &mut Self) -> Result<T>,
    ) -> impl Iterator<Item = Result<T>> {
        Inlined(
            #[inline(always)]
            move || Some(self.next()?.and_then(|name| finish(name.canonical(), &mut self))),
        )
    }

    #[inline]
    fn scored(self) -> impl Iterator<Item = Result<Scored<'a>>> {
        self.rows(|name, rest| scored(name, parse_double(rest.item()?)?))
    }

    #[inline]
    fn fields(self) -> impl Iterator<Item = Result<Field<'a>>> {
        self.rows(|name, rest| Ok((name, rest.item()?.canonical(), None)))
    }

    fn timed_fields(self) -> impl Iterator<Item = Result<Field<'a>>> {
        self.rows(|name, rest| Ok((name, rest.item()?.canonical(), deadline(rest.integer()?, 0)?)))
    }
}

impl<'a, I: Iterator<Item = Result<Item<'a>>>> Items<'a> for I {}

/// Reads a value into an entry. Fields that are past their deadlines are kept, for the keyspace to
/// expire, so that the result does not depend on the time.
#[inline]
pub fn read_value(input: &mut impl Source, format: Format, build: Builder) -> Result<Entry> {
    if format != Format::String {
        return read_collection(input, format, build);
    }
    let whole = input.read(|input| {
        Ok(match input.string_head()? {
            head @ StringHead::Plain(len) if len > input.rest().len() => Err(head),
            head => Ok(match input.string_from(head)? {
                Blob::Inflated(text) => Text::owning_entry(build.key, build.deadline, text),
                plain => plain.with_text(|text| Text::entry(build.key, build.deadline, text)),
            }),
        })
    })?;
    whole.or_else(|head| {
        let text = input.long_text(head)?;
        Ok(Text::owning_entry(build.key, build.deadline, text))
    })
}

#[inline(never)]
fn read_collection(input: &mut impl Source, format: Format, build: Builder) -> Result<Entry> {
    match format {
        Format::String => unreachable!("a string is no collection"),
        Format::List => counted(input, build, |list, _, run| extend_list(list, run.items())),
        Format::ListZiplist => packed(input, build, |list, bytes| {
            extend_list(list, ziplist::items(bytes)?.canonical())
        }),
        Format::ListOfZiplists => build.entry(|list| {
            input.each(|input| {
                container(input, |bytes| extend_list(list, ziplist::items(bytes)?.canonical()))
            })
        }),
        Format::ListOfListpacks => build.entry(|list| {
            input.each(|input| match input.length()? {
                LONE_ITEM => extend_list(list, std::iter::once(Ok(input.string()?.item()))),
                LISTPACK => {
                    container(input, |bytes| extend_list(list, listpack::items(bytes)?.canonical()))
                }
                _ => Err(Error::Corrupt("unknown kind of list node")),
            })
        }),

        Format::Set => counted(input, build, |set, len, run| extend_set(set, len, run.items())),
        Format::SetIntset => {
            packed(input, build, |set, bytes| extend_set(set, 0, intset::items(bytes)?.canonical()))
        }
        Format::SetListpack => packed(input, build, |set, bytes| {
            extend_set(set, 0, listpack::items(bytes)?.canonical())
        }),

        Format::SortedSet => counted(input, build, |set, len, run| {
            extend_sorted_set(
                set,
                len,
                run.of(
                    #[inline(always)]
                    |run| scored(run.item()?, run.input.double()?),
                ),
            )
        }),
        Format::SortedSetTextScores => counted(input, build, |set, len, run| {
            extend_sorted_set(set, len, run.of(|run| scored(run.item()?, run.input.text_double()?)))
        }),
        Format::SortedSetZiplist => packed(input, build, |set, bytes| {
            extend_sorted_set(set, 0, ziplist::items(bytes)?.scored())
        }),
        Format::SortedSetListpack => packed(input, build, |set, bytes| {
            extend_sorted_set(set, 0, listpack::items(bytes)?.scored())
        }),

        Format::Hash => counted(input, build, |hash, len, run| {
            extend_hash(
                hash,
                len,
                run.of(
                    #[inline(always)]
                    |run| Ok((run.item()?, run.item()?, None)),
                ),
            )
        }),
        Format::HashZipmap => {
            packed(input, build, |hash, bytes| extend_hash(hash, 0, zipmap::items(bytes)?.fields()))
        }
        Format::HashZiplist => packed(input, build, |hash, bytes| {
            extend_hash(hash, 0, ziplist::items(bytes)?.fields())
        }),
        Format::HashListpack => packed(input, build, |hash, bytes| {
            extend_hash(hash, 0, listpack::items(bytes)?.fields())
        }),
        Format::TimedHash | Format::DraftTimedHash => {
            // Deadlines count from the earliest, which has the number one.
            let is_stated = format == Format::TimedHash;
            let earliest = if is_stated { input.read(|input| input.signed(8))? } else { 1 };
            counted(input, build, |hash, len, run| {
                let fields = run.of(|run| {
                    let deadline = match run.input.length()? {
                        0 => None,
                        number => deadline(earliest.saturating_add_unsigned(number - 1), -1)?,
                    };
                    Ok((run.item()?, run.item()?, deadline))
                });
                extend_hash(hash, len, fields)
            })
        }
        Format::TimedHashListpack | Format::DraftTimedHashListpack => {
            if format == Format::TimedHashListpack {
                // The earliest deadline, which the fields tell as well.
                input.read(|input| input.signed(8))?;
            }
            packed(input, build, |hash, bytes| {
                extend_hash(hash, 0, listpack::items(bytes)?.timed_fields())
            })
        }
        Format::ValkeyTimedHash => counted(input, build, |hash, len, run| {
            let fields =
                run.of(|run| Ok((run.item()?, run.item()?, deadline(run.input.signed(8)?, -1)?)));
            extend_hash(hash, len, fields)
        }),

        Format::Stream(revision) => build.entry(|edit: &mut Edit<Stream>| {
            edit.apply(|stream| stream::read(input, revision, stream, build.limits.stream_chunk))
        }),
        Format::Module => build.entry(|filter| bloom::read(input, filter)),
    }
}

/// A value that is a count and its elements. `extend` is told how many to expect in all.
#[inline]
fn counted<T: Type>(
    input: &mut impl Source,
    build: Builder,
    mut extend: impl FnMut(&mut Edit<T>, usize, Run) -> Result<()>,
) -> Result<Entry> {
    let count = input.number()?;
    let expected = input.believable(count);
    build.entry(|value| input.runs(count, |run| extend(value, expected, run)))
}

/// A value that is one string with its elements inside.
#[inline]
fn packed<T: Type>(
    input: &mut impl Source,
    build: Builder,
    fill: impl FnOnce(&mut Edit<T>, &[u8]) -> Result<()>,
) -> Result<Entry> {
    build.entry(|value| input.read(|input| container(input, |bytes| fill(value, bytes))))
}

/// Reads a string that has elements inside it.
#[inline]
pub(super) fn container<R>(input: &mut Reader, read: impl FnOnce(&[u8]) -> Result<R>) -> Result<R> {
    input.string()?.with_text(read)
}

#[inline(always)]
fn scored(name: Item, score: f64) -> Result<Scored> {
    require(!score.is_nan(), "a score is not a number")?;
    Ok(Scored { name, score })
}

/// A field's deadline, in a format where `none` stands for no deadline.
fn deadline(time: Millis, none: Millis) -> Result<Option<Millis>> {
    match time {
        _ if time == none => Ok(None),
        0.. => Ok(Some(time)),
        _ => Err(Error::Corrupt("a deadline is negative")),
    }
}
