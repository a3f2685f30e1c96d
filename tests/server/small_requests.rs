//! No pattern, range, count or offset makes a small request take unbounded time or memory.
//!
//! Unbounded, each request here would pass the cap on memory, or the client's patience, many times.

use crate::support::{Client, Server, Value};

const MOST: &str = "9223372036854775807";
const TOO_LONG: &str = "ERR reply exceeds the output buffer limit";

struct Capped {
    client: Client,
    server: Server,
}

impl Capped {
    fn new() -> Self {
        let server = Server::ochre(&["--enable-debug-command", "yes"]);
        #[cfg(target_os = "linux")]
        rlimit::prlimit(
            server.pid() as i32,
            rlimit::Resource::DATA,
            Some((4 << 30, 4 << 30)),
            None,
        )
        .expect("a child's limit can be lowered");
        Self { client: server.client(), server }
    }

    /// Runs each line, with the largest integer for `MOST`. A reply must be an error that contains
    /// what follows `=>`, or else no error.
    #[track_caller]
    fn check(&mut self, lines: &str) {
        for line in lines.replace("MOST", MOST).lines() {
            let (request, error) = line.split_once(" => ").unwrap_or((line, ""));
            let reply = self.client.run(request);
            let is_right = match error {
                "" => !reply.is_error(),
                _ => reply.is_error() && reply.text().contains(error),
            };
            assert!(is_right, "{line}: {:.200}", format!("{reply:?}"));
        }
    }
}

#[test]
fn counts_and_ranges_cost_no_more_than_the_data() {
    Capped::new().check(
        "RPUSH list 1 2 3 4 5
        SADD set 1 2 3
        HSET hash a 1
        ZADD zset 1 a 2 b 3 c
        GEOADD geo 0 0 a
        SET text abc
        XADD stream 1 a 1
        XGROUP CREATE stream g 0
        XREADGROUP GROUP g c COUNT MOST STREAMS stream >
        XREAD COUNT MOST STREAMS stream 0
        XRANGE stream - + COUNT MOST
        XPENDING stream g - + MOST
        XAUTOCLAIM stream g c 0 0 COUNT 576460752303423487
        XINFO STREAM stream FULL COUNT MOST
        XADD stream MAXLEN ~ MOST LIMIT MOST * a 1
        SCAN 0 COUNT MOST
        SSCAN set 0 COUNT MOST
        HSCAN hash 0 COUNT MOST
        ZSCAN zset 0 COUNT MOST
        SRANDMEMBER set MOST
        HRANDFIELD hash MOST
        ZRANDMEMBER zset MOST
        GETRANGE text -MOST MOST
        BITCOUNT text -MOST MOST BIT
        BITPOS text 0 -MOST MOST
        LRANGE list -MOST MOST
        LPOS list 1 RANK -MOST COUNT MOST MAXLEN MOST
        LREM list -MOST 1
        SORT list LIMIT MOST MOST
        SORT list LIMIT 0 MOST STORE sorted
        ZRANGE zset -inf inf BYSCORE LIMIT MOST MOST
        ZRANGE zset -MOST MOST
        SINTERCARD 1 set LIMIT MOST
        GEOSEARCH geo FROMLONLAT 0 0 BYRADIUS 1e300 KM COUNT MOST
        GEOSEARCH geo FROMLONLAT 0 85 BYBOX inf 1e-300 M COUNT MOST ANY
        MEMORY USAGE list SAMPLES MOST
        SLOWLOG GET MOST
        LOLWUT MOST MOST
        LPOP list MOST
        LMPOP 1 sorted LEFT COUNT MOST
        SPOP set MOST
        ZMPOP 1 zset MIN COUNT MOST",
    );
}

#[test]
fn sizes_that_only_the_request_chooses_are_refused() {
    Capped::new().check(&format!(
        "SADD set a
        HSET hash a 1
        ZADD zset 1 a
        SRANDMEMBER set -MOST => {TOO_LONG}
        HRANDFIELD hash -1000000000000 WITHVALUES => {TOO_LONG}
        ZRANDMEMBER zset -1000000000000 => {TOO_LONG}
        SETRANGE text 536870912 a => string exceeds maximum allowed size
        SETRANGE text MOST a => string exceeds maximum allowed size
        SETBIT text 4294967296 1 => out of range
        BITFIELD text SET i64 #MOST 1 => out of range
        SETRANGE text 1000000 a
        LCS text text => exceeds proto-max-bulk-len
        BF.RESERVE filter 1e-300 1073741824 => could not create filter
        BF.RESERVE filter 0.1 MOST => must be in the range
        INCRBYFLOAT number 1eMOST => not a valid float
        INCRBYFLOAT number 1e4932
        HINCRBYFLOAT hash a 0x1p-MOST => not a valid float
        ZUNION MOST zset => syntax error
        SINTERCARD MOST set => Number of keys
        LMPOP MOST list LEFT => syntax error
        MSETEX 2147483647 a b => ERR
        HEXPIRE hash 1 FIELDS MOST a => ERR
        EVAL return MOST => Number of keys
        ACL GENPASS MOST => ERR
        DEBUG POPULATE MOST => would not fit"
    ));
}

#[test]
fn sort_cannot_fetch_one_value_without_end() {
    let mut capped = Capped::new();
    capped.check(&format!(
        "SETRANGE value-1 30000000 a
        RPUSH list {}
        SORT list GET value-* => {TOO_LONG}
        SORT list GET value-* STORE copies => {TOO_LONG}",
        "1 ".repeat(1000)
    ));
}

#[test]
fn no_glob_costs_its_length_for_each_byte_of_each_name() {
    let mut capped = Capped::new();
    capped.check("DEBUG POPULATE 50000 a-prefix-of-an-everyday-length");
    let class = format!("*[{}]", "!".repeat(60_000));
    let stars = "*".repeat(60_000) + "!";
    for pattern in [class, stars, "*?".repeat(999) + "!", "*".repeat(1 << 20)] {
        assert_eq!(capped.client.call(&["KEYS", &pattern]).items(), []);
        let page = capped.client.call(&["SCAN", "0", "COUNT", MOST, "MATCH", &pattern]);
        assert_eq!(page.items()[1].items(), []);
        assert_eq!(capped.client.call(&["CONFIG", "GET", &pattern]).items(), []);
    }
}

#[test]
fn a_glob_that_nearly_matches_everywhere_in_a_long_channel_ends() {
    let Capped { mut client, server } = Capped::new();
    let mut listener = server.client();
    listener.call(&["PSUBSCRIBE", &format!("*{}b", "[^bcdefghijklmnopqrstuvwxyz]".repeat(2000))]);
    let channel = "a".repeat(500_000);
    assert_eq!(client.call(&["PUBLISH", &channel, "m"]), Value::Integer(0));
    assert_eq!(client.call(&["PUBLISH", &(channel + "b"), "m"]), Value::Integer(1));
}

#[test]
fn a_payload_is_not_believed_about_its_size() {
    let mut capped = Capped::new();
    let huge = [&[0x81, 0, 0, 1][..], &[0; 5]].concat();
    let starts: [&[u8]; 9] = [&[0], &[0, 0xc3, 1], &[1], &[2], &[4], &[5], &[11], &[18], &[21]];
    for start in starts {
        // Version 11, and a checksum that says none was made.
        let payload = [start, &huge, &[1, b'a', 11, 0], &[0; 8]].concat();
        let reply = capped.client.call(&[b"RESTORE", &b"key"[..], b"0", &payload]);
        assert_eq!(reply, Value::error("ERR Bad data format"), "{start:?}");
    }
}

#[test]
fn random_picks_end_when_nearly_everything_has_gone() {
    let mut capped = Capped::new();
    // Deleting in the order of a scan leaves the rest in one corner of the table.
    let thin_out = "for i = 1, 30000 do redis.call('SADD', 'set', 'm' .. i) end
        local all = redis.call('SSCAN', 'set', 0, 'COUNT', 1e9)[2]
        for i = 301, #all do redis.call('SREM', 'set', all[i]) end
        for i = 1, 30000 do redis.call('SET', i, i, 'PX', 1) end";
    capped.check("DEBUG SET-ACTIVE-EXPIRE 0");
    assert!(capped.client.call(&["EVAL", thin_out, "0"]).is_null());
    assert_eq!(capped.client.run("SRANDMEMBER set -299").items().len(), 299);
    // During a pause, expired keys cannot be deleted either.
    capped.check("DEBUG SLEEP 0.002\nCLIENT PAUSE 600000 WRITE");
    assert_eq!(capped.client.run("RANDOMKEY"), Value::bulk("set"));
}

#[test]
fn no_library_function_takes_a_size_on_trust() {
    let mut capped = Capped::new();
    for (script, error) in [
        ("string.rep('ab', 2^30)", "not enough memory"),
        ("string.format('%999999999d', 1)", "invalid format"),
        ("string.byte(('a'):rep(1e6), 1, -1)", "string slice too long"),
        ("table.concat({}, '', 1, 2^31 - 1)", "invalid value"),
        ("struct.pack('c2000000000', 'a')", "string too short"),
        ("cjson.decode(('['):rep(1e6))", "too many nested"),
        ("cmsgpack.unpack(('\\145'):rep(1e6))", "stack overflow"),
        ("cmsgpack.unpack('\\221\\255\\255\\255\\255')", "Missing bytes"),
        ("assert(loadstring('return ' .. ('('):rep(1e6)))", "too many syntax levels"),
        ("local function f() string.gsub('a', '.', f) end f()", "C stack overflow"),
        ("assert(('a'):rep(2e7):find(('a'):rep(1e7) .. 'b', 1, true), 'absent')", "absent"),
    ] {
        let reply = capped.client.call(&["EVAL", script, "0"]);
        assert!(reply.is_error() && reply.text().contains(error), "{script}: {reply:?}");
    }
}
