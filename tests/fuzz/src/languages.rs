//! The languages that come in files: Sail, TRIL, litmus and Cat.

use crate::{accepted, briefly, files, in_project};
use std::path::Path;
use std::sync::{Arc, LazyLock};
use strata_base::Source;
use strata_isa::{Model, ModelRequest};
use strata_sail::{Location, Sources};
use strata_tril::{LoadOptions, Unit};
use strata_weak::{CatModel, litmus::Runner};

static MODEL: LazyLock<Arc<Model>> =
    LazyLock::new(|| Model::load(&ModelRequest::default()).expect("the built-in model loads"));

/// The input is read as a project file if it begins like one.
pub fn sail(input: &[u8]) -> bool {
    let suffix = if input.starts_with(b"variable") { ".sail_project" } else { ".sail" };
    let folder = tempfile::tempdir().expect("a temporary folder");
    let file = folder.path().join(format!("input{suffix}"));
    std::fs::write(&file, input).expect("the temporary folder is writable");
    let sources = Sources { entry: Location::Disk(file), adapters: Vec::new(), strict_sizes: true };
    let loaded = strata_sail::load(&sources, &Default::default());
    accepted(loaded.map_err(|errors| errors.iter().map(ToString::to_string).collect::<String>()))
        .is_some()
}

pub fn sail_seeds() -> Vec<Vec<u8>> {
    let folders = ["tests/fuzz/seeds", "examples/tiny", "specs/lib", "specs/riscv/instructions"];
    let models = folders.into_iter().flat_map(|folder| files(folder, "sail"));
    models.chain(files("tests/fuzz/seeds", "sail_project")).collect()
}

pub fn tril(input: &[u8]) -> bool {
    let texts = [("input.tril".to_owned(), Source::from_bytes("", input).text().to_owned())];
    let unit = accepted(Unit::from_texts(&texts, &LoadOptions::default()));
    unit.and_then(|unit| accepted(strata_tril::compile(unit, &MODEL))).is_some()
}

pub fn tril_seeds(as_s_expressions: bool) -> Vec<Vec<u8>> {
    let mut seeds = [files("examples", "tril"), files("tests/tril", "tril")].concat();
    seeds.retain(|seed| String::from_utf8_lossy(seed).contains("(method") == as_s_expressions);
    seeds
}

fn runner(cat: CatModel) -> Runner {
    Runner::new(MODEL.clone(), cat, None).expect("the built-in model runs litmus tests")
}

/// A test that is only too slow counts as accepted.
fn run_litmus(runner: &Runner, test: &Source) -> bool {
    let work = |test: &&Source| {
        let control = briefly();
        let log = accepted(runner.run(test, true, &control));
        log.is_some_and(|log| !log.lines().is_empty()) || control.check().is_err()
    };
    strata_weak::in_parallel(&[test], work).expect("threads can be started")[0]
}

pub fn litmus(input: &[u8]) -> bool {
    static RUNNER: LazyLock<Runner> =
        LazyLock::new(|| runner(CatModel::load(Path::new("rvwmo")).expect("it is built in")));
    run_litmus(&RUNNER, &Source::from_bytes("input.litmus", input))
}

pub fn litmus_seeds() -> Vec<Vec<u8>> {
    [files("examples", "litmus"), files("tests/litmus", "litmus")].concat()
}

pub fn cat(input: &[u8]) -> bool {
    let test = Source::read(&in_project("examples/message.litmus")).expect("the example is there");
    let model = accepted(CatModel::new(Source::from_bytes("input.cat", input), None));
    model.is_some_and(|model| run_litmus(&runner(model), &test))
}

pub fn cat_seeds() -> Vec<Vec<u8>> {
    files("specs/cat", "cat")
}
