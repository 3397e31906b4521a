//! The libraries in a recording. Most of a library is in the log already, as what the program mapped,
//! so that part is stored as its place there.

use crate::{RecordingError, SectionWriter, Sections, Tag};
use std::collections::HashMap;
use std::io::{self, Write};
use strata_machine::{Journal, wire};

pub const LOG: Tag = *b"LOG ";
const FILES: Tag = *b"LIBS";
const HEADS: Tag = *b"HEAD";
/// An ELF file's header, which tells it from any other.
const HEADER_BYTES: usize = 64;

/// `unsaved` is the first branch's log and a position, from which all of it is about to be written.
pub fn put(
    out: &mut SectionWriter<impl Write>,
    path: &str,
    file: &[u8],
    unsaved: Option<(&Journal, usize)>,
) -> io::Result<()> {
    let mut head = wire::FileHead { path: path.to_owned(), position: 0, length: 0 };
    if let Some(((journal, mut position), header)) = unsaved.zip(file.get(..HEADER_BYTES)) {
        journal.visit_entries(position, |entries| {
            for start in memchr::memmem::find_iter(entries, header) {
                let length = shared_length(&entries[start..], file) as u64;
                if length > head.length {
                    (head.position, head.length) = ((position + start) as u64, length);
                }
            }
            position += entries.len();
            Ok(())
        })?;
    }
    if head.length > 0 {
        out.put(HEADS, &[&head][..])?;
    }
    out.put(FILES, &[(path, wire::Borrowed(&file[head.length as usize..]))][..])
}

/// In whole pages.
fn shared_length(a: &[u8], b: &[u8]) -> usize {
    const PAGE: usize = strata_machine::PAGE_SIZE as usize;
    PAGE * a.chunks_exact(PAGE).zip(b.chunks_exact(PAGE)).take_while(|(a, b)| a == b).count()
}

pub fn paths(sections: &Sections) -> Result<Vec<String>, RecordingError> {
    Ok(sections.joined::<(String, wire::Bytes)>(FILES)?.into_iter().map(|(path, _)| path).collect())
}

pub fn read(sections: &Sections) -> Result<wire::Files, RecordingError> {
    let heads = sections.joined::<wire::FileHead>(HEADS)?.into_iter();
    let mut heads: HashMap<_, _> = heads.map(|head| (head.path.clone(), head)).collect();
    let mut files = Vec::new();
    for (path, wire::Bytes(rest)) in sections.joined::<(String, _)>(FILES)? {
        let head =
            heads.remove(&path).map_or(Ok(Some(Vec::new())), |head| logged(sections, &head))?;
        // There is none if the run was killed before it had written that part of its log.
        files.extend(head.map(|head| (path, wire::Bytes([head, rest].concat()))));
    }
    Ok(files)
}

fn logged(sections: &Sections, head: &wire::FileHead) -> Result<Option<Vec<u8>>, RecordingError> {
    let (mut skipped, length, mut bytes) =
        (head.position as usize, head.length as usize, Vec::new());
    for section in sections.iter().filter(|section| section.tag == LOG) {
        if skipped < section.stored.length && bytes.len() < length {
            bytes.extend(section.bytes()?[skipped..].iter().take(length - bytes.len()));
        }
        skipped = skipped.saturating_sub(section.stored.length);
    }
    Ok((bytes.len() == length).then_some(bytes))
}
