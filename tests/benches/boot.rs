//! Linux on the `virt` board: the boot beside QEMU, and moving through it.
//!
//! It needs OPENSBI (the folder of `fw_dynamic.bin`), LINUX_IMAGE and RV64_ROOT, for busybox. QEMU_SYSTEM names
//! another QEMU, and SAIL_RISCV adds that model.

use serde_json::Value;
use std::io::{BufRead, BufReader, Write};
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant};
use strata_tests::bench::{childrens_time, print_header, print_row, selected};
use strata_tests::{Invocation, Scratch, binary, strata, tool};

const RUNS: usize = 3;
const PATIENCE: Duration = Duration::from_secs(900);
const MOVES: usize = 200;
const BUDGET_MIB: u64 = 256;

struct Images {
    bios: PathBuf,
    kernel: PathBuf,
    busybox: Vec<u8>,
    scratch: Scratch,
}

impl Images {
    /// Options that strata and QEMU spell alike, but for the dashes. `/init` runs the script.
    fn options(&self, dashes: &str, script: &str) -> Vec<String> {
        let init = format!(
            "#!/busybox sh\n/busybox mkdir /bin /proc\n/busybox --install -s /bin\n{script}\n"
        );
        let files =
            [("busybox", &self.busybox[..]), ("init", init.as_bytes()), ("TRAILER!!!", &[])];
        let initrd = self.scratch.write("initrd", archive(&files));
        let paths = [("bios", &self.bios), ("kernel", &self.kernel), ("initrd", &initrd)];
        let paths = paths.map(|(name, path)| (name, path.display().to_string()));
        let all = paths.into_iter().chain([("append", "console=ttyS0 panic=-1".to_owned())]);
        all.flat_map(|(name, value)| [format!("{dashes}{name}"), value]).collect()
    }
}

/// Executable files in cpio's `newc` format.
fn archive(files: &[(&str, &[u8])]) -> Vec<u8> {
    let mut bytes = Vec::new();
    for (number, (name, contents)) in files.iter().enumerate() {
        let fields = [number, 0o100_755, 0, 0, 1, 0, contents.len(), 0, 0, 0, 0, name.len() + 1, 0];
        let header = format!("070701{}{name}\0", fields.map(|it| format!("{it:08x}")).concat());
        for part in [header.as_bytes(), contents] {
            bytes.extend(part);
            bytes.resize(bytes.len().next_multiple_of(4), 0);
        }
    }
    bytes
}

/// A session that answers one command at a time.
struct Dialogue(Child, BufReader<std::process::ChildStdout>);

impl Dialogue {
    fn open(options: &[String]) -> Self {
        let mut command = Command::new(binary());
        command
            .args(["debug", "--json"])
            .args(options)
            .stdin(Stdio::piped())
            .stdout(Stdio::piped());
        let mut child = command.spawn().expect("strata starts");
        let replies = BufReader::new(child.stdout.take().expect("it is piped"));
        Self(child, replies)
    }

    fn ask(&mut self, command: &str) -> Value {
        writeln!(self.0.stdin.as_ref().expect("it is piped"), "{command}").expect("strata listens");
        let lines = (&mut self.1).lines().map_while(Result::ok);
        let mut objects =
            lines.map(|line| serde_json::from_str::<Value>(&line).expect("it is JSON"));
        let reply = objects.find(|it| it.get("command").is_some()).expect("strata answers");
        assert!(reply.get("error").is_none(), "{reply}");
        reply
    }

    fn time(&mut self, command: &str) -> Duration {
        let start = Instant::now();
        self.ask(command);
        start.elapsed()
    }

    fn peak_mib(&self) -> u64 {
        let status =
            std::fs::read_to_string(format!("/proc/{}/status", self.0.id())).expect("it runs");
        let peak =
            status.split_once("VmHWM:").expect("the host is Linux").1.split_whitespace().next();
        peak.and_then(|it| it.parse::<u64>().ok()).expect("a count of KiB") >> 10
    }
}

impl Drop for Dialogue {
    fn drop(&mut self) {
        self.0.wait().ok();
    }
}

fn processor_time(boot: Invocation) -> f64 {
    let boot = boot.limit(PATIENCE);
    let once = |_| {
        let before = childrens_time();
        boot.run().success().prints("Run /init as init process").prints("Power down");
        childrens_time() - before
    };
    let mut times: Vec<f64> = (0..RUNS).map(once).collect();
    times.sort_by(f64::total_cmp);
    times[RUNS / 2]
}

fn boot(images: &Images) {
    let program = std::env::var("QEMU_SYSTEM").unwrap_or("qemu-system-riscv64".to_owned());
    let fixed = "-M virt -m 256M -display none -monitor none -serial stdio -nic none -no-reboot";
    let qemu = || tool![program].args(fixed.split(' ')).args(images.options("-", "poweroff -f"));
    let log = format!("shift=auto,rr=record,rrfile={}", images.scratch.path("log").display());
    let (plain, recording) =
        (processor_time(qemu()), processor_time(qemu().args(["-icount", &log])));
    print_header(&["To /init and power-off", "Processor time", "Over QEMU", "Over its rr=record"]);
    let row = |name, time: f64| {
        let [over, over_recording] = [plain, recording].map(|peer| format!("{:.2}", time / peer));
        print_row(&[name, &format!("{time:.2} s"), &over, &over_recording]);
    };
    row("QEMU", plain);
    row("QEMU, rr=record", recording);
    let session = || strata!["debug"].args(images.options("--", "poweroff -f")).batch("continue");
    row("strata, with history", processor_time(session()));
    if let Some(model) = std::env::var_os("SAIL_RISCV") {
        row("strata on sail-riscv", processor_time(session().arg("--spec").arg(model)));
    }
}

fn panic(images: &Images) {
    let (script, path) =
        ("mount -t proc proc /proc; echo c >/proc/sysrq-trigger", images.scratch.path("panic"));
    let record = strata!["record", "--no-reboot", "-o", path]
        .args(images.options("--", script))
        .limit(PATIENCE);
    record.run().prints("Kernel panic");
    let mut session = Dialogue::open(&[path.display().to_string()]);
    let to_end = session.time("goto end");
    let mut steps: Vec<_> = (0..100).map(|_| session.time("reverse-stepi")).collect();
    steps.sort();
    print_header(&["A recorded panic", "File", "goto end", "Step back, median", "Slowest of 100"]);
    let size = format!("{} MiB", path.metadata().expect("it was written").len() >> 20);
    let [to_end, median, slowest] = [to_end, steps[50], steps[99]].map(|it| format!("{it:.1?}"));
    print_row(&["", &size, &to_end, &median, &slowest]);
}

/// The first run stops at each of some ticks. Then they are visited again at random, and must have the
/// same registers and memory.
fn moves(images: &Images) {
    let options =
        [images.options("--", "poweroff -f"), vec!["--harts".into(), "2".into()]].concat();
    let (mut session, mut random) = (Dialogue::open(&options), fastrand::Rng::with_seed(1));
    let mut visit = |tick: u64| {
        let reached = session.ask(&format!("goto {tick}"))["tick"].as_u64();
        let state =
            ["thread apply all info all-registers", "info digest"].map(|it| session.ask(it));
        (reached == Some(tick)).then_some((tick, state))
    };
    let ticks = (0..).map(|index| index * 2_000_000 + random.u64(..2_000_000));
    let first: Vec<_> = ticks.map_while(&mut visit).collect();
    let start = Instant::now();
    for (tick, state) in (0..MOVES).map(|_| &first[random.usize(..first.len())]) {
        assert!(
            visit(*tick).is_some_and(|again| again.1 == *state),
            "the state at tick {tick} differs"
        );
    }
    print_header(&["Two harts", "Random moves to the same state", "Each"]);
    print_row(&["", &MOVES.to_string(), &format!("{:.1?}", start.elapsed() / MOVES as u32)]);
}

/// After the boot, processes write and hash files until the run is ten times as long.
fn memory(images: &Images) {
    let script = "sync; while :; do seq 200000 >/numbers; md5sum /numbers; done";
    let boot =
        Dialogue::open(&images.options("--", "poweroff -f")).ask("continue")["tick"].as_u64();
    let (boot, mut session) =
        (boot.expect("a tick"), Dialogue::open(&images.options("--", script)));
    session.ask(&format!("set budget {BUDGET_MIB}M"));
    print_header(&[
        &format!("Ticks, with a budget of {BUDGET_MIB} MiB and 256 MiB of RAM"),
        "Peak memory",
    ]);
    for tick in [boot, 10 * boot] {
        assert_eq!(session.ask(&format!("goto {tick}"))["tick"], tick);
        print_row(&[&tick.to_string(), &format!("{} MiB", session.peak_mib())]);
    }
}

fn main() {
    let [Some(bios), Some(kernel), Some(root)] =
        ["OPENSBI", "LINUX_IMAGE", "RV64_ROOT"].map(std::env::var_os)
    else {
        return println!("boot: skipped, since it needs OPENSBI, LINUX_IMAGE and RV64_ROOT");
    };
    let busybox =
        std::fs::read(Path::new(&root).join("usr/bin/busybox")).expect("the root has busybox");
    let (bios, kernel) = (Path::new(&bios).join("fw_dynamic.bin"), kernel.into());
    let images = Images { bios, kernel, busybox, scratch: Scratch::new() };
    let parts =
        [("boot", boot as fn(&Images)), ("panic", panic), ("moves", moves), ("memory", memory)];
    parts.into_iter().filter(|(name, _)| selected(name)).for_each(|(_, part)| part(&images));
}
