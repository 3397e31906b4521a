//! The usual pseudo-instructions, as rewrites of the text that the model prints.

use std::collections::HashMap;
use std::sync::{Arc, LazyLock, Mutex, PoisonError};
use strata_isa::Model;

/// The model prints an instruction by running Sail, so each word's text is kept.
#[derive(Clone, Default)]
pub struct Spellings(Arc<Mutex<HashMap<u32, Spelling>>>);

impl Spellings {
    pub fn of(&self, word: u32, model: &Model) -> Spelling {
        let spell = || {
            let text = model.disassemble(word).unwrap_or_else(|_| "(unknown)".to_owned());
            let spelling = Spelling::parse(&text);
            if model.is_riscv() { spelling.shortened() } else { spelling }
        };
        let mut known = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        known.entry(word).or_insert_with(spell).clone()
    }
}

/// A mnemonic and its operands.
#[derive(Clone, Debug, PartialEq)]
pub struct Spelling {
    words: Vec<String>,
    /// The last operand, if it is an offset from the instruction.
    pub offset: Option<i64>,
}

static RULES: LazyLock<Vec<(Spelling, Spelling)>> = LazyLock::new(|| {
    let rules = include_str!("spelling.txt")
        .lines()
        .filter(|line| !line.starts_with('#'))
        .filter_map(|line| line.split_once('='));
    rules.map(|(long, short)| (Spelling::parse(long), Spelling::parse(short))).collect()
});

fn number(text: &str) -> Option<i64> {
    match text.strip_prefix('-') {
        Some(magnitude) => number(magnitude)?.checked_neg(),
        None => strata_program::parse_unsigned(text).and_then(|value| i64::try_from(value).ok()),
    }
}

/// Models differ in the base that they print numbers in.
fn is_same_operand(a: &str, b: &str) -> bool {
    let parts = |text| str::split_once(text, '(').unwrap_or((text, ""));
    let (a_parts, b_parts) = (parts(a), parts(b));
    a == b
        || (a_parts.1 == b_parts.1
            && number(a_parts.0).is_some()
            && number(a_parts.0) == number(b_parts.0))
}

impl Spelling {
    pub fn parse(text: &str) -> Self {
        Self {
            words: text
                .split([' ', ','])
                .filter(|word| !word.is_empty())
                .map(str::to_owned)
                .collect(),
            offset: None,
        }
    }

    pub fn shortened(self) -> Self {
        RULES.iter().fold(self, |spelling, (long, short)| {
            spelling.rewritten(long, short).unwrap_or(spelling)
        })
    }

    fn rewritten(&self, long: &Self, short: &Self) -> Option<Self> {
        let pairs = || long.words.iter().zip(&self.words);
        let bound = |variable: &str| {
            pairs()
                .find(|(pattern, _)| pattern.strip_prefix('$') == Some(variable))
                .map(|(_, word)| word)
        };
        let fits = |(pattern, word): (&String, &String)| match pattern.strip_prefix('$') {
            Some(variable) => bound(variable) == Some(word),
            None => is_same_operand(pattern, word),
        };
        if long.words.len() != self.words.len() || !pairs().all(fits) {
            return None;
        }
        let fill = |word: &String| {
            word.strip_prefix(['$', '@'])
                .map_or(Some(word.clone()), |variable| bound(variable).cloned())
        };
        let words: Vec<_> = short.words.iter().map(fill).collect::<Option<_>>()?;
        let offset = short
            .words
            .last()
            .filter(|last| last.starts_with('@'))
            .and_then(|_| number(words.last()?));
        Some(Self { words, offset })
    }

    pub fn mnemonic(&self) -> &str {
        self.words.first().map_or("", String::as_str)
    }

    /// With `target` in place of an offset.
    pub fn operands(&self, target: Option<u64>) -> Vec<String> {
        let mut operands = Vec::from_iter(self.words.iter().skip(1).cloned());
        if let (Some(target), Some(last)) = (target, operands.last_mut()) {
            *last = format!("{target:#x}");
        }
        operands
    }

    /// The names in the operands, such as `sp` in `8(sp)` and `v0` in `v0.t`.
    pub fn names(&self) -> impl Iterator<Item = &str> {
        let parts = self.words.iter().skip(1).flat_map(|word| word.split(['(', ')', '.']));
        parts.filter(|part| part.starts_with(char::is_alphabetic))
    }
}

#[test]
fn shortens_as_an_assembly_programmer_would() {
    for (long, short, offset) in [
        ("jalr zero, 0x0(ra)", "ret", None),
        ("c.jr ra", "ret", None),
        ("c.addiw a0, 0", "sext.w a0,a0", None),
        ("fsgnj.d fa0, fa1, fa2", "fsgnj.d fa0,fa1,fa2", None),
        ("bne a0, zero, -0x10", "bnez a0,-0x10", Some(-16)),
    ] {
        let spelling = Spelling::parse(long).shortened();
        assert_eq!(spelling, Spelling { offset, ..Spelling::parse(short) });
    }
}
