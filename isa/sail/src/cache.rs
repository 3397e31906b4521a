//! Elaborated models on disk, since elaborating one takes longer than many programs run.
//!
//! A file is named for the front end, the configuration and where the model is, and is used only if
//! every text that went into it is still the same. It is replaced whole or not at all, and has a
//! checksum. Whatever is wrong with one, the model is elaborated again.

use crate::ir::{Packed, Program};
use crate::{Location, Sources};
use serde::{Deserialize, Serialize};
use std::hash::{DefaultHasher, Hash, Hasher};
use std::io::Write;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::{env, fs};
use strata_base::Source;

/// The oldest files go when there are more.
const MOST_FILES: usize = 64;

/// A file that was read.
#[derive(Serialize, Deserialize)]
pub(crate) struct Input {
    location: Location,
    hash: u64,
    /// As a project file is not.
    is_source: bool,
}

impl Input {
    pub fn new(location: &Location, text: &Source, is_source: bool) -> Self {
        Self { location: location.clone(), hash: hash(text.text()), is_source }
    }
}

fn hash(value: impl Hash) -> u64 {
    let mut hasher = DefaultHasher::new();
    value.hash(&mut hasher);
    hasher.finish()
}

/// The checksum of the rest, the inputs, the program, the length of each body, and the bodies.
pub(crate) struct CacheFile(PathBuf);

impl CacheFile {
    /// `None` for a user with no home.
    pub fn of(sources: &Sources, config: &serde_json::Value) -> Option<Self> {
        let named = env::var_os("XDG_CACHE_HOME").map(PathBuf::from).filter(|it| it.is_absolute());
        let folder = named.or_else(|| Some(env::home_dir()?.join(".cache")))?.join("strata/models");
        let key = hash((env!("FRONT_END"), sources, sources.entry.identity(), config.to_string()));
        Some(Self(folder.join(format!("{key:016x}"))))
    }

    pub fn read(&self) -> Option<Program> {
        let bytes = Arc::new(fs::read(&self.0).ok()?);
        let (checksum, rest) = bytes.split_first_chunk()?;
        (u32::from_le_bytes(*checksum) == crc32fast::hash(rest)).then_some(())?;
        let ((inputs, mut program, lengths), bodies): ((Vec<Input>, Program, Vec<usize>), _) =
            postcard::take_from_bytes(rest).ok()?;
        for input in inputs {
            let text = input.location.read().ok().filter(|it| hash(it.text()) == input.hash)?;
            if input.is_source {
                program.sources.add(text);
            }
        }
        let mut end = bytes.len() - bodies.len();
        let clauses = program.functions.iter_mut().flat_map(|function| &mut function.clauses);
        for (clause, length) in clauses.zip(lengths) {
            end += length;
            clause.packed = Some(Packed { bytes: bytes.clone(), part: end - length..end });
        }
        Some(program)
    }

    /// `None` if it could not be written, which costs only time.
    pub fn write(&self, inputs: &[Input], program: &Program) -> Option<()> {
        let (mut bodies, mut lengths) = (Vec::new(), Vec::new());
        for clause in program.functions.iter().flat_map(|function| &function.clauses) {
            let start = bodies.len();
            bodies = postcard::to_extend(&**clause, bodies).ok()?;
            lengths.push(bodies.len() - start);
        }
        let contents = [postcard::to_stdvec(&(inputs, program, lengths)).ok()?, bodies].concat();
        let folder = self.0.parent()?;
        fs::create_dir_all(folder).ok()?;
        make_room(folder);
        let mut file = tempfile::NamedTempFile::new_in(folder).ok()?;
        file.write_all(&[&crc32fast::hash(&contents).to_le_bytes()[..], &contents].concat())
            .ok()?;
        file.persist(&self.0).ok().map(drop)
    }
}

fn make_room(folder: &Path) {
    let files = fs::read_dir(folder).into_iter().flatten().flatten();
    let dated =
        files.filter_map(|file| Some((file.metadata().ok()?.modified().ok()?, file.path())));
    let mut dated: Vec<_> = dated.collect();
    dated.sort();
    dated.iter().rev().skip(MOST_FILES - 1).for_each(|(_, path)| _ = fs::remove_file(path));
}
