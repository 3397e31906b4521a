//! Sorts every instruction word into a class, and asks the model what the words of each one do.

use crate::forms::{Decoder, Form, ILLEGAL};
use crate::read::binding::Mnemonics;
use crate::sat::blast::can_blast;
use crate::sat::unroll::is_possible;
use itertools::Itertools;
use strata_base::{Control, Diagnostic};
use strata_isa::{Encoding, Ending, Hart, Model, NoSummary, SailError, Summary, Value};
use strata_term::Term;

/// The name of the words that the model decodes, and that no clause of its decoder was seen to match.
const OTHER: &str = "other";

pub enum Meaning {
    Does(Summary),
    Traps,
    /// With the reason.
    Unknown(String),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Standing {
    Judged,
    /// The binding skips it.
    Skipped,
    /// `--only` does not name it.
    Unasked,
}

pub struct Class {
    pub mnemonic: String,
    /// In bytes.
    pub length: u8,
    /// Whether [`Classes::word`] is one of its own.
    pub contains: Term,
    pub standing: Standing,
    pub meaning: Meaning,
}

impl Class {
    pub fn is_judged(&self) -> bool {
        self.standing == Standing::Judged && !matches!(self.meaning, Meaning::Unknown(_))
    }
}

/// Each word is in exactly one class.
pub struct Classes {
    /// 32 bits, of which an instruction has the lowest.
    pub word: Term,
    pub all: Vec<Class>,
}

pub fn failed(error: SailError) -> Diagnostic {
    Diagnostic::unplaced(error.to_string())
}

impl Classes {
    pub fn of(
        model: &Model,
        skip: &Mnemonics,
        only: &Mnemonics,
        control: &Control,
    ) -> Result<Self, Diagnostic> {
        let (word, hart) = (Term::symbol("word@monitor", 32), model.reset(0).map_err(failed)?);
        let sorted = sort_words(model, &hart, word).map_err(failed)?;
        let names = || sorted.iter().map(|(form, _)| &*form.mnemonic);
        if let Some(unknown) =
            only.0.iter().find(|pattern| !names().any(|name| Mnemonics::fits(pattern, name)))
        {
            let message = format!("the model has no instruction called `{unknown}` in this ISA");
            return Err(Diagnostic::unplaced(message)
                .with_help(format!("it has {}", names().unique().join(", "))));
        }
        let mut all = Vec::new();
        for (form, contains) in &sorted {
            control.report(
                "reading the model's instructions",
                all.len() as u64,
                Some(sorted.len() as u64),
            );
            // To name an instruction is to ask for it, whatever the binding skips.
            let standing = match only.0.is_empty() {
                false if only.contains(&form.mnemonic) => Standing::Judged,
                _ if skip.contains(&form.mnemonic) => Standing::Skipped,
                false => Standing::Unasked,
                true => Standing::Judged,
            };
            let meaning = match control.check() {
                Err(interruption) => Meaning::Unknown(interruption.to_string()),
                Ok(()) => meaning(model, &hart, form, word, *contains),
            };
            all.push(Class {
                mnemonic: form.mnemonic.clone(),
                length: form.encoding.length,
                contains: *contains,
                standing,
                meaning,
            });
        }
        Ok(Self { word, all })
    }

    /// Whether the word is in a class of which `wanted` is true.
    pub fn any(&self, wanted: impl Fn(&Class) -> bool) -> Term {
        let union = |side| {
            Term::any(
                self.all.iter().filter(|class| wanted(class) == side).map(|class| class.contains),
            )
        };
        let count = self.all.iter().filter(|class| wanted(class)).count();
        if 2 * count <= self.all.len() { union(true) } else { union(false).not() }
    }

    pub fn containing(&self, word: u32) -> &Class {
        let mut known = strata_term::Substitution::new(|part| {
            (part == self.word).then(|| part.like(word.into()))
        });
        self.all
            .iter()
            .find(|class| known.apply(class.contains) == Term::TRUE)
            .expect("each word has a class")
    }
}

/// Each form, with the condition under which it has the word.
fn sort_words(model: &Model, hart: &Hart, word: Term) -> Result<Vec<(Form, Term)>, SailError> {
    let decoder = Decoder::new(model)?;
    let forms = decoder.forms()?;
    let (_, own_length) =
        model.call_symbolic(hart, "strata_length", &[Value::from_term(word.truncate(16))])?;
    let mut sorted = Vec::new();
    for length in (1..=4).rev() {
        let has_length = is_number(&own_length, length);
        let whole = |name: &str| Form {
            mnemonic: name.into(),
            encoding: Encoding { length, mask: 0, value: 0 },
            sample: u32::MAX,
        };
        if !is_possible(has_length) {
            continue;
        }
        let decodes = if decoder.lengths().contains(&length) {
            decoder.accepts(word, length)?
        } else {
            Term::TRUE
        };
        let own: Vec<_> =
            forms.iter().enumerate().filter(|it| it.1.encoding.length == length).collect();
        for &(number, form) in &own {
            let rank =
                |number: usize, form: &Form| (form.encoding.mask.count_ones(), usize::MAX - number);
            let takes_some = |&&(other_number, other): &&(usize, &Form)| {
                let overlaps = (form.encoding.value ^ other.encoding.value)
                    & form.encoding.mask
                    & other.encoding.mask
                    == 0;
                overlaps && rank(other_number, other) > rank(number, form)
            };
            let taken = Term::any(own.iter().filter(takes_some).map(|other| other.1.matches(word)));
            let is_legal = has_length
                .and(decodes)
                .substitute(|part| (part == word).then(|| form.applied_to(word)));
            sorted.push((form.clone(), Term::all([form.matches(word), taken.not(), is_legal])));
        }
        let unmatched = Term::any(own.iter().map(|it| it.1.matches(word))).not();
        let rest = [(OTHER, decodes.and(unmatched)), (ILLEGAL, decodes.not())];
        let rest = rest.map(|(name, condition)| (whole(name), has_length.and(condition)));
        sorted.extend(rest.into_iter().filter(|it| is_possible(it.1)));
    }
    Ok(sorted)
}

fn is_number(value: &Value, number: u8) -> Term {
    match value {
        Value::SymbolicInt(unknown) => {
            let term = unknown.term();
            term.zero_extend(term.width().max(8))
                .equal(Term::constant(term.width().max(8), number.into()))
        }
        Value::Choice(choice) => {
            choice.0.select(is_number(&choice.1, number), is_number(&choice.2, number))
        }
        _ => Term::bool(value.as_u64() == Some(number.into())),
    }
}

fn meaning(model: &Model, hart: &Hart, form: &Form, word: Term, contains: Term) -> Meaning {
    if form.mnemonic == ILLEGAL {
        return Meaning::Traps;
    }
    match model.summarise_traps(hart, form.applied_to(word), form.encoding.length) {
        Ok((summary, open)) if !can_blast(summary.terms().chain([open])) => {
            Meaning::Unknown("it uses floating point".into())
        }
        Ok((_, open)) if is_possible(contains.and(open)) => {
            Meaning::Unknown("the model leaves some of its cases to its evaluator".into())
        }
        Ok((summary, _)) => Meaning::Does(summary),
        Err(NoSummary::Traps) if matches!(model.try_alone(hart, form.sample), Ending::Traps(_)) => {
            Meaning::Traps
        }
        Err(NoSummary::Model(_)) => {
            Meaning::Unknown("the model cannot run it with its fields unknown".into())
        }
        Err(reason) => Meaning::Unknown(reason.to_string()),
    }
}
