//! Why a call to etcd failed, in one line.

use std::{error, fmt, io, iter};

use tonic::Status;

use crate::config::describe_io;

#[derive(Debug)]
pub struct Error {
    url: String,
    cause: String,
}

impl Error {
    pub(super) fn new(url: &str, status: &Status) -> Self {
        let cause = match causes(status).last() {
            Some(root) => root.downcast_ref::<io::Error>().map_or(root.to_string(), describe_io),
            None => status.message().trim_start_matches("etcdserver: ").into(),
        };
        Self { url: url.into(), cause: cause.replace(char::is_control, " ") }
    }
}

/// What lies behind a status that was made on this side, outermost first.
pub(super) fn causes(status: &Status) -> impl Iterator<Item = &(dyn error::Error + 'static)> {
    iter::successors(error::Error::source(status), |cause| cause.source())
}

impl fmt::Display for Error {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        write!(out, "etcd at {}: {}", self.url, self.cause)
    }
}

impl error::Error for Error {}
