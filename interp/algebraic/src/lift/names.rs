//! What variables are called, and the user's hints in terms of them.

use super::flow::Walker;
use super::{FRAME_TOP, Lifter, State};
use crate::hints::HintKind;
use crate::ml::{Cell, Hint, Location, MAIN, ProcedureId, any_result};
use crate::task::scope::{self, Binding, Names};
use strata_isa::abi;
use strata_isa::{Slot, SlotKind};
use strata_program::{Function, Target, Type, unwind};
use strata_property::{Goal, Value};
use strata_smt::{conjuncts, has_quantifier};
use strata_symbolic::{Ghost, Unreadable};
use strata_term::Term;

/// A variable of the source that debug information places in a register or a cell.
#[derive(Clone)]
pub(super) struct Label {
    name: String,
    ty: Type,
    location: Location,
}

/// Registers as debug information wants them, with a procedure's stack at [`FRAME_TOP`].
struct Registers {
    pc: u64,
    values: Vec<Option<u64>>,
}

impl Target for Registers {
    fn pc(&mut self) -> u64 {
        self.pc
    }

    fn register(&mut self, dwarf: u16) -> Option<u64> {
        Some(self.values.get(usize::from(dwarf))?.unwrap_or_default())
    }

    fn read(&mut self, _: u64, _: &mut [u8]) -> bool {
        false
    }
}

impl Lifter<'_> {
    pub(super) fn function_of(&self, id: ProcedureId) -> Option<Function> {
        let entry = self.units[id].entry;
        if id == MAIN || entry == self.task.layout.entry {
            Some(self.task.function.clone())
        } else {
            self.task.program.function_at(entry)
        }
    }

    pub(super) fn location_name(&self, location: Location) -> String {
        match location {
            Location::Register(slot) => self.task.model.slot_info(slot).name.clone(),
            Location::Array(arena) => self.arenas[arena].name.clone(),
            Location::Outer(part) => self.outer(part).0,
            Location::Ghost(Ghost::Calls(_)) => "calls".to_owned(),
            Location::Ghost(Ghost::Blocks) => "blocks".to_owned(),
            Location::Ghost(Ghost::Size(_)) => "size".to_owned(),
            Location::Ghost(Ghost::Freed(_)) => "freed".to_owned(),
            Location::Cell(Cell { frame: Some(_), address, .. }) => {
                format!("slot{}", FRAME_TOP - address)
            }
            Location::Cell(Cell { address, .. }) => match self.task.program.symbols.at(address) {
                _ if (self.task.layout.stack.start..self.task.layout.stack_pointer)
                    .contains(&address) =>
                {
                    format!("slot{}", self.task.layout.stack_pointer - address)
                }
                Some((symbol, 0)) if self.task.program.contains(address) => {
                    format!("{}'", symbol.name)
                }
                Some((symbol, offset)) if offset < symbol.size => {
                    format!("{}_{offset}", symbol.name)
                }
                _ => format!("at_{address:x}"),
            },
        }
    }

    /// The register of each parameter, for a function whose parameters are all plain integers.
    fn parameter_labels(&self, id: ProcedureId) -> Vec<Label> {
        let parameters =
            self.function_of(id).map(|function| function.signature.parameters).unwrap_or_default();
        let is_plain =
            |ty: &Type| ty.integer().is_some_and(|(bits, _)| bits <= self.task.model.xlen());
        let plain = parameters.into_iter().take_while(|parameter| is_plain(&parameter.ty)).take(8);
        let label = |(index, parameter): (usize, strata_program::Parameter)| {
            let location = Location::Register(self.task.model.slot(abi::name::ARGUMENTS[index])?);
            Some(Label { name: parameter.name, ty: parameter.ty, location })
        };
        plain.enumerate().filter_map(label).collect()
    }

    /// Distinct for distinct locations: what follows `@` is not shown.
    fn unique(&self, shown: Option<String>, location: Location) -> String {
        let plain = self.location_name(location);
        format!("{}@{location:?}", shown.unwrap_or(plain))
    }

    pub(super) fn input_name(&mut self, id: ProcedureId, location: Location) -> String {
        if !self.labels.contains_key(&(id, 0)) {
            self.labels.insert((id, 0), self.parameter_labels(id));
        }
        let label = self.labels[&(id, 0)].iter().find(|label| label.location == location);
        self.unique(label.map(|label| label.name.clone()), location)
    }

    /// A prime tells a variable from the parameter that it began as.
    pub(super) fn variable_name(&self, id: ProcedureId, node: usize, location: Location) -> String {
        let label = self.labels[&(id, node)].iter().find(|label| label.location == location);
        let name = label.map_or_else(|| self.location_name(location), |label| label.name.clone());
        let parameters = self.labels.get(&(id, 0)).into_iter().flatten().map(|label| &label.name);
        let is_taken = parameters
            .chain(self.task.inputs.iter().map(|input| &input.name))
            .any(|taken| *taken == name);
        self.unique(Some(if is_taken { name + "'" } else { name }), location)
    }

    pub(super) fn label(&mut self, id: ProcedureId, node: usize, state: &State) {
        if self.labels.contains_key(&(id, node)) {
            return;
        }
        let model = self.task.model.clone();
        let slot = |number: u16| {
            model.slot_of_kind(if number < 32 {
                SlotKind::Integer(number as u8)
            } else {
                SlotKind::Float(number as u8 - 32)
            })
        };
        let mut value = |slot: Slot| {
            let term = self.value(id, state, Location::Register(slot));
            self.in_frame(id, term).or(term.as_u64()).or(self.task.in_stack(term))
        };
        let values = (0..32).map(|number| slot(number).and_then(&mut value)).collect();
        let mut registers = Registers { pc: self.units[id].nodes[node].pc, values };
        let frames = unwind(std::slice::from_ref(&self.task.program), &mut registers, 1);
        let variables =
            frames.first().map(|frame| frame.variables(&mut registers)).unwrap_or_default();
        let label = |variable: strata_program::Variable| {
            let location = match variable.location {
                strata_program::Location::Register(number) => Location::Register(slot(number)?),
                strata_program::Location::Memory(address) if variable.ty.is_scalar() => {
                    Location::Cell(Cell {
                        frame: (id != MAIN).then_some(id),
                        address,
                        size: variable.ty.size() as u32,
                    })
                }
                _ => return None,
            };
            Some(Label { name: variable.name, ty: variable.ty, location })
        };
        self.labels.insert((id, node), variables.into_iter().filter_map(label).collect());
    }

    pub(super) fn result_symbol(&mut self, id: ProcedureId, location: Location) -> Term {
        let is_result =
            self.task.model.slot(abi::name::ARGUMENTS[0]).map(Location::Register) == Some(location);
        let name = if is_result { "v".to_owned() } else { self.location_name(location) + "'" };
        Term::symbol(
            &format!("{}@{id}.out", self.unique(Some(name), location)),
            self.initial(id, location).width(),
        )
    }
}

/// A procedure's entry or return, where a contract is read. Only registers and globals are in reach.
struct Boundary<'a, 'task> {
    lifter: &'a mut Lifter<'task>,
    id: ProcedureId,
    has_returned: bool,
}

impl Boundary<'_, '_> {
    fn get(&mut self, location: Location) -> Term {
        match self.has_returned && self.lifter.units[self.id].modified.contains(&location) {
            true => self.lifter.result_symbol(self.id, location),
            false => self.lifter.initial(self.id, location),
        }
    }
}

impl scope::State for Boundary<'_, '_> {
    fn slot(&mut self, slot: Slot) -> Term {
        self.get(Location::Register(slot))
    }

    fn inspect(&mut self, address: Term, size: u32) -> Result<Term, Unreadable> {
        let cell = address.as_u64().map(|address| Cell { frame: None, address, size });
        let cell = cell.filter(|cell| self.lifter.cells.contains_key(cell));
        Ok(self.get(Location::Cell(cell.ok_or(Unreadable::OutsideContract)?)))
    }
}

impl Walker<'_, '_> {
    fn bindings(&mut self, node: usize) -> Vec<Binding> {
        let value = |label: &Label, bits| Value::new(label.ty.clone(), bits);
        let mut bindings = if self.id == MAIN { self.lifter.task.bindings() } else { Vec::new() };
        for label in self.lifter.parameter_labels(self.id).iter().filter(|_| self.id != MAIN) {
            bindings.push(Binding::fixed(
                &label.name,
                value(label, self.lifter.initial(self.id, label.location)),
            ));
        }
        for label in self
            .lifter
            .labels
            .get(&(self.id, node))
            .filter(|_| node != 0)
            .cloned()
            .unwrap_or_default()
        {
            if matches!(label.location, Location::Cell(cell) if !self.lifter.cells.contains_key(&cell))
            {
                continue;
            }
            let now = value(&label, self.get(label.location));
            match bindings.iter_mut().find(|binding| binding.name == label.name) {
                Some(parameter) => parameter.now = now,
                None => bindings.push(Binding::fixed(&label.name, now)),
            }
        }
        for (&location, &term) in self.flow.state.iter().filter(|entry| !entry.1.is_memory()) {
            bindings.push(Binding::fixed(
                &self.lifter.location_name(location),
                Value::new(Type::signed(term.width()), term),
            ));
        }
        bindings
    }

    /// What the contract says of whole arrays may hold of a part of them at each loop.
    pub(super) fn read_goals(&mut self, node: usize) {
        let task = self.lifter.task;
        let ensures = if let Goal::Ensures(ensures) = &task.goal { Some(ensures) } else { None };
        let parts =
            task.precondition.iter().chain(ensures).flat_map(|property| property.conjuncts());
        let (computed, probes) = (self.draft.computed.len(), self.lifter.probes.len());
        for part in parts
            .filter(|part| node != 0 && self.id == MAIN && part.is_quantified())
            .collect::<Vec<_>>()
        {
            let mut bindings = task.bindings();
            bindings.insert(
                0,
                Binding::fixed(
                    "result",
                    Value::new(task.layout.signature.result.clone(), any_result()),
                ),
            );
            let said = part
                .truth(&mut Names::new(task, &bindings, self))
                .map(conjuncts)
                .unwrap_or_default();
            self.draft.goals.extend(said.into_iter().filter(|&goal| has_quantifier(&[goal])));
        }
        self.draft.computed.truncate(computed);
        self.lifter.probes.truncate(probes);
    }

    /// A hint applies wherever its names mean something.
    pub(super) fn read_hints(&mut self, node: usize) {
        let task = self.lifter.task;
        let place = &self.lifter.units[self.id].nodes[node];
        let function = place.inlined.last().map_or(self.lifter.units[self.id].entry, |call| call.1);
        let hints: Vec<_> = task.hints.for_function(function).collect();
        if hints.is_empty() || (self.id, node) == (MAIN, 0) {
            return;
        }
        let mut bindings = self.bindings(node);
        let (id, mut requires) = (self.id, Term::TRUE);
        for hint in hints {
            let claim = Some(hint.text.clone()).filter(|_| hint.kind != HintKind::Qualifier);
            let computed = self.draft.computed.len();
            let read = |state: &mut dyn scope::State, bindings: &[Binding]| {
                let mut names = Names::new(task, bindings, state);
                if hint.kind == HintKind::Metric {
                    hint.expression.integer(&mut names)
                } else {
                    hint.expression.truth(&mut names)
                }
            };
            match (hint.kind, node) {
                (HintKind::Ensures, 0) => {
                    let result =
                        self.lifter.function_of(id).map(|function| function.signature.result);
                    let mut exit = Boundary { lifter: self.lifter, id, has_returned: true };
                    if let Some((ty, slot)) = result.zip(task.model.slot(abi::name::ARGUMENTS[0])) {
                        bindings.push(Binding::fixed(
                            "result",
                            Value::new(ty, exit.get(Location::Register(slot))),
                        ));
                    }
                    let term = read(&mut exit, &bindings).map(|term| requires.implies(term));
                    self.draft.contract.extend(term.map(|term| Hint { term, claim }));
                }
                (HintKind::Ensures | HintKind::Requires, 1..) | (HintKind::Invariant, 0) => {}
                _ => {
                    let Ok(term) = read(self, &bindings) else { continue };
                    requires =
                        if hint.kind == HintKind::Requires { requires.and(term) } else { requires };
                    self.draft.hints.push(Hint { term, claim });
                }
            }
            // A guess reads no memory when the program runs.
            self.draft.computed.truncate(computed);
        }
    }
}
