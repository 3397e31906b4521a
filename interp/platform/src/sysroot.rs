//! The folder that stands for `/` when a dynamically linked program looks for its libraries.

use crate::LaunchError;
use std::path::{Path, PathBuf};
use strata_program::Program;

/// How many absolute symbolic links in a row are kept inside the sysroot.
const MAX_LINKS: usize = 16;

/// The user's choice, or else the place where a distribution's cross compiler keeps its libraries.
pub(crate) fn choose(
    program: &Program,
    chosen: Option<&Path>,
) -> Result<Option<PathBuf>, LaunchError> {
    if let Some(folder) = chosen {
        let found = folder.canonicalize().ok().filter(|folder| folder.is_dir());
        return found.map(Some).ok_or_else(|| LaunchError::NoSysroot(folder.display().to_string()));
    }
    let is_dynamic = program.interpreter.is_some() || !program.dynamic.libraries.is_empty();
    Ok(Some(PathBuf::from(format!("/usr/riscv{}-linux-gnu", program.xlen)))
        .filter(|folder| is_dynamic && folder.is_dir()))
}

/// The sysroot's copy of an absolute path if it has one, and otherwise the host's.
pub(crate) fn redirect(sysroot: Option<&Path>, path: &Path) -> PathBuf {
    let inside = |path: &Path| {
        Some(sysroot?.join(path.strip_prefix("/").ok().filter(|rest| *rest != Path::new(""))?))
    };
    let mut copy = inside(path);
    // Asking for a link's target also tells whether anything is there, so most paths cost one call.
    for _ in 0..MAX_LINKS {
        let Some(here) = copy else { break };
        match here.read_link().map(|target| inside(&target)) {
            Ok(Some(target)) => copy = Some(target),
            Ok(None) if here.exists() => return here,
            Err(error) if error.kind() == std::io::ErrorKind::InvalidInput => return here,
            _ => break,
        }
    }
    path.to_owned()
}

/// Loads a library or a loader for `program`.
pub(crate) fn load(program: &Program, path: &Path, bias: u64) -> Result<Program, LaunchError> {
    let name = path.display().to_string();
    strata_base::note_input(path);
    let bytes = std::fs::read(path)
        .map_err(|cause| LaunchError::Unreadable { path: name.clone(), cause })?;
    let loaded = Program::from_elf_at(&name, bytes, bias)?;
    if loaded.xlen != program.xlen {
        return Err(LaunchError::WrongWidth {
            file: program.name.clone(),
            program: program.xlen,
            other: name,
            expected: loaded.xlen,
        });
    }
    Ok(loaded)
}
