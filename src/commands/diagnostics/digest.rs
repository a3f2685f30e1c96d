//! Fingerprints of data that do not depend on how it is kept. They equal those of Redis's DEBUG
//! DIGEST, so that a copy made from either server can be checked against the other.

use std::fmt;

use sha1::{Digest as _, Sha1};

use crate::base::float;
use crate::collections::deque::End;
use crate::keyspace::Keyspace;
use crate::rdb;
use crate::types::hash::Hash;
use crate::types::list::List;
use crate::types::set::Set;
use crate::types::sorted_set::SortedSet;
use crate::types::stream::{Id, Stream};
use crate::types::string::Text;
use crate::types::{Kind, Stored, Type};

#[derive(Default)]
pub struct Digest([u8; 20]);

impl Digest {
    /// Takes in a part whose place among the others does not matter.
    fn include(&mut self, part: &[u8]) {
        self.0.iter_mut().zip(Sha1::digest(part)).for_each(|(byte, other)| *byte ^= other);
    }

    /// Takes in a part whose place does.
    fn append(&mut self, part: &[u8]) {
        self.include(part);
        self.0 = Sha1::digest(self.0).into();
    }

    fn append_value(&mut self, stored: &Stored) {
        let redis_type: u32 = match stored.kind() {
            Kind::String => 0,
            Kind::List => 1,
            Kind::Set => 2,
            Kind::SortedSet => 3,
            Kind::Hash => 4,
            Kind::Bloom => 5,
            Kind::Stream => 6,
        };
        self.append(&redis_type.to_be_bytes());
        match stored.kind() {
            Kind::String => self.append(Text::view(stored)),
            Kind::List => List::view(stored)
                .walk(End::Front, 0)
                .for_each(|item| item.with_text(|text| self.append(text))),
            Kind::Set => {
                Set::view(stored).iter().for_each(|item| item.with_text(|text| self.include(text)))
            }
            Kind::SortedSet => {
                for member in SortedSet::view(stored).iter() {
                    let mut pair = Self::default();
                    member.name.with_text(|name| pair.append(name));
                    pair.append(&float::format(member.score));
                    self.include(&pair.0);
                }
            }
            Kind::Hash => {
                let fields = Hash::view(stored);
                for (field, value) in fields.iter() {
                    let mut pair = Self::default();
                    field.with_text(|text| pair.append(text));
                    value.with_text(|text| pair.append(text));
                    if field.with_text(|field| fields.deadline(field)).flatten().is_some() {
                        pair.include(b"!!hexpire!!");
                    }
                    self.include(&pair.0);
                }
            }
            Kind::Stream => {
                for message in Stream::view(stored).log().range(Id::ZERO, Id::MAX) {
                    self.append(format!("{}.{}", message.id.ms, message.id.seq).as_bytes());
                    for [field, value] in message.fields() {
                        field.with_text(|text| self.append(text));
                        value.with_text(|text| self.append(text));
                    }
                }
            }
            Kind::Bloom => self.append(&serialized(stored)),
        }
        if stored.deadline().is_some() {
            self.include(b"!!expire!!");
        }
    }

    pub fn of_value(stored: &Stored) -> Self {
        let mut digest = Self::default();
        digest.append_value(stored);
        digest
    }

    pub fn of_all(keyspace: &Keyspace) -> Self {
        let mut all = Self::default();
        for (index, database) in (0u32..).zip(keyspace.databases()) {
            if !database.entries().is_empty() {
                all.append(&index.to_be_bytes());
            }
            for stored in database.entries().iter() {
                let mut entry = Self::default();
                entry.append(stored.key());
                entry.append_value(stored);
                all.include(&entry.0);
            }
        }
        all
    }
}

impl fmt::Display for Digest {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        self.0.iter().try_for_each(|byte| write!(out, "{byte:02x}"))
    }
}

/// A value as an RDB file holds it.
pub fn serialized(stored: &Stored) -> Vec<u8> {
    let mut bytes = Vec::new();
    rdb::write_value(&mut rdb::Writer::new(&mut bytes), rdb::Format::of(stored).0, stored);
    bytes
}
