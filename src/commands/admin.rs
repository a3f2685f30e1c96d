//! Running the server: its settings, its clock, and stopping it.

use super::EVERY_NODE;
use crate::base::glob;
use crate::command;
use crate::config::{self, Change, Setting, StopOptions};
use crate::engine::{Args, Categories, Engine, Family, Mode, container, help};
use crate::resp::{Error, Result};

#[rustfmt::skip]
pub static FAMILY: Family = Family { group: "server", categories: Categories::empty(), commands: &[
    command!("config", -2, [], [], container,
        "", "Works with the server's settings."),
    command!("config|help", 2, [LOADING STALE], [], help,
        "", "Lists these subcommands."),
    command!("config|get", -3, [ADMIN NOSCRIPT LOADING STALE], [], config_get,
        "parameter [parameter ...]", "Returns the settings whose names match any of the patterns."),
    command!("config|set", -4, [ADMIN NOSCRIPT LOADING STALE], [], config_set,
        "parameter value [parameter value ...]", "Changes settings: all of them, or none if one is refused.", EVERY_NODE),
    command!("config|rewrite", 2, [ADMIN NOSCRIPT LOADING STALE], [], config_rewrite,
        "", "Writes the running settings into the file that the server was started with.", EVERY_NODE),
    command!("config|resetstat", 2, [ADMIN NOSCRIPT LOADING STALE], [], config_resetstat,
        "", "Sets the counters of INFO back to zero.", EVERY_NODE),
    command!("module", -2, [], [], container,
        "", "Answers tools that ask about modules. Ochre loads none."),
    command!("module|help", 2, [LOADING STALE], [], help,
        "", "Lists these subcommands."),
    command!("module|list", 2, [ADMIN NOSCRIPT], [], module_list,
        "", "Returns the loaded modules: an empty list.", "nondeterministic_output_order"),
    command!("time", 1, [LOADING STALE FAST], [], time,
        "", "Returns the Unix time, as seconds and microseconds.", "nondeterministic_output"),
    command!("shutdown", -1, [ADMIN NOSCRIPT LOADING STALE NO_MULTI ALLOW_BUSY], [], shutdown,
        "[NOSAVE | SAVE] [NOW] [FORCE] [ABORT]", "Syncs the log, saves a snapshot if there are save rules, and stops the server. Only FORCE stops it if that fails."),
]};

fn config_get(cx: &mut Engine, args: &mut Args) -> Result<()> {
    let mut found = Vec::new();
    for setting in Setting::all() {
        for name in setting.names.iter().map(|name| name.as_bytes()) {
            let pattern = args.rest().iter().find(|pattern| match setting.is_hidden {
                true => pattern.eq_ignore_ascii_case(name),
                false => glob::matches_ignoring_case(pattern, name),
            });
            // A name given in full comes back as it was spelt.
            let shown = pattern
                .map(|&pattern| if pattern.eq_ignore_ascii_case(name) { pattern } else { name });
            found.extend(shown.map(|shown| (shown, setting)));
        }
    }
    cx.reply.map(found.len());
    for (name, setting) in found {
        cx.reply.field(name).bulk(setting.get(&cx.config));
    }
    Ok(())
}

fn config_set(cx: &mut Engine, args: &mut Args) -> Result<()> {
    let pairs = args.pairs().map_err(|_| Error::Syntax)?;
    let may_change_protected =
        cx.config.enable_protected_configs.allows(cx.client().endpoints.is_loopback());
    let mut settings = Vec::new();
    for (index, [name, value]) in pairs.iter().enumerate() {
        let setting = Setting::find(name).ok_or_else(|| {
            Error::quoting("Unknown option or number of arguments for CONFIG SET -", name)
        })?;
        let is_immutable = setting.change == Change::AtStartup
            || setting.change == Change::OwnAtStartup && setting.get(&cx.config) != *value;
        match setting.change {
            _ if is_immutable => return Err(refusal(name, "can't set immutable config")),
            Change::Protected if !may_change_protected => {
                return Err(refusal(name, "can't set protected config"));
            }
            _ if pairs[..index].iter().any(|[earlier, _]| earlier.eq_ignore_ascii_case(name)) => {
                return Err(refusal(name, "duplicate parameter"));
            }
            _ => settings.push(setting),
        }
    }
    let mut config = cx.config.clone();
    for (setting, [name, value]) in settings.iter().zip(pairs) {
        setting
            .set(&mut config, value)
            .map_err(|reason| refusal(&name.to_ascii_lowercase(), &reason))?;
    }
    let named: Vec<_> = settings.iter().map(|setting| setting.name()).collect();
    cx.change_config(config, &named).map_err(|refused| {
        let blamed = named.iter().find(|name| refused.settings.contains(name));
        refusal(blamed.unwrap_or(&named[0]).as_bytes(), &refused.reason)
    })?;
    cx.reply.ok();
    Ok(())
}

fn refusal(name: &[u8], reason: &str) -> Error {
    Error::from_parts(&[
        b"ERR CONFIG SET failed (possibly related to argument '",
        name,
        b"') - ",
        reason.as_bytes(),
    ])
}

fn config_rewrite(cx: &mut Engine, _: &mut Args) -> Result<()> {
    config::rewrite(&cx.config, |included| super::acl::user_lines(cx, included)).map_err(
        |cause| {
            tracing::warn!("CONFIG REWRITE failed: {cause}");
            Error::new(cause)
        },
    )?;
    tracing::info!("CONFIG REWRITE has written the running settings to the file");
    cx.reply.ok();
    Ok(())
}

fn config_resetstat(cx: &mut Engine, _: &mut Args) -> Result<()> {
    cx.reset_stats();
    cx.reply.ok();
    Ok(())
}

fn module_list(cx: &mut Engine, _: &mut Args) -> Result<()> {
    cx.reply.array(0);
    Ok(())
}

fn time(cx: &mut Engine, _: &mut Args) -> Result<()> {
    let micros = cx.unix_micros();
    cx.reply.array(2);
    cx.reply.bulk_integer(micros / 1_000_000);
    cx.reply.bulk_integer(micros % 1_000_000);
    Ok(())
}

fn shutdown(cx: &mut Engine, args: &mut Args) -> Result<()> {
    let (mut options, mut aborts) = (StopOptions::empty(), false);
    while let Some(word) = args.optional() {
        match &String::from_utf8_lossy(word).to_uppercase()[..] {
            "ABORT" => aborts = true,
            name => options |= StopOptions::from_name(name).ok_or(Error::Syntax)?,
        }
    }
    if options.contains(StopOptions::SAVE | StopOptions::NOSAVE) || aborts && !options.is_empty() {
        return Err(Error::Syntax);
    }
    if aborts {
        return Err(Error::new("No shutdown in progress."));
    }
    if let Some(busy) = cx.busy.as_ref().filter(|_| !options.contains(StopOptions::NOSAVE)) {
        return Err(busy.clone());
    }
    tracing::info!("Client {} asked the server to stop", cx.client().id);
    crate::replication::stop(cx, options)?;
    // The closed connection is the reply.
    cx.client_mut().mode |= Mode::CLOSING;
    Ok(())
}
