//! A block as the interpreter runs it: a flat list of steps over the cells of the frame, with all
//! that depends only on the pc worked out. Most instructions are one step.

use super::blocks::Instruction;
use super::frame::cell;
use super::template::{Binary, Class, Id, Node, Place, Template, Unary};
use smallvec::{SmallVec, smallvec};
use strata_float::Operation;

const ZERO: u16 = cell::ZERO as u16;

#[derive(Clone, Copy)]
pub enum Action {
    /// Of `a`, and of `b` plus the constant.
    Binary(Binary),
    Unary(Unary),
    /// `a` if the cell that the constant names is not zero, else `b`.
    Select,
    /// At `a` plus the constant.
    Load(u8, Class),
    /// Of `b`, at `a` plus the constant.
    Store(u8, Class),
    /// Fails if `a` is zero.
    Require,
    /// The call that the constant numbers. Its flags go to `b`.
    Float,
}

#[derive(Clone, Copy)]
pub struct Step {
    pub action: Action,
    pub to: u16,
    pub a: u16,
    pub b: u16,
    pub constant: u64,
}

/// A cell plus a constant.
#[derive(Clone, Copy, PartialEq)]
pub struct Operand(pub u16, pub u64);

#[derive(Clone, Copy)]
pub enum Next {
    Jump(Operand),
    /// To the first address if the cell is not zero, else to the second.
    Branch(u16, u64, u64),
}

/// The steps of an instruction that can fail come before any that has an effect.
pub struct Routine {
    pub steps: Vec<Step>,
    /// For each instruction, where its steps end.
    pub ends: Vec<u32>,
    /// Each with the cells of its rounding mode and operands.
    pub floats: Vec<(Operation, [u16; 4])>,
    pub next: Next,
}

impl Routine {
    pub fn new(instructions: &[Instruction]) -> Self {
        let next = Next::Jump(Operand(ZERO, 0));
        let mut routine = Self { steps: Vec::new(), ends: Vec::new(), floats: Vec::new(), next };
        for Instruction { pc, template } in instructions {
            let (pc, operands) = (*pc, smallvec![None; template.nodes.len()]);
            let free = cell::TEMPORARIES as u16;
            Writer { routine: &mut routine, template, pc, operands, free }.instruction();
            routine.ends.push(routine.steps.len() as u32);
        }
        routine.steps.shrink_to_fit();
        routine
    }
}

struct Writer<'a> {
    routine: &'a mut Routine,
    template: &'a Template,
    pc: u64,
    operands: SmallVec<[Option<Operand>; 16]>,
    /// The next temporary. None is written twice in an instruction.
    free: u16,
}

impl Writer<'_> {
    fn instruction(&mut self) {
        let (template, first) = (self.template, self.routine.steps.len());
        for id in template.ids().filter(|&id| matches!(template.node(id), Node::Load(_))) {
            self.operand(id);
        }
        if self.operand(template.guard) != Operand(ZERO, 1) {
            let guard = self.cell(template.guard);
            self.step(Action::Require, guard, ZERO, 0);
        }
        self.routine.next = self.next();
        let store = template.store.map(|(place, value)| (place, self.cell(value)));
        let mut writes: SmallVec<[_; 2]> =
            template.writes.iter().map(|&(slot, value)| (slot, self.operand(value))).collect();
        if let Some((Place { address, size, class, .. }, value)) = store {
            let Operand(base, offset) = self.operand(address);
            self.step(Action::Store(size, class), base, value, offset);
        }
        // Writes are simultaneous.
        for (_, value) in writes.iter_mut().skip(1) {
            *value = self.apart_from_registers(*value);
        }
        let (Next::Jump(Operand(needed, _)) | Next::Branch(needed, ..)) = self.routine.next;
        if let [(slot, Operand(value, 0))] = *writes
            && value != needed
            && let Some(last) = self.routine.steps[first..].last_mut().filter(|it| it.to == value)
        {
            last.to = slot;
            return;
        }
        for (to, Operand(b, constant)) in writes {
            let action = Action::Binary(Binary::Add);
            self.routine.steps.push(Step { action, to, a: ZERO, b, constant });
        }
    }

    fn next(&mut self) -> Next {
        if let Node::Select(condition, taken, otherwise) = self.template.node(self.template.next_pc)
            && let [Operand(ZERO, taken), Operand(ZERO, otherwise)] =
                [taken, otherwise].map(|id| self.operand(id))
        {
            let condition = Operand(self.cell(condition), 0);
            return Next::Branch(self.apart_from_registers(condition).0, taken, otherwise);
        }
        let target = self.operand(self.template.next_pc);
        Next::Jump(self.apart_from_registers(target))
    }

    /// The same value, where no write to a register can change it.
    fn apart_from_registers(&mut self, operand: Operand) -> Operand {
        if usize::from(operand.0) < cell::MOST_REGISTERS { self.copy(operand) } else { operand }
    }

    fn copy(&mut self, Operand(cell, constant): Operand) -> Operand {
        self.step(Action::Binary(Binary::Add), ZERO, cell, constant)
    }

    fn temporary(&mut self) -> u16 {
        self.free += 1;
        self.free - 1
    }

    fn step(&mut self, action: Action, a: u16, b: u16, constant: u64) -> Operand {
        let to = self.temporary();
        self.routine.steps.push(Step { action, to, a, b, constant });
        Operand(to, 0)
    }

    fn cell(&mut self, id: Id) -> u16 {
        let operand = self.operand(id);
        let operand = if operand.1 == 0 { operand } else { self.copy(operand) };
        self.operands[id.index()] = Some(operand);
        operand.0
    }

    fn operand(&mut self, id: Id) -> Operand {
        let operand =
            self.operands[id.index()].unwrap_or_else(|| self.node(self.template.node(id)));
        *self.operands[id.index()].insert(operand)
    }

    fn node(&mut self, node: Node) -> Operand {
        match node {
            Node::Constant(value) => Operand(ZERO, value),
            Node::Pc => Operand(ZERO, self.pc),
            Node::Register(slot) => Operand(slot, 0),
            Node::Load(Place { address, size, class, .. }) => {
                let Operand(base, offset) = self.operand(address);
                self.step(Action::Load(size, class), base, ZERO, offset)
            }
            Node::Unary(op, a) => {
                let a = self.cell(a);
                self.step(Action::Unary(op), a, ZERO, 0)
            }
            Node::Binary(op, a, b) => match (op, self.operand(a), self.operand(b)) {
                (_, Operand(ZERO, a), Operand(ZERO, b)) => Operand(ZERO, op.apply(a, b)),
                (Binary::Add, Operand(base, a), Operand(ZERO, b)) => {
                    Operand(base, a.wrapping_add(b))
                }
                (_, _, Operand(b, constant)) => {
                    let a = self.cell(a);
                    self.step(Action::Binary(op), a, b, constant)
                }
            },
            Node::Select(condition, a, b) => {
                let [condition, a, b] = [condition, a, b].map(|id| self.cell(id));
                self.step(Action::Select, a, b, condition.into())
            }
            Node::Float(call) => {
                let [a, b, c] = call.operands;
                let cells = [call.rounding, a, b, c].map(|id| self.cell(id));
                self.routine.floats.push((call.operation, cells));
                let flags = self.temporary();
                self.step(Action::Float, ZERO, flags, self.routine.floats.len() as u64 - 1)
            }
            // A call's flags are in the cell before its result.
            Node::Flags(float) => Operand(self.cell(float) - 1, 0),
        }
    }
}
