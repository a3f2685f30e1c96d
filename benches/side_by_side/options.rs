//! The benchmark's command line.

use std::time::Duration;

use clap::builder::RangedU64ValueParser;
use clap::{ArgAction, Command, arg};

use crate::support::Product;

pub struct Options {
    filters: Vec<String>,
    pub list: bool,
    pub chart: Option<String>,
    pub rounds: Option<usize>,
    pub duration: Duration,
    /// Ochre comes first.
    pub products: Vec<Product>,
}

impl Options {
    /// `None` under `cargo test`, which runs benchmarks without `--bench`.
    pub fn from_command_line() -> Option<Self> {
        std::env::args().find(|argument| argument == "--bench")?;
        let matches = Command::new("side_by_side")
            .about("Measures Ochre beside Redis and Valkey. OCHRE_SERVER names another Ochre binary to measure.")
            .args([
                arg!([FILTER]... "Groups, such as headline or families, or leading parts of row names, such as memory or get/p16")
                    .default_value("headline"),
                arg!(--list "Print the names of the chosen rows and stop"),
                arg!(--chart <FILE> "Draw the speed rows as SVG"),
                arg!(--rounds <N> "Runs of each server [default: 5 for throughput, fewer for slow rows]")
                    .value_parser(RangedU64ValueParser::<usize>::new().range(1..)),
                arg!(--seconds <S> "Length of one throughput run").value_parser(parse_seconds).default_value("0.5"),
                arg!(--"only-ochre" "Leave the peers out and print Ochre's process id, for profiling"),
                arg!(--bench).action(ArgAction::Count).hide(true),
            ])
            .get_matches();
        let peers: &[Product] =
            if matches.get_flag("only-ochre") { &[] } else { &[Product::Redis, Product::Valkey] };
        Some(Self {
            filters: matches.get_many("FILTER")?.cloned().collect(),
            list: matches.get_flag("list"),
            chart: matches.get_one("chart").cloned(),
            rounds: matches.get_one("rounds").copied(),
            duration: *matches.get_one("seconds")?,
            products: [&[Product::Ochre], peers].concat(),
        })
    }

    pub fn selects(&self, group: &str, name: &str) -> bool {
        let starts = |filter: &str| format!("{name}/").starts_with(&format!("{filter}/"));
        self.filters.iter().any(|filter| filter == group || starts(filter))
    }
}

fn parse_seconds(text: &str) -> Result<Duration, &'static str> {
    let duration = text.parse().ok().and_then(|seconds| Duration::try_from_secs_f64(seconds).ok());
    duration.filter(|duration| !duration.is_zero()).ok_or("expected a positive number")
}
