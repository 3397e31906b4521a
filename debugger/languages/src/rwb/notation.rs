//! Traces as text: events between spaces, where `tick*1000` and `(a b)*1000` repeat.

use super::lemmas::congruence::Time;
use super::syntax::{Event, Program};
use super::trace::{Part, Trace};
use crate::lexer::{self, Kind, Parsed, Tokens};
use itertools::Itertools;
use strata_base::{Diagnostic, Parse, Source};

/// The longest trace that is written, in bytes, and the most parts that one is read into.
pub(super) const LONGEST_TEXT: usize = 1 << 20;
const MOST_STEPS: Time = 1 << 120;

impl Program {
    /// Reads one event, such as `take[2][1]`.
    pub fn read_event(&self, text: &str) -> Result<Event, Diagnostic> {
        let source = Source::new("the event", text);
        let mut tokens = lexer::tokens(&source, &[Kind::LineEnd])?.ending_with("its end");
        let event = self.event(&mut tokens)?;
        if tokens.is_done() { Ok(event) } else { Err(tokens.expected("only one event")) }
    }

    pub fn read_trace(&self, text: &str) -> Result<Trace, Diagnostic> {
        let source = Source::new("--trace", text);
        let mut tokens =
            lexer::tokens(&source, &[Kind::LineEnd])?.ending_with("the end of the trace");
        let trace = self.sequence(&mut tokens)?;
        if tokens.is_done() { Ok(trace) } else { Err(tokens.expected("an event")) }
    }

    fn event(&self, tokens: &mut Tokens) -> Parsed<Event> {
        let (name, mut indices) = (tokens.expect_kind(Kind::Name, "an event")?, Vec::new());
        while tokens.eat("[") {
            let sign = if tokens.eat("-") { -1 } else { 1 };
            indices.push(lexer::number(tokens)?.cast_signed().wrapping_mul(sign));
            tokens.expect("]")?;
        }
        let family = self.families.iter().find(|family| family.name.text == name.text);
        let event = family.and_then(|family| family.event(&indices));
        event.ok_or_else(|| tokens.error(tokens.since(name.start), "the program has no such event"))
    }

    fn sequence(&self, tokens: &mut Tokens) -> Parsed<Trace> {
        let (mut trace, mut steps, mut size) = (Trace::default(), 0, 0);
        while !tokens.is_done() && !tokens.at(")") {
            let (start, mut inner) = (tokens.peek().start, Trace::default());
            if tokens.eat("(") {
                inner = tokens.nested(|tokens| self.sequence(tokens))?;
                tokens.expect(")")?;
            } else {
                inner.push(vec![self.event(tokens)?], 1);
            }
            let times = if tokens.eat("*") { count(tokens)? } else { 1 };
            let too_long =
                || tokens.error(tokens.since(start), "this repeats too much to be followed");
            steps = inner.steps().saturating_mul(times).saturating_add(steps);
            for (word, times) in
                repeated(&inner, times).filter(|_| steps <= MOST_STEPS).ok_or_else(too_long)?
            {
                size += word.len();
                trace.push(word, times);
            }
            if size > LONGEST_TEXT {
                return Err(too_long());
            }
        }
        Ok(trace)
    }

    /// Unless it has a part that is not spelt, or is too long.
    pub fn write_trace(&self, trace: &Trace) -> Option<String> {
        let run = |(count, event): (Time, Event)| match count {
            1 => self.event_name(event),
            _ => format!("{}*{count}", self.event_name(event)),
        };
        let mut text = String::new();
        for part in &trace.parts {
            let Part::Repeat { word, times } = part else { return None };
            let runs = || {
                word.iter()
                    .dedup_with_count()
                    .map(|(count, &event)| run((count as Time, event)))
                    .join(" ")
            };
            text += &match (&word[..], times) {
                (&[event], _) => run((*times, event)),
                (_, 1) => runs(),
                _ => format!("({})*{times}", runs()),
            };
            (text.len() <= LONGEST_TEXT).then(|| text.push(' '))?;
        }
        Some(text.trim_end().to_owned())
    }
}

fn count(tokens: &mut Tokens) -> Parsed<Time> {
    let count = tokens.peek().text.parse().map_err(|_| tokens.expected("a count"))?;
    tokens.advance();
    Ok(count)
}

/// The words and counts of `inner` so many times over, unless they are too many.
fn repeated(inner: &Trace, times: Time) -> Option<Vec<(Vec<Event>, Time)>> {
    let parts = inner.parts.iter().filter_map(|part| match part {
        Part::Repeat { word, times } => Some((word.clone(), *times)),
        Part::Unspelt(_) => None,
    });
    let size = parts.clone().map(|(word, _)| word.len() as Time).sum::<Time>();
    if inner.parts.len() <= 1 {
        Some(parts.map(|(word, own)| (word, own.saturating_mul(times))).collect())
    } else if inner.steps() <= LONGEST_TEXT as Time && times > 1 {
        Some(vec![(parts.flat_map(|(word, own)| word.repeat(own as usize)).collect(), times)])
    } else {
        (size.saturating_mul(times) <= LONGEST_TEXT as Time)
            .then(|| (0..times).flat_map(|_| parts.clone()).collect())
    }
}
