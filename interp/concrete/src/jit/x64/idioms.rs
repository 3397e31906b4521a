//! What a guest spells with several shifts and the host does at once: a zero extension, a rotation,
//! or a scaled index. They are recognised by what the steps compute, whatever their opcodes.

use super::assembler::Width::{Full, Half};
use super::assembler::*;
use super::block::{Emitter, Step};
use crate::jit::template::{Binary, Id, Node, Unary};

/// How many steps back the parts of an idiom may lie.
const REACH: usize = 6;

/// What is written in place of a step. The numbers of cells are those of its sources.
#[derive(Clone, Copy, PartialEq)]
pub enum Idiom {
    /// A later step overwrites its result, and nothing needs that before.
    Unneeded,
    /// The low bytes, extended and then shifted left, or right if the amount is negative.
    Extend {
        cell: usize,
        bytes: u8,
        is_signed: bool,
        left: i8,
    },
    /// A half is then extended by its sign.
    RotateRight {
        cell: usize,
        by: u8,
        width: Width,
    },
    Scale {
        base: usize,
        index: usize,
        shift: u8,
    },
}

/// A step that only gives one cell a value.
#[derive(Clone, Copy)]
struct Plain {
    to: usize,
    value: Value,
}

#[derive(Clone, Copy)]
enum Value {
    Known,
    /// By a constant. A half is then extended by its sign.
    Shifted {
        op: Binary,
        cell: usize,
        by: u8,
        width: Width,
    },
    OfCells(Binary, usize, usize),
    Other,
}

fn plain(step: &Step) -> Option<Plain> {
    let template = step.template;
    let (&[(to, value)], [], []) = (&*template.writes, &*template.apart, &*template.stores) else {
        return None;
    };
    (step.known(template.guard) == Some(1) && step.known(template.result).is_some())
        .then_some(())?;
    Some(Plain { to: step.cell(to), value: classify(step, value).unwrap_or(Value::Other) })
}

fn classify(step: &Step, value: Id) -> Option<Value> {
    if step.known(value).is_some() {
        return Some(Value::Known);
    }
    let node = |id| step.template.node(step.essence(id));
    // A later cell may be written as the second half of a wide value, which `Step::writes` does not see.
    let cell = |id| match node(id) {
        Node::Cell(number) => Some(step.cell(number)).filter(|&cell| cell < 64),
        _ => None,
    };
    let (width, whole) = match step.template.node(value) {
        Node::Unary(Unary::SignExtend(32), whole) => (Half, whole),
        _ => (Full, value),
    };
    let Node::Binary(op, a, b) = node(whole) else { return None };
    let Some(by) = step.known(b) else {
        return (width == Full).then_some(Value::OfCells(op, cell(a)?, cell(b)?));
    };
    let source = match (op, width, node(a)) {
        (Binary::Shl | Binary::LShr, Half, Node::Binary(Binary::And, source, mask))
            if step.known(mask) == Some(u32::MAX.into()) =>
        {
            source
        }
        (Binary::Shl, ..) | (Binary::LShr | Binary::AShr, Full, _) => a,
        _ => return None,
    };
    Some(Value::Shifted { op, cell: cell(source)?, by: by as u8 % 64, width })
}

#[derive(Default)]
pub struct Idioms {
    /// One for each step.
    pub found: Vec<Option<Idiom>>,
    plain: Vec<Option<Plain>>,
}

/// A shift that gave one of a step's operands.
#[derive(Clone, Copy)]
struct Part {
    step: usize,
    op: Binary,
    cell: usize,
    by: u8,
    width: Width,
}

impl Idioms {
    pub fn plan(&mut self, steps: &[Step]) {
        self.found.clear();
        self.plain.clear();
        for (number, step) in steps.iter().enumerate() {
            self.plain.push(plain(step));
            self.found.push(None);
            self.found[number] = self.idiom(&steps[..=number]);
        }
    }

    /// Of the last step.
    fn idiom(&mut self, steps: &[Step]) -> Option<Idiom> {
        use Binary::{AShr, Add, LShr, Or, Shl, Xor};
        let last = steps.len() - 1;
        match self.plain[last]?.value {
            Value::Known => {
                let before = last.checked_sub(1).filter(|&it| self.is_overwritten(steps, it))?;
                self.found[before] = Some(Idiom::Unneeded);
                None
            }
            Value::Shifted { op: op @ (LShr | AShr), cell, by, width: Full } => {
                let up = self.part(steps, cell)?;
                matches!((up.op, up.by, up.width), (Shl, 32 | 48 | 56, Full)).then_some(())?;
                let (bytes, left) = (8 - up.by / 8, up.by as i8 - by as i8);
                self.take(steps, &[up])?;
                Some(Idiom::Extend { cell: up.cell, bytes, is_signed: op == AShr, left })
            }
            Value::OfCells(Or | Xor, a, b) => {
                let (a, b) = (self.part(steps, a)?, self.part(steps, b)?);
                let (up, down) = if a.op == Shl { (a, b) } else { (b, a) };
                let bits = if up.width == Full { 64 } else { 32 };
                let is_rotation = (up.op, down.op, up.cell, up.width)
                    == (Shl, LShr, down.cell, down.width)
                    && up.by + down.by == bits
                    && up.by > 0
                    && down.by > 0;
                is_rotation.then(|| self.take(steps, &[up, down]))??;
                Some(Idiom::RotateRight { cell: up.cell, by: down.by, width: up.width })
            }
            Value::OfCells(Add, a, b) if a != b => {
                [(a, b), (b, a)].into_iter().find_map(|(base, scaled)| {
                    let up = self.part(steps, scaled)?;
                    matches!((up.op, up.by, up.width), (Shl, 1..=3, Full))
                        .then(|| self.take(steps, &[up]))??;
                    Some(Idiom::Scale { base, index: up.cell, shift: up.by })
                })
            }
            _ => None,
        }
    }

    /// The shift that last wrote a cell, before the last step.
    fn part(&self, steps: &[Step], cell: usize) -> Option<Part> {
        let mut earlier = (0..steps.len() - 1).rev().take(REACH);
        let step =
            earlier.find(|&it| steps[it].writes(cell)).filter(|&it| self.found[it].is_none())?;
        let Value::Shifted { op, cell, by, width } = self.plain[step]?.value else { return None };
        Some(Part { step, op, cell, by, width })
    }

    /// Whether only the last step can tell what an earlier one wrote.
    fn is_overwritten(&self, steps: &[Step], earlier: usize) -> bool {
        let last = steps.len() - 1;
        self.plain[earlier].zip(self.plain[last]).is_some_and(|(first, second)| {
            let is_blind = |it: usize| self.plain[it].is_some() && !steps[it].reads(first.to);
            first.to == second.to && (earlier + 1..last).all(is_blind)
        })
    }

    /// Drops the parts that are not needed, if their source then lasts until the last step.
    fn take(&mut self, steps: &[Step], parts: &[Part]) -> Option<()> {
        let is_dropped =
            |step| parts.iter().any(|it| it.step == step) && self.is_overwritten(steps, step);
        let (first, source) = (parts.iter().map(|it| it.step).min()?, parts[0].cell);
        (first..steps.len() - 1)
            .all(|it| !steps[it].writes(source) || is_dropped(it))
            .then_some(())?;
        if let Some(part) = parts.iter().find(|it| is_dropped(it.step)) {
            self.found[part.step] = Some(Idiom::Unneeded);
        }
        Some(())
    }
}

impl Emitter<'_> {
    pub fn idiom(&mut self, idiom: Idiom) {
        let written = self.step.cell(self.step.template.writes[0].0);
        let to = self.destination(written).unwrap_or(RAX);
        match idiom {
            Idiom::Unneeded => return,
            Idiom::Extend { cell, bytes, is_signed, left } => {
                self.hot.extend(to, self.source_of(cell), bytes, is_signed);
                let right = if is_signed { Shift::RightSigned } else { Shift::Right };
                if left != 0 {
                    self.hot.shift(
                        Full,
                        if left > 0 { Shift::Left } else { right },
                        to,
                        left.unsigned_abs(),
                    );
                }
            }
            Idiom::RotateRight { cell, by, width } => {
                self.hot.rotate_right(width, to, self.source_of(cell), by);
                if width == Half {
                    self.hot.extend(to, to, 4, true);
                }
            }
            Idiom::Scale { base, index, shift } => {
                let [base, index] =
                    [(base, RAX), (index, RCX)].map(|(cell, spare)| match self.source_of(cell) {
                        Rm::Reg(reg) => reg,
                        place => {
                            self.hot.load(spare, place);
                            spare
                        }
                    });
                self.hot.address(to, Rm::Memory { base, index: Some((index, shift)), offset: 0 });
            }
        }
        self.write(written, to);
    }
}
