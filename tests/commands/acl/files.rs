//! The ACL file, `user` lines, and writing both back.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::PathBuf;

use ochre::commands::load_configured_users;
use ochre::config::from_command_line;
use ochre::engine::Mode;
use tempfile::TempDir;

use crate::harness::Server;

struct Folder(TempDir);

impl Folder {
    fn new() -> Self {
        Self(TempDir::new().unwrap())
    }

    fn write(&self, name: &str, text: impl AsRef<[u8]>) -> PathBuf {
        let path = self.0.path().join(name);
        fs::write(&path, text).unwrap();
        path
    }

    fn read(&self, name: &str) -> String {
        fs::read_to_string(self.0.path().join(name)).unwrap()
    }

    /// Starts from a redis.conf, in which `$` stands for this folder.
    fn start(&self, conf: &str) -> Result<Server, String> {
        let path = self.write("redis.conf", conf.replace('$', self.0.path().to_str().unwrap()));
        let mut server = Server::new();
        let config = from_command_line(["ochre".into(), path.into()].into_iter());
        server.engine.config = config.map_err(|error| error.to_string())?;
        server.engine.apply_config();
        load_configured_users(&mut server.engine).map(|()| server)
    }

    fn start_with_file(&self, users: impl AsRef<[u8]>) -> Result<Server, String> {
        self.write("users.acl", users);
        self.start("aclfile $/users.acl")
    }
}

#[test]
fn the_file_reads_the_same_however_it_was_saved() {
    let folder = Folder::new();
    let plain = "user a on >Secret ~Key* +get (+set ~b)\nuser b off\n";
    let listed = |text: &str| folder.start_with_file(text).unwrap().run("ACL LIST");
    assert!(listed(plain).contains("~Key* resetchannels -@all +get (~b resetchannels -@all +set)"));
    for saved in [
        plain.replace('\n', "\r\n"),
        plain.replace('\n', "\r"),
        plain.replace('\n', " \n\n# a comment\n  "),
        plain.replace(' ', "\t"),
        plain.replace(' ', "  "),
        plain.replace("user", "USER").replace("on", "On").replace("get", "GET"),
        plain.replace("user", "\u{feff}user"),
        plain.trim_end().into(),
    ] {
        assert_eq!(listed(&saved), listed(plain), "{saved:?}");
    }
}

#[test]
fn an_error_names_the_line_and_no_password() {
    let folder = Folder::new();
    for (line, cause) in [
        ("user b >my hunter2 -hunter2", "Syntax error"),
        ("user b <hunter2", "does not exist"),
        ("user b #hunter2", "must be exactly 64 characters"),
        ("user b (>hunter2", "Unmatched parenthesis"),
        ("user b (+gte >hunter2)", "Error in applying operation '+gte'"),
        ("user a >hunter2", "Duplicate user"),
        ("usr b >hunter2", "user"),
    ] {
        let text = format!("user a\r\n{line}\r\n");
        let errors = [folder.start_with_file(&text), folder.start(&text)].map(|start| start.err());
        for (error, name) in errors.into_iter().zip(["users.acl", "redis.conf"]) {
            let error = error.expect(line);
            assert!(error.contains(cause) && error.contains(name), "{error}");
            assert!(error.contains(".acl:2") || error.contains("line 2"), "{error}");
            assert!(!error.contains("hunter2"), "{error}");
        }
    }
    assert!(folder.start_with_file(b"u\0s\0").err().unwrap().contains("save it as UTF-8"));
    assert!(folder.start("aclfile $/none").err().unwrap().ends_with("No such file or directory"));
    assert!(folder.start("aclfile $/users.acl\nuser a").err().unwrap().ends_with("not both"));
}

#[test]
fn loading_replaces_every_user_or_none() {
    let folder = Folder::new();
    let mut server = folder.start_with_file("user a on nopass +@all\nuser b on nopass").unwrap();
    let [a, b] = ["a", "b"].map(|name| {
        let client = server.connect();
        assert_eq!(server.run_as(client, &format!("AUTH {name} x")), "+OK");
        client
    });
    folder.write("users.acl", "user c\nuser d what");
    assert!(server.run("ACL LOAD").contains("users.acl:2: Syntax error. WARNING: ACL errors"));
    server.check("ACL USERS => *3 $1 a $1 b $7 default");
    folder.write("users.acl", "user a on nopass");
    server.check("ACL LOAD => +OK\n ACL USERS => *2 $1 a $7 default");
    assert!(server.run_as(a, "PING").starts_with("-NOPERM"));
    assert!(server.engine.clients[b].mode.contains(Mode::KILLED));
}

#[test]
fn requirepass_holds_unless_the_default_user_is_defined() {
    let folder = Folder::new();
    for (users, password) in [("user a", "required"), ("user default on >own +@all", "own")] {
        folder.write("users.acl", users);
        for source in ["aclfile $/users.acl", users] {
            let mut server = folder.start(&format!("{source}\nrequirepass required")).unwrap();
            for tried in ["required", "own", "other"] {
                assert_eq!(server.run(&format!("AUTH {tried}")) == "+OK", tried == password);
            }
        }
    }
}

#[test]
fn saving_writes_digests_for_the_owner_alone() {
    let folder = Folder::new();
    let mut server = folder.start_with_file("").unwrap();
    server.check("ACL SETUSER a on >hunter2 '~\"k' (+get %R~k) => +OK\n ACL SAVE => +OK");
    let (saved, listed) = (folder.read("users.acl"), server.run("ACL LIST"));
    assert!(saved.starts_with("user a on sanitize-payload #f52f") && !saved.contains("hunter2"));
    let mode = fs::metadata(&server.engine.config.aclfile).unwrap().permissions().mode();
    assert_eq!(mode & 0o777, 0o600);
    assert_eq!(folder.start_with_file(&saved).unwrap().run("ACL LIST"), listed);

    // The next start could not read this back.
    server.run("ACL SETUSER b '(~k) +get)'");
    assert!(server.run("ACL SAVE").starts_with("-ERR There was an error trying to save"));
    assert_eq!(folder.read("users.acl"), saved);
    assert!(Server::new().run("ACL SAVE").contains("not configured to use an ACL file"));
}

#[test]
fn config_rewrite_writes_the_running_users() {
    let folder = Folder::new();
    folder.write("more.conf", "user shared on nopass +get");
    let conf = "# before\nUSER a on \">hunter 2\"\nuser gone\n# after\ninclude $/more.conf\n";
    let mut server = folder.start(conf).unwrap();
    server.check(
        "ACL DELUSER gone => :1
         ACL SETUSER b '(~k) +get)' => +OK
         CONFIG REWRITE => +OK",
    );
    let written = folder.read("redis.conf");
    assert!(written.starts_with("# before\nuser a on ") && written.contains("\n# after\n"));
    assert!(["hunter", "gone", "shared", "default"].iter().all(|word| !written.contains(word)));
    assert_eq!(folder.start(&written).unwrap().run("ACL LIST"), server.run("ACL LIST"));

    server.check("ACL SETUSER default -keys => +OK\n CONFIG REWRITE => +OK");
    let mut restarted = folder.start(&folder.read("redis.conf")).unwrap();
    assert_eq!(restarted.run("ACL LIST"), server.run("ACL LIST"));
    assert_eq!(restarted.run("AUTH a 'hunter 2'"), "+OK");

    server.run("ACL SETUSER shared off");
    assert!(server.run("CONFIG REWRITE").contains("more.conf, line 1: user 'shared' has changed"));
}
