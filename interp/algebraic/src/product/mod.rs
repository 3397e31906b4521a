//! Whether two functions do the same, as a question about one program that runs both.
//!
//! Each side is lifted to the core ML, with all outside its frames in shared terms (`world`). Runs
//! suggest which rounds of their loops belong together (`align`), which gives a product (`weave`),
//! and which of its variables follow from others (`ties`). The prover then infers the product's types
//! (`proof`). None of those guesses is trusted, and a difference counts only once it is run (`replay`).

mod align;
mod fuse;
mod globals;
mod graph;
mod image;
mod inputs;
mod library;
mod normal;
mod origins;
mod pair;
mod placement;
mod proof;
mod recursion;
mod replay;
mod search;
mod sides;
mod ties;
mod verdict;
mod weave;
mod world;

pub use pair::{Comparison, Pair, Side, UNDECLARED};
pub use replay::Difference;
pub use verdict::{Equivalence, Report, Verdict};

use crate::ProveError;
use itertools::Itertools;
use std::sync::Arc;
use strata_base::Control;

/// Each may be defined or not, and each way is a comparison of its own.
const MOST_WEAK_SYMBOLS: usize = 4;

/// Decides the comparison however its files are linked.
pub fn compare(pair: &Pair, control: &Control) -> Result<Report, ProveError> {
    let report = search::decide(pair, control)?;
    let sides = &pair.comparison.sides;
    let weak = sides.iter().flat_map(|side| side.program.weak_imports()).unique().collect_vec();
    let Some(proof) = report.verdict.proof().filter(|_| !weak.is_empty()) else {
        return Ok(report);
    };
    let all_defined = linked_with(pair, &weak, control)?;
    let is_unchanged = |side: usize| {
        let byte = |pair: &Pair, address| pair.images[side].read(address, 1);
        let mut used = proof.footprint[side].iter().flat_map(|&(start, end)| start..end);
        used.all(|address| byte(pair, address) == byte(&all_defined, address))
    };
    if (0..2).all(is_unchanged) {
        return Ok(report);
    } else if weak.len() > MOST_WEAK_SYMBOLS {
        let reason = format!("{} weak symbols may each be defined or not", weak.len());
        return Ok(Verdict::unknown(reason).into());
    }
    for defined in weak.into_iter().powerset().skip(1) {
        let linking = format!("{} defined", defined.join(", "));
        let mut own = search::decide(&linked_with(pair, &defined, control)?, control)?;
        match &mut own.verdict {
            Verdict::Safe(_) => continue,
            Verdict::Unsafe(found) => found.circumstances.push(("linked with".to_owned(), linking)),
            Verdict::Unknown(open) => open
                .reasons
                .iter_mut()
                .for_each(|reason| *reason = format!("with {linking}, {reason}")),
        }
        return Ok(own);
    }
    Ok(report)
}

fn linked_with(pair: &Pair, defined: &[String], control: &Control) -> Result<Pair, ProveError> {
    let mut linked = pair.comparison.clone();
    for Side { program, function, .. } in &mut linked.sides {
        *program = Arc::new(
            program.with_defined(defined).map_err(|why| ProveError::Call(why.to_string()))?,
        );
        function.address =
            program.function(&function.name).map_or(function.address, |own| own.address);
    }
    Pair::new(&linked, control)
}
