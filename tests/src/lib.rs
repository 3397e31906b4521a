//! Support for end-to-end tests and benchmarks: they use the `strata` binary as a person would.
//!
//! ```text
//! let elf = Guest::linux(repository("tests/programs/bench/hash.c")).flags("-O2").build();
//! let outcome = strata!["run", elf, "--", "75"].run().success();
//! let replies = debug(&elf, "break main; continue").json();
//! ```

pub mod bench;
mod guest;
mod process;
pub mod proofs;
mod screen;
pub mod target;
pub mod threaded;

use std::env;
use std::ffi::OsStr;
use std::path::{Path, PathBuf};

pub use guest::Guest;
pub use process::{Background, Invocation, Outcome, wait_until};
pub use screen::Screen;

/// An [`Invocation`] of any program. Each argument may be a string or a path.
#[macro_export]
macro_rules! tool {
    ($program:expr $(, $argument:expr)* $(,)?) => {
        $crate::Invocation::new(&$program)$(.arg(&$argument))*
    };
}

/// An [`Invocation`] of the `strata` under test. Each argument may be a string or a path.
#[macro_export]
macro_rules! strata {
    ($($argument:expr),* $(,)?) => {
        $crate::Invocation::new($crate::binary())$(.arg(&$argument))*
    };
}

/// `strata debug FILE --batch` with the commands of `script`, which are separated by `;` or lines.
pub fn debug(file: impl AsRef<OsStr>, script: &str) -> Invocation {
    strata!["debug", file].batch(script)
}

/// The binary under test: `STRATA_BIN`, or the one in this test's own target folder and profile.
pub fn binary() -> PathBuf {
    let binary =
        env::var_os("STRATA_BIN").map_or_else(|| profile_folder().join("strata"), PathBuf::from);
    assert!(
        binary.is_file(),
        "{} is missing: run `cargo build -p strata-cli` with the same profile, or set STRATA_BIN",
        binary.display()
    );
    std::path::absolute(binary).expect("the working folder exists")
}

/// A path inside the repository, such as `examples/abs.tril`.
pub fn repository(relative: impl AsRef<Path>) -> PathBuf {
    let tests = Path::new(env!("CARGO_MANIFEST_DIR"));
    let root = tests.parent().expect("the crate is inside the repository");
    root.join(relative)
}

/// The folder outside the repository that `variable` names, for tests that are ignored without it.
pub fn outside(variable: &str) -> PathBuf {
    let folder = env::var_os(variable).unwrap_or_else(|| panic!("this test needs {variable}"));
    PathBuf::from(folder)
}

/// Whether `program` is on the `PATH`, for peers that are optional.
pub fn installed(program: &str) -> bool {
    env::var_os("PATH")
        .is_some_and(|path| env::split_paths(&path).any(|folder| folder.join(program).is_file()))
}

/// `target/debug` or `target/release`: Cargo puts tests and benchmarks in `deps` below it.
fn profile_folder() -> PathBuf {
    let test = env::current_exe().expect("a test knows its own path");
    let folder = test.ancestors().nth(2);
    folder.expect("tests live in target/PROFILE/deps").into()
}

/// A temporary folder, removed when dropped. Its path is short enough for a Unix socket.
pub struct Scratch(tempfile::TempDir);

impl Default for Scratch {
    fn default() -> Self {
        Self::new()
    }
}

impl Scratch {
    pub fn new() -> Self {
        Self(tempfile::tempdir().expect("a temporary folder can be made"))
    }

    pub fn folder(&self) -> &Path {
        self.0.path()
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.folder().join(name)
    }

    /// Writes a file, with the folders above it, and returns its path.
    pub fn write(&self, name: &str, contents: impl AsRef<[u8]>) -> PathBuf {
        let path = self.path(name);
        let folder = path.parent().expect("the file is inside the folder");
        std::fs::create_dir_all(folder).expect("the scratch folder is writable");
        std::fs::write(&path, contents).expect("the scratch folder is writable");
        path
    }
}
