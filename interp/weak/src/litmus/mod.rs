//! Litmus tests: every final state that a memory model allows, in herd7's log format.

mod assemble;
mod setup;
mod syntax;

use crate::cat::Judgement;
use crate::error::unplaced;
use crate::event::Location;
use crate::execution::Graph;
use crate::question::{Outcome, Question};
use crate::search::Search;
use crate::{CatModel, Cycle, WeakError, Witness, repair};
use assemble::Assembler;
use setup::{Key, Setup};
use std::collections::{BTreeMap, BTreeSet};
use std::ops::ControlFlow;
use std::sync::Arc;
use strata_base::{Control, Source};
use strata_isa::{Model, ModelRequest};
use syntax::{Integer, Proposition, Quantifier, Test};

const HERDS_UNROLL: u32 = 2;

pub struct Runner {
    model: Arc<Model>,
    assembler: Assembler,
    cat: CatModel,
    unroll: u32,
}

pub struct Log {
    pub name: String,
    /// Each as its line of the log.
    pub states: Vec<String>,
    /// Allowed executions in which the proposition holds, and in which it does not.
    pub positive: u64,
    pub negative: u64,
    /// Whether some execution was dropped for looping too often.
    pub was_cut: bool,
    /// If asked for: an execution in which the proposition holds, and the explanation to print.
    pub witness: Option<Witness>,
    pub explanation: Vec<String>,
    quantifier: Quantifier,
    condition: String,
}

impl Runner {
    /// Tests run on `model`. Their text is assembled by the built-in one, whose spellings are known.
    pub fn new(model: Arc<Model>, cat: CatModel, unroll: Option<u32>) -> Result<Self, WeakError> {
        let built_in = if model.name() == "built-in" {
            model.clone()
        } else {
            Model::load(&ModelRequest::default()).map_err(unplaced)?
        };
        Ok(Self {
            model,
            assembler: Assembler::new(built_in),
            cat,
            unroll: unroll.unwrap_or(HERDS_UNROLL),
        })
    }

    /// Call it through [`crate::in_parallel`], which provides the stack.
    pub fn run(
        &self,
        source: &Source,
        explains: bool,
        control: &Control,
    ) -> Result<Log, WeakError> {
        let test = syntax::parse(source)?;
        let setup = Setup::new(source, &self.model, &test);
        let scenario = setup.scenario(&test, &self.assembler, self.unroll)?;
        let mut search = Search::new(&scenario, &self.cat, control)?;
        let mut survey = Survey::new(&test, &setup, explains)?;
        let coverage = search.ask(&[], &mut survey)?;
        if let Some((_, pc, reason)) = coverage.stuck {
            let message = format!("the test gets stuck at {}: {reason}", scenario.place(pc));
            return Err(source.error(0..0, message).into());
        }
        if explains && survey.witness.is_none() && survey.cycle.is_none() {
            // Only an illustration is missing, so running out of time or room loses no answer.
            let mut rejected = Survey::new(&test, &setup, true)?;
            _ = Search::of_all_candidates(&scenario, &self.cat, control)
                .and_then(|mut all| all.ask(&[], &mut rejected));
            survey.cycle = rejected.cycle;
        }
        let Survey { shown, states, counts: [negative, positive], witness, cycle, .. } = survey;
        let was_cut = coverage.cut.is_some();
        let explanation = match (&witness, cycle) {
            (Some(witness), _) => {
                let mut hunt =
                    Survey { needs_condition: true, ..Survey::new(&test, &setup, false)? };
                [witness.lines(), repair::lines(&repair::suggest(&mut search, &mut hunt))].concat()
            }
            (None, cycle) => cycle.map(|cycle| cycle.lines()).unwrap_or_default(),
        };
        let entry = |(key, &value): (&Key, &i128)| {
            let value = setup.name_at(value as u64).map_or(value.to_string(), str::to_owned);
            match *key {
                Key::Register(hart, slot) => format!(
                    "{hart}:{}={value};",
                    self.model.slot_info(slot).alias.as_deref().unwrap_or_default()
                ),
                Key::Memory(address) => {
                    format!("[{}]={value};", setup.name_at(address).unwrap_or_default())
                }
            }
        };
        let states = states
            .iter()
            .map(|state| shown.iter().zip(state).map(entry).collect::<Vec<_>>().join(" "))
            .collect();
        let (name, quantifier, condition) =
            (test.name.clone(), test.quantifier, test.condition.to_string());
        Ok(Log {
            name,
            states,
            positive,
            negative,
            was_cut,
            witness,
            explanation,
            quantifier,
            condition,
        })
    }
}

impl Log {
    pub fn observation(&self) -> &'static str {
        match (self.positive, self.negative) {
            (0, _) => "Never",
            (_, 0) => "Always",
            _ => "Sometimes",
        }
    }

    pub fn lines(&self) -> Vec<String> {
        let Self { name, positive, negative, condition, .. } = self;
        let (kind, word, is_ok, agreeing) = match self.quantifier {
            Quantifier::Exists => ("Allowed", "exists", *positive > 0, (positive, negative)),
            Quantifier::NotExists => ("Forbidden", "~exists", *positive == 0, (negative, positive)),
            Quantifier::ForAll => ("Required", "forall", *negative == 0, (positive, negative)),
        };
        let head = [format!("Test {name} {kind}"), format!("States {}", self.states.len())];
        let tail = [
            format!(
                "{}{}",
                if self.was_cut { "Loop " } else { "" },
                if is_ok { "Ok" } else { "No" }
            ),
            "Witnesses".into(),
            format!("Positive: {} Negative: {}", agreeing.0, agreeing.1),
            format!("Condition {word} ({condition})"),
            format!("Observation {name} {} {positive} {negative}", self.observation()),
        ];
        [&head[..], &self.states, &tail, &self.explanation].concat()
    }
}

/// Collects the final states of all allowed executions.
struct Survey<'a> {
    test: &'a Test,
    setup: &'a Setup<'a>,
    explains: bool,
    /// Whether it considers only executions that meet the condition.
    needs_condition: bool,
    shown: BTreeSet<Key>,
    observed: BTreeSet<Key>,
    types: BTreeMap<Key, Integer>,
    states: BTreeSet<Vec<i128>>,
    /// Of executions in which the proposition does not hold, and in which it does.
    counts: [u64; 2],
    witness: Option<Witness>,
    cycle: Option<Cycle>,
}

impl<'a> Survey<'a> {
    fn new(test: &'a Test, setup: &'a Setup, explains: bool) -> Result<Self, WeakError> {
        let keys = |places: Vec<&syntax::Place>| {
            places.into_iter().map(|place| setup.key(place)).collect::<Result<BTreeSet<_>, _>>()
        };
        let places = |proposition: &'a Proposition| {
            proposition.comparisons().into_iter().map(|comparison| comparison.0)
        };
        let shown = keys(places(&test.condition).chain(&test.locations).collect())?;
        let observed = &shown | &keys(places(&test.filter).collect())?;
        let typed = test.declarations.iter().filter_map(|it| Some((&it.place, it.ty?)));
        let types = typed.map(|(place, ty)| setup.key(place).map(|key| (key, ty)));
        Ok(Self {
            test,
            setup,
            explains,
            needs_condition: false,
            shown,
            observed,
            types: types.collect::<Result<_, _>>()?,
            states: BTreeSet::new(),
            counts: [0; 2],
            witness: None,
            cycle: None,
        })
    }

    fn type_of(&self, key: Key) -> Integer {
        self.types.get(&key).copied().unwrap_or(Integer::INT)
    }

    fn value(&self, outcome: &Outcome, key: Key) -> i128 {
        let ty = self.type_of(key);
        ty.read(match key {
            Key::Register(hart, slot) => outcome.runs[hart].state.registers[slot.index()],
            Key::Memory(address) => {
                outcome.value(Location { address, size: ty.bytes }).unwrap_or_default()
            }
        })
    }

    fn holds(&self, proposition: &Proposition, outcome: &Outcome) -> bool {
        proposition.holds(&|place, datum| {
            let wanted = self.setup.value(datum);
            let is_equal = |key| self.value(outcome, key) == self.type_of(key).read(wanted);
            self.setup.key(place).is_ok_and(is_equal)
        })
    }
}

impl Question for Survey<'_> {
    fn observes(&self, address: u64) -> bool {
        self.observed.contains(&Setup::holder(address))
    }

    fn considers(&mut self, outcome: &Outcome) -> Result<bool, WeakError> {
        Ok(self.holds(&self.test.filter, outcome)
            && (!self.needs_condition || self.holds(&self.test.condition, outcome)))
    }

    fn judged(
        &mut self,
        outcome: &Outcome,
        graph: &Graph,
        judgement: Judgement,
    ) -> ControlFlow<()> {
        if judgement.failed.is_none() {
            let holds = self.holds(&self.test.condition, outcome);
            self.counts[usize::from(holds)] += 1;
            self.states.insert(self.shown.iter().map(|&key| self.value(outcome, key)).collect());
            if holds && self.explains && self.witness.is_none() {
                self.witness = Some(Witness::new(outcome, graph, &judgement));
            }
        } else if self.explains && self.holds(&self.test.condition, outcome) {
            Cycle::keep_best(&mut self.cycle, outcome, judgement);
        }
        ControlFlow::Continue(())
    }

    fn start_again(&mut self) {
        self.counts = [0; 2];
    }
}

#[test]
fn damaged_tests_are_refused_with_a_place() {
    let text = "RISCV T\n{ int *p = &x; 0:x6=x; }\n P0 | P1 ;\n L: lw x5,0(x6) | ;\nlocations [x;]\nfilter ~(0:x5=2)\nexists (0:x5=1 /\\ x=0 \\/ true)\n";
    let mut random = fastrand::Rng::with_seed(9);
    assert!(syntax::parse(&Source::new("sound", text)).is_ok());
    for _ in 0..5000 {
        let at = random.usize(..text.len() - 4);
        let noise =
            random.choice(["(", "(*", "|", ";", "\u{e9}", "{", "}", "~", "\n", "9:", ""]).unwrap();
        let damaged = [&text[..at], noise, &text[at + random.usize(..4)..]].concat();
        assert!(
            syntax::parse(&Source::new("damaged", &damaged))
                .err()
                .is_none_or(|problem| problem.location().is_some())
        );
    }
}
