//! The memory budget that suits this machine, or the process's cgroup.

use sysinfo::{Pid, Process, ProcessRefreshKind, ProcessesToUpdate, System};

use super::MIB;

pub(super) fn default_budget() -> u64 {
    let mut system = System::new();
    system.refresh_memory();
    let id = Pid::from_u32(std::process::id());
    let nothing = ProcessRefreshKind::nothing();
    system.refresh_processes_specifics(ProcessesToUpdate::Some(&[id]), false, nothing);
    // A service has a group of its own, and a container's is the root of those that it sees.
    let groups = [system.process(id).and_then(Process::cgroup_limits), system.cgroup_limits()];
    let machine = system.total_memory();
    let least = groups.iter().flatten().map(|group| group.total_memory).fold(machine, u64::min);
    // The rest is for off-heap blocks, batches in flight, and the system's file cache.
    least / MIB * 3 / 5 * MIB
}
