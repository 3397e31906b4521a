//! Memory as plain data: for recordings, and for writing changes back to a target.

use super::pages::{Page, ZEROS};
use super::{Memory, MemoryError, PAGE_BYTES, PAGE_SIZE, Region};
use serde::{Deserialize, Serialize};
use std::sync::Arc;

type Run = (u64, Vec<u8>);

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct MemoryImage {
    regions: Vec<Region>,
    /// Later runs overwrite earlier ones. A target's bytes that are in none are unavailable.
    runs: Vec<Run>,
}

impl MemoryImage {
    /// The address and length of each stretch that the image holds. They may overlap.
    pub fn extents(&self) -> impl Iterator<Item = (u64, usize)> {
        self.runs.iter().map(|(address, bytes)| (*address, bytes.len()))
    }
}

impl Memory {
    /// Includes all that has been fetched from a target so far.
    pub fn image(&self) -> MemoryImage {
        let mut runs = Vec::new();
        let fetched = self.target.as_ref().map(|target| target.fetched()).unwrap_or_default();
        for (number, page) in fetched.all() {
            collect(&mut runs, number, page, |offset| {
                page.holds(offset) && self.is_on_target(number * PAGE_SIZE + offset as u64)
            });
        }
        for (number, page) in self.pages.all() {
            let start = number * PAGE_SIZE;
            if page.held.is_none() && self.reach(start, PAGE_SIZE, None).is_ok() {
                runs.push((start, page.frame.bytes().to_vec()));
            } else {
                collect(&mut runs, number, page, |offset| {
                    page.holds(offset) && self.reach(start + offset as u64, 1, None).is_ok()
                });
            }
        }
        MemoryImage { regions: self.regions().cloned().collect(), runs }
    }

    pub fn from_image(image: &MemoryImage) -> Result<Self, MemoryError> {
        let mut memory = Self::new();
        image.regions.iter().for_each(|region| memory.map(region.clone()));
        image.runs.iter().try_for_each(|(address, bytes)| memory.poke(*address, bytes))?;
        Ok(memory)
    }

    /// The runs of bytes that are not as they are in an `earlier` snapshot, in order. No target is
    /// asked: a byte that was written without having been fetched counts as different.
    pub fn differences(&self, earlier: &Self) -> Vec<(u64, Vec<u8>)> {
        let mut runs = Vec::new();
        let fetched = earlier.target.as_ref().map(|target| target.fetched()).unwrap_or_default();
        for (number, page) in self.pages.all() {
            let before = earlier.pages.get(number);
            if before.is_some_and(|before| Arc::ptr_eq(before, page)) {
                continue;
            }
            let old_byte = |offset: usize| {
                let byte_of =
                    |page: &Arc<Page>| page.holds(offset).then(|| page.frame.bytes()[offset]);
                before.and_then(byte_of).or_else(|| {
                    if earlier.is_on_target(number * PAGE_SIZE + offset as u64) {
                        fetched.get(number).and_then(byte_of)
                    } else {
                        Some(ZEROS[offset])
                    }
                })
            };
            collect(&mut runs, number, page, |offset| {
                page.holds(offset) && old_byte(offset) != Some(page.frame.bytes()[offset])
            });
        }
        runs
    }
}

fn collect(runs: &mut Vec<Run>, number: u64, page: &Page, wanted: impl Fn(usize) -> bool) {
    for offset in (0..PAGE_BYTES).filter(|&offset| wanted(offset)) {
        let (address, byte) = (number * PAGE_SIZE + offset as u64, page.frame.bytes()[offset]);
        match runs.last_mut() {
            Some((start, run)) if start.checked_add(run.len() as u64) == Some(address) => {
                run.push(byte);
            }
            _ => runs.push((address, vec![byte])),
        }
    }
}
