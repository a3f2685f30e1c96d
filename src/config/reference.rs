//! The tables of docs/configuration.md, and the test that keeps them current.

use std::{env, fs};

use super::{Change, Config, Layout, REFUSED_DIRECTIVES, SETTINGS, Setting, Support, inert::INERT};
use crate::base::words;

const PATH: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/docs/configuration.md");
const COMMAND: &str = "OCHRE_UPDATE_DOCS=1 cargo test --lib reference";

fn names(setting: &Setting) -> String {
    Vec::from_iter(setting.names.iter().map(|name| format!("`{name}`"))).join(" or ")
}

/// The default as one would write it.
fn default(setting: &Setting) -> String {
    let value = setting.get(&Config::default());
    let text = String::from_utf8(value.clone()).unwrap();
    let number: u64 = text.parse().unwrap_or_default();
    let in_units = [(30, "gb"), (20, "mb")].into_iter().find_map(|(bits, unit)| {
        let (mut config, short) = (Config::default(), format!("{}{unit}", number >> bits));
        let is_same =
            setting.set(&mut config, short.as_bytes()).is_ok() && setting.get(&config) == value;
        (number > 0 && is_same).then_some(short)
    });
    match in_units {
        Some(short) => short,
        None if setting.name() == "dir" => "./".into(),
        None if setting.layout == Layout::OneWord || text.is_empty() => words::quote(&value),
        None => text,
    }
}

fn working_row(setting: &Setting) -> String {
    let change = match setting.change {
        Change::Live => "",
        Change::AtStartup | Change::OwnAtStartup => " *Start-up.*",
        Change::Protected => " *Protected.*",
    };
    format!("| {} | `{}` | {}{change} |\n", names(setting), default(setting), setting.doc())
}

fn tables() -> String {
    let mut text = String::from("\n## Settings that work\n");
    for section in SETTINGS.chunk_by(|a, b| a.section == b.section) {
        text += &format!(
            "\n### {}\n\n| Setting | Default | Meaning |\n|---|---|---|\n",
            section[0].section
        );
        text.extend(section.iter().map(working_row));
    }
    let (mut meaningless, mut refused) = (String::new(), String::new());
    for group in INERT.chunk_by(|a, b| a.support == b.support) {
        let list = |show: fn(&Setting) -> String| Vec::from_iter(group.iter().map(show)).join(", ");
        match group[0].support {
            Support::Meaningless(reason) => {
                meaningless += &format!("| {reason} | {} |\n", list(names))
            }
            Support::Refused(reason) => {
                let list =
                    list(|setting| format!("{} unless `{}`", names(setting), default(setting)));
                refused += &format!("| {reason} | {list} |\n");
            }
            Support::Works => unreachable!("it belongs in settings.rs"),
        }
    }
    refused.extend(REFUSED_DIRECTIVES.iter().map(|(name, why)| format!("| {why} | `{name}` |\n")));
    format!(
        "{text}
## Settings that have no effect

A valid value is accepted, shown by CONFIG GET and kept by CONFIG REWRITE. At start-up, the log names
those that are not at their defaults.

| Why | Settings |
|---|---|
{meaningless}
## Directives that stop the start

Ignoring these would put data or safety at risk. CONFIG SET refuses them too.

| Why | Directives |
|---|---|
{refused}"
    )
}

#[test]
fn the_page_is_up_to_date() {
    let (old, marker) = (fs::read_to_string(PATH).unwrap(), format!("{COMMAND} -->\n"));
    let new = format!("{}{marker}{}", old.split_once(&marker).unwrap().0, tables());
    if env::var_os("OCHRE_UPDATE_DOCS").is_some() {
        fs::write(PATH, &new).unwrap();
    }
    assert!(
        fs::read_to_string(PATH).unwrap() == new,
        "docs/configuration.md is stale: run {COMMAND}"
    );
}
