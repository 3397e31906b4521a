//! What the compiler's map says about an address: its lines, its frame and its variables.

use crate::{SourceLine, SourceMap, Statement};
use std::sync::Arc;
use strata_base::Source;
use strata_program::{Frame, FrameRule, Location, Target, Variable};
use strata_protocol::view::Language;
use strata_protocol::{Error, Report, StratumName};
use strata_tril::{
    Compiled, Function, FunctionId, NodeId, Origin, Phase, Register, Routine, TreeId, Type,
};

/// The source map of compiled TRIL.
pub struct TrilMap {
    pub compiled: Arc<Compiled>,
    /// `source`, unless a language lies above.
    pub stratum: StratumName,
}

impl SourceMap for TrilMap {
    fn stratum(&self) -> StratumName {
        self.stratum
    }

    fn language(&self) -> Language {
        Language::Tril
    }

    fn sources(&self) -> Vec<Source> {
        self.compiled.unit.sources().to_vec()
    }

    fn statement_at(&self, pc: u64) -> Option<Statement> {
        Spot::at(&self.compiled, pc).map(Spot::statement)
    }

    fn line_at(&self, pc: u64) -> Option<SourceLine> {
        Spot::at(&self.compiled, pc).map(Spot::place)
    }

    fn addresses_of_name(&self, name: &str) -> Vec<u64> {
        addresses_of_name(&self.compiled, name).unwrap_or_default()
    }

    fn addresses_of_line(&self, file: &str, line: u32) -> Result<Vec<u64>, Error> {
        addresses_of_line(&self.compiled, file, line)
    }

    fn variables(&self, frame: &Frame, target: &mut dyn Target) -> Vec<Variable> {
        Spot::at(&self.compiled, frame.pc).map_or_else(Vec::new, |spot| spot.symbols(frame, target))
    }

    fn variable(&self, frame: &Frame, name: &str, target: &mut dyn Target) -> Option<Variable> {
        Spot::at(&self.compiled, frame.pc)?.named(name, frame, target)
    }

    fn frame_rule(&self, pc: u64) -> Option<FrameRule> {
        Spot::at(&self.compiled, pc)?.frame_rule()
    }

    fn why(&self, pc: u64) -> Option<Report> {
        let topics = self.compiled.why(pc)?;
        let report = Report::titled(&self.compiled.instruction(pc)?.text)
            .lines(topics.iter().map(|(topic, text)| format!("{topic}: {text}")));
        let single =
            topics.into_iter().filter(|(topic, _)| ["phase", "nodes", "rule"].contains(topic));
        Some(single.fold(report, |report, (topic, text)| report.field(topic, text)))
    }
}

/// An instruction of compiled TRIL.
#[derive(Clone, Copy)]
pub struct Spot<'a> {
    pub id: FunctionId,
    pub function: &'a Function,
    pub routine: &'a Routine,
    pub origin: &'a Origin,
    pub pc: u64,
}

impl<'a> Spot<'a> {
    pub fn at(compiled: &'a Compiled, pc: u64) -> Option<Self> {
        let (id, origin) = (compiled.function_at(pc)?, &compiled.instruction(pc)?.origin);
        Some(Self { id, function: &compiled.unit[id], routine: compiled.routine(id), origin, pc })
    }

    pub fn tree(self) -> Option<TreeId> {
        self.origin.node.map(|node| self.function[node].tree)
    }

    pub fn line(self, line: u32) -> SourceLine {
        SourceLine { file: self.function.source.name().into(), line }
    }

    /// The line of the node that the instruction came from.
    pub fn place(self) -> SourceLine {
        self.line(self.function.line_of(self.origin))
    }

    pub fn statement(self) -> Statement {
        let place = self
            .tree()
            .map_or_else(|| self.place(), |tree| self.line(*self.function[tree].lines.start()));
        Statement { place, begins: self.routine.tree_starting_at(self.pc).is_some() }
    }

    /// Whether the frame is whole and the symbols are at home.
    fn is_in_body(self) -> bool {
        self.pc >= self.routine.blocks[0]
            && (self.origin.phase != Phase::Epilogue || self.statement().begins)
    }

    pub fn frame_rule(self) -> Option<FrameRule> {
        let size = self.routine.frame.size as i64;
        let saved = self
            .routine
            .frame
            .saved
            .iter()
            .map(|&(register, offset)| (register.0, offset as i64 - size));
        self.is_in_body().then(|| FrameRule {
            offset: size,
            saved: saved.collect(),
            ..FrameRule::leaf()
        })
    }

    /// Where a node's value is, if it has been evaluated and is still needed.
    pub fn place_of(self, node: NodeId) -> Option<strata_tril::Place> {
        let code = &self.routine.nodes[node.index()];
        let until =
            code.last_use.map_or(code.end, |user| self.routine.start_of(self.function, user));
        code.place_at(self.pc).filter(|_| (code.end..=until).contains(&self.pc))
    }

    fn variable(
        self,
        name: &str,
        ty: Type,
        place: Option<strata_tril::Place>,
        frame: &Frame,
        target: &mut dyn Target,
    ) -> Variable {
        let stack_pointer = frame.register(Register::SP.0);
        let is_running =
            frame.pc == target.pc() && stack_pointer == target.register(Register::SP.0);
        let bytes = |bits: u64| Location::Bytes(bits.to_le_bytes().map(Some).into());
        let location = place.and_then(|place| match place {
            strata_tril::Place::Register(register) if is_running => {
                Some(Location::Register(register.0))
            }
            strata_tril::Place::Register(register) => frame.register(register.0).map(bytes),
            strata_tril::Place::Frame(offset) => {
                Some(Location::Memory(stack_pointer?.wrapping_add(offset)))
            }
            strata_tril::Place::Constant(bits) => Some(bytes(bits)),
        });
        let is_parameter =
            self.function.parameters.iter().any(|&parameter| self.function[parameter].name == name);
        Variable {
            name: name.to_owned(),
            ty: ty.as_c(),
            spelling: None,
            is_parameter,
            location: location.unwrap_or(Location::OptimisedOut),
        }
    }

    /// The function's symbols, as a frame that is at this instruction has them.
    pub fn symbols(self, frame: &Frame, target: &mut dyn Target) -> Vec<Variable> {
        let arrivals = self.function.arrivals();
        let place = |symbol: strata_tril::SymbolId| match self
            .function
            .parameters
            .iter()
            .position(|&own| own == symbol)
        {
            _ if self.is_in_body() => Some(self.routine.homes[symbol.index()].place),
            Some(index) if self.pc == self.routine.code.start => Some(arrivals[index]),
            _ => None,
        };
        let symbols =
            self.function.symbol_ids().map(|symbol| (&self.function[symbol], place(symbol)));
        symbols
            .map(|(symbol, place)| self.variable(&symbol.name, symbol.ty, place, frame, target))
            .collect()
    }

    /// A symbol by its name, or a node by its label.
    pub fn named(self, name: &str, frame: &Frame, target: &mut dyn Target) -> Option<Variable> {
        self.symbols(frame, target).into_iter().find(|symbol| symbol.name == name).or_else(|| {
            let node = labelled(self.function, name)?;
            Some(self.variable(name, self.function[node].ty?, self.place_of(node), frame, target))
        })
    }
}

fn labelled(function: &Function, label: &str) -> Option<NodeId> {
    function
        .nodes
        .iter()
        .position(|node| node.label.eq_ignore_ascii_case(label))
        .map(|index| NodeId(index as u32))
}

/// Where to stop for a function, a block or a node. A name that several functions have stands for
/// the one in the function that is being debugged, if that has it.
fn addresses_of_name(compiled: &Compiled, name: &str) -> Option<Vec<u64>> {
    let within = |id: FunctionId| {
        let (function, routine) = (&compiled.unit[id], compiled.routine(id));
        let block = function.blocks.iter().position(|block| block.name == name);
        block
            .map(|block| routine.blocks[block])
            .or_else(|| Some(routine.start_of(function, labelled(function, name)?)))
    };
    let function = compiled.unit.named(name).map(|id| compiled.routine(id).blocks[0]);
    let found = function
        .or_else(|| within(compiled.unit.entry()))
        .or_else(|| compiled.unit.function_ids().find_map(within));
    found.map(|address| vec![address])
}

/// The start of the first tree that reaches this line.
fn addresses_of_line(compiled: &Compiled, file: &str, line: u32) -> Result<Vec<u64>, Error> {
    let is_named =
        |id: &FunctionId| std::path::Path::new(compiled.unit[*id].source.name()).ends_with(file);
    let mut functions = compiled.unit.function_ids().filter(is_named).peekable();
    if functions.peek().is_none() {
        return Err(Error::not_found("source file", file, []));
    }
    let first = |id| {
        let tree = compiled.unit[id].trees.iter().position(|tree| line <= *tree.lines.end())?;
        Some(vec![compiled.routine(id).trees[tree]])
    };
    functions
        .find_map(first)
        .ok_or_else(|| Error::refused(format!("{file} has no tree at or after line {line}")))
}
