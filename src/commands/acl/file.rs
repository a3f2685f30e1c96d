//! The ACL file: a line for each user, as ACL LIST shows them.

use std::fs;
use std::rc::Rc;

use crate::base::files;
use crate::config::{self, BYTE_ORDER_MARK};
use crate::engine::acl::{self, RuleError, User, Users};
use crate::engine::{Args, Engine};
use crate::resp::{Error, Result};

const MOST_ERRORS_SHOWN: usize = 20;

/// Why a user's rules were refused. It never quotes a rule that can hold a password.
pub(super) fn describe(error: &RuleError) -> String {
    match error {
        RuleError::UnknownName(rule) => {
            format!("Error in applying operation '{}': {}", rule.escape_ascii(), error.text())
        }
        _ => error.text().into(),
    }
}

/// The users of the file that `aclfile` names, or what is wrong with it.
pub(super) fn read(cx: &Engine) -> Result<Users, String> {
    let text = fs::read(&cx.config.aclfile).map_err(|error| {
        let (path, cause) = (cx.config.aclfile.display(), config::describe_io(&error));
        format!("Error loading ACLs, opening file '{path}': {cause}")
    })?;
    parse(cx, &text).map_err(|errors| {
        errors[..errors.len().min(MOST_ERRORS_SHOWN)].concat()
            + "WARNING: ACL errors detected, no change to the previously active ACL rules was \
               performed"
    })
}

/// Redis's texts for the errors are made to be joined.
fn parse(cx: &Engine, text: &[u8]) -> Result<Users, Vec<String>> {
    let path = cx.config.aclfile.display();
    if text.contains(&0) {
        return Err(vec![format!("{path}: this is UTF-16 or not text; save it as UTF-8. ")]);
    }
    let (mut users, mut errors) = (Users::new(), Vec::new());
    for (number, line) in (1..).zip(config::lines(text)) {
        // There is no quoting: a quote is part of the password or pattern that it is in.
        let line = line.strip_prefix(BYTE_ORDER_MARK).unwrap_or(line);
        let words = line.split(|&byte| acl::has_spaces(&[byte])).filter(|word| !word.is_empty());
        let words = Vec::from_iter(words);
        let (name, rules) = match &words[..] {
            [] | [[b'#', ..], ..] => continue,
            [keyword, name, rules @ ..] if keyword.eq_ignore_ascii_case(b"user") => (*name, rules),
            _ => {
                errors.push(format!(
                    "{path}:{number} should start with user keyword followed by the username. "
                ));
                continue;
            }
        };
        if users.contains_key(name) {
            let name = name.escape_ascii();
            errors.push(format!("WARNING: Duplicate user '{name}' found on line {number}. "));
            continue;
        }
        let mut user = User::new(name, &cx.config);
        let rules = acl::join_selectors(rules).unwrap_or_else(|_| {
            errors.push(format!("{path}:{number}: Unmatched parenthesis in selector definition."));
            Vec::new()
        });
        // After one such error, the next rules may be the rest of a password with spaces in it.
        for rule in rules {
            let Err(error) = user.apply(&rule, &cx.table, &cx.config) else { continue };
            errors.push(format!("{path}:{number}: {}. ", describe(&error)));
            if !matches!(error, RuleError::UnknownName(_)) {
                break;
            }
        }
        users.insert(name.into(), Rc::new(user));
    }
    if errors.is_empty() { Ok(users) } else { Err(errors) }
}

fn print(users: &Users) -> Vec<u8> {
    users.values().flat_map(|user| [user.line(), b"\n".into()]).flatten().collect()
}

fn require_file(cx: &Engine) -> Result<()> {
    if cx.config.aclfile.as_os_str().is_empty() {
        return Err(Error::new(
            "This Redis instance is not configured to use an ACL file. You may want to specify \
             users via the ACL SETUSER command and then issue a CONFIG REWRITE (assuming you have \
             a Redis configuration file set) in order to store users in the Redis configuration.",
        ));
    }
    Ok(())
}

pub(super) fn load(cx: &mut Engine, _: &mut Args) -> Result<()> {
    require_file(cx)?;
    cx.replace_users(read(cx).map_err(Error::new)?);
    cx.reply.ok();
    Ok(())
}

pub(super) fn save(cx: &mut Engine, _: &mut Args) -> Result<()> {
    require_file(cx)?;
    let text = print(cx.acl.users());
    let outcome = if parse(cx, &text).is_ok_and(|users| print(&users) == text) {
        files::replace_privately(&cx.config.aclfile, &text).map_err(|error| error.to_string())
    } else {
        Err("no line can give a user with an empty name, or a pattern that ends in ')' inside a \
             selector"
            .into())
    };
    outcome.map_err(|cause| {
        tracing::warn!("Cannot save users to {}: {cause}", cx.config.aclfile.display());
        Error::new(
            "There was an error trying to save the ACLs. Please check the server logs for more \
             information",
        )
    })?;
    cx.reply.ok();
    Ok(())
}
