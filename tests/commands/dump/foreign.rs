//! A value in each format that only other servers write. The fuzz targets start from these too.

const LATER: [u8; 8] = 4_000_000_000_000_u64.to_le_bytes();

/// A short string that holds a size, `header`, `items` and an end mark.
pub fn container(header: &[u8], items: &[u8]) -> Vec<u8> {
    let size = (5 + header.len() + items.len()) as u8;
    [&[0x40, size, size, 0, 0, 0], header, items, &[0xff]].concat()
}

/// Each of `items` is already encoded.
pub fn listpack(items: &[&[u8]]) -> Vec<u8> {
    let sized = items.iter().flat_map(|item| [item, &[item.len() as u8][..]].concat());
    container(&[items.len() as u8, 0], &sized.collect::<Vec<_>>())
}

fn ziplist(items: &[&[u8]]) -> Vec<u8> {
    let (mut bytes, mut last) = (Vec::new(), 0);
    for item in items {
        let previous_size = std::mem::replace(&mut last, bytes.len());
        bytes.push((last - previous_size) as u8);
        bytes.extend_from_slice(item);
    }
    container(&[10 + last as u8, 0, 0, 0, items.len() as u8, 0], &bytes)
}

/// The entry `1-1 a b`, pending in group `g`, with what each revision has in the three gaps.
pub fn stream(tag: u8, [counters, read, rest]: [&[u8]; 3]) -> Vec<u8> {
    let id = (1_u128 << 64 | 1).to_be_bytes();
    let node = listpack(&[&[1], &[0], &[1], b"\x81a", &[0], &[2], &[0], &[0], b"\x81b", &[4]]);
    let consumer =
        [&b"\x01\x01c"[..], &LATER, if tag >= 21 { &LATER } else { &[] }, &[1], &id].concat();
    let group = [b"\x01\x01g\x01\x01", read, &[1], &id, &LATER, &[1], &consumer].concat();
    [&[tag, 1, 16], &id[..], &node, &[1, 1, 1], counters, &group, rest].concat()
}

/// The version and the body of each, with a command that reads it and the reply.
pub fn values() -> Vec<(u16, Vec<u8>, (&'static str, &'static str))> {
    let list = ("LRANGE @ 0 -1", "*2 $1 a $2 -2");
    let set = ("SMISMEMBER @ -2 5 6", "*3 :1 :1 :0");
    let scores = ("ZRANGE @ 0 -1 WITHSCORES", "*4 $1 b $3 1.5 $1 a $3 inf");
    let hash = ("HGETALL @", "*2 $1 a $1 7");
    let timed = ("HPEXPIRETIME @ FIELDS 2 a b", "*2 :4000000000000 :-1");
    let group = (
        "XINFO GROUPS @",
        "*1 *12 $4 name $1 g $9 consumers :1 $7 pending :1 $17 last-delivered-id $3 1-1 \
         $12 entries-read :1 $3 lag :0",
    );
    let integers = ziplist(&[
        b"\xc0\x00\x01",
        b"\xf0\x00\x00\x80",
        b"\xd0\x01\0\0\0",
        b"\xe0\x02\0\0\0\0\0\0\0",
        b"\x40\x01a",
        b"\x80\0\0\0\x01b",
    ]);
    let later = [&[0xf4], &LATER[..]].concat();
    let timed_listpack = listpack(&[b"\x81a", &[1], &later, b"\x81b", &[2], &[0]]);
    let counters = &[1, 1, 0, 0, 1];
    let cases: &[(u16, &[&[u8]], _)] = &[
        (6, &[b"\x00\xc3\x06\x0b\x01ab\xe0\x00\x01"], ("GET @", "$11 abababababa")),
        (6, &[&[10], &ziplist(&[b"\x01a", b"\xfe\xfe"])], list),
        (6, &[&[10], &integers], ("LRANGE @ 0 -1", "*6 $3 256 $8 -8388608 $1 1 $1 2 $1 a $1 b")),
        (7, &[&[14, 3], &ziplist(&[b"\x01a"]), &ziplist(&[]), &ziplist(&[b"\x02-2"])], list),
        (10, &[b"\x12\x02\x01\x01a\x02", &listpack(&[b"\xdf\xfe"])], list),
        (6, &[b"\x0b\x0c\x02\0\0\0\x02\0\0\0\xfe\xff\x05\0"], set),
        (11, &[&[20], &listpack(&[b"\x815", b"\xf1\xfe\xff"])], set),
        (6, &[b"\x03\x02\x01a\xfe\x01b\x031.5"], scores),
        (6, &[&[12], &ziplist(&[b"\x01b", b"\x031.5", b"\x01a", b"\x03inf"])], scores),
        (10, &[&[17], &listpack(&[b"\x81b", b"\x831.5", b"\x81a", b"\x83inf"])], scores),
        (2, &[b"\x09\x09\x01\x01a\x01\x027..\xff"], hash),
        (6, &[&[13], &ziplist(&[b"\x01a", b"\xf8"])], hash),
        (10, &[&[16], &listpack(&[b"\x81a", &[7]])], hash),
        (
            12,
            &[b"\x16\x02\x81", &4_000_000_000_000_u64.to_be_bytes(), b"\x01a\x00\x00\x01b\x00"],
            timed,
        ),
        (12, &[&[23], &timed_listpack], timed),
        (12, &[&[24], &LATER, b"\x02\x01\x01a\x00\x00\x01b\x00"], timed),
        (12, &[&[25], &LATER, &timed_listpack], timed),
        (80, &[b"\x16\x02\x01a\x00", &LATER, b"\x01b\x00", &[0xff; 8]], timed),
        (9, &[&stream(15, [&[], &[], &[]])], group),
        (10, &[&stream(19, [counters, &[1], &[]])], group),
        (
            13,
            &[&stream(26, [counters, &[1], b"\x09\x09\x01\x01p\x01\x01i\x01\x01\x01\x00"])],
            group,
        ),
        (14, &[&stream(27, [counters, &[1], &[0, 9, 9, 0, 0, 0]])], group),
    ];
    cases.iter().map(|&(version, parts, read)| (version, parts.concat(), read)).collect()
}
