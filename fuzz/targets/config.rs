//! A redis.conf is read or refused. If it is read, its users and renames are taken or refused, and
//! the lines after a form feed are set as by CONFIG SET and must survive CONFIG REWRITE.
#![no_main]

use std::fs;
use std::path::Path;

use libfuzzer_sys::Corpus;
use ochre::base::words;
use ochre::config::{self, BYTE_ORDER_MARK, Change, Config, ConfigError, Setting};
use ochre_fuzz::Server;

/// Only `dir` and `include` look at a path while a file is read. These keep them in the temporary
/// directory, which the first line of the file makes the one that paths start from.
const PATHS: &[&str] = &["other.conf", "redis.conf", "*.conf", "[.conf", "missing", "."];

fn stays_inside(line: &[u8]) -> bool {
    let line = line.strip_prefix(BYTE_ORDER_MARK).unwrap_or(line).trim_ascii();
    let words = words::split(line).unwrap_or_default();
    let Some((name, values)) = words.split_first() else { return true };
    !matches!(&name.to_ascii_lowercase()[..], b"dir" | b"include")
        || values.iter().all(|value| PATHS.iter().any(|path| path.as_bytes() == value))
}

fn read(path: &Path) -> Result<Config, ConfigError> {
    config::from_command_line(["ochre-server".into(), path.into()].into_iter())
}

fn check(text: &[u8], changes: &[u8]) {
    let directory = tempfile::tempdir().unwrap();
    let path = directory.path().join("redis.conf");
    let first_line = format!("dir {:?}\n", directory.path());
    fs::write(&path, [first_line.as_bytes(), text].concat()).unwrap();
    fs::write(path.with_file_name("other.conf"), "maxmemory 1gb\nsave 1 2\nuser other").unwrap();
    let Ok(mut config) = read(&path) else { return };

    if !(config.users.is_empty() && config.renames.is_empty()) {
        let mut engine = Server::default().engine;
        config.renames.iter().for_each(|rename| _ = engine.table.rename(rename));
        engine.config.users = config.users.clone();
        _ = ochre::commands::load_configured_users(&mut engine);
    }

    for words in ochre_fuzz::requests::split(changes) {
        if let Some(setting) = Setting::find(&words[0]).filter(|it| it.change == Change::Live) {
            _ = setting.set(&mut config, &words[1..].join(&b' '));
        }
    }
    if config::rewrite(&config, |_| Ok(config.users.clone())).is_ok() {
        let reread = read(&path).unwrap();
        Setting::all().for_each(|setting| assert_eq!(setting.get(&reread), setting.get(&config)));
    }
}

libfuzzer_sys::fuzz_target!(|input: &[u8]| -> Corpus {
    let mut parts = input.splitn(2, |&byte| byte == 0x0c);
    let [text, changes] = [(); 2].map(|()| parts.next().unwrap_or_default());
    if !config::lines(text).all(stays_inside) {
        return Corpus::Reject;
    }
    check(text, changes);
    Corpus::Keep
});

ochre_fuzz::seeds!({
    let defaults = Config::default();
    let settings = Setting::all().map(|setting| {
        let value = setting.get(&defaults);
        let value = if value.is_empty() { "\"\"".into() } else { String::from_utf8_lossy(&value) };
        format!("\n{} {value}\n", setting.names[setting.names.len() - 1])
    });
    let others = [
        "\u{c}",
        "\u{feff}# A comment\r\n",
        "\nrename-command GET \"\"\nrename-command set put\n",
        "\nuser a on >secret ~a* %RW~b &c* -@all +get +config|get (~d +@write)\n",
        "\nmaxmemory 1gb\nsave 1 2\nnotify-keyspace-events KEA\nrequirepass \"a \\x00\"\n",
    ];
    let includes = PATHS.iter().map(|path| format!("\ninclude {path}\n"));
    let rare = includes.chain(others.map(String::from));
    Vec::from_iter(settings.chain(rare.cycle().take(100)))
});
