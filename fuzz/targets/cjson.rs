//! Any text is decoded or refused, and what was decoded survives encoding.
#![no_main]

const SCRIPT: &str = "
    cjson.encode_invalid_numbers(true)
    cjson.decode_array_with_array_mt(#ARGV[1] % 2 == 0)
    local decoded, value = pcall(cjson.decode, ARGV[1])
    if not decoded then return end
    assert(same(value, cjson.decode(cjson.encode(value)), 1e-13))
    assert(cjson.decode(cjson.encode(ARGV[1])) == ARGV[1])
    return value";

libfuzzer_sys::fuzz_target!(|input: &[u8]| ochre_fuzz::lua::check(SCRIPT, &[input]));

ochre_fuzz::seeds!([
    r#"{"a":[1,-2.5e-3,true,false,null],"b":{"":"\"\\\/\b\f\n\r\t"}}"#,
    r#""\u0000\u00e9\u20ac\ud83d\ude00""#,
    r#"[{"ok":"a"},{"err":"b"},{"double":1.5},{"map":{"a":1}},{"set":{"a":true}}]"#,
    r#"[{"big_number":"1"},{"verbatim_string":{"format":"txt","string":"a"}}]"#,
    "[0x1.8p3,-inf,nan,+1,1e400,9007199254740993]",
    &"[".repeat(999),
    &("[".repeat(999) + &"]".repeat(999)),
]);
