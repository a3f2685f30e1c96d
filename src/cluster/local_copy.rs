//! The node's own file: who it is, and the map as it last knew it. With that it can start while etcd
//! is down, and put back what etcd has lost.

use std::fs::{self, File};
use std::io::{self, ErrorKind};
use std::path::{self, Path, PathBuf};
use std::time::{Duration, Instant};

use serde::{Deserialize, Serialize};

use super::map::{Map, Node};
use crate::base::files;

const FORMAT: u32 = 1;
const LOCK_PATIENCE: Duration = Duration::from_secs(1);

#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct Saved {
    format: u32,
    /// The `cluster-name` that the map belongs to.
    name: String,
    /// False if a primary may have changed the map since. It must then ask etcd before it serves.
    pub is_current: bool,
    /// Whether an earlier primary of the shard may still have been taking writes.
    pub must_wait: bool,
    /// Whether the log has all the node's data. One that was switched off, or begun anew after a loss,
    /// does not.
    pub has_whole_log: bool,
    pub map: Map,
}

pub struct LocalCopy {
    path: PathBuf,
    /// Two processes under one id would both take writes.
    _lock: File,
}

fn about(path: &Path, cause: impl std::fmt::Display) -> io::Error {
    io::Error::other(format!("cannot use cluster-config-file {path:?}: {cause}"))
}

impl LocalCopy {
    /// Reads the file, or makes up a new node if there is none.
    pub fn open(file: &str, name: &str) -> io::Result<(Self, Saved)> {
        let path = path::absolute(file)?;
        let lock =
            File::create(path.with_added_extension("lock")).map_err(|it| about(&path, it))?;
        // The last process holds it until the system has freed its memory.
        let started = Instant::now();
        while lock.try_lock().is_err() {
            if started.elapsed() > LOCK_PATIENCE {
                return Err(about(&path, "another node is using it"));
            }
            std::thread::sleep(LOCK_PATIENCE / 100);
        }
        let text = match fs::read_to_string(&path) {
            Err(error) if error.kind() == ErrorKind::NotFound => String::new(),
            text => text.map_err(|error| about(&path, error))?,
        };
        let saved = parse(&text, name).map_err(|cause| about(&path, cause))?;
        Ok((Self { path, _lock: lock }, saved))
    }

    pub fn write(&self, saved: &Saved) -> io::Result<()> {
        // It holds the tokens of the nodes.
        files::replace_privately(&self.path, &serde_json::to_vec_pretty(saved)?)
            .map_err(|error| about(&self.path, error))
    }
}

fn parse(text: &str, name: &str) -> Result<Saved, String> {
    let text = text.trim_start_matches('\u{feff}').trim();
    if text.is_empty() {
        let (name, map) = (name.into(), Map::of(Node::alone()));
        let (is_current, must_wait, has_whole_log) = (true, false, false);
        return Ok(Saved { format: FORMAT, name, is_current, must_wait, has_whole_log, map });
    } else if text.contains("vars currentEpoch") {
        return Err("it is Redis's. Move it away, and make the cluster anew".into());
    }
    let saved: Saved = serde_json::from_str(text).map_err(|error| error.to_string())?;
    if saved.format != FORMAT {
        Err(format!("its format is {}, and this version reads {FORMAT}", saved.format))
    } else if !saved.map.nodes.contains_key(&saved.map.me)
        || saved.map.nodes.iter().any(|(id, node)| *id != node.id)
    {
        Err("the ids in it do not agree".into())
    } else if saved.name != name {
        Err(format!("it belongs to cluster-name {:?}, not {name:?}", saved.name))
    } else {
        Ok(saved)
    }
}
