//! An append-only log is replayed, cut short or refused, and what loads can be dumped and restored.
//! The part of it that was called whole must load again, and be whole. Read as a manifest, the
//! input is refused or survives being written.
#![no_main]

use std::sync::LazyLock;

use ochre::persist::load::Content;
use ochre::persist::manifest::Manifest;
use ochre_fuzz::{Server, requests};
use rand::RngExt;
use rand::rngs::SmallRng;

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    if let Ok(manifest) = Manifest::parse(input) {
        assert_eq!(Manifest::parse(manifest.to_string().as_bytes()), Ok(manifest));
    }
    let mut server = Server::default();
    let outcome = server.load(input, Content::Log);
    server.check_values();
    if let Some(first) = outcome.ok().filter(|loaded| loaded.is_torn) {
        let again = Server::default().load(&input[..first.len as usize], Content::Log).unwrap();
        assert_eq!((again.len, again.is_torn), (first.len, false));
    }
});

static SEEDS: LazyLock<Vec<Vec<u8>>> = LazyLock::new(|| {
    let mut server = Server::default();
    server.engine.enable_effect_log();
    server.fill();
    let transaction = [&["MULTI"][..], &["SELECT", "1"], &["INCR", "a"], &["EXEC"]];
    vec![
        server.engine.effects.take(),
        server.save(),
        transaction.map(requests::encode).concat(),
        b"#TS:1800000000\r\n".into(),
        vec![0; 8],
        b"file a.rdb seq 1 type b\nfile \"b\\x00 c\" seq 1 type h\n# covers snapshot ff\n".into(),
        b"file a.aof seq 2 type i startoffset 7\n".into(),
    ]
});

ochre_fuzz::mutator!(add_a_command);

fn add_a_command(input: &mut Vec<u8>, random: &mut SmallRng) -> bool {
    if random.random() {
        return ochre_fuzz::plant(&SEEDS, input, random);
    }
    let from = random.random_range(0..=input.len());
    let next = input[from..].windows(2).position(|pair| pair == b"\n*");
    let at = next.filter(|_| random.random()).map_or(input.len(), |next| from + next + 1);
    let line = requests::request(random);
    input.splice(
        at..at,
        requests::split(line.as_bytes()).flat_map(|words| requests::encode(&words)),
    );
    true
}
