//! Judging a request, and the error for each place that it can come from.

use super::selector::Request;
use super::{Context, Denial, Reason, User};
use crate::engine::{Args, CommandId, Engine, Mode};
use crate::resp::{Error, Result};

impl Engine {
    #[inline]
    fn request<'a>(&'a self, id: CommandId, words: &'a [&'a [u8]]) -> Request<'a> {
        Request { id, row: &self.table[id], demand: &self.acl.demands[id], words }
    }

    /// The running client's user, unless it has every right.
    #[inline(always)]
    pub fn restricted_user(&self) -> Option<&User> {
        let client = self.client();
        if client.mode.contains(Mode::RESTRICTED) { client.user.as_deref() } else { None }
    }

    /// Whether `user` may send a request, whose arity has been checked.
    pub fn judge(&self, user: &User, id: CommandId, words: &[&[u8]]) -> Result<(), Denial> {
        user.check(self.request(id, words))
    }

    /// Whether `user` may run the command of this full name, which takes no key.
    pub fn allows(&self, user: &User, name: &str) -> bool {
        let words = Vec::from_iter(name.split('|').map(str::as_bytes));
        self.table.find_full(name.as_bytes()).is_some_and(|id| self.judge(user, id, &words).is_ok())
    }

    /// As `judge`, for the running client.
    #[inline(always)]
    pub fn judge_client(&self, id: CommandId, words: &[&[u8]]) -> Result<(), Denial> {
        self.restricted_user().map_or(Ok(()), |user| self.judge(user, id, words))
    }

    /// As `judge_client`, but a refusal is logged and becomes the error for `context`.
    #[inline(always)]
    pub fn authorize(&mut self, id: CommandId, words: &[&[u8]], context: Context) -> Result<()> {
        self.judge_client(id, words).map_err(|denial| self.deny(denial, id, words, context))
    }

    /// Whether the running command may read keys that its words do not name.
    pub fn may_read_any_key(&self, args: &Args) -> bool {
        let request = self.request(args.id, args.words());
        self.restricted_user().is_none_or(|user| user.reads_every_key_in(request))
    }

    #[cold]
    fn deny(&mut self, denial: Denial, id: CommandId, words: &[&[u8]], context: Context) -> Error {
        let user = self.client().user.clone().expect("only a user is refused");
        let (reason, object) = self.culprit(denial, id, words);
        self.note_refusal(reason, context, object, &user.name);
        // The name of a key or channel stays out of errors, which applications log.
        let why = match (context, denial) {
            (Context::Transaction, Denial::Command) => {
                "no permission to execute the command or subcommand".into()
            }
            (Context::Transaction, Denial::Key(_)) => {
                "no permission to touch the specified keys".into()
            }
            (Context::Transaction, Denial::Channel(_)) => {
                "no permission to access one of the channels used as arguments".into()
            }
            (_, Denial::Command) => self.explain(denial, &user, id, words),
            (_, Denial::Key(_)) => "No permissions to access a key".into(),
            (_, Denial::Channel(_)) => "No permissions to access a channel".into(),
        };
        let lead = match context {
            Context::Request => "NOPERM ",
            Context::Script => "ERR ACL failure in script: ",
            Context::Transaction => {
                "NOPERM ACLs rules changed between the moment the transaction was accumulated and \
                 the EXEC call. This command is no longer allowed for the following reason: "
            }
        };
        Error::from_parts(&[lead.as_bytes(), &why])
    }

    fn culprit<'a>(&self, denial: Denial, id: CommandId, words: &[&'a [u8]]) -> (Reason, &'a [u8]) {
        match denial {
            Denial::Command => (Reason::Command, self.table[id].command.name.as_bytes()),
            Denial::Key(at) => (Reason::Key, words[at]),
            Denial::Channel(at) => (Reason::Channel, words[at]),
        }
    }

    /// A sentence that names the user and what was refused.
    pub fn explain(&self, denial: Denial, user: &User, id: CommandId, words: &[&[u8]]) -> Vec<u8> {
        let (reason, object) = self.culprit(denial, id, words);
        let verb = if reason == Reason::Command { "run" } else { "access" };
        let middle = format!(" has no permissions to {verb} the '");
        [b"User ", &user.name[..], middle.as_bytes(), object, b"' ", reason.name().as_bytes()]
            .concat()
    }
}
