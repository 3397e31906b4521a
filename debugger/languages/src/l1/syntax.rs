//! An L1 program, and how it is printed.

use crate::lexer::Name;
use itertools::Itertools;
use std::fmt;
use std::ops::Range;
use strata_base::Source;

#[derive(Clone, Debug)]
pub struct Program {
    pub source: Source,
    pub(super) actors: Vec<Actor>,
    pub(super) leaves: Vec<Leaf>,
    pub(super) pipelines: Vec<Pipeline>,
    pub(super) cores: Vec<Core>,
}

#[derive(Clone, Debug)]
pub(super) struct Actor {
    pub name: Name,
    /// Each with its first value.
    pub fields: Vec<(Name, u64)>,
    pub windows: Vec<Window>,
    pub handlers: Vec<Handler>,
}

#[derive(Clone, Debug)]
pub(super) struct Window {
    pub name: Name,
    pub fields: Vec<Name>,
    pub readers: Vec<Name>,
}

#[derive(Clone, Debug)]
pub(super) struct Handler {
    pub message: Name,
    pub parameters: Vec<Name>,
    pub body: Vec<Assignment>,
}

#[derive(Clone, Debug)]
pub(super) struct Assignment {
    pub target: Path,
    pub value: Expression,
}

/// Names with dots between them. The checks accept only a single name.
pub(super) type Path = Vec<Name>;

#[derive(Clone, Debug)]
pub(super) struct Leaf {
    pub name: Name,
    /// Each is an actor and its window.
    pub reads: Vec<[Name; 2]>,
    /// Each with its place.
    pub actions: Vec<(Range<usize>, Action)>,
}

#[derive(Clone, Debug)]
pub(super) enum Action {
    Forward {
        actor: Name,
        message: Name,
        arguments: Vec<Expression>,
    },
    Read {
        actor: Name,
        window: Name,
        field: Name,
    },
    Emit(Expression),
    Input(Name),
    /// Read only to be refused by the check of ownership.
    Assign(Assignment),
}

#[derive(Clone, Debug)]
pub(super) struct Pipeline {
    pub name: Name,
    pub stages: Vec<Name>,
}

#[derive(Clone, Debug)]
pub(super) struct Core {
    pub name: Name,
    pub actors: Vec<Name>,
    pub leaves: Vec<Name>,
    pub pipelines: Vec<Name>,
    pub steps: Option<(Range<usize>, Steps)>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Steps {
    Exactly(u64),
    Any,
}

#[derive(Clone, Debug)]
pub(super) enum Expression {
    Number(u64),
    Path(Path),
    Binary(Operator, Box<[Expression; 2]>),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Operator {
    Add,
    Subtract,
    Multiply,
    Divide,
    Remainder,
}

#[derive(Clone, Copy)]
pub(super) enum Stage<'a> {
    Actor(&'a Actor),
    Leaf(&'a Leaf),
}

impl Operator {
    pub(super) fn sign(self) -> &'static str {
        ["+", "-", "*", "/", "%"][self as usize]
    }
}

impl Expression {
    pub fn paths(&self) -> Vec<&Path> {
        match self {
            Self::Number(_) => Vec::new(),
            Self::Path(path) => vec![path],
            Self::Binary(_, operands) => operands.iter().flat_map(Self::paths).collect(),
        }
    }

    pub fn operations(&self) -> usize {
        match self {
            Self::Binary(_, operands) => 1 + operands.iter().map(Self::operations).sum::<usize>(),
            _ => 0,
        }
    }
}

impl Action {
    pub fn expressions(&self) -> &[Expression] {
        match self {
            Self::Forward { arguments, .. } => arguments,
            Self::Emit(value) | Self::Assign(Assignment { value, .. }) => {
                std::slice::from_ref(value)
            }
            Self::Read { .. } | Self::Input(_) => &[],
        }
    }
}

impl Actor {
    pub fn field(&self, name: &Name) -> Option<usize> {
        self.fields.iter().position(|(field, _)| field.text == name.text)
    }

    pub fn window(&self, name: &Name) -> Option<&Window> {
        self.windows.iter().find(|window| window.name.text == name.text)
    }

    pub fn handler(&self, message: &Name) -> Option<&Handler> {
        self.handlers.iter().find(|handler| handler.message.text == message.text)
    }
}

pub(super) fn state_region(actor: &Name) -> String {
    format!("{actor}_state")
}

pub(super) fn queue_region(actor: &Name, message: &Name) -> String {
    format!("{actor}_{}_queue", message.text.to_lowercase())
}

impl Program {
    pub(super) fn actor(&self, name: &Name) -> Option<&Actor> {
        self.actors.iter().find(|actor| actor.name.text == name.text)
    }

    pub(super) fn leaf(&self, name: &Name) -> Option<&Leaf> {
        self.leaves.iter().find(|leaf| leaf.name.text == name.text)
    }

    pub(super) fn pipeline(&self, name: &Name) -> Option<&Pipeline> {
        self.pipelines.iter().find(|pipeline| pipeline.name.text == name.text)
    }

    pub(super) fn stage(&self, name: &Name) -> Option<Stage<'_>> {
        self.actor(name).map(Stage::Actor).or_else(|| self.leaf(name).map(Stage::Leaf))
    }

    /// The stages of one step, in order.
    pub(super) fn schedule(&self) -> Vec<Stage<'_>> {
        let pipelines = self.cores[0].pipelines.iter().filter_map(|name| self.pipeline(name));
        pipelines
            .flat_map(|pipeline| &pipeline.stages)
            .filter_map(|name| self.stage(name))
            .collect()
    }

    /// The actions of one step, in order.
    pub(super) fn actions(&self) -> impl Iterator<Item = &Action> {
        let leaves = self.schedule().into_iter().filter_map(|stage| match stage {
            Stage::Leaf(leaf) => Some(leaf),
            Stage::Actor(_) => None,
        });
        leaves.flat_map(|leaf| &leaf.actions).map(|(_, action)| action)
    }

    pub fn inputs_per_step(&self) -> usize {
        self.actions().filter(|action| matches!(action, Action::Input(_))).count()
    }

    pub fn outputs_per_step(&self) -> usize {
        self.actions().filter(|action| matches!(action, Action::Emit(_))).count()
    }

    /// The core's count of steps, unless that is `any`.
    pub fn steps(&self) -> Option<u64> {
        match self.cores[0].steps {
            Some((_, Steps::Exactly(count))) => Some(count),
            _ => None,
        }
    }

    /// Every field as `actor.field`, in declared order.
    pub fn field_names(&self) -> Vec<String> {
        let of = |actor: &Actor| {
            actor.fields.iter().map(|(field, _)| format!("{}.{field}", actor.name)).collect_vec()
        };
        self.actors.iter().flat_map(of).collect()
    }
}

impl fmt::Display for Expression {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Number(number) => number.fmt(out),
            Self::Path(path) => path.iter().format(".").fmt(out),
            Self::Binary(operator, operands) => {
                write!(out, "({} {} {})", operands[0], operator.sign(), operands[1])
            }
        }
    }
}

impl fmt::Display for Assignment {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(out, "{} = {}", self.target.iter().format("."), self.value)
    }
}

impl fmt::Display for Action {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Forward { actor, message, arguments } => {
                write!(out, "forward {actor} {message}({})", arguments.iter().format(", "))
            }
            Self::Read { actor, window, field } => write!(out, "read {actor}.{window}.{field}"),
            Self::Emit(value) => write!(out, "emit {value}"),
            Self::Input(name) => write!(out, "input {name}"),
            Self::Assign(assignment) => assignment.fmt(out),
        }
    }
}

/// The L1 IR: a checked program with its precedence and its schedule spelt out.
impl fmt::Display for Program {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        for actor in &self.actors {
            writeln!(out, "actor {}", actor.name)?;
            for (field, first) in &actor.fields {
                writeln!(out, "  field {field} = {first}")?;
            }
            for Window { name, fields, readers } in &actor.windows {
                let [fields, readers] = [fields, readers].map(|names| names.iter().join(", "));
                writeln!(out, "  window {name}({fields}) readers({readers})")?;
            }
            for Handler { message, parameters, body } in &actor.handlers {
                writeln!(out, "  on {message}({})", parameters.iter().format(", "))?;
                body.iter().try_for_each(|assignment| writeln!(out, "    {assignment}"))?;
            }
        }
        for leaf in &self.leaves {
            writeln!(out, "leaf {}", leaf.name)?;
            leaf.actions.iter().try_for_each(|(_, action)| writeln!(out, "  {action}"))?;
        }
        let names = self.schedule().into_iter().map(|stage| match stage {
            Stage::Actor(Actor { name, .. }) | Stage::Leaf(Leaf { name, .. }) => name,
        });
        writeln!(out, "schedule {}", names.format(" -> "))?;
        writeln!(out, "steps {}", self.steps().map_or("any".to_owned(), |count| count.to_string()))
    }
}
