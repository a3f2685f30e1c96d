//! GEOSEARCH, GEORADIUS and their relatives, which differ only in how they spell one query.

use super::{place_of, reply_distance, reply_place, take_place, take_unit};
use crate::base::float;
use crate::commands::items::WriteItems;
use crate::commands::sorted_sets::Product;
use crate::engine::{Args, Engine, Flags, Workroom};
use crate::keyspace::Key;
use crate::resp::{Error, Reply, Result};
use crate::types::geo::{Area, Place, Shape};
use crate::types::sorted_set::{Ranking, Scored, SortedSet, algebra};

#[derive(Clone, Copy, PartialEq)]
pub enum Origin {
    Place,
    Member,
}

#[derive(Clone, Copy, PartialEq)]
enum Order {
    NearestFirst,
    FarthestFirst,
}

#[derive(Default)]
struct Query<'a> {
    center: Place,
    /// With the meters in the unit that it was given in.
    shape: Option<(Shape, f64)>,
    order: Option<Order>,
    count: Option<usize>,
    /// Stop at the first `count` that are found.
    any: bool,
    with_distance: bool,
    with_score: bool,
    with_place: bool,
    target: Option<Key<'a>>,
    stores_distance: bool,
}

/// A member that was found, and its distance in the query's unit.
type Hit<'a> = (Scored<'a>, f64);

fn take_length(args: &mut Args, name: &str) -> Result<f64> {
    float::parse(args.bytes()?).ok_or_else(|| Error::new(format!("need numeric {name}")))
}

impl Query<'_> {
    /// No member is looked for in a missing key, where the search will find nothing anyway.
    fn take_center(&mut self, args: &mut Args, origin: Origin, ranking: Ranking) -> Result<()> {
        self.center = match origin {
            Origin::Place => take_place(args)?,
            Origin::Member => place_of(ranking, args.bytes()?)
                .or(ranking.is_empty().then(Place::default))
                .ok_or_else(|| Error::new("could not decode requested zset member"))?,
        };
        Ok(())
    }

    fn take_circle(&mut self, args: &mut Args) -> Result<()> {
        let radius = take_length(args, "radius")?;
        if radius < 0.0 {
            return Err(Error::new("radius cannot be negative"));
        }
        let unit = take_unit(args)?;
        self.shape = Some((Shape::Circle { radius: radius * unit }, unit));
        Ok(())
    }

    fn take_box(&mut self, args: &mut Args) -> Result<()> {
        let (width, height) = (take_length(args, "width")?, take_length(args, "height")?);
        if width < 0.0 || height < 0.0 {
            return Err(Error::new("height or width cannot be negative"));
        }
        let unit = take_unit(args)?;
        self.shape = Some((Shape::Box { width: width * unit, height: height * unit }, unit));
        Ok(())
    }

    /// Takes an option that every form has, or fails.
    fn take_option(&mut self, args: &mut Args) -> Result<()> {
        let orders = [("ASC", Order::NearestFirst), ("DESC", Order::FarthestFirst)];
        if let Some(order) = args.choice(&orders) {
            self.order = Some(order);
        } else if args.keyword("COUNT") {
            let count = usize::try_from(args.integer()?).ok().filter(|&count| count > 0);
            self.count = Some(count.ok_or_else(|| Error::new("COUNT must be > 0"))?);
        } else if !(args.flag("ANY", &mut self.any)
            || args.flag("WITHDIST", &mut self.with_distance)
            || args.flag("WITHHASH", &mut self.with_score)
            || args.flag("WITHCOORD", &mut self.with_place))
        {
            return Err(Error::Syntax);
        }
        Ok(())
    }

    fn details(&self) -> usize {
        [self.with_distance, self.with_score, self.with_place].map(usize::from).iter().sum()
    }

    fn refuse_stored_details(&self, form: &str) -> Result<()> {
        if self.target.is_some() && self.details() > 0 {
            let options = "WITHDIST, WITHHASH and WITHCOORD options";
            return Err(Error::new(format!("{form} is not compatible with {options}")));
        }
        Ok(())
    }

    fn hits<'a>(&self, ranking: Ranking<'a>, room: Workroom) -> Result<Vec<Hit<'a>>> {
        if self.any && self.count.is_none() {
            return Err(Error::new("the ANY argument requires COUNT argument"));
        }
        let Some((shape, unit)) = self.shape else { return Ok(Vec::new()) };
        let count = self.count.unwrap_or(usize::MAX);
        let found = Area { center: self.center, shape }.search(ranking);
        let wanted = if self.any { count } else { usize::MAX };
        let mut hits: Vec<Hit> = room.list(|limit| found.take(wanted.min(limit)).collect())?;
        let implied = self.count.filter(|_| !self.any).map(|_| Order::NearestFirst);
        if let Some(order) = self.order.or(implied) {
            let compare = |(_, a): &Hit, (_, b): &Hit| match order {
                Order::NearestFirst => a.total_cmp(b),
                Order::FarthestFirst => b.total_cmp(a),
            };
            if count < hits.len() {
                hits.select_nth_unstable_by(count, |a, b| {
                    compare(a, b).then_with(|| a.0.order(&b.0))
                });
                hits.truncate(count);
            }
            hits.sort_by(compare);
        }
        hits.iter_mut().for_each(|(_, distance)| *distance /= unit);
        Ok(hits)
    }

    fn reply(&self, reply: &mut Reply, hits: &[Hit]) {
        reply.array(hits.len());
        for &(Scored { name, score }, distance) in hits {
            if self.details() > 0 {
                reply.array(1 + self.details());
            }
            reply.item(name);
            if self.with_distance {
                reply_distance(reply, distance);
            }
            if self.with_score {
                reply.integer(score as i64);
            }
            if self.with_place {
                reply_place(reply, Place::from_score(score));
            }
        }
    }
}

/// Runs the query that `parse` makes of the arguments after the key.
fn search<'a>(
    cx: &mut Engine,
    args: &mut Args<'a>,
    event: &'static str,
    parse: impl FnOnce(&mut Args<'a>, Ranking) -> Result<Query<'a>>,
) -> Result<()> {
    let ranking = cx.db.read::<SortedSet>(args.key()?)?.unwrap_or_default();
    let query = parse(args, ranking)?;
    let hits = query.hits(ranking, cx.workroom())?;
    let Some(target) = query.target else {
        query.reply(&mut cx.reply, &hits);
        return Ok(());
    };
    let members = algebra::sorted(hits.into_iter().map(|(member, distance)| {
        if query.stores_distance { Scored { score: distance, ..member } } else { member }
    }));
    Product::new(cx, target, &members)?.store(cx, event);
    Ok(())
}

pub fn georadius(cx: &mut Engine, args: &mut Args, origin: Origin) -> Result<()> {
    search(cx, args, "georadiusstore", |args, ranking| {
        let mut query = Query::default();
        query.take_center(args, origin, ranking)?;
        if origin == Origin::Member && ranking.is_empty() {
            args.take(2)?;
        } else {
            query.take_circle(args)?;
        }
        while !args.is_empty() {
            if args.command.flags.contains(Flags::WRITE)
                && let Some(distance) = args.choice(&[("STORE", false), ("STOREDIST", true)])
            {
                (query.target, query.stores_distance) = (Some(args.key()?), distance);
            } else {
                query.take_option(args)?;
            }
        }
        query.refuse_stored_details("STORE option in GEORADIUS")?;
        Ok(query)
    })
}

pub fn geosearchstore(cx: &mut Engine, args: &mut Args) -> Result<()> {
    let target = args.key()?;
    geosearch(cx, args, Some(target))
}

pub fn geosearch<'a>(cx: &mut Engine, args: &mut Args<'a>, target: Option<Key<'a>>) -> Result<()> {
    search(cx, args, "geosearchstore", |args, ranking| {
        let (mut query, mut origin) = (Query { target, ..Query::default() }, None);
        while !args.is_empty() {
            // An option may be repeated, but not mixed with its alternative.
            let (values, shape) = (args.rest().len() - 1, query.shape.map(|(shape, _)| shape));
            if origin != Some(Origin::Place) && args.keyword("FROMMEMBER") {
                query.take_center(args, *origin.insert(Origin::Member), ranking)?;
            } else if origin != Some(Origin::Member) && values >= 2 && args.keyword("FROMLONLAT") {
                query.take_center(args, *origin.insert(Origin::Place), ranking)?;
            } else if !matches!(shape, Some(Shape::Box { .. }))
                && values >= 2
                && args.keyword("BYRADIUS")
            {
                query.take_circle(args)?;
            } else if !matches!(shape, Some(Shape::Circle { .. }))
                && values >= 3
                && args.keyword("BYBOX")
            {
                query.take_box(args)?;
            } else if !(target.is_some() && args.flag("STOREDIST", &mut query.stores_distance)) {
                query.take_option(args)?;
            }
        }
        query.refuse_stored_details("GEOSEARCHSTORE")?;
        let missing: &[u8] = match (origin, query.shape) {
            (None, _) => b"FROMMEMBER or FROMLONLAT",
            (_, None) => b"BYRADIUS and BYBOX",
            _ => return Ok(query),
        };
        let name = args.words()[0];
        Err(Error::from_parts(&[b"ERR exactly one of ", missing, b" can be specified for ", name]))
    })
}
