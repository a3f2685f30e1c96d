//! The connection to one member of etcd: logging in, deadlines, and moving on to the next member.

use std::cell::{Cell, RefCell};
use std::rc::Rc;
use std::time::Duration;

use futures_util::Stream;
use hyper::http::uri::PathAndQuery;
use prost::Message;
use tokio::sync::{Mutex, OnceCell, SetOnce};
use tokio::time::{Instant, timeout_at};
use tonic::client::Grpc;
use tonic::metadata::{AsciiMetadataValue, MetadataValue};
use tonic::transport::Channel;
use tonic::{Code, ConnectError, Request, Status, Streaming};
use tonic_prost::ProstCodec;

use super::error::causes;
use super::messages::AuthenticateResponse;
use super::{Error, Settings};

/// Whether a call that failed may go to another member.
#[derive(Clone, Copy, PartialEq)]
pub enum Resend {
    Freely,
    IfUnsent,
}

/// `None` if etcd asks for no login.
type Token = Option<AsciiMetadataValue>;

/// One stay with one member.
#[derive(Default)]
pub struct Link {
    member: usize,
    channel: OnceCell<Channel>,
    /// `None` until the next login. It is not carried to another link: a member that has not
    /// come as far as the token waits, rather than refuse it.
    token: Mutex<Option<Token>>,
    /// Set once calls go to another link.
    pub left: SetOnce<()>,
}

pub struct Links {
    settings: Settings,
    pub patience: Cell<Duration>,
    current: RefCell<Rc<Link>>,
}

impl Links {
    pub fn new(settings: Settings, patience: Duration) -> Self {
        Self { settings, patience: patience.into(), current: RefCell::default() }
    }

    pub async fn ask<Q: Message + Clone + 'static, A: Message + Default + 'static>(
        &self,
        path: &'static str,
        request: Q,
        resend: Resend,
    ) -> Result<A, Error> {
        self.call(resend, async |session: Session| session.ask(path, request.clone()).await).await
    }

    pub async fn call<A>(
        &self,
        resend: Resend,
        send: impl AsyncFn(Session) -> Result<A, Status>,
    ) -> Result<A, Error> {
        let deadline = Instant::now() + self.patience.get();
        let mut untried = self.settings.members.len() as u32;
        loop {
            let (link, mut is_sent) = (self.current.borrow().clone(), false);
            // A member that drops packets must leave time for the others.
            let now = Instant::now();
            let connect_by = now + (deadline - now) / untried;
            let attempt = self.attempt(&link, connect_by, &mut is_sent, &send);
            let status = match by(deadline, attempt).await {
                Ok(answer) => return Ok(answer),
                Err(status) => status,
            };
            let is_unsent = !is_sent || causes(&status).any(|cause| cause.is::<ConnectError>());
            let may_resend = !is_verdict(&status) && (is_unsent || resend == Resend::Freely);
            let error = self.fail(&link, &status);
            untried -= 1;
            if !may_resend || untried == 0 || Instant::now() >= deadline {
                return Err(error);
            }
        }
    }

    /// Moves on from `link`, unless another call has, or any member would have said the same.
    pub fn fail(&self, link: &Link, status: &Status) -> Error {
        if !is_verdict(status) && link.left.set(()).is_ok() {
            let member = (link.member + 1) % self.settings.members.len();
            self.current.replace(Rc::new(Link { member, ..Link::default() }));
        }
        Error::new(&self.settings.members[link.member].0, status)
    }

    async fn attempt<A>(
        &self,
        link: &Rc<Link>,
        connect_by: Instant,
        is_sent: &mut bool,
        send: &impl AsyncFn(Session) -> Result<A, Status>,
    ) -> Result<A, Status> {
        let endpoint = &self.settings.members[link.member].1;
        let connect = async || endpoint.connect().await.map_err(|error| broken(error.into()));
        let channel = by(connect_by, link.channel.get_or_try_init(connect)).await?.clone();
        let mut session = Session { link: link.clone(), channel, token: None };
        session.token = self.token(&session, None).await?;
        *is_sent = true;
        match send(session.clone()).await {
            Err(status) if self.settings.login.is_some() && may_blame_token(&status) => {
                let refused = session.token.take();
                session.token = self.token(&session, Some(refused)).await?;
                send(session).await
            }
            outcome => outcome,
        }
    }

    /// Logs in, unless another call has got a token other than the `refused` one.
    async fn token(&self, session: &Session, refused: Option<Token>) -> Result<Token, Status> {
        let Some(login) = &self.settings.login else { return Ok(None) };
        let mut kept = session.link.token.lock().await;
        if let Some(token) = kept.as_ref().filter(|_| *kept != refused) {
            return Ok(token.clone());
        }
        let token = match session.ask("/etcdserverpb.Auth/Authenticate", login.clone()).await {
            Ok(AuthenticateResponse { token }) => {
                Some(token.parse().map_err(|_| Status::internal("its token is not text"))?)
            }
            Err(status) if status.message().ends_with("authentication is not enabled") => None,
            Err(status) => return Err(status),
        };
        Ok(kept.insert(token).clone())
    }
}

async fn by<A>(
    deadline: Instant,
    work: impl Future<Output = Result<A, Status>>,
) -> Result<A, Status> {
    timeout_at(deadline, work).await.map_err(|_| Status::deadline_exceeded("timed out"))?
}

fn broken(cause: Box<dyn std::error::Error + Send + Sync>) -> Status {
    let mut status = Status::unavailable("");
    status.set_source(cause.into());
    status
}

/// Whether etcd has refused the request itself, so that the member is not at fault.
fn is_verdict(status: &Status) -> bool {
    use Code::{InvalidArgument, NotFound, OutOfRange, PermissionDenied};
    matches!(status.code(), InvalidArgument | NotFound | OutOfRange | PermissionDenied)
}

/// Each of these refusals means that nothing was changed. To a watch, etcd 3.4 says "permission
/// denied" when the token has expired.
fn may_blame_token(status: &Status) -> bool {
    let signs = [
        "invalid auth token",
        "user name is empty",
        "revision in header is old",
        "revision of auth store is old",
        "permission denied",
    ];
    signs.iter().any(|sign| status.message().ends_with(sign))
}

/// A link that is connected, with the token for a call.
#[derive(Clone)]
pub struct Session {
    pub link: Rc<Link>,
    channel: Channel,
    token: Token,
}

impl Session {
    async fn ask<Q: Message + 'static, A: Message + Default + 'static>(
        &self,
        path: &'static str,
        request: Q,
    ) -> Result<A, Status> {
        let (mut client, request) = self.prepare(request).await?;
        let answer = client.unary(request, PathAndQuery::from_static(path), ProstCodec::default());
        Ok(answer.await?.into_inner())
    }

    pub async fn converse<Q: Message + 'static, A: Message + Default + 'static>(
        &self,
        path: &'static str,
        requests: impl Stream<Item = Q> + Send + 'static,
    ) -> Result<Streaming<A>, Status> {
        let (mut client, requests) = self.prepare(requests).await?;
        let path = PathAndQuery::from_static(path);
        Ok(client.streaming(requests, path, ProstCodec::default()).await?.into_inner())
    }

    async fn prepare<Q>(&self, body: Q) -> Result<(Grpc<Channel>, Request<Q>), Status> {
        let mut client = Grpc::new(self.channel.clone()).max_decoding_message_size(usize::MAX);
        client.ready().await.map_err(|error| broken(error.into()))?;
        let mut request = Request::new(body);
        // With this, a member that is cut off from the others refuses calls and ends watches.
        request.metadata_mut().insert("hasleader", MetadataValue::from_static("true"));
        if let Some(token) = &self.token {
            request.metadata_mut().insert("token", token.clone());
        }
        Ok((client, request))
    }
}
