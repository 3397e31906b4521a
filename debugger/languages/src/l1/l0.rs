//! L0: named regions of memory, virtual registers and four blocks.

use super::syntax::Operator;
use std::fmt;

pub(super) const WORD: u64 = 8;
pub(super) const COUNTER: &str = "step_counter";
pub(super) const INPUT: &str = "input";
pub(super) const OUTPUT: &str = "output";
pub(super) const ENTRY: &str = "entry";
pub(super) const LOOP_CHECK: &str = "loop_check";
pub(super) const STEP: &str = "step";
pub(super) const EXIT: &str = "exit";

#[derive(Clone, Debug)]
pub struct L0 {
    pub regions: Vec<Region>,
    /// The first is the entry.
    pub blocks: Vec<Block>,
}

#[derive(Clone, Debug)]
pub struct Region {
    pub name: String,
    pub kind: RegionKind,
    /// For input and output, which are the caller's, the words of one step.
    pub words: u64,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum RegionKind {
    State,
    Queue,
    Output,
    Input,
    Control,
}

#[derive(Clone, Debug)]
pub struct Block {
    pub name: &'static str,
    pub statements: Vec<Statement>,
}

/// An instruction, and what it was made for.
#[derive(Clone, Debug)]
pub struct Statement {
    pub instruction: Instruction,
    /// The line of L1.
    pub line: u32,
    /// Whether it is the first of an action or an assignment.
    pub begins: bool,
    /// The leaf, or `actor.Message`, that starts here.
    pub enters: Option<String>,
    /// The name that L1 has for the register that it sets.
    pub binds: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Register(pub u32);

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Word {
    pub region: String,
    pub offset: u64,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Instruction {
    Constant(Register, u64),
    /// The count of steps that the caller gave.
    Limit(Register),
    Load(Register, Word),
    Store(Word, Register),
    Push(String, Register),
    Pop(Register, String),
    /// The result, then the operands.
    Arithmetic(Operator, [Register; 3]),
    Jump(&'static str),
    /// To the first block if the first register is below the second, and else to the other.
    BranchBelow([Register; 2], [&'static str; 2]),
    Terminate,
}

impl Instruction {
    pub fn region(&self) -> Option<&str> {
        match self {
            Self::Load(_, slot) | Self::Store(slot, _) => Some(&slot.region),
            Self::Push(region, _) | Self::Pop(_, region) => Some(region),
            _ => None,
        }
    }

    pub fn result(&self) -> Option<Register> {
        match self {
            Self::Constant(to, _) | Self::Limit(to) | Self::Load(to, _) | Self::Pop(to, _) => {
                Some(*to)
            }
            Self::Arithmetic(_, [to, ..]) => Some(*to),
            _ => None,
        }
    }

    pub fn targets(&self) -> &[&'static str] {
        match self {
            Self::Jump(target) => std::slice::from_ref(target),
            Self::BranchBelow(_, targets) => targets,
            _ => &[],
        }
    }
}

impl Block {
    pub fn instructions(&self) -> impl Iterator<Item = &Instruction> {
        self.statements.iter().map(|statement| &statement.instruction)
    }
}

impl Region {
    pub(super) fn is_in_memory(&self) -> bool {
        !matches!(self.kind, RegionKind::Input | RegionKind::Output)
    }
}

impl L0 {
    pub fn region(&self, name: &str) -> Option<&Region> {
        self.regions.iter().find(|region| region.name == name)
    }

    pub fn block(&self, name: &str) -> Option<&Block> {
        self.blocks.iter().find(|block| block.name == name)
    }

    pub fn instructions(&self) -> impl Iterator<Item = &Instruction> {
        self.blocks.iter().flat_map(Block::instructions)
    }

    /// The regions lie one after another in one piece of memory.
    pub fn offset_of(&self, name: &str) -> u64 {
        let before = self.regions.iter().take_while(|region| region.name != name);
        before.filter(|region| region.is_in_memory()).map(|region| region.words * WORD).sum()
    }

    pub fn memory_words(&self) -> u64 {
        self.regions.iter().filter(|region| region.is_in_memory()).map(|region| region.words).sum()
    }

    /// The names of the blocks that the entry leads to.
    pub(super) fn reachable(&self) -> Vec<&'static str> {
        let (mut reached, mut pending) = (Vec::new(), vec![ENTRY]);
        while let Some(name) = pending.pop() {
            if let Some(block) = self.block(name).filter(|_| !reached.contains(&name)) {
                reached.push(name);
                pending.extend(block.instructions().flat_map(Instruction::targets));
            }
        }
        reached
    }
}

impl fmt::Display for Register {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(out, "r{}", self.0)
    }
}

impl fmt::Display for Word {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(out, "{}[{}]", self.region, self.offset)
    }
}

impl fmt::Display for Instruction {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Constant(to, value) => write!(out, "const {to}, {value}"),
            Self::Limit(to) => write!(out, "limit {to}"),
            Self::Load(to, slot) => write!(out, "load.64 {to}, {slot}"),
            Self::Store(slot, from) => write!(out, "store.64 {slot}, {from}"),
            Self::Push(region, from) => write!(out, "queue_push {region}, {from}"),
            Self::Pop(to, region) => write!(out, "queue_pop {to}, {region}"),
            Self::Arithmetic(operator, [to, a, b]) => {
                let name = ["add", "sub", "mul", "div", "rem"][*operator as usize];
                write!(out, "{name} {to}, {a}, {b}")
            }
            Self::Jump(target) => write!(out, "jump {target}"),
            Self::BranchBelow([a, b], [then, otherwise]) => {
                write!(out, "branch_below {a}, {b}, {then}, {otherwise}")
            }
            Self::Terminate => out.write_str("terminate"),
        }
    }
}

/// A line for each region, then for each block and each instruction.
impl fmt::Display for L0 {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        for region in &self.regions {
            let unit = if region.is_in_memory() { "bytes" } else { "bytes a step" };
            writeln!(
                out,
                "region {}: {:?}, {} {unit}",
                region.name,
                region.kind,
                region.words * WORD
            )?;
        }
        for block in &self.blocks {
            writeln!(out, "{}:", block.name)?;
            for statement in &block.statements {
                let entered = statement.enters.as_ref().map(|name| format!("  ; {name}"));
                writeln!(out, "  {}{}", statement.instruction, entered.unwrap_or_default())?;
            }
        }
        Ok(())
    }
}
