//! The bookmark: a line that a clean stop leaves for the next start, on where the data stands in its
//! replication stream. It names the files that it goes with, and is deleted before they can change.

use std::io::{self, Read};

use super::disk::Access;
use super::folder::Folder;
use super::recovery::{Plan, Source};
use crate::config::Config;

const NAME: &str = "replication.state";
const LONGEST: u64 = 64 << 10;

/// The last line, so a file that is cut short matches nothing.
fn seal(sources: &[Source]) -> io::Result<String> {
    let sums = sources.iter().map(|source| Ok(format!("{:032x} ", source.fingerprint(NAME)?)));
    Ok(sums.collect::<io::Result<String>>()? + "\n")
}

/// The data is whole in the log if it `is_logged`, and otherwise in the snapshot.
pub fn leave(folder: &Folder, config: &Config, is_logged: bool, line: &str) -> io::Result<()> {
    let plan = Plan::make(folder, config)?;
    if plan.log.is_some() != is_logged {
        return Ok(());
    }
    let file = folder.disk.open(&folder.path.join(NAME), Access::Create)?;
    file.write_all(format!("{line}\n{}", seal(&plan.sources)?).as_bytes(), &mut 0)?;
    file.sync()?;
    folder.disk.sync_folder(&folder.path)
}

pub fn take(folder: &Folder, sources: &[Source]) -> Option<String> {
    let (path, mut text) = (folder.path.join(NAME), String::new());
    if sources.is_empty() {
        return None;
    }
    let file = folder.disk.open(&path, Access::Read).ok()?;
    let reading = file.reader(0).take(LONGEST).read_to_string(&mut text);
    folder.disk.remove(&path).and(folder.disk.sync_folder(&folder.path)).and(reading).ok()?;
    let (line, sums) = text.split_once('\n')?;
    (sums == seal(sources).ok()?).then(|| line.into())
}
