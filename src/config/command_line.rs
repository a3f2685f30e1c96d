//! The command line, as redis-server takes it: `[redis.conf] [--name value ...] [-]`.

use std::ffi::OsString;
use std::io::{self, Read};
use std::os::unix::ffi::OsStringExt;

use clap::{Arg, ArgAction, Command, value_parser};

use super::file::{ConfigError, Reader};
use super::kinds::path_of;
use super::{Config, SETTINGS};
use crate::base::words;

const PLACE: &str = "command line";

const EXAMPLES: &str = "\
Examples:
  ochre-server
  ochre-server --port 7777 --bind 127.0.0.1 ::1
  ochre-server /etc/redis/redis.conf --loglevel verbose
  echo 'maxmemory 1gb' | ochre-server -";

/// Reads the file, then standard input, then the options, so that the later ones win.
///
/// `args` starts with the program's name, as [`std::env::args_os`] does.
/// `--help` and `--version` print their text and end the process.
pub fn from_command_line(args: impl Iterator<Item = OsString>) -> Result<Config, ConfigError> {
    let mut matches = command().get_matches_from(args);
    let args = matches.remove_many("arguments").into_iter().flatten();
    from_arguments(&args.map(OsString::into_vec).collect::<Vec<_>>(), io::stdin())
}

fn command() -> Command {
    let mut settings = String::new();
    let width = SETTINGS.iter().map(|row| row.name().len()).max().unwrap_or(0);
    for section in SETTINGS.chunk_by(|a, b| a.section == b.section) {
        settings += &format!("{}:\n", section[0].section);
        settings.extend(
            section.iter().map(|row| format!("  --{:<width$}  {}\n", row.name(), row.doc())),
        );
        settings.push('\n');
    }
    // Any setting may be an option with any number of words, so clap passes them through unread.
    let arguments = Arg::new("arguments")
        .num_args(0..)
        .trailing_var_arg(true)
        .allow_hyphen_values(true)
        .value_parser(value_parser!(OsString))
        .hide(true);
    let version = Arg::new("version")
        .short('v')
        .long("version")
        .action(ArgAction::Version)
        .help("Print version");
    Command::new(env!("CARGO_PKG_NAME"))
        .version(env!("CARGO_PKG_VERSION"))
        .about(env!("CARGO_PKG_DESCRIPTION"))
        .override_usage("ochre-server [redis.conf] [--name value ...] [-]")
        .after_help(settings + EXAMPLES)
        .disable_version_flag(true)
        .args([arguments, version])
}

pub(super) fn from_arguments(
    mut args: &[Vec<u8>],
    mut stdin: impl Read,
) -> Result<Config, ConfigError> {
    let mut reader = Reader::default();
    if let [file, rest @ ..] = args
        && !file.starts_with(b"-")
    {
        reader.config.file = Some(reader.config.dir.join(path_of(file)));
        reader.read_file(path_of(file))?;
        args = rest;
    }
    let options = match args {
        [dash, rest @ ..] if dash == b"-" => rest,
        [rest @ .., dash] if dash == b"-" => rest,
        _ => args,
    };
    if options.len() < args.len() {
        let mut text = Vec::new();
        stdin
            .read_to_end(&mut text)
            .map_err(|error| ConfigError::unreadable("standard input", &error))?;
        reader.read_text("standard input", &text)?;
    }
    apply_options(&mut reader, options)?;
    reader.finish()
}

fn apply_options(reader: &mut Reader, options: &[Vec<u8>]) -> Result<(), ConfigError> {
    let mut options = options.iter().peekable();
    while let Some(option) = options.next() {
        // An option may bring its value in the same argument: "--port 7777" or --port=7777.
        let mut words = split_option(option).ok_or_else(|| {
            ConfigError::new(
                PLACE,
                "expected --name value; only the first argument may be a file, and quotes must close",
            )
        })?;
        let name = words.remove(0);
        // A lone --save means --save "". Otherwise the first value may itself start with dashes.
        let may_stand_alone = name.eq_ignore_ascii_case(b"save");
        if words.is_empty() && !may_stand_alone {
            words.extend(options.next().cloned());
        }
        while let Some(word) = options.next_if(|word| !word.starts_with(b"--")) {
            words.push(word.clone());
        }
        if words.is_empty() && may_stand_alone {
            words.push(Vec::new());
        }
        reader.apply(PLACE, &name, &words)?;
    }
    Ok(())
}

/// The name of an option, then any values that are part of the same argument.
fn split_option(option: &[u8]) -> Option<Vec<Vec<u8>>> {
    let option = option.strip_prefix(b"--")?;
    match option.iter().position(|byte| b"= ".contains(byte)) {
        Some(at) if option[at] == b'=' => {
            Some(vec![option[..at].to_vec(), option[at + 1..].to_vec()])
        }
        _ => words::split(option).filter(|words| !words.is_empty()),
    }
}
