//! How soon the screen answers a key, with a 20 MB binary and a billion instructions of history.
//!
//! A time runs from asking tmux to press the key until tmux reports the program's output. `cat` in
//! the same kind of terminal shows how much of that is tmux.

use std::io::{BufRead, BufReader, Write};
use std::process::{Child, Command, Stdio};
use std::sync::mpsc::{Receiver, channel};
use std::time::{Duration, Instant};

use strata_tests::bench::{print_header, print_row};
use strata_tests::{Guest, Screen, strata, tool};

const PRESSES: usize = 100;

/// The screen has finished with a key when it has been silent for this long.
const SILENCE: Duration = Duration::from_millis(70);

/// 100,000 functions of 200 bytes each.
const BALLAST: &str = r"
    .option norvc
    .macro ballast
    .type ballast_\@, @function
ballast_\@:
    .fill 49, 4, 0x00150513
    ret
    .size ballast_\@, 200
    .endm
    .rept 100000
    ballast
    .endr
";

/// A tmux client in control mode, which reports a pane's output as it happens.
struct Watcher {
    client: Child,
    outputs: Receiver<(Instant, String)>,
    /// Two that nothing else on the screen has.
    letters: [&'static str; 2],
}

impl Watcher {
    fn attach(screen: &Screen) -> Self {
        let mut tmux = Command::new("tmux");
        tmux.arg("-S").arg(screen.socket()).args(["-C", "attach"]);
        let mut client =
            tmux.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().expect("tmux is installed");
        let lines =
            BufReader::new(client.stdout.take().expect("piped")).split(b'\n').map_while(Result::ok);
        let (sender, outputs) = channel();
        std::thread::spawn(move || {
            let mut outputs = lines.filter(|line| line.starts_with(b"%output"));
            outputs.try_for_each(|line| {
                sender.send((Instant::now(), String::from_utf8_lossy(&line).into())).map_err(drop)
            })
        });
        Self { client, outputs, letters: ["Q", "Z"] }
    }

    fn press(&mut self, key: &str) -> Instant {
        self.outputs.try_iter().for_each(drop);
        let pressed = Instant::now();
        let command = format!("send-keys {key}\n");
        self.client
            .stdin
            .as_mut()
            .expect("piped")
            .write_all(command.as_bytes())
            .expect("tmux is running");
        pressed
    }

    fn next_output(&self) -> (Instant, String) {
        self.outputs.recv_timeout(Duration::from_secs(10)).expect("the key is answered")
    }

    /// Until a typed letter appears, however busy the screen is with other things.
    fn echo(&mut self) -> Duration {
        // The same letter again could share a frame with the last one's removal, and change nothing.
        self.letters.reverse();
        let letter = self.letters[0];
        let pressed = self.press(letter);
        let mut outputs = std::iter::repeat_with(|| self.next_output());
        let echoed = outputs.find(|(_, output)| output.contains(letter)).expect("it never ends");
        self.press("BSpace");
        std::thread::sleep(Duration::from_millis(10));
        echoed.0 - pressed
    }

    /// Until the last frame that the key causes.
    fn settle(&mut self, key: &str) -> Duration {
        let pressed = self.press(key);
        let first = self.next_output();
        std::iter::from_fn(|| self.outputs.recv_timeout(SILENCE).ok()).last().unwrap_or(first).0
            - pressed
    }
}

impl Drop for Watcher {
    fn drop(&mut self) {
        self.client.kill().ok();
        self.client.wait().ok();
    }
}

fn report(name: &str, mut press: impl FnMut() -> Duration) {
    let mut times: Vec<_> = (0..PRESSES).map(|_| press()).collect();
    times.sort();
    let [median, high, worst] = [50, 95, 99]
        .map(|rank| format!("{:.1} ms", times[PRESSES * rank / 100].as_secs_f64() * 1e3));
    print_row(&[name, &median, &high, &worst]);
}

fn main() {
    let ballast = Guest::text("ballast.s", BALLAST);
    let program = Guest::linux("tests/programs/bench/hash.c").flags("-O2").arg(ballast).build();
    assert!(program.metadata().expect("it was built").len() > 20_000_000);
    print_header(&["Key", "Median", "95th percentile", "Worst"]);

    let peer = Screen::start(&tool!["cat"], 160, 50);
    let mut watcher = Watcher::attach(&peer);
    report("a letter, in `cat`", || watcher.echo());

    // At this scale the program would run for hours.
    let screen = Screen::start(&strata![program, "--", "2000000000"], 160, 50);
    screen.wait_for("tick 0").enter("goto 1000000000").wait_for("│ tick 1000000000");
    let mut watcher = Watcher::attach(&screen);
    report("a letter", || watcher.echo());
    report("the next view (F2)", || watcher.settle("F2"));
    report("a step, with its result drawn", || watcher.settle("Right"));
    report("a step back, with its result drawn", || watcher.settle("Left"));
    screen.enter("continue").wait_for("Ctrl-C stops");
    report("a letter, during `continue`", || watcher.echo());
}
