//! A clocked system laid out cycle by cycle, in one incremental solver.
//!
//! Only what a question depends on is unrolled, and only that becomes clauses.

use super::blast::Blaster;
use super::gates::{Bit, Gate, Gates};
use std::sync::Arc;
use strata_term::Term;

/// A flip-flop of the design, or of what watches it. Any other symbol is free in every cycle.
#[derive(Clone, Copy, Debug)]
pub struct Latch {
    pub symbol: Term,
    /// Its value in cycle 0, from the symbols as they are under reset, when all of them are free.
    pub start: Term,
    pub next: Term,
}

/// The gates of one cycle.
#[derive(Clone)]
pub struct Template {
    blaster: Blaster,
    /// By gate: the start and the next value of a latch's bit.
    rules: Vec<Option<[Bit; 2]>>,
}

impl Template {
    /// An unrolling that is asked about a term that is not `observed` makes a copy of its own.
    pub fn new(latches: &[Latch], observed: &[Term]) -> Self {
        let mut blaster = Blaster::default();
        let words =
            |latch: &Latch| [latch.symbol, latch.start, latch.next].map(|term| blaster.word(term));
        let words: Vec<_> = latches.iter().map(words).collect();
        observed.iter().for_each(|&term| _ = blaster.word(term));
        let mut rules = vec![None; blaster.gates.all.len()];
        for [own, start, next] in words {
            (0..own.len()).for_each(|at| rules[own[at].gate()] = Some([start[at], next[at]]));
        }
        Self { blaster, rules }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Frame {
    Reset,
    Cycle(u32),
}

impl Frame {
    fn index(self) -> usize {
        if let Self::Cycle(cycle) = self { cycle as usize + 1 } else { 0 }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Answer {
    Possible,
    Impossible,
    /// The conflicts ran out, or the solver was told to stop.
    Undecided,
}

pub type ShouldStop = Box<dyn Fn() -> bool + Send>;

struct Stopper(ShouldStop);

impl cadical::Callbacks for Stopper {
    fn terminate(&mut self) -> bool {
        self.0()
    }
}

pub struct Unrolling {
    template: Arc<Template>,
    /// The frame whose latches are free: that of reset, or for induction, cycle 0.
    first: usize,
    /// By frame and the template's gate.
    frames: Vec<Vec<Option<Bit>>>,
    pub gates: Gates,
    solver: cadical::Solver<Stopper>,
    /// By gate. It is 0 for one that the solver has not been given.
    variables: Vec<i32>,
    variable_count: i32,
    /// By gate, in the latest solution.
    solution: Vec<bool>,
}

impl Unrolling {
    pub fn new(template: &Arc<Template>, first: Frame, should_stop: ShouldStop) -> Self {
        let mut solver = cadical::Solver::new();
        solver.set_callbacks(Some(Stopper(should_stop)));
        let (frames, gates, variables, solution) = Default::default();
        let (template, first) = (template.clone(), first.index());
        Self { template, first, frames, gates, solver, variables, variable_count: 0, solution }
    }

    pub fn word(&mut self, frame: Frame, term: Term) -> Vec<Bit> {
        let bits = self.template.blaster.known(term).map(<[Bit]>::to_vec);
        let bits = bits.unwrap_or_else(|| Arc::make_mut(&mut self.template).blaster.word(term));
        bits.iter().map(|&bit| self.unrolled(frame.index(), bit)).collect()
    }

    pub fn bit(&mut self, cycle: u32, term: Term) -> Bit {
        self.word(Frame::Cycle(cycle), term)[0]
    }

    fn unrolled(&mut self, frame: usize, bit: Bit) -> Bit {
        let template = &*self.template;
        self.frames
            .resize_with(self.frames.len().max(frame + 1), || vec![None; template.rules.len()]);
        self.frames[frame].resize(template.blaster.gates.all.len(), None);
        let mut stack = vec![(frame, bit.gate())];
        while let Some(&(frame, number)) = stack.last() {
            let gate = template.blaster.gates.all[number];
            let rule = template.rules.get(number).copied().flatten().filter(|_| frame > self.first);
            let earlier = rule.map(|[start, next]| if frame == 1 { start } else { next });
            let (from, inputs) = match &earlier {
                Some(earlier) => (frame - 1, std::slice::from_ref(earlier)),
                None => (frame, gate.inputs()),
            };
            let known =
                |bit: Bit| Some(self.frames[from][bit.gate()]?.negated_if(bit.is_negated()));
            // An arm that a constant condition rules out is never unrolled.
            let only = match gate {
                Gate::Choose([condition, a, _]) if known(condition) == Some(Bit::TRUE) => Some(a),
                Gate::Choose([condition, _, b]) if known(condition) == Some(Bit::FALSE) => Some(b),
                _ => earlier,
            };
            let needed = only.as_ref().map_or(inputs, std::slice::from_ref);
            if self.frames[frame][number].is_some() {
                stack.pop();
            } else if let Some(missing) = needed.iter().find(|&&input| known(input).is_none()) {
                stack.push((from, missing.gate()));
            } else {
                let known = |bit| known(bit).expect("each input is unrolled");
                let made = only.map_or_else(|| self.gates.like(gate, known), known);
                self.frames[frame][number] = Some(made);
            }
        }
        self.frames[frame][bit.gate()].expect("it was just unrolled").negated_if(bit.is_negated())
    }

    /// Gives the solver the gates behind a bit.
    fn literal(&mut self, bit: Bit) -> i32 {
        self.variables.resize(self.gates.all.len(), 0);
        let mut stack = vec![bit.gate()];
        while let Some(&number) = stack.last() {
            if self.variables[number] != 0 {
                stack.pop();
                continue;
            }
            let (gate, waiting) = (self.gates.all[number], stack.len());
            let inputs = match gate {
                Gate::And(inputs) => self.gates.conjuncts(inputs),
                _ => gate.inputs().to_vec(),
            };
            stack.extend(inputs.iter().map(|it| it.gate()).filter(|&it| self.variables[it] == 0));
            if stack.len() == waiting {
                self.variable_count += 1;
                self.variables[number] = self.variable_count;
                self.define(self.variable_count, gate, &inputs);
            }
        }
        self.known_literal(bit)
    }

    fn is_given(&self, bit: Bit) -> bool {
        self.variables.get(bit.gate()).is_some_and(|&variable| variable != 0)
    }

    fn known_literal(&self, bit: Bit) -> i32 {
        if bit.is_negated() { -self.variables[bit.gate()] } else { self.variables[bit.gate()] }
    }

    fn define(&mut self, out: i32, gate: Gate, inputs: &[Bit]) {
        let inputs: Vec<_> = inputs.iter().map(|&bit| self.known_literal(bit)).collect();
        let [a, b, c] = [0, 1, 2].map(|at| inputs.get(at).copied().unwrap_or(0));
        let clauses: &[&[i32]] = match gate {
            Gate::False => &[&[-out]],
            Gate::Free => &[],
            Gate::And(_) => {
                inputs.iter().for_each(|&input| self.solver.add_clause([-out, input]));
                return self.solver.add_clause(inputs.iter().map(|input| -input).chain([out]));
            }
            Gate::Xor(_) => &[&[-out, a, b], &[-out, -a, -b], &[out, -a, b], &[out, a, -b]],
            Gate::Choose(_) => &[&[-a, -b, out], &[-a, b, -out], &[a, -c, out], &[a, c, -out]],
        };
        clauses.iter().for_each(|clause| self.solver.add_clause(clause.iter().copied()));
    }

    /// From now on, the bit is 1.
    pub fn require(&mut self, bit: Bit) {
        let choices = match self.gates.all[bit.gate()] {
            Gate::And(inputs) if bit.is_negated() && !self.is_given(bit) => {
                self.gates.conjuncts(inputs).into_iter().map(|it| !it).collect()
            }
            _ => vec![bit],
        };
        let literals: Vec<_> = choices.into_iter().map(|it| self.literal(it)).collect();
        self.solver.add_clause(literals);
    }

    /// Whether these bits can all be 1. If so, [`Self::holds`] gives the solution.
    pub fn solve(&mut self, bits: &[Bit], conflicts: i32) -> Answer {
        if bits.contains(&Bit::FALSE) {
            return Answer::Impossible;
        }
        let literals: Vec<_> = bits.iter().map(|&bit| self.literal(bit)).collect();
        self.solver.reserve(self.variable_count);
        self.solver.set_limit("conflicts", conflicts).expect("CaDiCaL has this limit");
        match self.solver.solve_with(literals) {
            Some(true) => {
                let value =
                    |&variable: &i32| variable != 0 && self.solver.value(variable) == Some(true);
                let free: Vec<_> = self.variables.iter().map(value).collect();
                self.solution.clear();
                self.extend_solution(&free);
                Answer::Possible
            }
            Some(false) => Answer::Impossible,
            None => Answer::Undecided,
        }
    }

    /// A free gate that the solver never saw is 0.
    fn extend_solution(&mut self, free: &[bool]) {
        for number in self.solution.len()..self.gates.all.len() {
            let of = |bit: Bit| self.solution[bit.gate()] != bit.is_negated();
            self.solution.push(match self.gates.all[number] {
                Gate::False => false,
                Gate::Free => free.get(number) == Some(&true),
                Gate::And([a, b]) => of(a) && of(b),
                Gate::Xor([a, b]) => of(a) != of(b),
                Gate::Choose([condition, a, b]) => of(if of(condition) { a } else { b }),
            });
        }
    }

    pub fn holds(&mut self, bit: Bit) -> bool {
        self.extend_solution(&[]);
        self.solution[bit.gate()] != bit.is_negated()
    }

    /// Of a term of at most 64 bits, in the latest solution.
    pub fn value(&mut self, frame: Frame, term: Term) -> u64 {
        let bits = self.word(frame, term);
        bits.iter().rev().fold(0, |value, &bit| value << 1 | u64::from(self.holds(bit)))
    }
}

/// Whether some values of its leaves make a condition true.
pub fn is_possible(condition: Term) -> bool {
    let template = Arc::new(Template::new(&[], &[condition]));
    let mut unrolling = Unrolling::new(&template, Frame::Cycle(0), Box::new(|| false));
    let bit = unrolling.bit(0, condition);
    unrolling.solve(&[bit], i32::MAX) != Answer::Impossible
}
