//! Shared, immutable bytes.

use std::fmt;
use std::ops::{Deref, Range};
use std::sync::Arc;

const MAX_FILE_BYTES: u64 = 8 << 30;

/// A window on a shared buffer, so that segments and sections need no copy of their file.
#[derive(Clone, Default)]
pub struct Bytes {
    buffer: Arc<[u8]>,
    window: Range<usize>,
}

impl Bytes {
    /// `length` bytes from `offset`, if they are all there.
    pub fn slice(&self, offset: u64, length: u64) -> Option<Self> {
        let end = offset.checked_add(length).filter(|&end| end <= self.len() as u64)?;
        let window = self.window.start + offset as usize..self.window.start + end as usize;
        Some(Self { buffer: self.buffer.clone(), window })
    }

    /// The whole of a regular file that starts as an ELF file does. It is never in memory twice.
    pub fn read_elf(path: &std::path::Path) -> Option<Self> {
        use std::os::unix::fs::FileExt;
        let length =
            path.metadata().ok().filter(|it| it.is_file() && it.len() <= MAX_FILE_BYTES)?.len();
        let (file, mut magic) = (std::fs::File::open(path).ok()?, [0; 4]);
        file.read_exact_at(&mut magic, 0)
            .ok()
            .filter(|()| magic == *goblin::elf::header::ELFMAG)?;
        Self::filled(length as usize, |out| file.read_exact_at(out, 0).ok().map(|()| out.len()))
    }

    /// At most `room` bytes, which are written where they stay. `fill` says how many there are.
    pub(crate) fn filled(
        room: usize,
        fill: impl FnOnce(&mut [u8]) -> Option<usize>,
    ) -> Option<Self> {
        let mut buffer: Arc<[u8]> = std::iter::repeat_n(0, room).collect();
        let length = fill(Arc::get_mut(&mut buffer)?)?;
        Some(Self { buffer, window: 0..length })
    }

    pub(crate) fn reader(&self) -> gimli::EndianArcSlice<gimli::LittleEndian> {
        gimli::EndianArcSlice::new(self.buffer.clone(), gimli::LittleEndian)
            .range(self.window.clone())
    }
}

impl Deref for Bytes {
    type Target = [u8];

    fn deref(&self) -> &[u8] {
        &self.buffer[self.window.clone()]
    }
}

impl From<Arc<[u8]>> for Bytes {
    fn from(buffer: Arc<[u8]>) -> Self {
        Self { window: 0..buffer.len(), buffer }
    }
}

impl From<Vec<u8>> for Bytes {
    fn from(bytes: Vec<u8>) -> Self {
        Arc::<[u8]>::from(bytes).into()
    }
}

impl From<&[u8]> for Bytes {
    fn from(bytes: &[u8]) -> Self {
        Arc::<[u8]>::from(bytes).into()
    }
}

impl fmt::Debug for Bytes {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(out, "{} bytes", self.len())
    }
}

/// The value of up to eight little-endian bytes.
pub(crate) fn little_endian(bytes: &[u8]) -> u64 {
    bytes.iter().rev().fold(0, |value, &byte| value << 8 | u64::from(byte))
}
