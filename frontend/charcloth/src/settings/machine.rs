//! The memory budget that suits this machine, or the process's cgroup.

use sysinfo::{CGroupLimits, Pid, Process, ProcessRefreshKind, ProcessesToUpdate, System};

use super::MIB;

pub(super) fn default_budget() -> u64 {
    let mut system = System::new();
    system.refresh_memory();
    let id = Pid::from_u32(std::process::id());
    let nothing = ProcessRefreshKind::nothing();
    system.refresh_processes_specifics(ProcessesToUpdate::Some(&[id]), false, nothing);
    // A service has a group of its own, and a container's is the root of those that it sees.
    let groups = [system.process(id).and_then(Process::cgroup_limits), system.cgroup_limits()];
    budget_within(system.total_memory(), groups)
}

/// The rest is for off-heap blocks, batches in flight, and the system's file cache.
fn budget_within(machine: u64, groups: [Option<CGroupLimits>; 2]) -> u64 {
    let least = groups.iter().flatten().map(|group| group.total_memory).fold(machine, u64::min);
    least / MIB * 3 / 5 * MIB
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_budget_is_three_fifths_of_the_tightest_limit() {
        let group = |mib| CGroupLimits { total_memory: mib * MIB, ..CGroupLimits::default() };
        for (limits, expected) in [
            ([None, None], 600),
            ([Some(100), None], 60),
            ([None, Some(500)], 300),
            ([Some(500), Some(100)], 60),
            ([Some(4000), Some(u64::MAX / MIB)], 600),
        ] {
            let budget = budget_within(1000 * MIB, limits.map(|limit| limit.map(group)));
            assert_eq!(budget, expected * MIB, "{limits:?}");
        }
    }
}
