//! The reference interpreter. It works on terms, so one text serves runs and proofs.

use super::run::{Observed, Run};
use super::syntax::{Action, Actor, Expression, Leaf, Operator, Program, Stage};
use crate::lexer::Name;
use itertools::Itertools;
use std::fmt;
use strata_base::{Control, Interruption};
use strata_term::Term;

const STEPS_BETWEEN_CHECKS: u64 = 1 << 10;

/// Something that a step did.
pub enum Logged<'a> {
    Sent {
        actor: &'a Name,
        message: &'a Name,
        values: &'a [Term],
    },
    Read {
        actor: &'a Name,
        field: &'a Name,
        value: Term,
    },
    Emitted(Term),
    /// The step is over, and left these fields.
    Finished(&'a [Term]),
}

impl fmt::Display for Logged<'_> {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let list = |values: &[Term]| values.iter().copied().map(known).join(", ");
        match self {
            Self::Sent { actor, message, values } => {
                write!(out, "send {message}({}) to {actor}", list(values))
            }
            Self::Read { actor, field, value } => {
                write!(out, "read {actor}.{field} = {}", known(*value))
            }
            Self::Emitted(value) => write!(out, "emit {}", known(*value)),
            Self::Finished(fields) => write!(out, "end of step, with fields {}", list(fields)),
        }
    }
}

fn known(value: Term) -> u64 {
    value.as_u64().expect("known inputs give known values")
}

/// The names that are bound. A later binding hides an earlier one.
type Bindings<'a> = Vec<(&'a Name, Term)>;

pub(super) struct Interpreter<'a> {
    program: &'a Program,
    schedule: Vec<Stage<'a>>,
    pub fields: Vec<Term>,
    /// The actor, the message and its values, in the order of sending.
    mail: Vec<(&'a Name, &'a Name, Vec<Term>)>,
}

impl<'a> Interpreter<'a> {
    pub fn new(program: &'a Program) -> Self {
        let fields = program.actors.iter().flat_map(|actor| &actor.fields);
        let fields = fields.map(|&(_, first)| Term::word(first)).collect();
        Self { program, schedule: program.schedule(), fields, mail: Vec::new() }
    }

    /// Runs the schedule once, and gives its outputs.
    pub fn step(&mut self, inputs: &[Term], log: &mut dyn FnMut(Logged)) -> Vec<Term> {
        let (mut inputs, mut outputs) = (inputs.iter(), Vec::new());
        for index in 0..self.schedule.len() {
            match self.schedule[index] {
                Stage::Actor(actor) => self.handle_mail(actor),
                Stage::Leaf(leaf) => self.process(leaf, &mut inputs, &mut outputs, log),
            }
        }
        log(Logged::Finished(&self.fields));
        outputs
    }

    /// Where a field is among all the fields.
    fn index(&self, actor: &Name, field: &Name) -> usize {
        let mut before = 0;
        for other in &self.program.actors {
            if other.name.text == actor.text {
                return before + other.field(field).expect("names are resolved");
            }
            before += other.fields.len();
        }
        unreachable!("names are resolved")
    }

    fn process(
        &mut self,
        leaf: &'a Leaf,
        inputs: &mut std::slice::Iter<Term>,
        outputs: &mut Vec<Term>,
        log: &mut dyn FnMut(Logged),
    ) {
        let mut bound = Bindings::new();
        for (_, action) in &leaf.actions {
            let lookup = |name: &Name| find(&bound, name).expect("names are resolved");
            match action {
                Action::Forward { actor, message, arguments } => {
                    let values =
                        arguments.iter().map(|value| evaluate(value, &lookup)).collect_vec();
                    log(Logged::Sent { actor, message, values: &values });
                    self.mail.push((actor, message, values));
                }
                Action::Read { actor, field, .. } => {
                    let value = self.fields[self.index(actor, field)];
                    log(Logged::Read { actor, field, value });
                    bound.push((field, value));
                }
                Action::Emit(value) => {
                    let value = evaluate(value, &lookup);
                    log(Logged::Emitted(value));
                    outputs.push(value);
                }
                Action::Input(name) => {
                    bound.push((name, *inputs.next().expect("they are counted")))
                }
                Action::Assign(_) => unreachable!("the check of ownership refuses it"),
            }
        }
    }

    fn handle_mail(&mut self, actor: &'a Actor) {
        let own = self.mail.extract_if(.., |(to, ..)| to.text == actor.name.text).collect_vec();
        for (_, message, values) in own {
            let handler = actor.handler(message).expect("names are resolved");
            let bound: Bindings = handler.parameters.iter().zip(values).collect();
            for assignment in &handler.body {
                let value = evaluate(&assignment.value, &|name| {
                    find(&bound, name).unwrap_or_else(|| self.fields[self.index(&actor.name, name)])
                });
                let index = self.index(&actor.name, &assignment.target[0]);
                self.fields[index] = value;
            }
        }
    }
}

fn find(bound: &Bindings, name: &Name) -> Option<Term> {
    bound.iter().rfind(|(own, _)| own.text == name.text).map(|&(_, value)| value)
}

fn evaluate(expression: &Expression, lookup: &dyn Fn(&Name) -> Term) -> Term {
    let (operator, operands) = match expression {
        Expression::Number(number) => return Term::word(*number),
        Expression::Path(path) => return lookup(&path[0]),
        Expression::Binary(operator, operands) => (operator, operands),
    };
    let [a, b] = operands.each_ref().map(|operand| evaluate(operand, lookup));
    match operator {
        Operator::Add => a.add(b),
        Operator::Subtract => a.sub(b),
        Operator::Multiply => a.mul(b),
        // Terms divide by zero as RISC-V does.
        Operator::Divide => a.udiv(b),
        Operator::Remainder => a.urem(b),
    }
}

pub fn interpret(
    program: &Program,
    run: &Run,
    control: &Control,
    log: &mut dyn FnMut(Logged),
) -> Result<Observed, Interruption> {
    let (mut interpreter, each) = (Interpreter::new(program), program.inputs_per_step());
    let (mut inputs, mut outputs) = (run.inputs.iter().map(|&input| Term::word(input)), Vec::new());
    for step in 0..run.steps {
        if step.is_multiple_of(STEPS_BETWEEN_CHECKS) {
            control.check()?;
        }
        let taken = inputs.by_ref().take(each).collect_vec();
        outputs.extend(interpreter.step(&taken, log).into_iter().map(known));
    }
    Ok(Observed { outputs, fields: interpreter.fields.into_iter().map(known).collect() })
}
