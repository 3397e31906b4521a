//! Finds and loads the libraries that a program needs, in the order in which names are looked up.

use crate::image::{extent, page_ceiling};
use crate::{LaunchError, sysroot};
use std::path::{Path, PathBuf};
use strata_program::Program;

const MAX_LIBRARIES: usize = 64;
/// The space between two libraries, and between the program and the first, where its heap grows.
const LIBRARY_GAP: u64 = 1 << 20;
const HEAP_GAP: u64 = 1 << 26;

pub(crate) fn libraries(
    program: &Program,
    sysroot: Option<&Path>,
) -> Result<Vec<Program>, LaunchError> {
    let sysroot = sysroot::choose(program, sysroot)?;
    let sysroot = sysroot.as_deref();
    let (mut wanted, mut loaded) = (program.dynamic.libraries.clone(), Vec::<Program>::new());
    let mut next = page_ceiling(extent(&program.segments).end).saturating_add(HEAP_GAP);
    for index in 0..MAX_LIBRARIES {
        let Some(name) = wanted.get(index) else { break };
        let mut searchers = std::iter::once(program).chain(&loaded);
        let Some(path) = searchers.find_map(|file| find(file, name, sysroot)) else { continue };
        let library = sysroot::load(program, &path, next)?;
        next = page_ceiling(extent(&library.segments).end).saturating_add(LIBRARY_GAP);
        let further: Vec<String> = library
            .dynamic
            .libraries
            .iter()
            .filter(|name| !wanted.contains(name))
            .cloned()
            .collect();
        wanted.extend(further);
        loaded.push(library);
    }
    Ok(loaded)
}

fn find(program: &Program, name: &str, sysroot: Option<&Path>) -> Option<PathBuf> {
    if name.contains('/') {
        return sysroot::redirect(sysroot, Path::new(name)).canonicalize().ok();
    }
    let origin = Path::new(&program.name)
        .canonicalize()
        .ok()
        .and_then(|path| Some(path.parent()?.display().to_string()))
        .unwrap_or_default();
    let own = program
        .dynamic
        .search_paths
        .iter()
        .map(|folder| PathBuf::from(folder.replace("$ORIGIN", &origin)));
    let triple = format!("riscv{}-linux-gnu", program.xlen);
    let system = ["lib", "usr/lib"]
        .into_iter()
        .flat_map(|folder| {
            [triple.as_str(), ""].map(|inner| Some(sysroot?.join(folder).join(inner)))
        })
        .flatten();
    own.chain(system)
        .map(|folder| sysroot::redirect(sysroot, &folder.join(name)))
        .find(|path| path.is_file())?
        .canonicalize()
        .ok()
}
