//! Shared mappings of files. Each is a copy, which is brought into step with its file and with other
//! mappings of it before the file is read, and at `msync`, `munmap`, a cache flush and exit.

use super::errno::Outcome;
use super::kernel::Kernel;
use super::mappings::MAX_MAPPED_FILE;
use super::state::FileHandle;
use serde::{Deserialize, Serialize};
use std::ops::Range;
use std::sync::Arc;

#[derive(Clone, Serialize, Deserialize)]
pub(super) struct SharedMapping {
    pub addresses: Range<u64>,
    pub file: FileHandle,
    pub offset: u64,
    pub may_write: bool,
}

impl Kernel<'_, '_> {
    /// Writes the pages of shared mappings that differ from their files.
    pub fn write_back_shared(&mut self) -> Outcome<()> {
        for mapping in self.process.space.shared.clone().iter().filter(|own| own.may_write) {
            let size = (mapping.addresses.end - mapping.addresses.start).min(MAX_MAPPED_FILE);
            let mut bytes = vec![0; size as usize];
            self.guest.machine.memory.peek(mapping.addresses.start, &mut bytes)?;
            let changed: Vec<Range<usize>> = self.answer::<Vec<Range<usize>>>()?;
            for page in changed {
                let position = mapping.offset.saturating_add(page.start as u64);
                self.write_file(&mapping.file, position, bytes.get(page).unwrap_or_default())?;
            }
        }
        Ok(())
    }

    /// Shows what was written to a file in its shared mappings.
    pub fn update_shared(&mut self, file: &FileHandle, position: u64, bytes: &[u8]) -> Outcome<()> {
        for mapping in
            self.process.space.shared.iter().filter(|mapping| mapping.file.path() == file.path())
        {
            let mapped_end =
                mapping.offset.saturating_add(mapping.addresses.end - mapping.addresses.start);
            let (start, end) = (
                position.max(mapping.offset),
                position.saturating_add(bytes.len() as u64).min(mapped_end),
            );
            if start < end {
                self.guest.machine.memory.poke(
                    mapping.addresses.start + (start - mapping.offset),
                    &bytes[(start - position) as usize..(end - position) as usize],
                )?;
            }
        }
        Ok(())
    }

    pub fn forget_shared(&mut self, gone: Range<u64>) -> Outcome<()> {
        if !self
            .process
            .space
            .shared
            .iter()
            .any(|mapping| mapping.addresses.start < gone.end && gone.start < mapping.addresses.end)
        {
            return Ok(());
        }
        self.write_back_shared()?;
        let remains = self.process.space.shared.iter().flat_map(|mapping| {
            let Range { start, end } = mapping.addresses;
            let sides = [start..end.min(gone.start), start.max(gone.end)..end]
                .into_iter()
                .filter(|side| !side.is_empty());
            sides.map(move |addresses| SharedMapping {
                offset: mapping.offset.wrapping_add(addresses.start - start),
                addresses,
                ..mapping.clone()
            })
        });
        self.process.space.shared = Arc::new(remains.collect());
        Ok(())
    }
}
