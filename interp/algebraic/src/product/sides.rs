//! Lifting both sides, until they agree on how globals are cut up.

use super::globals::{Global, Globals};
use super::graph::{Graph, Purpose};
use super::origins;
use super::pair::Pair;
use super::world::{Findings, Observable, Unrolled, World};
use crate::lift::{LiftError, lift_among};
use crate::ml::{Block, Ml};
use itertools::Itertools;
use std::cell::RefCell;
use std::ops::Range;
use std::rc::Rc;
use strata_base::Control;
use strata_smt::{Solution, Tape};
use strata_term::{Op, Term, post_order};

const MOST_LIFTINGS: usize = 12;
const STEPS_TO_FIND_ARRAYS: usize = 300;

/// For each side, the entries of the recursive functions that are taken to be equal, in pairs.
pub type Assumed = [Vec<u64>; 2];

/// Why no proof can rest on two lifted sides.
#[derive(Debug, thiserror::Error)]
pub enum Flaw {
    #[error("{0}: {1}")]
    NotLifted(String, LiftError),
    #[error("the variables of the two sides could not be told from their arrays")]
    Unsettled,
    #[error("{0} {1}")]
    Pointer(String, &'static str),
    #[error("{0} has vector code, which is proved only up to a length")]
    Vectors(String),
}

pub struct Lifted {
    pub ml: Ml,
    pub findings: Findings,
}

pub struct Sides {
    pub lifted: [Lifted; 2],
    pub globals: Vec<Global>,
    /// The pointers among the inputs whose alignment a side looks at.
    pub aligned: Vec<Term>,
    /// Code that looks at one may load the whole word round a byte, which pages make safe.
    pub reads_words: bool,
}

impl Sides {
    /// `inputs` are some that meet the precondition, a typical one first.
    pub fn lift(
        pair: &Pair,
        assumed: &Assumed,
        unrolled: Option<&Unrolled>,
        inputs: &[Rc<Solution>],
        control: &Control,
    ) -> Result<Self, Flaw> {
        let (globals, mut arrays) = (RefCell::<Globals>::default(), [Vec::new(), Vec::new()]);
        let mut reads_words = unrolled.is_some_and(|own| own.reads_words);
        for _ in 0..MOST_LIFTINGS {
            let lift = |side: usize| {
                let (assumed, findings) = (&assumed[side], RefCell::default());
                let world = World {
                    pair,
                    side,
                    globals: &globals,
                    assumed,
                    control,
                    unrolled,
                    reads_words,
                    findings,
                };
                let ml = lift_among(&world, &pair.tasks[side], &inputs[0], &arrays[side], control);
                let ml = ml.map_err(|why| {
                    Flaw::NotLifted(pair.comparison.sides[side].name.clone(), why)
                })?;
                Ok::<_, Flaw>(Lifted { ml, findings: world.findings.into_inner() })
            };
            let lifted = [lift(0)?, lift(1)?];
            let mut globals = globals.borrow_mut();
            let aligned =
                if unrolled.is_none() { aligned_pointers(pair, &lifted) } else { Vec::new() };
            let is_news = !aligned.is_empty() && !std::mem::replace(&mut reads_words, true);
            if std::mem::take(&mut globals.has_changed) || is_news {
                continue;
            }
            let found = lifted.each_ref().map(|own| arrays_in_frame(&own.ml, inputs));
            if (0..2).all(|side| found[side].iter().all(|bytes| arrays[side].contains(bytes))) {
                let globals = globals.current().into_iter().map(|own| globals.all[own].clone());
                return Ok(Self { lifted, globals: globals.collect(), aligned, reads_words });
            }
            arrays.iter_mut().zip(found).for_each(|(known, found)| known.extend(found));
        }
        Err(Flaw::Unsettled)
    }

    pub fn are_loop_free(&self) -> bool {
        self.lifted.iter().all(|own| own.ml.is_loop_free())
    }

    pub fn are_recursive(&self) -> bool {
        self.lifted.iter().any(|own| own.ml.procedures.len() > 1)
    }

    /// What the values of an outcome are. A side that never ends does not say.
    pub fn observables(&self) -> &[Observable] {
        let own = self.lifted.iter().map(|own| &own.findings.observables[..]);
        own.max_by_key(|own| own.len()).unwrap_or_default()
    }

    /// Why no proof may rest on these programs.
    pub fn flaw(&self, pair: &Pair) -> Option<Flaw> {
        (0..2).find_map(|side| {
            let Lifted { ml, findings } = &self.lifted[side];
            let (image, name) = (&pair.images[side], &pair.comparison.sides[side].name);
            if findings.lacks_vectors {
                return Some(Flaw::Vectors(name.clone()));
            }
            let strays = ml.arenas.iter().any(|own| !image.layout.stack.contains(&own.bytes.start));
            let mistake = strays.then_some("has a pointer that may or may not be to its own frame");
            Some(Flaw::Pointer(
                name.clone(),
                mistake.or_else(|| origins::mistake(ml, image, findings))?,
            ))
        })
    }
}

fn aligned_pointers(pair: &Pair, lifted: &[Lifted; 2]) -> Vec<Term> {
    let splits_word = |part: &Term| match (part.op(), part.args()) {
        (Op::And, &[_, bits]) => matches!(bits.as_signed(), Some(3 | 7 | -4 | -8)),
        (Op::Extract { low: 0 }, _) => matches!(part.width(), 2 | 3),
        _ => false,
    };
    let parts = post_order(lifted.iter().flat_map(|own| &own.ml.blocks).flat_map(Block::terms));
    let sources = parts.into_iter().filter(splits_word).map(Term::leaves);
    let tested = sources.filter(|own| !own.iter().any(|leaf| leaf.is_memory())).concat();
    let pointers = pair
        .inputs
        .iter()
        .filter(|own| own.ty.pointee().is_some() || pair.buffer_of(own).is_some());
    pointers.map(|own| own.value).filter(|pointer| tested.contains(pointer)).collect()
}

/// The slots of the frame that runs reach by computed addresses, and so are parts of arrays.
fn arrays_in_frame(ml: &Ml, inputs: &[Rc<Solution>]) -> Vec<Range<u64>> {
    let Some(mut graph) = Graph::of_side(ml).filter(|_| !ml.arenas.is_empty()) else {
        return Vec::new();
    };
    let strays: Vec<Vec<_>> = graph
        .nodes
        .iter_mut()
        .map(|node| {
            let is_stray = |claim: &mut super::graph::Claim| {
                matches!(claim.purpose, Purpose::Faithful(Some(_)))
            };
            node.claims.extract_if(.., is_stray).collect()
        })
        .collect();
    let visits = graph.run(inputs, STEPS_TO_FIND_ARRAYS).into_iter().flatten();
    let (visits, mut found) = (visits.into_group_map_by(|visit| visit.node), Vec::new());
    for (node, claim) in
        strays.iter().enumerate().flat_map(|(node, own)| own.iter().map(move |claim| (node, claim)))
    {
        let Purpose::Faithful(Some((address, size))) = claim.purpose else { continue };
        let (symbols, tape) = (graph.nodes[node].symbols(), Tape::new(&[claim.fails, address]));
        let values =
            visits.get(&node).into_iter().flatten().map(|visit| visit.evaluate(&symbols, &tape));
        let hits = values.filter(|own| own[0].holds()).filter_map(|own| own[1].term().as_u64());
        found.extend(hits.minmax().into_option().map(|(low, high)| low..high + u64::from(size)));
    }
    found
}
