//! Access control: who the users are, who each client is, and what it may do.
//!
//! A user never changes. A new version takes its place here and in each of its clients, and marks
//! those as restricted or not, so that a client with every right is never checked.

mod command_set;
mod demand;
mod enforcement;
mod foreign;
mod log;
mod patterns;
mod rules;
mod selector;
mod user;

use std::collections::BTreeMap;
use std::rc::Rc;

pub use command_set::category_named;
pub use log::{Context, Log, Reason};
pub use rules::{RuleError, has_spaces, join_selectors};
pub use selector::{Denial, Selector};
pub use user::{DEFAULT_USER, User};

use super::{Client, ClientKey, CommandTable, Endpoints, Engine, Mode, Topic};
use crate::config::Config;
use crate::resp::{Error, Result};

/// In order of name.
pub type Users = BTreeMap<Box<[u8]>, Rc<User>>;

pub struct Acl {
    /// The default user is always among them.
    users: Users,
    /// Whether a new client is the default user without AUTH.
    is_open: bool,
    /// The `requirepass` that was last acted on.
    requirepass: Vec<u8>,
    /// By command id.
    demands: Vec<demand::Demand>,
    pub log: Log,
    /// A client's line in CLIENT LIST, for the log. A layer above sets it.
    pub describe_client: fn(&Engine, ClientKey) -> String,
}

impl Acl {
    pub(super) fn new(table: &CommandTable, config: &Config) -> Self {
        Self {
            users: Users::from([(DEFAULT_USER.into(), User::initial(config).into())]),
            is_open: config.requirepass.is_empty(),
            requirepass: config.requirepass.clone(),
            demands: table.rows().iter().map(demand::Demand::of).collect(),
            log: Log::default(),
            describe_client: |_, _| String::new(),
        }
    }

    pub fn users(&self) -> &Users {
        &self.users
    }

    /// False if the default user is `nopass`.
    pub fn has_default_password(&self) -> bool {
        !self.users[DEFAULT_USER].takes_any_password
    }

    /// The user, if it is enabled and this is one of its passwords.
    pub fn authenticate(&self, name: &[u8], password: &[u8]) -> Option<&Rc<User>> {
        // Hashing first makes a wrong name as slow as a wrong password.
        let digest = user::digest(password);
        self.users.get(name).filter(|user| user.accepts(&digest))
    }
}

impl Client {
    /// `None` for a client with no connection, which has every right.
    pub fn user_name(&self) -> Option<&[u8]> {
        self.user.as_ref().map(|user| &user.name[..])
    }

    fn become_user(&mut self, user: Rc<User>) {
        self.mode.set(Mode::RESTRICTED, user.is_restricted());
        self.user = Some(user);
    }
}

impl Engine {
    #[inline]
    pub fn needs_password(&self, client: ClientKey) -> bool {
        self.clients[client].mode.contains(Mode::UNAUTHENTICATED) && !self.acl.is_open
    }

    /// Makes a client the default user, as a new connection is.
    pub fn log_out(&mut self, key: ClientKey) {
        let client = &mut self.clients[key];
        client.become_user(self.acl.users[DEFAULT_USER].clone());
        client.mode.set(Mode::UNAUTHENTICATED, !self.acl.is_open);
    }

    /// Makes the running client this user. `command` is what it sent, for the log.
    pub fn log_in(&mut self, command: &[u8], name: &[u8], password: &[u8]) -> Result<()> {
        let Some(user) = self.acl.authenticate(name, password).cloned() else {
            let context = if self.is_nested() { Context::Transaction } else { Context::Request };
            self.note_refusal(Reason::Auth, context, command, name);
            return Err(Error::coded(
                "WRONGPASS invalid username-password pair or user is disabled.",
            ));
        };
        let client = self.client_mut();
        client.become_user(user);
        client.mode -= Mode::UNAUTHENTICATED;
        Ok(())
    }

    /// The user of a request that comes from no client: the one that it names with its password, or
    /// else the default user if that needs none. A wrong password is counted and logged as AUTH's is.
    pub fn identify(
        &mut self,
        from: Endpoints,
        credentials: Option<[&[u8]; 2]>,
    ) -> Option<Rc<User>> {
        let Some([name, password]) = credentials else {
            return self.acl.is_open.then(|| self.acl.users[DEFAULT_USER].clone());
        };
        let user = self.acl.authenticate(name, password).cloned();
        if user.is_none() {
            let key = self.add_client(0, from);
            self.as_client(key, |engine| {
                engine.note_refusal(Reason::Auth, Context::Request, b"HTTP", name)
            });
            self.disconnect(key);
            self.clients.forget_waking(key);
        }
        user
    }

    /// Makes a new client the user that its TLS certificate names, if that is an enabled one.
    pub fn log_in_by_certificate(&mut self, key: ClientKey, name: &[u8]) {
        match self.acl.users.get(name).filter(|user| user.is_enabled) {
            Some(user) => {
                self.clients[key].become_user(user.clone());
                self.clients[key].mode -= Mode::UNAUTHENTICATED;
            }
            None => self.as_client(key, |engine| {
                engine.note_refusal(Reason::Certificate, Context::Request, b"", name);
            }),
        }
    }

    /// Adds a user, or replaces the one of that name.
    pub fn set_user(&mut self, user: User) {
        if self.acl.users.insert(user.name.clone(), user.into()).is_some() {
            self.users_changed();
        }
    }

    /// Deletes users other than the default one, and returns how many there were.
    pub fn delete_users(&mut self, names: &[&[u8]]) -> usize {
        let others = names.iter().filter(|&&name| name != DEFAULT_USER);
        let count = others.filter_map(|&name| self.acl.users.remove(name)).count();
        self.users_changed();
        count
    }

    /// Replaces every user. If the default user is not among them, `requirepass` describes it.
    pub fn replace_users(&mut self, mut users: Users) {
        users.entry(DEFAULT_USER.into()).or_insert_with(|| User::initial(&self.config).into());
        self.acl.users = users;
        self.users_changed();
    }

    /// A changed `requirepass` becomes the default user's only password.
    pub(super) fn apply_requirepass(&mut self) {
        if self.acl.requirepass != self.config.requirepass {
            self.acl.requirepass.clone_from(&self.config.requirepass);
            let mut user = User::clone(&self.acl.users[DEFAULT_USER]);
            user.require(&self.config.requirepass);
            self.set_user(user);
        }
    }

    /// Gives each client the new version of its user, and closes those whose user has gone or has
    /// lost a channel that they listen on.
    fn users_changed(&mut self) {
        let default = &self.acl.users[DEFAULT_USER];
        self.acl.is_open = default.is_enabled && default.takes_any_password;
        let changed = self.clients.iter().filter_map(|(key, client)| {
            let old = client.user.as_ref()?;
            match self.acl.users.get(&old.name) {
                Some(new) if Rc::ptr_eq(old, new) => None,
                Some(new) => Some((key, new.clone(), self.may_go_on_listening(key, new))),
                // What remains of its transaction gets no rights.
                None => Some((key, User::new(&old.name, &self.config).into(), false)),
            }
        });
        for (key, user, stays) in Vec::from_iter(changed) {
            self.clients[key].become_user(user);
            if !stays && key == self.current {
                self.client_mut().mode |= Mode::CLOSING;
            } else if !stays {
                self.clients.kill(key);
            }
        }
    }

    fn may_go_on_listening(&self, client: ClientKey, user: &User) -> bool {
        [Topic::Channel, Topic::Pattern, Topic::ShardChannel].into_iter().all(|topic| {
            let mut names = self.subscriptions[topic].names_of(client);
            names.all(|name| user.has_channel(name, topic == Topic::Pattern))
        })
    }
}
