//! The file: a header, tagged sections that are each compressed and checksummed, and an end mark.
//! docs/recordings.md gives the layout.

use serde::Serialize;
use serde::de::DeserializeOwned;
use std::collections::BTreeMap;
use std::io::{self, Read, Write};

use strata_base::{Control, RECORDING_MAGIC as MAGIC};

const VERSION: u32 = 1;
const END: Tag = *b"END ";
/// Tag, stored length and unpacked length.
const SECTION_HEADER: usize = 4 + 8 + 8;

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
    #[error("it has format version {0}, and this strata reads version {VERSION}")]
    Version(u32),
    /// It stops early.
    #[error("it is truncated: it ends at byte {0}, before its end mark")]
    Truncated(usize),
    /// A section's bytes have changed.
    #[error("it is corrupt: the checksum of the section at byte {0} is wrong")]
    Checksum(usize),
    /// Something follows the end mark.
    #[error("it is corrupt: other data follows its end mark at byte {0}")]
    Trailing(usize),
    /// It unpacks to more than strata will hold.
    #[error("it unpacks to more than the limit of {} MiB", most_unpacked_bytes() >> 20)]
    TooLarge,
    /// A section that is needed is not there.
    #[error("it has no {} section", .0.escape_ascii())]
    Missing(Tag),
    /// A section's checksum is right and its contents make no sense.
    #[error("its {} section is malformed: {}", .0.escape_ascii(), .1)]
    Malformed(Tag, String),
}

/// Whether a file is meant as a recording, whole or not.
pub fn is_recording(bytes: &[u8]) -> bool {
    bytes.starts_with(&MAGIC[..7]) || (!bytes.is_empty() && MAGIC.starts_with(bytes))
}

/// The sections of a recording, unpacked. A reader ignores the tags that it does not know.
#[derive(Clone, Debug, Default, Serialize, serde::Deserialize)]
pub struct Sections(BTreeMap<Tag, Vec<u8>>);

impl Sections {
    /// Adds or replaces a section.
    pub fn put(&mut self, tag: Tag, contents: &impl Serialize) {
        self.0.insert(
            tag,
            postcard::to_stdvec(contents).expect("sections are plain data of known length"),
        );
    }

    /// Whether there is such a section.
    pub fn has(&self, tag: Tag) -> bool {
        self.0.contains_key(&tag)
    }

    /// A section that may be absent.
    pub fn find<T: DeserializeOwned>(&self, tag: Tag) -> Result<Option<T>, RecordingError> {
        let decode = |bytes: &Vec<u8>| {
            postcard::from_bytes(bytes)
                .map_err(|error| RecordingError::Malformed(tag, error.to_string()))
        };
        self.0.get(&tag).map(decode).transpose()
    }

    /// A section that must be there.
    pub fn get<T: DeserializeOwned>(&self, tag: Tag) -> Result<T, RecordingError> {
        self.find(tag)?.ok_or(RecordingError::Missing(tag))
    }

    /// Checks and unpacks a whole file.
    pub fn from_bytes(file: &[u8]) -> Result<Self, RecordingError> {
        let mut reader = Reader { file, at: 0 };
        if reader.take(MAGIC.len() as u64)? != MAGIC {
            return Err(RecordingError::Magic);
        }
        match u32::from_le_bytes(reader.array()?) {
            VERSION => reader.sections(),
            version => Err(RecordingError::Version(version)),
        }
    }

    /// Writes the whole file.
    pub fn write_to(&self, out: &mut impl Write, control: &Control) -> io::Result<()> {
        out.write_all(MAGIC)?;
        out.write_all(&VERSION.to_le_bytes())?;
        let mut checksum = crc32fast::Hasher::new();
        for (tag, contents) in self.0.iter().chain([(&END, &Vec::new())]) {
            let packed = if contents.is_empty() { Vec::new() } else { pack(contents, control)? };
            for part in [
                &tag[..],
                &(packed.len() as u64).to_le_bytes(),
                &(contents.len() as u64).to_le_bytes(),
                &packed,
            ] {
                checksum.update(part);
                out.write_all(part)?;
            }
            out.write_all(&checksum.clone().finalize().to_le_bytes())?;
        }
        Ok(())
    }
}

struct Reader<'a> {
    file: &'a [u8],
    at: usize,
}

impl<'a> Reader<'a> {
    fn take(&mut self, length: u64) -> Result<&'a [u8], RecordingError> {
        let bytes =
            usize::try_from(length).ok().and_then(|length| self.file[self.at..].get(..length));
        let bytes = bytes.ok_or(RecordingError::Truncated(self.file.len()))?;
        self.at += bytes.len();
        Ok(bytes)
    }

    fn array<const N: usize>(&mut self) -> Result<[u8; N], RecordingError> {
        let mut array = [0; N];
        array.copy_from_slice(self.take(N as u64)?);
        Ok(array)
    }

    fn sections(&mut self) -> Result<Sections, RecordingError> {
        let (mut sections, mut checksum, mut total) =
            (Sections::default(), crc32fast::Hasher::new(), 0u64);
        loop {
            let start = self.at;
            let tag: Tag = self.array()?;
            let (stored, unpacked) =
                (u64::from_le_bytes(self.array()?), u64::from_le_bytes(self.array()?));
            let packed = self.take(stored)?;
            checksum.update(&self.file[start..start + SECTION_HEADER + packed.len()]);
            if u32::from_le_bytes(self.array()?) != checksum.clone().finalize() {
                return Err(RecordingError::Checksum(start));
            }
            total = total.saturating_add(unpacked);
            match tag {
                END if self.at == self.file.len() => return Ok(sections),
                END => return Err(RecordingError::Trailing(self.at)),
                _ if total > most_unpacked_bytes() => return Err(RecordingError::TooLarge),
                _ => sections.0.insert(
                    tag,
                    unpack(packed, unpacked)
                        .map_err(|error| RecordingError::Malformed(tag, error.to_string()))?,
                ),
            };
        }
    }
}

fn pack(contents: &[u8], control: &Control) -> io::Result<Vec<u8>> {
    const CHUNK: usize = 1 << 20;
    let mut encoder = zstd::Encoder::new(Vec::new(), 0)?;
    encoder.set_pledged_src_size(Some(contents.len() as u64))?;
    for (done, chunk) in (0..).step_by(CHUNK).zip(contents.chunks(CHUNK)) {
        control.check().map_err(io::Error::other)?;
        control.report("compressing", done, Some(contents.len() as u64));
        encoder.write_all(chunk)?;
    }
    encoder.finish()
}

fn unpack(packed: &[u8], length: u64) -> io::Result<Vec<u8>> {
    let mut contents = Vec::new();
    if !packed.is_empty() {
        zstd::Decoder::new(packed)?.take(length + 1).read_to_end(&mut contents)?;
    }
    if contents.len() as u64 == length {
        Ok(contents)
    } else {
        Err(io::Error::other("its length is not the one that it states"))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn file() -> Vec<u8> {
        let (mut sections, mut file) = (Sections::default(), Vec::new());
        sections.put(*b"ONE ", &"first");
        sections.put(*b"TWO ", &vec![7u64; 100]);
        sections.write_to(&mut file, &Control::default()).unwrap();
        file
    }

    #[test]
    fn sections_read_back() {
        let sections = Sections::from_bytes(&file()).unwrap();
        assert_eq!(sections.get::<String>(*b"ONE "), Ok("first".to_owned()));
        assert_eq!(sections.get::<u8>(*b"NONE"), Err(RecordingError::Missing(*b"NONE")));
    }

    #[test]
    fn every_truncation_is_named_as_one() {
        let file = file();
        for length in 1..file.len() {
            assert!(is_recording(&file[..length]));
            assert_eq!(
                Sections::from_bytes(&file[..length]).unwrap_err(),
                RecordingError::Truncated(length)
            );
        }
    }

    #[test]
    fn every_flipped_bit_is_refused() {
        for bit in 0..file().len() * 8 {
            let mut file = file();
            file[bit / 8] ^= 1 << (bit % 8);
            assert!(Sections::from_bytes(&file).is_err(), "bit {bit}");
        }
    }
}
