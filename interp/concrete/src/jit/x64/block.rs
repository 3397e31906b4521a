//! One block: its entry, each of its instructions, and the way on from the last.

use super::assembler::Width::Full;
use super::assembler::*;
use super::float::Copies;
use super::homes::Spares;
use super::idioms::Idioms;
use super::spans::Spans;
use super::thunks::{PINS, Thunks, look_up};
use super::values::{Operand, small};
use crate::jit::code::{Exit, LinkId, Reason, Tables, Wanted};
use crate::jit::frame::cell;
use crate::jit::memory::{BlockId, Unit};
use crate::jit::template::{Accrual, Binary, Id, LaneOp, Node, Template, Unary};
use strata_isa::trace::Assumption;
use strata_isa::{Model, SlotKind, abi};

/// A value that is not read within so many steps has had time to reach the frame.
const LOOK_AHEAD: usize = 8;

/// An instruction, or the test of a breakpoint before one.
#[derive(Clone, Copy)]
pub struct Step<'a> {
    pub pc: u64,
    /// 0 for a breakpoint's.
    pub length: u8,
    pub template: &'a Template,
    /// The value of each node, where that is the same whenever the block runs.
    pub values: &'a [Option<u64>],
    /// A bit for each of the first 64 cells that it reads.
    pub cells_read: u64,
}

impl Step<'_> {
    #[inline]
    pub fn known(&self, id: Id) -> Option<u64> {
        self.values[id.index()]
    }

    pub fn cell(&self, number: Id) -> usize {
        self.known(number).expect("a cell's number is fixed") as usize
    }

    pub fn reads(&self, cell: usize) -> bool {
        cell >= 64 || self.cells_read >> cell & 1 == 1
    }

    /// Each cell and its value, but for the flags that a float operation sees to itself.
    fn own_writes(self) -> impl Iterator<Item = (usize, Id)> + Clone {
        let is_skipped = move |number| self.template.accrual == Accrual::Plain { write: number };
        let writes =
            self.template.writes.iter().enumerate().filter(move |(number, _)| !is_skipped(*number));
        writes.map(move |(_, &(cell, value))| (self.cell(cell), value))
    }

    pub fn writes(&self, cell: usize) -> bool {
        self.template.writes.iter().any(|write| self.cell(write.0) == cell)
    }

    /// The operand that a node equals, if this instruction's word makes the node idle.
    #[inline]
    pub fn idle(&self, id: Id) -> Option<Id> {
        use Binary::*;
        let known = |id| self.known(id);
        match self.template.node(id) {
            _ if known(id).is_some() => None,
            Node::Select(condition, a, b) => Some(if known(condition)? == 0 { b } else { a }),
            Node::Binary(Add | Sub | Or | Xor | Shl | LShr | AShr, a, b) if known(b) == Some(0) => {
                Some(a)
            }
            Node::Binary(Add | Or | Xor, a, b) if known(a) == Some(0) => Some(b),
            Node::Unary(Unary::SignExtend(32), a) if self.is_under_31_bits(a) => Some(a),
            _ => None,
        }
    }

    fn is_under_31_bits(&self, id: Id) -> bool {
        let Node::Binary(Binary::LShr, half, by) = self.template.node(self.essence(id)) else {
            return false;
        };
        let is_half = matches!(self.template.node(half),
            Node::Binary(Binary::And, _, mask) if self.known(mask) == Some(u32::MAX.into()));
        is_half && self.known(by).is_some_and(|by| by % 64 > 0)
    }

    /// Passes over idle nodes.
    pub fn essence(&self, id: Id) -> Id {
        self.idle(id).map_or(id, |operand| self.essence(operand))
    }
}

pub struct Plan<'a> {
    pub id: BlockId,
    /// The last is an instruction, and only that can go anywhere but on.
    pub steps: &'a [Step<'a>],
    pub modes: &'a [Assumption],
    /// What the entry tests first, if it is to.
    pub units: &'a [Unit],
    /// Whether each access has a look at the TLB to itself.
    pub is_careful: bool,
    /// Whether the last step does, so that the dispatcher must look before any more is run.
    pub changes_control: bool,
}

pub struct Written {
    /// Past the test of the units.
    pub inner: u32,
    /// The jump that the block ends with, if it does, and a branch just before it.
    pub last_jump: Option<(LinkId, Option<LinkId>)>,
}

/// Writes blocks, a usual and a rare part of each.
pub struct Writer {
    pub hot: Assembler,
    pub cold: Assembler,
    spans: Spans,
    idioms: Idioms,
    placed: Vec<bool>,
    pins: [Option<Reg>; 64],
    float_flags: Option<u16>,
    /// The cell that a call leaves its return address in.
    link: Option<u16>,
    /// A bit for the cell of each integer register.
    integers: u64,
    xlen: u32,
    thunks: Thunks,
}

pub struct Emitter<'a> {
    pub hot: &'a mut Assembler,
    pub cold: &'a mut Assembler,
    pub tables: &'a mut Tables,
    pub spans: &'a mut Spans,
    pub thunks: &'a Thunks,
    pub pins: &'a [Option<Reg>; 64],
    pub spares: Spares,
    /// A bit for each integer register that a later step reads.
    pub read_later: u64,
    pub float_flags: Option<Rm>,
    link: Option<u16>,
    block: BlockId,
    pub step: Step<'a>,
    /// Whether each node of the step has been computed into the frame.
    pub placed: &'a mut Vec<bool>,
    /// The ticks that have been paid for and are not done, if the step is not.
    pub refund: u8,
    pub span_in_rdx: Option<usize>,
    /// Whether the host addresses of some of the step's stores have been worked out.
    pub holds_stores: bool,
    pub copies: Copies,
}

impl Writer {
    pub fn new(model: &Model, pinned: &[u16], thunks: Thunks) -> Self {
        let [float_flags, link] =
            ["fflags", abi::name::RA].map(|name| model.slot(name).map(|slot| slot.0));
        let integers = model.slots().iter().filter(|it| matches!(it.kind, SlotKind::Integer(_)));
        let integers = integers.fold(0, |all, it| all | 1u64.unbounded_shl(it.slot.0.into()));
        let xlen = model.xlen();
        let (hot, cold, spans, idioms, placed) = Default::default();
        let pins = std::array::from_fn(|cell| {
            Some(PINS[pinned.iter().position(|&it| usize::from(it) == cell)?])
        });
        Self { hot, cold, spans, idioms, placed, pins, float_flags, link, integers, xlen, thunks }
    }

    pub fn write(&mut self, plan: &Plan, tables: &mut Tables) -> Written {
        let Self { hot, cold, spans, idioms, placed, pins, link, thunks, .. } = self;
        spans.plan(plan.steps, self.xlen, plan.is_careful);
        idioms.plan(&plan.steps[..plan.steps.len() - usize::from(plan.changes_control)]);
        let (block, step, link) = (plan.id, plan.steps[0], *link);
        let float_flags = self.float_flags.map(|cell| in_frame(cell.into()));
        let (refund, span_in_rdx, holds_stores, copies, spares, read_later) = Default::default();
        let mut emitter = Emitter {
            hot,
            cold,
            tables,
            spans,
            thunks,
            pins,
            float_flags,
            link,
            block,
            step,
            placed,
            refund,
            span_in_rdx,
            holds_stores,
            copies,
            spares,
            read_later,
        };
        let inner = emitter.entry(plan);
        let mut last_jump = None;
        for (number, &step) in plan.steps.iter().enumerate() {
            emitter.step = step;
            let later = &plan.steps[number + 1..];
            emitter.read_later =
                later.iter().take(LOOK_AHEAD).fold(0, |all, it| all | it.cells_read)
                    & self.integers;
            emitter.placed.clear();
            emitter.placed.resize(step.template.nodes.len(), false);
            last_jump = match idioms.found.get(number).copied().flatten() {
                Some(idiom) => {
                    emitter.idiom(idiom);
                    later.is_empty().then(|| emitter.way_on()).flatten()
                }
                None if later.is_empty() && plan.changes_control => {
                    emitter.change_of_control();
                    None
                }
                None => emitter.instruction(later.is_empty()),
            };
            emitter.refund -= u8::from(step.length > 0);
        }
        Written { inner, last_jump }
    }

    /// Writes, among the rare code, an entry that tests the units of a block that has none such.
    pub fn write_entry(
        &mut self,
        (block, pc): (BlockId, u64),
        units: &[Unit],
        inner: u32,
        tables: &mut Tables,
    ) -> u32 {
        let doubted = leave(
            &mut self.cold,
            tables,
            &self.thunks,
            Exit { pc, refund: 0, reason: Reason::Doubted(block) },
        );
        let entry = self.cold.here();
        test_units(&mut self.cold, units, doubted);
        self.cold.jump(inner);
        entry
    }
}

/// Writes a stub that leaves compiled code, and gives its place.
fn leave(cold: &mut Assembler, tables: &mut Tables, thunks: &Thunks, exit: Exit) -> u32 {
    let stub = cold.here();
    cold.constant(RCX, tables.exits.len() as u64);
    cold.jump(thunks.leave);
    tables.exits.push(exit);
    stub
}

fn test_units(code: &mut Assembler, units: &[Unit], doubted: u32) {
    for unit in units {
        code.test_bits(at(FRAME, 8 * (cell::UNITS - FRAME_BIAS) as i32 + unit.0 as i32), 1);
        code.jump_if(Condition::EQUAL, doubted);
    }
}

impl Emitter<'_> {
    fn leave(&mut self, reason: Reason) -> u32 {
        leave(
            self.cold,
            self.tables,
            self.thunks,
            Exit { pc: self.step.pc, refund: self.refund, reason },
        )
    }

    /// A stub that leaves the step to the interpreter.
    pub fn decline(&mut self) -> u32 {
        self.leave(Reason::Declined)
    }

    /// For the jump that ends at `end`, which must lead to where the rare code now ends.
    pub fn link_to(&mut self, end: u32, pc: u64, wanted: Wanted) -> LinkId {
        let link = self.tables.add_link(self.block, end, self.cold.here(), wanted);
        leave(
            self.cold,
            self.tables,
            self.thunks,
            Exit { pc, refund: 0, reason: Reason::Unlinked(link) },
        );
        link
    }

    fn jump_to(&mut self, condition: Option<Condition>, pc: u64, wanted: Wanted) -> LinkId {
        match condition {
            Some(condition) => self.hot.jump_if(condition, self.cold.here()),
            None => self.hot.jump(self.cold.here()),
        }
        self.link_to(self.hot.here(), pc, wanted)
    }

    fn entry(&mut self, plan: &Plan) -> u32 {
        if !plan.units.is_empty() {
            let doubted = self.leave(Reason::Doubted(plan.id));
            test_units(self.hot, plan.units, doubted);
        }
        let inner = self.hot.here();
        for mode in plan.modes {
            let mut place = in_frame(mode.cell.into());
            if mode.mask != u64::MAX {
                self.hot.constant(RCX, mode.mask);
                self.hot.alu(Full, Alu::And, RCX, place);
                place = RCX.into();
            }
            if let Some(value) = small(mode.value) {
                self.hot.alu_constant(Full, Alu::Compare, place, value);
            } else {
                self.hot.constant(RAX, mode.value);
                self.hot.alu_into(Alu::Compare, place, RAX);
            }
            self.jump_to(Some(Condition::UNEQUAL), self.step.pc, Wanted::NextVariant);
        }
        self.refund = plan.steps.iter().filter(|step| step.length > 0).count() as u8;
        self.hot.alu_constant(Full, Alu::Sub, FUEL, TICK * i32::from(self.refund));
        let exhausted = self.leave(Reason::OutOfFuel);
        self.hot.jump_if(Condition::LESS, exhausted);
        inner
    }

    fn instruction(&mut self, is_last: bool) -> Option<(LinkId, Option<LinkId>)> {
        let (step, template) = (self.step, self.step.template);
        let writes = step.own_writes();
        if !self.is_plain_branch() && !self.plain_load() && !self.plain_float(writes.clone()) {
            self.all_but_writes();
            let is_simple = writes.clone().all(|(_, value)| step.known(value).is_some());
            let choice = self.branch().map(|branch| branch.0);
            if step.known(template.result).is_none() && choice.is_none() && is_simple {
                self.compute(template.result, RAX);
                writes.for_each(|(cell, value)| self.assign(cell, value));
                return self.jump_through_rax();
            } else if !template.writes.is_empty() {
                self.place(choice.unwrap_or(template.result));
            }
            if writes.clone().count() > 1 {
                writes.clone().for_each(|(_, value)| _ = self.place(value));
            }
            writes.for_each(|(cell, value)| self.assign(cell, value));
        }
        if is_last { self.way_on() } else { None }
    }

    fn all_but_writes(&mut self) {
        let (step, template) = (self.step, self.step.template);
        self.compute_apart();
        if step.known(template.guard) != Some(1) {
            let holds = self.condition(template.guard);
            let declined = self.decline();
            self.hot.jump_if(holds.negated(), declined);
        }
        self.stores();
    }

    fn change_of_control(&mut self) {
        let (writes, result) = (self.step.own_writes(), self.step.template.result);
        self.all_but_writes();
        writes
            .clone()
            .map(|(_, value)| value)
            .chain([result])
            .for_each(|value| _ = self.place(value));
        writes.for_each(|(cell, value)| self.assign(cell, value));
        self.compute(result, RAX);
        self.hot.jump(self.thunks.changed);
    }

    /// Whether the step only chooses where to go. Its condition may be apart for a guard that is known.
    fn is_plain_branch(&self) -> bool {
        let template = self.step.template;
        let mut apart = template.apart.iter().filter(|&&id| self.step.known(id).is_none());
        let is_comparison = |&id: &Id| matches!(template.node(id), Node::Binary(..));
        template.writes.is_empty()
            && template.stores.is_empty()
            && self.step.known(template.guard) == Some(1)
            && apart.next().is_none_or(is_comparison)
            && apart.next().is_none()
            && self.branch().is_some()
    }

    fn compute_apart(&mut self) {
        for &id in &self.step.template.apart {
            match self.step.template.node(id) {
                Node::Load(place) => self.load(id, place),
                Node::Physical(address) => self.physical(id, address),
                Node::Float(call) => self.float(id, call, None),
                Node::Lanes(op, operands) => self.lanes(id, op, operands),
                Node::Signs(lanes) => self.signs(id, lanes),
                _ => _ = self.settled(id),
            }
        }
        let template = self.step.template;
        if template
            .apart
            .iter()
            .any(|&id| matches!(template.node(id), Node::Lanes(LaneOp::Float(_), _)))
        {
            self.check_float_status();
        }
    }

    /// Does all of an instruction that only puts a float operation's result in a cell, and says
    /// whether it is one.
    fn plain_float(&mut self, mut writes: impl Iterator<Item = (usize, Id)>) -> bool {
        let template = self.step.template;
        let (Accrual::Plain { .. }, &[id], Some((cell, value)), None) =
            (template.accrual, &*template.apart, writes.next(), writes.next())
        else {
            return false;
        };
        let Node::Float(call) = template.node(id) else { return false };
        let is_plain = value == id && self.step.known(template.result).is_some();
        if is_plain {
            self.float(id, call, Some(self.home(cell)));
            self.forget_spare(cell);
        }
        is_plain
    }

    /// The condition, and where the step goes if that holds and if not.
    fn branch(&self) -> Option<(Id, u64, u64)> {
        let result = Some(self.step.template.result).filter(|&it| self.step.known(it).is_none())?;
        let Node::Select(condition, taken, otherwise) = self.step.template.node(result) else {
            return None;
        };
        Some((condition, self.step.known(taken)?, self.step.known(otherwise)?))
    }

    /// Whether the step leaves the next address in the link register.
    fn return_address(&self) -> Option<(Rm, u64)> {
        let (step, link) = (self.step, usize::from(self.link?));
        let following = step.pc.wrapping_add(step.length.into());
        let links = |&(cell, value): &(Id, Id)| {
            step.cell(cell) == link && step.known(value) == Some(following)
        };
        let jumps = step.known(step.template.result) != Some(following);
        (jumps && step.template.writes.iter().any(links)).then(|| (self.home(link), following))
    }

    fn way_on(&mut self) -> Option<(LinkId, Option<LinkId>)> {
        let result = self.step.template.result;
        if let Some((condition, taken, otherwise)) = self.branch() {
            let mut holds = self.condition(condition);
            // The way straight on comes last, where it may not need a jump.
            let mut ways = [taken, otherwise];
            if taken == self.step.pc.wrapping_add(self.step.length.into()) {
                (holds, ways) = (holds.negated(), [otherwise, taken]);
            }
            let branch = self.jump_to(Some(holds), ways[0], Wanted::Any);
            return Some((self.jump_to(None, ways[1], Wanted::Any), Some(branch)));
        }
        let Some(Operand::Known(mut target)) = self.operand(result) else {
            self.compute(result, RAX);
            return self.jump_through_rax();
        };
        if let Some((link, following)) = self.return_address() {
            self.hot.push(link);
            self.hot.call(self.cold.here());
            self.link_to(self.hot.here(), target, Wanted::Any);
            target = following;
        }
        Some((self.jump_to(None, target, Wanted::Any), None))
    }

    fn jump_through_rax(&mut self) -> Option<(LinkId, Option<LinkId>)> {
        let (step, link) = (self.step, self.link.map(usize::from));
        if let Some((link, following)) = self.return_address() {
            let entry = look_up(self.hot, self.thunks.not_found);
            self.hot.push(link);
            self.hot.call_through(entry);
            return Some((self.jump_to(None, following, Wanted::Any), None));
        }
        let reads_link =
            |node: &Node| matches!(*node, Node::Cell(number) if Some(step.cell(number)) == link);
        if step.template.writes.is_empty() && step.template.nodes.iter().any(reads_link) {
            self.hot.alu(Full, Alu::Compare, RAX, at(RSP, 8));
            self.hot.jump_if(Condition::UNEQUAL, self.thunks.look_up);
            self.hot.return_dropping(8);
        } else {
            let entry = look_up(self.hot, self.thunks.not_found);
            self.hot.jump_through(entry);
        }
        None
    }
}
