//! Users, their rules, and where those are enforced.

mod enforcement;
mod every_command;
mod files;
mod rules;

use ochre::engine::ClientKey;

use crate::harness::Server;

/// A server whose own client is the user `u`, made by `rules`, and a client with every right.
fn server_with(rules: &str) -> (Server, ClientKey) {
    let mut server = Server::new();
    let admin = server.connect();
    assert_eq!(server.run_as(admin, &format!("ACL SETUSER u on nopass {rules}")), "+OK");
    assert_eq!(server.run("AUTH u any"), "+OK");
    (server, admin)
}
