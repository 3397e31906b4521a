//! Proves two functions equal for any number of iterations, by an invariant that relates them.
//!
//! From the entry and from each cut, both sides must come to the same cut next with equal memory,
//! and there the invariant must hold again; or both must return the same. The invariant is what is
//! left of the guesses once none can be broken. With no loops there are no cuts and no guesses.
//!
//! Memory outside the frames is one array for both sides. That is right only for addresses that come
//! from pointer parameters, so any other access ends the attempt, but for a load of a constant.

use super::accesses::{Foreseen, foresee, is_covered};
use super::guess::{Guess, Vocabulary};
use super::origins::{LEAD, Origin, Origins};
use super::pair::Pair;
use super::segments::{Cutter, Lean, Segment, Spot, Target, Trace, choose_cuts};
use crate::Register;
use crate::check::counted;
use crate::check::walk::{Access, State};
use strata_smt::opaque;
use strata_smt::{GaveUp, Solution, Solver};
use strata_term::{Op, Substitution, Term, TermMap, TermSet, post_order};

/// Why there is no proof. None of these says that the sides differ.
#[derive(Debug, thiserror::Error)]
pub(super) enum Obstacle {
    #[error("their loops do not run in step, or a jump or an instruction cannot be followed")]
    Shape,
    #[error("one accesses memory that is neither a constant nor behind a pointer parameter")]
    Memory,
    #[error("none of the relations that were guessed is strong enough")]
    Weak,
    #[error("{0}")]
    GaveUp(#[from] GaveUp),
}

#[derive(Clone, Copy)]
enum Location {
    Register(Register),
    /// A distance from the entry's stack pointer, and a number of bytes.
    Cell(i64, u32),
}

/// What a location holds at a cut.
struct Variable {
    side: usize,
    location: Location,
    term: Term,
    /// If so, the term is a return address, a saved register or an address in the frame, the same
    /// in every round. Otherwise it is a symbol.
    is_steady: bool,
}

/// The entry or a cut.
struct Start {
    variables: Vec<Variable>,
    foreseen: Vec<Foreseen>,
    /// The inputs and the variables, as each sample had them here.
    rows: Vec<Solution>,
    segments: [Segment; 2],
    invariant: Vec<Guess>,
}

impl Start {
    fn safe_loads(&self) -> impl Iterator<Item = (Term, Access)> {
        self.foreseen.iter().map(|own| (own.is_safe, own.load))
    }

    fn targets(&self) -> impl Iterator<Item = Target> {
        self.segments[0]
            .exits
            .keys()
            .copied()
            .filter(|target| self.segments[1].exits.contains_key(target))
    }
}

pub(super) struct Induction<'a> {
    pair: &'a Pair<'a>,
    cutters: [Cutter<'a>; 2],
    /// By cut, and last the entry.
    starts: Vec<Start>,
    /// The symbols that are pointers into the shared memory in every sample.
    pointers: TermSet,
}

impl<'a> Induction<'a> {
    /// `samples` are inputs on which both sides run briefly. Code with no loop needs none.
    pub fn new(pair: &'a Pair<'a>, samples: &[&Solution], lean: Lean) -> Result<Self, Obstacle> {
        let this = Self::cut_up(pair, samples, lean).ok_or(Obstacle::Shape)?;
        if this.keeps_to_shared_memory() { Ok(this) } else { Err(Obstacle::Memory) }
    }

    fn cut_up(pair: &'a Pair<'a>, samples: &[&Solution], lean: Lean) -> Option<Self> {
        let pointers = pair
            .task
            .scalars()
            .filter(|input| input.ty.pointee().is_some())
            .map(|input| input.value);
        let cutters = [Cutter::new(pair, 0)?, Cutter::new(pair, 1)?];
        let mut this = Self { pair, cutters, starts: Vec::new(), pointers: pointers.collect() };
        if samples.is_empty() {
            return this.add_entry(&Default::default()).map(|()| this);
        }
        let trace = |input: &&'_ Solution| {
            Some((
                Solution::clone(input),
                [this.cutters[0].trace(input)?, this.cutters[1].trace(input)?],
            ))
        };
        let (inputs, traces): (Vec<_>, Vec<_>) = samples.iter().filter_map(trace).unzip();
        let needs_more = |cuts: &[Vec<Spot>; 2]| this.entry_segments(cuts).is_none();
        let cuts = choose_cuts(&traces, lean, needs_more);
        for cut in 0..cuts[0].len() {
            this.add_cut(cut, &cuts, &inputs, &traces)?;
        }
        this.add_entry(&cuts)?;
        this.guess();
        Some(this)
    }

    /// How the proof goes.
    pub fn method(&self) -> String {
        match self.starts.len() - 1 {
            0 if self.is_recursive() => "induction on the depth of recursion".to_owned(),
            0 => "comparing every path".to_owned(),
            cuts => {
                format!("an invariant that relates the two sides, at {}", counted(cuts, "loop"))
            }
        }
    }

    fn read(&self, side: usize, state: &State, location: Location) -> Term {
        match location {
            Location::Register(register) => self.cutters[side].walker.get(state, register),
            Location::Cell(offset, bytes) => state.cells.load(offset, bytes),
        }
    }

    fn entry_segments(&self, cuts: &[Vec<Spot>; 2]) -> Option<[Segment; 2]> {
        let segment = |side: usize| {
            let (cutter, pc) = (&self.cutters[side], self.pair.layouts[side].entry);
            cutter.segment(pc, cutter.entry(&self.pair.arguments(side)), &cuts[side], true)
        };
        Some([segment(0)?, segment(1)?])
    }

    fn add_entry(&mut self, cuts: &[Vec<Spot>; 2]) -> Option<()> {
        let (segments, (variables, foreseen, rows, invariant)) =
            (self.entry_segments(cuts)?, Default::default());
        self.starts.push(Start { variables, foreseen, rows, segments, invariant });
        Some(())
    }

    fn add_cut(
        &mut self,
        cut: usize,
        cuts: &[Vec<Spot>; 2],
        inputs: &[Solution],
        traces: &[[Trace; 2]],
    ) -> Option<()> {
        let (mut rows, mut origins, mut seen) = (Vec::new(), Vec::new(), [Vec::new(), Vec::new()]);
        for (input, traces) in inputs.iter().zip(traces) {
            for side in 0..2 {
                seen[side].extend(
                    traces[side]
                        .iter()
                        .filter(|(spot, _)| *spot == cuts[side][cut])
                        .map(|(_, state)| state),
                );
            }
            let mut row = Solution::default();
            self.inputs().into_iter().for_each(|symbol| row.set(symbol, input.evaluate(symbol)));
            rows.resize(seen[0].len(), row);
            origins.resize(seen[0].len(), input);
        }
        let (areas, mut variables, mut segments) = (self.pair.areas(), Vec::new(), Vec::new());
        for (side, seen) in seen.iter().enumerate() {
            let (walker, mut state) =
                (&self.cutters[side].walker, self.cutters[side].walker.entry());
            let fullest = seen.iter().max_by_key(|state| state.cells.iter().count())?;
            let cells = fullest
                .cells
                .iter()
                .map(|(offset, value)| Location::Cell(offset, value.width() / 8));
            for location in walker.registers().map(Location::Register).chain(cells) {
                let values: Vec<Term> =
                    seen.iter().map(|state| self.read(side, state, location)).collect();
                let is_steady =
                    values.iter().all(|&value| value == values[0]) && self.stays(side, values[0]);
                let symbol =
                    Term::symbol(&format!("$cut {cut}.{}", variables.len()), values[0].width());
                let term = if is_steady { values[0] } else { symbol };
                let is_shared = |value: &Term| {
                    value.as_u64().is_some_and(|at| {
                        areas.iter().any(|area| area.contains(at.wrapping_add(LEAD)))
                    })
                };
                if values.iter().all(is_shared) {
                    self.pointers.insert(symbol);
                }
                for (row, value) in
                    rows.iter_mut().zip(values).filter(|(_, value)| value.is_constant())
                {
                    row.set(symbol, value);
                }
                match location {
                    Location::Register(register) => walker.set(&mut state, register, term),
                    Location::Cell(offset, _) => state.cells.store(offset, term),
                }
                variables.push(Variable { side, location, term, is_steady });
            }
            segments.push(self.cutters[side].segment(
                cuts[side][cut].0,
                state,
                &cuts[side],
                false,
            )?);
        }
        let foreseen = foresee(cut, &segments);
        for (row, (input, state)) in rows.iter_mut().zip(origins.into_iter().zip(&seen[0])) {
            for Foreseen { load, value, .. } in &foreseen {
                let held = state.memory.read(row.evaluate(load.address), load.bytes);
                row.set(*value, row.evaluate(self.cutters[0].with_memory_of(input, held)));
            }
        }
        self.starts.push(Start {
            variables,
            foreseen,
            rows,
            segments: segments.try_into().ok()?,
            invariant: Vec::new(),
        });
        Some(())
    }

    /// Whether a value is of a kind that the code only keeps, and does not compute with.
    fn stays(&self, side: usize, value: Term) -> bool {
        let (cutter, layout) = (&self.cutters[side], &self.pair.layouts[side]);
        let entry = cutter.walker.entry();
        let mut kept = cutter
            .walker
            .registers()
            .filter(|register| *register == Register::RA || register.survives_calls());
        let is_address = |at: u64| {
            self.pair.sides[side].program.contains(at)
                || [layout.global_pointer, layout.thread_pointer].contains(&at) && at != 0
        };
        cutter.walker.distance(value).is_some()
            || value.as_u64().is_some_and(is_address)
            || kept.any(|register| cutter.walker.get(&entry, register) == value)
    }

    fn inputs(&self) -> Vec<Term> {
        self.pair.task.scalars().flat_map(|input| input.value.leaves()).collect()
    }

    /// What a variable of a cut is when the segments of `start` arrive there.
    fn arriving(&self, start: &Start, cut: usize, variable: &Variable) -> Term {
        start.segments[variable.side]
            .value(Target::Cut(cut), |state| self.read(variable.side, state, variable.location))
    }

    fn cuts_after(start: &Start) -> impl Iterator<Item = usize> {
        start
            .targets()
            .filter_map(|target| if let Target::Cut(cut) = target { Some(cut) } else { None })
    }

    /// Guesses only about variables that some obligation depends on.
    fn guess(&mut self) {
        let mut live: TermSet =
            post_order(self.starts.iter().flat_map(|start| self.obligations(start)))
                .into_iter()
                .collect();
        let mut size = 0;
        while std::mem::replace(&mut size, live.len()) != live.len() {
            for (start, cut) in self
                .starts
                .iter()
                .flat_map(|start| Self::cuts_after(start).map(move |cut| (start, cut)))
            {
                let needed = self.starts[cut]
                    .variables
                    .iter()
                    .filter(|variable| live.contains(&variable.term));
                live.extend(post_order(
                    needed.map(|variable| self.arriving(start, cut, variable)).collect::<Vec<_>>(),
                ));
            }
        }
        let inputs = self.inputs();
        for start in self.starts.iter_mut().filter(|start| !start.rows.is_empty()) {
            let own = start
                .variables
                .iter()
                .filter(|variable| !variable.is_steady && live.contains(&variable.term));
            let exits = start.segments.iter().flat_map(|segment| segment.exits.values().flatten());
            let tests = post_order(exits.map(|(when, _)| *when))
                .into_iter()
                .filter(|part| matches!(part.op(), Op::Equal | Op::ULess | Op::SLess));
            let vocabulary = Vocabulary {
                inputs: &inputs,
                variables: own.map(|variable| variable.term).collect(),
                foreseen: &start.foreseen,
                limits: tests
                    .flat_map(|test| test.args())
                    .copied()
                    .filter(|part| part.is_constant())
                    .collect(),
                rows: &start.rows,
            };
            start.invariant = vocabulary.guesses();
        }
    }

    /// Whether every access is through a pointer into the shared memory.
    fn keeps_to_shared_memory(&self) -> bool {
        let arrivals = |start| {
            let variables = Self::cuts_after(start).flat_map(|cut| {
                self.starts[cut].variables.iter().map(move |variable| (cut, variable))
            });
            let changing = variables.filter(|(_, variable)| !variable.is_steady);
            changing
                .map(move |(cut, variable)| (variable.term, self.arriving(start, cut, variable)))
        };
        let arrivals: Vec<_> = self.starts.iter().flat_map(arrivals).collect();
        let origins = Origins::new(
            self.pair,
            self.cutters[0].walker.entry_stack_pointer,
            self.pointers.clone(),
            &arrivals,
        );
        let mut accesses = self.segments().flat_map(|segment| &segment.accesses);
        accesses
            .all(|(_, access)| !self.is_recursive() && origins.of(access.address) == Origin::Shared)
    }

    /// All that must follow from the invariant at a start, but for the invariants that come next.
    fn obligations(&self, start: &Start) -> Vec<Term> {
        let ([left, right], mut all) = (&start.segments, Vec::new());
        for (own, other) in [(left, right), (right, left)] {
            all.extend(&own.guards);
            all.extend(
                own.exits.keys().map(|&target| own.when(target).implies(other.when(target))),
            );
            for &(when, access) in &own.accesses {
                let made = other.accesses.iter().copied().chain(start.safe_loads());
                all.push(when.implies(is_covered(access, made)));
            }
            for (when, arguments) in &own.calls {
                let matches = |(when, others): &(Term, Vec<Term>)| {
                    when.and(Term::all(arguments.iter().zip(others).map(|(a, b)| a.equal(*b))))
                };
                all.push(when.implies(Term::any(other.calls.iter().map(matches))));
            }
        }
        let probe = Term::symbol("$probe", 64);
        for target in start.targets() {
            let [a, b] = [left, right]
                .map(|segment| segment.value(target, |state| state.memory.read_byte(probe)));
            let mut equal = vec![a.equal(b)];
            if let Target::Cut(cut) = target {
                let steady =
                    self.starts[cut].variables.iter().filter(|variable| variable.is_steady);
                equal.extend(
                    steady.map(|variable| self.arriving(start, cut, variable).equal(variable.term)),
                );
            } else {
                let seen = |side: usize| {
                    self.pair.to_prove(side, |slot| {
                        start.segments[side].value(target, |state| state.registers[slot.index()])
                    })
                };
                equal.extend(seen(0).into_iter().zip(seen(1)).map(|(a, b)| a.equal(b)));
                // A call of the function to itself was taken to keep these.
                let walker = &self.cutters[0].walker;
                let kept = walker
                    .registers()
                    .filter(|register| register.survives_calls() && self.is_recursive());
                let entry = self.cutters[0].entry(&self.pair.arguments(0));
                equal.extend(kept.map(|register| {
                    left.value(target, |state| walker.get(state, register))
                        .equal(walker.get(&entry, register))
                }));
            }
            all.extend(equal.into_iter().map(|equal| left.when(target).implies(equal)));
        }
        all.retain(|&obligation| obligation != Term::TRUE);
        all
    }

    fn segments(&self) -> impl Iterator<Item = &Segment> {
        self.starts.iter().flat_map(|start| &start.segments)
    }

    fn is_recursive(&self) -> bool {
        self.segments().any(|segment| !segment.calls.is_empty())
    }

    /// What is known at a start, then the goals, with each defined variable replaced. Equal
    /// computations on the two sides so become one term.
    fn under_invariant(&self, start: &Start, goals: &[Term]) -> (Term, Vec<Term>) {
        let memory = self.cutters[0].walker.entry().memory;
        let held = |own: &Foreseen| (own.value, memory.read(own.load.address, own.load.bytes));
        let mut defined: TermMap<Term> = start.foreseen.iter().map(held).collect();
        for (variable, value) in start.invariant.iter().filter_map(|guess| guess.defines) {
            if !defined.contains_key(&variable) {
                let value = value.substitute(|part| defined.get(&part).copied());
                defined.values_mut().for_each(|old: &mut Term| {
                    *old = old.substitute(|part| (part == variable).then_some(value))
                });
                defined.insert(variable, value);
            }
        }
        let mut substitution = Substitution::new(|part| defined.get(&part).copied());
        let known = Term::all(start.invariant.iter().map(|guess| substitution.apply(guess.claim)));
        (
            self.pair.requires.and(known),
            goals.iter().map(|&goal| substitution.apply(goal)).collect(),
        )
    }

    /// Which guesses of a cut survive one more look at the way there from `start`, if not all.
    fn survivors(
        &self,
        start: &Start,
        cut: usize,
        solver: &mut Solver,
    ) -> Result<Option<Vec<bool>>, GaveUp> {
        let own = self.starts[cut].variables.iter().filter(|variable| !variable.is_steady);
        let mut next: TermMap<Term> =
            own.map(|variable| (variable.term, self.arriving(start, cut, variable))).collect();
        for Foreseen { load, value, is_safe } in &self.starts[cut].foreseen {
            let load = Access {
                address: load.address.substitute(|part| next.get(&part).copied()),
                ..*load
            };
            let made = start.segments.iter().flat_map(|segment| &segment.accesses).copied();
            next.insert(*is_safe, is_covered(load, made.chain(start.safe_loads())));
            next.insert(
                *value,
                start.segments[0]
                    .value(Target::Cut(cut), |state| state.memory.read(load.address, load.bytes)),
            );
        }
        let mut substitution = Substitution::new(|part| next.get(&part).copied());
        let when = Term::all(start.segments.iter().map(|segment| segment.when(Target::Cut(cut))));
        let goals: Vec<_> = self.starts[cut]
            .invariant
            .iter()
            .map(|guess| when.implies(substitution.apply(guess.claim)))
            .collect();
        let (known, mut goals) = self.under_invariant(start, &goals);
        let question = [known, Term::all(goals.iter().copied()).not()];
        let broken = match solver.solve_abstractly(&question) {
            Ok(broken) => broken,
            // Dropping a true guess is safe, so a state that may not exist will do.
            Err(_) => {
                goals = opaque(&goals);
                solver.solve(&opaque(&question))?
            }
        };
        Ok(broken.map(|state| goals.iter().map(|&goal| state.holds(goal)).collect()))
    }

    pub fn prove(&mut self, solver: &mut Solver) -> Result<(), Obstacle> {
        let mut is_stable = false;
        while !std::mem::replace(&mut is_stable, true) {
            for index in (0..self.starts.len()).rev() {
                for cut in Self::cuts_after(&self.starts[index]).collect::<Vec<_>>() {
                    while let Some(survivors) = self.survivors(&self.starts[index], cut, solver)? {
                        if !survivors.contains(&false) {
                            return Err(Obstacle::Weak);
                        }
                        let mut survivors = survivors.into_iter();
                        self.starts[cut].invariant.retain(|_| survivors.next() == Some(true));
                        is_stable = false;
                    }
                }
            }
        }
        solver.set_query_limit(std::time::Duration::MAX);
        for start in &self.starts {
            let (known, goals) = self.under_invariant(start, &self.obligations(start));
            for goal in goals {
                if solver.solve_abstractly(&[known, goal.not()])?.is_some() {
                    return Err(Obstacle::Weak);
                }
            }
        }
        Ok(())
    }
}
