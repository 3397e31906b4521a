//! Drives a program in a real terminal: a tmux server of its own, on a socket in a scratch folder.

use std::ffi::OsString;
use std::path::PathBuf;

use crate::process::{poll, send_signal};
use crate::{Invocation, Scratch, tool};

/// Runs the program, then reports its status and whether it left the terminal's settings alone.
const WRAPPER: &str = r#"
pid_file=$1; shift
before=$(stty -g)
trap : INT
sh -c 'echo $$ > "$0"; exec "$@"' "$pid_file" "$@"
status=$?
[ "$before" = "$(stty -g)" ] && terminal=restored || terminal=damaged
echo; echo "[exited with $status, terminal $terminal]"
exec cat
"#;

/// A terminal with a program in it. Dropping it ends both.
pub struct Screen {
    scratch: Scratch,
}

impl Screen {
    pub fn start(invocation: &Invocation, columns: u16, rows: u16) -> Self {
        let screen = Self { scratch: Scratch::new() };
        let variables = invocation.variables.iter().map(|(name, value)| {
            OsString::from_iter([name.as_os_str(), "=".as_ref(), value.as_os_str()])
        });
        let size = ["-x", &columns.to_string(), "-y", &rows.to_string()];
        screen
            .tmux(["new-session", "-d"])
            .args(size)
            .args(["sh", "-c", WRAPPER, "sh"])
            .arg(screen.scratch.path("pid"))
            .args(["env", "-u", "NO_COLOR"])
            .args(variables)
            .arg(&invocation.program)
            .args(&invocation.arguments)
            .env("XDG_STATE_HOME", screen.scratch.folder())
            .current_dir(&invocation.folder)
            .output();
        screen
    }

    /// Presses keys by their tmux names, separated by spaces: `s s Enter C-c F1`.
    pub fn press(&self, keys: &str) -> &Self {
        let keys = keys.split_whitespace();
        self.tmux(["send-keys", "--"]).args(keys).output();
        self
    }

    /// Types `text` as it is.
    pub fn type_text(&self, text: &str) -> &Self {
        self.tmux(["send-keys", "-l", "--", text]).output();
        self
    }

    /// Types a line and presses Enter.
    pub fn enter(&self, line: &str) -> &Self {
        self.type_text(line).press("Enter")
    }

    /// Presses and releases the left button at a cell, counted from 0.
    pub fn click(&self, column: u16, row: u16) -> &Self {
        let (x, y) = (column + 1, row + 1);
        self.type_text(&format!("\x1b[<0;{x};{y}M\x1b[<0;{x};{y}m"))
    }

    pub fn resize(&self, columns: u16, rows: u16) -> &Self {
        let size = ["-x", &columns.to_string(), "-y", &rows.to_string()];
        self.tmux(["resize-window"]).args(size).output();
        self
    }

    /// Sends the program a signal by name, such as `TERM`.
    pub fn signal(&self, name: &str) -> &Self {
        let pid = std::fs::read_to_string(self.scratch.path("pid")).expect("the program started");
        send_signal(pid.trim().parse().expect("the shell wrote a number"), name);
        self
    }

    /// What is on the screen now.
    pub fn text(&self) -> String {
        self.tmux(["capture-pane", "-p"]).output()
    }

    /// What is on the screen now, with its colours and attributes as escape sequences.
    pub fn styled(&self) -> String {
        self.tmux(["capture-pane", "-p", "-e", "-N"]).output()
    }

    /// Expands a tmux format, such as `#{alternate_on}`.
    pub fn query(&self, format: &str) -> String {
        let answer = self.tmux(["display-message", "-p", format]).output();
        answer.trim_end().into()
    }

    /// Waits until `text` is on the screen.
    #[track_caller]
    pub fn wait_for(&self, text: &str) -> &Self {
        self.wait_until(text, |screen| screen.contains(text));
        self
    }

    /// Waits until the screen satisfies `ready`, and returns it. Fails early if the program has gone.
    #[track_caller]
    pub fn wait_until(&self, what: &str, ready: impl Fn(&str) -> bool) -> String {
        let mut screen = String::new();
        poll(|| {
            screen = self.text();
            ready(&screen) || screen.contains("[exited with")
        });
        assert!(ready(&screen), "never saw {what:?} on:\n{screen}");
        screen
    }

    /// Waits for the program to exit with `status`, and checks that it put the terminal back.
    #[track_caller]
    pub fn wait_for_exit(&self, status: i32) {
        self.wait_for(&format!("[exited with {status}, terminal restored]"));
        let modes = self.query("#{alternate_on} #{mouse_any_flag} #{cursor_flag}");
        assert_eq!(modes, "0 0 1", "alternate screen, mouse, cursor");
    }

    /// The socket of this terminal's tmux server.
    pub fn socket(&self) -> PathBuf {
        self.scratch.path("tmux")
    }

    fn tmux<const N: usize>(&self, arguments: [&str; N]) -> Invocation {
        tool!["tmux", "-u", "-f", "/dev/null", "-S", self.socket()].args(arguments)
    }
}

impl Drop for Screen {
    fn drop(&mut self) {
        self.tmux(["kill-server"]).run();
    }
}
