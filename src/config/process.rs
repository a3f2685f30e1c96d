//! The kinds of value that the settings of the process and its log take.

use std::env;

use super::Layout;
use super::kinds::{Kind, OneOf, choices, words_of};
use crate::base::integer;

choices! {
    /// What is told when the server is ready.
    Supervisor { Upstart = "upstart", Systemd = "systemd", Auto = "auto", No = "no" }
}

impl Supervisor {
    /// The supervisor, among those that this value allows, that did start the process.
    pub fn in_charge(self) -> Self {
        let signs = [(Self::Upstart, "UPSTART_JOB"), (Self::Systemd, "NOTIFY_SOCKET")];
        let found = signs.into_iter().find(|&(supervisor, variable)| {
            [supervisor, Self::Auto].contains(&self) && env::var_os(variable).is_some()
        });
        found.map_or(Self::No, |(supervisor, _)| supervisor)
    }
}

choices! {
    LogFormat { Legacy = "legacy", Logfmt = "logfmt", Json = "json" }
}

choices! {
    TimestampFormat { Legacy = "legacy", Iso8601 = "iso8601", Milliseconds = "milliseconds" }
}

choices! {
    /// The part of the system that syslog files messages under.
    Facility {
        User = "user", Local0 = "local0", Local1 = "local1", Local2 = "local2", Local3 = "local3",
        Local4 = "local4", Local5 = "local5", Local6 = "local6", Local7 = "local7"
    }
}

choices! {
    /// How `oom-score-adj-values` is applied. `yes` means `relative`.
    OomAdjustment { No = "no", Yes = "yes", Relative = "relative", Absolute = "absolute" }
}

/// The scores of a primary, a replica and a child process.
pub(super) struct OomScores;

impl Kind<[i32; 3]> for OomScores {
    const LAYOUT: Layout = Layout::Words;

    fn parse(&self, text: &[u8], _: &[i32; 3]) -> Result<[i32; 3], String> {
        let score = |word| integer::parse(word).filter(|score| (-2000..=2000).contains(score));
        let scores: Option<Vec<_>> = words_of(text).map(|word| Some(score(word)? as i32)).collect();
        let scores = scores
            .ok_or("Invalid oom-score-adj-values, elements must be between -2000 and 2000.")?;
        scores.try_into().map_err(|_| "wrong number of arguments".into())
    }

    fn print(&self, scores: &[i32; 3]) -> Vec<u8> {
        scores.map(|score| score.to_string()).join(" ").into()
    }
}

/// Numbers and ranges with commas between, as `taskset` takes them: `0,2-3` or `0-7:2`.
pub(super) struct Processors;

/// As many as the C library's set of processors holds.
const MOST_PROCESSORS: usize = 1024;

impl Kind<Vec<usize>> for Processors {
    fn parse(&self, text: &[u8], _: &Vec<usize>) -> Result<Vec<usize>, String> {
        let number = |text: &str| text.parse().ok().filter(|&number| number < MOST_PROCESSORS);
        let range = |part: &str| {
            let (range, step) = part.split_once(':').unwrap_or((part, "1"));
            let (first, last) = range.split_once('-').unwrap_or((range, range));
            let (first, last, step) = (number(first)?, number(last)?, number(step)?);
            (first <= last && step > 0).then(|| (first..=last).step_by(step))
        };
        let mut is_listed = [false; MOST_PROCESSORS];
        for part in String::from_utf8_lossy(text).split_terminator(',') {
            let range =
                range(part.trim()).ok_or("argument must list processors, as in 0,2-3 or 0-7:2")?;
            range.for_each(|processor| is_listed[processor] = true);
        }
        Ok((0..MOST_PROCESSORS).filter(|&processor| is_listed[processor]).collect())
    }

    fn print(&self, processors: &Vec<usize>) -> Vec<u8> {
        processors.iter().map(usize::to_string).collect::<Vec<_>>().join(",").into()
    }
}
