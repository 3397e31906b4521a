//! Pure recursive functions in properties. To the solver a call is uninterpreted, and the definition
//! is unfolded at each call that a question contains. That is sound only for a definition that
//! terminates, so each is first shown to.

use crate::hints::{Hints, Reflection};
use crate::ml::instantiate;
use std::cell::RefCell;
use strata_base::{Control, Diagnostic};
use strata_program::{Program, Type};
use strata_property::{Moment, Problem, Scope, Value};
use strata_smt::{Answer, Datum, Solution, Solver, Tape, Valuation};
use strata_term::{Op, Term, TermMap, post_order};

/// The most unfoldings spent on one value.
const FUEL: usize = 20_000;
const MOST_LEMMAS: usize = 400;

pub struct Definition {
    pub name: String,
    pub parameters: Vec<Term>,
    pub body: Term,
    /// The parameters for which it is known to terminate.
    pub domain: Term,
}

/// What a property may call: a term over 64-bit parameters.
pub struct Callable {
    pub name: String,
    pub parameters: Vec<Term>,
    pub meaning: Term,
}

#[derive(Default)]
pub struct Definitions {
    all: Vec<Definition>,
    callables: Vec<Callable>,
    values: RefCell<TermMap<Term>>,
}

fn is_call(term: &Term) -> bool {
    matches!(term.op(), Op::Apply(_))
}

fn is_ground_call(term: &Term) -> bool {
    is_call(term) && term.args().iter().all(|argument| argument.is_constant())
}

impl Definitions {
    pub fn new(hints: &Hints, program: &Program, control: &Control) -> Result<Self, Diagnostic> {
        let mut definitions = Self::default();
        for reflection in &hints.reflections {
            let Reflection { name, source, at, .. } = reflection;
            if definitions.all.iter().any(|earlier| earlier.name == *name) {
                return Err(source.error(at.clone(), format!("`{name}` is defined twice")));
            }
            let parameters: Vec<_> = reflection
                .parameters
                .iter()
                .map(|p| Term::symbol(&format!("{p}@{name}"), 64))
                .collect();
            let meaning = Term::apply(name, 64, &parameters);
            definitions.callables.push(Callable {
                name: name.clone(),
                parameters: parameters.clone(),
                meaning,
            });
            let body = reflection.body.integer(&mut Body {
                definitions: &definitions,
                reflection,
                parameters: &parameters,
                program,
            })?;
            if !terminates(name, &parameters, body, control) {
                let help = "guard each recursive call with `?:`, and let a parameter or a difference of two shrink";
                return Err(source
                    .error(at.clone(), format!("cannot show that `{name}` terminates"))
                    .with_help(help));
            }
            definitions.all.push(Definition {
                name: name.clone(),
                parameters,
                body,
                domain: Term::TRUE,
            });
        }
        Ok(definitions)
    }

    /// Adds a function whose `meaning` calls `definitions`.
    pub fn add(&mut self, callable: Callable, definitions: Vec<Definition>) {
        self.callables.push(callable);
        self.all.extend(definitions);
    }

    /// Each name with its number of parameters.
    pub fn signatures(&self) -> impl Iterator<Item = (&str, usize)> {
        self.callables.iter().map(|callable| (&*callable.name, callable.parameters.len()))
    }

    pub fn call(&self, name: &str, arguments: &[Term]) -> Result<Term, Problem> {
        match self.callables.iter().find(|callable| callable.name == name) {
            Some(Callable { parameters, meaning, .. }) if parameters.len() == arguments.len() => {
                Ok(instantiate(&[*meaning], parameters, arguments)[0])
            }
            Some(Callable { parameters, .. }) => Err(format!(
                "`{name}` takes {} arguments, not {}",
                parameters.len(),
                arguments.len()).into()),
            None => Err(format!(
                "the program has no function `{name}`; a hints file can say `reflect {name}(n) = ...`").into()),
        }
    }

    /// The call's body, and the condition on which that is its value.
    fn unfold(&self, call: Term) -> Option<(Term, Term)> {
        let definition = self
            .all
            .iter()
            .find(|definition| matches!(call.op(), Op::Apply(name) if name == definition.name))?;
        let unfolded =
            instantiate(&[definition.body, definition.domain], &definition.parameters, call.args());
        Some((unfolded[0], unfolded[1]))
    }

    fn unfold_known(&self, call: Term) -> Option<(Term, Term)> {
        self.unfold(call).filter(|(_, domain)| *domain == Term::TRUE).map(|(body, _)| (call, body))
    }

    /// The value of a call with constant arguments, unless it takes too long.
    pub fn value(&self, call: Term) -> Option<Term> {
        let mut values = self.values.borrow_mut();
        let mut stack = vec![self.unfold_known(call)?];
        for _ in 0..2 * FUEL {
            let Some((call, body)) = stack.last_mut() else { break };
            *body = body.substitute(|part| values.get(&part).copied());
            match post_order([*body]).into_iter().find(is_ground_call) {
                Some(inner) if values.contains_key(&inner) => {}
                Some(inner) => stack.push(self.unfold_known(inner)?),
                None => {
                    values.insert(*call, *body);
                    stack.pop();
                }
            }
        }
        values.get(&call).copied()
    }

    /// Runs a tape on an input, whatever that says of the calls. `None` if one takes too long.
    pub fn evaluate(&self, tape: &Tape, input: &Solution) -> Option<Vec<Datum>> {
        let mut calling = Calling { definitions: self, input, is_complete: true };
        Some(tape.run(&mut calling)).filter(|_| calling.is_complete)
    }

    pub fn fold(&self, term: Term) -> Term {
        term.substitute(|part| if is_ground_call(&part) { self.value(part) } else { None })
    }

    /// The definitions at each call in the terms, and at the calls in those, `depth` deep.
    pub fn lemmas(&self, terms: &[Term], depth: usize) -> Vec<Term> {
        let (mut lemmas, mut unfolded) = (Vec::new(), Vec::new());
        for _ in (0..depth).take_while(|_| !self.all.is_empty()) {
            for call in post_order(terms.iter().chain(&lemmas).copied()).into_iter().filter(is_call)
            {
                if !unfolded.contains(&call) && unfolded.len() < MOST_LEMMAS {
                    unfolded.push(call);
                    lemmas.extend(
                        self.unfold(call).map(|(body, domain)| domain.implies(call.equal(body))),
                    );
                }
            }
        }
        lemmas
    }
}

struct Calling<'a> {
    definitions: &'a Definitions,
    input: &'a Solution,
    is_complete: bool,
}

impl Valuation for Calling<'_> {
    fn open(&mut self, term: Term, arguments: &[Term]) -> Datum {
        if !is_call(&term) {
            return self.input.open(term, arguments);
        }
        let value = self.definitions.value(term.with_args(arguments));
        self.is_complete &= value.is_some();
        value.map_or_else(|| Datum::blank(term), Datum::Bits)
    }

    fn byte(&mut self, base: Term, address: u64) -> u8 {
        self.input.byte(base, address)
    }
}

/// Each recursive call, with the condition under which `?:` reaches it.
fn recursive_calls(name: &str, term: Term, when: Term, found: &mut Vec<(Term, Term)>) {
    let is_own = |part: &Term| matches!(part.op(), Op::Apply(callee) if callee == name);
    if !post_order([term]).iter().any(is_own) {
        return;
    }
    if is_own(&term) {
        found.push((when, term));
    }
    let choice = term.args()[0];
    let is_guard = term.op() == Op::Select && !post_order([choice]).iter().any(is_own);
    for (index, &part) in term.args().iter().enumerate() {
        let guard = if is_guard { [Term::TRUE, choice, choice.not()][index] } else { Term::TRUE };
        recursive_calls(name, part, when.and(guard), found);
    }
}

fn terminates(name: &str, parameters: &[Term], body: Term, control: &Control) -> bool {
    let mut calls = Vec::new();
    recursive_calls(name, body, Term::TRUE, &mut calls);
    let differences = parameters.iter().flat_map(|&a| parameters.iter().map(move |&b| a.sub(b)));
    let plain = parameters.iter().copied().chain(differences);
    let mut solver = Solver::new(control);
    plain
        .flat_map(|metric| {
            [
                metric,
                metric.not(),
                metric.add(Term::word(1 << 63)),
                metric.not().add(Term::word(1 << 63)),
            ]
        })
        .any(|metric| {
            calls.iter().all(|&(when, call)| {
                let next = instantiate(&[metric], parameters, call.args())[0];
                matches!(solver.check(&[when, next.uge(metric)]), Answer::Unsat)
            })
        })
}

struct Body<'a> {
    definitions: &'a Definitions,
    reflection: &'a Reflection,
    parameters: &'a [Term],
    program: &'a Program,
}

impl Scope for Body<'_> {
    fn xlen(&self) -> u32 {
        self.program.xlen
    }

    fn program(&self) -> Option<&Program> {
        Some(self.program)
    }

    fn variable(&mut self, name: &str, _: Moment) -> Result<Option<Value>, Problem> {
        let index = self.reflection.parameters.iter().position(|parameter| parameter == name);
        Ok(index.map(|index| Value::new(Type::signed(64), self.parameters[index])))
    }

    fn register(&mut self, _: &str, _: Moment) -> Result<Option<Value>, Problem> {
        Err("a reflected function is pure, so it cannot read a register".into())
    }

    fn load(&mut self, _: Term, _: u32, _: Moment) -> Result<Term, Problem> {
        Err("a reflected function is pure, so it cannot read memory".into())
    }

    fn call(&mut self, name: &str, arguments: &[Term], _: Moment) -> Result<Value, Problem> {
        Ok(Value::new(Type::signed(64), self.definitions.call(name, arguments)?))
    }
}
