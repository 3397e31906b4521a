//! The core ML for a person to read, with its types, and to follow while the machine runs.

use crate::engines::TURN;
use crate::engines::{Algebraic, Findings};
use crate::infer::{Effort, prune};
use crate::listing;
use crate::ml::{Block, Location, MAIN, Ml, Variable, instantiate};
use crate::task::Task;
use crate::text::text;
use crate::{ProveError, Request, Verdict};
use itertools::Itertools;
use std::ops::Range;
use std::time::Duration;
use strata_base::Control;
use strata_machine::Machine;
use strata_smt::Solver;
use strata_term::Term;

/// A larger result is left to the program's own text.
const LARGEST_PROMISE: usize = 24;

pub struct Reading {
    pub lines: Vec<String>,
    /// Each block's type, with the line that defines it, counted from 1.
    pub types: Vec<(u32, String)>,
    ml: Ml,
    inputs: Vec<Term>,
    stack: Range<u64>,
}

/// The machine stands where a block is called.
pub struct Arrival {
    /// The line that the block's evaluation comes to.
    pub line: u32,
    /// The call, with its values.
    pub call: String,
    /// What it evaluates to, if the values decide that.
    pub next: Option<String>,
}

impl Reading {
    /// The function's type states the request's postcondition only if the other types prove it.
    pub fn new(request: &Request, control: &Control) -> Result<Self, ProveError> {
        let control = control.with_timeout(request.timeout);
        // The variables are shown beside those of a run, which has its addresses.
        let request = &Request { fixed_addresses: true, ..request.clone() };
        let task = Task { keeps_result: true, ..Task::new(request, &control)? };
        let mut findings = Findings::default();
        let mut engine = Algebraic::new(&task, request, &control, &mut findings)
            .ok_or_else(|| ProveError::Call(findings.reasons.join("; ")))?;
        let efforts = match task.wants_termination() {
            true => &[Effort::Plain][..],
            false => &Effort::ALL,
        };
        if task.wants_termination() {
            engine.polish = Duration::ZERO;
        }
        let verdict =
            efforts.iter().find_map(|&effort| engine.run(effort, 2 * TURN, &mut findings));
        let (ml, mut typing) = (engine.ml, engine.typing);
        prune(&mut typing.types, task.requires, &mut Solver::new(&control.with_timeout(TURN)));
        let signature = match verdict {
            Some(Verdict::Safe(_)) if !task.wants_termination() => listing::signature(&task),
            _ => listing::signature_with(&task, exact_result(&task, &ml)),
        };
        let (mut lines, mut types) = (Vec::new(), Vec::new());
        for (id, ty) in [signature].into_iter().chain(typing.lines(&ml)).enumerate() {
            types.push((lines.len() as u32 + 1, ty));
            lines.extend(listing::definition(&task, &ml, id));
        }
        let inputs = task.inputs.iter().map(|input| input.value).collect();
        Ok(Self { lines, types, ml, inputs, stack: task.layout.stack.clone() })
    }

    /// Where the machine is when a block is called.
    pub fn addresses(&self) -> impl Iterator<Item = u64> {
        self.ml.blocks.iter().map(|block| block.address)
    }

    /// `arguments` are the function's, as far as they are known. The first block and a loop can
    /// share an address, and `has_begun` tells them apart.
    pub fn arrival(
        &self,
        machine: &mut dyn Machine,
        arguments: &[Term],
        has_begun: bool,
    ) -> Option<Arrival> {
        let pc = machine.register(machine.model().pc()).ok()?.known()?;
        let here = self.ml.blocks.iter().enumerate().filter(|(_, block)| block.address == pc);
        let (id, block) = here.min_by_key(|&(id, block)| {
            ((id == 0) == has_begun, self.disagreements(block, machine))
        })?;
        let given = self.inputs.iter().copied().zip(arguments.iter().copied());
        let given = given
            .filter(|(input, value)| !input.is_constant() && input.width() == value.width())
            .collect_vec();
        let read = |&Variable { location, symbol }: &Variable| {
            (symbol, self.read(block, location, machine).unwrap_or(symbol))
        };
        let own = block.parameters.iter().map(read).collect_vec();
        let shown = |&(symbol, value): &(Term, Term)| {
            if symbol == value {
                text(symbol)
            } else {
                format!("{} = {}", text(symbol), text(value))
            }
        };
        let call = format!(
            "{} ({})",
            block.name,
            if id == 0 { &given } else { &own }.iter().map(shown).join(", ")
        );
        let (from, to): (Vec<_>, Vec<_>) = given.into_iter().chain(own).unzip();
        let first = self.types[id].0;
        let last = self.types.get(id + 1).map_or(self.lines.len() as u32, |next| next.0 - 1);
        let (line, next) =
            self.evaluate(block, |terms| instantiate(terms, &from, &to), first..last + 1).unzip();
        Some(Arrival { line: line.unwrap_or(first), call, next })
    }

    /// The first call that the block makes, or else the exit that it takes.
    fn evaluate(
        &self,
        block: &Block,
        known: impl Fn(&[Term]) -> Vec<Term>,
        lines: Range<u32>,
    ) -> Option<(u32, String)> {
        for (index, call) in block.calls.iter().enumerate() {
            if known(&[call.when])[0].as_bool()? {
                let before =
                    index + block.checks.iter().filter(|check| check.calls <= index).count();
                let callee = &self.ml.procedures[call.callee].name;
                return Some((
                    lines.start + 1 + before as u32,
                    format!("{callee} {}", listing::tuple(&known(&call.arguments))),
                ));
            }
        }
        let (index, exit) =
            block.exits.iter().find_position(|exit| known(&[exit.when])[0] == Term::TRUE)?;
        Some((
            lines.end - (block.exits.len() - index) as u32,
            listing::action(&self.ml, block, exit, &known(&exit.arguments)),
        ))
    }

    /// A callee that is inlined twice has two blocks at each address, which differ in what is fixed.
    fn disagreements(&self, block: &Block, machine: &mut dyn Machine) -> usize {
        let known = block.fixed.iter().filter(|(_, value)| value.is_constant());
        known
            .filter(|(location, value)| self.read(block, **location, machine) != Some(**value))
            .count()
    }

    fn read(&self, block: &Block, location: Location, machine: &mut dyn Machine) -> Option<Term> {
        let value = match location {
            Location::Register(slot) => machine.register(slot),
            Location::Cell(cell) if cell.frame.is_none() && !self.stack.contains(&cell.address) => {
                machine.load(cell.address, cell.size)
            }
            Location::Cell(cell) => {
                let top = machine
                    .register(machine.model().slot(strata_isa::abi::name::SP)?)
                    .ok()?
                    .known()?;
                machine.load(
                    top.wrapping_add(cell.address.wrapping_sub(block.stack_pointer?)),
                    cell.size,
                )
            }
            Location::Array(_) | Location::Outer(_) | Location::Ghost(_) => return None,
        };
        Some(value.ok()?.term())
    }
}

/// For a function with no loop, call or trap, the result as a formula of its parameters.
fn exact_result(task: &Task, ml: &Ml) -> Option<String> {
    let main = ml.entry_of(MAIN);
    let results: Option<Vec<_>> = main
        .exits
        .iter()
        .map(|exit| Some((exit.when, *exit.arguments.iter().rev().nth(1)?)))
        .collect();
    let (_, result) = results?
        .into_iter()
        .rev()
        .reduce(|(_, rest), (when, value)| (when, when.select(value, rest)))?;
    let is_told = ml.is_loop_free() && main.checks.is_empty() && result.size() <= LARGEST_PROMISE;
    is_told.then(|| text(Term::symbol(listing::result_name(task), result.width()).equal(result)))
}
