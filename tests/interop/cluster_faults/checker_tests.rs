//! The checker passes a sound history, and finds each thing that is then made wrong in it.

use super::checker::check;
use super::history::{Action, History, Key, Move, Outcome, Receipt, Reign, Time, Write};

fn key(name: &str) -> Key {
    Key { slot: i64::from(name.starts_with("moved")), name: name.into() }
}

fn token(number: u64) -> String {
    format!("{number:07},")
}

/// Its token is its time. Node 1 is of epoch 1.
fn write(at: u64, node: usize, action: Action, name: &str, number: i64) -> Write {
    let receipt = Receipt { number, epoch: u64::from(node == 1), is_confirmed: false };
    let (sent, ended) = (Time::from_secs(at), Time::from_secs(at + 1));
    let outcome = Outcome::Acknowledged(receipt);
    Write { key: key(name), action, token: token(at), node, sent, ended, outcome }
}

fn hold(history: &mut History, shard: usize, name: &str, tokens: &[u64]) {
    history.contents[shard].insert(key(name), tokens.iter().copied().map(token).collect());
}

/// Node 1 is elected in place of node 0, without the write at 40. Then slot 1 moves to node 2.
fn sound() -> History {
    use Action::{Append, Delete, Set};
    let reign = |node, epoch| Reign { node, epoch, was_handed_over: false };
    let (opened, closed) = (Time::from_secs(60), Time::from_secs(90));
    let mut history = History {
        initial: ["log", "still", "moved"].map(|name| (key(name), token(0))).into(),
        writes: vec![
            write(10, 0, Set, "brief", 1),
            write(20, 0, Delete, "brief", 1),
            write(25, 0, Set, "lasting", 1),
            write(30, 0, Append, "log", 16),
            write(40, 0, Append, "log", 24),
            write(50, 1, Append, "log", 24),
            write(70, 1, Append, "moved", 16),
            write(80, 2, Append, "moved", 24),
        ],
        moves: vec![Move { slot: 1, from: 0, to: 1, opened, closed }],
        reigns: vec![reign(0, 0), reign(2, 0), reign(1, 1)],
        ..History::default()
    };
    hold(&mut history, 0, "log", &[0, 30, 50]);
    hold(&mut history, 0, "still", &[0]);
    hold(&mut history, 0, "lasting", &[25]);
    hold(&mut history, 1, "moved", &[0, 70, 80]);
    history
}

#[track_caller]
fn finds(complaint: &str, spoil: impl FnOnce(&mut History)) {
    let mut history = sound();
    spoil(&mut history);
    let verdict = check(&history);
    assert!(verdict.as_ref().is_err_and(|text| text.contains(complaint)), "{verdict:?}");
}

#[test]
fn an_election_may_lose_the_last_writes() {
    assert_eq!(check(&sound()), Ok(1));
}

#[test]
fn two_writers_are_found() {
    for (at, node, name) in [(55, 0, "log"), (85, 1, "moved"), (95, 1, "moved"), (55, 2, "moved")] {
        finds("two writers", |it| it.writes.push(write(at, node, Action::Append, name, 32)));
    }
    finds("no primary", |it| it.writes.push(write(55, 3, Action::Append, "log", 32)));
}

#[test]
fn wrong_contents_are_found() {
    finds("stray", |it| hold(it, 0, "moved", &[0]));
    finds("first value", |it| _ = it.contents[0].remove(&key("still")));
    finds("unasked", |it| hold(it, 0, "still", &[0, 30]));
    finds("unasked", |it| it.writes[5].outcome = Outcome::Refused);
    finds("twice", |it| hold(it, 0, "log", &[0, 30, 50, 50]));
    finds("out of order", |it| hold(it, 0, "log", &[0, 50, 30]));
}

#[test]
fn losses_that_no_election_explains_are_found() {
    finds("no failover", |it| it.reigns[2].was_handed_over = true);
    finds("no failover", |it| hold(it, 1, "moved", &[0, 70]));
    finds("the later", |it| _ = it.contents[0].remove(&key("lasting")));
    finds("the later", |it| hold(it, 0, "brief", &[10]));
    finds("WAIT", |it| {
        it.writes[4].outcome =
            Outcome::Acknowledged(Receipt { number: 24, epoch: 0, is_confirmed: true });
    });
}
