//! The operating system's limits on this process's memory: physical memory, control groups (as
//! Slurm, systemd and containers set them) and the address space (`ulimit -v`).
//!
//! A quantity that the system does not report is `u64::MAX`.

use std::fs::read_to_string;
use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use sysinfo::{MemoryRefreshKind, RefreshKind, System};

static TOTAL_BYTES: LazyLock<u64> = LazyLock::new(|| query_physical_memory(System::total_memory));

/// The control groups whose limit is below the physical memory.
static CONTROL_GROUPS: LazyLock<Vec<ControlGroup>> = LazyLock::new(|| {
    let mut groups = ControlGroup::find_all(Path::new("/"));
    groups.retain(|group| group.limit < *TOTAL_BYTES);
    groups
});

/// The minimum of the limits that stay fixed while the process runs.
pub(super) fn fixed_limit() -> u64 {
    static FIXED_LIMIT: LazyLock<u64> = LazyLock::new(|| {
        let group_limits = CONTROL_GROUPS.iter().map(|group| group.limit);
        group_limits.fold(query_address_space_limit().min(*TOTAL_BYTES), u64::min)
    });
    *FIXED_LIMIT
}

/// The bytes that this process can allocate now within every limit.
pub(super) fn query_available_bytes() -> u64 {
    let physical_bytes = query_physical_memory(|system| {
        // On macOS, `available_memory` includes the active pages of running programs.
        if cfg!(target_vendor = "apple") {
            system.total_memory().saturating_sub(system.used_memory())
        } else {
            system.available_memory()
        }
    });
    let group_bytes = CONTROL_GROUPS.iter().map(ControlGroup::read_available_bytes);
    group_bytes.fold(physical_bytes.min(query_free_address_space()), u64::min)
}

/// The result of `getter`, unless sysinfo fails or returns 0 for "unknown".
fn query_physical_memory(getter: fn(&System) -> u64) -> u64 {
    let ram_only = RefreshKind::nothing().with_memory(MemoryRefreshKind::nothing().with_ram());
    let bytes = System::new_with_specifics(ram_only).as_ref().map_or_default(getter);
    if bytes == 0 { u64::MAX } else { bytes }
}

fn query_address_space_limit() -> u64 {
    cfg_select! {
        unix => {
            let limit = rlimit::Resource::AS.get_soft().ok();
            limit.filter(|&limit| limit != rlimit::INFINITY).unwrap_or(u64::MAX)
        }
        _ => u64::MAX,
    }
}

/// Whether the process had an address-space limit when this was first called.
#[inline]
pub(super) fn is_address_space_limited() -> bool {
    static IS_LIMITED: LazyLock<bool> = LazyLock::new(|| query_address_space_limit() != u64::MAX);
    *IS_LIMITED
}

fn query_free_address_space() -> u64 {
    match query_address_space_limit() {
        u64::MAX => u64::MAX,
        limit => {
            let status = read_to_string("/proc/self/status").unwrap_or_default();
            limit.saturating_sub(1024 * parse_field(&status, "VmSize:").unwrap_or(0))
        }
    }
}

/// Under an address-space limit, keeps glibc's malloc arenas to a sixteenth of it.
///
/// Each new thread otherwise reserves 64 MiB for an arena, so 16 threads use up 1 GiB. This must
/// precede the start of threads, and yields to the user's `MALLOC_ARENA_MAX`.
pub(super) fn limit_malloc_arenas() {
    #[cfg(all(target_os = "linux", target_env = "gnu"))]
    {
        const ARENA_BYTES: u64 = 64 << 20;
        let max_arena_count = query_address_space_limit() / 16 / ARENA_BYTES;
        if let Ok(max_arena_count) = i32::try_from(max_arena_count.max(1))
            && std::env::var_os("MALLOC_ARENA_MAX").is_none()
        {
            // SAFETY: `mallopt` takes the allocator's lock, and affects only arenas created later.
            unsafe { libc::mallopt(libc::M_ARENA_MAX, max_arena_count) };
        }
    }
}

/// The number after `key` on the line of `text` that starts with it.
fn parse_field(text: &str, key: &str) -> Option<u64> {
    text.lines().find_map(|line| {
        let mut words = line.split_whitespace();
        if words.next()? == key { words.next()?.parse().ok() } else { None }
    })
}

/// The file names of one version of the memory controller.
struct MemoryController {
    mount_point: &'static str,
    limit_file: &'static str,
    usage_file: &'static str,
    /// The fields of `memory.stat` that the kernel reclaims before it enforces the limit.
    reclaimable_fields: &'static [&'static str],
}

const CGROUP_V1: MemoryController = MemoryController {
    mount_point: "sys/fs/cgroup/memory",
    limit_file: "memory.limit_in_bytes",
    usage_file: "memory.usage_in_bytes",
    reclaimable_fields: &["total_inactive_file", "total_active_file"],
};

const CGROUP_V2: MemoryController = MemoryController {
    mount_point: "sys/fs/cgroup",
    limit_file: "memory.max",
    usage_file: "memory.current",
    reclaimable_fields: &["inactive_file", "active_file", "slab_reclaimable"],
};

/// A control group with a memory limit.
struct ControlGroup {
    controller: &'static MemoryController,
    directory: PathBuf,
    limit: u64,
}

impl ControlGroup {
    /// This process's groups and their ancestors, in the file system at `root`.
    fn find_all(root: &Path) -> Vec<Self> {
        let memberships = read_to_string(root.join("proc/self/cgroup")).unwrap_or_default();
        let mut groups = Vec::new();
        for line in memberships.lines() {
            let (controller, path) = match line.splitn(3, ':').collect::<Vec<_>>()[..] {
                [_, "", path] => (&CGROUP_V2, path),
                [_, "memory", path] => (&CGROUP_V1, path),
                _ => continue,
            };
            groups.extend(Path::new(path.trim_start_matches('/')).ancestors().filter_map(|path| {
                let directory = root.join(controller.mount_point).join(path);
                let limit = read_number(&directory.join(controller.limit_file))?;
                Some(Self { controller, directory, limit })
            }));
        }
        groups
    }

    /// The limit, less what all the group's processes use and the kernel cannot reclaim.
    fn read_available_bytes(&self) -> u64 {
        let usage = read_number(&self.directory.join(self.controller.usage_file)).unwrap_or(0);
        let statistics = read_to_string(self.directory.join("memory.stat")).unwrap_or_default();
        let fields = self.controller.reclaimable_fields.iter();
        let reclaimable = fields.filter_map(|field| parse_field(&statistics, field)).sum();
        self.limit.saturating_sub(usage.saturating_sub(reclaimable))
    }
}

fn read_number(path: &Path) -> Option<u64> {
    read_to_string(path).ok()?.trim().parse().ok()
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The limit and the available bytes of each group in a mock file system.
    fn read_mock_groups(files: &[(&str, &str)]) -> Vec<(u64, u64)> {
        let root = tempfile::tempdir().unwrap();
        for (path, text) in files {
            let path = root.path().join(path);
            std::fs::create_dir_all(path.parent().unwrap()).unwrap();
            std::fs::write(path, text).unwrap();
        }
        let groups = ControlGroup::find_all(root.path());
        groups.iter().map(|group| (group.limit, group.read_available_bytes())).collect()
    }

    #[test]
    fn cgroup_v2_counts_usage_of_ancestors_less_file_cache() {
        let groups = read_mock_groups(&[
            ("proc/self/cgroup", "3:cpu:/\n0::/slurm/job/step\n"),
            ("sys/fs/cgroup/slurm/memory.max", "9000\n"),
            ("sys/fs/cgroup/slurm/memory.current", "8500\n"),
            ("sys/fs/cgroup/slurm/job/memory.max", "5000\n"),
            ("sys/fs/cgroup/slurm/job/memory.current", "4000\n"),
            ("sys/fs/cgroup/slurm/job/memory.stat", "shmem 9\ninactive_file 700\nactive_file 30\n"),
            ("sys/fs/cgroup/slurm/job/step/memory.max", "max\n"),
        ]);
        assert_eq!(groups, [(5000, 1730), (9000, 500)]);
    }

    #[test]
    fn cgroup_v1_is_read_at_the_mount_point_of_a_container() {
        let groups = read_mock_groups(&[
            ("proc/self/cgroup", "4:memory:/docker/1234\n"),
            ("sys/fs/cgroup/memory/memory.limit_in_bytes", "5000\n"),
            ("sys/fs/cgroup/memory/memory.usage_in_bytes", "5100\n"),
            ("sys/fs/cgroup/memory/memory.stat", "inactive_file 1\ntotal_inactive_file 600\n"),
        ]);
        assert_eq!(groups, [(5000, 500)]);
    }
}
