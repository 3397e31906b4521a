//! The file: a header, tagged sections that are each compressed and checksummed, and an end mark.
//! docs/recordings.md gives the layout. Sections stay on disk until they are asked for.

use serde::Serialize;
use serde::de::DeserializeOwned;
use std::fs::File;
use std::io::{self, BufWriter, Write};
use std::os::unix::fs::FileExt;
use std::sync::Arc;
use strata_base::RECORDING_MAGIC as MAGIC;
use strata_machine::Stored;

/// The version that is written. Every earlier one is read.
const VERSION: u32 = 2;
const END: Tag = *b"END ";
/// After this section the file is written while the program runs, so it may stop anywhere.
pub const LIVE: Tag = *b"LIVE";
/// Tag, stored length and unpacked length.
const SECTION_HEADER: usize = 4 + 8 + 8;
const CHECKED_AT_ONCE: u64 = 1 << 20;

/// A section is held unpacked and decoded at once, beside the guest and its checkpoints.
fn most_unpacked_bytes() -> u64 {
    (strata_machine::spare_host_bytes() / 3).min(16 << 30)
}

/// Four ASCII bytes that name a section.
pub type Tag = [u8; 4];

/// What is wrong with a recording.
#[derive(Debug, PartialEq, Eq, thiserror::Error)]
pub enum RecordingError {
    /// It does not begin as a recording does.
    #[error("its first bytes are damaged, perhaps by a transfer in text mode")]
    Magic,
    /// It is from a later strata.
    #[error("it has format version {0}, and this strata reads versions 1 to {VERSION}")]
    Version(u32),
    /// It stops early.
    #[error("it is truncated: it ends at byte {0}, before its end mark")]
    Truncated(u64),
    /// A section's bytes have changed.
    #[error("it is corrupt: the checksum of the section at byte {0} is wrong")]
    Checksum(u64),
    /// Something follows the end mark.
    #[error("it is corrupt: other data follows its end mark at byte {0}")]
    Trailing(u64),
    /// It unpacks to more than strata will hold.
    #[error("it unpacks to more than the limit of {} MiB", most_unpacked_bytes() >> 20)]
    TooLarge,
    /// A section that is needed is not there.
    #[error("it has no {} section", .0.escape_ascii())]
    Missing(Tag),
    /// A section's checksum is right and its contents make no sense.
    #[error("its {} section is malformed: {}", .0.escape_ascii(), .1)]
    Malformed(Tag, String),
    /// The disk has failed.
    #[error("it cannot be read: {0}")]
    Unreadable(String),
}

/// Whether a file that begins with these bytes is meant as a recording, whole or not.
pub fn is_recording(bytes: &[u8]) -> bool {
    bytes.starts_with(&MAGIC[..7]) || (!bytes.is_empty() && MAGIC.starts_with(bytes))
}

#[derive(Clone, Debug)]
pub struct Section {
    pub tag: Tag,
    pub stored: Stored,
}

impl Section {
    pub fn malformed(&self, why: impl ToString) -> RecordingError {
        RecordingError::Malformed(self.tag, why.to_string())
    }

    pub fn bytes(&self) -> Result<Vec<u8>, RecordingError> {
        self.stored.load().map_err(|error| self.malformed(error))
    }

    pub fn decode<T: DeserializeOwned>(&self) -> Result<T, RecordingError> {
        postcard::from_bytes(&self.bytes()?).map_err(|error| self.malformed(error))
    }
}

/// The sections of a recording, in order. A reader ignores the tags that it does not know.
#[derive(Clone, Debug)]
pub struct Sections {
    pub version: u32,
    /// False if whatever was writing it was stopped.
    pub is_finished: bool,
    sections: Vec<Section>,
}

impl Sections {
    /// Checks the whole file.
    pub fn open(file: File) -> Result<Self, RecordingError> {
        let length =
            file.metadata().map_err(|error| RecordingError::Unreadable(error.to_string()))?.len();
        let mut reader =
            Reader { file: file.into(), length, at: 0, checksum: crc32fast::Hasher::new() };
        if reader.array()? != *MAGIC {
            return Err(RecordingError::Magic);
        }
        let version = u32::from_le_bytes(reader.array()?);
        if !(1..=VERSION).contains(&version) {
            return Err(RecordingError::Version(version));
        }
        let mut found = Self { version, is_finished: true, sections: Vec::new() };
        loop {
            match reader.section() {
                Ok(Section { tag: END, .. }) if reader.at == length => return Ok(found),
                Ok(Section { tag: END, .. }) => return Err(RecordingError::Trailing(reader.at)),
                Ok(section) => found.sections.push(section),
                Err(RecordingError::Truncated(_)) if found.has(LIVE) => {
                    return Ok(Self { is_finished: false, ..found });
                }
                Err(error) => return Err(error),
            }
        }
    }

    pub fn iter(&self) -> impl DoubleEndedIterator<Item = &Section> {
        self.sections.iter()
    }

    /// Whether there is such a section.
    pub fn has(&self, tag: Tag) -> bool {
        self.iter().any(|section| section.tag == tag)
    }

    /// The last such section, which may be absent.
    pub fn find<T: DeserializeOwned>(&self, tag: Tag) -> Result<Option<T>, RecordingError> {
        self.iter().rfind(|section| section.tag == tag).map(Section::decode).transpose()
    }

    /// A section that must be there.
    pub fn get<T: DeserializeOwned>(&self, tag: Tag) -> Result<T, RecordingError> {
        self.find(tag)?.ok_or(RecordingError::Missing(tag))
    }

    /// The items of every such section, each of which is a list.
    pub fn joined<T: DeserializeOwned>(&self, tag: Tag) -> Result<Vec<T>, RecordingError> {
        let lists = self.iter().filter(|section| section.tag == tag).map(Section::decode::<Vec<T>>);
        Ok(lists.collect::<Result<Vec<_>, _>>()?.into_iter().flatten().collect())
    }
}

struct Reader {
    file: Arc<File>,
    length: u64,
    at: u64,
    checksum: crc32fast::Hasher,
}

impl Reader {
    fn take(&mut self, bytes: &mut [u8]) -> Result<(), RecordingError> {
        if bytes.len() as u64 > self.length - self.at {
            return Err(RecordingError::Truncated(self.length));
        }
        self.file
            .read_exact_at(bytes, self.at)
            .map_err(|error| RecordingError::Unreadable(error.to_string()))?;
        self.at += bytes.len() as u64;
        Ok(())
    }

    fn array<const N: usize>(&mut self) -> Result<[u8; N], RecordingError> {
        let mut array = [0; N];
        self.take(&mut array).map(|()| array)
    }

    fn section(&mut self) -> Result<Section, RecordingError> {
        let (start, tag, stored, unpacked) = (self.at, self.array()?, self.array()?, self.array()?);
        [&tag[..], &stored, &unpacked].iter().for_each(|part| self.checksum.update(part));
        let (offset, stored, unpacked) =
            (self.at, u64::from_le_bytes(stored), u64::from_le_bytes(unpacked));
        let mut piece = vec![0; stored.min(CHECKED_AT_ONCE) as usize];
        while self.at - offset < stored {
            piece.truncate((stored - (self.at - offset)).min(CHECKED_AT_ONCE) as usize);
            self.take(&mut piece)?;
            self.checksum.update(&piece);
        }
        if u32::from_le_bytes(self.array()?) != self.checksum.clone().finalize() {
            return Err(RecordingError::Checksum(start));
        } else if unpacked.max(stored) > most_unpacked_bytes() {
            return Err(RecordingError::TooLarge);
        }
        let (file, packed_length, length) = (self.file.clone(), stored as usize, unpacked as usize);
        Ok(Section { tag, stored: Stored { file, offset, packed_length, length } })
    }
}

/// Writes a recording a section at a time.
pub struct SectionWriter<W> {
    out: W,
    checksum: crc32fast::Hasher,
    written: u64,
}

impl<W: Write> SectionWriter<W> {
    pub fn new(mut out: W) -> io::Result<Self> {
        let header = [&MAGIC[..], &VERSION.to_le_bytes()].concat();
        out.write_all(&header)?;
        Ok(Self { out, checksum: crc32fast::Hasher::new(), written: header.len() as u64 })
    }

    pub fn put(&mut self, tag: Tag, contents: &(impl Serialize + ?Sized)) -> io::Result<()> {
        let length =
            postcard::serialize_with_flavor(contents, postcard::ser_flavors::Size::default());
        self.put_with(tag, length.expect("sections are plain data"), |out| {
            postcard::to_io(contents, BufWriter::new(out)).map_err(io::Error::other)?.flush()
        })
    }

    pub fn put_bytes(&mut self, tag: Tag, contents: &[u8]) -> io::Result<()> {
        self.put_with(tag, contents.len(), |out| out.write_all(contents))
    }

    /// The contents are packed as they come: fresh memory for a copy would cost more than the packing.
    fn put_with(
        &mut self,
        tag: Tag,
        length: usize,
        contents: impl FnOnce(&mut dyn Write) -> io::Result<()>,
    ) -> io::Result<()> {
        let mut section = vec![0; SECTION_HEADER];
        if length > 0 {
            // A program that is being recorded waits for this, so much is packed more loosely than little.
            let level = if length < 64 << 10 { 1 } else { -7 };
            let mut packer = zstd::Encoder::new(&mut section, level)?;
            packer.set_pledged_src_size(Some(length as u64))?;
            contents(&mut packer)?;
            packer.finish()?;
        }
        let lengths = [section.len() - SECTION_HEADER, length].map(|it| (it as u64).to_le_bytes());
        section[..SECTION_HEADER].copy_from_slice(&[&tag, lengths.as_flattened()].concat());
        self.checksum.update(&section);
        section.extend(self.checksum.clone().finalize().to_le_bytes());
        self.written += section.len() as u64;
        self.out.write_all(&section)
    }

    /// Writes the end mark, and gives the length of the whole.
    pub fn finish(mut self) -> io::Result<u64> {
        self.put_bytes(END, &[])?;
        self.out.flush().map(|()| self.written)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn file(first: Tag) -> Vec<u8> {
        let mut file = Vec::new();
        let mut writer = SectionWriter::new(&mut file).unwrap();
        writer.put(first, &"first").unwrap();
        writer.put(*b"TWO ", &vec![7u64; 100]).unwrap();
        writer.finish().unwrap();
        file
    }

    fn open(bytes: &[u8]) -> Result<Sections, RecordingError> {
        let mut file = tempfile::tempfile().unwrap();
        file.write_all(bytes).unwrap();
        Sections::open(file)
    }

    #[test]
    fn sections_read_back() {
        let sections = open(&file(*b"ONE ")).unwrap();
        assert_eq!(sections.get::<String>(*b"ONE "), Ok("first".to_owned()));
        assert_eq!(sections.get::<u8>(*b"NONE"), Err(RecordingError::Missing(*b"NONE")));
    }

    #[test]
    fn every_truncation_is_named_as_one() {
        let file = file(*b"ONE ");
        for length in 1..file.len() {
            assert!(is_recording(&file[..length]));
            assert_eq!(
                open(&file[..length]).unwrap_err(),
                RecordingError::Truncated(length as u64)
            );
        }
    }

    #[test]
    fn a_live_recording_opens_as_far_as_it_goes() {
        let file = file(LIVE);
        let cut = open(&file[..file.len() - 25]).unwrap();
        assert!(!cut.is_finished && cut.has(LIVE) && !cut.has(*b"TWO "));
        assert!(open(&file).unwrap().is_finished);
    }

    #[test]
    fn every_flipped_bit_is_refused() {
        for bit in 0..file(*b"ONE ").len() * 8 {
            let mut file = file(*b"ONE ");
            file[bit / 8] ^= 1 << (bit % 8);
            assert!(open(&file).is_err(), "bit {bit}");
        }
    }
}
