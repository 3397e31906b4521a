//! The reference interpreter.

use super::syntax::{Function, Instruction, Operand, Operator, Program, Tag, Triple};
use std::fmt;
use strata_base::Control;

const STEPS_BETWEEN_CHECKS: u64 = 1 << 16;

#[derive(Clone, Copy, Debug)]
pub enum Outcome {
    Returns(u64),
    /// With the line, if the interpreter got there.
    Faults(Option<(Fault, u32)>),
    Diverges,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Fault {
    Unset,
    NotAnInteger,
    DivisionByZero,
    LeavesFunction,
}

/// All faults are one outcome.
impl PartialEq for Outcome {
    fn eq(&self, other: &Self) -> bool {
        match (self, other) {
            (Self::Returns(a), Self::Returns(b)) => a == b,
            _ => std::mem::discriminant(self) == std::mem::discriminant(other),
        }
    }
}

impl fmt::Display for Fault {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str(match self {
            Self::Unset => "it reads a register that is not set",
            Self::NotAnInteger => "it needs an integer, and has a string or a name",
            Self::DivisionByZero => "it divides by zero",
            Self::LeavesFunction => "it runs out of the function",
        })
    }
}

impl fmt::Display for Outcome {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Returns(value) => write!(out, "returns {value}"),
            Self::Faults(Some((fault, line))) => write!(out, "faults at line {line}: {fault}"),
            Self::Faults(None) => out.write_str("faults"),
            Self::Diverges => out.write_str("never ends"),
        }
    }
}

#[derive(Clone, PartialEq)]
struct State {
    pc: usize,
    registers: Vec<(Tag, u64)>,
}

/// Gives nothing if the outcome is not known after `most_steps`. A run diverges if a state repeats,
/// which is found as Brent does: by comparing with the state at the last power of two.
pub fn run(
    program: &Program,
    function: &Function,
    [inputs, holes]: [Triple; 2],
    most_steps: u64,
    control: &Control,
) -> Option<Outcome> {
    let mut state = State { pc: 0, registers: vec![(Tag::UNSET, 0); function.registers.len()] };
    let (mut earlier, mut line) = (state.clone(), function.line);
    for step in 1..=most_steps {
        let Some(instruction) = function.code.get(state.pc) else {
            return Some(Outcome::Faults(Some((Fault::LeavesFunction, line))));
        };
        line = function.lines[state.pc];
        match state.step(instruction, program.mask(), &inputs, &holes) {
            Err(fault) => return Some(Outcome::Faults(Some((fault, line)))),
            Ok(Some(value)) => return Some(Outcome::Returns(value)),
            Ok(None) if state == earlier => return Some(Outcome::Diverges),
            Ok(None) if step.is_power_of_two() => earlier.clone_from(&state),
            Ok(None) if step.is_multiple_of(STEPS_BETWEEN_CHECKS) => control.check().ok()?,
            Ok(None) => {}
        }
    }
    None
}

impl State {
    /// Gives the result, if the instruction returns.
    fn step(
        &mut self,
        instruction: &Instruction,
        mask: u64,
        inputs: &Triple,
        holes: &Triple,
    ) -> Result<Option<u64>, Fault> {
        let held = &self.registers;
        for &register in instruction.reads() {
            match held[register].0 {
                Tag::UNSET => return Err(Fault::Unset),
                Tag::INTEGER => {}
                _ if instruction.needs_integers() => return Err(Fault::NotAnInteger),
                _ => {}
            }
        }
        let integer = |value: u64| (Tag::INTEGER, value & mask);
        self.pc += 1;
        let (to, value) = match *instruction {
            Instruction::Set(to, Operand::Integer(value)) => (to, integer(value)),
            Instruction::Set(to, Operand::Input(input)) => (to, integer(inputs[input])),
            Instruction::Set(to, Operand::Hole(hole, _)) => (to, integer(holes[hole])),
            Instruction::Set(to, Operand::Opaque(tag)) => (to, (tag, 0)),
            Instruction::Move(to, from) => (to, held[from]),
            Instruction::IsInteger(to, from) => {
                (to, integer((held[from].0 == Tag::INTEGER).into()))
            }
            Instruction::IsString(to, from) => {
                (to, integer((held[from].0.0 & Tag::STRING_BIT != 0).into()))
            }
            Instruction::Binary(operator, [to, x, y]) => {
                let (a, b) = (held[x].1, held[y].1);
                let value = match operator {
                    Operator::Add => a.wrapping_add(b),
                    Operator::Subtract => a.wrapping_sub(b),
                    Operator::Multiply => a.wrapping_mul(b),
                    Operator::Divide => a.checked_div(b).ok_or(Fault::DivisionByZero)?,
                    Operator::Equal => (held[x] == held[y]).into(),
                    Operator::Less => (a < b).into(),
                    Operator::LessOrEqual => (a <= b).into(),
                };
                (to, integer(value))
            }
            Instruction::IfZero(from, _) if held[from] != integer(0) => return Ok(None),
            Instruction::Jump(target) | Instruction::IfZero(_, target) => {
                self.pc = target.ok_or(Fault::LeavesFunction)?;
                return Ok(None);
            }
            Instruction::Return(from) => return Ok(Some(held[from].1)),
        };
        self.registers[to] = value;
        Ok(None)
    }
}
