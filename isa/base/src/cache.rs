//! Files that only save time, in the user's cache folder.
//!
//! A file is replaced whole or not at all, and ends with a checksum. One that is damaged is as good
//! as none.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::io::Write;
use std::path::{Path, PathBuf};
use std::{env, fs};

/// The oldest files of a kind go when there are more.
const MOST_FILES: usize = 64;

/// The same in every run of one build of strata.
pub fn stable_hash(value: impl Hash) -> u64 {
    let mut hasher = DefaultHasher::new();
    value.hash(&mut hasher);
    hasher.finish()
}

pub struct CacheFile(PathBuf);

impl CacheFile {
    /// The file of this kind for all that its contents depend on. `None` for a user with no home.
    pub fn of(kind: &str, key: impl Hash) -> Option<Self> {
        let named = env::var_os("XDG_CACHE_HOME").map(PathBuf::from).filter(|it| it.is_absolute());
        let folder = named.or_else(|| Some(env::home_dir()?.join(".cache")))?.join("strata");
        Some(Self(folder.join(kind).join(format!("{:016x}", stable_hash(key)))))
    }

    pub fn read(&self) -> Option<Vec<u8>> {
        let mut bytes = fs::read(&self.0).ok()?;
        let (contents, checksum) = bytes.split_last_chunk()?;
        (u32::from_le_bytes(*checksum) == crc32fast::hash(contents)).then_some(())?;
        bytes.truncate(contents.len());
        Some(bytes)
    }

    /// `None` if it could not be written, which costs only time.
    pub fn write(&self, contents: &[u8]) -> Option<()> {
        let folder = self.0.parent()?;
        fs::create_dir_all(folder).ok()?;
        make_room(folder);
        let mut file = tempfile::NamedTempFile::new_in(folder).ok()?;
        file.write_all(contents).ok()?;
        file.write_all(&crc32fast::hash(contents).to_le_bytes()).ok()?;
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
