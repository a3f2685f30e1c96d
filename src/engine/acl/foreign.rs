//! Names that Redis, Valkey and their modules have, and Ochre does not.
//!
//! A rule may use one, so that an ACL written for those servers loads. It allows and forbids
//! nothing here, as there is nothing behind the name. Any other unknown name is a typo.

const CATEGORIES: &str = "array cms cuckoo json search tdigest timeseries topk";

/// Ochre has no command that starts with one of these.
const MODULE_PREFIXES: &str = "_ft. cf. cms. ft. json. search. tdigest. timeseries. topk. ts.";

const COMMANDS: &str = "\
    arcount ardel ardelrange arget argetrange argrep arinfo arinsert arlastitems arlen armget \
    armset arnext arop arring arscan arseek arset bf.debug bf.load bf.loadchunk bf.scandump \
    client|capa client|import-source clusterscan cluster|cancelslotmigrations cluster|flushslot \
    cluster|getslotmigrations cluster|migrateslots cluster|migration cluster|slot-stats \
    cluster|syncslots commandlog commandlog|get commandlog|help commandlog|len commandlog|reset \
    module|load module|loadex module|unload pfdebug pfselftest script|debug script|show stralgo \
    trimslots vadd vcard vdim vemb vgetattr vinfo vismember vlinks vrandmember vrange vrem \
    vsetattr vsim xcfgset xidmprecord";

pub(super) fn is_category(name: &str) -> bool {
    CATEGORIES.split(' ').any(|known| name.eq_ignore_ascii_case(known))
}

/// `name` is in lower case, and is `container|name` for a subcommand.
pub(super) fn is_command(name: &[u8]) -> bool {
    let is_of_module = |prefix: &str| {
        let rest = name.strip_prefix(prefix.as_bytes()).unwrap_or_default();
        !rest.is_empty() && rest.iter().all(|&byte| byte.is_ascii_alphanumeric() || byte == b'_')
    };
    COMMANDS.split(' ').any(|known| name == known.as_bytes())
        || MODULE_PREFIXES.split(' ').any(is_of_module)
}

pub(super) fn is_container(name: &[u8]) -> bool {
    let mut subcommands = COMMANDS.split(' ').filter_map(|known| known.split_once('|'));
    subcommands.any(|(container, _)| name == container.as_bytes())
}
