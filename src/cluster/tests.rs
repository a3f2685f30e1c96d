//! The parts that do no talking: edits of the map, the mirror, the view and the local copy.

use std::fs;
use std::sync::Arc;

use super::etcd::{Event, Pair, Put};
use super::local_copy::LocalCopy;
use super::map::{Map, Node, Standing};
use super::mirror::{Mirror, Presence};
use super::view::View;
use crate::base::slot::Slot;
use crate::base::slot_set::SlotSet;
use crate::resp::Result;

fn slots(slots: &[Slot]) -> SlotSet {
    slots.iter().copied().collect()
}

/// Its id is its cluster's letter, its shard's letter and a digit.
fn node(id: &str, standing: Standing, own: &[Slot]) -> Node {
    let (cluster, shard) = (id[..1].into(), id[..2].into());
    Node { id: id.into(), cluster, shard, standing, slots: slots(own), ..Node::alone() }
}

fn map_of(me: &str) -> Map {
    use Standing::{Behind, InSync, New, Primary};
    let nodes = [
        node("xa0", Primary, &[1, 2]),
        node("xa1", InSync, &[]),
        node("xa2", InSync, &[]),
        node("xa3", New, &[]),
        node("xb0", Primary, &[3]),
        node("xc0", Primary, &[]),
        node("xc1", Behind, &[]),
        node("ya0", Primary, &[3]),
        node("za0", Primary, &[4]),
    ];
    Map { me: me.into(), nodes: nodes.map(|node| (node.id.clone(), Arc::new(node))).into() }
}

fn owner(map: &Map, slot: Slot) -> Option<&str> {
    map.owner(slot).map(|node| &*node.id)
}

#[track_caller]
fn assert_refused(outcome: Result<()>, part: &str) {
    let text = outcome.unwrap_err().text().escape_ascii().to_string();
    assert!(text.contains(part), "{text}");
}

#[test]
fn the_smaller_cluster_joins_the_larger_unless_they_share_a_slot() {
    for (me, other) in [("xa0", "za0"), ("za0", "xa1")] {
        let mut map = map_of(me);
        map.join(other).unwrap();
        assert_eq!((&*map.myself().cluster, map.members().count()), ("x", 8));
    }
    let mut map = map_of("xa0");
    map.join("xb0").unwrap();
    assert_refused(map.join("ya0"), "Slot 3 has an owner in both");
    assert_eq!(map.members().count(), 7);
}

#[test]
fn an_heir_gets_the_slots_and_the_moves_and_only_the_named_stay_in_sync() {
    use Standing::{Behind, InSync, New, Primary};
    for (in_sync, standings) in
        [("xa2", [Behind, Primary, InSync, New]), ("xa0", [InSync, Primary, Behind, New])]
    {
        let mut map = map_of("xa1");
        map.edit("xa0").migrating.insert(2, "xb".into());
        map.edit("xa0").importing.insert(3, "xb".into());
        map.edit("xb0").epoch = 7;
        map.promote("xa1", false, &[in_sync.into()]);
        assert!(["xa0", "xa1", "xa2", "xa3"].map(|id| map.nodes[id].standing) == standings);
        let (old, heir) = (&map.nodes["xa0"], map.myself());
        assert!(old.slots.is_empty() && old.migrating.is_empty() && old.importing.is_empty());
        assert_eq!((owner(&map, 1), heir.epoch, heir.importing.len()), (Some("xa1"), 8, 1));
        assert_eq!(map.destination(2).unwrap().id, "xb0");
    }
}

#[test]
fn a_slot_that_changes_hands_ends_its_move_and_raises_the_epoch() {
    let mut map = map_of("xa0");
    map.edit("xb0").migrating.insert(3, "xa".into());
    map.edit("xa0").importing.insert(3, "xb".into());
    map.assign(&slots(&[9]), Some("xa0"));
    assert_eq!((owner(&map, 9), map.current_epoch()), (Some("xa0"), 0));
    map.assign(&slots(&[3]), Some("xa0"));
    assert_eq!((owner(&map, 3), map.myself().epoch), (Some("xa0"), 1));
    assert!(map.nodes["xb0"].migrating.is_empty() && map.myself().importing.is_empty());
    assert!(map.nodes["ya0"].slots.contains(3), "another cluster is left alone");
    assert!(!map.bump_epoch("xa0") && map.bump_epoch("xb0"));
    map.assign(&slots(&[1]), None);
    assert_eq!(owner(&map, 1), None);
}

#[test]
fn only_an_empty_node_becomes_a_replica_and_its_own_go_with_it() {
    assert_refused(map_of("xc0").replicate("xc0", true), "myself");
    assert_refused(map_of("xc0").replicate("xa1", true), "not a replica");
    assert_refused(map_of("xc0").replicate("ya0", true), "Unknown node");
    assert_refused(map_of("xc0").replicate("xa0", false), "must be empty");
    assert_refused(map_of("xb0").replicate("xa0", true), "must be empty");
    for (me, primary, new) in [("xc0", "xb0", 2), ("xa1", "xb0", 1), ("xa1", "xa0", 0)] {
        let mut map = map_of(me);
        map.replicate(primary, true).unwrap();
        assert_eq!(map.my_primary().unwrap().id, primary);
        assert_eq!(map.replicas_of("xb").filter(|it| it.standing == Standing::New).count(), new);
    }
}

#[test]
fn a_node_that_is_reset_is_alone_and_leaves_its_record() {
    for (me, is_hard) in [("xa0", false), ("xa1", false), ("xa0", true)] {
        let mut map = map_of(me);
        map.reset(is_hard);
        assert!(map.myself().is_primary() && map.members().count() == 1);
        assert!(map.nodes[me].slots.is_empty() && (map.me != me) == is_hard);
    }
}

fn put(Put { key, value, lease }: Put, revision: i64) -> Event {
    Event::Put(Pair { key, value, revision, lease })
}

#[test]
fn the_mirror_never_goes_back_to_an_earlier_record() {
    let mut mirror = Mirror::new("name", map_of("xa0"));
    let version = |stamp| Node { stamp, epoch: stamp, ..node("xa0", Standing::Primary, &[]) };
    for (stamp, revision) in [(5, 20), (4, 10)] {
        mirror.apply(put(mirror.put_record(&version(stamp)), revision));
        mirror.apply(put(mirror.put_version(), revision));
    }
    assert_eq!((mirror.same_record("xa0").1, mirror.same_version().1), (20, 20));
    assert_eq!((mirror.map.myself().epoch, mirror.unstored().count()), (5, 6));

    // etcd is put back from a backup.
    let Event::Put(older) = put(mirror.put_record(&version(4)), 3) else { unreachable!() };
    mirror.reload(vec![older]);
    assert_eq!((mirror.same_record("xa0").1, mirror.same_version().1), (3, 0));
    assert_eq!((mirror.map.myself().epoch, mirror.unstored().count()), (5, 7));
}

#[test]
fn a_value_that_is_not_its_nodes_record_is_to_be_written_over() {
    let mut mirror = Mirror::new("name", map_of("xa0"));
    let (before, own) = (mirror.map.clone(), mirror.put_record(mirror.map.myself()));
    let other = mirror.put_record(&Node { stamp: 9, ..node("xb0", Standing::New, &[]) }).value;
    for (value, revision) in [Vec::new(), b"{".into(), b"\xff".into(), other].into_iter().zip(1..) {
        mirror.apply(put(Put { value, ..own.clone() }, revision));
        assert!(mirror.map == before && !mirror.is_stored(before.myself()));
        assert_eq!(mirror.same_record("xa0").1, revision);
    }
    mirror.apply(put(own.clone(), 8));
    assert!(mirror.is_stored(before.myself()));
    mirror.apply(Event::Delete { key: own.key, revision: 9 });
    assert!(mirror.map == before && !mirror.is_stored(before.myself()));
}

#[test]
fn a_presence_comes_and_goes() {
    let mut mirror = Mirror::new("name", map_of("xa1"));
    let presence = Presence { stands: true, bid: Some(70) };
    let write = mirror.put_presence(presence, 1);
    mirror.apply(put(write.clone(), 4));
    assert!(mirror.presence("xa1") == Some(presence) && mirror.presence("xa2").is_none());
    mirror.apply(put(Put { value: b"?".into(), ..write.clone() }, 5));
    assert!(mirror.presence("xa1") == Some(Presence::default()));
    assert_eq!(mirror.same_presence("xa1").1, 5);
    mirror.apply(Event::Delete { key: write.key, revision: 6 });
    assert!(mirror.presence("xa1").is_none() && mirror.same_presence("xa1").1 == 0);
}

#[test]
fn a_move_that_was_open_before_the_first_permit_is_in_doubt() {
    let mut map = map_of("xa0");
    let mut view = View::new(map.clone());
    view.begin_term();
    for slot in [1, 2] {
        map.edit_myself().migrating.insert(slot, "xb".into());
        view.set_map(map.clone());
        view.permit = Some(std::time::Instant::now());
    }
    assert!(view.locks.doubted == slots(&[1]));
}

#[test]
fn the_local_copy_is_read_back_by_one_node_at_a_time() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("nodes.conf");
    let open = || LocalCopy::open(path.to_str().unwrap(), "name");
    let (copy, mut saved) = open().unwrap();
    assert!(open().is_err_and(|error| error.to_string().contains("another node is using it")));
    saved.map = map_of("xa1");
    copy.write(&saved).unwrap();
    drop(copy);

    let text = fs::read_to_string(&path).unwrap();
    let read = |text: &[u8]| {
        fs::write(&path, text).unwrap();
        open().map(|(_, saved)| saved).map_err(|error| error.to_string())
    };
    for same in [text.clone(), format!("\u{feff}{text}"), text.replace('\n', "\r\n") + "\r\n"] {
        assert!(read(same.as_bytes()) == Ok(saved.clone()));
    }
    for empty in ["", " \r\n", "\u{feff}"] {
        assert_eq!(read(empty.as_bytes()).unwrap().map.nodes.len(), 1);
    }
    let of_redis = "0f :0@0 myself,master - 0 0 0 connected\nvars currentEpoch 0 lastVoteEpoch 0\n";
    for (bad, cause) in [
        (of_redis.into(), "it is Redis's"),
        (text[..text.len() / 2].into(), "EOF"),
        (text.replace("\"format\": 1", "\"format\": 2"), "its format is 2"),
        (text.replace("\"me\": \"xa1\"", "\"me\": \"xa9\""), "do not agree"),
        (text.replace("\"id\": \"xb0\"", "\"id\": \"xb9\""), "do not agree"),
        (text.replacen("\"name\": \"name\"", "\"name\": \"other\"", 1), "belongs to cluster-name"),
    ] {
        assert!(read(bad.as_bytes()).is_err_and(|error| error.contains(cause)), "{cause}");
        assert_eq!(fs::read_to_string(&path).unwrap(), bad);
    }
    assert!(read(b"\xff\xfe{").is_err_and(|error| error.contains("UTF-8")));
}
