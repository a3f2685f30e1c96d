//! A format, a line ending and data: each function of `struct` answers or refuses, and they agree.
#![no_main]

const SCRIPT: &str = "
    local format, data = ARGV[1], ARGV[2]
    local has_size, size = pcall(struct.size, format)
    pcall(struct.unpack, format, data, data:byte(-1))
    pcall(struct.pack, format, data, -1, 2^63, 0/0, '12', -1/0, data)
    local values = {pcall(struct.unpack, format, data)}
    if not values[1] then return end
    local used = values[#values] - 1
    assert(used <= #data and (not has_size or used == size))
    local was_packed, packed = pcall(struct.pack, format, unpack(values, 2, #values - 1))
    assert(not has_size or was_packed and #packed == size)
    return values";

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    let mut parts = input.splitn(2, |&byte| byte == b'\n');
    let arguments = [(); 2].map(|()| parts.next().unwrap_or_default());
    ochre_fuzz::lua::check(SCRIPT, &arguments);
});

ochre_fuzz::seeds!(
    ["bBhH", ">lLT", "<i3I32", "!4xfd", "! bd", "c3s", "Bc0", "c2147483647", "!1073741824i"]
        .map(|format| format!("{format}\n\u{3}abc\0{}", "12345678".repeat(5)))
);
