//! The commands that were typed, kept from one session to the next.

use std::fs::{self, OpenOptions};
use std::io::{self, Write};
use std::os::unix::fs::OpenOptionsExt;
use std::path::PathBuf;

use strata_base::Source;

/// The most commands that are recalled. The file is cut back to this when it holds twice as many.
const KEPT: usize = 1000;

/// Where something is kept from one session to the next.
pub fn state_file(name: &str) -> Option<PathBuf> {
    let state = std::env::var_os("XDG_STATE_HOME").filter(|folder| !folder.is_empty());
    let state =
        state.map(PathBuf::from).or(std::env::home_dir().map(|home| home.join(".local/state")));
    state.map(|folder| folder.join("strata").join(name))
}

/// A history that cannot be read or written is simply not kept: no session fails for it.
pub struct History {
    file: Option<PathBuf>,
    lines: Vec<String>,
}

impl History {
    pub fn load() -> Self {
        let file = state_file("history");
        let source = file.as_ref().and_then(|file| Source::read(file).ok());
        let mut lines: Vec<_> =
            source.iter().flat_map(|source| source.text().lines()).map(str::to_owned).collect();
        let dropped = lines.drain(..lines.len().saturating_sub(KEPT)).count();
        if let Some(file) = file.as_ref().filter(|_| dropped > KEPT) {
            fs::write(file, lines.join("\n") + "\n").ok();
        }
        Self { file, lines }
    }

    /// The oldest first.
    pub fn lines(&self) -> &[String] {
        &self.lines
    }

    pub fn add(&mut self, line: &str) {
        let line = line.trim();
        if !line.is_empty() && self.lines.last().is_none_or(|last| last != line) {
            self.lines.push(line.to_owned());
            self.append_to_file(line).ok();
        }
    }

    fn append_to_file(&self, line: &str) -> io::Result<()> {
        let Some(file) = &self.file else { return Ok(()) };
        file.parent().map(fs::create_dir_all).transpose()?;
        let mut file = OpenOptions::new().create(true).append(true).mode(0o600).open(file)?;
        file.write_all(format!("{line}\n").as_bytes())
    }
}
