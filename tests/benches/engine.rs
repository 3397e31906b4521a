//! Whole runs with history on, beside `qemu-riscv64`; then the cost of moving through that history,
//! and its memory. Name tables to choose among them: `speed`, `travel`, `long`, `memory`. Each
//! figure is from one run, so the machine should be quiet.

use serde_json::Value;
use std::io::{BufRead, BufReader, Lines, Write};
use std::path::{Path, PathBuf};
use std::process::{Child, ChildStdout, Command, Stdio};
use std::time::{Duration, Instant};
use strata_tests::bench::{print_header, print_row, seconds, selected};
use strata_tests::{Guest, Invocation, binary, debug, tool};

/// These write the most memory.
const SCALED_UP: [&str; 2] = ["chase", "recurse"];
const JUMPS: u32 = 40;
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

fn to_the_end(workload: &Workload) -> Invocation {
    debug(&workload.elf, "continue").arg("--json").limit(LIMIT)
}

fn speed(workloads: &[Workload]) {
    print_header(&["Workload", "qemu-riscv64", "strata debug", "Ratio"]);
    for workload in workloads {
        let peer = tool!["qemu-riscv64", workload.elf].limit(LIMIT).run().success();
        let ours = to_the_end(workload).run().success();
        let printed = ours.json().into_iter().find_map(|object| object.get("output").cloned());
        assert_eq!(printed, Some(peer.stdout.as_str().into()), "{ours}");
        let ratio = format!("{:.2}", ours.elapsed.div_duration_f64(peer.elapsed));
        print_row(&[workload.name, &seconds(peer.elapsed), &seconds(ours.elapsed), &ratio]);
    }
}

/// A session that is given one command at a time.
struct Conversation {
    process: Child,
    objects: Lines<BufReader<ChildStdout>>,
}

impl Conversation {
    fn about(elf: &Path, scale: u64) -> Self {
        let mut process = Command::new(binary())
            .args(["debug", "--batch", "--json"])
            .arg(elf)
            .args(["--", &scale.to_string()])
            .env_remove("STRATA_SPEC")
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .spawn()
            .expect("strata starts");
        let objects = BufReader::new(process.stdout.take().expect("its output is piped")).lines();
        Self { process, objects }
    }

    /// The tick after the last of the commands, and the time that they took together.
    fn time(&mut self, commands: &[String]) -> (u64, Duration) {
        let (started, input) = (Instant::now(), self.process.stdin.as_mut().expect("it is piped"));
        writeln!(input, "{}", commands.join("\n")).expect("strata reads its commands");
        let lines = self.objects.by_ref().map(|line| line.expect("text"));
        let objects = lines.map(|line| serde_json::from_str::<Value>(&line).expect("JSON"));
        let replies = objects.filter(|object| object.get("command").is_some()).take(commands.len());
        let last = replies.inspect(|reply| assert_eq!(reply["ok"], true, "{reply}")).last();
        (tick(&last.expect("strata replies")), started.elapsed())
    }
}

impl Drop for Conversation {
    fn drop(&mut self) {
        // Waiting closes its input, which ends the session.
        self.process.wait().ok();
    }
}

fn tick(reply: &Value) -> u64 {
    reply["tick"].as_u64().expect("a move gives its tick")
}

fn travel(workload: &Workload) {
    let mut session = Conversation::about(&workload.elf, workload.scale);
    let (end, forward) = session.time(&["continue".into()]);
    let (_, first_step) = session.time(&["reverse-stepi".into()]);
    let (_, counted_steps) = session.time(&["reverse-stepi 1000".into()]);
    let (reached, next_steps) = session.time(&vec!["reverse-stepi".to_owned(); 1000]);
    assert_eq!(reached, end - 2001);
    let mut random = fastrand::Rng::with_seed(1);
    let jumps: Vec<_> = (0..JUMPS).map(|_| format!("goto {}", random.u64(..end))).collect();
    let (_, jumping) = session.time(&jumps);
    session.time(&["goto end".into()]);
    // The C library sets this variable once, as it starts.
    let (found, searching) = session.time(&["watch __environ".into(), "reverse-continue".into()]);
    assert!((1..100_000).contains(&found), "{found}");

    session.time(&["delete".into(), "goto end".into()]);
    let (_, asking) = session.time(&["history writes __environ".into(), "when".into()]);

    let share = |time: Duration| format!("{:.2}%", 100.0 * time.div_duration_f64(forward));
    print_row(&[
        workload.name,
        &seconds(forward),
        &share(first_step),
        &share(counted_steps),
        &share(next_steps),
        &share(jumping / JUMPS),
        &format!("{:.2}", searching.div_duration_f64(forward)),
        &format!("{:.2}", asking.div_duration_f64(forward)),
    ]);
}

/// A run of over 10^11 instructions.
fn long(workload: &Workload) {
    let mut session = Conversation::about(&workload.elf, 100 * workload.scale);
    let (end, forward) = session.time(&["continue".into()]);
    let mut random = fastrand::Rng::with_seed(1);
    let mut time = |command: String| session.time(&[command]).1;
    let mut moves = |_| (time(format!("goto {}", random.u64(..end))), time("reverse-stepi".into()));
    let (jumps, steps): (Vec<_>, Vec<_>) = (0..JUMPS).map(&mut moves).unzip();
    let milliseconds = |times: &[Duration]| {
        format!("{:.2} ms", 1e3 * times.iter().max().expect("there are some").as_secs_f64())
    };
    time("goto end".into());
    let (found, searching) = session.time(&["watch __environ".into(), "reverse-continue".into()]);
    assert!((1..100_000).contains(&found), "{found}");
    let share = format!("{:.4}", searching.div_duration_f64(forward));
    let times = [seconds(forward), milliseconds(&jumps), milliseconds(&steps), share];
    print_row(
        &[&[workload.name, &end.to_string()][..], &times.each_ref().map(String::as_str)].concat(),
    );
}

fn memory(workload: &Workload) {
    let run = |times: u64| {
        let scale = (times * workload.scale).to_string();
        let outcome = to_the_end(workload).args(["--", &scale]).run().success();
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
        speed(&workloads);
    }
    if selected("travel") {
        let moves = [
            "One reverse-stepi",
            "reverse-stepi 1000",
            "1,000 more, a command each",
            "Mean goto",
            "reverse-continue, times",
            "history writes, times",
        ];
        print_header(&[&["Against the forward run", "Forward"][..], &moves].concat());
        workloads.iter().for_each(travel);
    }
    if selected("long") {
        let moves = ["Slowest goto", "Slowest step back", "reverse-continue, times"];
        print_header(&[&["Workload", "Ticks", "Forward"][..], &moves].concat());
        long(&workloads[0]);
    }
    if selected("memory") {
        let growth = ["Peak", "At 10 times the scale", "Ticks, times", "Time, times"];
        print_header(&[&["Budget of 1 GiB"][..], &growth].concat());
        workloads.iter().filter(|it| SCALED_UP.contains(&it.name)).for_each(memory);
    }
}
