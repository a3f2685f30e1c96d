//! What each request gets, and from whom requests are taken.

use std::net::IpAddr;
use std::sync::atomic::Ordering;

use base64::Engine as _;
use base64::prelude::BASE64_STANDARD;
use hyper::header::{self, HeaderName, HeaderValue};
use hyper::http::request::Parts;
use hyper::http::uri::Authority;
use hyper::{Method, Response, StatusCode, Version};

use super::answers::{Answer, Question, Topic};
use super::{Desk, metrics, state};
use crate::engine::Endpoints;

const TEXT: &str = "text/plain; charset=utf-8";
const SCRIPT: &str = "text/javascript; charset=utf-8";

/// Each file's path, type and text.
const FILES: &[(&str, &str, &str)] = &[
    ("/", "text/html; charset=utf-8", include_str!("page/index.html")),
    ("/console.css", "text/css; charset=utf-8", include_str!("page/console.css")),
    ("/icon.svg", "image/svg+xml", include_str!("page/icon.svg")),
    ("/console.js", SCRIPT, include_str!("page/console.js")),
    ("/charts.js", SCRIPT, include_str!("page/charts.js")),
    ("/panels.js", SCRIPT, include_str!("page/panels.js")),
    ("/text.js", SCRIPT, include_str!("page/text.js")),
];

/// Trusted types make the browser refuse any string as markup, should the page ever try one.
const POLICY: &str = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; \
    connect-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'; \
    require-trusted-types-for 'script'";

pub async fn respond(desk: &Desk, from: &Endpoints, request: Parts) -> Response<String> {
    if !has_known_host(&request, &desk.hosts) {
        return plain(StatusCode::FORBIDDEN, "This host name is not in the http-hosts setting.");
    }
    if !matches!(request.method, Method::GET | Method::HEAD) {
        let refusal = plain(StatusCode::METHOD_NOT_ALLOWED, "The console is read-only.");
        return with(refusal, header::ALLOW, "GET, HEAD");
    }
    let topic = match request.uri.path() {
        "/healthz" => return plain(StatusCode::OK, "ok"),
        "/readyz" if desk.is_ready.load(Ordering::Relaxed) => return plain(StatusCode::OK, "ok"),
        "/readyz" => return plain(StatusCode::SERVICE_UNAVAILABLE, "not ready"),
        "/metrics" => Topic::Metrics,
        "/state" => Topic::State,
        _ => Topic::Entry,
    };
    let question = Question { topic, from: from.clone(), credentials: credentials(&request) };
    match desk.ask(question).await {
        None => plain(StatusCode::SERVICE_UNAVAILABLE, "The server is busy."),
        Some(Answer::Protected) => plain(
            StatusCode::FORBIDDEN,
            "Protected mode: with no password, only this machine is served.",
        ),
        Some(Answer::Unidentified) => with(
            plain(StatusCode::UNAUTHORIZED, "Give the name and password of an ACL user."),
            header::WWW_AUTHENTICATE,
            "Basic realm=\"Ochre\", charset=\"UTF-8\"",
        ),
        Some(Answer::Forbidden) => plain(StatusCode::FORBIDDEN, "This user may not run INFO."),
        Some(Answer::Admitted) => match FILES.iter().find(|file| file.0 == request.uri.path()) {
            Some(&(_, kind, text)) => response(StatusCode::OK, kind, text.into()),
            None => plain(StatusCode::NOT_FOUND, "There is no such page."),
        },
        Some(Answer::Facts(facts)) if topic == Topic::Metrics => response(
            StatusCode::OK,
            "text/plain; version=0.0.4; charset=utf-8",
            metrics::text(&facts),
        ),
        Some(Answer::Facts(facts)) => {
            let since =
                request.uri.query().and_then(|query| query.strip_prefix("since=")?.parse().ok());
            response(
                StatusCode::OK,
                "application/json",
                state::json(&facts, &desk.history, since.unwrap_or(0)),
            )
        }
    }
}

/// A page from elsewhere can point a name of its own at this address, and then read the replies.
/// It cannot do that with an IP address.
fn has_known_host(request: &Parts, names: &[String]) -> bool {
    let Some(host) = request.headers.get(header::HOST) else {
        // Some health checks speak HTTP/1.0. No browser does.
        return request.version == Version::HTTP_10;
    };
    Authority::try_from(host.as_bytes()).is_ok_and(|authority| {
        let host = authority.host().trim_matches(['[', ']']);
        host.parse::<IpAddr>().is_ok() || names.iter().any(|name| name.eq_ignore_ascii_case(host))
    })
}

/// An empty name stands for the default user.
fn credentials(request: &Parts) -> Option<[Vec<u8>; 2]> {
    let (scheme, encoded) =
        request.headers.get(header::AUTHORIZATION)?.to_str().ok()?.split_once(' ')?;
    let pair = BASE64_STANDARD
        .decode(encoded.trim())
        .ok()
        .filter(|_| scheme.eq_ignore_ascii_case("basic"))?;
    let colon = pair.iter().position(|&byte| byte == b':')?;
    let name = if colon == 0 { crate::engine::acl::DEFAULT_USER } else { &pair[..colon] };
    Some([name.into(), pair[colon + 1..].into()])
}

fn plain(status: StatusCode, line: &str) -> Response<String> {
    response(status, TEXT, format!("{line}\n"))
}

fn response(status: StatusCode, kind: &'static str, body: String) -> Response<String> {
    let mut response = Response::new(body);
    *response.status_mut() = status;
    let headers = [
        (header::CONTENT_TYPE, kind),
        (header::CONTENT_SECURITY_POLICY, POLICY),
        (header::X_CONTENT_TYPE_OPTIONS, "nosniff"),
        (header::CACHE_CONTROL, "no-store"),
    ];
    headers.into_iter().fold(response, |response, (name, value)| with(response, name, value))
}

fn with(mut response: Response<String>, name: HeaderName, value: &'static str) -> Response<String> {
    response.headers_mut().insert(name, HeaderValue::from_static(value));
    response
}
