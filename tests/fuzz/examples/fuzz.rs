//! libFuzzer's entry. `STRATA_FUZZ_TARGET` names the target, and its seeds are written to the folder
//! `STRATA_FUZZ_CORPUS`.
#![no_main]

use std::path::PathBuf;
use std::sync::LazyLock;
use strata_fuzz::{TARGETS, Target};

static TARGET: LazyLock<&Target> = LazyLock::new(|| {
    let name = std::env::var("STRATA_FUZZ_TARGET").unwrap_or_default();
    TARGETS.iter().find(|target| target.name == name).unwrap_or_else(|| {
        let names: Vec<_> = TARGETS.iter().map(|target| target.name).collect();
        eprintln!("there is no target '{name}'; choose one of {}", names.join(", "));
        std::process::exit(2)
    })
});

fn write_seeds() {
    let Some(corpus) = std::env::var_os("STRATA_FUZZ_CORPUS").map(PathBuf::from) else { return };
    for (index, seed) in (TARGET.seeds)().iter().enumerate() {
        std::fs::write(corpus.join(format!("seed-{index}")), seed).expect("the corpus is writable");
    }
}

libfuzzer_sys::fuzz_target!(init: write_seeds(), |input: &[u8]| {
    (TARGET.run)(input);
});
