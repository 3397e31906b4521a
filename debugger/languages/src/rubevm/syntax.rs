//! A RubeVM program.

use std::ops::Range;
use strata_base::{Diagnostic, Source};

pub const INPUTS: [&str; 3] = ["a", "b", "c"];
pub const HOLES: [&str; 3] = ["h1", "h2", "h3"];

/// A value for each input, or for each hole.
pub type Triple = [u64; 3];

#[derive(Clone, Debug)]
pub struct Program {
    pub source: Source,
    /// The width of an integer, from 1 to 64.
    pub bits: u32,
    pub(super) functions: Vec<Function>,
    /// Each string, with its quotes, and each name, by [`Tag`].
    pub(super) opaque: Vec<String>,
}

#[derive(Clone, Debug)]
pub struct Function {
    pub name: String,
    pub(super) line: u32,
    /// The names of the registers, by [`Register`].
    pub(super) registers: Vec<String>,
    pub(super) code: Vec<Instruction>,
    /// The line of each instruction.
    pub(super) lines: Vec<u32>,
}

pub(super) type Register = usize;

/// What a register holds. Each string and each name has a tag of its own, and no other value.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Tag(pub u32);

impl Tag {
    pub const INTEGER: Self = Self(0);
    pub const UNSET: Self = Self(1);
    /// The bit that is set in the tag of a string.
    pub const STRING_BIT: u32 = 2;

    pub fn of_opaque(index: usize, spelling: &str) -> Self {
        Self(4 * (index as u32 + 1) + if spelling.starts_with('"') { Self::STRING_BIT } else { 0 })
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) enum Instruction {
    Set(Register, Operand),
    Move(Register, Register),
    /// The result, then the operands.
    Binary(Operator, [Register; 3]),
    IsInteger(Register, Register),
    IsString(Register, Register),
    /// The target, unless it is outside the function.
    Jump(Option<usize>),
    IfZero(Register, Option<usize>),
    Return(Register),
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) enum Operand {
    Integer(u64),
    Opaque(Tag),
    Input(usize),
    Hole(usize, Range<usize>),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Operator {
    Add,
    Subtract,
    Multiply,
    Divide,
    Equal,
    Less,
    LessOrEqual,
}

impl Instruction {
    pub fn reads(&self) -> &[Register] {
        match self {
            Self::Set(..) | Self::Jump(_) => &[],
            Self::Binary(_, [_, operands @ ..]) => operands,
            Self::Move(_, from) | Self::IsInteger(_, from) | Self::IsString(_, from) => {
                std::slice::from_ref(from)
            }
            Self::IfZero(from, _) | Self::Return(from) => std::slice::from_ref(from),
        }
    }

    pub fn writes(&self) -> Option<Register> {
        match *self {
            Self::Set(to, _) | Self::Move(to, _) | Self::Binary(_, [to, ..]) => Some(to),
            Self::IsInteger(to, _) | Self::IsString(to, _) => Some(to),
            _ => None,
        }
    }

    /// Whether it faults on a string or a name.
    pub fn needs_integers(&self) -> bool {
        matches!(self, Self::Return(_))
            || matches!(self, Self::Binary(operator, _) if *operator != Operator::Equal)
    }

    pub fn target(&self) -> Option<usize> {
        if let Self::Jump(target) | Self::IfZero(_, target) = self { *target } else { None }
    }
}

impl Function {
    /// The instructions that may run after this one.
    pub(super) fn successors(&self, pc: usize) -> impl Iterator<Item = usize> {
        let falls = !matches!(self.code[pc], Instruction::Jump(_) | Instruction::Return(_));
        self.code[pc]
            .target()
            .into_iter()
            .chain((falls && pc + 1 < self.code.len()).then_some(pc + 1))
    }

    /// Each mention of a hole, with its place.
    pub(super) fn holes(&self) -> impl Iterator<Item = (usize, &Range<usize>)> {
        self.code.iter().filter_map(|instruction| match instruction {
            Instruction::Set(_, Operand::Hole(hole, at)) => Some((*hole, at)),
            _ => None,
        })
    }

    pub(super) fn reads_input(&self, input: usize) -> bool {
        self.code
            .iter()
            .any(|it| matches!(it, Instruction::Set(_, Operand::Input(own)) if *own == input))
    }
}

impl Program {
    pub fn function(&self, name: &str) -> Result<&Function, Diagnostic> {
        let found = self.functions.iter().find(|function| function.name == name);
        found.ok_or_else(|| self.source.error(0..0, format!("the file has no function `{name}`")))
    }

    /// `harness`, then `main`.
    pub(super) fn sides(&self) -> [&Function; 2] {
        ["harness", "main"].map(|name| self.function(name).expect("the parser insists on both"))
    }

    /// The greatest integer.
    pub fn mask(&self) -> u64 {
        u64::MAX >> (64 - self.bits)
    }

    pub(super) fn require_no_holes(&self, function: &Function) -> Result<(), Diagnostic> {
        function.holes().next().map_or(Ok(()), |(hole, at)| {
            let error = self
                .source
                .error(at.clone(), format!("`{}` is a hole, which has no value yet", HOLES[hole]));
            Err(error.with_help("`strata synth` fills the holes of `main`"))
        })
    }

    /// The text, with these values in place of the holes of `main`.
    pub fn filled(&self, holes: Triple) -> String {
        let mut text = self.source.text().to_owned();
        for (hole, at) in self.sides()[1].holes().collect::<Vec<_>>().into_iter().rev() {
            text.replace_range(at.clone(), &holes[hole].to_string());
        }
        text
    }
}
