//! Lifting both sides, until they agree on how globals are cut up.

use super::globals::{Global, Globals};
use super::graph::{Graph, Purpose};
use super::origins;
use super::pair::Pair;
use super::world::{Findings, Observable, World};
use crate::lift::{LiftError, Unrolling, lift_among};
use crate::ml::Ml;
use itertools::Itertools;
use std::cell::RefCell;
use std::ops::Range;
use std::rc::Rc;
use strata_base::Control;
use strata_smt::{Solution, Tape};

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
}

pub struct Lifted {
    pub ml: Ml,
    pub findings: Findings,
}

pub struct Sides {
    pub lifted: [Lifted; 2],
    pub globals: Vec<Global>,
}

impl Sides {
    /// `inputs` are some that meet the precondition, a typical one first.
    pub fn lift(
        pair: &Pair,
        assumed: &Assumed,
        unrolling: Option<&Unrolling>,
        inputs: &[Rc<Solution>],
        control: &Control,
    ) -> Result<Self, Flaw> {
        let (globals, mut arrays) = (RefCell::<Globals>::default(), [Vec::new(), Vec::new()]);
        for _ in 0..MOST_LIFTINGS {
            let lift = |side: usize| {
                let (assumed, findings) = (&assumed[side], RefCell::default());
                let world =
                    World { pair, side, globals: &globals, assumed, control, unrolling, findings };
                let ml = lift_among(&world, &pair.tasks[side], &inputs[0], &arrays[side], control);
                let ml = ml.map_err(|why| {
                    Flaw::NotLifted(pair.comparison.sides[side].name.clone(), why)
                })?;
                Ok::<_, Flaw>(Lifted { ml, findings: world.findings.into_inner() })
            };
            let lifted = [lift(0)?, lift(1)?];
            let mut globals = globals.borrow_mut();
            if std::mem::take(&mut globals.has_changed) {
                continue;
            }
            let found = lifted.each_ref().map(|own| arrays_in_frame(&own.ml, inputs));
            if (0..2).all(|side| found[side].iter().all(|bytes| arrays[side].contains(bytes))) {
                let globals = globals.current().into_iter().map(|own| globals.all[own].clone());
                return Ok(Self { lifted, globals: globals.collect() });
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
            let strays = ml.arenas.iter().any(|own| !image.layout.stack.contains(&own.bytes.start));
            let mistake = strays.then_some("has a pointer that may or may not be to its own frame");
            Some(Flaw::Pointer(
                name.clone(),
                mistake.or_else(|| origins::mistake(ml, image, findings))?,
            ))
        })
    }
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
