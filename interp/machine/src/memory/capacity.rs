//! How much memory the host lets this process have, so that limits can stop a guest before the
//! host stops its debugger.

use std::fs::read_to_string;
use std::path::Path;
use std::sync::LazyLock;

/// For the model, compiled code, libraries and stacks.
const RESERVE: u64 = 512 << 20;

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
        let bounds = [
            number_after("MemTotal:", &memory).map(|kib| kib << 10),
            number_after("Max address space", &limits),
            number_after("Max data size", &limits),
        ];
        let most = bounds.into_iter().chain(of_groups).flatten().min().unwrap_or(u64::MAX);
        most - RESERVE.min(most / 2)
    });
    *SPARE
}

/// `None` for a word such as `unlimited`.
fn number_after(label: &str, text: &str) -> Option<u64> {
    text.lines().find_map(|line| line.strip_prefix(label))?.split_whitespace().next()?.parse().ok()
}
