//! Computes a template's nodes.
//!
//! A tree is computed in `RAX`, with `RCX` for a branch of it and the frame for any more. `RDX` is
//! for what an instruction can take only in a register, and otherwise keeps the latest host address.

use super::assembler::Width::Full;
use super::assembler::*;
use super::block::Emitter;
use crate::jit::frame::cell;
use crate::jit::template::{Binary, Id, Node, Unary};

/// A value that is there to be used.
#[derive(Clone, Copy, PartialEq)]
pub enum Operand {
    Known(u64),
    At(Rm),
}

pub fn temporary(id: Id) -> Rm {
    in_frame(cell::TEMPORARIES + 2 * id.index())
}

pub fn flags_of(float: Id) -> Rm {
    in_frame(cell::TEMPORARIES + 2 * float.index() + 1)
}

pub fn small(value: u64) -> Option<i32> {
    i32::try_from(value as i64).ok()
}

fn commutes(op: Binary) -> bool {
    use Binary::*;
    matches!(op, Add | Mul | MulHighSigned | MulHighUnsigned | And | Or | Xor | Equal)
}

fn alu_of(op: Binary) -> Option<Alu> {
    Some(match op {
        Binary::Add => Alu::Add,
        Binary::Sub => Alu::Sub,
        Binary::And => Alu::And,
        Binary::Or => Alu::Or,
        Binary::Xor => Alu::Xor,
        _ => return None,
    })
}

/// Whether it needs no register but its result's, and `RDX`.
fn is_light(op: Binary) -> bool {
    use Binary::*;
    !matches!(op, MulHighSigned | MulHighUnsigned | UDiv | SDiv | URem | SRem)
}

impl Emitter<'_> {
    /// Passes over the nodes that this instruction's word makes idle.
    pub fn essence(&self, mut id: Id) -> Id {
        while !self.placed[id.index()]
            && let Some(operand) = self.step.idle(id)
        {
            id = operand;
        }
        id
    }

    pub fn operand(&self, id: Id) -> Option<Operand> {
        let id = self.essence(id);
        Some(match self.step.template.node(id) {
            _ if let Some(value) = self.step.known(id) => Operand::Known(value),
            _ if self.placed[id.index()] => Operand::At(temporary(id)),
            Node::Cell(number) => Operand::At(self.source_of(self.step.cell(number))),
            Node::Flags(first) | Node::Half(first, 1) => Operand::At(flags_of(first)),
            Node::Half(both, _) => Operand::At(temporary(both)),
            _ => return None,
        })
    }

    /// Computes the node into the frame, unless it is an operand already.
    pub fn settled(&mut self, id: Id) -> Operand {
        self.operand(id).unwrap_or_else(|| self.place(id))
    }

    /// The same, and no write to the hart can change it.
    pub fn place(&mut self, id: Id) -> Operand {
        let id = self.essence(id);
        if let Some(known) = self.step.known(id) {
            return Operand::Known(known);
        } else if !self.placed[id.index()] && self.step.template.node(id).is_wide() {
            self.copy_lanes(temporary(id), id);
            self.placed[id.index()] = true;
        } else if !self.placed[id.index()] {
            let reg = self.in_register(id);
            self.hot.store(temporary(id), reg);
            self.placed[id.index()] = true;
        }
        Operand::At(temporary(id))
    }

    /// `RAX`, unless the value is in a guest register's.
    pub fn in_register(&mut self, id: Id) -> Reg {
        if let Some(Operand::At(Rm::Reg(reg))) = self.operand(id) {
            return reg;
        }
        self.compute(id, RAX);
        RAX
    }

    /// Puts the operands of a binary node so that the second is the simpler, and is not `avoided`.
    fn ordered(&self, op: Binary, a: Id, b: Id, avoided: Reg) -> (Id, Id) {
        let rank = |id| match self.operand(id) {
            Some(Operand::Known(_)) => 0,
            Some(Operand::At(place)) if place != avoided.into() => 1,
            Some(_) => 2,
            None => 3,
        };
        if commutes(op) && rank(a) < rank(b) { (b, a) } else { (a, b) }
    }

    /// Whether the node can be computed in `to`, which it may read, with no other register but `RDX`.
    pub fn is_chain(&self, id: Id, to: Reg) -> bool {
        self.operand(id).is_some()
            || match self.step.template.node(self.essence(id)) {
                Node::Unary(_, a) => self.is_chain(a, to),
                Node::Binary(op, a, b) if is_light(op) => {
                    let (a, b) = self.ordered(op, a, b, to);
                    let is_safe = |it| it != Operand::At(to.into());
                    self.operand(b).is_some_and(is_safe) && self.is_chain(a, to)
                }
                _ => false,
            }
    }

    pub fn scratch(&mut self) -> Reg {
        self.span_in_rdx = None;
        RDX
    }

    pub fn fetch(&mut self, to: Reg, operand: Operand) {
        match operand {
            Operand::Known(value) => self.hot.constant(to, value),
            Operand::At(place) => self.hot.load(to, place),
        }
    }

    fn not_immediate(&mut self, operand: Operand) -> Rm {
        let Operand::At(place) = operand else {
            let scratch = self.scratch();
            self.fetch(scratch, operand);
            return scratch.into();
        };
        place
    }

    /// Where the node is, having been computed in `to` if it was nowhere.
    fn source(&mut self, id: Id, to: Reg) -> Rm {
        if let Some(Operand::At(place)) = self.operand(id) {
            return place;
        }
        self.compute(id, to);
        to.into()
    }

    /// Makes both ready: the first as a source, and the second as an operand that is not `to`.
    fn sources(&mut self, a: Id, b: Id, to: Reg) -> (Rm, Operand) {
        if self.operand(b).is_none() && self.is_chain(b, RCX) {
            let first = self.source(a, to);
            self.compute(b, RCX);
            return (first, Operand::At(RCX.into()));
        }
        let second = self.settled(b);
        (self.source(a, to), second)
    }

    /// `to` is `RAX`, unless the node [is a chain](Self::is_chain).
    pub fn compute(&mut self, id: Id, to: Reg) {
        if let Some(operand) = self.operand(id) {
            return self.fetch(to, operand);
        }
        match self.step.template.node(self.essence(id)) {
            Node::Unary(op, a) => {
                let from = self.source(a, to);
                self.unary(op, to, from);
            }
            Node::Binary(op @ (Binary::Equal | Binary::ULess | Binary::SLess), a, b) => {
                let condition = self.compare(op, a, b, to);
                self.hot.set_if(condition, to);
            }
            Node::Binary(op, a, b) => {
                let (a, b) = self.ordered(op, a, b, to);
                let (from, by) = self.sources(a, b, to);
                if is_light(op) { self.light(op, to, from, by) } else { self.heavy(op, from, by) }
            }
            Node::Select(condition, a, b) => {
                let (a, b) = (self.settled(a), self.settled(b));
                let condition = self.condition(condition);
                self.fetch(to, b);
                let a = self.not_immediate(a);
                self.hot.load_if(condition, to, a);
            }
            node => unreachable!("{node:?} is known, or is computed apart"),
        }
    }

    fn unary(&mut self, op: Unary, to: Reg, from: Rm) {
        match op {
            Unary::SignExtend(bits @ (8 | 16 | 32)) => self.hot.extend(to, from, bits / 8, true),
            Unary::SignExtend(bits) => {
                self.hot.load(to, from);
                self.hot.shift(Full, Shift::Left, to, 64 - bits);
                self.hot.shift(Full, Shift::RightSigned, to, 64 - bits);
            }
            Unary::CountOnes => self.hot.count_bits(0xb8, to, from),
            Unary::TrailingZeros => self.hot.count_bits(0xbc, to, from),
            Unary::LeadingZeros => self.hot.count_bits(0xbd, to, from),
        }
    }

    fn light(&mut self, op: Binary, to: Reg, from: Rm, by: Operand) {
        use Operand::{At, Known};
        let shift = match op {
            Binary::Shl => Some(Shift::Left),
            Binary::LShr => Some(Shift::Right),
            Binary::AShr => Some(Shift::RightSigned),
            _ => None,
        };
        match (op, from, by) {
            (Binary::Add, Rm::Reg(base), Known(value))
                if base != to
                    && let Some(offset) = small(value) =>
            {
                self.hot.address(to, at(base, offset));
            }
            (Binary::Add, Rm::Reg(base), At(Rm::Reg(index))) if base != to => {
                self.hot.address(to, Rm::Memory { base, index: Some((index, 0)), offset: 0 });
            }
            (Binary::And, _, Known(mask @ (0xff | 0xffff | 0xffff_ffff))) => {
                self.hot.extend(to, from, mask.count_ones() as u8 / 8, false);
            }
            (Binary::RotateRight, _, Known(by)) => {
                self.hot.rotate_right(Full, to, from, by as u8 % 64)
            }
            (Binary::RotateRight, ..) => unreachable!("a rotation is by a constant"),
            (_, _, Known(by)) if let Some(shift) = shift => {
                self.hot.load(to, from);
                self.hot.shift(Full, shift, to, by as u8 % 64);
            }
            (_, _, At(place)) if let Some(shift) = shift => {
                let count = if let Rm::Reg(reg) = place { reg } else { self.scratch() };
                self.hot.load(count, place);
                self.hot.shift_by(Full, shift, to, from, count);
            }
            (Binary::Mul, ..) => {
                self.hot.load(to, from);
                let by = self.not_immediate(by);
                self.hot.multiply(to, by);
            }
            _ => {
                self.hot.load(to, from);
                self.alu(alu_of(op).expect("the other operations are above"), to, by);
            }
        }
    }

    fn alu(&mut self, op: Alu, to: Reg, by: Operand) {
        match by {
            Operand::Known(value) if let Some(value) = small(value) => {
                self.hot.alu_constant(Full, op, to, value)
            }
            _ => {
                let by = self.not_immediate(by);
                self.hot.alu(Full, op, to, by);
            }
        }
    }

    /// Into `RAX`.
    fn heavy(&mut self, op: Binary, from: Rm, by: Operand) {
        use Binary::*;
        self.hot.load(RAX, from);
        let by = if let Operand::At(place) = by {
            place
        } else {
            self.fetch(RCX, by);
            RCX.into()
        };
        let (high, is_signed) = (self.scratch(), matches!(op, MulHighSigned | SDiv | SRem));
        match op {
            MulHighSigned | MulHighUnsigned => self.hot.multiply_wide(by, is_signed),
            _ => self.hot.divide(by, is_signed),
        }
        if !matches!(op, UDiv | SDiv) {
            self.hot.load(RAX, high);
        }
    }

    fn compare(&mut self, op: Binary, a: Id, b: Id, to: Reg) -> Condition {
        let (a, b) = self.ordered(op, a, b, to);
        let is_swapped = self.step.known(self.essence(a)).is_some() && self.operand(b).is_some();
        let (a, b) = if is_swapped { (b, a) } else { (a, b) };
        match self.sources(a, b, to) {
            (Rm::Reg(reg), Operand::Known(0)) => self.hot.test(reg),
            (from, Operand::Known(value)) if let Some(value) = small(value) => {
                self.hot.alu_constant(Full, Alu::Compare, from, value);
            }
            (Rm::Reg(reg), by) => self.alu(Alu::Compare, reg, by),
            (from, Operand::At(Rm::Reg(reg))) => self.hot.alu_into(Alu::Compare, from, reg),
            (from, by) => {
                self.hot.load(to, from);
                self.alu(Alu::Compare, to, by);
            }
        }
        match (op, is_swapped) {
            (Binary::Equal, _) => Condition::EQUAL,
            (Binary::ULess, false) => Condition::BELOW,
            (Binary::ULess, true) => Condition::ABOVE,
            (_, false) => Condition::LESS,
            (_, true) => Condition::GREATER,
        }
    }

    /// Sets the host's flags from a node that is 0 or 1, and says how they show that it is 1.
    pub fn condition(&mut self, id: Id) -> Condition {
        match (self.operand(id), self.step.template.node(self.essence(id))) {
            (Some(Operand::At(place)), _) => self.hot.alu_constant(Full, Alu::Compare, place, 0),
            (None, Node::Binary(Binary::Xor, a, b)) if self.step.known(b) == Some(1) => {
                return self.condition(a).negated();
            }
            (None, Node::Binary(op @ (Binary::Equal | Binary::ULess | Binary::SLess), a, b)) => {
                return self.compare(op, a, b, RAX);
            }
            _ => {
                self.compute(id, RAX);
                self.hot.test(RAX);
            }
        }
        Condition::UNEQUAL
    }

    /// The operation and operand, if the value is what `home` holds with one applied.
    fn update_of(&self, home: Rm, value: Id) -> Option<(Alu, Operand)> {
        let Node::Binary(op, a, b) = self.step.template.node(self.essence(value)) else {
            return None;
        };
        let is_plain = self.operand(value).is_none() && self.operand(a) == Some(Operand::At(home));
        alu_of(op).zip(self.operand(b)).filter(|_| is_plain)
    }

    /// Writes a cell of the hart. A value that is known leaves `RAX` alone.
    pub fn assign(&mut self, cell: usize, value: Id) {
        if self.step.template.node(value).is_wide() {
            return self.copy_lanes(in_frame(cell), value);
        }
        let (operand, home) = (self.operand(value), self.home(cell));
        let is_known = matches!(operand, Some(Operand::Known(_)));
        if let Some(to) = self.destination(cell).filter(|&to| !is_known || home == to.into()) {
            let made_in = if self.is_chain(value, to) { to } else { RAX };
            self.compute(value, made_in);
            self.hot.load(to, made_in);
            return self.write(cell, to);
        }
        match (home, operand) {
            (home, Some(Operand::Known(known))) => match small(known) {
                Some(known) => self.hot.store_constant(home, known, 8),
                None => {
                    self.hot.constant(RCX, known);
                    self.hot.store(home, RCX);
                }
            },
            (home, _) if let Some((op, by)) = self.update_of(home, value) => match by {
                Operand::At(Rm::Reg(reg)) => self.hot.alu_into(op, home, reg),
                Operand::Known(known) if let Some(known) = small(known) => {
                    self.hot.alu_constant(Full, op, home, known)
                }
                _ => {
                    self.fetch(RAX, by);
                    self.hot.alu_into(op, home, RAX);
                }
            },
            (home, _) => {
                let reg = self.in_register(value);
                self.hot.store(home, reg);
            }
        }
        self.forget(cell);
    }
}
