//! The symbolic mode beside angr: a long hash, 1,024 paths, and refuting `abs`.
//!
//! angr runs in the Python that `ANGR_PYTHON` names, or else in `python3` if that can import it.

use std::path::Path;

use strata_tests::bench::{median_run, print_header, print_row, seconds, selected};
use strata_tests::{Guest, Invocation, installed, repository, strata, tool};

const RUNS: usize = 5;
const PEER_RUNS: usize = 3;

fn angr_python() -> Option<String> {
    let has_angr =
        || installed("python3") && tool!["python3", "-c", "import angr"].run().status == 0;
    std::env::var("ANGR_PYTHON").ok().or_else(|| has_angr().then(|| "python3".to_owned()))
}

fn session(elf: &Path, function: &str, commands: &str) -> Invocation {
    strata!["debug", elf, "--function", function].batch(&format!("symbolize $a0 x; {commands}"))
}

fn main() {
    let elf = Guest::linux("tests/programs/symbolic/work.c").flags("-O1 -fwrapv").build();
    let python = angr_python();
    if python.is_none() {
        println!("angr is not installed; set ANGR_PYTHON to a Python that has it");
    }
    let start_up = median_run(&session(&elf, "hash", "when"), 0, RUNS).elapsed;
    let refute = strata!["prove", elf, "--function", "abs64", "--ensures", "result >= 0"];
    let cases = [
        ("hash", "hash", session(&elf, "hash", "continue"), (0, "returned"), "1"),
        ("paths", "branches", session(&elf, "branches", "explore"), (0, "all 1024 paths"), "1024"),
        ("abs", "abs64", refute, (1, "x = 0x8000000000000000"), "0x8000000000000000"),
    ];
    print_header(&[
        "Case",
        "strata",
        "angr",
        "Times faster",
        "strata, past start-up",
        "angr, past start-up",
        "Times faster",
    ]);
    for (case, function, ours, (status, expected), peer_expected) in
        cases.iter().filter(|case| selected(case.0))
    {
        let whole = median_run(ours, *status, RUNS).prints(expected).elapsed;
        let work = whole.saturating_sub(start_up);
        let Some(python) = &python else {
            print_row(&[case, &seconds(whole), "", "", &seconds(work), "", ""]);
            continue;
        };
        let peer = median_run(
            &tool![python, repository("tests/benches/angr_peer.py"), case, elf, function],
            0,
            PEER_RUNS,
        );
        let (answer, time) = peer.stdout.trim().split_once('\n').expect("angr prints two lines");
        assert_eq!(answer, *peer_expected, "{peer}");
        let peer_work = std::time::Duration::from_secs_f64(time.parse().expect("seconds"));
        let [gain, work_gain] = [(peer.elapsed, whole), (peer_work, work)]
            .map(|(peer, ours)| format!("{:.1}", peer.div_duration_f64(ours)));
        print_row(&[
            case,
            &seconds(whole),
            &seconds(peer.elapsed),
            &gain,
            &seconds(work),
            &seconds(peer_work),
            &work_gain,
        ]);
    }
}
