//! Lua scripts and functions. Replies are written with `|` for each line ending.

mod eval;
mod functions;
mod libraries;
mod patterns;
mod sandbox;

use ochre::resp::Reply;

use crate::harness::Server;

fn session() -> Server {
    Server::new()
}

fn run(server: &mut Server, words: &[&str]) -> String {
    let mut request = Reply::default();
    request.bulks(words);
    String::from_utf8_lossy(&server.exchange(server.client, &request.buffer)).replace("\r\n", "|")
}

fn eval(server: &mut Server, script: &str) -> String {
    run(server, &["EVAL", script, "0"])
}

/// The message with which a script fails, without its code and position.
#[track_caller]
fn failure(server: &mut Server, script: &str) -> String {
    let reply = eval(server, script);
    let Some(message) = reply.strip_prefix("-ERR ") else { panic!("{script} gave {reply}") };
    let message = message.split_once(" script: ").map_or(message, |(message, _)| message);
    message.trim_start_matches("user_script:1: ").trim_end_matches('|').into()
}

/// Runs the commands in order on a new server.
#[track_caller]
fn assert_replies(steps: &[(&[&str], &str)]) {
    let mut server = session();
    for (words, reply) in steps {
        assert_eq!(run(&mut server, words), *reply, "{words:?}");
    }
}

/// Checks Lua expressions whose values are strings. They may use `hex` to show bytes.
#[track_caller]
fn assert_texts(cases: &[(&str, &str)]) {
    const HEX: &str = "local function hex(bytes) \
        return (bytes:gsub('.', function(byte) return bit.tohex(byte:byte(), 2) end)) end";
    let mut server = session();
    for (expression, text) in cases {
        let reply = eval(&mut server, &format!("{HEX} return ({expression})"));
        assert_eq!(reply, format!("${}|{text}|", text.len()), "{expression}");
    }
}

#[track_caller]
fn assert_failures(cases: &[(&str, &str)]) {
    let mut server = session();
    for (script, message) in cases {
        assert_eq!(failure(&mut server, script), *message, "{script}");
    }
}
