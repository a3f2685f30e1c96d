//! The names of the stream that the data has come from. Two servers with the same name and offset
//! hold the same data.

use crate::base::id::{ID_LEN, random_id};
use crate::engine::{Backlog, Engine};

/// The field by which a replica's snapshot says that it holds more than its place in the stream.
pub const OWN_WRITES_FIELD: &str = "ochre-own-writes";

pub fn is_id(text: &str) -> bool {
    text.len() == ID_LEN && text.bytes().all(|byte| byte.is_ascii_alphanumeric())
}

/// It describes the data only while there is a backlog, as only then is every change counted.
pub struct History {
    pub id: String,
    /// The name that the stream had before, and the offset at which that changed.
    pub earlier: Option<(String, u64)>,
    /// The database that a primary's stream has selected, on its replica.
    pub database: usize,
    /// Where the last backlog ended.
    pub last_offset: u64,
}

impl History {
    pub fn new(engine: &mut Engine) -> Self {
        Self { id: random_id(&mut engine.random), earlier: None, database: 0, last_offset: 0 }
    }

    pub fn offset(&self, engine: &Engine) -> u64 {
        engine.effects.backlog.as_ref().map_or(self.last_offset, Backlog::end)
    }

    /// The data is that of the stream `id` at `offset`.
    pub fn adopt(&mut self, engine: &mut Engine, id: String, offset: u64, database: usize) {
        (self.id, self.earlier, self.database) = (id, None, database);
        engine.effects.backlog = Some(Backlog::starting_at(offset));
        engine.note_exact_copy();
    }

    /// Starts counting changes, unless they are counted already.
    pub fn begin(&mut self, engine: &mut Engine) {
        if engine.effects.backlog.is_none() {
            let id = random_id(&mut engine.random);
            self.adopt(engine, id, self.last_offset, 0);
            // A replica passes on its primary's commands, so its effects would repeat them.
            engine.stream_effects(!engine.is_replica());
        }
    }

    /// The same data goes on under a new name.
    pub fn rename(&mut self, engine: &Engine, id: String) {
        let old = std::mem::replace(&mut self.id, id);
        self.earlier = engine.effects.backlog.as_ref().map(|backlog| (old, backlog.end()));
    }

    /// Makes sure that no partial sync can go on from this data.
    pub fn end(&mut self, engine: &mut Engine) {
        *self = Self { last_offset: self.offset(engine), ..Self::new(engine) };
        engine.effects.backlog = None;
        engine.stream_effects(false);
    }

    /// Whether the backlog has all that follows `offset` of the stream `id`.
    pub fn continues(&self, engine: &Engine, id: &[u8], offset: u64) -> bool {
        let is = |known: &String| id.eq_ignore_ascii_case(known.as_bytes());
        let is_ours = is(&self.id)
            || self.earlier.as_ref().is_some_and(|(earlier, end)| is(earlier) && offset <= *end);
        let backlog = engine.effects.backlog.as_ref();
        is_ours && backlog.is_some_and(|kept| (kept.start()..=kept.end()).contains(&offset))
    }

    pub fn bookmark(&self, engine: &Engine) -> Option<String> {
        let offset = engine.effects.backlog.as_ref()?.end();
        let is_exact = !(engine.is_replica() && engine.has_own_writes());
        is_exact.then(|| format!("{} {offset} {}", self.id, self.database))
    }

    /// False if it is no bookmark that can be used.
    pub fn resume(&mut self, engine: &mut Engine, bookmark: &str) -> bool {
        let [id, offset, database] = Vec::from_iter(bookmark.split(' '))[..] else { return false };
        let (Ok(offset @ 0..), Ok(database)) = (offset.parse::<i64>(), database.parse()) else {
            return false;
        };
        let is_sound = is_id(id) && database < engine.config.databases;
        if is_sound {
            self.adopt(engine, id.into(), offset as u64, database);
        }
        is_sound
    }
}
