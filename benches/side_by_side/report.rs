//! Medians, ratios and goals, as Markdown tables.

use std::fmt;

use crate::support::Product;

#[derive(Clone, Copy)]
pub enum Goal {
    /// At least this many times better than the better peer.
    Times(f64),
    /// No more than this, in the row's own unit.
    AtMost(f64),
    AtLeast(f64),
}

#[derive(Clone, Copy)]
pub struct Unit {
    pub heading: &'static str,
    pub format: fn(f64) -> String,
    pub is_more_better: bool,
}

impl Unit {
    pub const SPEED: Self = Self::more("Commands per CPU-second (per second, CPU use)", |rate| {
        if rate >= 1e6 { format!("{:.2}M", rate / 1e6) } else { format!("{:.1}k", rate / 1e3) }
    });

    /// One of which less is better.
    pub const fn less(heading: &'static str, format: fn(f64) -> String) -> Self {
        Self { heading, format, is_more_better: false }
    }

    pub const fn more(heading: &'static str, format: fn(f64) -> String) -> Self {
        Self { heading, format, is_more_better: true }
    }

    pub fn format(self, value: f64) -> String {
        (self.format)(value)
    }

    /// How many times better `ours` is than `theirs`.
    fn advantage(self, ours: f64, theirs: f64) -> f64 {
        if self.is_more_better { ours / theirs } else { theirs / ours }
    }
}

/// One run of one server.
#[derive(Clone, Copy)]
pub struct Sample {
    pub value: f64,
    pub saturation: Option<Saturation>,
}

/// Shows whether the generator kept the server busy.
#[derive(Clone, Copy)]
pub struct Saturation {
    pub commands_per_second: f64,
    pub cpu_share: f64,
}

impl From<f64> for Sample {
    fn from(value: f64) -> Self {
        Self { value, saturation: None }
    }
}

/// A line of a table: the median run of each server, Ochre first.
pub struct Figure {
    unit: Unit,
    goal: Goal,
    pub medians: Vec<Sample>,
}

impl Figure {
    pub fn new(unit: Unit, goal: Goal, runs: Vec<Vec<Sample>>) -> Self {
        let median = |mut runs: Vec<Sample>| {
            runs.sort_by(|a, b| a.value.total_cmp(&b.value));
            runs[runs.len() / 2]
        };
        Self { unit, goal, medians: runs.into_iter().map(median).collect() }
    }

    /// To the better peer.
    pub fn ratio(&self) -> Option<f64> {
        let ours = self.medians[0].value;
        self.medians[1..].iter().map(|peer| self.unit.advantage(ours, peer.value)).reduce(f64::min)
    }
}

impl fmt::Display for Figure {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        for Sample { value, saturation } in &self.medians {
            write!(out, " {}", self.unit.format(*value))?;
            if let Some(Saturation { commands_per_second, cpu_share }) = saturation {
                write!(
                    out,
                    " ({}, {:.0}%)",
                    self.unit.format(*commands_per_second),
                    cpu_share * 100.0
                )?;
            }
            write!(out, " |")?;
        }
        let (ours, ratio) = (self.medians[0].value, self.ratio());
        let (goal, met) = match self.goal {
            Goal::Times(times) => (format!("{times}x"), ratio.map(|ratio| ratio >= times)),
            Goal::AtMost(limit) => (self.unit.format(limit), Some(ours <= limit)),
            Goal::AtLeast(limit) => (self.unit.format(limit), Some(ours >= limit)),
        };
        let ratio = ratio.map_or("-".into(), |ratio| format!("{ratio:.2}x"));
        write!(
            out,
            " {ratio} | {goal} | {} |",
            met.map_or("-", |met| if met { "yes" } else { "**no**" })
        )
    }
}

/// Prints each line as it is measured, and starts a new table when the unit changes.
#[derive(Default)]
pub struct Report {
    shape: (&'static str, usize),
}

impl Report {
    pub fn print(&mut self, name: &str, figure: &Figure, products: &[Product]) {
        let shape = (figure.unit.heading, figure.medians.len());
        if std::mem::replace(&mut self.shape, shape) != shape {
            let servers = products[..figure.medians.len()].iter().map(|it| format!("{it:?}"));
            let columns = Vec::from_iter(servers.chain(["Ratio", "Goal", "Met"].map(String::from)));
            println!("\n| {} | {} |", figure.unit.heading, columns.join(" | "));
            println!("|---|{}", "--:|".repeat(columns.len()));
        }
        println!("| {name} |{figure}");
    }
}

/// The result of a row that measures throughput.
pub struct Speed<'a> {
    pub group: &'a str,
    pub name: &'a str,
    pub is_pipelined: bool,
    pub figure: Figure,
}

/// Prints the geometric mean of the ratios of one group's pipelined rows.
pub fn print_mean(speeds: &[Speed]) {
    let pipelined = speeds.iter().filter(|speed| speed.is_pipelined);
    let logarithms: Vec<_> =
        pipelined.filter_map(|speed| speed.figure.ratio()).map(f64::ln).collect();
    if let (count @ 2.., [Speed { group, .. }, ..]) = (logarithms.len(), speeds) {
        let mean = (logarithms.iter().sum::<f64>() / count as f64).exp();
        println!("\nGeometric mean of the {count} pipelined rows of {group}: {mean:.2}x");
    }
}
