//! What scripts cannot do, and the limits that they meet.

use super::{assert_failures, assert_texts, eval, failure, session};

#[test]
fn the_outside_world_is_out_of_reach() {
    let mut session = session();
    let names = "io debug package require module dofile loadfile print getfenv setfenv newproxy";
    for name in names.split(' ') {
        let missing = format!("Script attempted to access nonexistent global variable '{name}'");
        assert_eq!(failure(&mut session, &format!("return {name}")), missing);
    }
    assert_texts(&[("next(os) .. tostring(next(os, 'clock'))", "clocknil")]);
}

#[test]
fn shared_tables_are_read_only() {
    let mut session = session();
    let tables = "_G _G._G redis server string table math coroutine os bit cjson cmsgpack struct \
                  getmetatable(_G) getmetatable('') getmetatable('').__index rawget(_G,'string') \
                  select(2,pairs(string))";
    let writes =
        ["t.x = 1", "t.len = nil", "rawset(t, 1, 1)", "setmetatable(t, {})", "table.insert(t, 1)"];
    for table in tables.split_whitespace() {
        for write in writes {
            let script = format!("local t = {table} {write}");
            assert_eq!(
                failure(&mut session, &script),
                "Attempt to modify a readonly table",
                "{script}"
            );
        }
    }
    assert_failures(&[
        ("x = 1", "Attempt to modify a readonly table"),
        ("redis = nil", "Attempt to modify a readonly table"),
        ("loadstring('x = 1', '@user_script')()", "Attempt to modify a readonly table"),
    ]);
}

#[test]
fn read_only_tables_can_be_listed() {
    let names = "local names = {} for name in pairs(struct) do table.insert(names, name) end \
                 table.sort(names) return names";
    assert_eq!(eval(&mut session(), names), "*3|$4|pack|$4|size|$6|unpack|");
}

#[test]
fn nothing_carries_over_to_the_next_script() {
    let mut session = session();
    let meddle = "cjson.encode_number_precision(1) math.randomseed(10) redis.setresp(3) \
                  collectgarbage('setpause', 900) KEYS.x = 1 setmetatable(ARGV, {}) return 1";
    assert_eq!(eval(&mut session, meddle), ":1|");
    let inspect = "return {cjson.encode(1.25), redis.call('get', 'none') == false,
        tostring(math.random()) ~= '0.87885112309775', collectgarbage('setpause', 200),
        next(KEYS) == nil, getmetatable(ARGV) == nil}";
    assert_eq!(eval(&mut session, inspect), "*6|$4|1.25|:1|:1|:200|:1|:1|");
}

#[test]
fn only_source_text_is_loaded() {
    let refusal = "b:1: unexpected symbol near 'char(27)'";
    assert_texts(&[
        ("select(2, loadstring(string.dump(function() end), '=b'))", refusal),
        ("select(2, load(string.dump(function() end):gmatch('.'), '=b'))", refusal),
        ("load(('return \"text\"'):gmatch('..?'))()", "text"),
        ("select(2, load(function() return {} end))", "reader function must return a string"),
        ("select(2, load(function() error('no', 0) end))", "no"),
    ]);
}

#[test]
fn a_reader_that_collects_garbage_keeps_its_chunk_name() {
    let script = "local pieces = {'('}
        return (select(2, load(function() collectgarbage() return table.remove(pieces) end)))";
    assert_eq!(eval(&mut session(), script), "$40|(load):1: unexpected symbol near '<eof>'|");
}

#[test]
fn oversized_requests_are_refused() {
    assert_failures(&[
        ("unpack({}, -2^31, 2^31 - 1)", "too many results to unpack"),
        ("unpack({}, 0, 2^31 - 1)", "too many results to unpack"),
        ("unpack({}, 1, 2^32 + 1)", "too many results to unpack"),
        ("string.find(('a'):rep(300000), ('a?'):rep(300000))", "pattern too complex"),
        ("table.insert({}, -2^31, 1)", "table is too sparse"),
        ("local function f() return 1 + f() end f()", "stack overflow"),
    ]);
}

#[test]
fn a_few_items_cannot_pass_for_a_billion() {
    let items: String = (0..=29).map(|power| format!("[2^{power}] = 1, ")).collect();
    for call in ["insert(t, 1, 1)", "remove(t, 1)", "sort(t, rawequal)", "foreachi(t, math.abs)"] {
        let script = format!("local t = {{{items}}} table.{call}");
        assert_failures(&[(&script, "table is too sparse")]);
    }
    let dense = "local t = {} for i = 1, 2^16 + 9 do t[i] = i end return table.remove(t, 1)";
    assert_eq!(eval(&mut session(), dense), ":1|");
}

#[test]
fn memory_is_limited_and_recovered() {
    let mut session = session();
    assert_eq!(super::run(&mut session, &["CONFIG", "SET", "script-memory-limit", "1mb"]), "+OK|");
    let shared = "local t = {'leaf'} for _ = 1, 15 do t = {t, t, t, t} end";
    let scripts = [
        "local s = 'a' while true do s = s .. s end".into(),
        "local t = {} while true do t[#t + 1] = {} end".into(),
        "string.rep('a', 1e9)".into(),
        "string.gsub(('a'):rep(1e5), '', ('b'):rep(1e5))".into(),
        "string.gsub(('a'):rep(1e5), '.+', ('%0'):rep(1e5))".into(),
        "cjson.decode('[' .. ('{},'):rep(50000) .. '1]')".into(),
        "load(function() return ('a'):rep(1000) end)".into(),
        "local all, values = {}, {} for i = 1, 7000 do values[i] = i end
         for i = 1, 100 do all[i] = coroutine.wrap(function() coroutine.yield() end) end
         for i = 1, 100 do all[i](unpack(values)) end"
            .into(),
        format!("{shared} cjson.encode(t)"),
        format!("{shared} cmsgpack.pack(t)"),
        format!("{shared} return t"),
    ];
    for script in scripts {
        assert_eq!(failure(&mut session, &script), "not enough memory", "{script}");
        assert_eq!(eval(&mut session, "return #('a'):rep(500000)"), ":500000|", "after {script}");
    }
}

#[test]
fn one_scripts_garbage_does_not_fail_the_next() {
    let mut session = session();
    session.check("CONFIG SET script-memory-limit 1mb => +OK");
    for letter in 'a'..='e' {
        assert_eq!(eval(&mut session, &format!("return #('{letter}'):rep(600000)")), ":600000|");
    }
}

#[test]
fn a_weak_table_is_returned_with_its_true_length() {
    let script = "local weak, held = setmetatable({}, {__mode='v'}), {}
        for i = 1, 3000 do held[i] = {} weak[i] = held[i] end
        return {map=weak}";
    let mut session = session();
    for _ in 0..20 {
        let reply = eval(&mut session, script);
        assert!(reply.starts_with(&format!("*{}|", 2 * reply.matches(':').count())));
    }
}

#[test]
fn a_cyclic_result_ends_in_an_error() {
    let limit = "-ERR reached lua stack limit|";
    let reply = eval(&mut session(), "local a = {} a[1] = a a[2] = a return a");
    assert_eq!(reply, "*2|".repeat(1000) + &limit.repeat(1001));
}
