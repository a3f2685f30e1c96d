use crate::harness::Server;

fn field(server: &mut Server, name: &str) -> Option<String> {
    let report = server.run("INFO everything");
    report.split(' ').find_map(|line| Some(line.strip_prefix(name)?.strip_prefix(':')?.to_owned()))
}

fn titles(command: &str) -> String {
    let report = Server::new().run(command);
    report
        .split("# ")
        .skip(1)
        .filter_map(|section| section.split(' ').next())
        .collect::<Vec<_>>()
        .join(" ")
}

#[test]
fn sections_are_chosen_by_name() {
    let usual = "Server Clients Memory Persistence Stats Replication CPU Modules Errorstats Cluster Keyspace";
    assert_eq!(titles("INFO"), usual);
    assert_eq!(
        titles("INFO all"),
        usual.replace("Errorstats", "Commandstats Errorstats Latencystats")
    );
    assert_eq!(titles("INFO default commandstats latencystats"), titles("INFO all"));
    assert_eq!(titles("INFO keyspace CPU cpu nothing"), "CPU Keyspace");
}

#[test]
fn figures_follow_what_happened_until_they_are_reset() {
    let mut server = Server::new();
    server.connect();
    for command in
        ["SET a x", "SET b x PX 9000", "GET a", "GET c", "GET", "INCR a", "AUTH nobody x"]
    {
        server.run(command);
    }
    server.run("CONFIG SET maxmemory 1536gb");
    server.skip(2000);
    for (name, value) in [
        ("redis_version", "7.4.0"),
        ("ochre_version", env!("CARGO_PKG_VERSION")),
        ("uptime_in_seconds", "2"),
        ("connected_clients", "2"),
        ("maxmemory_human", "1.50T"),
        ("keyspace_hits", "1"),
        ("keyspace_misses", "1"),
        ("total_error_replies", "3"),
        ("acl_access_denied_auth", "1"),
        ("cmdstat_get", "calls=2,usec=0,usec_per_call=0.00,rejected_calls=1,failed_calls=0"),
        ("cmdstat_incr", "calls=1,usec=0,usec_per_call=0.00,rejected_calls=0,failed_calls=1"),
        ("errorstat_ERR", "count=2"),
        ("db0", "keys=2,expires=1,avg_ttl=7000,subexpiry=0"),
    ] {
        assert_eq!(field(&mut server, name).as_deref(), Some(value), "{name}");
    }
    server.check("CONFIG RESETSTAT => +OK");
    assert_eq!(field(&mut server, "keyspace_hits").as_deref(), Some("0"));
    for name in ["cmdstat_get", "errorstat_ERR", "db1"] {
        assert_eq!(field(&mut server, name), None, "{name}");
    }
}

#[test]
fn odd_error_codes_cannot_break_the_format() {
    let mut server = Server::new();
    server.engine.stats.count_error(b"A:\\u\r\n#");
    assert_eq!(field(&mut server, "errorstat_A__u___").as_deref(), Some("count=1"));
}

#[test]
fn the_time_spent_over_maxmemory_is_counted() {
    let mut server = Server::new();
    let mut times_after = |command: &str, millis| {
        server.run(command);
        server.wait(1000);
        server.wait(millis);
        ["current", "total"]
            .map(|kind| field(&mut server, &format!("{kind}_eviction_exceeded_time")).unwrap())
    };
    assert_eq!(times_after("CONFIG SET maxmemory 1", 300), ["300", "300"]);
    assert_eq!(times_after("CONFIG SET maxmemory 0", 300), ["0", "1300"]);
    assert_eq!(times_after("CONFIG SET maxmemory 1", 200), ["200", "1500"]);
}

#[test]
fn the_allocators_figures_nest() {
    let report = Server::new().run("INFO memory");
    let figures =
        ["allocator_allocated:", "allocator_active:", "allocator_resident:"].map(|name| {
            report
                .split(' ')
                .find_map(|line| line.strip_prefix(name)?.parse::<usize>().ok())
                .unwrap()
        });
    assert!(figures[0] > 0 && figures.is_sorted(), "{figures:?}");
}
