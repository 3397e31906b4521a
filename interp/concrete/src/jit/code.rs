//! The blocks that have been compiled, and the jumps between them.
//!
//! A block is entered by a test that its unit is good in the present frame. A jump within a page
//! to a block that takes no more for granted skips that test.

use super::LONGEST_INSTRUCTION;
use super::frame::cell::MOST_UNITS;
use super::memory::{BlockId, PageId, Unit};
use super::premises::{PremiseId, Premises};
use super::x64::{Native, Plan, Writer, Written};
use rustc_hash::FxHashMap;
use smallvec::SmallVec;
use strata_float::Operation;
use strata_isa::Model;

/// More than the largest block takes.
const ROOM: u32 = 4 << 20;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct LinkId(u32);

/// Which of the blocks at an address a jump is for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Wanted {
    Any,
    /// One that has no spans.
    Careful,
    /// The one after the block that it is in, which is for other modes.
    NextVariant,
}

#[derive(Clone, Copy, Debug)]
pub enum Reason {
    /// The jump table lacks the address, which is in the pc's cell.
    NotFound,
    /// A control register has been written. The next address is in the pc's cell.
    Changed,
    Unlinked(LinkId),
    /// The block's unit is not known to be good.
    Doubted(BlockId),
    Declined,
    OutOfFuel,
}

/// A way out of compiled code.
#[derive(Clone, Copy, Debug)]
pub struct Exit {
    pub pc: u64,
    /// Ticks that were paid for and not run.
    pub refund: u8,
    pub reason: Reason,
}

/// A jump to a guest address that is known.
pub struct Link {
    pub from: BlockId,
    pub wanted: Wanted,
    /// The bytes that it leads to, if its block relies on them.
    pub instruction: Option<[u8; LONGEST_INSTRUCTION]>,
    /// Of the jump.
    end: u32,
    stub: u32,
    destination: u32,
    is_checked: bool,
    /// The next that leads to the same block.
    next: Option<LinkId>,
}

/// What compiled code names by number.
pub struct Tables {
    pub exits: Vec<Exit>,
    links: Vec<Link>,
    pub operations: Vec<Operation>,
}

impl Tables {
    fn new() -> Self {
        let exits = [Reason::NotFound, Reason::Changed]
            .map(|reason| Exit { pc: 0, refund: 0, reason })
            .into();
        Self { exits, links: Vec::new(), operations: Vec::new() }
    }

    pub fn add_link(&mut self, from: BlockId, end: u32, stub: u32, wanted: Wanted) -> LinkId {
        self.links.push(Link {
            from,
            wanted,
            instruction: None,
            end,
            stub,
            destination: stub,
            is_checked: false,
            next: None,
        });
        LinkId(self.links.len() as u32 - 1)
    }

    pub fn number_of(&mut self, operation: Operation) -> u64 {
        self.operations.iter().position(|&it| it == operation).unwrap_or_else(|| {
            self.operations.push(operation);
            self.operations.len() - 1
        }) as u64
    }
}

/// What a block was made from.
#[derive(Clone, Copy)]
pub struct Origin {
    pub pc: u64,
    pub page: PageId,
    /// For an instruction that goes on in the next page.
    pub second_page: Option<PageId>,
    pub premise: PremiseId,
    pub is_careful: bool,
}

pub struct Block {
    pub origin: Origin,
    pub units: SmallVec<[Unit; 2]>,
    /// With the test of its units, once something has needed that, and without.
    checked: Option<u32>,
    pub inner: u32,
    incoming: Option<LinkId>,
    /// The next block at the same address.
    next: Option<BlockId>,
    is_dead: bool,
}

pub struct Code {
    pub native: Native,
    pub tables: Tables,
    writer: Writer,
    blocks: Vec<Block>,
    first_at: FxHashMap<u64, BlockId>,
    /// Where the usual and the rare code end.
    hot: u32,
    cold: u32,
    last_jump: Option<(LinkId, Option<LinkId>)>,
}

impl std::ops::Index<BlockId> for Code {
    type Output = Block;

    fn index(&self, id: BlockId) -> &Block {
        &self.blocks[id.0 as usize]
    }
}

impl std::ops::Index<LinkId> for Code {
    type Output = Link;

    fn index(&self, id: LinkId) -> &Link {
        &self.tables.links[id.0 as usize]
    }
}

impl Code {
    /// `None` on a host that cannot run compiled code.
    pub fn new(model: &Model, pinned: &[u16]) -> Option<Self> {
        Some(Self::in_arena(Native::new()?, model, pinned))
    }

    /// Drops all that the arena holds.
    pub fn in_arena(mut native: Native, model: &Model, pinned: &[u16]) -> Self {
        native.begin(pinned, model.pc().0);
        let writer = Writer::new(model, pinned, native.thunks);
        let (hot, cold, (blocks, first_at, last_jump)) =
            (native.start, native.size() / 2, Default::default());
        Self { native, tables: Tables::new(), writer, blocks, first_at, hot, cold, last_jump }
    }

    pub fn is_full(&self, units: u32) -> bool {
        let half = self.native.size() / 2;
        self.hot + ROOM > half || self.cold + ROOM > 2 * half || units as usize + 2 > MOST_UNITS
    }

    pub fn next_id(&self) -> BlockId {
        BlockId(self.blocks.len() as u32)
    }

    /// The oldest first.
    pub fn blocks_at(&self, pc: u64) -> impl Iterator<Item = BlockId> {
        std::iter::successors(self.first_at.get(&pc).copied(), |&id| self[id].next)
    }

    fn needs_check(&self, link: LinkId, to: &Origin, premises: &Premises) -> bool {
        let from = &self[self[link].from].origin;
        from.page != to.page
            || to.second_page.is_some()
            || !premises.implies(from.premise, to.premise)
    }

    /// Compiles a block, and makes `link` lead to it. Gives how many bytes that took.
    pub fn add(
        &mut self,
        origin: Origin,
        plan: Plan,
        link: Option<LinkId>,
        premises: &Premises,
    ) -> u32 {
        let unchecked = link.filter(|&link| !self.needs_check(link, &origin, premises));
        if let Some(link) = unchecked {
            self.fall_through(link);
        }
        let units = plan.units;
        let plan = Plan { units: if unchecked.is_some() { &[] } else { units }, ..plan };
        let before = self.hot + self.cold;
        self.writer.hot.start_at(self.hot);
        self.writer.cold.start_at(self.cold);
        let Written { inner, last_jump } = self.writer.write(&plan, &mut self.tables);
        let checked = unchecked.is_none().then_some(self.hot);
        self.native.write(self.hot, &self.writer.hot.bytes);
        self.native.write(self.cold, &self.writer.cold.bytes);
        (self.hot, self.cold, self.last_jump) =
            (self.writer.hot.here(), self.writer.cold.here(), last_jump);

        match self.blocks_at(origin.pc).last() {
            Some(last) => self.blocks[last.0 as usize].next = Some(plan.id),
            None => _ = self.first_at.insert(origin.pc, plan.id),
        }
        let (units, incoming, next) = (units.into(), None, None);
        self.blocks.push(Block { origin, units, checked, inner, incoming, next, is_dead: false });
        self.hot + self.cold - before
    }

    /// Notes the instruction that the latest block runs into.
    pub fn note_following(&mut self, instruction: [u8; LONGEST_INSTRUCTION]) {
        if let Some((jump, None)) = self.last_jump {
            self.tables.links[jump.0 as usize].instruction = Some(instruction);
        }
    }

    /// Lets the next block take the place of the jump to it, if that is the last thing written.
    fn fall_through(&mut self, link: LinkId) {
        let Some((jump, branch)) = self.last_jump else { return };
        if branch == Some(link) && self[jump].destination == self[jump].stub {
            let (branch_end, jump_end) = (self[link].end, self[jump].end);
            self.native.negate_branch(branch_end);
            self.native.redirect(branch_end, self[jump].stub);
            self.tables.links[jump.0 as usize].end = branch_end;
            self.tables.links[link.0 as usize].end = jump_end;
        } else if link != jump {
            return;
        }
        self.hot -= 5;
    }

    fn is_fall_through(&self, link: LinkId) -> bool {
        self[link].destination + 5 == self[link].end
    }

    pub fn checked_entry(&mut self, id: BlockId) -> u32 {
        let block = &mut self.blocks[id.0 as usize];
        *block.checked.get_or_insert_with(|| {
            self.writer.cold.start_at(self.cold);
            let entry = self.writer.write_entry(
                (id, block.origin.pc),
                &block.units,
                block.inner,
                &mut self.tables,
            );
            self.native.write(self.cold, &self.writer.cold.bytes);
            self.cold = self.writer.cold.here();
            entry
        })
    }

    /// The link must lead nowhere yet.
    pub fn connect(&mut self, link: LinkId, to: BlockId, premises: &Premises) {
        let is_checked = self.needs_check(link, &self[to].origin, premises);
        let destination = if is_checked { self.checked_entry(to) } else { self[to].inner };
        let next = self.blocks[to.0 as usize].incoming.replace(link);
        let entry = &mut self.tables.links[link.0 as usize];
        (entry.destination, entry.is_checked, entry.next) = (destination, is_checked, next);
        if !self.is_fall_through(link) {
            self.native.redirect(self[link].end, destination);
        }
    }

    /// Makes the jumps that test the block's units, or all of them, lead nowhere again.
    pub fn disconnect(&mut self, id: BlockId, all: bool) {
        let mut next = self.blocks[id.0 as usize].incoming.take();
        while let Some(link) = next {
            let Link { end, stub, is_checked, .. } = self[link];
            let (mut destination, mut following) = (stub, None);
            if !all && !is_checked {
                destination = self[link].destination;
                following = self.blocks[id.0 as usize].incoming.replace(link);
            } else if !self[self[link].from].is_dead {
                if self.is_fall_through(link) {
                    self.native.restore_jump(end);
                }
                self.native.redirect(end, stub);
            }
            let entry = &mut self.tables.links[link.0 as usize];
            (entry.destination, next) =
                (destination, std::mem::replace(&mut entry.next, following));
        }
        let Block { origin, checked, .. } = &self[id];
        if self.native.jump_to(origin.pc) == *checked {
            self.native.forget_jump(origin.pc);
        }
    }

    pub fn kill(&mut self, id: BlockId) {
        if std::mem::replace(&mut self.blocks[id.0 as usize].is_dead, true) {
            return;
        }
        self.disconnect(id, true);
        self.last_jump = None;
        let (pc, next) = (self[id].origin.pc, self[id].next);
        let before = self.blocks_at(pc).take_while(|&it| it != id).last();
        match (before, next) {
            (Some(before), _) => self.blocks[before.0 as usize].next = next,
            (None, Some(next)) => _ = self.first_at.insert(pc, next),
            (None, None) => _ = self.first_at.remove(&pc),
        }
    }

    pub fn is_dead(&self, id: BlockId) -> bool {
        self[id].is_dead
    }
}
