//! Any bytes are unpacked or refused, and what was unpacked survives packing.
#![no_main]

use ochre_fuzz::Server;

/// Packing cuts tables off at 16 levels, and a table that is a key cannot be looked up again.
const SCRIPT: &str = "
    local function is_plain(value, depth)
        if type(value) ~= 'table' then return true end
        for key, inner in pairs(value) do
            if type(key) == 'table' or not is_plain(inner, depth + 1) then return false end
        end
        return depth < 16
    end
    pcall(cmsgpack.unpack, ARGV[1])
    pcall(cmsgpack.unpack_limit, ARGV[1], 3, ARGV[1]:byte(-1))
    local unpacked, _, value = pcall(cmsgpack.unpack_one, ARGV[1])
    if not unpacked then return end
    pcall(cjson.encode, value)
    local packed = cmsgpack.pack(value)
    assert(not is_plain(value, 0) or same(value, cmsgpack.unpack(packed), 0))
    return value";

libfuzzer_sys::fuzz_target!(|input: &[u8]| ochre_fuzz::lua::check(SCRIPT, &[input]));

ochre_fuzz::seeds!(
    [
        "{0, -1, 200, -200, 2^16, -2^16, 2^40, -2^40, 0.5, 0.1, 1/0, true, false}",
        "{a = {b = {}}, [2] = '', [2.5] = ('x'):rep(40), [true] = ('y'):rep(300)}",
        "{('z'):rep(20):byte(1, -1)}",
        "{{ok = 'a'}, {err = 'b'}, {double = 1.5}, {map = {a = 1}}, {set = {a = true}}}",
    ]
    .map(|value| {
        let script = format!("return cmsgpack.pack({value})");
        Server::default().ask(&["EVAL", &script, "0"]).bytes().to_vec()
    })
);
