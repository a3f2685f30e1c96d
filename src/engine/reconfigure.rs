//! Changing settings while the server runs: all of them, or none.

use std::mem;

use super::Engine;
use crate::config::Config;

/// Why settings that were well formed could not be put in force.
#[derive(Debug)]
pub struct Refusal {
    /// The settings that may be to blame.
    pub settings: &'static [&'static str],
    pub reason: String,
}

impl Refusal {
    pub fn new(settings: &'static [&'static str], reason: impl Into<String>) -> Self {
        Self { settings, reason: reason.into() }
    }
}

impl Engine {
    /// Puts `config` in force, or else goes back to the old one. `named` are the settings that were
    /// asked for, changed or not.
    pub fn change_config(&mut self, config: Config, named: &[&str]) -> Result<(), Refusal> {
        let old = mem::replace(&mut self.config, config);
        if let Some(host) = self.host.clone()
            && let Err(refusal) = host.try_config(self, named)
        {
            self.config = old;
            if let Err(Refusal { reason, .. }) = host.try_config(self, &[]) {
                tracing::warn!("Cannot go back to the earlier settings: {reason}");
            }
            return Err(refusal);
        }
        self.apply_config();
        Ok(())
    }
}
