//! The functions that take a pattern, against those of the Lua library that they replace.

use rand::rngs::SmallRng;
use rand::seq::IndexedRandom;
use rand::{RngExt, SeedableRng};

use super::{run, session};

/// Gives all that each function returns or raises for each text and pattern in ARGV, one a line.
const SCRIPT: &str = r#"
    local lines = {}
    local function note(...)
        local values = {...}
        for i = 1, select('#', ...) do values[i] = ('%q'):format(tostring(values[i])) end
        lines[#lines + 1] = table.concat(values, ' '):gsub('%c', function(c) return c:byte() end)
    end
    local function pick(first, second) return ({a = 1.5, b = false, ab = {}})[first] or second end
    local inherited = setmetatable({b = 'B'}, {__index = {a = 'A', 'one', ab = true}})
    for i = 1, #ARGV, 2 do
        local text, pattern = ARGV[i], ARGV[i + 1]
        local function try(name, ...) note(name, text, pattern, pcall(string[name], text, pattern, ...)) end
        try('find') try('find', i % 19 - 9) try('find', 2, true) try('match') try('match', i % 7 - 3)
        try('gsub', '<%0%%%1>') try('gsub', '%2%', i % 3) try('gsub', 7, -1) try('gsub', pick)
        try('gsub', inherited) try('gsub', error) try('gsub') try('find', {})
        local next_match = text:gmatch(pattern)
        for _ = 1, 4 do note('gmatch', text, pattern, pcall(next_match)) end
    end
    return table.concat(lines, '\n')"#;

const PIECES: &str = "a a b b . . * * + - - ? ( ) (.) (a*) () ^ $ % %1 %2 %0 %a %W %s %z %. %bab %baa \
    %b() %b %f[a] %f[^%z] %f [ ] [ab] [^a] []] [^]] [a-c] [a-] [%a-] [!-%%] [%]] \0 1";

#[track_caller]
fn compare(words: Vec<String>) {
    let lua = mlua::Lua::new();
    lua.globals().set("ARGV", words.clone()).unwrap();
    let expected: mlua::BString = lua.load(SCRIPT).set_name("@user_script").eval().unwrap();
    let request = ["EVAL", SCRIPT, "0"].into_iter().chain(words.iter().map(String::as_str));
    let reply = run(&mut session(), &Vec::from_iter(request));
    let (_, found) = reply.strip_suffix('|').unwrap().split_once('|').unwrap();
    let expected = String::from_utf8_lossy(&expected);
    found.lines().zip(expected.lines()).for_each(|(found, expected)| assert_eq!(found, expected));
    assert_eq!(found.len(), expected.len());
}

#[test]
fn random_patterns_match_as_in_lua() {
    let (mut random, pieces) = (SmallRng::seed_from_u64(1), Vec::from_iter(PIECES.split(' ')));
    let letters = ["a", "a", "a", "b", "b", "ab", "(", ")", " ", "1", "]", "\0", "^", "é"];
    let words = (0..4000).map(|index| {
        let (parts, most) = if index % 2 == 0 { (&letters[..], 9) } else { (&pieces[..], 6) };
        (0..random.random_range(0..most)).map(|_| *parts.choose(&mut random).unwrap()).collect()
    });
    compare(words.collect());
}

#[test]
fn classes_and_the_limit_on_captures_are_luas() {
    let bytes: String = ('\0'..='\u{ff}').collect();
    let patterns = ('A'..='z').map(|letter| format!("%{letter}"));
    let patterns = patterns.chain([32, 33].map(|count| "(.)".repeat(count) + "%z"));
    compare(patterns.flat_map(|pattern| [bytes.clone(), pattern]).collect());
}

#[test]
fn long_runs_are_passed_over_in_both_directions() {
    let texts = [4095, 4096, 4097, 9000].map(|len| format!("b{0}1{0}", "a".repeat(len)));
    let patterns = ["^(.*)b", "^.*%d", "^b(a-)1", "[^1]+", "%d", "1a*$"];
    let pairs =
        texts.iter().flat_map(|text| patterns.map(|pattern| [text.clone(), pattern.into()]));
    compare(pairs.flatten().collect());
}
