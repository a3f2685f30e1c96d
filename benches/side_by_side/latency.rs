//! Latency in an open loop: requests leave on a random schedule whether or not earlier ones have
//! been answered, and each is timed from when it was due. A stall thus counts for all that it delays.

use std::cell::OnceCell;
use std::collections::VecDeque;
use std::io::{self, Read, Write};
use std::time::{Duration, Instant};

use mio::net::TcpStream;
use mio::{Events, Interest, Poll, Token};
use rand::rngs::SmallRng;
use rand::{RngExt, SeedableRng};

use crate::headline::{GET, SET, strings};
use crate::line::unless_blocked;
use crate::load;
use crate::process::Stage;
use crate::report::{Goal, Unit};
use crate::row::{Row, Workload, trial};
use crate::support::{Product, Server};
use crate::template::{Batch, Template};
use crate::throughput::Subject;

const SHARE_OF_TOP_RATE: f64 = 0.7;
const WARM_UP: Duration = Duration::from_millis(200);
const RUN: Duration = Duration::from_secs(2);
/// The goal is for the tail. The other figures show how much of it is the machine's own.
const FIGURES: [(Unit, Goal); 4] = [
    (Unit::less("Median at 70% of the better peer's top rate", micros), Goal::Times(1.0)),
    (Unit::less("99th percentile", micros), Goal::Times(1.0)),
    (Unit::less("99.9th percentile", micros), Goal::Times(2.0)),
    (Unit::less("99.9th percentile of the generator's own delay", micros), Goal::AtMost(100.0)),
];

fn micros(micros: f64) -> String {
    format!("{micros:.0} µs")
}

pub fn rows() -> Vec<Row> {
    // Each with the length of its reply.
    let rows = [("get", GET, 71), ("set", SET, 5)].map(|(name, command, reply_len)| {
        [1, 16].map(|depth| {
            let (workload, top_rate) = (strings().send(command).pipeline(depth), OnceCell::new());
            let run = move |stage: Stage| {
                let top_rate = match top_rate.get() {
                    Some(&rate) => rate,
                    None => better_top_rate(stage, &workload)
                        .map(|rate| *top_rate.get_or_init(|| rate))?,
                };
                let server = stage.start(&[])?;
                load::preload(&server, &workload.data, || ())?;
                percentiles(&server, &workload, reply_len, SHARE_OF_TOP_RATE * top_rate)
            };
            trial(format!("latency/{name}/p{depth}"), FIGURES, run).rounds(3)
        })
    });
    rows.into_iter().flatten().collect()
}

fn better_top_rate(stage: Stage, workload: &Workload) -> io::Result<f64> {
    [Product::Redis, Product::Valkey].into_iter().try_fold(0.0, |best: f64, product| {
        let sample = Subject::prepare(Stage { product, ..stage }, workload)?.measure(RUN / 4)?;
        Ok(best.max(sample.saturation.map_or(0.0, |saturation| saturation.commands_per_second)))
    })
}

struct Connection {
    stream: TcpStream,
    /// When each unanswered pipeline was due.
    due: VecDeque<Duration>,
    /// Of the oldest one's replies.
    bytes_read: usize,
}

fn percentiles(
    server: &Server,
    workload: &Workload,
    reply_len: usize,
    rate: f64,
) -> io::Result<[f64; 4]> {
    let (mut poll, mut connections) = (Poll::new()?, Vec::new());
    for index in 0..workload.connections {
        let stream = server.client().into_stream();
        stream.set_nonblocking(true)?;
        let mut stream = TcpStream::from_std(stream);
        poll.registry().register(&mut stream, Token(index), Interest::READABLE)?;
        connections.push(Connection { stream, due: VecDeque::new(), bytes_read: 0 });
    }
    let template = Template::parse(&workload.commands, &workload.data, b"");
    let mut batch = Batch::new(template, workload.pipeline, workload.order, false);
    let (mean_gap, replies_len) = (workload.pipeline as f64 / rate, workload.pipeline * reply_len);
    let (mut events, mut buffer) = (Events::with_capacity(8), vec![0; 256 << 10]);
    // Written once beforehand, so that no page fault delays the generator.
    let [mut waits, mut delays] = [(); 2].map(|()| {
        let mut times = vec![RUN; (1.5 * RUN.as_secs_f64() / mean_gap) as usize];
        times.clear();
        times
    });
    let (mut random, mut next_due, mut unanswered) =
        (SmallRng::seed_from_u64(1), Duration::ZERO, 0);
    let started = Instant::now();
    while next_due < WARM_UP + RUN || unanswered > 0 {
        // Sending comes first, but not for so long that replies go unread.
        for _ in 0..events.capacity() {
            let now = started.elapsed();
            if next_due > now.min(WARM_UP + RUN) {
                break;
            }
            delays.extend((next_due >= WARM_UP).then(|| now - next_due));
            let connection = &mut connections[random.random_range(0..workload.connections)];
            connection.stream.write_all(batch.render(batch.copies).0)?;
            connection.due.push_back(next_due);
            next_due += Duration::from_secs_f64(-mean_gap * (1.0 - random.random::<f64>()).ln());
            unanswered += 1;
        }
        poll.poll(&mut events, Some(Duration::ZERO))?;
        for Token(index) in events.iter().map(|event| event.token()) {
            let connection = &mut connections[index];
            let mut count = buffer.len();
            while count == buffer.len() {
                count = unless_blocked(connection.stream.read(&mut buffer))?.unwrap_or(0);
                connection.bytes_read += count;
            }
            let (now, answered) = (started.elapsed(), connection.bytes_read / replies_len);
            waits.extend(
                connection.due.drain(..answered).filter(|&due| due >= WARM_UP).map(|due| now - due),
            );
            connection.bytes_read %= replies_len;
            unanswered -= answered;
        }
        if started.elapsed() > 10 * RUN {
            return Err(io::Error::other("replies are missing"));
        }
    }
    let [median, high, tail] = [500, 990, 999].map(|share| percentile(&mut waits, share));
    Ok([median, high, tail, percentile(&mut delays, 999)])
}

/// In microseconds.
fn percentile(times: &mut [Duration], thousandths: usize) -> f64 {
    times.select_nth_unstable(times.len() * thousandths / 1000).1.as_secs_f64() * 1e6
}
