//! Formats that only other servers write, and values that no server should.

use super::foreign::{container, listpack, stream, values};
use super::samples::words;
use super::{BAD_FORMAT, OK, damage, restore, sealed};
use crate::harness::Server;

#[test]
fn every_format_is_read_and_survives_damage() {
    for (version, body, (read, reply)) in values() {
        let mut server = Server::new();
        assert_eq!(restore(&mut server, &sealed(&body, version)), OK, "{body:?}");
        assert_eq!(server.run(&read.replace('@', "sample")), reply, "{body:?}");
        damage(&body, version, &[words(read)]);
    }
}

#[test]
fn unsound_values_are_refused_and_change_nothing() {
    let huge = b"\x81\x7f\xff\xff\xff\xff\xff\xff\xff";
    // The last of many elements repeats the first.
    let repeating = |tag: u8, rest: &[u8]| {
        let elements =
            (0..600_u16).chain([0]).map(|n| [&[0xc1], &n.to_le_bytes()[..], rest].concat());
        [vec![tag, 0x42, 0x59], elements.flatten().collect()].concat()
    };
    let cases: &[&[&[u8]]] = &[
        // Empty collections.
        &[&[1, 0]],
        &[&[2, 0]],
        &[&[4, 0]],
        &[&[5, 0]],
        &[&[18, 1, 2], &listpack(&[])],
        &[&[20], &listpack(&[])],
        // Repeats, in whatever spelling.
        &[b"\x02\x02\x017\xc0\x07"],
        &[b"\x04\x02\x01a\x00\x01a\x00"],
        &[&[17], &listpack(&[&[7], &[1], b"\x817", &[2]])],
        &[b"\x0b\x0c\x02\0\0\0\x02\0\0\0\x05\0\x05\0"],
        &[&repeating(2, &[])],
        &[&repeating(4, &[0])],
        &[&repeating(5, &[0; 8])],
        // Scores that are not numbers.
        &[b"\x05\x01\x01a", &f64::NAN.to_le_bytes()],
        &[b"\x03\x01\x01a\xfd"],
        &[&[17], &listpack(&[b"\x81a", b"\x83nan"])],
        // Lengths and counts that lie.
        &[&[0], huge],
        &[&[1], huge, &[0]],
        &[&[2], huge, &[0]],
        &[&[21], huge],
        &[b"\x00\xc3\x02\x80\x7f\xff\xff\xff\x00a"],
        &[&[20], &container(&[2, 0], &[7, 1])],
        &[&[20], &container(&[1, 0], &[7, 2])],
        &[&[16], &listpack(&[b"\x81a"])],
        // An intset out of order, an entry both held and released, and an unknown type.
        &[b"\x0b\x0c\x02\0\0\0\x02\0\0\0\x05\0\x04\0"],
        &[&stream(27, [&[1, 1, 0, 0, 1], &[1], &[1]]), &(1_u128 << 64 | 1).to_be_bytes(), &[0; 5]],
        &[&[8, 0]],
    ];
    let mut server = Server::new();
    server.run("SET sample kept");
    for parts in cases {
        assert_eq!(restore(&mut server, &sealed(&parts.concat(), 14)), BAD_FORMAT, "{parts:?}");
    }
    server.check("GET sample => $4 kept");
}

#[test]
fn a_type_that_ochre_lacks_is_named() {
    for (body, name) in [
        (&b"\x1c\x01\x00\x00\x03\x01x"[..], "array"),
        (b"\x07\x81\x45\xe2\x52\x38\xdf\x91\x2c\x03", "module type ReJSON-RL (revision 3)"),
    ] {
        let reply = restore(&mut Server::new(), &sealed(body, 14));
        assert_eq!(reply, format!("-ERR Bad data format: unsupported {name}\r\n").as_bytes());
    }
}
