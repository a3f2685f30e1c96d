//! Places, kept as the members of a sorted set.

mod search;

use super::sorted_sets::members::Addition;
use crate::base::{float, words};
use crate::command;
use crate::engine::{Args, Begin, Categories, Engine, Family, KeySpec, key};
use crate::resp::{Error, Reply, Result};
use crate::types::geo::Place;
use crate::types::sorted_set::{Ranking, SortedSet};
use search::{Origin, georadius, geosearch};

/// The key after `word`, which stands at `from` or later.
const fn target(word: &'static str, from: i32) -> KeySpec {
    KeySpec { begin: Begin::Option { word, from, find: find_last }, ..key(0, "OW update") }
}

/// The last `word` that is not itself the name of a target.
fn find_last(words: &[&[u8]], word: &str, mut at: usize) -> Option<usize> {
    let mut found = None;
    while let Some(option) = words.get(at) {
        let is = |keyword: &str| option.eq_ignore_ascii_case(keyword.as_bytes());
        if is(word) {
            found = Some(at);
        }
        at += if is("STORE") || is("STOREDIST") { 2 } else { 1 };
    }
    found
}

#[rustfmt::skip]
pub static FAMILY: Family = Family { group: "geo", categories: Categories::GEO, commands: &[
    command!("geoadd", -5, [WRITE DENYOOM BY_MEMBER], [key(1, "RW update")], geoadd,
        "key [NX | XX] [CH] longitude latitude member [longitude latitude member ...]", "Puts members on the map, or moves them."),
    command!("geopos", -2, [READONLY BY_MEMBER], [key(1, "RO access")], geopos,
        "key [member [member ...]]", "Returns members' longitudes and latitudes."),
    command!("geohash", -2, [READONLY], [key(1, "RO access")], geohash,
        "key [member [member ...]]", "Returns members' places as standard geohashes."),
    command!("geodist", -4, [READONLY], [key(1, "RO access")], geodist,
        "key member1 member2 [M | KM | FT | MI]", "Measures how far apart two members are."),
    command!("geosearch", -7, [READONLY], [key(1, "RO access")], |cx, args| geosearch(cx, args, None),
        "key <FROMMEMBER member | FROMLONLAT longitude latitude> <BYRADIUS radius <M | KM | FT | MI> | BYBOX width height <M | KM | FT | MI>> [ASC | DESC] [COUNT count [ANY]] [WITHCOORD] [WITHDIST] [WITHHASH]",
        "Finds the members in a circle or a box."),
    command!("geosearchstore", -8, [WRITE DENYOOM], [key(1, "OW update"), key(2, "RO access")], search::geosearchstore,
        "destination source <FROMMEMBER member | FROMLONLAT longitude latitude> <BYRADIUS radius <M | KM | FT | MI> | BYBOX width height <M | KM | FT | MI>> [ASC | DESC] [COUNT count [ANY]] [STOREDIST]",
        "Stores what GEOSEARCH would find."),
    command!("georadius", -6, [WRITE DENYOOM], [key(1, "RO access"), target("STORE", 6), target("STOREDIST", 6)], |cx, args| georadius(cx, args, Origin::Place),
        "key longitude latitude radius <M | KM | FT | MI> [WITHCOORD] [WITHDIST] [WITHHASH] [COUNT count [ANY]] [ASC | DESC] [STORE key | STOREDIST key]",
        "An older form of GEOSEARCH and GEOSEARCHSTORE, for a circle around a place."),
    command!("georadius_ro", -6, [READONLY], [key(1, "RO access")], |cx, args| georadius(cx, args, Origin::Place),
        "key longitude latitude radius <M | KM | FT | MI> [WITHCOORD] [WITHDIST] [WITHHASH] [COUNT count [ANY]] [ASC | DESC]",
        "GEORADIUS without the options that store."),
    command!("georadiusbymember", -5, [WRITE DENYOOM], [key(1, "RO access"), target("STORE", 5), target("STOREDIST", 5)], |cx, args| georadius(cx, args, Origin::Member),
        "key member radius <M | KM | FT | MI> [WITHCOORD] [WITHDIST] [WITHHASH] [COUNT count [ANY]] [ASC | DESC] [STORE key | STOREDIST key]",
        "An older form of GEOSEARCH and GEOSEARCHSTORE, for a circle around a member."),
    command!("georadiusbymember_ro", -5, [READONLY], [key(1, "RO access")], |cx, args| georadius(cx, args, Origin::Member),
        "key member radius <M | KM | FT | MI> [WITHCOORD] [WITHDIST] [WITHHASH] [COUNT count [ANY]] [ASC | DESC]",
        "GEORADIUSBYMEMBER without the options that store."),
]};

fn take_place(args: &mut Args) -> Result<Place> {
    let place @ Place { longitude, latitude } =
        Place { longitude: args.float()?, latitude: args.float()? };
    if !place.is_on_the_map() {
        let message = format!("invalid longitude,latitude pair {longitude:.6},{latitude:.6}");
        return Err(Error::new(message));
    }
    Ok(place)
}

/// The meters in a unit.
fn take_unit(args: &mut Args) -> Result<f64> {
    const UNITS: [(&str, f64); 4] = [("M", 1.0), ("KM", 1000.0), ("FT", 0.3048), ("MI", 1609.34)];
    let name = words::until_nul(args.bytes()?);
    let unit = UNITS.iter().find(|unit| name.eq_ignore_ascii_case(unit.0.as_bytes()));
    unit.map(|unit| unit.1)
        .ok_or_else(|| Error::new("unsupported unit provided. please use M, KM, FT, MI"))
}

fn place_of(ranking: Ranking, name: &[u8]) -> Option<Place> {
    ranking.score(name).map(Place::from_score)
}

fn reply_place(reply: &mut Reply, place: Place) {
    reply.array(2);
    reply.double(place.longitude);
    reply.double(place.latitude);
}

/// With four decimal places, and as a string in both protocols.
fn reply_distance(reply: &mut Reply, distance: f64) {
    reply.bulk(&*float::format_4_places(distance));
}

fn geoadd(cx: &mut Engine, args: &mut Args) -> Result<()> {
    let (key, mut addition) = (args.key()?, Addition::default());
    while addition.take_option(args) {}
    let is_contradictory = addition.rule.only_new && addition.rule.only_existing;
    if args.is_empty() || !args.rest().len().is_multiple_of(3) || is_contradictory {
        return Err(Error::Syntax);
    }
    let mut members = Vec::with_capacity(args.rest().len() / 3);
    while !args.is_empty() {
        let score = take_place(args)?.score();
        members.push((args.bytes()?, score));
    }
    addition.run(cx, key, &members)
}

/// Replies with an array that has what `write` makes of each member's place.
fn reply_each(
    cx: &mut Engine,
    args: &mut Args,
    write: fn(&mut Reply, Option<Place>),
) -> Result<()> {
    let ranking = cx.db.read::<SortedSet>(args.key()?)?.unwrap_or_default();
    cx.reply.array(args.rest().len());
    args.rest().iter().for_each(|name| write(&mut cx.reply, place_of(ranking, name)));
    Ok(())
}

fn geopos(cx: &mut Engine, args: &mut Args) -> Result<()> {
    reply_each(cx, args, |reply, place| match place {
        Some(place) => reply_place(reply, place),
        None => reply.null_array(),
    })
}

fn geohash(cx: &mut Engine, args: &mut Args) -> Result<()> {
    reply_each(cx, args, |reply, place| reply.bulk_or_null(place.map(Place::geohash)))
}

fn geodist(cx: &mut Engine, args: &mut Args) -> Result<()> {
    let (key, from, to) = (args.key()?, args.bytes()?, args.bytes()?);
    let unit = if args.rest().len() == 1 { take_unit(args)? } else { 1.0 };
    args.end()?;
    let ranking = cx.db.read::<SortedSet>(key)?.unwrap_or_default();
    match place_of(ranking, from).zip(place_of(ranking, to)) {
        Some((from, to)) => reply_distance(&mut cx.reply, from.meters_to(to) / unit),
        None => cx.reply.null(),
    }
    Ok(())
}
