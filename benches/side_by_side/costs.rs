//! What the console and cluster mode cost: Ochre with the feature, beside Ochre without it.

use std::io;
use std::time::Duration;

use crate::headline::{GET, MILLION, SET, UNLOCK_SCRIPT, strings, touch_sessions, unlock};
use crate::memory::bytes_each;
use crate::process::Stage;
use crate::report::Goal::AtLeast;
use crate::report::Unit;
use crate::row::Way::{self, BesideConsole, InCluster};
use crate::row::{Row, Workload, keys, trial};
use crate::throughput::Subject;

const KEPT: Unit = Unit::more("Share kept with the feature on", |share| format!("{share:.1}%"));
/// Many short turns, as the machine drifts by more than these features cost.
const TURNS: usize = 15;
const TURN: Duration = Duration::from_millis(50);

pub fn rows() -> Vec<Row> {
    let [get, set] = [GET, SET].map(|command| move |depth| strings().send(command).pipeline(depth));
    let tagged = keys(MILLION).preload("SET {(}user:{k8}{)}:a {x64}; SET {(}user:{k8}{)}:b {x64}");
    let script = unlock("EVALSHA {c}", &["SCRIPT", "LOAD", UNLOCK_SCRIPT]);
    let small = keys(MILLION).preload("SET key:{k10} {x16}");
    let memory = trial("cluster/memory", [(KEPT, AtLeast(90.0))], move |stage| {
        let (node, _etcd) = stage.start_in_cluster()?;
        Ok([100.0 * bytes_each(&stage.start(&[])?, &small)? / bytes_each(&node, &small)?])
    });
    vec![
        speed_kept("console/get/p16", 98.0, BesideConsole, get(16)).rounds(5),
        speed_kept("console/set/p16", 98.0, BesideConsole, set(16)).rounds(5),
        speed_kept("cluster/get/p1", 90.0, InCluster, get(1)),
        speed_kept("cluster/get/p16", 90.0, InCluster, get(16)),
        speed_kept("cluster/set/p16", 90.0, InCluster, set(16)),
        speed_kept("cluster/get/p64", 90.0, InCluster, get(64)),
        speed_kept("cluster/set/p64", 90.0, InCluster, set(64)),
        speed_kept("cluster/hgetall-expire", 90.0, InCluster, touch_sessions()),
        speed_kept("cluster/evalsha-unlock", 90.0, InCluster, script),
        speed_kept(
            "cluster/mget-2",
            90.0,
            InCluster,
            tagged.send("MGET {(}user:{k8}{)}:a {(}user:{k8}{)}:b"),
        ),
        speed_kept(
            "cluster/multi",
            90.0,
            InCluster,
            strings().send(&format!("MULTI; {SET}; {GET}; EXEC")),
        ),
        memory.alone(),
    ]
}

fn speed_kept(name: &str, goal: f64, way: Way, workload: Workload) -> Row {
    let workloads = [workload.clone(), workload.over(way)];
    let run = move |stage: Stage| {
        let [plain, featured] = workloads.each_ref().map(|it| Subject::prepare(stage, it));
        let (mut plain, mut featured) = (plain?, featured?);
        let share = |_| Ok(100.0 / plain.measure(TURN)?.value * featured.measure(TURN)?.value);
        let mut shares = (0..TURNS).map(share).collect::<io::Result<Vec<f64>>>()?;
        shares.sort_by(f64::total_cmp);
        Ok([shares[TURNS / 2]])
    };
    trial(name, [(KEPT, AtLeast(goal))], run).rounds(3).alone()
}
