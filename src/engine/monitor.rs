//! MONITOR: showing each command that runs to the clients that asked.

use std::fmt::Write;

use super::redaction::redacted;
use super::{Address, ClientKey, CommandId, Engine, Flags, Mode};

impl Engine {
    pub fn start_monitoring(&mut self) {
        self.monitors.push(self.current);
        self.client_mut().mode |= Mode::MONITOR;
        self.update_observers();
    }

    pub(super) fn stop_monitoring(&mut self, client: ClientKey) {
        self.monitors.retain(|&monitor| monitor != client);
        self.clients[client].mode -= Mode::MONITOR;
        self.update_observers();
    }

    #[cold]
    pub(super) fn show_to_monitors(&mut self, id: CommandId, words: &[&[u8]], by_script: bool) {
        if self.table[id].flags.contains(Flags::ADMIN) {
            return;
        }
        // A byte takes up to four in the line, which is then copied.
        if !self.client_budget.has_room_for(4 * words.iter().map(|word| word.len()).sum::<usize>())
        {
            return self
                .monitors
                .clone()
                .into_iter()
                .for_each(|monitor| self.evict_client(monitor));
        }
        let micros = self.unix_micros();
        let mut line = format!(
            "{}.{:06} [{} {}]",
            micros / 1_000_000,
            micros % 1_000_000,
            self.db.selected(),
            match &self.client().endpoints.peer {
                _ if by_script => "lua".to_owned(),
                Address::Unix(path) => format!("unix:{path}"),
                peer => peer.to_string(),
            },
        );
        for word in redacted(self.table[id].command.name, words) {
            line.push(' ');
            quote(word, &mut line);
        }
        self.push.add_recipients(self.monitors.iter().copied());
        self.fan_out(|frame| frame.status(line));
    }
}

/// Writes a word so that redis-cli would read it back.
fn quote(word: &[u8], line: &mut String) {
    line.push('"');
    for &byte in word {
        match byte {
            0x07 => line.push_str("\\a"),
            0x08 => line.push_str("\\b"),
            b'\'' => line.push('\''),
            _ => write!(line, "{}", byte.escape_ascii()).expect("a string takes any text"),
        }
    }
    line.push('"');
}
