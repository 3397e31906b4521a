//! Users' descriptions of their own types, such as a VM's tagged values. They are read from TOML.

use crate::containers::{Contents, Label, Style};
use crate::{Expression, Missing, Moment, Problem, Scope, Value};
use serde::Deserialize;
use std::collections::BTreeMap;
use strata_base::{Diagnostic, Source};
use strata_program::{Program, QualifiedName, Spelling, Type};
use strata_term::Term;
use toml::Spanned;

/// A heading, and what is under it.
type Described = (Vec<Phrase<Value>>, Contents);

/// The rules of the files that have been read. Of those that fit a value, the first holds.
#[derive(Clone, Debug, Default)]
pub struct Descriptions(Vec<Rule>);

#[derive(Clone, Debug)]
struct Rule {
    name: String,
    when: Option<Expression>,
    show: Vec<Phrase<Expression>>,
    parts: Parts,
}

/// A piece of a `show`.
#[derive(Clone, Debug)]
pub(crate) enum Phrase<V> {
    Words(String),
    Value { value: V, in_hex: bool },
}

#[derive(Clone, Debug)]
enum Parts {
    Same(Expression),
    Fields(Vec<(String, Expression)>),
    Elements { start: Expression, length: Expression },
    Text { start: Expression, length: Expression },
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct File {
    #[serde(rename = "type", default)]
    rules: Vec<Spanned<Written>>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Written {
    name: String,
    when: Option<Spanned<String>>,
    show: Option<Spanned<String>>,
    value: Option<Spanned<String>>,
    fields: Option<BTreeMap<String, Spanned<String>>>,
    elements: Option<Spanned<String>>,
    text: Option<Spanned<String>>,
    length: Option<Spanned<String>>,
}

impl Descriptions {
    /// Adds a file's rules before the others, and says how many it has.
    pub fn add(&mut self, source: &Source) -> Result<usize, Diagnostic> {
        let file: File = toml::from_str(source.text())
            .map_err(|error| source.error(error.span().unwrap_or_default(), error.message()))?;
        let rules: Vec<Rule> =
            file.rules.iter().map(|it| rule(it, source)).collect::<Result<_, _>>()?;
        let count = rules.len();
        self.0.splice(..0, rules);
        Ok(count)
    }

    /// The heading and the contents of a value that a rule fits.
    pub(crate) fn describe(
        &self,
        value: &Value,
        scope: &mut dyn Scope,
    ) -> Result<Option<Described>, Missing> {
        let names = || {
            let declared = value.ty.record().and_then(|record| record.name.as_deref());
            value.spelling.iter().flat_map(Spelling::names).chain(declared)
        };
        for rule in &self.0 {
            let wanted = QualifiedName::parse(&rule.name);
            if names().any(|name| name == rule.name || wanted.matches(&QualifiedName::parse(name)))
            {
                let blame = |error: Diagnostic| {
                    Missing::Unreadable(format!("in the rule for {}: {}", rule.name, error.message))
                };
                let scope = &mut About { value, outer: scope };
                if rule
                    .when
                    .as_ref()
                    .map_or(Ok(Term::TRUE), |when| when.truth(scope))
                    .map_err(blame)?
                    == Term::TRUE
                {
                    return rule.apply(scope).map(Some).map_err(blame);
                }
            }
        }
        Ok(None)
    }
}

fn rule(written: &Spanned<Written>, source: &Source) -> Result<Rule, Diagnostic> {
    let parse = |text: &str, within: &Spanned<String>| {
        Expression::parse("expression", text)
            .map_err(|error| source.error(within.span(), error.message))
    };
    let whole = |text: &Spanned<String>| parse(text.get_ref(), text);
    let Written { name, when, show, value, fields, elements, text, length } = written.get_ref();
    let parts = match (value, fields, elements, text, length) {
        (Some(value), None, None, None, None) if show.is_none() => Parts::Same(whole(value)?),
        (None, None, Some(start), None, Some(length)) => {
            Parts::Elements { start: whole(start)?, length: whole(length)? }
        }
        (None, None, None, Some(start), Some(length)) if show.is_none() => {
            Parts::Text { start: whole(start)?, length: whole(length)? }
        }
        (None, _, None, None, None) if show.is_some() || fields.is_some() => {
            let mut fields: Vec<_> = fields.iter().flatten().collect();
            fields.sort_by_key(|(_, text)| text.span().start);
            Parts::Fields(
                fields
                    .into_iter()
                    .map(|(name, text)| Ok((name.clone(), whole(text)?)))
                    .collect::<Result<_, Diagnostic>>()?,
            )
        }
        _ => {
            let help = "give `show`, `fields` or both; `elements` and `length`, with or without `show`; `text` and `length`; or `value`";
            return Err(source
                .error(written.span(), "this rule's keys do not go together")
                .with_help(help));
        }
    };
    let mut phrases = Vec::new();
    if let Some(show) = show {
        let mut rest = show.get_ref().as_str();
        while let Some((words, after)) = rest.split_once('{') {
            let (inside, after) = after
                .split_once('}')
                .ok_or_else(|| source.error(show.span(), "a `{` is never closed"))?;
            let hex = inside.strip_prefix("/x ");
            let value =
                Phrase::Value { value: parse(hex.unwrap_or(inside), show)?, in_hex: hex.is_some() };
            phrases.extend([Phrase::Words(words.to_owned()), value]);
            rest = after;
        }
        phrases.push(Phrase::Words(rest.to_owned()));
    }
    Ok(Rule {
        name: name.clone(),
        when: when.as_ref().map(whole).transpose()?,
        show: phrases,
        parts,
    })
}

impl Rule {
    fn apply(&self, scope: &mut About) -> Result<(Vec<Phrase<Value>>, Contents), Diagnostic> {
        let phrase = |phrase: &Phrase<Expression>| match phrase {
            Phrase::Words(words) => Ok(Phrase::Words(words.clone())),
            Phrase::Value { value, in_hex } => {
                value.evaluate(scope).map(|value| Phrase::Value { value, in_hex: *in_hex })
            }
        };
        let heading = self.show.iter().map(phrase).collect::<Result<_, _>>()?;
        let mut run = |start: &Expression, length: &Expression| {
            let length = length
                .integer(scope)?
                .as_u64()
                .ok_or_else(|| Diagnostic::unplaced("the length is symbolic"))?;
            let first = match start.evaluate(scope)? {
                pointer if pointer.ty.pointee().is_some() => pointer.target(scope),
                array => array.first_element().ok_or_else(|| {
                    Diagnostic::unplaced(format!("`{start}` is no pointer or array"))
                })?,
            };
            Ok::<_, Diagnostic>((first, length))
        };
        let contents = match &self.parts {
            Parts::Elements { start, length } => run(start, length)
                .map(|(first, length)| Contents::run(String::new(), first, length))?,
            Parts::Text { start, length } => {
                run(start, length).map(|(first, length)| Contents::Text { first, length })?
            }
            Parts::Same(value) => Contents::Same(value.evaluate(scope)?),
            Parts::Fields(fields) => {
                let item = |(name, value): &(String, Expression)| {
                    Ok((Label::Name(name.clone()), value.evaluate(scope)?))
                };
                let style = if fields.is_empty() { Style::Tuple } else { Style::Fields };
                Contents::of_items(
                    "",
                    style,
                    fields.iter().map(item).collect::<Result<_, Diagnostic>>()?,
                )
            }
        };
        Ok((heading, contents))
    }
}

/// A rule sees `self`, its members and the program's globals. It sees no local, and calls nothing.
struct About<'a> {
    value: &'a Value,
    outer: &'a mut dyn Scope,
}

impl Scope for About<'_> {
    fn xlen(&self) -> u32 {
        self.outer.xlen()
    }

    fn program(&self) -> Option<&Program> {
        self.outer.program()
    }

    fn image_at(&self, address: u64) -> Option<&Program> {
        self.outer.image_at(address)
    }

    fn named_type(&mut self, name: &str) -> Option<(Type, Spelling)> {
        self.outer.named_type(name)
    }

    fn variable(&mut self, name: &str, _: Moment) -> Result<Option<Value>, Problem> {
        if name == "self" {
            Ok(Some(self.value.clone()))
        } else {
            self.value.field(name, self.outer)
        }
    }

    fn register(&mut self, name: &str, at: Moment) -> Result<Option<Value>, Problem> {
        self.outer.register(name, at)
    }

    fn load(&mut self, address: Term, bytes: u32, at: Moment) -> Result<Term, Problem> {
        self.outer.load(address, bytes, at)
    }
}
