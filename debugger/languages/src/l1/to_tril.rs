//! From L0 to one TRIL function, `void run_CORE(u64 *memory, u64 *input, u64 *output, u64 steps)`.
//!
//! Each push and pop of a queue has a fixed word, since a step is a straight line that starts and
//! ends with empty queues.

use super::l0::{COUNTER, ENTRY, INPUT, Instruction, L0, OUTPUT, Register, Statement, WORD, Word};
use super::run::{Observed, Run};
use super::syntax::{Program, state_region};
use crate::lowering::{Home, Lowered, Role, Variable, Writer, record};
use crate::native::{buffer, scalar};
use itertools::Itertools;
use rustc_hash::FxHashMap;
use std::sync::Arc;
use strata_base::Source;
use strata_program::{Argument, Type};

/// The positions of the function's buffers among its parameters.
pub(super) const MEMORY_PARAMETER: usize = 0;
pub(super) const INPUT_PARAMETER: usize = 1;
pub(super) const OUTPUT_PARAMETER: usize = 2;

const L1_LAYER: usize = 0;
const L0_LAYER: usize = 1;

pub fn to_tril(program: &Program, l0: &L0) -> Lowered {
    let listing = Source::new(format!("{}.l0", program.source.name()), &l0.to_string());
    let mut out = Writer::new(&[&program.source, &listing]);
    let parameters =
        [("Address", "memory"), ("Address", "inputs"), ("Address", "outputs"), ("Int64", "steps")];
    out.method(&format!("run_{}", program.cores[0].name), "NoType", &parameters);
    let (mut line, mut turns) = (l0.regions.len() as u32, FxHashMap::default());
    for block in &l0.blocks {
        line += 1;
        out.block(block.name);
        out.label(L0_LAYER, block.name.to_owned());
        if block.name == ENTRY {
            out.mark(L1_LAYER, block.statements[0].line, Role::Inner);
            out.mark(L0_LAYER, line, Role::Inner);
            for (stream, parameter) in [(INPUT, INPUT_PARAMETER), (OUTPUT, OUTPUT_PARAMETER)] {
                if l0.region(stream).is_some() {
                    out.tree(format!("(astore temp={stream} (aload parm={parameter}))"));
                }
            }
        }
        for stage in block.statements.chunk_by(|_, next| next.enters.is_none()) {
            let (start, mut bound) = (out.here(), Vec::new());
            stage[0].enters.iter().for_each(|name| out.label(L1_LAYER, name.clone()));
            for statement in stage {
                line += 1;
                let role = if statement.begins { Role::Statement } else { Role::Inner };
                out.mark(L1_LAYER, statement.line, role);
                out.mark(L0_LAYER, line, Role::Statement);
                translate(&statement.instruction, l0, &mut turns, &mut out);
                bound.extend(statement.binds.is_some().then(|| (statement, out.here())));
            }
            let lines = start..out.here();
            let locals = stage_variables(program, l0, stage, &bound, lines);
            out.layers[L1_LAYER].variables.extend(locals);
        }
    }
    out.layers[L1_LAYER].variables.extend(actor_variables(program, l0));
    out.layers[L0_LAYER].variables.extend(l0_variables(l0));
    out.finish()
}

/// `turns` counts the pushes (true) and the pops (false) of each queue so far.
fn translate<'a>(
    instruction: &'a Instruction,
    l0: &L0,
    turns: &mut FxHashMap<(&'a str, bool), u64>,
    out: &mut Writer,
) {
    let get = |register: &Register| format!("(lload temp={register})");
    let slot =
        |slot: &Word| format!("offset={} (aload parm=0)", l0.offset_of(&slot.region) + slot.offset);
    let mut next_word = |name: &'a str, is_push| match l0.region(name) {
        Some(queue) if queue.is_in_memory() => {
            let turn = turns.entry((name, is_push)).or_default();
            *turn += 1;
            slot(&Word { region: name.to_owned(), offset: (*turn - 1) % queue.words * WORD })
        }
        _ => format!("(aload temp={name})"),
    };
    out.tree(match instruction {
        Instruction::Constant(to, value) => format!("(lstore temp={to} (lconst {value}))"),
        Instruction::Limit(to) => format!("(lstore temp={to} (lload parm=3))"),
        Instruction::Load(to, from) => format!("(lstore temp={to} (lloadi {}))", slot(from)),
        Instruction::Store(to, from) => format!("(lstorei {} {})", slot(to), get(from)),
        Instruction::Push(to, from) => format!("(lstorei {} {})", next_word(to, true), get(from)),
        Instruction::Pop(to, from) => {
            format!("(lstore temp={to} (lloadi {}))", next_word(from, false))
        }
        Instruction::Arithmetic(operator, [to, a, b]) => {
            let opcode = ["ladd", "lsub", "lmul", "ludiv", "lurem"][*operator as usize];
            format!("(lstore temp={to} ({opcode} {} {}))", get(a), get(b))
        }
        Instruction::Jump(target) => format!("(goto target={target})"),
        Instruction::BranchBelow([a, b], [then, _]) => {
            format!("(iflucmplt target={then} {} {})", get(a), get(b))
        }
        Instruction::Terminate => "(return)".to_owned(),
    });
    if let Instruction::BranchBelow(_, [_, otherwise]) = instruction {
        out.tree(format!("(goto target={otherwise})"));
    } else if let Some(stream @ (INPUT | OUTPUT)) = instruction.region() {
        out.tree(format!("(astore temp={stream} (aladd (aload temp={stream}) (lconst {WORD})))"));
    }
}

fn in_memory(name: &str, ty: Type, offset: u64) -> Variable {
    let home = Home::Buffer { parameter: MEMORY_PARAMETER, offset };
    Variable { name: name.to_owned(), ty, home, scope: None }
}

fn in_register(name: String, register: Register) -> Variable {
    Variable { name, ty: Type::unsigned(64), home: Home::Symbol(register.to_string()), scope: None }
}

/// The names that a leaf or a handler binds, each from a line of TRIL on, and a handler's fields.
fn stage_variables(
    program: &Program,
    l0: &L0,
    stage: &[Statement],
    bound: &[(&Statement, u32)],
    lines: std::ops::Range<u32>,
) -> Vec<Variable> {
    let mut variables = Vec::new();
    for (statement, from) in bound.iter().unique_by(|(statement, _)| &statement.binds) {
        let named = statement.binds.clone().zip(statement.instruction.result());
        variables.extend(named.map(|(name, register)| Variable {
            scope: Some(*from..lines.end),
            ..in_register(name, register)
        }));
    }
    let owner = stage[0].enters.as_ref().and_then(|name| name.split_once('.'));
    for actor in
        program.actors.iter().filter(|actor| owner.is_some_and(|own| own.0 == actor.name.text))
    {
        let offsets = (l0.offset_of(&state_region(&actor.name))..).step_by(WORD as usize);
        variables.extend(actor.fields.iter().zip(offsets).map(|((field, _), offset)| Variable {
            scope: Some(lines.clone()),
            ..in_memory(&field.text, Type::unsigned(64), offset)
        }));
    }
    variables
}

/// Each actor is a record of its fields.
fn actor_variables(program: &Program, l0: &L0) -> Vec<Variable> {
    let mut variables = Vec::new();
    for actor in &program.actors {
        let fields = actor.fields.iter().map(|(field, _)| (field.text.clone(), Type::unsigned(64)));
        let ty = record(&actor.name.text, fields);
        variables.push(in_memory(&actor.name.text, ty, l0.offset_of(&state_region(&actor.name))));
    }
    variables.push(in_memory(COUNTER, Type::unsigned(64), l0.offset_of(COUNTER)));
    variables
}

fn l0_variables(l0: &L0) -> Vec<Variable> {
    let registers = l0.instructions().filter_map(Instruction::result).sorted().dedup();
    let regions = l0.regions.iter().filter(|region| region.is_in_memory()).map(|region| {
        let ty = Type::Array { element: Arc::new(Type::unsigned(64)), count: Some(region.words) };
        in_memory(&region.name, ty, l0.offset_of(&region.name))
    });
    registers.map(|register| in_register(register.to_string(), register)).chain(regions).collect()
}

impl Run {
    /// What the function is called with.
    pub fn arguments(&self, program: &Program, l0: &L0) -> Vec<Argument> {
        vec![
            buffer(&vec![0; l0.memory_words() as usize]),
            buffer(&self.inputs),
            buffer(&vec![0; self.steps as usize * program.outputs_per_step()]),
            scalar(self.steps),
        ]
    }
}

impl Observed {
    /// What the function has left in the buffer of each parameter.
    pub fn in_buffers(
        program: &Program,
        l0: &L0,
        mut words: impl FnMut(usize) -> Vec<u64>,
    ) -> Self {
        let memory = words(MEMORY_PARAMETER);
        let fields = field_offsets(program, l0).map(|offset| memory[(offset / WORD) as usize]);
        Self { outputs: words(OUTPUT_PARAMETER), fields: fields.collect() }
    }
}

/// Where each field is in the function's memory, in declared order.
pub(super) fn field_offsets(program: &Program, l0: &L0) -> impl Iterator<Item = u64> {
    program.actors.iter().flat_map(|actor| {
        let start = l0.offset_of(&state_region(&actor.name));
        (0..actor.fields.len() as u64).map(move |index| start + index * WORD)
    })
}
