//! A stretch of the journal, in memory or on disk.

use std::fs::File;
use std::io;
use std::os::unix::fs::FileExt;
use std::sync::{Arc, Mutex, PoisonError};

/// Fast, since the guest waits for it.
const LEVEL: i32 = -1;

/// Whole entries, encoded one after another.
#[derive(Clone, Debug)]
pub enum Chunk {
    Held(Arc<Vec<u8>>),
    Stored(Stored),
}

/// A Zstandard frame in a file, which holds `length` bytes. There is no frame for none.
#[derive(Clone, Debug)]
pub struct Stored {
    pub file: Arc<File>,
    pub offset: u64,
    pub packed_length: usize,
    pub length: usize,
}

impl Chunk {
    pub fn length(&self) -> usize {
        match self {
            Self::Held(entries) => entries.len(),
            Self::Stored(stored) => stored.length,
        }
    }

    pub fn load(&self) -> io::Result<Arc<Vec<u8>>> {
        match self {
            Self::Held(entries) => Ok(entries.clone()),
            Self::Stored(stored) => stored.load().map(Arc::new),
        }
    }
}

impl Stored {
    pub fn load(&self) -> io::Result<Vec<u8>> {
        let mut packed = vec![0; self.packed_length];
        self.file.read_exact_at(&mut packed, self.offset)?;
        let bytes =
            if packed.is_empty() { packed } else { zstd::bulk::decompress(&packed, self.length)? };
        let misstated = || io::Error::other("its length is not the one that it states");
        if bytes.len() == self.length { Ok(bytes) } else { Err(misstated()) }
    }
}

/// A temporary file with no name, and its length. It is made when it is first needed.
#[derive(Clone, Debug, Default)]
pub struct Spill(Arc<Mutex<Option<FileAndLength>>>);

type FileAndLength = (Arc<File>, u64);

impl Spill {
    pub fn store(&self, entries: &[u8]) -> io::Result<Chunk> {
        let packed = zstd::bulk::compress(entries, LEVEL)?;
        let mut spill = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        let (file, end) = match &mut *spill {
            Some(open) => open,
            None => spill.insert((Arc::new(tempfile::tempfile()?), 0)),
        };
        file.write_all_at(&packed, *end)?;
        let (file, offset, length) = (file.clone(), *end, entries.len());
        *end += packed.len() as u64;
        let packed_length = packed.len();
        Ok(Chunk::Stored(Stored { file, offset, packed_length, length }))
    }
}
