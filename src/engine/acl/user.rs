//! A user: a name, passwords and selectors. Only the digest of a password is kept.

use sha2::{Digest, Sha256};
use subtle::{Choice, ConstantTimeEq};

use super::patterns::Rights;
use super::rules::RuleError;
use super::selector::{Denial, Request, Selector};
use crate::base::words;
use crate::config::Config;
use crate::engine::CommandTable;

pub const DEFAULT_USER: &[u8] = b"default";

#[derive(Clone)]
pub struct User {
    pub name: Box<[u8]>,
    pub(super) is_enabled: bool,
    pub(super) takes_any_password: bool,
    /// Only shown: every payload is checked in full.
    skips_sanitizing: bool,
    /// SHA-256, in lower-case hexadecimal.
    pub digests: Vec<String>,
    pub root: Selector,
    /// Those in parentheses. A request must pass one selector as a whole.
    pub selectors: Vec<Selector>,
}

impl User {
    /// A user who can neither log in nor run anything.
    pub fn new(name: &[u8], config: &Config) -> Self {
        Self {
            name: name.into(),
            is_enabled: false,
            takes_any_password: false,
            skips_sanitizing: false,
            digests: Vec::new(),
            root: Selector::new(config),
            selectors: Vec::new(),
        }
    }

    /// The default user, where nothing but `requirepass` describes it.
    pub fn initial(config: &Config) -> Self {
        let root = Selector::everything();
        let mut user = Self { is_enabled: true, root, ..Self::new(DEFAULT_USER, config) };
        user.require(&config.requirepass);
        user
    }

    /// Makes this the only password. An empty one means that any will do.
    pub(super) fn require(&mut self, password: &[u8]) {
        self.takes_any_password = password.is_empty();
        self.digests = Vec::from_iter((!password.is_empty()).then(|| digest(password)));
    }

    /// Applies one rule. A selector, with its parentheses, is one rule.
    pub fn apply(
        &mut self,
        rule: &[u8],
        table: &CommandTable,
        config: &Config,
    ) -> Result<(), RuleError> {
        match rule {
            [b'>', password @ ..] => self.add_password(digest(password)),
            [b'#', digest @ ..] => self.add_password(parse_digest(digest)?),
            [b'<', password @ ..] => self.remove_password(&digest(password))?,
            [b'!', digest @ ..] => self.remove_password(&parse_digest(digest)?)?,
            [b'(', inner @ .., b')'] => {
                let mut selector = Selector::new(config);
                let rules = words::split(inner).filter(|_| !inner.contains(&0));
                for rule in rules.ok_or(RuleError::Syntax)? {
                    // A selector is written out with no quoting, so a quote would not read back.
                    if rule.iter().any(|byte| b"\"'".contains(byte)) {
                        return Err(RuleError::Syntax);
                    }
                    selector.apply(&rule, table)?;
                }
                self.selectors.push(selector);
            }
            _ => match &rule.to_ascii_lowercase()[..] {
                b"" => {}
                b"on" => self.is_enabled = true,
                b"off" => self.is_enabled = false,
                b"sanitize-payload" => self.skips_sanitizing = false,
                b"skip-sanitize-payload" => self.skips_sanitizing = true,
                b"nopass" => self.require(b""),
                b"resetpass" => (self.takes_any_password, self.digests) = (false, Vec::new()),
                b"clearselectors" => self.selectors.clear(),
                b"reset" => *self = Self::new(&self.name, config),
                _ => self.root.apply(rule, table)?,
            },
        }
        Ok(())
    }

    fn add_password(&mut self, digest: String) {
        self.takes_any_password = false;
        if !self.digests.contains(&digest) {
            self.digests.push(digest);
        }
    }

    fn remove_password(&mut self, digest: &str) -> Result<(), RuleError> {
        let index = self.digests.iter().position(|known| known == digest);
        self.digests.remove(index.ok_or(RuleError::NoSuchPassword)?);
        Ok(())
    }

    /// Takes the same time whichever password the digest is of, or however near it comes.
    pub(super) fn accepts(&self, digest: &str) -> bool {
        let matches = self.digests.iter().map(|known| known.as_bytes().ct_eq(digest.as_bytes()));
        let is_known = bool::from(matches.fold(Choice::from(0), |any, this| any | this));
        self.is_enabled && (self.takes_any_password || is_known)
    }

    fn all_selectors(&self) -> impl Iterator<Item = &Selector> {
        [&self.root].into_iter().chain(&self.selectors)
    }

    pub(super) fn is_restricted(&self) -> bool {
        !self.all_selectors().any(Selector::is_everything)
    }

    #[inline]
    pub(super) fn check(&self, request: Request) -> Result<(), Denial> {
        let Err(mut denial) = self.root.check(request) else { return Ok(()) };
        for selector in &self.selectors {
            let Err(other) = selector.check(request) else { return Ok(()) };
            denial = denial.max(other);
        }
        Err(denial)
    }

    /// Whether one selector both allows the request and reads every key.
    pub(super) fn reads_every_key_in(&self, request: Request) -> bool {
        self.all_selectors().any(|selector| {
            selector.keys.include(b"*", Rights::READ) && selector.check(request).is_ok()
        })
    }

    /// Whether the key patterns let this user read `key`, by whichever commands they have.
    pub fn may_read(&self, key: &[u8]) -> bool {
        self.all_selectors().any(|selector| selector.keys.reach(key, Rights::READ))
    }

    /// The same for every key that starts with `start`. Only `*` and globs like `shop:*` say so.
    pub fn may_read_all_under(&self, start: &[u8]) -> bool {
        self.all_selectors().any(|selector| selector.keys.cover(start, Rights::READ))
    }

    pub(super) fn has_channel(&self, name: &[u8], is_glob: bool) -> bool {
        self.all_selectors().any(|selector| selector.has_channel(name, is_glob))
    }

    pub fn flags(&self) -> Vec<&'static str> {
        let mut flags = vec![if self.is_enabled { "on" } else { "off" }];
        flags.extend(self.takes_any_password.then_some("nopass"));
        flags.push(if self.skips_sanitizing {
            "skip-sanitize-payload"
        } else {
            "sanitize-payload"
        });
        flags
    }

    /// The rules that make a new user into this one.
    pub fn rules(&self) -> Vec<Vec<u8>> {
        let mut rules = Vec::from_iter(self.flags().into_iter().map(Vec::from));
        rules.extend(self.digests.iter().map(|digest| format!("#{digest}").into()));
        rules.extend(self.root.rules());
        let enclose =
            |selector: &Selector| [b"(", &selector.rules().join(&b' ')[..], b")"].concat();
        rules.extend(self.selectors.iter().map(enclose));
        rules
    }

    /// This user's line in ACL LIST and the ACL file.
    pub fn line(&self) -> Vec<u8> {
        [b"user", &self.name[..], &self.rules().join(&b' ')].join(&b' ')
    }
}

pub(super) fn digest(password: &[u8]) -> String {
    Sha256::digest(password).iter().map(|byte| format!("{byte:02x}")).collect()
}

fn parse_digest(text: &[u8]) -> Result<String, RuleError> {
    let is_digest =
        text.len() == 64 && text.iter().all(|byte| matches!(byte, b'0'..=b'9' | b'a'..=b'f'));
    is_digest.then(|| String::from_utf8_lossy(text).into()).ok_or(RuleError::BadHash)
}
