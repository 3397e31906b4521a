//! The guest's code as it was when it was compiled, a page at a time.
//!
//! A code page is known by its virtual address and its bytes, and not by where it is. It is bound to
//! a physical page once their bytes have been compared, and comes loose when they may have changed.
//! So compiled code outlives a change of page table or of process, and a trip back in time.

use crate::jit::premises::PremiseId;
use rustc_hash::FxHashMap;
use smallvec::SmallVec;
use std::ops::Range;
use strata_machine::PAGE_SIZE;

pub const PAGE_BYTES: usize = PAGE_SIZE as usize;
/// Processes may have different code at one address.
const MOST_PER_ADDRESS: usize = 32;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct PageId(u32);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct BlockId(pub u32);

/// The code of one page under one premise, which a frame knows to be good or not as a whole.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Unit(pub u32);

pub struct CodePage {
    bytes: Box<[u8; PAGE_BYTES]>,
    /// A bit for each byte that some block was made from.
    used: [u64; PAGE_BYTES / 64],
    /// From the first of those to the last.
    pub hull: Range<usize>,
    blocks: Vec<(BlockId, Range<u16>)>,
    pub units: SmallVec<[(PremiseId, Unit); 2]>,
    pub physical: Option<u64>,
    /// Where it was last bound, while that is still the same memory.
    last_physical: Option<u64>,
}

impl CodePage {
    pub fn uses_any(&self, offsets: Range<usize>) -> bool {
        let mut offsets = offsets.start.max(self.hull.start)..offsets.end.min(self.hull.end);
        offsets.any(|at| self.used[at / 64] >> (at % 64) & 1 == 1)
    }

    fn mark(&mut self, offsets: Range<usize>) {
        offsets.clone().for_each(|at| self.used[at / 64] |= 1 << (at % 64));
        self.hull = super::hull(self.hull.clone(), offsets);
    }

    /// `now` is as many bytes as can be had from the start of the hull.
    fn matches(&self, now: &[u8]) -> bool {
        let (start, before) = (self.hull.start, &self.bytes[self.hull.clone()]);
        let agrees = |(line, (old, new)): (usize, (&[u8], &[u8]))| {
            let differs = |&at: &usize| old[at] != new[at];
            let mut offsets = (0..old.len()).filter(differs).map(|at| start + 64 * line + at);
            old == new || !offsets.any(|at| self.uses_any(at..at + 1))
        };
        now.len() == before.len() && before.chunks(64).zip(now.chunks(64)).enumerate().all(agrees)
    }

    /// Keeps the blocks that `stays` says to, given their offsets and the bytes that they were made from.
    fn sift(&mut self, dead: &mut Vec<BlockId>, stays: impl Fn(Range<usize>, &[u8]) -> bool) {
        let (mut blocks, widen) = (std::mem::take(&mut self.blocks), |it: &Range<u16>| {
            usize::from(it.start)..usize::from(it.end)
        });
        let goes = |(_, offsets): &mut (BlockId, Range<u16>)| {
            !stays(widen(offsets), &self.bytes[widen(offsets)])
        };
        dead.extend(blocks.extract_if(.., goes).map(|block| block.0));
        (self.used, self.hull) = ([0; _], 0..0);
        blocks.iter().for_each(|(_, offsets)| self.mark(widen(offsets)));
        self.blocks = blocks;
    }
}

#[derive(Default)]
pub struct CodePages {
    all: Vec<CodePage>,
    /// The one that was last bound comes first.
    by_address: FxHashMap<u64, SmallVec<[PageId; 2]>>,
    pub units: u32,
    /// Blocks whose bytes are gone, for the compiler to collect.
    pub dead: Vec<BlockId>,
}

impl std::ops::Index<PageId> for CodePages {
    type Output = CodePage;

    fn index(&self, id: PageId) -> &CodePage {
        &self.all[id.0 as usize]
    }
}

impl std::ops::IndexMut<PageId> for CodePages {
    fn index_mut(&mut self, id: PageId) -> &mut CodePage {
        &mut self.all[id.0 as usize]
    }
}

impl CodePages {
    pub fn count(&self) -> usize {
        self.all.len()
    }

    pub fn at(&self, address: u64) -> &[PageId] {
        self.by_address.get(&address).map_or(&[], |ids| ids)
    }

    /// A code page for `address` that agrees with a physical page. `read` gives as much of that as
    /// can be run from an offset, and how much that is.
    pub fn agreeing(
        &mut self,
        address: u64,
        physical: u64,
        read: impl Fn(usize, &mut [u8]) -> usize,
    ) -> PageId {
        let (ids, buffer) = (self.by_address.entry(address).or_default(), &mut [0; PAGE_BYTES]);
        let matches = |id: &PageId| {
            let page = &self.all[id.0 as usize];
            let length = read(page.hull.start, &mut buffer[page.hull.clone()]);
            page.matches(&buffer[page.hull.start..][..length])
        };
        let place = ids.iter().position(matches).unwrap_or_else(|| {
            let was_here = |id: &PageId| self.all[id.0 as usize].last_physical == Some(physical);
            let edited = ids.iter().position(was_here);
            let Some(place) =
                edited.or((ids.len() == MOST_PER_ADDRESS).then_some(MOST_PER_ADDRESS - 1))
            else {
                let (bytes, used) = (Box::new([0; _]), [0; _]);
                let (hull, blocks, units, physical, last_physical) = Default::default();
                ids.push(PageId(self.all.len() as u32));
                self.all.push(CodePage {
                    bytes,
                    used,
                    hull,
                    blocks,
                    units,
                    physical,
                    last_physical,
                });
                return ids.len() - 1;
            };
            let page = &mut self.all[ids[place].0 as usize];
            let end = page.hull.start + read(page.hull.start, &mut buffer[page.hull.clone()]);
            page.sift(&mut self.dead, |offsets, old| offsets.end <= end && buffer[offsets] == *old);
            place
        });
        ids[..=place].rotate_right(1);
        self.all[ids[0].0 as usize].last_physical = Some(physical);
        ids[0]
    }

    /// Says whether the page's hull has grown.
    pub fn add_block(&mut self, id: PageId, block: BlockId, offset: usize, bytes: &[u8]) -> bool {
        let (page, offsets) = (&mut self[id], offset..offset + bytes.len());
        let before = page.hull.clone();
        page.bytes[offsets.clone()].copy_from_slice(bytes);
        page.blocks.push((block, offsets.start as u16..offsets.end as u16));
        page.mark(offsets);
        page.hull != before
    }

    /// Ends every block that holds the byte at a virtual address.
    pub fn end_blocks_at(&mut self, address: u64) {
        let offset = (address % PAGE_SIZE) as usize;
        for id in self.by_address.get(&super::page_of(address)).into_iter().flatten() {
            let page = &mut self.all[id.0 as usize];
            if page.uses_any(offset..offset + 1) {
                page.sift(&mut self.dead, |offsets, _| !offsets.contains(&offset));
            }
        }
    }

    pub fn unit(&mut self, id: PageId, premise: PremiseId) -> Unit {
        let units = &mut self.all[id.0 as usize].units;
        units.iter().find(|known| known.0 == premise).map(|known| known.1).unwrap_or_else(|| {
            units.push((premise, Unit(self.units)));
            self.units += 1;
            Unit(self.units - 1)
        })
    }

    /// The page was in a memory that has been replaced.
    pub fn forget_place(&mut self, id: PageId) {
        (self[id].physical, self[id].last_physical) = (None, None);
    }
}
