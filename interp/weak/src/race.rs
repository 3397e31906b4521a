//! Functions of a program on separate harts, and whether they can end in a forbidden state.

use crate::cat::Judgement;
use crate::error::unplaced;
use crate::event::Location;
use crate::execution::Graph;
use crate::question::{Coverage, Outcome, Question};
use crate::scenario::Start;
use crate::search::Search;
use crate::{CatModel, Cycle, Scenario, Suggestion, WeakError, Witness, repair};
use std::ops::ControlFlow;
use std::sync::Arc;
use strata_base::{Control, Verdict};
use strata_isa::Model;
use strata_platform::{Call, Options, launch};
use strata_program::{Argument, Program};
use strata_property::{Expression, Moment, Problem, Scope, Value};
use strata_term::Term;

const MOST_HARTS: usize = 16;
/// The bounds on loops to try when the user sets none.
const BOUNDS: [u32; 4] = [2, 4, 8, 16];

pub struct Race {
    scenario: Scenario,
    forbidden: Expression,
    bounds: Vec<u32>,
}

/// A proof comes with the cycle that forbids one candidate with that ending, if one was seen.
pub type RaceVerdict = Verdict<Option<Cycle>, Box<Violation>>;

pub struct Violation {
    pub witness: Witness,
    /// The final value of each global that the condition names.
    pub values: Vec<(String, u64)>,
    pub repair: Result<Option<Vec<Suggestion>>, WeakError>,
    /// Why the repaired program is still not known to be safe, if it is not.
    pub doubt: Option<String>,
}

impl Race {
    /// Each function gets a hart, a share of the stack and thread storage, and zero for any argument.
    pub fn new(
        model: Arc<Model>,
        program: Arc<Program>,
        threads: &[String],
        forbidden: &str,
        unroll: Option<u32>,
    ) -> Result<Self, WeakError> {
        if threads.is_empty() || threads.len() > MOST_HARTS {
            return Err(unplaced(format!("a race has from 1 to {MOST_HARTS} threads")));
        }
        let forbidden = Expression::parse("--forbid", forbidden)?;
        let (mut harts, mut shared) = (Vec::new(), None);
        for (number, name) in (0..).zip(threads) {
            let function = program.function(name).map_err(unplaced)?;
            let arguments = function
                .signature
                .parameters
                .iter()
                .map(|parameter| Argument::Scalar { ty: parameter.ty.clone(), bits: 0 })
                .collect();
            let options = Options {
                platform: Some(strata_platform::PlatformKind::Linux),
                call: Some(Call { function, arguments }),
                ..Options::default()
            };
            let launched = launch(&program, &model, &options).map_err(unplaced)?;
            let (mut hart, layout) = (
                launched.hart,
                launched.call.ok_or_else(|| unplaced("the thread cannot be called"))?,
            );
            let memory = shared.get_or_insert(launched.memory);
            let (sp, tp) = model
                .slot("sp")
                .zip(model.slot("tp"))
                .ok_or_else(|| unplaced("races need a RISC-V model"))?;
            let share = (layout.stack_pointer - layout.stack.start) / MOST_HARTS as u64;
            let mut storage = vec![0; program.tls.as_ref().map_or(0, |tls| tls.size as usize)];
            let own_storage = (layout.stack_pointer - number * share)
                .saturating_sub(storage.len() as u64)
                & !0xfff;
            memory
                .peek(hart.get(tp), &mut storage)
                .and_then(|()| memory.poke(own_storage, &storage))
                .map_err(unplaced)?;
            hart.set(tp, own_storage);
            let top = own_storage.saturating_sub(0x1000);
            hart.set(sp, top);
            let stack = layout.stack_pointer - (number + 1) * share..top;
            let name = if threads.iter().filter(|other| *other == name).count() > 1 {
                format!("{name}#{number}")
            } else {
                name.clone()
            };
            harts.push(Start { name, hart, end: layout.return_address, stack });
        }
        let scenario = Scenario {
            model,
            program,
            memory: shared.unwrap_or_default(),
            harts,
            annotations: Default::default(),
            unroll: 0,
            is_litmus: false,
        };
        // A mistake in the condition is reported even if no execution gets as far as needing it.
        forbidden.truth(&mut Final { scenario: &scenario, outcome: None })?;
        Ok(Self { scenario, forbidden, bounds: unroll.map_or(BOUNDS.into(), |bound| vec![bound]) })
    }

    pub fn decide(&self, cat: &CatModel, control: &Control) -> Result<RaceVerdict, WeakError> {
        crate::in_parallel(&[()], |()| self.deepen(cat, control))?.remove(0)
    }

    fn deepen(&self, cat: &CatModel, control: &Control) -> Result<RaceVerdict, WeakError> {
        let mut last = None;
        for &unroll in &self.bounds {
            let scenario = Scenario { unroll, ..self.scenario.clone() };
            match Search::new(&scenario, cat, control).and_then(|mut it| self.judge(&mut it)) {
                Ok((verdict @ Verdict::Unknown(_), coverage))
                    if coverage.was_small && coverage.cut.is_some() =>
                {
                    last = Some(verdict)
                }
                Ok((verdict, _)) => return Ok(verdict),
                Err(error) if error.is_unknown() => {
                    return Ok(last.unwrap_or_else(|| Verdict::unknown(error)));
                }
                Err(error) => return Err(error),
            }
        }
        last.ok_or_else(|| unplaced("there is no bound to try"))
    }

    fn judge(&self, search: &mut Search) -> Result<(RaceVerdict, Coverage), WeakError> {
        let mut hunt = Hunt::new(&self.forbidden);
        let coverage = search.ask(&[], &mut hunt)?;
        let verdict = if let Some((witness, values)) = hunt.found.take() {
            let repair = repair::suggest(search, &mut hunt);
            let doubt = repair.iter().flatten().find_map(|found| {
                match search.ask(&repair::fences(found), &mut hunt) {
                    Ok(coverage) => doubt(search.scenario, &coverage),
                    Err(error) => Some(error.to_string()),
                }
            });
            Verdict::Unsafe(Box::new(Violation { witness, values, repair, doubt }))
        } else if let Some(reason) = doubt(search.scenario, &coverage) {
            Verdict::unknown(reason)
        } else {
            hunt.takes_any_cycle = true;
            if hunt.cycle.is_none() {
                // The proof stands, even if time runs out before its illustration is found.
                _ = search.show_rejected(&mut hunt);
            }
            Verdict::Safe(hunt.cycle)
        };
        Ok((verdict, coverage))
    }
}

/// Why a search that found no race is no proof.
fn doubt(scenario: &Scenario, coverage: &Coverage) -> Option<String> {
    let name = |hart: usize| &scenario.harts[hart].name;
    let reason = if let Some((hart, pc, reason)) = &coverage.stuck {
        format!("{} can get stuck at {}: {reason}", name(*hart), scenario.place(*pc))
    } else if let Some((hart, pc)) = coverage.cut {
        let (place, bound) = (scenario.place(pc), scenario.unroll);
        format!("a loop of {} was cut at {place}, with --unroll {bound}", name(hart))
    } else if !coverage.has_ending {
        "no execution ends: in each, some thread waits for ever".to_owned()
    } else {
        return None;
    };
    Some(format!("no race was found, but {reason}"))
}

/// The verdict first.
pub fn race_lines(verdict: &RaceVerdict) -> Vec<String> {
    let details = match verdict {
        Verdict::Safe(Some(cycle)) => cycle.lines(),
        Verdict::Safe(None) => vec!["no execution that the model allows ends so".into()],
        Verdict::Unknown(undecided) => undecided.reasons.clone(),
        Verdict::Unsafe(found) => (found.values.iter())
            .map(|(name, value)| format!("{name} = {value:#x}"))
            .chain(found.witness.lines())
            .chain(repair::lines(&found.repair))
            .chain(found.doubt.iter().map(|doubt| format!("with them, {doubt}")))
            .collect(),
    };
    [verdict.word().to_owned()].into_iter().chain(details).collect()
}

/// The globals at the end of an execution. With no outcome they are unknown, so nothing short-circuits.
struct Final<'a> {
    scenario: &'a Scenario,
    outcome: Option<&'a Outcome<'a>>,
}

impl Scope for Final<'_> {
    fn xlen(&self) -> u32 {
        self.scenario.program.xlen
    }

    fn program(&self) -> Option<&Program> {
        Some(&self.scenario.program)
    }

    fn variable(&mut self, _: &str, _: Moment) -> Result<Option<Value>, Problem> {
        Ok(None)
    }

    fn register(&mut self, _: &str, _: Moment) -> Result<Option<Value>, Problem> {
        Err("each hart has its own registers; store the value in a global".into())
    }

    fn load(&mut self, address: Term, size: u32, at: Moment) -> Result<Term, Problem> {
        let Some((outcome, address)) = self.outcome.zip(address.as_u64()) else {
            return Ok(Term::apply("final", 8 * size, &[address]));
        };
        let value = if matches!(at, Moment::Entry) {
            self.scenario.memory.peek_value(address, size).ok()
        } else {
            outcome.value(Location { address, size })
        };
        value
            .map(|value| Term::constant(8 * size, value.into()))
            .ok_or_else(|| Problem::unreadable(format!("nothing is mapped at {address:#x}")))
    }
}

struct Hunt<'a> {
    forbidden: &'a Expression,
    found: Option<(Witness, Vec<(String, u64)>)>,
    cycle: Option<Cycle>,
    /// Set once the outcome is known to be forbidden, and only a reason is missing.
    takes_any_cycle: bool,
}

impl<'a> Hunt<'a> {
    fn new(forbidden: &'a Expression) -> Self {
        Self { forbidden, found: None, cycle: None, takes_any_cycle: false }
    }
}

impl Question for Hunt<'_> {
    fn observes(&self, _: u64) -> bool {
        true
    }

    fn considers(&mut self, outcome: &Outcome) -> Result<bool, WeakError> {
        Ok(self
            .forbidden
            .truth(&mut Final { scenario: outcome.scenario, outcome: Some(outcome) })?
            != Term::FALSE)
    }

    fn judged(
        &mut self,
        outcome: &Outcome,
        graph: &Graph,
        judgement: Judgement,
    ) -> ControlFlow<()> {
        if judgement.failed.is_some() {
            Cycle::keep_best(&mut self.cycle, outcome, judgement);
            let is_done = self.takes_any_cycle && self.cycle.is_some();
            return if is_done { ControlFlow::Break(()) } else { ControlFlow::Continue(()) };
        }
        let value = |name: &str| {
            let global =
                outcome.scenario.program.global(name).filter(|global| global.ty.is_scalar())?;
            Some((
                name.to_owned(),
                outcome.value(Location {
                    address: global.address,
                    size: global.ty.size().min(8) as u32,
                })?,
            ))
        };
        let values = itertools::Itertools::unique(self.forbidden.names().into_iter())
            .filter_map(value)
            .collect();
        self.found = Some((Witness::new(outcome, graph, &judgement), values));
        ControlFlow::Break(())
    }
}
