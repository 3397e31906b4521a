//! Debian's own programs with history on, beside `qemu-riscv64`, in processor time of all threads.
//! It needs STRATA_SHARED and RV64_ROOT. QEMU_10 names a second QEMU, and the faster one counts.

use std::path::{Path, PathBuf};
use strata_tests::bench::{childrens_time, geometric_mean, print_header, print_row, selected};
use strata_tests::{Scratch, binary, tool};

const RUNS: usize = 3;

/// The median time of a shell command, which must print `expected`.
fn time(command: &str, expected: &str, folder: &Path) -> f64 {
    let (filter, expected) = match expected.strip_prefix("sha256:") {
        Some(hash) => ("| sha256sum", format!("{hash}  -")),
        None => ("", expected.to_owned()),
    };
    let run =
        tool!["sh", "-c", format!("{command} {filter}")].env("LC_ALL", "C").current_dir(folder);
    let once = |_| {
        let before = childrens_time();
        assert_eq!(run.output().trim_end(), expected, "{command}");
        childrens_time() - before
    };
    let mut times: Vec<f64> = (0..RUNS).map(once).collect();
    times.sort_by(f64::total_cmp);
    times[RUNS / 2]
}

fn main() {
    let (Some(shared), Ok(root)) = (std::env::var_os("STRATA_SHARED"), std::env::var("RV64_ROOT"))
    else {
        return println!("real: skipped, since it needs STRATA_SHARED and RV64_ROOT");
    };
    let (folder, scratch) = (PathBuf::from(shared).join("programs/real"), Scratch::new());
    let table = std::fs::read_to_string(folder.join("bench.tsv")).expect("the table is there");
    let peers = ["qemu-riscv64".to_owned()].into_iter().chain(std::env::var("QEMU_10"));
    let (strata, recording) = (binary(), scratch.path("run.strata"));
    let mut ratios = Vec::new();
    print_header(&["Program", "QEMU", "strata record", "Ratio"]);
    for row in table.lines().skip(1).filter(|row| selected(row)) {
        let [name, program, arguments, expected] = row.split('\t').collect::<Vec<_>>()[..] else {
            panic!("not four columns: {row}");
        };
        let under = |qemu| format!("'{qemu}' -L '{root}' '{root}/{program}' {arguments}");
        let peer = peers.clone().map(|qemu| time(&under(qemu), expected, &folder));
        let peer = peer.fold(f64::INFINITY, f64::min);
        let record = format!("'{}' record -o '{}'", strata.display(), recording.display());
        let command = format!("{record} '{root}/{program}' --sysroot '{root}' -- {arguments}");
        let ours = time(&command, expected, &folder);
        ratios.push(ours / peer);
        print_row(&[
            name,
            &format!("{peer:.2} s"),
            &format!("{ours:.2} s"),
            &format!("{:.2}", ours / peer),
        ]);
    }
    print_row(&["geometric mean", "", "", &format!("{:.2}", geometric_mean(&ratios))]);
}
