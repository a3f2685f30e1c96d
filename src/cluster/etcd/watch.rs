//! The changes to a range of keys, as they happen.

use std::rc::Rc;

use futures_util::{StreamExt, stream};
use tokio::sync::oneshot;
use tonic::{Status, Streaming};

use super::link::{Link, Links, Session};
use super::messages::{Change, KeyRange, WatchCreateRequest, WatchRequest, WatchResponse};
use super::{Error, Event, Pair};

pub struct Watch {
    links: Rc<Links>,
    link: Rc<Link>,
    responses: Streaming<WatchResponse>,
    /// Dropping it ends the stream of requests, without which the call would never end.
    _requests: oneshot::Sender<()>,
}

impl Watch {
    pub(super) async fn open(
        links: &Rc<Links>,
        session: Session,
        prefix: &str,
        start_revision: i64,
    ) -> Result<Self, Status> {
        let KeyRange { key, range_end } = KeyRange::starting_with(prefix);
        let create = WatchCreateRequest { key, range_end, start_revision };
        let (_requests, dropped) = oneshot::channel();
        let requests = stream::iter([WatchRequest { create }]).chain(stream::pending());
        let mut responses =
            session.converse("/etcdserverpb.Watch/Watch", requests.take_until(dropped)).await?;
        // The first only says whether the watch was made.
        changes_in(responses.message().await?)?;
        Ok(Self { links: links.clone(), link: session.link, responses, _requests })
    }

    /// The events of one or more whole revisions. It may be cancelled without loss.
    ///
    /// An error ends the watch. One comes as soon as any other call finds the member at fault, as
    /// a member that hangs would otherwise look like one with nothing to tell.
    pub async fn next(&mut self) -> Result<Vec<Event>, Error> {
        loop {
            let response = tokio::select! {
                biased;
                response = self.responses.message() => response,
                _ = self.link.left.wait() => Err(Status::aborted("another call to it failed")),
            };
            let changes = response.and_then(changes_in);
            let changes = changes.map_err(|status| self.links.fail(&self.link, &status))?;
            if !changes.is_empty() {
                return Ok(changes.into_iter().map(Event::from).collect());
            }
        }
    }
}

fn changes_in(response: Option<WatchResponse>) -> Result<Vec<Change>, Status> {
    match response.ok_or_else(|| Status::unavailable("it ended the watch"))? {
        WatchResponse { compact_revision: revision @ 1.., .. } => Err(Status::out_of_range(
            format!("its history before revision {revision} is compacted"),
        )),
        WatchResponse { canceled: true, cancel_reason, .. } => {
            let reason = cancel_reason.rsplit("etcdserver: ").next().unwrap_or_default();
            Err(Status::permission_denied(format!("it cancelled the watch: {reason}")))
        }
        WatchResponse { events, .. } => Ok(events),
    }
}

impl From<Change> for Event {
    fn from(change: Change) -> Self {
        let pair = Pair::from(change.kv);
        match change.is_deletion {
            true => Self::Delete { key: pair.key, revision: pair.revision },
            false => Self::Put(pair),
        }
    }
}
