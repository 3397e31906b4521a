//! Debian's virtual machines and other programs with threads or processes, each with work to do.

use crate::{Invocation, Scratch, repository, tool};
use std::path::{Path, PathBuf};

pub struct Workload {
    pub name: &'static str,
    /// Its path in the folder of Debian's packages.
    program: &'static str,
    /// From tests/programs/threaded.
    source: Option<&'static str>,
    pub arguments: &'static [&'static str],
    /// Nearly as many ticks as it takes.
    pub ticks: u64,
}

pub const WORKLOADS: [Workload; 5] = [
    Workload {
        name: "java",
        program: "usr/lib/jvm/default-java/bin/java",
        source: Some("Orders.java"),
        arguments: &["-Xmx64m", "-cp", ".", "Orders"],
        ticks: 1_500_000_000,
    },
    Workload {
        name: "node",
        program: "usr/bin/node",
        source: Some("orders.js"),
        arguments: &["orders.js"],
        ticks: 950_000_000,
    },
    Workload {
        name: "go",
        program: "usr/bin/fzf",
        source: None,
        arguments: &["--filter", "1999"],
        ticks: 20_000_000,
    },
    Workload {
        name: "python",
        program: "usr/bin/python3",
        source: Some("orders.py"),
        arguments: &["orders.py"],
        ticks: 400_000_000,
    },
    Workload {
        name: "make",
        program: "usr/bin/make",
        source: Some("Makefile"),
        arguments: &["-s", "-B", "-j2"],
        ticks: 150_000_000,
    },
];

impl Workload {
    pub fn program(&self, root: &Path) -> PathBuf {
        root.join(self.program)
    }

    /// A folder to run in. The file `input` is also to be its standard input.
    pub fn prepare(&self) -> Scratch {
        let folder = Scratch::new();
        folder.write("input", (0..20_000).map(|n| format!("order {n}\n")).collect::<String>());
        if let Some(name) = self.source {
            let source = repository("tests/programs/threaded").join(name);
            std::fs::copy(source, folder.path(name)).expect("the source is there");
            if name.ends_with(".java") {
                tool!["javac", "--release", "11", name].current_dir(folder.folder()).output();
            }
        }
        folder
    }

    /// On one core, under an emulator that leaves `execve` to the host, as QEMU does.
    pub fn under(&self, emulator: &str, root: &Path) -> Invocation {
        let run = format!("{emulator} -L {0} {0}/usr/bin/", root.display());
        let invocation = tool!["taskset", "1", emulator, "-L", root, self.program(root)];
        invocation.args(self.arguments).env("RUN", run)
    }

    /// Makes a command of strata's run it. The programs that it starts are Debian's too.
    pub fn give_to(&self, strata: Invocation, root: &Path) -> Invocation {
        let path = format!("PATH={}/usr/bin", root.display());
        let strata = strata.arg(self.program(root)).arg("--sysroot").arg(root);
        strata.args(["--env", &path, "--stdin", "input", "--"]).args(self.arguments)
    }
}
