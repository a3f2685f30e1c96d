//! Measures Ochre beside Redis and Valkey, and prints the ratio to the better of them.
//!
//! Every thread of each server shares one core, and the load comes from another.
//! `cargo bench --bench side_by_side -- --help` lists the options.

mod bounded;
mod breadth;
mod chart;
mod costs;
mod families;
mod headline;
mod held_out;
mod idle;
mod latency;
mod line;
mod load;
mod memory;
mod options;
mod process;
mod replication;
mod replies;
mod report;
mod row;
mod saving;
mod scaling;
mod stalls;
#[path = "../../tests/support/mod.rs"]
mod support;
mod template;
mod threads;
mod throughput;

use std::io;
use std::process::ExitCode;

use options::Options;
use process::{Cores, Stage};
use report::{Figure, Report, Sample, Speed};
use row::{Experiment, Row};
use support::Product;

type Group = (&'static str, fn() -> Vec<Row>);

#[rustfmt::skip]
const GROUPS: &[Group] = &[
    ("headline", headline::rows),
    ("families", families::rows),
    ("persistence", saving::rows),
    ("replication", replication::rows),
    ("breadth", breadth::rows),
    ("held-out", held_out::rows),
    ("bounded", bounded::rows),
    ("io-threads", threads::rows),
    ("latency", latency::rows),
    ("tenfold", scaling::rows),
    ("idle", idle::rows),
    ("costs", costs::rows),
];

fn main() -> ExitCode {
    let Some(options) = Options::from_command_line() else {
        println!("side_by_side measures only under `cargo bench`, or when given --bench");
        return ExitCode::SUCCESS;
    };
    match run(&options) {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("side_by_side: {error}");
            ExitCode::FAILURE
        }
    }
}

fn run(options: &Options) -> io::Result<()> {
    let mut rows = Vec::new();
    for (group, members) in GROUPS {
        let chosen = members().into_iter().filter(|row| options.selects(group, &row.name));
        rows.extend(chosen.map(|row| (*group, row)));
    }
    if rows.is_empty() {
        return Err(io::Error::other("no row matches: see --list"));
    }
    if options.list {
        rows.iter().for_each(|(_, row)| println!("{}", row.name));
        return Ok(());
    }

    rlimit::increase_nofile_limit(u64::MAX)?;
    let cores = Cores::choose()?;
    let mut report = Report::default();
    let (mut speeds, mut failures) = (Vec::new(), 0);
    for (group, row) in &rows {
        match measure(row, options, &cores) {
            Ok(figures) => {
                figures
                    .iter()
                    .for_each(|figure| report.print(&row.name, figure, &options.products));
                if let Experiment::Throughput(workload) = &row.experiment {
                    let (name, is_pipelined) = (&*row.name, workload.pipeline > 1);
                    let speed = |figure| Speed { group, name, is_pipelined, figure };
                    speeds.extend(figures.into_iter().map(speed));
                }
            }
            Err(error) => {
                eprintln!("{} failed: {error}", row.name);
                failures += 1;
            }
        }
    }
    speeds.chunk_by(|a, b| a.group == b.group).for_each(report::print_mean);
    if let Some(path) = &options.chart {
        std::fs::write(path, chart::Chart(&speeds).to_string())?;
    }
    if failures > 0 {
        Err(io::Error::other(format!("{failures} of {} rows failed", rows.len())))
    } else {
        Ok(())
    }
}

fn measure(row: &Row, options: &Options, cores: &Cores) -> io::Result<Vec<Figure>> {
    let rounds = options.rounds.unwrap_or(row.rounds);
    let products = if row.has_peers { &options.products[..] } else { &[Product::Ochre] };
    let runs: Vec<Vec<Vec<Sample>>> = match &row.experiment {
        Experiment::Throughput(workload) => {
            let prepare = |&product| {
                throughput::Subject::prepare(Stage { cores, product }, workload)
                    .map_err(|error| blame(product, &error))
            };
            let mut subjects = products.iter().map(prepare).collect::<io::Result<Vec<_>>>()?;
            if let [subject] = &subjects[..] {
                eprintln!("{}: measuring process {}", row.name, subject.server.pid());
            }
            interleave(rounds, products, |index| {
                Ok(vec![subjects[index].measure(options.duration)?])
            })?
        }
        Experiment::Trial(run) => interleave(rounds, products, |index| {
            let values = run(Stage { cores, product: products[index] })?;
            Ok(values.into_iter().map(Sample::from).collect())
        })?,
    };
    let figures = row.figures.iter().enumerate().map(|(index, &(unit, goal))| {
        let samples = runs.iter().map(|runs| runs.iter().map(|run| run[index]).collect());
        Figure::new(unit, goal, samples.collect())
    });
    Ok(figures.collect())
}

/// Gives every product one turn a round, starting with another each time, so that the machine's
/// drift falls on all alike. Returns each product's results.
fn interleave<T>(
    rounds: usize,
    products: &[Product],
    mut turn: impl FnMut(usize) -> io::Result<T>,
) -> io::Result<Vec<Vec<T>>> {
    let mut results: Vec<Vec<T>> = products.iter().map(|_| Vec::new()).collect();
    for round in 0..rounds {
        for index in (0..products.len()).map(|place| (round + place) % products.len()) {
            results[index].push(turn(index).map_err(|error| blame(products[index], &error))?);
        }
    }
    Ok(results)
}

fn blame(product: Product, error: &io::Error) -> io::Error {
    io::Error::other(format!("{product:?}: {error}"))
}
