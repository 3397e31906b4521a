//! Whole programs under `strata record`, beside `qemu-riscv64`, in processor time of all threads.
//! It needs STRATA_SHARED and RV64_ROOT. QEMU_10 names a second QEMU, and the faster one counts.
//! With SAIL_RISCV, the normative model has a column too.

use std::path::PathBuf;
use strata_tests::bench::{childrens_time, geometric_mean, print_header, print_row, selected};
use strata_tests::{Guest, Scratch, binary, tool};

const RUNS: usize = 3;
const KERNELS: [&str; 6] = ["hash", "sort", "chase", "vm", "recurse", "nbody"];
/// The clock counts hundredths of a second, so the shortest program is run so many times over.
const REPEATS: usize = 100;

struct Workload {
    name: String,
    program: PathBuf,
    arguments: String,
    repeats: usize,
}

struct Bench {
    /// Where the workloads' inputs are.
    folder: PathBuf,
    sysroot: String,
    scratch: Scratch,
}

impl Bench {
    /// The median time of a shell command, and a hash of what it prints.
    fn time(&self, command: &str, repeats: usize) -> (f64, String) {
        let script = format!("set -e; for _ in $(seq {repeats}); do {command}; done >\"$0\"");
        let output = self.scratch.path("output");
        let run = tool!["sh", "-c", script, output].env("LC_ALL", "C").current_dir(&self.folder);
        let once = |_| {
            let before = childrens_time();
            run.output();
            (childrens_time() - before) / repeats as f64
        };
        let mut times: Vec<f64> = (0..RUNS).map(once).collect();
        times.sort_by(f64::total_cmp);
        (times[RUNS / 2], tool!["sha256sum", output].output())
    }

    /// Prints a row, and gives the built-in model's ratio to the faster QEMU.
    fn row(&self, Workload { name, program, arguments, repeats }: &Workload) -> f64 {
        let (root, program) = (&self.sysroot, program.display());
        let peers = ["qemu-riscv64".to_owned()].into_iter().chain(std::env::var("QEMU_10"));
        let under =
            |qemu| self.time(&format!("'{qemu}' -L '{root}' '{program}' {arguments}"), *repeats);
        let (peer, expected) = peers.map(under).min_by(|a, b| a.0.total_cmp(&b.0)).expect("one");
        let (strata, recording) = (binary(), self.scratch.path("run.strata"));
        let record = format!("'{}' record -o '{}'", strata.display(), recording.display());
        let ours = |options: &str| {
            let command =
                format!("{record} '{program}' --sysroot '{root}' {options} -- {arguments}");
            let (time, printed) = self.time(&command, *repeats);
            assert_eq!(printed, expected, "{command}");
            time
        };
        let built_in = ours("");
        let normative = std::env::var("SAIL_RISCV").map_or(String::new(), |checkout| {
            format!("{:.2}", ours(&format!("--spec '{checkout}'")) / built_in)
        });
        let [peer_time, our_time] = [peer, built_in].map(|time| format!("{time:.3} s"));
        print_row(&[name, &peer_time, &our_time, &format!("{:.2}", built_in / peer), &normative]);
        built_in / peer
    }

    fn table(&self, title: &str, workloads: impl Iterator<Item = Workload>) {
        print_header(&[title, "QEMU", "strata record", "Ratio", "sail-riscv, over built-in"]);
        let chosen = workloads.filter(|workload| selected(&workload.name));
        let ratios: Vec<_> = chosen.map(|workload| self.row(&workload)).collect();
        if ratios.len() > 1 {
            print_row(&["geometric mean", "", "", &format!("{:.2}", geometric_mean(&ratios)), ""]);
        }
    }
}

fn main() {
    let (Some(shared), Ok(sysroot)) =
        (std::env::var_os("STRATA_SHARED"), std::env::var("RV64_ROOT"))
    else {
        return println!("real: skipped, since it needs STRATA_SHARED and RV64_ROOT");
    };
    let folder = PathBuf::from(shared).join("programs/real");
    let table = std::fs::read_to_string(folder.join("bench.tsv")).expect("the table is there");
    let bench = Bench { folder, sysroot, scratch: Scratch::new() };
    let packaged = |row: &str| {
        let [name, program, arguments, _] = row.split('\t').collect::<Vec<_>>()[..] else {
            panic!("not four columns: {row}");
        };
        let program = format!("{}/{program}", bench.sysroot).into();
        Workload { name: name.into(), program, arguments: arguments.into(), repeats: 1 }
    };
    bench.table("Program", table.lines().skip(1).map(packaged));

    let built = |name: &str, guest: Guest, repeats| Workload {
        name: name.into(),
        program: guest.build(),
        arguments: String::new(),
        repeats,
    };
    let kernel = |name| {
        let guest = Guest::linux(format!("tests/programs/bench/{name}.c"));
        built(name, guest.flags("-O2 -march=rv64gc -ffp-contract=off -lm"), 1)
    };
    bench.table("Kernel", KERNELS.into_iter().map(kernel));

    let source = Guest::text("exit.S", ".globl _start\n_start: li a0, 0; li a7, 93; ecall\n");
    let guest = Guest::bare(source).flags("-march=rv64imac -mabi=lp64");
    bench.table("Starting", [built("three instructions", guest, REPEATS)].into_iter());
}
