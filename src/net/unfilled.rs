//! Reading into memory that was never written, which spares a large buffer from being zeroed first.
//!
//! Invariant: a vector is lengthened only by the bytes that the system has written.
#![allow(unsafe_code)]

use std::os::fd::AsFd;

use rustix::net::{RecvFlags, recv};

/// Appends up to `most` bytes, for which `bytes` has the capacity, and says how many.
pub fn receive(socket: impl AsFd, bytes: &mut Vec<u8>, most: usize) -> rustix::io::Result<usize> {
    let ((written, _), _) =
        recv(socket, &mut bytes.spare_capacity_mut()[..most], RecvFlags::empty())?;
    let count = written.len();
    // SAFETY: `written` is initialised, and starts where the vector ends.
    unsafe { bytes.set_len(bytes.len() + count) };
    Ok(count)
}

#[cfg(test)]
mod tests {
    use std::io::Write;
    use std::os::unix::net::UnixStream;

    use rand::{RngExt, SeedableRng, rngs::SmallRng};

    #[test]
    fn a_vector_gains_exactly_what_was_sent() {
        let mut random = SmallRng::seed_from_u64(4);
        let (mut sender, receiver) = UnixStream::pair().unwrap();
        receiver.set_nonblocking(true).unwrap();
        let (mut sent, mut bytes) = (Vec::new(), Vec::with_capacity(1 << 20));
        for _ in 0..2000 {
            let piece = Vec::from_iter((0..random.random_range(0..50)).map(|_| random.random()));
            sender.write_all(&piece).unwrap();
            sent.extend(piece);
            let (most, before) = (random.random_range(1..200), bytes.len());
            let count = super::receive(&receiver, &mut bytes, most).unwrap_or(0);
            assert!(count == most.min(sent.len() - before) && bytes == sent[..before + count]);
        }
    }
}
