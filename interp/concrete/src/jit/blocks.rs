//! Finds the block that serves at an address, and makes one if there is none.
//!
//! A block is a straight run of ordinary instructions within a page. It is compiled the first time
//! that it is reached, since that costs little more than interpreting it once.

use super::code::{LinkId, Origin, Wanted};
use super::forms::{FormId, Kind, Writes};
use super::memory::{BlockId, PAGE_BYTES, PageId, page_of};
use super::premises::PremiseId;
use super::template::{Binary, Node, Template};
use super::x64::{Plan, Step};
use super::{Jit, LONGEST_INSTRUCTION};
use smallvec::SmallVec;
use std::ops::Range;
use std::time::Instant;
use strata_isa::Fetched;
use strata_isa::trace::Assumption;
use strata_machine::{Memory, PAGE_SIZE};

const MOST_INSTRUCTIONS: usize = 64;
/// A block of over half that length ends where such a line does. Straight code that is entered in
/// the middle then soon meets the blocks that it has already.
const LINE_BYTES: u64 = 64;
/// A block ends once it has this many nodes, which bounds its code.
const MOST_NODES: usize = 4000;
/// Past this many blocks for one address, a jump from one to the next is slower than interpreting.
const MOST_VARIANTS: usize = 160;

/// A block while it is being read.
#[derive(Default)]
pub struct Draft {
    steps: Vec<Drafted>,
    values: Vec<Option<u64>>,
    /// The cells that hold what the block itself put there.
    constants: Vec<(u64, u64)>,
    modes: Vec<Assumption>,
    /// Whether it ends because the next instruction is the interpreter's.
    runs_into_system: bool,
    changes_control: bool,
}

struct Drafted {
    pc: u64,
    /// `None` for the test of a breakpoint.
    form: Option<FormId>,
    length: u8,
    /// Its part of the draft's.
    values: Range<usize>,
    cells_read: u64,
}

/// The value of a mask of bits that are all set, whatever else is unknown.
fn absorbed(node: Node, template: &Template, values: &[Option<u64>]) -> Option<u64> {
    let Node::Binary(Binary::And, either, mask) = node else { return None };
    let Node::Binary(Binary::Or, a, b) = template.node(either) else { return None };
    let (set, mask) = (values[a.index()].or(values[b.index()])?, values[mask.index()]?);
    (set & mask == mask).then_some(mask)
}

impl Draft {
    fn clear(&mut self) {
        self.steps.clear();
        self.values.clear();
        self.constants.clear();
        self.modes.clear();
        self.runs_into_system = false;
    }

    /// Works out what can be known of a template, given its fixed nodes. Gives where it goes.
    fn add(
        &mut self,
        (pc, form, length): (u64, Option<FormId>, u8),
        template: &Template,
        fixed: &[u64],
    ) -> Option<u64> {
        let (start, mut cells_read) = (self.values.len(), 0);
        self.values.extend(fixed[..template.fixed].iter().copied().map(Some));
        for &node in &template.nodes[template.fixed..] {
            let constant = |cell| self.constants.iter().find(|it| it.0 == cell).map(|it| it.1);
            self.values.push(match node {
                Node::Pc => Some(pc),
                Node::Cell(number) => {
                    let cell = fixed[number.index()];
                    cells_read |= 1u64.unbounded_shl(cell as u32);
                    constant(cell)
                }
                _ => node
                    .computed(|id| self.values[start + id.index()])
                    .or_else(|| absorbed(node, template, &self.values[start..])),
            });
        }
        let values = &self.values[start..];
        for &(number, value) in &template.writes {
            let cell = fixed[number.index()];
            let cells = cell..=cell + u64::from(template.node(value).is_wide());
            self.constants.retain(|it| !cells.contains(&it.0));
            self.constants.extend(values[value.index()].map(|value| (cell, value)));
        }
        self.steps.push(Drafted { pc, form, length, values: start..self.values.len(), cells_read });
        values[template.result.index()]
    }
}

impl Jit {
    /// The entry of the block for an ordinary instruction, with its units known to be good. `link`
    /// is made to lead there, or else the jump table.
    pub(super) fn entry(
        &mut self,
        memory: &Memory,
        pc: u64,
        length: u8,
        link: Option<LinkId>,
    ) -> Option<u32> {
        let page = self.mmu.code_page(memory, pc)?;
        let crosses = pc % PAGE_SIZE + u64::from(length) > PAGE_SIZE;
        let second_page =
            if crosses { Some(self.mmu.code_page(memory, pc + PAGE_SIZE)?) } else { None };
        self.bury_dead_blocks();
        let code = self.code.as_ref()?;
        let link = link.filter(|&link| !code.is_dead(code[link].from));
        let (is_careful, after) = match link.map(|link| (code[link].wanted, code[link].from)) {
            Some((Wanted::NextVariant, from)) => (code[from].origin.is_careful, Some(from)),
            Some((Wanted::Careful, _)) => (true, None),
            _ => (false, None),
        };
        let (view, premises) = (self.mmu.view(), &self.forms.premises);
        let serves = |&id: &BlockId| {
            let origin = &code[id].origin;
            (origin.page, origin.second_page, origin.is_careful) == (page, second_page, is_careful)
                && after.is_none_or(|after| id.0 > after.0)
                && view.admits(origin.premise, premises)
        };
        let found = code.blocks_at(pc).find(serves);
        let id = match found {
            Some(id) => id,
            None if after.is_some() && code.blocks_at(pc).count() > MOST_VARIANTS => return None,
            None => self.compile(memory, pc, (page, second_page), is_careful, link)?,
        };
        let code = self.code.as_mut()?;
        code[id].units.iter().for_each(|unit| self.mmu.view().frame.set_unit(unit.0, true));
        if let Some(link) = link {
            code.connect(link, id, &self.forms.premises);
        } else {
            let entry = code.checked_entry(id);
            code.native.note_jump(pc, entry);
        }
        Some(code[id].inner)
    }

    pub(super) fn bury_dead_blocks(&mut self) {
        for id in self.mmu.code.dead.drain(..) {
            self.code.iter_mut().for_each(|code| code.kill(id));
        }
    }

    /// Reads instructions into the draft. Gives their premise, and how many bytes they take.
    fn read_block(&mut self, start: u64, bytes: &[u8]) -> Option<(PremiseId, usize)> {
        let (mut used, mut premise, mut count) = (0, None, 0);
        while count < MOST_INSTRUCTIONS && self.draft.values.len() < MOST_NODES {
            let pc = start.wrapping_add(used as u64);
            let Some((id, Fetched { length, .. })) = self.decode(pc, &bytes[used..]) else { break };
            let form = &self.forms[id];
            let (Kind::Ordinary { premise: own, writes }, Some(template)) =
                (form.kind, &form.template)
            else {
                self.draft.runs_into_system = true;
                break;
            };
            let is_watched =
                self.writes_watched_cell(template) || writes != Writes::Slots && self.watches_csrs;
            if is_watched || !self.mmu.view().admits(own, &self.forms.premises) {
                break;
            }
            if let Some(unless) = self.breakpoints.get(&pc) {
                let mut fixed = vec![0; unless.fixed];
                unless.fix(0, &mut fixed);
                self.draft.add((pc, None, 0), unless, &fixed);
            }
            let template = form.for_compiler(&mut self.values)?;
            let next = self.draft.add((pc, Some(id), length), template, &self.values);
            form.modes.iter().for_each(|mode| mode.add_to(&mut self.draft.modes));
            premise = Some(self.forms.premises.union(premise.unwrap_or(own), own));
            (used, count) = (used + usize::from(length), count + 1);
            self.draft.changes_control = writes == Writes::Control;
            let following = pc.checked_add(length.into());
            let ends_line = pc % LINE_BYTES + u64::from(length) >= LINE_BYTES;
            if ends_line && count > MOST_INSTRUCTIONS / 2
                || writes != Writes::Slots
                || next != following
                || following.map(page_of) != Some(page_of(start))
            {
                break;
            }
        }
        Some((premise?, used))
    }

    /// Tells the pins which cells the block at an address uses.
    pub(super) fn sample(&mut self, memory: &Memory, pc: u64) {
        let mut bytes = [0; MOST_INSTRUCTIONS * LONGEST_INSTRUCTION];
        let length = self.mmu.read_code(memory, pc, &mut bytes);
        self.draft.clear();
        self.read_block(pc, &bytes[..length]);
        let Draft { steps, values, .. } = &self.draft;
        let uses = steps.iter().flat_map(|step| {
            let writes = step
                .form
                .and_then(|id| self.forms[id].compiled())
                .into_iter()
                .flat_map(|it| &it.writes);
            let written = writes
                .filter_map(|write| Some(values[step.values.start + write.0.index()]? as usize));
            written.chain((0..64).filter(|cell| step.cells_read >> cell & 1 == 1))
        });
        self.pins.sample(uses, steps.len());
    }

    fn compile(
        &mut self,
        memory: &Memory,
        pc: u64,
        (page, second_page): (PageId, Option<PageId>),
        is_careful: bool,
        link: Option<LinkId>,
    ) -> Option<BlockId> {
        let (started, traced) = (Instant::now(), self.forms.time);
        let mut bytes = [0; MOST_INSTRUCTIONS * LONGEST_INSTRUCTION];
        let length = match second_page {
            Some(_) => self.fetch(memory, pc, &mut bytes[..LONGEST_INSTRUCTION]),
            None => self.mmu.read_code(memory, pc, &mut bytes),
        };
        self.draft.clear();
        let (own, used) = self.read_block(pc, &bytes[..length])?;
        // Blocks that share a premise jump to one another with no test.
        let neighbour = self.mmu.code[page].units.last().map(|unit| unit.0);
        let neighbour = neighbour.filter(|&it| self.mmu.view().admits(it, &self.forms.premises));
        let premise = self.forms.premises.union(neighbour.unwrap_or(own), own);

        // Relying on that instruction too saves fetching it each time.
        let following =
            bytes[..length][used..].first_chunk().copied().filter(|_| self.draft.runs_into_system);
        let used = used + following.map_or(0, |it: [u8; LONGEST_INSTRUCTION]| it.len());
        let code = self.code.as_mut()?;
        let (id, mut units) = (code.next_id(), SmallVec::<[_; 2]>::new());
        let (head, tail) = bytes[..used].split_at(used.min(PAGE_BYTES - (pc % PAGE_SIZE) as usize));
        for (page, address, bytes) in [(Some(page), pc, head), (second_page, 0, tail)] {
            page.inspect(|&page| self.mmu.rely_on_code(page, id, address, bytes));
            units.extend(page.map(|page| self.mmu.code.unit(page, premise)));
        }
        let Draft { steps, values, modes, changes_control, .. } = &self.draft;
        let step = |&Drafted { pc, form, length, values: ref part, cells_read }| {
            let template =
                form.map_or(self.breakpoints.get(&pc), |id| self.forms[id].compiled())?;
            Some(Step { pc, length, template, values: &values[part.clone()], cells_read })
        };
        let steps: SmallVec<[Step; 16]> = steps.iter().map(step).collect::<Option<_>>()?;
        let plan = Plan {
            id,
            steps: &steps,
            modes,
            units: &units,
            is_careful,
            changes_control: *changes_control,
        };
        let origin = Origin { pc, page, second_page, premise, is_careful };
        self.statistics.code_bytes += u64::from(code.add(origin, plan, link, &self.forms.premises));
        following.into_iter().for_each(|instruction| code.note_following(instruction));
        self.statistics.blocks += 1;
        self.statistics.compile_time += started.elapsed().saturating_sub(self.forms.time - traced);
        Some(id)
    }
}
