//! The users that the server starts with, and the `user` lines that CONFIG REWRITE writes.

use std::rc::Rc;

use super::file;
use crate::config::UserLine;
use crate::engine::Engine;
use crate::engine::acl::{self, DEFAULT_USER, User, Users};

/// Takes the users from `aclfile` or the `user` lines. An error is one line that shows no password.
pub fn load_configured_users(cx: &mut Engine) -> Result<(), String> {
    let users = if cx.config.aclfile.as_os_str().is_empty() {
        define_all(cx, &cx.config.users)?
    } else if let Some(UserLine { place, .. }) = cx.config.users.first() {
        return Err(format!("{place}: users come from 'user' lines or from 'aclfile', not both"));
    } else {
        let path = cx.config.aclfile.display();
        file::read(cx).map_err(|cause| format!("cannot use aclfile {path}: {cause}"))?
    };
    cx.replace_users(users);
    let (default, required) = (&cx.acl.users()[DEFAULT_USER], User::initial(&cx.config).digests);
    if !required.iter().all(|digest| default.digests.contains(digest)) {
        tracing::warn!("'requirepass' has no effect: the default user is defined by its own rules");
    }
    Ok(())
}

fn define_all(cx: &Engine, lines: &[UserLine]) -> Result<Users, String> {
    let mut users = Users::new();
    for UserLine { name, rules, place } in lines {
        let user = define(cx, name, rules).map_err(|cause| format!("{place}: {cause}"))?;
        if users.insert(user.name.clone(), Rc::new(user)).is_some() {
            return Err(format!(
                "{place}: Duplicate user found. A user can only be defined once in config files"
            ));
        }
    }
    Ok(users)
}

fn define(cx: &Engine, name: &[u8], rules: &[Vec<u8>]) -> Result<User, String> {
    if acl::has_spaces(name) {
        return Err("Spaces not allowed in ACL usernames".into());
    }
    let words = Vec::from_iter(rules.iter().map(Vec::as_slice));
    let mut user = User::new(name, &cx.config);
    for rule in acl::join_selectors(&words).map_err(|_| "Unmatched parenthesis in selector")? {
        user.apply(&rule, &cx.table, &cx.config).map_err(|error| file::describe(&error))?;
    }
    Ok(user)
}

/// The lines that redis.conf needs to give the running users, beside those of the files that it
/// includes. A default user that `requirepass` describes needs none.
pub fn user_lines(cx: &Engine, included: &[UserLine]) -> Result<Vec<UserLine>, String> {
    if !cx.config.aclfile.as_os_str().is_empty() {
        return Ok(Vec::new());
    }
    let (live, mut given) = (cx.acl.users(), define_all(cx, included)?);
    let is_live = |user: &User| live.get(&user.name).is_some_and(|live| live.line() == user.line());
    if let Some(UserLine { name, place, .. }) =
        included.iter().find(|line| !is_live(&given[&line.name[..]]))
    {
        let name = name.escape_ascii();
        return Err(format!(
            "{place}: user '{name}' has changed, but included files are not edited"
        ));
    }
    given.entry(DEFAULT_USER.into()).or_insert_with(|| Rc::new(User::initial(&cx.config)));
    let needed =
        live.values().filter(|user| !given.get(&user.name).is_some_and(|user| is_live(user)));
    let line = |user: &Rc<User>| UserLine {
        name: user.name.to_vec(),
        rules: user.rules(),
        place: String::new(),
    };
    Ok(needed.map(line).collect())
}
