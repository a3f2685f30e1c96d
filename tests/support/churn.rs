//! Writes whose size shifts over time, which leave an allocator with sparse pages of every size.

use std::fs;

use super::{Client, Server, Value, encode_request};

/// About how many bytes of requests are sent before their replies are read.
const PIPELINE_BYTES: usize = 128 << 10;
/// What a key or member takes besides its value, roughly.
const OVERHEAD: usize = 32;
/// One key in this many stays in use, at first.
const HOT_SHARE: usize = 16;

#[derive(Clone, Copy, Debug)]
pub enum Shape {
    Strings,
    Hashes,
    SortedSets,
}

/// Sends requests in pipelines, and counts the errors.
pub struct Writer {
    pub client: Client,
    requests: Vec<u8>,
    count: usize,
    errors: usize,
}

impl Writer {
    pub fn new(server: &Server) -> Self {
        Self { client: server.client(), requests: Vec::new(), count: 0, errors: 0 }
    }

    pub fn send(&mut self, words: &[impl AsRef<[u8]>]) {
        self.requests.extend(encode_request(words));
        self.count += 1;
        if self.requests.len() >= PIPELINE_BYTES {
            self.flush();
        }
    }

    /// Waits for every reply, and returns how many so far were errors.
    pub fn flush(&mut self) -> usize {
        self.client.send_raw(&std::mem::take(&mut self.requests));
        let replies = (0..std::mem::take(&mut self.count)).map(|_| self.client.read().value);
        self.errors += replies.filter(Value::is_error).count();
        self.errors
    }

    /// Writes item `number` of a kind. Collections are filled 64 at a time, so that their members
    /// share pages, and have about 64 kB or 8 members each. Returns the key if it is new.
    pub fn write(
        &mut self,
        shape: Shape,
        kind: usize,
        number: usize,
        value: &[u8],
    ) -> Option<String> {
        let members = ((64 << 10) / (value.len() + OVERHEAD)).max(8);
        let (key, member) = match shape {
            Shape::Strings => (number, 0),
            _ => (number / (64 * members) * 64 + number % 64, number / 64 % members),
        };
        let (key, name) = (format!("{kind}:{key}"), member.to_string());
        let (key_bytes, name) = (key.as_bytes(), name.as_bytes());
        match shape {
            Shape::Strings => self.send(&[b"SET", key_bytes, value]),
            Shape::Hashes => self.send(&[b"HSET", key_bytes, name, value]),
            Shape::SortedSets => self.send(&[b"ZADD", key_bytes, name, &[name, value].concat()]),
        }
        (member == 0).then_some(key)
    }

    /// Writes one and a half times `limit` with each size in turn. Some of the keys of every size
    /// go on being used to the end.
    pub fn shift_sizes(&mut self, shape: Shape, sizes: &[usize], limit: usize) {
        let mut hot = Vec::new();
        for (phase, &size) in sizes.iter().enumerate() {
            let (value, fitting, mut keys) = (vec![b'x'; size], limit / (size + OVERHEAD), 0);
            for number in 0..fitting * 3 / 2 {
                if let Some(key) = self.write(shape, phase, number, &value) {
                    keys += 1;
                    hot.extend((keys % HOT_SHARE == 0 && number < fitting * 3 / 4).then_some(key));
                }
                if number % fitting.div_ceil(6) == 0 {
                    for keys in hot.chunks(256) {
                        self.send(&[&["TOUCH".to_owned()], keys].concat());
                    }
                }
            }
        }
    }
}

/// A line of the server's `/proc` status, such as `VmRSS` or its peak `VmHWM`, in bytes.
pub fn status_bytes(server: &Server, name: &str) -> usize {
    let status = fs::read_to_string(format!("/proc/{}/status", server.pid())).expect("it runs");
    let line = status.lines().find_map(|line| line.strip_prefix(name)).expect("Linux has the line");
    line.trim_matches(|c: char| !c.is_ascii_digit()).parse::<usize>().expect("kilobytes") << 10
}
