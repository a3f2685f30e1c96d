//! The thread that speaks HTTP, with bounds on connections, sizes and time.

use std::convert::Infallible;
use std::future::pending;
use std::os::fd::AsRawFd;
use std::sync::Arc;
use std::time::Duration;
use std::{io, net, thread};

use hyper::server::conn::http1;
use hyper::service::service_fn;
use hyper_util::rt::{TokioIo, TokioTimer};
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::Semaphore;
use tokio::time::{sleep, timeout};

use super::{Desk, LONGEST_WAIT, routes};
use crate::engine::Endpoints;

/// Others wait to be accepted.
pub const MOST_CONNECTIONS: usize = 64;
const LONGEST_HEAD: usize = 16 << 10;
/// For the head of a request, and so also for an idle connection.
const HEAD_TIME: Duration = Duration::from_secs(5);
/// After this a connection is closed between requests, so that none keeps its place for ever.
const CONNECTION_TIME: Duration = Duration::from_secs(60);
const PAUSE_AFTER_ERROR: Duration = Duration::from_millis(100);

pub fn spawn(listeners: Vec<net::TcpListener>, desk: Arc<Desk>) -> io::Result<()> {
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
    let places = Arc::new(Semaphore::new(MOST_CONNECTIONS));
    let failure = listeners.into_iter().find_map(|listener| {
        let _context = runtime.enter();
        let listener =
            listener.set_nonblocking(true).and_then(|()| TcpListener::from_std(listener));
        listener.map(|listener| runtime.spawn(accept(listener, places.clone(), desk.clone()))).err()
    });
    if let Some(error) = failure {
        // A runtime may not be simply dropped inside another.
        runtime.shutdown_background();
        return Err(error);
    }
    thread::Builder::new()
        .name("console".into())
        .spawn(move || runtime.block_on(pending::<()>()))?;
    Ok(())
}

async fn accept(listener: TcpListener, places: Arc<Semaphore>, desk: Arc<Desk>) {
    while let Ok(place) = places.clone().acquire_owned().await {
        let Ok((stream, _)) = listener.accept().await else {
            sleep(PAUSE_AFTER_ERROR).await;
            continue;
        };
        let desk = desk.clone();
        tokio::spawn(async move {
            if let Err(error) = serve(stream, &desk).await {
                tracing::debug!("A connection to the console ended: {error}");
            }
            drop(place);
        });
    }
}

async fn serve(stream: TcpStream, desk: &Desk) -> io::Result<()> {
    stream.set_nodelay(true)?;
    let from = &Endpoints::ip(stream.peer_addr()?, stream.local_addr()?, stream.as_raw_fd());
    let service = service_fn(|request: hyper::Request<_>| async move {
        Ok::<_, Infallible>(routes::respond(desk, from, request.into_parts().0).await)
    });
    let mut connection = std::pin::pin!(
        http1::Builder::new()
            .timer(TokioTimer::new())
            .header_read_timeout(HEAD_TIME)
            .max_buf_size(LONGEST_HEAD)
            .serve_connection(TokioIo::new(stream), service)
    );
    if let Ok(outcome) = timeout(CONNECTION_TIME, connection.as_mut()).await {
        return outcome.map_err(io::Error::other);
    }
    connection.as_mut().graceful_shutdown();
    timeout(2 * LONGEST_WAIT, connection).await?.map_err(io::Error::other)
}
