//! Runs instructions on terms, forwards only. Paths that meet are merged, so code without a loop
//! takes one pass however many paths it has.

use super::syntax::{Function, Instruction, Operand, Operator, Tag};
use std::collections::BTreeMap;
use strata_term::Term;

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) struct Value {
    pub tag: Term,
    /// Zero unless it is an integer.
    pub bits: Term,
}

#[derive(Clone)]
pub(super) struct State {
    /// When a run is in this state.
    pub guard: Term,
    pub registers: Vec<Value>,
}

/// When a run has ended in each way. No two of these hold together.
#[derive(Clone, Copy)]
pub(super) struct Ends {
    pub returns: Term,
    pub result: Term,
    pub faults: Term,
    pub diverges: Term,
}

/// A function with a term for each input and each hole.
#[derive(Clone, Copy)]
pub(super) struct Call<'a> {
    pub function: &'a Function,
    pub inputs: [Term; 3],
    pub holes: [Term; 3],
}

/// States by the instruction that they stand before.
#[derive(Default)]
pub(super) struct Frontier(pub BTreeMap<usize, State>);

impl Tag {
    pub fn term(self) -> Term {
        Term::constant(32, self.0.into())
    }
}

impl Value {
    pub fn integer(bits: Term) -> Self {
        Self { tag: Tag::INTEGER.term(), bits }
    }

    pub fn tagged(tag: Tag, width: u32) -> Self {
        Self { tag: tag.term(), bits: Term::zero(width) }
    }

    pub fn equal(self, other: Self) -> Term {
        self.tag.equal(other.tag).and(self.bits.equal(other.bits))
    }
}

impl Ends {
    pub fn none(width: u32) -> Self {
        Self {
            returns: Term::FALSE,
            result: Term::zero(width),
            faults: Term::FALSE,
            diverges: Term::FALSE,
        }
    }

    pub fn any(&self) -> Term {
        self.returns.or(self.faults).or(self.diverges)
    }

    pub fn agree(&self, other: &Self) -> Term {
        let same_result = self.returns.and(other.returns).and(self.result.equal(other.result));
        same_result.or(self.faults.and(other.faults)).or(self.diverges.and(other.diverges))
    }
}

impl State {
    /// Takes out the runs for which `condition` holds, and gives their guard.
    pub fn split_off(&mut self, condition: Term) -> Term {
        let taken = self.guard.and(condition);
        self.guard = self.guard.and(condition.not());
        taken
    }
}

impl Frontier {
    pub fn add(&mut self, pc: usize, mut state: State) {
        if state.guard == Term::FALSE {
            return;
        }
        if let Some(other) = self.0.remove(&pc) {
            for (own, other) in state.registers.iter_mut().zip(other.registers) {
                own.tag = state.guard.select(own.tag, other.tag);
                own.bits = state.guard.select(own.bits, other.bits);
            }
            state.guard = state.guard.or(other.guard);
        }
        self.0.insert(pc, state);
    }
}

impl Call<'_> {
    pub fn width(&self) -> u32 {
        self.inputs[0].width()
    }

    /// Runs from `first` until each run has ended, passed `last` or jumped back. Gives those that
    /// go on, each with the instruction that it comes from and the one that it goes to.
    pub fn pass(
        &self,
        first: usize,
        last: usize,
        state: State,
        ends: &mut Ends,
    ) -> Vec<(usize, usize, State)> {
        let (mut ahead, mut onwards) = (Frontier::default(), Vec::new());
        ahead.add(first, state);
        while let Some((pc, state)) = ahead.0.pop_first() {
            for (to, state) in self.step(pc, state, ends) {
                if pc < to && to <= last {
                    ahead.add(to, state)
                } else {
                    onwards.push((pc, to, state))
                }
            }
        }
        onwards
    }

    fn step(&self, pc: usize, mut state: State, ends: &mut Ends) -> Vec<(usize, State)> {
        let (instruction, width) = (&self.function.code[pc], self.width());
        let faults = self.faults(instruction, &state.registers);
        ends.faults = ends.faults.or(state.split_off(faults));
        let mut ways = Vec::new();
        match *instruction {
            Instruction::Return(from) => {
                let bits = state.registers[from].bits;
                ends.result = if ends.returns == Term::FALSE {
                    bits
                } else {
                    state.guard.select(bits, ends.result)
                };
                ends.returns = ends.returns.or(state.guard);
            }
            Instruction::Jump(target) => ways.push((target, state)),
            Instruction::IfZero(from, target) => {
                let guard =
                    state.split_off(state.registers[from].equal(Value::integer(Term::zero(width))));
                ways.extend([(target, State { guard, ..state.clone() }), (Some(pc + 1), state)]);
            }
            _ => {
                let to = instruction.writes().expect("the other instructions set a register");
                state.registers[to] = self.value(instruction, &state.registers);
                ways.push((Some(pc + 1), state));
            }
        }
        let stays_inside = |(to, state): (Option<usize>, State)| {
            let to = to.filter(|&to| to < self.function.code.len());
            if to.is_none() {
                ends.faults = ends.faults.or(state.guard);
            }
            Some((to?, state))
        };
        ways.into_iter().filter_map(stays_inside).collect()
    }

    fn faults(&self, instruction: &Instruction, held: &[Value]) -> Term {
        let is_unfit = |&register: &usize| match instruction.needs_integers() {
            true => held[register].tag.not_equal(Tag::INTEGER.term()),
            false => held[register].tag.equal(Tag::UNSET.term()),
        };
        let unfit = Term::any(instruction.reads().iter().map(is_unfit));
        match *instruction {
            Instruction::Binary(Operator::Divide, [.., by]) => {
                unfit.or(held[by].bits.nonzero().not())
            }
            _ => unfit,
        }
    }

    fn value(&self, instruction: &Instruction, held: &[Value]) -> Value {
        let bits = match *instruction {
            Instruction::Set(_, Operand::Opaque(tag)) => return Value::tagged(tag, self.width()),
            Instruction::Move(_, from) => return held[from],
            Instruction::Set(_, Operand::Integer(value)) => {
                Term::constant(self.width(), value.into())
            }
            Instruction::Set(_, Operand::Input(input)) => self.inputs[input],
            Instruction::Set(_, Operand::Hole(hole, _)) => self.holes[hole],
            Instruction::IsInteger(_, from) => held[from].tag.equal(Tag::INTEGER.term()),
            Instruction::IsString(_, from) => {
                held[from].tag.and(Tag(Tag::STRING_BIT).term()).nonzero()
            }
            Instruction::Binary(operator, [_, x, y]) => {
                let (a, b) = (held[x].bits, held[y].bits);
                match operator {
                    Operator::Add => a.add(b),
                    Operator::Subtract => a.sub(b),
                    Operator::Multiply => a.mul(b),
                    Operator::Divide => a.udiv(b),
                    Operator::Equal => held[x].equal(held[y]),
                    Operator::Less => a.ult(b),
                    Operator::LessOrEqual => a.ule(b),
                }
            }
            _ => unreachable!("it sets no register"),
        };
        Value::integer(bits.zero_extend(self.width()))
    }
}
