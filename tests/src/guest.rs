//! Builds guest programs with the RISC-V cross compilers, once for each source and set of flags.

use std::fs;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::path::{Path, PathBuf};

use crate::{profile_folder, repository, tool};

/// A C or assembly program and how to compile it.
#[must_use = "a guest is not compiled until it is built"]
pub struct Guest {
    compiler: &'static str,
    source: PathBuf,
    flags: Vec<String>,
}

impl Guest {
    /// A static Linux program with debug information. Assembly is linked without the C library.
    /// A relative `source` is taken from the repository's root.
    pub fn linux(source: impl AsRef<Path>) -> Self {
        let extension = source.as_ref().extension().unwrap_or_default();
        let is_assembly = extension.eq_ignore_ascii_case("s");
        let guest = Self::dynamic(source).flags("-static");
        guest.flags(if is_assembly { "-nostdlib" } else { "" })
    }

    /// As [`Guest::linux`], compiled by Clang with `flags`. GCC links it, since it knows where its library is.
    pub fn clang(source: impl AsRef<Path>, flags: &str) -> Self {
        let target = format!("--target=riscv64-linux-gnu -isystem {}/include", Self::SYSROOT);
        Self::linux(Self::with("clang", source).flags(&target).flags("-g -c").flags(flags).build())
    }

    /// A dynamically linked Linux program; its libraries are under [`Guest::SYSROOT`].
    pub fn dynamic(source: impl AsRef<Path>) -> Self {
        Self::with("riscv64-linux-gnu-gcc", source).flags("-g")
    }

    /// A program for a bare machine, with no library. Give `-march`, `-mabi` and its address as flags.
    pub fn bare(source: impl AsRef<Path>) -> Self {
        Self::with("riscv64-unknown-elf-gcc", source).flags("-g -nostdlib -mcmodel=medany")
    }

    /// A program compiled with no flags but those that are added.
    pub fn with(compiler: &'static str, source: impl AsRef<Path>) -> Self {
        let (source, flags) = (repository(source), Vec::new());
        Self { compiler, source, flags }
    }

    pub const SYSROOT: &str = "/usr/riscv64-linux-gnu";

    /// Saves source text from a test under `name`, such as `crash.c`, for the constructors above.
    pub fn text(name: &str, text: &str) -> PathBuf {
        cached(name, (name, text), |path| {
            fs::write(path, text).expect("the target folder is writable");
        })
    }

    /// Adds flags, separated by spaces. They follow the source, so `-lm` works.
    pub fn flags(mut self, flags: &str) -> Self {
        self.flags.extend(flags.split_whitespace().map(Into::into));
        self
    }

    /// Adds one flag or a further input, which may hold spaces.
    pub fn arg(mut self, argument: impl AsRef<Path>) -> Self {
        self.flags.push(argument.as_ref().display().to_string());
        self
    }

    /// Compiles unless an earlier build is still good, and returns the output's path.
    #[track_caller]
    pub fn build(self) -> PathBuf {
        let name = self.source.file_stem().expect("the source is a file");
        let key = (self.compiler, &self.source, &self.flags, self.inputs());
        cached(&name.to_string_lossy(), key, |path| {
            let compile = tool![self.compiler, self.source, "-o", path];
            compile.args(&self.flags).output();
        })
    }

    /// The contents of every file in the source's folder, and of any file among the flags.
    fn inputs(&self) -> Vec<Vec<u8>> {
        let folder = self.source.parent().expect("the source is a file");
        let entries = fs::read_dir(folder).unwrap_or_else(|e| panic!("{}: {e}", folder.display()));
        let mut files: Vec<_> = entries.flatten().map(|entry| entry.path()).collect();
        files.sort();
        files.extend(self.flags.iter().map(repository));
        files.iter().flat_map(fs::read).collect()
    }
}

/// The file for `key` in the target folder. A rename keeps tests in parallel from seeing half of it.
fn cached(name: &str, key: impl Hash, make: impl FnOnce(&Path)) -> PathBuf {
    let mut hasher = DefaultHasher::new();
    key.hash(&mut hasher);
    let guests = profile_folder().join("guests");
    let folder = guests.join(format!("{:016x}", hasher.finish()));
    let path = folder.join(name);
    if !path.exists() {
        fs::create_dir_all(&folder).expect("the target folder is writable");
        let draft = tempfile::tempdir_in(&guests).expect("the target folder is writable");
        make(&draft.path().join(name));
        fs::rename(draft.path().join(name), &path).expect("the target folder is writable");
    }
    path
}
