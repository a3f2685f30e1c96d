//! Linking servers, and waiting until a replica has caught up.

use super::{Server, Value, eventually};

impl Server {
    /// One field of INFO.
    #[track_caller]
    pub fn field(&self, name: &str) -> String {
        self.client().info(name).unwrap_or_default()
    }

    #[track_caller]
    pub fn run(&self, line: &str) -> Value {
        self.client().run(line)
    }

    #[track_caller]
    pub fn follow(&self, port: u16) {
        eventually("it has finished loading", || {
            let reply = self.run(&format!("REPLICAOF 127.0.0.1 {port}"));
            assert!(!reply.is_error() || format!("{reply:?}").contains("LOADING"), "{reply:?}");
            !reply.is_error()
        });
    }

    pub fn await_field(&self, name: &str, value: &str) {
        eventually(&format!("{name} is {value}"), || self.field(name) == value);
    }

    pub fn catch_up_with(&self, primary: &Self) {
        let place =
            |server: &Self| ["master_replid", "master_repl_offset"].map(|it| server.field(it));
        eventually("the replica has caught up", || {
            assert_ne!(
                self.field("master_link_stopped"),
                "1",
                "{}",
                self.field("master_link_error")
            );
            self.field("master_link_status") == "up" && place(self) == place(primary)
        });
    }

    /// How many full syncs it has given, and how many partial ones.
    pub fn syncs(&self) -> [usize; 2] {
        ["sync_full", "sync_partial_ok"].map(|name| self.field(name).parse().unwrap())
    }
}
