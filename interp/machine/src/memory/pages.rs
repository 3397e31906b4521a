//! The pages that have been touched, as a tree whose copies share all that they have not written.

use super::frame::{Bytes, Frame};
use super::{PAGE_BYTES, PAGE_SIZE};
use std::collections::BTreeMap;
use std::ops::{Range, RangeInclusive};
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

pub static ZEROS: Bytes = [0; PAGE_BYTES];

const CHUNK_PAGES: u64 = 128;
const PAGE_COST: u64 = PAGE_SIZE + 64;
const CHUNK_COST: u64 = CHUNK_PAGES * 8 + 64;

/// Counts `BYTES` against a family of snapshots for as long as it lives.
struct Charge<const BYTES: u64>(Arc<AtomicU64>);

impl<const BYTES: u64> Charge<BYTES> {
    fn against(ledger: &Arc<AtomicU64>) -> Self {
        ledger.fetch_add(BYTES, Ordering::Relaxed);
        Self(ledger.clone())
    }
}

impl<const BYTES: u64> Clone for Charge<BYTES> {
    fn clone(&self) -> Self {
        Self::against(&self.0)
    }
}

impl<const BYTES: u64> Drop for Charge<BYTES> {
    fn drop(&mut self) {
        self.0.fetch_sub(BYTES, Ordering::Relaxed);
    }
}

/// One bit for each byte of a page.
#[derive(Clone)]
pub struct ByteSet(Box<[u64; PAGE_BYTES / 64]>);

impl ByteSet {
    pub fn empty() -> Self {
        Self(Box::new([0; PAGE_BYTES / 64]))
    }

    pub fn full() -> Self {
        Self(Box::new([u64::MAX; PAGE_BYTES / 64]))
    }

    pub fn contains(&self, offset: usize) -> bool {
        self.0[offset / 64] >> (offset % 64) & 1 == 1
    }

    pub fn set(&mut self, offsets: Range<usize>, member: bool) {
        for offset in offsets {
            let (word, bit) = (&mut self.0[offset / 64], 1 << (offset % 64));
            *word = if member { *word | bit } else { *word & !bit };
        }
    }
}

#[derive(Clone)]
pub struct Page {
    pub frame: Frame,
    /// For a page that shadows a target, the bytes that hold a value; `None` if they all do.
    pub held: Option<ByteSet>,
    _charge: Charge<PAGE_COST>,
}

impl Page {
    pub fn holds(&self, offset: usize) -> bool {
        self.held.as_ref().is_none_or(|held| held.contains(offset))
    }

    pub fn write(&mut self, offsets: Range<usize>, bytes: &[u8]) {
        self.frame.bytes_mut()[offsets.clone()].copy_from_slice(bytes);
        if let Some(held) = &mut self.held {
            held.set(offsets, true);
            if held.0.iter().all(|&word| word == u64::MAX) {
                self.held = None;
            }
        }
    }
}

#[derive(Clone)]
struct Chunk {
    pages: [Option<Arc<Page>>; CHUNK_PAGES as usize],
    _charge: Charge<CHUNK_COST>,
}

type Chunks = BTreeMap<u64, Arc<Chunk>>;

/// Indexed by page number.
#[derive(Clone, Default)]
pub struct Pages {
    chunks: Arc<Chunks>,
    count: u64,
    /// How often a shared page has been written.
    pub copied: u64,
    ledger: Arc<AtomicU64>,
}

impl Pages {
    /// An empty tree, whose pages count against the same family of snapshots.
    pub fn sibling(&self) -> Self {
        Self { ledger: self.ledger.clone(), ..Self::default() }
    }

    pub fn get(&self, number: u64) -> Option<&Arc<Page>> {
        self.chunks.get(&(number / CHUNK_PAGES))?.pages[(number % CHUNK_PAGES) as usize].as_ref()
    }

    fn entry<'a>(
        chunks: &'a mut Arc<Chunks>,
        ledger: &Arc<AtomicU64>,
        number: u64,
    ) -> &'a mut Option<Arc<Page>> {
        let chunk = Arc::make_mut(chunks).entry(number / CHUNK_PAGES).or_insert_with(|| {
            let pages = [const { None }; CHUNK_PAGES as usize];
            Arc::new(Chunk { pages, _charge: Charge::against(ledger) })
        });
        &mut Arc::make_mut(chunk).pages[(number % CHUNK_PAGES) as usize]
    }

    /// The page, shared with no snapshot. A new one holds zeros, or nothing if it is a `shadow`.
    pub fn own(&mut self, number: u64, shadow: bool) -> &mut Page {
        let page = Self::entry(&mut self.chunks, &self.ledger, number).get_or_insert_with(|| {
            self.count += 1;
            let (frame, held) = (Frame::holding(&ZEROS), shadow.then(ByteSet::empty));
            Arc::new(Page { frame, held, _charge: Charge::against(&self.ledger) })
        });
        self.copied += u64::from(Arc::strong_count(page) > 1);
        Arc::make_mut(page)
    }

    /// The page, if it is there already, shared with no snapshot and no shadow.
    #[inline]
    pub fn unshared(&mut self, number: u64) -> Option<&mut Page> {
        let chunk =
            Arc::get_mut(Arc::get_mut(&mut self.chunks)?.get_mut(&(number / CHUNK_PAGES))?)?;
        let page = Arc::get_mut(chunk.pages[(number % CHUNK_PAGES) as usize].as_mut()?)?;
        page.held.is_none().then_some(page)
    }

    /// Gives the number of each page that the two do not share.
    pub fn differences(&self, other: &Self, mut found: impl FnMut(u64)) {
        if Arc::ptr_eq(&self.chunks, &other.chunks) {
            return;
        }
        let only_other = other.chunks.keys().filter(|index| !self.chunks.contains_key(index));
        for index in self.chunks.keys().chain(only_other) {
            let chunks = [self, other].map(|pages| pages.chunks.get(index));
            if chunks[0].map(Arc::as_ptr) != chunks[1].map(Arc::as_ptr) {
                let page = |side: usize, at: u64| {
                    chunks[side]?.pages[at as usize].as_ref().map(Arc::as_ptr)
                };
                let differing = (0..CHUNK_PAGES).filter(|&at| page(0, at) != page(1, at));
                differing.for_each(|at| found(index * CHUNK_PAGES + at));
            }
        }
    }

    pub fn insert(&mut self, number: u64, page: Arc<Page>) {
        if Self::entry(&mut self.chunks, &self.ledger, number).replace(page).is_none() {
            self.count += 1;
        }
    }

    pub fn remove(&mut self, number: u64) -> Option<Arc<Page>> {
        self.get(number)?;
        self.count -= 1;
        let page = Self::entry(&mut self.chunks, &self.ledger, number).take();
        let index = number / CHUNK_PAGES;
        if self.chunks[&index].pages.iter().all(Option::is_none) {
            Arc::make_mut(&mut self.chunks).remove(&index);
        }
        page
    }

    /// In order, at a cost that depends on the pages touched and not on the size of the range.
    pub fn within(&self, numbers: RangeInclusive<u64>) -> impl Iterator<Item = (u64, &Arc<Page>)> {
        let chunks = self.chunks.range(numbers.start() / CHUNK_PAGES..=numbers.end() / CHUNK_PAGES);
        chunks
            .flat_map(|(index, chunk)| (index * CHUNK_PAGES..=u64::MAX).zip(&chunk.pages))
            .filter(move |(number, _)| numbers.contains(number))
            .filter_map(|(number, page)| Some((number, page.as_ref()?)))
    }

    pub fn all(&self) -> impl Iterator<Item = (u64, &Arc<Page>)> {
        self.within(0..=u64::MAX)
    }

    pub fn count(&self) -> u64 {
        self.count
    }

    /// What this tree takes.
    pub fn bytes(&self) -> u64 {
        self.count * PAGE_COST + self.chunks.len() as u64 * CHUNK_COST
    }

    /// What the whole family of snapshots takes.
    pub fn family_bytes(&self) -> u64 {
        self.ledger.load(Ordering::Relaxed)
    }
}
