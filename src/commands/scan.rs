//! What SCAN, HSCAN, SSCAN and ZSCAN share: their options and the shape of their reply.

use crate::base::glob::Glob;
use crate::engine::Args;
use crate::resp::{Error, Reply, Result};

pub fn cursor(args: &mut Args) -> Result<u64> {
    let text = str::from_utf8(args.bytes()?).ok();
    text.and_then(|text| text.trim_ascii_start().parse().ok())
        .ok_or_else(|| Error::new("invalid cursor"))
}

pub struct Options<'a> {
    pattern: Option<Glob<'a>>,
    pub count: usize,
    /// Only SCAN takes it.
    pub type_name: Option<&'a [u8]>,
    /// Only HSCAN takes it.
    pub no_values: bool,
}

impl<'a> Options<'a> {
    pub fn parse(args: &mut Args<'a>) -> Result<Self> {
        let mut options = Self { pattern: None, count: 10, type_name: None, no_values: false };
        while !args.is_empty() {
            if args.keyword("COUNT") {
                let count = usize::try_from(args.integer()?).ok().filter(|&count| count > 0);
                options.count = count.ok_or(Error::Syntax)?;
            } else if args.keyword("MATCH") {
                options.pattern =
                    Some(args.bytes()?).filter(|&pattern| pattern != b"*").map(Glob::new);
            } else if args.command.name == "scan" && args.keyword("TYPE") {
                options.type_name = Some(args.bytes()?);
            } else if args.keyword("NOVALUES") {
                if args.command.name != "hscan" {
                    return Err(Error::new("NOVALUES option can only be used in HSCAN"));
                }
                options.no_values = true;
            } else {
                return Err(Error::Syntax);
            }
        }
        Ok(options)
    }

    #[inline]
    pub fn matches(&self, name: &[u8]) -> bool {
        self.pattern.as_ref().is_none_or(|pattern| pattern.matches(name))
    }
}

/// Replies with a page. `write` writes its strings, and returns the next cursor and their number.
pub fn reply_page(reply: &mut Reply, write: impl FnOnce(&mut Reply) -> (u64, usize)) {
    let start = reply.mark();
    let (cursor, len) = write(reply);
    reply.insert(start, |reply| {
        reply.array(2);
        reply.bulk_integer(cursor);
        reply.array(len);
    });
}
