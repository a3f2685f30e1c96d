//! Requests that are rendered once, so that sending them again costs only a few new digits.
//!
//! A template is commands separated by `;`, with arguments separated by spaces. In an argument:
//!
//! | | Stands for |
//! |---|---|
//! | `{k10}`, `{m8}` | The key's or member's number in that many digits, the same all through the template |
//! | `{K10}`, `{M8}` | The number of some other, random key or member |
//! | `{r6}` | That many random digits |
//! | `{x64}` | That many bytes of filler |
//! | `{(}`, `{)}` | The braces of a hash tag |
//! | `{c}` | The workload's captured reply |

use std::ops::Range;

use rand::rngs::SmallRng;
use rand::{RngExt, SeedableRng};

use crate::row::Data;
use crate::support::encode_request;

/// Digits to rewrite for each request.
#[derive(Clone)]
struct Slot {
    digits: Range<usize>,
    number: Number,
}

#[derive(Clone, Copy, PartialEq)]
enum Number {
    Key,
    Member,
    RandomBelow(u64),
}

pub struct Template {
    bytes: Vec<u8>,
    slots: Vec<Slot>,
    pub commands: usize,
    keys: u64,
    members: u64,
}

impl Template {
    pub fn parse(text: &str, data: &Data, captured: &[u8]) -> Self {
        let Data { keys, members, .. } = *data;
        let mut template =
            Self { bytes: Vec::new(), slots: Vec::new(), commands: 0, keys, members };
        for command in text.split(';') {
            template.bytes.extend(format!("*{}\r\n", command.split_whitespace().count()).bytes());
            command.split_whitespace().for_each(|word| template.push_argument(word, captured));
            template.commands += 1;
        }
        template
    }

    pub fn size(&self) -> usize {
        self.bytes.len()
    }

    fn push_argument(&mut self, word: &str, captured: &[u8]) {
        let (mut argument, mut slots) = (Vec::new(), Vec::new());
        // Text and placeholders alternate.
        for (index, piece) in word.split(['{', '}']).enumerate() {
            let text = match piece {
                _ if index % 2 == 0 => Some(piece.as_bytes()),
                "c" => Some(captured),
                "(" => Some(&b"{"[..]),
                ")" => Some(&b"}"[..]),
                _ => None,
            };
            if let Some(text) = text {
                argument.extend_from_slice(text);
                continue;
            }
            let (letter, width) = piece.split_at(1);
            let width: usize = width.parse().unwrap_or_else(|_| panic!("{word}: no width"));
            let (number, limit) = match letter {
                "k" => (Number::Key, self.keys),
                "m" => (Number::Member, self.members),
                "K" => (Number::RandomBelow(self.keys), self.keys),
                "M" => (Number::RandomBelow(self.members), self.members),
                "r" => (Number::RandomBelow(10u64.pow(width as u32)), 10u64.pow(width as u32)),
                "x" => {
                    argument.extend((b'a'..=b'z').cycle().take(width));
                    continue;
                }
                _ => panic!("{word}: unknown placeholder"),
            };
            let changing = (limit - 1).to_string().len();
            assert!(changing <= width, "{word}: too few digits");
            argument.resize(argument.len() + width, b'0');
            slots.push(Slot { digits: argument.len() - changing..argument.len(), number });
        }
        self.bytes.extend(format!("${}\r\n", argument.len()).bytes());
        let start = self.bytes.len();
        let placed = |Slot { digits, number }| Slot {
            digits: start + digits.start..start + digits.end,
            number,
        };
        self.slots.extend(slots.into_iter().map(placed));
        self.bytes.extend(argument);
        self.bytes.extend(b"\r\n");
    }
}

#[derive(Clone, Copy, PartialEq)]
pub enum Order {
    /// Each key and member in turn.
    Sequential,
    Random,
    /// The n-th most popular is chosen about 1/n as often as the first.
    Zipf,
}

/// One pipeline: several copies of a template, inside a transaction or not.
pub struct Batch {
    pub template: Template,
    pub copies: u64,
    order: Order,
    /// What precedes and follows the copies. Both are empty outside a transaction.
    opening: usize,
    closing: Vec<u8>,
    bytes: Vec<u8>,
    next_item: u64,
    random: SmallRng,
}

impl Batch {
    pub fn new(template: Template, copies: usize, order: Order, in_multi: bool) -> Self {
        let wrapper = |name| if in_multi { encode_request(&[name]) } else { Vec::new() };
        let (opening, closing) = (wrapper("MULTI"), wrapper("EXEC"));
        let bytes = [&opening[..], &template.bytes.repeat(copies), &closing].concat();
        // Every server gets the same requests, and no batch follows another's choice of keys.
        let seed = template
            .bytes
            .iter()
            .fold(order as u64, |seed, &byte| seed.wrapping_mul(31).wrapping_add(byte.into()));
        let random = SmallRng::seed_from_u64(seed);
        Self {
            template,
            copies: copies as u64,
            order,
            opening: opening.len(),
            closing,
            bytes,
            next_item: 0,
            random,
        }
    }

    /// Renders up to a whole pipeline, and says how many replies it will get.
    pub fn render(&mut self, copies: u64) -> (&[u8], usize) {
        let Template { bytes: single, slots, commands, keys, members } = &self.template;
        let (copies, in_multi) = (copies as usize, !self.closing.is_empty());
        assert!(!in_multi || copies as u64 == self.copies, "a transaction is sent whole");
        let end = self.opening + copies * single.len();
        for request in self.bytes[self.opening..end].chunks_exact_mut(single.len()) {
            let (key, member) = match self.order {
                Order::Sequential => (self.next_item / members, self.next_item % members),
                Order::Random => {
                    (self.random.random_range(..*keys), self.random.random_range(..*members))
                }
                Order::Zipf => (zipf(&mut self.random, *keys), zipf(&mut self.random, *members)),
            };
            self.next_item += 1;
            for slot in slots {
                let number = match slot.number {
                    Number::Key => key,
                    Number::Member => member,
                    Number::RandomBelow(limit) => self.random.random_range(..limit),
                };
                write_digits(&mut request[slot.digits.clone()], number);
            }
        }
        (&self.bytes[..end + self.closing.len()], copies * commands + 2 * usize::from(in_multi))
    }
}

fn zipf(random: &mut SmallRng, count: u64) -> u64 {
    // A prime stride keeps the popular ones from being neighbours in memory.
    const STRIDE: u64 = 1_000_000_007;
    let rank = (count as f64 + 1.0).powf(random.random()) as u64;
    rank * STRIDE % count
}

fn write_digits(digits: &mut [u8], mut number: u64) {
    for digit in digits.iter_mut().rev() {
        *digit = b'0' + (number % 10) as u8;
        number /= 10;
    }
}
