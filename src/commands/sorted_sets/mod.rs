//! Sorted sets.

mod algebra;
pub(super) mod members;
mod pops;
mod ranges;

use super::items::WriteItems;
use crate::command;
use crate::engine::{Categories, Engine, Family, counted_keys, key, keys};
use crate::keyspace::{Event, Key};
use crate::resp::Reply;
use crate::resp::Result;
use crate::types::Entry;
use crate::types::sorted_set::{Scored, SortedSet};
use algebra::Operation;
use pops::End;
use ranges::By;

#[rustfmt::skip]
pub static FAMILY: Family = Family { group: "sorted-set", categories: Categories::SORTEDSET, commands: &[
    command!("zadd", -4, [WRITE DENYOOM FAST BY_MEMBER], [key(1, "RW update")], |cx, args| members::zadd(cx, args, false),
        "key [NX | XX] [GT | LT] [CH] [INCR] score member [score member ...]", "Adds members to a sorted set, or changes their scores."),
    command!("zincrby", 4, [WRITE DENYOOM FAST BY_MEMBER], [key(1, "RW access update")], |cx, args| members::zadd(cx, args, true),
        "key increment member", "Adds to a member's score."),
    command!("zrem", -3, [WRITE FAST BY_MEMBER], [key(1, "RW delete")], members::zrem,
        "key member [member ...]", "Takes members out of a sorted set."),
    command!("zcard", 2, [READONLY FAST], [key(1, "RO")], members::zcard,
        "key", "Counts the members of a sorted set."),
    command!("zscore", 3, [READONLY FAST BY_MEMBER], [key(1, "RO access")], members::zscore,
        "key member", "Returns a member's score."),
    command!("zmscore", -3, [READONLY FAST], [key(1, "RO access")], members::zmscore,
        "key member [member ...]", "Returns several members' scores, with a null for each that is missing."),
    command!("zrank", -3, [READONLY FAST BY_MEMBER], [key(1, "RO access")], |cx, args| members::zrank(cx, args, false),
        "key member [WITHSCORE]", "Returns a member's position, counting from the lowest score."),
    command!("zrevrank", -3, [READONLY FAST BY_MEMBER], [key(1, "RO access")], |cx, args| members::zrank(cx, args, true),
        "key member [WITHSCORE]", "Returns a member's position, counting from the highest score."),
    command!("zrandmember", -2, [READONLY], [key(1, "RO access")], members::zrandmember,
        "key [count [WITHSCORES]]", "Picks members of a sorted set at random.", "nondeterministic_output"),
    command!("zscan", -3, [READONLY], [key(1, "RO access")], members::zscan,
        "key cursor [MATCH pattern] [COUNT count]", "Goes through members and scores a page at a time.", "nondeterministic_output"),

    command!("zrange", -4, [READONLY], [key(1, "RO access")], |cx, args| ranges::zrange(cx, args, None),
        "key start stop [BYSCORE | BYLEX] [REV] [LIMIT offset count] [WITHSCORES]", "Returns the members between two positions, scores or names."),
    command!("zrevrange", -4, [READONLY], [key(1, "RO access")], |cx, args| ranges::zrange(cx, args, Some((By::Rank, true))),
        "key start stop [WITHSCORES]", "An older form of ZRANGE with REV."),
    command!("zrangebyscore", -4, [READONLY], [key(1, "RO access")], |cx, args| ranges::zrange(cx, args, Some((By::Score, false))),
        "key min max [WITHSCORES] [LIMIT offset count]", "An older form of ZRANGE with BYSCORE."),
    command!("zrevrangebyscore", -4, [READONLY], [key(1, "RO access")], |cx, args| ranges::zrange(cx, args, Some((By::Score, true))),
        "key max min [WITHSCORES] [LIMIT offset count]", "An older form of ZRANGE with BYSCORE and REV."),
    command!("zrangebylex", -4, [READONLY], [key(1, "RO access")], |cx, args| ranges::zrange(cx, args, Some((By::Name, false))),
        "key min max [LIMIT offset count]", "An older form of ZRANGE with BYLEX."),
    command!("zrevrangebylex", -4, [READONLY], [key(1, "RO access")], |cx, args| ranges::zrange(cx, args, Some((By::Name, true))),
        "key max min [LIMIT offset count]", "An older form of ZRANGE with BYLEX and REV."),
    command!("zrangestore", -5, [WRITE DENYOOM], [key(1, "OW update"), key(2, "RO access")], ranges::zrangestore,
        "dst src min max [BYSCORE | BYLEX] [REV] [LIMIT offset count]", "Copies a range of members to another key."),
    command!("zcount", 4, [READONLY FAST], [key(1, "RO access")], |cx, args| ranges::count(cx, args, By::Score),
        "key min max", "Counts the members between two scores."),
    command!("zlexcount", 4, [READONLY FAST], [key(1, "RO access")], |cx, args| ranges::count(cx, args, By::Name),
        "key min max", "Counts the members between two names."),
    command!("zremrangebyrank", 4, [WRITE], [key(1, "RW delete")], |cx, args| ranges::remove(cx, args, By::Rank),
        "key start stop", "Takes out the members between two positions."),
    command!("zremrangebyscore", 4, [WRITE], [key(1, "RW delete")], |cx, args| ranges::remove(cx, args, By::Score),
        "key min max", "Takes out the members between two scores."),
    command!("zremrangebylex", 4, [WRITE], [key(1, "RW delete")], |cx, args| ranges::remove(cx, args, By::Name),
        "key min max", "Takes out the members between two names."),

    command!("zpopmin", -2, [WRITE FAST], [key(1, "RW access delete")], |cx, args| pops::zpop(cx, args, End::Min),
        "key [count]", "Takes out and returns the lowest-scoring members."),
    command!("zpopmax", -2, [WRITE FAST], [key(1, "RW access delete")], |cx, args| pops::zpop(cx, args, End::Max),
        "key [count]", "Takes out and returns the highest-scoring members."),
    command!("bzpopmin", -3, [WRITE BLOCKING FAST], [keys(1, -2, 1, "RW access delete")], |cx, args| pops::bzpop(cx, args, End::Min),
        "key [key ...] timeout", "Pops the lowest-scoring member of the first key that has one, waiting if none has."),
    command!("bzpopmax", -3, [WRITE BLOCKING FAST], [keys(1, -2, 1, "RW access delete")], |cx, args| pops::bzpop(cx, args, End::Max),
        "key [key ...] timeout", "Pops the highest-scoring member of the first key that has one, waiting if none has."),
    command!("zmpop", -4, [WRITE], [counted_keys(1, "RW access delete")], |cx, args| pops::zmpop(cx, args, false),
        "numkeys key [key ...] <MIN | MAX> [COUNT count]", "Pops members from the first key that has any."),
    command!("bzmpop", -5, [WRITE BLOCKING], [counted_keys(2, "RW access delete")], |cx, args| pops::zmpop(cx, args, true),
        "timeout numkeys key [key ...] <MIN | MAX> [COUNT count]", "Pops members from the first key that has any, waiting if none has."),

    command!("zunion", -3, [READONLY], [counted_keys(1, "RO access")], |cx, args| algebra::show(cx, args, Operation::Union),
        "numkeys key [key ...] [WEIGHTS weight [weight ...]] [AGGREGATE <SUM | MIN | MAX | COUNT>] [WITHSCORES]",
        "Returns the members that are in any of the keys, with their scores combined."),
    command!("zinter", -3, [READONLY], [counted_keys(1, "RO access")], |cx, args| algebra::show(cx, args, Operation::Intersection),
        "numkeys key [key ...] [WEIGHTS weight [weight ...]] [AGGREGATE <SUM | MIN | MAX | COUNT>] [WITHSCORES]",
        "Returns the members that are in all of the keys, with their scores combined."),
    command!("zdiff", -3, [READONLY], [counted_keys(1, "RO access")], |cx, args| algebra::show(cx, args, Operation::Difference),
        "numkeys key [key ...] [WITHSCORES]", "Returns the members that only the first key has."),
    command!("zunionstore", -4, [WRITE DENYOOM], [key(1, "OW update"), counted_keys(2, "RO access")], |cx, args| algebra::keep(cx, args, Operation::Union),
        "destination numkeys key [key ...] [WEIGHTS weight [weight ...]] [AGGREGATE <SUM | MIN | MAX | COUNT>]", "Stores what ZUNION would return."),
    command!("zinterstore", -4, [WRITE DENYOOM], [key(1, "OW update"), counted_keys(2, "RO access")], |cx, args| algebra::keep(cx, args, Operation::Intersection),
        "destination numkeys key [key ...] [WEIGHTS weight [weight ...]] [AGGREGATE <SUM | MIN | MAX | COUNT>]", "Stores what ZINTER would return."),
    command!("zdiffstore", -4, [WRITE DENYOOM], [key(1, "OW update"), counted_keys(2, "RO access")], |cx, args| algebra::keep(cx, args, Operation::Difference),
        "destination numkeys key [key ...]", "Stores what ZDIFF would return."),
    command!("zintercard", -3, [READONLY], [counted_keys(1, "RO access")], algebra::zintercard,
        "numkeys key [key ...] [LIMIT limit]", "Counts the members that are in all of the keys."),
]};

/// How a list of members is laid out in a reply.
#[derive(Clone, Copy, PartialEq)]
enum Layout {
    Names,
    /// Names and scores in turn.
    Flat,
    Pairs,
}

impl Layout {
    fn of(reply: &Reply, with_scores: bool) -> Self {
        match (with_scores, reply.is_resp3()) {
            (false, _) => Self::Names,
            (true, false) => Self::Flat,
            (true, true) => Self::Pairs,
        }
    }

    fn start(self, reply: &mut Reply, len: usize) {
        reply.array(if self == Self::Flat { 2 * len } else { len });
    }

    #[inline]
    fn member(self, reply: &mut Reply, member: Scored) {
        if self == Self::Pairs {
            reply.array(2);
        }
        reply.item(member.name);
        if self != Self::Names {
            reply.double(member.score);
        }
    }

    #[inline]
    fn list<'a>(self, reply: &mut Reply, len: usize, members: impl Iterator<Item = Scored<'a>>) {
        self.start(reply, len);
        members.for_each(|member| self.member(reply, member));
    }
}

/// A sorted set that is made while its sources are borrowed, and stored once they no longer are.
pub(super) struct Product<'a> {
    key: Key<'a>,
    entry: Option<Entry>,
    len: usize,
}

impl<'a> Product<'a> {
    /// `members` are in order.
    pub fn new(cx: &Engine, key: Key<'a>, members: &[Scored]) -> Result<Self> {
        cx.afford_members(members.iter().map(|member| member.name))?;
        let entry =
            (!members.is_empty()).then(|| SortedSet::entry(key.bytes, members, &cx.db.limits));
        Ok(Self { key, entry, len: members.len() })
    }

    /// Replies with its size.
    pub fn store(self, cx: &mut Engine, event: &'static str) {
        cx.db.store(self.key, self.entry, Event::sorted_set(event));
        cx.reply.count(self.len);
    }
}
