//! Reads RWB's text, resolves its names and lists its threads.

use super::expression::{Expression, RESERVED, Span};
use super::syntax::{
    Arrow, Clause, Copies, Event, EventFamily, Index, Pattern, Program, State, Template, Thread,
    Variable, Verb,
};
use crate::lexer::{self, Kind, Name, Parsed, Tokens};
use itertools::Itertools;
use std::ops::Range;
use strata_base::{Cursor, Diagnostic, Parse, Source};

const MOST_EVENTS: i64 = 1 << 16;
const MOST_THREADS: usize = 1 << 12;
/// Of all the clauses of all the threads together, and of any one `run`.
const MOST_COPIES: usize = 1 << 22;
const MOST_BINDINGS: usize = 16;

const VERBS: [(&str, Verb); 4] =
    [("request", Verb::Request), ("wait", Verb::Wait), ("block", Verb::Block), ("bad", Verb::Bad)];

pub fn read(source: &Source) -> Result<Program, Diagnostic> {
    let (constants, families, templates, threads) = Default::default();
    let program = Program {
        source: source.clone(),
        allows_deadlock: false,
        constants,
        families,
        templates,
        threads,
    };
    let tokens = lexer::tokens(source, &[Kind::LineEnd])?;
    let mut reader = Reader { tokens, program, values: Vec::new(), variables: 0..0, copies: 0 };
    while !reader.tokens.is_done() {
        reader.item()?;
    }
    if reader.program.threads.is_empty() {
        return Err(reader.tokens.error(reader.tokens.peek().at(), "the file runs no thread"));
    }
    Ok(reader.program)
}

struct Reader<'a> {
    tokens: Tokens<'a>,
    program: Program,
    /// The names in scope, by the number of their [`Expression::Value`].
    values: Vec<Name>,
    /// Which of them are variables.
    variables: Range<usize>,
    /// How many copies have been counted.
    copies: usize,
}

impl<'a> Parse<'a, Kind> for Reader<'a> {
    fn cursor(&mut self) -> &mut Cursor<'a, Kind> {
        &mut self.tokens
    }
}

fn position<'a>(names: impl IntoIterator<Item = &'a Name>, wanted: &Name) -> Option<usize> {
    names.into_iter().position(|name| name.text == wanted.text)
}

impl Reader<'_> {
    fn name(&mut self) -> Parsed<Name> {
        lexer::name(&mut self.tokens, &RESERVED)
    }

    fn refuse(&self, name: &Name, why: impl std::fmt::Display) -> Diagnostic {
        self.tokens.error(name.at.clone(), format!("`{name}` {why}"))
    }

    fn require_new<'n>(
        &self,
        name: &Name,
        others: impl IntoIterator<Item = &'n Name>,
    ) -> Parsed<()> {
        position(others, name).map_or(Ok(()), |_| Err(self.refuse(name, "is already declared")))
    }

    fn new_value(&mut self) -> Parsed<Name> {
        let name = self.name()?;
        self.require_new(
            &name,
            self.program.constants.iter().map(|(name, _)| name).chain(&self.values),
        )?;
        Ok(name)
    }

    fn resolve(&self, expression: &mut Expression, may_vary: bool) -> Parsed<()> {
        expression.resolve(&|name| match position(&self.values, name) {
            Some(index) if !may_vary && self.variables.contains(&index) => {
                Err(self.refuse(name, "is a variable, which a range or a first value cannot use"))
            }
            Some(index) => Ok(Expression::Value(index)),
            None => match self.program.constants.iter().find(|(own, _)| own.text == name.text) {
                Some(&(_, value)) => Ok(Expression::Number(value)),
                None => Err(self.refuse(name, "is not declared")),
            },
        })
    }

    fn expression(&mut self, may_vary: bool) -> Parsed<Expression> {
        let mut expression = Expression::parse(&mut self.tokens)?;
        self.resolve(&mut expression, may_vary).map(|()| expression)
    }

    fn fixed_span(&mut self) -> Parsed<Span> {
        let mut span = Span::parse(&mut self.tokens)?;
        span.0.iter_mut().try_for_each(|end| self.resolve(end, false)).map(|()| span)
    }

    fn item(&mut self) -> Parsed<()> {
        (self.values, self.variables) = (Vec::new(), 0..0);
        let mistake = self.tokens.expected("`const`, `event`, `allow`, `thread` or `run`");
        match self.tokens.advance().text {
            "const" => self.separated(",", Self::constant).map(drop),
            "event" => self.separated(",", Self::family).map(drop),
            "allow" => self.tokens.expect("deadlock").map(|()| self.program.allows_deadlock = true),
            "thread" => self.template(),
            "run" => self.run(),
            _ => Err(mistake),
        }
    }

    fn constant(&mut self) -> Parsed<()> {
        let name = self.new_value()?;
        self.tokens.expect("=")?;
        let value = self.expression(false)?.evaluate(&[]);
        self.program.constants.push((name, value));
        Ok(())
    }

    fn family(&mut self) -> Parsed<()> {
        let (name, start) = (self.name()?, self.program.event_count() as i64);
        self.require_new(&name, self.program.families.iter().map(|family| &family.name))?;
        let (mut indices, mut count) = (Vec::new(), 1);
        while self.tokens.eat("[") {
            let range = self.fixed_span()?.evaluate(&[]);
            self.tokens.expect("]")?;
            count = range.end.saturating_sub(range.start).max(0).saturating_mul(count);
            indices.push(range);
        }
        if count > MOST_EVENTS - start {
            return Err(self.refuse(
                &name,
                format!("takes the program past the limit of {MOST_EVENTS} events"),
            ));
        } else if count == 0 {
            indices.fill(0..0);
        }
        self.program.families.push(EventFamily {
            name,
            indices,
            events: start as Event..(start + count) as Event,
        });
        Ok(())
    }

    fn template(&mut self) -> Parsed<()> {
        let name = self.name()?;
        self.require_new(&name, self.program.templates.iter().map(|template| &template.name))?;
        if self.tokens.eat("(") {
            self.list(")", |reader| reader.new_value().map(|name| reader.values.push(name)))?;
        }
        let mut template = Template {
            name,
            parameters: self.values.clone(),
            variables: Vec::new(),
            states: Vec::new(),
        };
        self.variables = self.values.len()..self.values.len();
        self.tokens.expect("{")?;
        while self.tokens.eat("var") {
            template.variables.push(self.variable()?);
        }
        while template.states.is_empty() || !self.tokens.eat("}") {
            let state = self.state()?;
            self.require_new(&state.name, template.states.iter().map(|state| &state.name))?;
            template.states.push(state);
        }
        let names = template.states.iter().map(|state| state.name.clone()).collect_vec();
        let clauses = template.states.iter_mut().flat_map(|state| &mut state.clauses);
        for (name, index) in clauses.filter_map(|clause| clause.arrow.as_mut()?.state.as_mut()) {
            *index = position(&names, name)
                .ok_or_else(|| self.refuse(name, "is not a state of this thread"))?;
        }
        self.program.templates.push(template);
        Ok(())
    }

    fn variable(&mut self) -> Parsed<Variable> {
        let name = self.new_value()?;
        self.tokens.expect(":")?;
        let range = self.fixed_span()?;
        self.tokens.expect("=")?;
        let first = self.expression(false)?;
        self.values.push(name.clone());
        self.variables.end += 1;
        Ok(Variable { name, range, first })
    }

    fn state(&mut self) -> Parsed<State> {
        self.tokens.expect("state")?;
        let mut state = State { name: self.name()?, clauses: Vec::new() };
        self.tokens.expect("{")?;
        while !self.tokens.eat("}") {
            state.clauses.push(self.clause()?);
            self.values.truncate(self.variables.end);
        }
        Ok(state)
    }

    fn clause(&mut self) -> Parsed<Clause> {
        let at = self.tokens.peek().at();
        let verb = VERBS.iter().find(|(word, _)| self.tokens.eat(word));
        let &(_, verb) =
            verb.ok_or_else(|| self.tokens.expected("`request`, `wait`, `block`, `bad` or `}`"))?;
        let mut events =
            if verb == Verb::Bad { Vec::new() } else { self.separated(",", Self::pattern)? };
        let copies = self.copies()?;
        for pattern in &mut events {
            let Pattern::Of { indices, .. } = pattern else { continue };
            let expressions = indices.iter_mut().flat_map(|index| match index {
                Index::All => &mut [],
                Index::One(value) => std::slice::from_mut(value),
                Index::Within(span) => &mut span.0,
            });
            expressions.into_iter().try_for_each(|value| self.resolve(value, true))?;
        }
        let has_arrow = verb == Verb::Wait || verb == Verb::Request && self.tokens.at("->");
        Ok(Clause { verb, at, events, copies, arrow: has_arrow.then(|| self.arrow()).transpose()? })
    }

    fn pattern(&mut self) -> Parsed<Pattern> {
        if self.tokens.eat("any") {
            return Ok(Pattern::Any);
        }
        let (name, mut indices) = (self.name()?, Vec::new());
        let family = position(self.program.families.iter().map(|family| &family.name), &name);
        let family = family.ok_or_else(|| self.refuse(&name, "is not an event"))?;
        while self.tokens.eat("[") {
            indices.push(self.index()?);
            self.tokens.expect("]")?;
        }
        match self.program.families[family].indices.len() {
            wanted if wanted == indices.len() => Ok(Pattern::Of { family, indices }),
            wanted => {
                Err(self.refuse(&name, format!("has {wanted} indices, not {}", indices.len())))
            }
        }
    }

    fn index(&mut self) -> Parsed<Index> {
        if self.tokens.eat("*") {
            return Ok(Index::All);
        }
        let first = Expression::parse(&mut self.tokens)?;
        Ok(match self.tokens.eat("..") {
            true => Index::Within(Span([first, Expression::parse(&mut self.tokens)?])),
            false => Index::One(first),
        })
    }

    /// Leaves the names of the `for` in scope.
    fn copies(&mut self) -> Parsed<Copies> {
        let bindings =
            if self.tokens.eat("for") { self.separated(",", Self::binding)? } else { Vec::new() };
        if let Some((name, _)) = bindings.get(MOST_BINDINGS) {
            return Err(
                self.refuse(name, format!("is past the limit of {MOST_BINDINGS} names in a `for`"))
            );
        }
        Ok(Copies {
            bindings,
            guard: self.tokens.eat("if").then(|| self.expression(true)).transpose()?,
        })
    }

    fn binding(&mut self) -> Parsed<(Name, Span)> {
        let name = self.new_value()?;
        self.tokens.expect("in")?;
        let span = self.fixed_span()?;
        self.values.push(name.clone());
        Ok((name, span))
    }

    fn arrow(&mut self) -> Parsed<Arrow> {
        let mut arrow = Arrow::default();
        self.tokens.expect("->")?;
        self.separated(",", |reader| {
            let name = reader.name()?;
            if !reader.tokens.eat("=") {
                let earlier = arrow.state.replace((name.clone(), 0));
                return earlier.map_or(Ok(()), |_| {
                    Err(reader.refuse(&name, "is a second state in one arrow"))
                });
            }
            let variable = position(&reader.values[reader.variables.clone()], &name);
            let variable = variable.ok_or_else(|| reader.refuse(&name, "is not a variable"))?;
            if arrow.assignments.iter().any(|(other, _)| *other == variable) {
                return Err(reader.refuse(&name, "is assigned twice in one arrow"));
            }
            reader.expression(true).map(|value| arrow.assignments.push((variable, value)))
        })?;
        Ok(arrow)
    }

    fn run(&mut self) -> Parsed<()> {
        let name = self.name()?;
        let template =
            position(self.program.templates.iter().map(|template| &template.name), &name);
        let template = template.ok_or_else(|| self.refuse(&name, "is not a thread"))?;
        let mut arguments = if self.tokens.eat("(") {
            self.tokens.list(")", Expression::parse)?
        } else {
            Vec::new()
        };
        let (copies, wanted) = (self.copies()?, self.program.templates[template].parameters.len());
        if arguments.len() != wanted {
            return Err(
                self.refuse(&name, format!("takes {wanted} arguments, not {}", arguments.len()))
            );
        }
        arguments.iter_mut().try_for_each(|argument| self.resolve(argument, false))?;
        if !count(&copies, Vec::new(), &mut 0) {
            return Err(
                self.refuse(&name, format!("is run past the limit of {MOST_THREADS} threads"))
            );
        }
        let mut started = Ok(());
        copies.each(&mut Vec::new(), |values| {
            if started.is_ok() {
                started = self.start(
                    &name,
                    template,
                    arguments.iter().map(|own| own.evaluate(values)).collect(),
                );
            }
        });
        started
    }

    fn start(&mut self, run: &Name, index: usize, arguments: Vec<i64>) -> Parsed<()> {
        let template = &self.program.templates[index];
        let name = if arguments.is_empty() {
            run.text.clone()
        } else {
            format!("{run}({})", arguments.iter().format(", "))
        };
        let (mut ranges, mut first) = (Vec::new(), vec![0]);
        for variable in &template.variables {
            let (range, value) =
                (variable.range.evaluate(&arguments), variable.first.evaluate(&arguments));
            if !range.contains(&value) {
                return Err(self.refuse(
                    &variable.name,
                    format!("starts as {value} in {name}, outside {range:?}"),
                ));
            }
            ranges.push(range);
            first.push(value);
        }
        for clause in template.states.iter().flat_map(|state| &state.clauses) {
            if !count(&clause.copies, [&arguments, &first[1..]].concat(), &mut self.copies) {
                let message = format!(
                    "this takes the program past the limit of {MOST_COPIES} copies of clauses"
                );
                return Err(self.tokens.error(clause.at.clone(), message));
            }
        }
        if self.program.threads.len() == MOST_THREADS {
            return Err(
                self.refuse(run, format!("is run past the limit of {MOST_THREADS} threads"))
            );
        }
        self.program.threads.push(Thread {
            name,
            template: index,
            arguments,
            ranges,
            first: first.into(),
        });
        Ok(())
    }
}

/// Adds the bindings to `total`, and says whether that stays within the limit.
fn count(copies: &Copies, mut values: Vec<i64>, total: &mut usize) -> bool {
    copies.bindings(&mut values, &mut |_, _| {
        *total += 1;
        *total <= MOST_COPIES
    })
}
