//! Whole runs with history on, beside `qemu-riscv64`; then the cost of moving through that history,
//! and its memory. Name tables to choose among them: `speed`, `normative`, `travel`, `memory`.
//! The normative table needs SAIL_RISCV.

use serde_json::Value;
use std::io::{BufRead, BufReader};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};
use strata_tests::bench::{Comparison, geometric_mean, print_header, print_row, seconds, selected};
use strata_tests::{Guest, Invocation, binary, debug, tool};

const RUNS: usize = 3;
const JUMPS: usize = 40;
const LIMIT: Duration = Duration::from_secs(600);
const MIB: u64 = 1 << 20;

struct Workload {
    name: &'static str,
    elf: PathBuf,
    scale: u64,
}

fn workloads() -> Vec<Workload> {
    let scales = [
        ("bench/hash", 75_000),
        ("bench/sort", 340),
        ("bench/chase", 22_000),
        ("bench/vm", 40_000),
        ("bench/recurse", 1_500),
        ("bench/nbody", 160_000),
        ("libc/libc", 400),
    ];
    let build = |(path, scale): (&'static str, u64)| Workload {
        name: path.rsplit('/').next().unwrap_or(path),
        elf: Guest::linux(format!("tests/programs/{path}.c"))
            .flags("-O2 -march=rv64gc -ffp-contract=off -lm")
            .build(),
        scale,
    };
    scales.into_iter().map(build).collect()
}

fn with_history(workload: &Workload, script: &str) -> Invocation {
    debug(&workload.elf, script).limit(LIMIT)
}

fn speed(title: &str, workloads: &[Workload], spec: Option<&Path>) {
    print_header(&[title, "strata", "qemu-riscv64", "Ratio"]);
    let measure = |workload: &Workload| {
        let options = spec.into_iter().flat_map(|spec| [Path::new("--spec"), spec]);
        let ours = with_history(workload, "continue").args(options);
        let both = Comparison::measure(&ours, &tool!["qemu-riscv64", workload.elf], RUNS);
        let checksum = both.peer.stdout.trim();
        assert!(
            !checksum.is_empty() && both.ours.stdout.contains(checksum),
            "{}",
            both.ours.stdout
        );
        both.print_row(workload.name);
        both.ratio()
    };
    let ratios: Vec<_> = workloads.iter().map(measure).collect();
    print_row(&["geometric mean", "", "", &format!("{:.2}", geometric_mean(&ratios))]);
}

/// The reply to each command of one session, and the time from the reply before it.
fn timed(elf: &Path, commands: &[String]) -> Vec<(Value, Duration)> {
    let mut last = Instant::now();
    let mut session = Command::new(binary())
        .args(["debug", "--batch", "--json"])
        .arg(elf)
        .args(commands.iter().flat_map(|command| ["-e", command]))
        .stdin(Stdio::null())
        .stdout(Stdio::piped())
        .spawn()
        .expect("strata starts");
    let lines = BufReader::new(session.stdout.take().expect("its output is piped")).lines();
    let objects = lines.map(|line| serde_json::from_str(&line.expect("text")).expect("JSON"));
    let replies: Vec<_> = objects
        .filter(|object: &Value| object.get("command").is_some())
        .map(|reply| (reply, std::mem::replace(&mut last, Instant::now()).elapsed()))
        .collect();
    assert!(session.wait().expect("strata ends").success(), "a command failed: {replies:?}");
    replies
}

fn tick(reply: &Value) -> u64 {
    reply["tick"].as_u64().expect("a move gives its tick")
}

fn travel(workload: &Workload) {
    let end = tick(&timed(&workload.elf, &["continue".into()])[0].0);
    let mut random = fastrand::Rng::with_seed(1);
    let mut commands = vec!["continue".to_owned()];
    commands.extend(vec!["reverse-stepi".to_owned(); 1001]);
    commands.extend((0..JUMPS).map(|_| format!("goto {}", random.u64(..end))));
    // The C library sets this variable once, as it starts.
    commands.extend([format!("goto {end}"), "watch __environ".into(), "reverse-continue".into()]);
    let replies = timed(&workload.elf, &commands);
    let (found, searching) = replies.last().expect("there are replies");
    assert_eq!(tick(&replies[1001].0), end - 1001);
    assert!((1..100_000).contains(&tick(found)), "{found}");

    let forward = replies[0].1;
    let total =
        |from: usize, count| replies[from..][..count].iter().map(|it| it.1).sum::<Duration>();
    let share = |time: Duration| format!("{:.2}%", 100.0 * time.div_duration_f64(forward));
    print_row(&[
        workload.name,
        &seconds(forward),
        &share(total(1, 1)),
        &share(total(2, 1000)),
        &share(total(1002, JUMPS) / JUMPS as u32),
        &format!("{:.2}", searching.div_duration_f64(forward)),
    ]);
}

fn memory(workload: &Workload) {
    let run = |times: u64| {
        let scale = (times * workload.scale).to_string();
        let outcome =
            with_history(workload, "continue").args(["--json", "--", &scale]).run().success();
        (tick(&outcome.replies()[0]), outcome)
    };
    let ((ticks, once), (more_ticks, tenfold)) = (run(1), run(10));
    print_row(&[
        workload.name,
        &format!("{} MiB", once.peak_memory / MIB),
        &format!("{} MiB", tenfold.peak_memory / MIB),
        &format!("{:.1}", more_ticks as f64 / ticks as f64),
        &format!("{:.1}", tenfold.elapsed.div_duration_f64(once.elapsed)),
    ]);
}

fn main() {
    let workloads = workloads();
    if selected("speed") {
        speed("Built-in model", &workloads, None);
    }
    if let Some(spec) = std::env::var_os("SAIL_RISCV").filter(|_| selected("normative")) {
        speed("Normative model", &workloads, Some(Path::new(&spec)));
    }
    if selected("travel") {
        let moves = ["One reverse-stepi", "The next 1,000", "Mean goto", "reverse-continue, times"];
        print_header(&[&["Against the forward run", "Forward"][..], &moves].concat());
        workloads.iter().for_each(travel);
    }
    if selected("memory") {
        print_header(&[
            "Budget of 1 GiB",
            "Peak",
            "At 10 times the scale",
            "Ticks, times",
            "Time, times",
        ]);
        workloads.iter().for_each(memory);
    }
}
