//! Reads a litmus file as the public RISC-V suite writes it.

use logos::Logos;
use std::fmt;
use std::ops::Range;
use strata_base::{Cursor, Diagnostic, Parse, Source};

const DEEPEST: usize = 200;

/// Some text of the file.
#[derive(Clone, Debug)]
pub(super) struct Text {
    pub text: String,
    pub at: Range<usize>,
}

#[derive(Clone, Debug)]
pub(super) enum Place {
    Register(usize, Text),
    Memory(Text),
}

#[derive(Clone, Debug)]
pub(super) enum Datum {
    Number(u64),
    AddressOf(String),
}

/// The type of a location or a register, as which its final value is compared and shown.
#[derive(Clone, Copy, Debug)]
pub(super) struct Integer {
    pub bytes: u32,
    pub is_signed: bool,
}

impl Integer {
    /// The type of all that is not declared.
    pub const INT: Self = Self { bytes: 4, is_signed: true };
    const POINTER: Self = Self { bytes: 8, is_signed: false };

    /// With one more word of a C type applied.
    fn with_word(self, word: &str) -> Option<Self> {
        let word = word.to_ascii_lowercase();
        let unsigned = word.strip_prefix('u').filter(|rest| rest.starts_with("int"));
        let bytes = match unsigned.unwrap_or(&word) {
            "unsigned" => return Some(Self { is_signed: false, ..self }),
            "int" | "signed" | "void" | "volatile" | "const" | "atomic_t" => self.bytes,
            "char" | "int8_t" => 1,
            "short" | "int16_t" => 2,
            "int32_t" => 4,
            "long" | "int64_t" | "intptr_t" => 8,
            _ => return None,
        };
        Some(Self { bytes, is_signed: self.is_signed && unsigned.is_none() })
    }

    pub fn read(self, bits: u64) -> i128 {
        let low = strata_program::low_bits(bits, 8 * self.bytes);
        if self.is_signed { strata_term::to_signed(8 * self.bytes, low.into()) } else { low.into() }
    }
}

#[derive(Clone, Debug)]
pub(super) struct Declaration {
    pub place: Place,
    pub ty: Option<Integer>,
    pub value: Option<Datum>,
    /// In place of a value: a hart, and the label in its code whose address this holds.
    pub label: Option<(usize, Text)>,
}

#[derive(Clone, Debug)]
pub(super) enum Proposition {
    Constant(bool),
    Equal(Place, Datum),
    Not(Box<Proposition>),
    All(Vec<Proposition>),
    Any(Vec<Proposition>),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Quantifier {
    Exists,
    NotExists,
    ForAll,
}

pub(super) struct Test {
    pub name: String,
    pub declarations: Vec<Declaration>,
    /// The cells of each hart that are not blank.
    pub code: Vec<Vec<Text>>,
    pub locations: Vec<Place>,
    pub filter: Proposition,
    pub quantifier: Quantifier,
    pub condition: Proposition,
}

#[derive(Logos, Clone, Copy, Debug, PartialEq)]
#[logos(skip r"\s+")]
enum Token {
    #[regex(r"[A-Za-z_][A-Za-z0-9_]*")]
    Word,
    #[regex(r"-?[0-9][0-9A-Za-z]*")]
    Number,
    #[regex(r"/\\|\\/|!=|==?|[~()\[\];:*&,]")]
    Sign,
}

pub(super) fn number(text: &str) -> Option<u64> {
    let magnitude =
        u64::try_from(strata_program::parse_unsigned(text.trim_start_matches('-'))?).ok()?;
    Some(if text.starts_with('-') { magnitude.wrapping_neg() } else { magnitude })
}

pub(super) fn parse(source: &Source) -> Result<Test, Diagnostic> {
    let whole = source.text();
    let start = whole.len() - whole.trim_start().len();
    let heading = whole[start..].lines().next().unwrap_or_default();
    let name = match heading.split_whitespace().collect::<Vec<_>>()[..] {
        [architecture, name, ..] if architecture.eq_ignore_ascii_case("RISCV") => name.to_owned(),
        _ => {
            return Err(source.error(
                start..start + heading.len(),
                "a RISC-V litmus test starts with `RISCV` and its name",
            ));
        }
    };
    // The text before the initial state is free, and may even leave a comment open.
    let braces =
        || whole.match_indices('{').map(|found| found.0).filter(|&at| at >= start + heading.len());
    let open = braces()
        .find(|&at| whole[..at].trim_end_matches([' ', '\t']).ends_with('\n'))
        .or_else(|| braces().next());
    let open = open.ok_or_else(|| {
        source.error(whole.len()..whole.len(), "the initial state, in braces, is missing")
    })?;
    let text = without_comments(source, open)?;
    let close = open
        + text[open..]
            .find('}')
            .ok_or_else(|| source.error(open..open + 1, "this `{` is never closed"))?;
    let declarations = Parser::new(source, &text, open + 1..close)?.declarations()?;
    let (code, end) = code(source, &text, close + 1)?;
    let mut tail = Parser::new(source, &text, end..text.len())?;
    let locations = if tail.tokens.eat("locations") { tail.locations()? } else { Vec::new() };
    let filter =
        if tail.tokens.eat("filter") { tail.disjunction()? } else { Proposition::Constant(true) };
    let (quantifier, condition) = tail.conclusion()?;
    Ok(Test { name, declarations, code, locations, filter, quantifier, condition })
}

/// Blanks the comments after `from`, so that every place stays where it was.
fn without_comments(source: &Source, mut from: usize) -> Result<String, Diagnostic> {
    let (text, mut blanked) = (source.text(), source.text()[..from].to_owned());
    while let Some(open) = text[from..].find("(*").map(|offset| from + offset) {
        let length = text[open + 2..]
            .find("*)")
            .ok_or_else(|| source.error(open..open + 2, "this comment is never closed"))?
            + 4;
        blanked += &text[from..open];
        blanked.extend(std::iter::repeat_n(' ', length));
        from = open + length;
    }
    Ok(blanked + &text[from..])
}

/// The table of code, and where it ends.
fn code(source: &Source, text: &str, mut at: usize) -> Result<(Vec<Vec<Text>>, usize), Diagnostic> {
    let mut harts: Vec<Vec<Text>> = Vec::new();
    loop {
        at = text.len() - text[at..].trim_start().len();
        let first_word = text[at..]
            .split(|c: char| !c.is_alphanumeric() && c != '_')
            .next()
            .unwrap_or_default()
            .to_ascii_lowercase();
        if !harts.is_empty()
            && (text[at..].starts_with('~')
                || at == text.len()
                || ["exists", "forall", "locations", "filter"].contains(&&*first_word))
        {
            return Ok((harts, at));
        }
        let line = text[at..].lines().next().unwrap_or_default();
        let row = line
            .split_once(';')
            .ok_or_else(|| source.error(at..at + line.len(), "a row of code ends with `;`"))?
            .0;
        let mut start = at;
        let cell = |cell: &str| {
            let from = start + cell.len() - cell.trim_start().len();
            start += cell.len() + 1;
            Text { text: cell.trim().into(), at: from..from + cell.trim().len() }
        };
        let cells: Vec<_> = row.split('|').map(cell).collect();
        if harts.is_empty() {
            if let Some((number, cell)) = cells
                .iter()
                .enumerate()
                .find(|(number, cell)| !cell.text.eq_ignore_ascii_case(&format!("P{number}")))
            {
                return Err(
                    source.error(cell.at.clone(), format!("expected the heading `P{number}`"))
                );
            }
            harts.resize(cells.len(), Vec::new());
        } else if cells.len() != harts.len() {
            return Err(source.error(
                at..at + row.len(),
                format!(
                    "this row has {} columns, but the heading has {}",
                    cells.len(),
                    harts.len()
                ),
            ));
        } else {
            harts
                .iter_mut()
                .zip(cells)
                .filter(|(_, cell)| !cell.text.is_empty())
                .for_each(|(hart, cell)| hart.push(cell));
        }
        at += row.len() + 1;
    }
}

struct Parser<'a> {
    tokens: Cursor<'a, Token>,
}

impl<'a> Parse<'a, Token> for Parser<'a> {
    fn cursor(&mut self) -> &mut Cursor<'a, Token> {
        &mut self.tokens
    }
}

impl<'a> Parser<'a> {
    /// Reads `part` of `text`, which is the source with its comments blanked.
    fn new(source: &'a Source, text: &'a str, part: Range<usize>) -> Result<Self, Diagnostic> {
        let text = &text[..part.end];
        let mut lexer = Token::lexer(text);
        lexer.bump(part.start);
        let tokens = Cursor::new(source, text, lexer.spanned(), DEEPEST)?;
        Ok(Self { tokens: tokens.ignoring_case().ending_with("nothing more") })
    }

    fn take(&mut self, kind: Token, what: &str) -> Result<Text, Diagnostic> {
        let token = self.tokens.expect_kind(kind, what)?;
        Ok(Text { text: token.text.into(), at: token.at() })
    }

    fn place(&mut self) -> Result<Place, Diagnostic> {
        if self.tokens.eat("[") {
            let name = self.take(Token::Word, "a location")?;
            return self.tokens.expect("]").map(|()| Place::Memory(name));
        }
        let first = self
            .take(Token::Number, "")
            .or_else(|_| self.take(Token::Word, "a register, such as 0:x5, or a location"))?;
        match first.text.trim_start_matches(['P', 'p']).parse() {
            Ok(hart) if self.tokens.eat(":") => {
                Ok(Place::Register(hart, self.take(Token::Word, "a register")?))
            }
            _ if first.text.starts_with(|c: char| c.is_ascii_digit() || c == '-') => {
                Err(self.tokens.expected("`:` and a register"))
            }
            _ => Ok(Place::Memory(first)),
        }
    }

    fn datum(&mut self) -> Result<Datum, Diagnostic> {
        if let Ok(Text { text, at }) = self.take(Token::Number, "") {
            return number(&text).map(Datum::Number).ok_or_else(|| {
                self.tokens.error(at, format!("`{text}` is not a number of up to 64 bits"))
            });
        }
        self.tokens.eat("&");
        Ok(Datum::AddressOf(self.take(Token::Word, "a number or a location")?.text))
    }

    fn declarations(mut self) -> Result<Vec<Declaration>, Diagnostic> {
        let mut declarations = Vec::new();
        while !self.tokens.is_done() {
            if self.tokens.eat(";") {
                continue;
            }
            let mut ty = None;
            while let [word, next, ..] = self.tokens.rest()
                && word.kind == Some(Token::Word)
                && (matches!(next.kind, Some(Token::Word | Token::Number)) || next.text == "*")
            {
                let word = self.tokens.advance();
                ty = Some(ty.unwrap_or(Integer::INT).with_word(word.text).ok_or_else(|| {
                    let message = format!("`{}` is no integer type of up to 64 bits", word.text);
                    self.tokens.error(word.at(), message)
                })?);
            }
            while self.tokens.eat("*") {
                ty = Some(Integer::POINTER);
            }
            let place = self.place()?;
            let (mut value, mut label) = (None, None);
            if self.tokens.eat("=") {
                let is_label = self.tokens.rest().get(1).is_some_and(|token| token.text == ":");
                match is_label.then(|| self.place()).transpose()? {
                    Some(Place::Register(hart, name)) => label = Some((hart, name)),
                    _ => value = Some(self.datum()?),
                }
            }
            declarations.push(Declaration { place, ty, value, label });
            if !self.tokens.is_done() {
                self.tokens.expect(";")?;
            }
        }
        Ok(declarations)
    }

    fn locations(&mut self) -> Result<Vec<Place>, Diagnostic> {
        let mut places = Vec::new();
        self.tokens.expect("[")?;
        while !self.tokens.eat("]") {
            places.push(self.place()?);
            while self.tokens.eat(";") || self.tokens.eat(",") || self.tokens.eat("*") {}
        }
        Ok(places)
    }

    /// A test with no condition only lists its states.
    fn conclusion(&mut self) -> Result<(Quantifier, Proposition), Diagnostic> {
        let quantifier = match () {
            () if self.tokens.is_done() => {
                return Ok((Quantifier::ForAll, Proposition::Constant(true)));
            }
            () if self.tokens.eat("forall") => Quantifier::ForAll,
            () if self.tokens.eat("exists") => Quantifier::Exists,
            () if self.tokens.eat("~") && self.tokens.eat("exists") => Quantifier::NotExists,
            () => return Err(self.tokens.expected("`exists`, `~exists` or `forall`")),
        };
        let condition = self.disjunction()?;
        self.tokens.eat(";");
        if self.tokens.is_done() {
            Ok((quantifier, condition))
        } else {
            Err(self.tokens.expected("the end of the test"))
        }
    }

    fn disjunction(&mut self) -> Result<Proposition, Diagnostic> {
        let mut alternatives = vec![vec![self.atom()?]];
        loop {
            if self.tokens.eat("\\/") {
                alternatives.push(Vec::new());
            } else if !self.tokens.eat("/\\") {
                let only = |parts: Vec<_>, join: fn(_) -> _| {
                    <[_; 1]>::try_from(parts).map_or_else(join, |[only]| only)
                };
                return Ok(only(
                    alternatives.into_iter().map(|parts| only(parts, Proposition::All)).collect(),
                    Proposition::Any,
                ));
            }
            let part = self.atom()?;
            alternatives.last_mut().into_iter().for_each(|parts| parts.push(part.clone()));
        }
    }

    fn atom(&mut self) -> Result<Proposition, Diagnostic> {
        Ok(match () {
            () if self.tokens.eat("not") || self.tokens.eat("~") => {
                Proposition::Not(Box::new(self.nested(Self::atom)?))
            }
            () if self.tokens.eat("true") => Proposition::Constant(true),
            () if self.tokens.eat("false") => Proposition::Constant(false),
            () if self.tokens.eat("(") => {
                let inner = self.nested(Self::disjunction)?;
                self.tokens.expect(")").map(|()| inner)?
            }
            () => match self.place()? {
                place if self.tokens.eat("!=") => {
                    Proposition::Not(Box::new(Proposition::Equal(place, self.datum()?)))
                }
                place if self.tokens.eat("==") || self.tokens.eat("=") => {
                    Proposition::Equal(place, self.datum()?)
                }
                _ => return Err(self.tokens.expected("`=`")),
            },
        })
    }
}

impl Proposition {
    pub fn comparisons(&self) -> Vec<(&Place, &Datum)> {
        match self {
            Self::Constant(_) => Vec::new(),
            Self::Equal(place, datum) => vec![(place, datum)],
            Self::Not(inner) => inner.comparisons(),
            Self::All(parts) | Self::Any(parts) => {
                parts.iter().flat_map(Self::comparisons).collect()
            }
        }
    }

    pub fn holds(&self, is_equal: &dyn Fn(&Place, &Datum) -> bool) -> bool {
        match self {
            Self::Constant(truth) => *truth,
            Self::Equal(place, datum) => is_equal(place, datum),
            Self::Not(inner) => !inner.holds(is_equal),
            Self::All(parts) => parts.iter().all(|part| part.holds(is_equal)),
            Self::Any(parts) => parts.iter().any(|part| part.holds(is_equal)),
        }
    }
}

impl fmt::Display for Proposition {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let part = |part: &Self| {
            if matches!(part, Self::Any(_)) { format!("({part})") } else { part.to_string() }
        };
        match self {
            Self::Constant(truth) => truth.fmt(out),
            Self::Not(inner) => write!(out, "not ({inner})"),
            Self::All(parts) => {
                out.write_str(&parts.iter().map(part).collect::<Vec<_>>().join(" /\\ "))
            }
            Self::Any(parts) => {
                out.write_str(&parts.iter().map(part).collect::<Vec<_>>().join(" \\/ "))
            }
            Self::Equal(place, datum) => {
                match place {
                    Place::Register(hart, name) => write!(out, "{hart}:{}=", name.text),
                    Place::Memory(name) => write!(out, "[{}]=", name.text),
                }?;
                match datum {
                    Datum::Number(number) => number.cast_signed().fmt(out),
                    Datum::AddressOf(name) => name.fmt(out),
                }
            }
        }
    }
}
