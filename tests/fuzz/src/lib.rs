//! Fuzz targets. Each hands bytes to one parser, and what it accepts to the code behind it.
//!
//! A target fails by a panic, a hang or running out of memory. `scripts/fuzz.sh` runs one under
//! libFuzzer, and `found/TARGET/` keeps the small inputs that once failed.

mod above_tril;
mod debugger;
mod elf;
mod hardware;
mod languages;
mod packets;
mod served;

use std::fmt::Display;
use std::path::{Path, PathBuf};
use std::time::Duration;
use strata_base::Control;

pub struct Target {
    pub name: &'static str,
    /// Says whether the input was accepted.
    pub run: fn(&[u8]) -> bool,
    /// Sound inputs for the fuzzer to start from.
    pub seeds: fn() -> Vec<Vec<u8>>,
}

pub static TARGETS: &[Target] = &[
    Target { name: "sail", run: languages::sail, seeds: languages::sail_seeds },
    Target { name: "listing", run: languages::tril, seeds: || languages::tril_seeds(false) },
    Target { name: "sexpr", run: languages::tril, seeds: || languages::tril_seeds(true) },
    Target { name: "l1", run: above_tril::l1, seeds: || files("tests/languages/l1", "l1") },
    Target {
        name: "rubevm",
        run: above_tril::rubevm,
        seeds: || files("tests/languages/rubevm", "rubevm"),
    },
    Target { name: "rwb", run: above_tril::rwb, seeds: || files("tests/languages/rwb", "rwb") },
    Target { name: "litmus", run: languages::litmus, seeds: languages::litmus_seeds },
    Target { name: "cat", run: languages::cat, seeds: languages::cat_seeds },
    Target { name: "property", run: debugger::property, seeds: || paragraphs("properties.txt") },
    Target { name: "types", run: debugger::descriptions, seeds: || paragraphs("types.txt") },
    Target { name: "name", run: elf::name, seeds: || paragraphs("names.txt") },
    Target {
        name: "framing",
        run: debugger::framing,
        seeds: || vec![b"Content-Length: 2\r\nA: b\r\n\r\n{}".into()],
    },
    Target { name: "command", run: debugger::commands, seeds: || paragraphs("commands.txt") },
    Target { name: "recording", run: debugger::recording, seeds: debugger::recording_seeds },
    Target { name: "packets", run: packets::dialogue, seeds: || paragraphs("packets.txt") },
    Target { name: "btor", run: hardware::btor, seeds: hardware::seeds },
    Target { name: "server", run: served::requests, seeds: || paragraphs("requests.txt") },
    Target {
        name: "jitdump",
        run: |input| strata_program::Symbols::from_jitdump(input).is_some(),
        seeds: || vec![[b"DTiJ\x01\0\0\0\x0c\0\0\0\0\0\0\0\x40\0\0\0", &[1; 56][..]].concat()],
    },
    Target {
        name: "symbols",
        run: |input| {
            let list = strata_base::Source::from_bytes("System.map", input);
            strata_program::Program::from_symbol_list(&list, 64, 0).is_ok()
        },
        seeds: || vec![b"80200000 T _start\n80200040 t helper\n80201000 D table [module]\n".into()],
    },
    Target { name: "elf", run: elf::load, seeds: elf::seeds },
];

fn in_project(path: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("../..").join(path)
}

fn files(folder: &str, extension: &str) -> Vec<Vec<u8>> {
    let entries = in_project(folder).read_dir().into_iter().flatten();
    let paths = entries.map(|entry| entry.expect("the folder is readable").path());
    let wanted = paths.filter(|path| path.extension().is_some_and(|own| own == extension));
    wanted.map(|path| std::fs::read(path).expect("the file is readable")).collect()
}

fn paragraphs(name: &str) -> Vec<Vec<u8>> {
    let text = std::fs::read_to_string(in_project("tests/fuzz/seeds").join(name));
    text.expect("the seeds are readable").split("\n\n").map(|seed| seed.trim().into()).collect()
}

/// A sound input may ask for endless work, which must heed its deadline. A test must pass on a
/// slow machine too.
fn briefly() -> Control {
    Control::default().with_timeout(Duration::from_millis(if cfg!(test) { 20_000 } else { 200 }))
}

/// Renders an error too, since a wrong place in one panics only then.
fn accepted<T>(result: Result<T, impl Display>) -> Option<T> {
    result.inspect_err(|error| assert!(!error.to_string().is_empty())).ok()
}

#[test]
fn seeds_are_accepted_and_inputs_that_once_failed_do_not() {
    let check = || {
        for target in TARGETS {
            let seeds = (target.seeds)();
            assert!(seeds.iter().any(|seed| (target.run)(seed)), "{} takes no seed", target.name);
            for input in files(&format!("tests/fuzz/found/{}", target.name), "in") {
                (target.run)(&input);
            }
        }
    };
    // As large as the stack of the binary's threads.
    std::thread::Builder::new().stack_size(64 << 20).spawn(check).unwrap().join().unwrap();
}
