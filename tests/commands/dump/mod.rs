//! DUMP and RESTORE, and their forms for functions.

mod foreign;
mod formats;
mod options;
mod round_trips;
#[path = "../../support/samples.rs"]
pub mod samples;

use crc_fast::CrcAlgorithm::Crc64Redis;
use ochre::resp::Reply;

use crate::harness::Server;

const OK: &[u8] = b"+OK\r\n";
const BAD_FORMAT: &[u8] = b"-ERR Bad data format\r\n";
/// The version and the checksum.
const FOOTER_LEN: usize = 10;

fn call(server: &mut Server, words: &[impl AsRef<[u8]>]) -> Vec<u8> {
    let mut request = Reply::default();
    request.bulks(words);
    server.exchange(server.client, &request.buffer)
}

/// The string with which a command answers.
fn payload(server: &mut Server, command: &str) -> Vec<u8> {
    let reply = call(server, &samples::words(command));
    let start = reply.iter().position(|&byte| byte == b'\n').unwrap() + 1;
    reply[start..reply.len() - 2].to_vec()
}

fn restore(server: &mut Server, payload: &[u8]) -> Vec<u8> {
    call(server, &[b"RESTORE", samples::KEY.as_bytes(), b"0", payload, b"REPLACE"])
}

fn sealed(body: &[u8], version: u16) -> Vec<u8> {
    let summed = [body, &version.to_le_bytes()].concat();
    [&summed[..], &crc_fast::checksum(Crc64Redis, &summed).to_le_bytes()].concat()
}

/// Restores every cut of a body, and changes to each of its bytes, all with a right checksum.
/// Whatever is accepted must be a value that can be read, and dumped and restored again.
fn damage(body: &[u8], version: u16, reads: &[samples::Words]) {
    let mut server = Server::new();
    for at in 0..body.len() {
        assert_eq!(
            restore(&mut server, &sealed(&body[..at], version)),
            BAD_FORMAT,
            "{body:?} to {at}"
        );
        for byte in [0, 0x7f, 0x81, 0xff, body[at] ^ 1, body[at].wrapping_add(2)] {
            let altered = [&body[..at], &[byte], &body[at + 1..]].concat();
            if restore(&mut server, &sealed(&altered, version)) != OK {
                continue;
            }
            reads.iter().for_each(|read| drop(call(&mut server, read)));
            if call(&mut server, &["DUMP", samples::KEY]) != b"$-1\r\n" {
                let again = payload(&mut server, "DUMP @");
                assert_eq!(restore(&mut server, &again), OK, "{altered:?}");
            }
        }
    }
}
