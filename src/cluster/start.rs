//! Starting a node: its place is read before its data loads, and taken up after.

use std::io;
use std::rc::Rc;
use std::sync::{Arc, mpsc};
use std::task::Waker;

use tokio::sync::mpsc::{UnboundedReceiver, unbounded_channel};
use tokio::task::JoinSet;

use super::agent::{Agent, Job};
use super::desk::Desk;
use super::etcd;
use super::local_copy::{LocalCopy, Saved};
use super::membership::describe_myself;
use super::service::Cluster;
use super::view::View;
use crate::base::slot_set::SlotSet;
use crate::engine::{Engine, Routing};
use crate::persist;
use crate::replication::shard;

pub struct Prepared {
    etcd: etcd::Settings,
    copy: LocalCopy,
    saved: Saved,
    view: View,
}

/// Finds out who this node is, and so whether it loads its data as a replica. `None` outside a cluster.
pub fn prepare(engine: &mut Engine) -> io::Result<Option<Prepared>> {
    let config = &mut engine.config;
    if !config.cluster_enabled {
        return Ok(None);
    }
    let etcd = etcd::Settings::new(config)?;
    let (copy, mut saved) = LocalCopy::open(&config.cluster_config_file, &config.cluster_name)?;
    if saved.map.myself().term_millis == 0 {
        describe_myself(config, &mut saved.map);
        copy.write(&saved)?;
    }
    if saved.has_whole_log && !persist::finds_log(config) {
        // The next start would find the new log that this one makes.
        saved.has_whole_log = false;
        copy.write(&saved)?;
    }
    tracing::info!("This is node {} under the name {}", saved.map.me, config.cluster_name);
    let view = View::new(saved.map.clone());
    (config.replicaof, engine.role.primary_id) = view.upstream(config.tls_replication);
    engine.role.node_id = Some(saved.map.me.clone());
    engine.update_observers();
    Ok(Some(Prepared { etcd, copy, saved, view }))
}

impl Prepared {
    /// `waker` brings the engine's thread to the end of a turn.
    pub fn start(self, engine: &mut Engine, waker: Waker) -> io::Result<()> {
        let Self { etcd, copy, saved, mut view } = self;
        let has_heir = saved.map.other_replicas().next().is_some();
        // A replica may have been promoted since, with files from before its last full sync.
        let may_lack_writes = !saved.map.myself().is_primary()
            || !saved.has_whole_log && (has_heir || !saved.is_current);
        let abdicates = may_lack_writes && shard::offset(engine).is_none();
        engine.role.refuses_syncs = true;

        let ((errands, new_errands), (jobs, new_jobs)) = (mpsc::channel(), unbounded_channel());
        let (desk, config) =
            (Desk { errands, engine: waker.clone() }, Arc::new(engine.config.clone()));
        view.begin_term();
        let cluster = Rc::new(Cluster::new(view, jobs, new_errands, waker));
        let (router, open) = (cluster.clone(), SlotSet::default());
        engine.routing = Some(Box::new(Routing { router, open, open_until: 0, is_frozen: false }));
        cluster.view.borrow_mut().take_effect(engine);
        engine.add_service(cluster);

        let serve = move || {
            let mut builder = tokio::runtime::Builder::new_current_thread();
            let runtime = builder.enable_all().build_local(Default::default());
            runtime.expect("a thread can have a runtime").block_on(async {
                let is_current = saved.is_current;
                let agent = Rc::new(Agent::new(config, desk, etcd, copy, saved));
                agent.tenure.is_abdicating.set(abdicates);
                run(agent, new_jobs, is_current).await;
            });
        };
        std::thread::Builder::new().name("cluster".into()).spawn(serve).map(drop)
    }
}

async fn run(agent: Rc<Agent>, mut jobs: UnboundedReceiver<Job>, copy_is_current: bool) {
    let mut tasks = JoinSet::new();
    macro_rules! spawn {
        ($($task:ident($($argument:expr)?)),*) => {$(
            let agent_ = agent.clone();
            tasks.spawn_local(async move { agent_.$task($($argument)?).await });
        )*};
    }
    spawn!(
        follow_etcd(),
        keep_record(),
        keep_local_copy(),
        come_back(),
        hold_lease(),
        gather_promises(copy_is_current),
        judge_replicas(),
        stand_for_election(),
        watch_members(),
        settle_doubts()
    );
    tokio::task::spawn_local(async move {
        while let Some(ending) = tasks.join_next().await {
            // After a panic the node would hold its lease, and so its shard, with a duty undone.
            if ending.is_err() {
                std::process::abort();
            }
        }
    });
    while let Some(job) = jobs.recv().await {
        job(agent.clone());
    }
}
