//! What one input says about the holes. The sketch runs in the interpreter, with the input known
//! and the holes as symbols.

use crate::check::paths::{Call, End, Turn};
use crate::{Compiled, Input, Unit};
use std::collections::{BTreeMap, VecDeque};
use std::ops::Range;
use strata_platform::CallLayout;
use strata_program::Argument;
use strata_smt::{GaveUp, Solver};
use strata_term::Term;

const MOST_PATHS: usize = 128;
const MOST_DECISIONS: usize = 256;
const MOST_NODES: usize = 1 << 16;
/// How much is known behind a pointer that has no buffer of its own.
const KNOWN_BYTES: u64 = 256;

/// Conditions on the holes.
pub(super) struct Lesson {
    /// The sketch is right on the input.
    pub right: Term,
    /// It could not be followed to its end, so it may be right.
    pub open: Term,
}

pub(super) struct Example {
    arguments: Vec<Term>,
    pub memory: BTreeMap<u64, u8>,
    /// The memory that the sketch is known to have.
    known: Vec<Range<u64>>,
    /// Whether it has more than that.
    has_more: bool,
}

impl Example {
    /// `arguments` are constants, as wide as the sketch's parameters. `heap` is zero but for what
    /// the input says.
    pub fn new(input: &Input, arguments: Vec<Term>, heap: Range<u64>) -> Self {
        let (mut memory, mut known) = (input.memory.clone(), Vec::new());
        for (index, argument) in input.arguments.iter().enumerate() {
            match argument {
                Argument::Buffer { bytes, .. } => {
                    let start = arguments[index].as_u64().unwrap_or_default();
                    memory.extend((start..).zip(bytes.iter().copied()));
                    known.push(start..start + bytes.len() as u64);
                }
                &Argument::Scalar { bits, .. } if heap.contains(&bits) => {
                    (bits..bits + KNOWN_BYTES)
                        .for_each(|address| _ = memory.entry(address).or_default());
                    known.push(bits..bits + KNOWN_BYTES);
                }
                Argument::Scalar { .. } => {}
            }
        }
        Self { arguments, memory, known, has_more: !heap.is_empty() }
    }

    /// `is_right` judges a run that returns, by its result and its memory. `shape` is the sketch
    /// compiled with any values, for the addresses that it gives to symbols.
    pub fn lesson(
        &self,
        (sketch, shape, layout): (&Unit, &Compiled, &CallLayout),
        solver: &mut Solver,
        mut is_right: impl FnMut(Option<Term>, Term) -> Term,
    ) -> Result<Lesson, GaveUp> {
        let write = |memory: Term, (&address, &byte): (&u64, &u8)| {
            memory.write_byte(Term::word(address), Term::constant(8, byte.into()))
        };
        let stack = layout.stack.start..layout.stack_pointer;
        let uses_stack = sketch
            .functions()
            .iter()
            .flat_map(|function| &function.symbols)
            .any(|symbol| symbol.address_taken);
        let call = Call {
            unit: sketch,
            addresses: &shape.addresses,
            function: sketch.entry(),
            mapped: Some(
                self.known.iter().cloned().chain(uses_stack.then(|| stack.clone())).collect(),
            ),
            stack,
            arguments: self.arguments.clone(),
            memory: self.memory.iter().fold(strata_symbolic::arbitrary(0), write),
            most_decisions: MOST_DECISIONS,
            most_nodes: MOST_NODES,
        };
        let mut lesson = Lesson { right: Term::FALSE, open: Term::FALSE };
        let (mut waiting, mut paths) = (VecDeque::<Option<Turn>>::from([None]), 0);
        while let Some(turn) = waiting.pop_front() {
            let question = turn.as_ref().map(Turn::question).unwrap_or_default();
            if paths == MOST_PATHS {
                lesson.open = lesson.open.or(Term::all(question));
            } else if let Some(witness) = solver.solve(&question)? {
                let run = call.follow(&witness, |_, _, _, _| {});
                let when = Term::all(run.conditions.iter().copied());
                match run.end {
                    End::Returned(result) => {
                        lesson.right = lesson.right.or(when.and(is_right(result, run.memory)))
                    }
                    End::Faulted if !self.has_more => {}
                    End::Faulted | End::Cut => lesson.open = lesson.open.or(when),
                }
                waiting.extend(run.turns(turn.as_ref()).map(Some));
                paths += 1;
            }
        }
        Ok(lesson)
    }
}
