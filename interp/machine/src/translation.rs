//! Where a debugger finds an address. The model walks the page tables; nothing here knows their form.

use crate::{Memory, PAGE_SIZE};
use strata_isa::{AccessKind, Environment, Hart, Host, HostStop, Model, Request, Value};
use strata_term::Term;

/// For a debugger, physical memory also shows from here on, whatever the page tables say. No paging
/// scheme allows such an address.
pub const PHYSICAL_WINDOW: u64 = 0x70 << 56;
const PHYSICAL_BITS: u32 = 56;

/// The address in the window of a physical one, which may be there already.
pub fn in_window(physical: u64) -> Option<u64> {
    let top = physical >> PHYSICAL_BITS << PHYSICAL_BITS;
    (top == 0 || top == PHYSICAL_WINDOW).then_some(physical | PHYSICAL_WINDOW)
}

/// One hart's view of memory.
pub struct Translator<'a> {
    pub model: &'a Model,
    pub hart: &'a Hart,
    /// For its map.
    pub memory: &'a Memory,
    /// Gives so many bytes at a physical address.
    pub read: &'a dyn Fn(u64, u32) -> Option<u64>,
}

/// The address and value of each page-table entry that was read, from the root.
pub type Walk = Vec<(u64, u64)>;

/// Permits everything, and changes nothing.
struct Reader<'a> {
    read: &'a dyn Fn(u64, u32) -> Option<u64>,
    walk: Walk,
    has_walked: bool,
}

impl Host for Reader<'_> {
    fn permits(&mut self, _: &Request) -> Result<Term, HostStop> {
        Ok(Term::TRUE)
    }

    fn read(&mut self, request: &Request) -> Result<Term, HostStop> {
        self.has_walked = true;
        let address = request.address.as_u64().ok_or(HostStop)?;
        let value = (self.read)(address, request.size).ok_or(HostStop)?;
        self.walk.push((address, value));
        Ok(Term::constant(8 * request.size, value.into()))
    }

    fn write(&mut self, _: &Request, _: Term) -> Result<(), HostStop> {
        Ok(())
    }

    fn trap(&mut self, _: Term, _: Term) -> Result<(), HostStop> {
        Err(HostStop)
    }
}

impl Translator<'_> {
    fn reader(&self) -> Reader<'_> {
        Reader { read: self.read, walk: Walk::new(), has_walked: false }
    }

    pub fn physical(&self, address: u64) -> Option<u64> {
        self.translate(address).0
    }

    /// An address means what it does to the hart, but a page's permissions do not count. Machine mode
    /// has no page tables, so there an address that is no memory is taken as the supervisor's.
    pub fn translate(&self, address: u64) -> (Option<u64>, Walk) {
        if self.model.environment() == Environment::User {
            return (Some(address), Walk::new());
        }
        let region = self.memory.region_at(address);
        // A target with no map is said to have memory everywhere.
        let hides_window = region.is_some_and(|it| it.size < PHYSICAL_WINDOW);
        if in_window(address) == Some(address) && !hides_window {
            return (Some(address - PHYSICAL_WINDOW), Walk::new());
        }
        let (offset, mut reader) = (address % PAGE_SIZE, self.reader());
        let is_page = |page: &u64| page.is_multiple_of(PAGE_SIZE);
        let own = [AccessKind::Load, AccessKind::Fetch].into_iter().find_map(|kind| {
            reader.walk.clear();
            self.model
                .probe_page(self.hart, &mut reader, address - offset, kind)
                .ok()?
                .filter(is_page)
        });
        // Where the model refuses without walking a page table, the refusal is about protection.
        let own = own.map(|page| page + offset).or((!reader.has_walked).then_some(address));
        if own.is_some() && (reader.has_walked || region.is_some()) {
            return (own, reader.walk);
        }
        let (mut loose, page) = (self.reader(), [Value::bits(64, address - offset)]);
        let answer =
            self.model.call_on(&mut self.hart.clone(), &mut loose, "strata_find_page", &page);
        match answer.ok().and_then(|it| it.as_some()?.as_u64()).filter(is_page) {
            Some(page) => (Some(page + offset), loose.walk),
            None => (own, reader.walk),
        }
    }

    /// Whether the hart's next fetch, or its loads and stores, go through page tables.
    pub fn is_paged(&self) -> bool {
        let mut reader = Reader { read: &|_, _| None, ..self.reader() };
        for kind in [AccessKind::Load, AccessKind::Fetch] {
            self.model.probe_page(self.hart, &mut reader, 0, kind).ok();
        }
        reader.has_walked
    }
}
