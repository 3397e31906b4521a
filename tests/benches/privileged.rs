//! What a kernel's own operations cost with history on, beside `qemu-system-riscv64` or the QEMU that
//! QEMU_SYSTEM names.

use strata_tests::bench::{childrens_time, print_header, print_row, selected};
use strata_tests::{Guest, Invocation, Scratch, strata, tool};

/// What a round does, its name in the program, and how many rounds there are.
const KINDS: [(&str, &str, u32); 6] = [
    ("A call to machine mode, and back", "CALL", 2_000_000),
    ("A page fault, and back", "FAULT", 1_000_000),
    ("Two writes to CSRs", "CSR", 5_000_000),
    ("An atomic addition", "ATOMIC", 100_000_000),
    ("A switch of `satp`, and a load", "SWITCH", 1_000_000),
    ("A changed page-table entry, and a load", "REMAP", 1_000_000),
];

fn processor_time(invocation: Invocation) -> f64 {
    let before = childrens_time();
    invocation.output();
    childrens_time() - before
}

fn main() {
    let qemu = std::env::var("QEMU_SYSTEM").unwrap_or("qemu-system-riscv64".to_owned());
    let scratch = Scratch::new();
    print_header(&["One round", "QEMU", "strata record", "Ratio"]);
    for (title, kind, rounds) in KINDS.into_iter().filter(|it| selected(it.1)) {
        let flags = format!(
            "-march=rv64gc -mabi=lp64 -Wl,-Ttext=0x80000000,-N,--no-relax,--no-warn-rwx-segments -D{kind} -DROUNDS={rounds}"
        );
        let program = Guest::bare("tests/programs/bench/privileged.S").flags(&flags).build();
        let board = "-M virt -bios none -display none -serial none -monitor none -nic none -kernel";
        let peer = processor_time(tool![qemu].args(board.split(' ')).arg(&program));
        let ours = processor_time(strata![
            "record",
            "--platform",
            "virt",
            program,
            "-o",
            scratch.path("run.strata")
        ]);
        let [theirs, own] =
            [peer, ours].map(|time| format!("{:.0} ns", 1e9 * time / f64::from(rounds)));
        print_row(&[title, &theirs, &own, &format!("{:.2}", ours / peer)]);
    }
}
