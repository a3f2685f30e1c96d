//! The kinds of value that the settings of cluster mode take, and what that mode asks of the others.

use std::net::IpAddr;

use hyper::Uri;

use super::kinds::{Kind, OneOf, choices};
use super::{Config, Layout};

choices! {
    /// How redirections and CLUSTER SLOTS name a node.
    EndpointType { Ip = "ip", Hostname = "hostname", UnknownEndpoint = "unknown-endpoint" }
}

impl Config {
    /// As HELLO and INFO show it.
    pub fn mode(&self) -> &'static str {
        if self.cluster_enabled { "cluster" } else { "standalone" }
    }

    /// Applies the rules of cluster mode, once every directive has been read.
    pub(super) fn fit_to_cluster(&mut self) -> Result<(), &'static str> {
        if self.replicaof.is_some() {
            return Err("replicaof directive not allowed in cluster mode");
        }
        if self.cluster_etcd.is_empty() {
            return Err(
                "a cluster keeps its map in etcd; set cluster-etcd to etcd's client URLs, \
                 such as http://127.0.0.1:2379",
            );
        }
        if self.renames.iter().any(|rename| rename.from.eq_ignore_ascii_case(b"cluster")) {
            return Err(
                "other nodes need CLUSTER by that name; restrict it with ACL rules instead",
            );
        }
        self.databases = 1;
        Ok(())
    }
}

/// URLs, separated by commas or spaces.
pub(super) struct Urls;

impl Kind<Vec<String>> for Urls {
    const LAYOUT: Layout = Layout::Words;

    fn parse(&self, text: &[u8], _: &Vec<String>) -> Result<Vec<String>, String> {
        let urls = text.split(|&byte| byte == b',' || byte.is_ascii_whitespace());
        urls.filter(|url| !url.is_empty()).map(|url| Ok(base_url(url)?)).collect()
    }

    fn print(&self, urls: &Vec<String>) -> Vec<u8> {
        urls.join(",").into()
    }
}

fn base_url(text: &[u8]) -> Result<String, &'static str> {
    const FORM: &str = "each URL must be http://host:port or https://host:port";
    if text.contains(&b'@') {
        return Err("a URL may hold no login; use cluster-etcd-user and cluster-etcd-password");
    }
    let url = Uri::try_from(text).map_err(|_| FORM)?;
    let (Some(scheme @ ("http" | "https")), Some(host)) = (url.scheme_str(), url.host()) else {
        return Err(FORM);
    };
    let port = url.port_u16().map(|port| format!(":{port}")).unwrap_or_default();
    let base = format!("{scheme}://{host}{port}");
    let is_all = text.strip_suffix(b"/").unwrap_or(text).eq_ignore_ascii_case(base.as_bytes());
    (is_all && !host.is_empty()).then_some(base).ok_or(FORM)
}

/// UTF-8 text that passes a check.
pub(super) struct Text(fn(&str) -> Result<(), &'static str>);

impl Kind<String> for Text {
    fn parse(&self, text: &[u8], _: &String) -> Result<String, String> {
        let text = str::from_utf8(text).map_err(|_| "argument must be UTF-8")?;
        self.0(text)?;
        Ok(text.into())
    }

    fn print(&self, text: &String) -> Vec<u8> {
        text.clone().into()
    }
}

fn require(holds: bool, otherwise: &'static str) -> Result<(), &'static str> {
    holds.then_some(()).ok_or(otherwise)
}

fn is_alphanumeric_or(others: &str, text: &str) -> bool {
    text.chars().all(|letter| letter.is_ascii_alphanumeric() || others.contains(letter))
}

pub(super) const ANY_TEXT: Text = Text(|_| Ok(()));

pub(super) const FILE_NAME: Text =
    Text(|name| require(!name.is_empty(), "argument can't be empty"));

pub(super) const CLUSTER_NAME: Text = Text(|name| {
    let is_valid = !name.is_empty() && is_alphanumeric_or("-_.", name);
    require(is_valid, "a cluster's name is made of letters, digits, '-', '_' and '.'")
});

pub(super) const HOSTNAME: Text = Text(|name| {
    require(name.len() < 256, "Hostnames must be less than 256 characters")?;
    require(
        is_alphanumeric_or("-.", name),
        "Hostnames may only contain alphanumeric characters, hyphens or dots",
    )
});

pub(super) const IP_OR_HOSTNAME: Text = Text(|name| {
    require(name.len() < 46, "Hostnames for cluster-announce-ip must be less than 46 characters")?;
    name.parse::<IpAddr>().map(drop).or_else(|_| HOSTNAME.0(name))
});

pub(super) const NODE_NAME: Text = Text(|name| {
    let is_barred =
        |letter: char| letter.is_control() || " !\"#$%&'()*+,:;<=>?@[\\]^{|}~".contains(letter);
    require(!name.contains(is_barred), "Announced human node name contained invalid character")
});
