//! House rules: imports run one way, and `unsafe` stays in a few modules.

use std::fs;
use std::path::{Path, PathBuf};

/// A module may use those in earlier rows. docs/architecture.md describes them.
const LAYERS: &[&[&str]] = &[
    &["base"],
    &["resp", "config"],
    &["collections", "net"],
    &["types"],
    &["keyspace", "rdb"],
    &["engine"],
    &["script", "insight"],
    &["persist"],
    &["replication"],
    &["cluster"],
    &["commands"],
    &["console"],
    &["server"],
];

const MAY_BE_UNSAFE: &[&str] = &[
    "base/cpu.rs",
    "base/memory.rs",
    "base/process.rs",
    "base/slab",
    "collections/long_bytes.rs",
    "collections/record.rs",
    "collections/skiplist",
    "collections/table",
    "net/unfilled.rs",
    "script/bridge",
    "server/system.rs",
    "types/entry.rs",
];

/// The path below `src`, and the text, of each source file in `folder`.
fn sources(folder: &Path) -> Vec<(PathBuf, String)> {
    let root = Path::new(env!("CARGO_MANIFEST_DIR")).join("src");
    let mut found = Vec::new();
    for entry in fs::read_dir(root.join(folder)).unwrap() {
        let path = folder.join(entry.unwrap().file_name());
        if root.join(&path).is_dir() {
            found.extend(sources(&path));
        } else {
            found.push((path.clone(), fs::read_to_string(root.join(path)).unwrap()));
        }
    }
    found
}

#[test]
fn a_module_uses_only_the_layers_before_it() {
    for (path, text) in
        sources(Path::new("")).into_iter().filter(|(path, _)| path.iter().count() > 1)
    {
        let module = path.iter().next().unwrap().to_str().unwrap();
        let layer =
            LAYERS.iter().position(|row| row.contains(&module)).expect("a module has a layer");
        assert!(!text.contains("use crate::{"), "{path:?} hides its imports from this test");
        for later in LAYERS[layer..].concat().into_iter().filter(|&other| other != module) {
            assert!(!text.contains(&format!("crate::{later}::")), "{path:?} uses {later}");
        }
    }
}

#[test]
fn unsafe_code_stays_in_its_modules() {
    for (path, text) in sources(Path::new("")) {
        let may_be = MAY_BE_UNSAFE.iter().any(|allowed| path.starts_with(allowed));
        assert!(may_be || !text.contains("allow(unsafe_code)"), "{path:?} allows unsafe code");
    }
}
