//! Does a core do what the model says, for every program?
//!
//! The design and what watches it become one [`system`], with a claim for each instruction. Threads
//! [`search`] it from reset while another tries [`induction`]. What they find is [`replay`]ed.

mod classes;
mod induction;
mod named;
mod operands;
mod replay;
pub mod report;
mod rvfi;
mod scope;
mod search;
mod sketch;
mod sources;
mod system;
mod tracking;
mod witness;

pub(crate) use named::halts_at_traps;
pub use replay::LONGEST_SILENCE;

use crate::referee::Referee;
use crate::sat::unroll::Template;
use crate::{Design, Mnemonics};
use classes::{Classes, Meaning, Standing};
use induction::Induction;
use itertools::Itertools;
use replay::Replayed;
use report::{Outcome, Proof, Row};
use scope::Scope;
use search::{Board, Searcher};
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, PoisonError};
use strata_base::{Control, Diagnostic, Undecided, Verdict};
use strata_isa::Model;
use system::{System, Topic};

/// With no `patience` in the binding, this is tried first, and raised if the core is only slow.
const FIRST_PATIENCE: u32 = 8;
/// Each cycle takes memory in every thread.
pub const DEEPEST: u32 = 2_000;
/// Induction goes through for a core with RVFI at once or not at all, and each further cycle costs seconds.
const DEEPEST_WITH_RVFI: u32 = 3;
const MOST_THREADS: usize = 8;

#[derive(Clone, Debug, Default)]
pub struct Request {
    /// If there are any, only these instructions are judged, or these claims, such as `(registers)`.
    pub only: Mnemonics,
    /// The last cycle to look at.
    pub depth: Option<u32>,
}

pub fn check(
    design: &Arc<Design>,
    model: &Model,
    request: &Request,
    control: &Control,
) -> Result<Outcome, Diagnostic> {
    let slots = design.slots(model)?;
    let referee = Referee { design, model, slots: &slots };
    let scope = Scope::new(&request.only, &design.binding.skip);
    let mut classes = Classes::of(model, &design.binding.skip, &scope.instructions, control)?;
    let mut patience = design.binding.patience.map_or(FIRST_PATIENCE, |it| it.get().into());
    'patience: loop {
        let mut system = System::new(design)?;
        // RVFI does not say which instruction a core hangs on.
        let judges_hangs = design.xlen().is_none() || scope.instructions.0.is_empty();
        match design.xlen() {
            Some(_) => {
                rvfi::watch(&mut system, model, &mut classes, judges_hangs.then_some(patience))
            }
            None => named::watch(&mut system, model, &slots, &classes, patience)?,
        }
        let unasked = scope.narrow(&mut system.claims)?;
        system.claims.sort_by_key(|claim| !matches!(claim.topic, Topic::Instruction(_)));
        let depth = request.depth.unwrap_or(DEEPEST).min(DEEPEST);
        let board = Arc::new(Board::new(system.claims.len(), depth, control));
        let deepest = design.xlen().map_or(2 * patience + 8, |_| DEEPEST_WITH_RVFI);
        let induction = run(&mut system, &board, deepest.min(depth + 1));

        let mut found =
            std::mem::take(&mut *board.found.lock().unwrap_or_else(PoisonError::into_inner));
        // A claim's later witnesses are the more polished.
        found.reverse();
        found.sort_by_key(|witness| (witness.cycle, witness.instruction, witness.claim));
        let row = |(number, claim): (usize, &system::Claim)| Row {
            name: claim.topic.to_string(),
            depth: board.cleared[number].load(Relaxed).checked_sub(1),
            fails: found.iter().find(|it| it.claim == number).map(|it| it.cycle),
        };
        let rows: Vec<_> = system.claims.iter().enumerate().map(row).collect();
        let cleared = rows.iter().map(|row| row.depth).min().flatten();

        let (mut reasons, mut verdict) = (Vec::new(), None);
        for witness in found.iter().unique_by(|it| it.claim) {
            match replay::replay(design, &referee, &classes, witness, halts_at_traps(design, model))? {
                Replayed::Confirmed(mut confirmed) => {
                    confirmed.is_shortest = cleared.map_or(0, |cycle| cycle + 1) >= witness.cycle;
                    verdict = Some(Verdict::Unsafe(confirmed));
                    break;
                }
                Replayed::Slow(idle) if system.claims[witness.claim].topic == Topic::Progress => {
                    patience = (2 * patience).max(idle as u32 + 1);
                    continue 'patience;
                }
                _ => reasons.push(format!(
                    "the solver has {} fail in cycle {}, which the simulator and the model do not confirm",
                    rows[witness.claim].name, witness.cycle
                )),
            }
        }
        let left_out = left_out(&classes, unasked);
        let is_whole =
            classes.all.iter().all(|class| class.is_judged() || class.standing != Standing::Judged);
        let proved = induction
            .filter(|it| found.is_empty() && cleared.is_some_and(|cycle| cycle + 1 >= it.depth));
        let verdict = verdict.unwrap_or_else(|| match proved {
            Some(induction) if is_whole => {
                let title = format!("{} does what the model {} says", design.name(), model.name());
                Verdict::Safe(Proof {
                    induction: induction.depth,
                    certificate: induction.certificate(&system, &title),
                })
            }
            Some(_) => Verdict::Unknown(Undecided {
                reasons: vec![
                    "some instructions cannot be judged; the binding's `skip` leaves them out"
                        .into(),
                ],
                established: vec!["the others are right for all time, by induction".into()],
            }),
            None => {
                reasons.extend(control.check().err().map(|interruption| interruption.to_string()));
                reasons.extend(reasons.is_empty().then(|| {
                    format!("the search ends at cycle {depth}, and induction did not go through")
                }));
                let established = cleared.map(|cycle| {
                    format!("nothing that was judged goes wrong within {cycle} cycles of reset")
                });
                Verdict::Unknown(Undecided {
                    reasons,
                    established: established.into_iter().collect(),
                })
            }
        });
        let assumptions = assumptions(design, model, judges_hangs);
        return Ok(Outcome { verdict, depth: cleared, rows, left_out, assumptions });
    }
}

/// Runs the threads to their end.
fn run(system: &mut System, board: &Arc<Board>, deepest_induction: u32) -> Option<Induction> {
    let observed = system.observed();
    let system = &*system;
    let exact = Arc::new(Template::new(&system.latches, &observed));
    let outline = system.design.xlen().map(|_| sketch::Outline::of(system));
    let searcher = || Searcher::new(system, &exact, outline.as_ref(), board);
    // With RVFI each claim is about a few cycles of its own. Without, all depend on the whole run.
    let (claims, has_rvfi) = (0..system.claims.len(), system.design.xlen().is_some());
    let groups: Vec<Vec<_>> =
        if has_rvfi { claims.map(|claim| vec![claim]).collect() } else { vec![claims.collect()] };
    let threads = std::thread::available_parallelism().map_or(1, usize::from).min(MOST_THREADS);
    let mut shares = vec![Vec::new(); threads.min(groups.len())];
    groups.into_iter().enumerate().for_each(|(number, group)| shares[number % threads].push(group));
    std::thread::scope(|scope| {
        let prover = scope.spawn(|| induction::prove(system, &exact, board, deepest_induction));
        if !has_rvfi {
            scope.spawn(|| searcher().scout());
        }
        let sweepers: Vec<_> =
            shares.iter().map(|share| scope.spawn(|| searcher().sweep(share))).collect();
        let swept: Result<(), _> = sweepers.into_iter().try_for_each(|sweeper| sweeper.join());
        board.is_swept.store(true, Relaxed);
        swept.and_then(|()| prover.join()).unwrap_or_else(|panic| std::panic::resume_unwind(panic))
    })
}

fn left_out(classes: &Classes, unasked: Vec<(Standing, String)>) -> Vec<(String, Vec<String>)> {
    let mut groups: Vec<(String, Vec<String>)> = Vec::new();
    let instructions = classes.all.iter().map(|it| (it.standing, Some(&it.meaning), &it.mnemonic));
    for (standing, meaning, name) in
        instructions.chain(unasked.iter().map(|it| (it.0, None, &it.1)))
    {
        let why = match (standing, meaning) {
            (Standing::Skipped, _) => "the binding skips it",
            (Standing::Unasked, _) => "--only does not name it",
            (Standing::Judged, Some(Meaning::Unknown(reason))) => reason,
            (Standing::Judged, _) => continue,
        };
        match groups.iter_mut().find(|group| group.0 == why) {
            Some((_, names)) if names.contains(name) => {}
            Some((_, names)) => names.push(name.clone()),
            None => groups.push((why.into(), vec![name.clone()])),
        }
    }
    groups
}

fn assumptions(design: &Design, model: &Model, judges_hangs: bool) -> Vec<String> {
    let is_rvfi = design.xlen().is_some();
    let is_shown =
        |name: &&String| design.binding.state.keys().any(|own| model.slot(own) == model.slot(name));
    let hidden = model
        .slots()
        .iter()
        .filter(|it| !it.leaf.is_constant())
        .map(|it| &it.name)
        .filter(|it| !is_shown(it))
        .join(", ");
    let all = [
        (true, "reset lasts one cycle".into()),
        (!is_rvfi && !hidden.is_empty(), format!("the binding has no signal for {hidden}")),
        (model.is_riscv(), "each instruction runs with privilege and CSRs as after reset; what a trap writes, and where it leads, is not judged".into()),
        (is_rvfi, "the core reports its instructions in order, and may trap on a misaligned access".into()),
        (is_rvfi && design.ports.bus().is_empty(), "the words and loads that the core reports are those in its memory".into()),
        (!judges_hangs, "with --only, hangs are not looked for".into()),
        (!design.netlist.assumptions.is_empty(), "the design's own `assume`s hold".into()),
    ];
    all.into_iter().filter(|it| it.0).map(|it: (bool, String)| it.1).collect()
}
