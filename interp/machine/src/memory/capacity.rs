//! How much memory the host lets this process have, so that limits can stop a guest before the
//! host stops its debugger.

use std::fs::read_to_string;
use std::path::Path;
use std::sync::LazyLock;

/// For the model, compiled code, libraries and stacks.
const RESERVE: u64 = 512 << 20;
/// The address space that those take however little of it they touch.
const RESERVED_ADDRESSES: u64 = 384 << 20;
const LEAST_SPARE: u64 = 32 << 20;

/// The bytes that a guest and its history can share. The least of the host's memory, this process's
/// resource limits and its control groups' limits, less a reserve.
pub fn spare_host_bytes() -> u64 {
    static SPARE: LazyLock<u64> = LazyLock::new(|| {
        let text = |path: &Path| read_to_string(path).unwrap_or_default();
        let [memory, limits, groups] =
            ["/proc/meminfo", "/proc/self/limits", "/proc/self/cgroup"].map(|it| text(it.as_ref()));
        let group = groups.lines().find_map(|line| line.strip_prefix("0::/")).unwrap_or_default();
        let of_groups = Path::new(group).ancestors().map(|group| {
            number_after("", &text(&Path::new("/sys/fs/cgroup").join(group).join("memory.max")))
        });
        let total = number_after("MemTotal:", &memory).map(|kib| kib << 10);
        let resident = of_groups.chain([total]).flatten().min().unwrap_or(u64::MAX);
        let mapped = ["Max address space", "Max data size"].map(|it| number_after(it, &limits));
        let mapped = mapped.into_iter().flatten().min().unwrap_or(u64::MAX);
        let most = resident.min(mapped);
        let spare = most - RESERVE.min(most / 2);
        spare.min(mapped.saturating_sub(RESERVED_ADDRESSES)).max(LEAST_SPARE)
    });
    *SPARE
}

/// `None` for a word such as `unlimited`.
fn number_after(label: &str, text: &str) -> Option<u64> {
    text.lines().find_map(|line| line.strip_prefix(label))?.split_whitespace().next()?.parse().ok()
}
