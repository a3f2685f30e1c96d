//! How much more memory the process can take before the system kills it or fails an allocation.
//!
//! The figures come from Linux's `/proc` and control groups. The files stay open, so they can be
//! read when descriptors have run out.

use std::fs::{self, File};
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};

use rlimit::Resource;

use super::{memory, process, slab};

const MB: usize = 1 << 20;
/// Address space is taken in arenas, and twice over while one is being aligned.
const ADDRESS_RESERVE: usize = 48 * MB;
/// A group's limit from here on stands for none.
const UNLIMITED: usize = 1 << 62;

/// What is left unused below a limit, for reads, clients and the time between two readings.
fn reserve(limit: usize) -> usize {
    (limit / 16).clamp(16 * MB, 512 * MB).min(limit / 4)
}

struct Figures(File);

impl Figures {
    fn open(path: PathBuf) -> Option<Self> {
        File::open(path).ok().map(Self)
    }

    fn read<R>(&self, parse: impl FnOnce(&str) -> Option<R>) -> Option<R> {
        let mut buffer = [0; 4096];
        let len = self.0.read_at(&mut buffer, 0).ok()?;
        parse(str::from_utf8(&buffer[..len]).ok()?)
    }

    fn number(&self) -> Option<usize> {
        self.read(|text| text.trim().parse().ok())
    }
}

/// The number after `name`, on the line that starts with it.
fn named(text: &str, name: &str) -> Option<usize> {
    text.lines().find_map(|line| {
        let mut words = line.split_whitespace();
        (words.next()? == name).then(|| words.next()?.parse().ok())?
    })
}

/// What differs between the two versions of control groups.
struct Version {
    file_system: &'static str,
    /// How `/proc/self/cgroup` and the mount's options name the controller.
    controller: &'static str,
    limit: &'static str,
    usage: &'static str,
    /// The lines of `memory.stat` for what the kernel drops rather than kill.
    reclaimable: &'static [&'static str],
}

static VERSIONS: [Version; 2] = [
    Version {
        file_system: "cgroup",
        controller: "memory",
        limit: "memory.limit_in_bytes",
        usage: "memory.usage_in_bytes",
        reclaimable: &["total_inactive_file", "total_active_file"],
    },
    Version {
        file_system: "cgroup2",
        controller: "",
        limit: "memory.max",
        usage: "memory.current",
        reclaimable: &["inactive_file", "active_file", "slab_reclaimable"],
    },
];

impl Version {
    /// The folders of the process's group and of those around it, as far as they are mounted.
    fn folders(&self, root: &Path, memberships: &str, mounts: &str) -> Option<Vec<PathBuf>> {
        let has_controller = |list: &str| list.split(',').any(|name| name == self.controller);
        let own = memberships.lines().find_map(|line| {
            let (controllers, path) = line.split_once(':')?.1.split_once(':')?;
            has_controller(controllers).then_some(Path::new(path))
        })?;
        mounts.lines().find_map(|line| {
            let (mount, kind) = line.split_once(" - ")?;
            let (mount, kind) = (Vec::from_iter(mount.split(' ')), Vec::from_iter(kind.split(' ')));
            let is_ours = *kind.first()? == self.file_system
                && (self.controller.is_empty() || has_controller(kind.get(2)?));
            let below = own.strip_prefix(mount.get(3)?).ok().filter(|_| is_ours)?;
            let top = root.join(mount.get(4)?.trim_start_matches('/'));
            Some(below.ancestors().map(|folder| top.join(folder)).collect())
        })
    }
}

struct Group {
    version: &'static Version,
    limit: Figures,
    usage: Figures,
    details: Figures,
}

impl Group {
    fn open(version: &'static Version, folder: &Path) -> Option<Self> {
        let [limit, usage, details] = [version.limit, version.usage, "memory.stat"]
            .map(|name| Figures::open(folder.join(name)));
        Some(Self { version, limit: limit?, usage: usage?, details: details? })
    }

    /// The limit, and what counts against it.
    fn read(&self) -> Option<(usize, usize)> {
        let limit = self.limit.number().filter(|&limit| limit < UNLIMITED)?;
        let names = self.version.reclaimable.iter();
        let reclaimable: usize =
            self.details.read(|text| Some(names.filter_map(|name| named(text, name)).sum()))?;
        Some((limit, self.usage.number()?.saturating_sub(reclaimable)))
    }
}

/// The process's memory, in bytes.
struct Sizes {
    mapped: usize,
    /// Resident, and not backed by a file.
    private: usize,
    data: usize,
}

pub struct Gauge {
    process: Figures,
    machine: Option<Figures>,
    groups: Vec<Group>,
}

impl Gauge {
    /// `root` is `/`, or a folder of mock files. `None` on a system without `/proc`.
    pub fn open(root: &Path) -> Option<Self> {
        let text = |name| fs::read(root.join("proc/self").join(name)).unwrap_or_default();
        let (memberships, mounts) = (text("cgroup"), text("mountinfo"));
        let [memberships, mounts] =
            [&memberships, &mounts].map(|text| String::from_utf8_lossy(text));
        let groups = VERSIONS.iter().flat_map(|version| {
            let folders = version.folders(root, &memberships, &mounts).into_iter().flatten();
            folders.filter_map(move |folder| Group::open(version, &folder))
        });
        Some(Self {
            process: Figures::open(root.join("proc/self/statm"))?,
            machine: Figures::open(root.join("proc/meminfo")),
            groups: groups.collect(),
        })
    }

    fn sizes(&self) -> Option<Sizes> {
        let page = process::page_size()?;
        self.process.read(|text| {
            let bytes = |index| Some(text.split(' ').nth(index)?.parse::<usize>().ok()? * page);
            let private = bytes(1)?.saturating_sub(bytes(2)?);
            Some(Sizes { mapped: bytes(0)?, private, data: bytes(5)? })
        })
    }

    /// Resident bytes that no file backs.
    pub fn private_memory(&self) -> Option<usize> {
        self.sizes().map(|sizes| sizes.private)
    }

    /// The machine's memory with its swap, and how much of that is not available.
    fn machine(&self) -> Option<(usize, usize)> {
        self.machine.as_ref()?.read(|text| {
            let bytes = |name| named(text, name).map(|kilobytes| kilobytes << 10);
            let total = bytes("MemTotal:")? + bytes("SwapTotal:").unwrap_or(0);
            let available = bytes("MemAvailable:")? + bytes("SwapFree:").unwrap_or(0);
            Some((total, total.saturating_sub(available)))
        })
    }

    /// Each limit, with what counts against it and its reserve.
    fn limits(&self) -> Option<impl Iterator<Item = [usize; 3]>> {
        let sizes = self.sizes()?;
        // Zeroed memory becomes resident only when it is written to, which needs no allocation.
        let promised = memory::used().saturating_sub(sizes.private);
        let limits = self.groups.iter().filter_map(Group::read).chain(self.machine());
        let resident = limits.map(move |(limit, taken)| [limit, taken + promised, reserve(limit)]);
        // Only small blocks can use the slab's idle pages, so these count for little.
        let reserve = ADDRESS_RESERVE - slab::idle().min(ADDRESS_RESERVE / 3);
        let mapped = [(Resource::AS, sizes.mapped), (Resource::DATA, sizes.data)]
            .into_iter()
            .filter_map(move |(resource, taken)| Some([soft_limit(resource)?, taken, reserve]));
        Some(resident.chain(mapped))
    }

    /// Bytes that may yet be allocated under the nearest limit, short of its reserve. It is negative
    /// once the reserve is in use.
    pub fn room(&self) -> Option<isize> {
        let room = |[limit, taken, reserve]: [usize; 3]| {
            limit.cast_signed() - (taken + reserve).cast_signed()
        };
        self.limits()?.map(room).min()
    }
}

fn soft_limit(resource: Resource) -> Option<usize> {
    usize::try_from(resource.get().ok()?.0).ok().filter(|&limit| limit < UNLIMITED)
}

/// Whether `ulimit -v` or `ulimit -d` is in force.
pub fn is_address_space_limited() -> bool {
    [Resource::AS, Resource::DATA].into_iter().any(|resource| soft_limit(resource).is_some())
}

#[cfg(test)]
mod tests {
    use super::*;

    const GB: usize = 1 << 30;

    /// The room in megabytes that these files show, on a machine with 8 of 16 GB available.
    fn room(files: &[(&str, String)]) -> isize {
        let root = tempfile::tempdir().unwrap();
        let usual = [
            ("proc/self/statm", "9000000 8000000 100 1 0 9000000 0\n".into()),
            (
                "proc/meminfo",
                "MemTotal: 16777216 kB\nMemFree: 1 kB\nMemAvailable: 8388608 kB\n".into(),
            ),
        ];
        for (name, text) in usual.iter().chain(files) {
            let path = root.path().join(name);
            fs::create_dir_all(path.parent().unwrap()).unwrap();
            fs::write(path, text).unwrap();
        }
        Gauge::open(root.path()).unwrap().room().unwrap() >> 20
    }

    #[test]
    fn the_machine_limits_a_process_in_no_group() {
        assert_eq!(room(&[]), 8192 - 512);
        let short =
            "MemTotal: 1048576 kB\nMemAvailable: 10240 kB\nSwapTotal: 0 kB\nSwapFree: 0 kB\n";
        assert_eq!(room(&[("proc/meminfo", short.into())]), 10 - 64);
    }

    #[test]
    fn the_tightest_of_nested_groups_counts_without_its_page_cache() {
        let stat =
            format!("anon 1\nfile 9\nactive_file {}\ninactive_file {}\n", 100 * MB, 200 * MB);
        let files = [
            ("proc/self/cgroup", "0::/pod/box\n".into()),
            (
                "proc/self/mountinfo",
                "1 0 0:1 / / rw - ext4 /dev/a rw\n2 1 0:2 / /cg rw shared:4 - cgroup2 none rw\n"
                    .into(),
            ),
            ("cg/pod/box/memory.max", "max\n".into()),
            ("cg/pod/box/memory.current", "1\n".into()),
            ("cg/pod/box/memory.stat", String::new()),
            ("cg/pod/memory.max", format!("{GB}\n")),
            ("cg/pod/memory.current", format!("{}\n", 1000 * MB)),
            ("cg/pod/memory.stat", stat),
        ];
        assert_eq!(room(&files), 1024 - 700 - 64);
    }

    #[test]
    fn a_version_1_group_is_found_where_a_container_mounts_it() {
        let mounts = "2 1 0:2 /docker/a /cg/cpu rw - cgroup cgroup rw,cpu\n\
                      3 1 0:3 /docker/a /cg/memory rw - cgroup cgroup rw,memory\n";
        let stat =
            format!("inactive_file 1\ntotal_inactive_file {}\ntotal_active_file 0\n", 8 * MB);
        let files = [
            ("proc/self/cgroup", "5:cpu:/docker/a\n4:memory:/docker/a/job\n0::/\n".into()),
            ("proc/self/mountinfo", mounts.into()),
            ("cg/memory/job/memory.limit_in_bytes", "9223372036854771712\n".into()),
            ("cg/memory/job/memory.usage_in_bytes", "1\n".into()),
            ("cg/memory/job/memory.stat", String::new()),
            ("cg/memory/memory.limit_in_bytes", format!("{}\n", 128 * MB)),
            ("cg/memory/memory.usage_in_bytes", format!("{}\n", 128 * MB)),
            ("cg/memory/memory.stat", stat),
        ];
        assert_eq!(room(&files), 8 - 16);
    }
}
