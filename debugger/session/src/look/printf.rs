//! `printf`, with the formats of C.

use super::Look;
use strata_program::{Type, low_bits, sign_extend};
use strata_property::Expression;
use strata_protocol::Error;
use strata_protocol::command::Printf;

/// The greatest width or precision.
const LONGEST_FIELD: usize = 60_000;

/// One `%...`.
#[derive(Default)]
struct Conversion<'a> {
    flags: &'a str,
    width: usize,
    precision: Option<usize>,
    /// Such as `l` or `hh`.
    size: &'a str,
    letter: char,
}

enum Piece<'a> {
    Text(&'a str),
    Conversion(Conversion<'a>),
}

/// Takes the leading characters that are among `these`.
fn take<'a>(rest: &mut &'a str, these: &str) -> &'a str {
    let taken;
    (taken, *rest) = rest.split_at(rest.find(|next| !these.contains(next)).unwrap_or(rest.len()));
    taken
}

fn take_number(rest: &mut &str) -> Result<usize, Error> {
    let digits = take(rest, "0123456789");
    let number = if digits.is_empty() { Some(0) } else { digits.parse().ok() };
    let too_wide = || Error::refused(format!("{digits} is more than the limit of {LONGEST_FIELD}"));
    number.filter(|&number| number <= LONGEST_FIELD).ok_or_else(too_wide)
}

fn pieces(printf: &Printf) -> Result<Vec<Piece<'_>>, Error> {
    let (mut pieces, mut rest) = (Vec::new(), &*printf.format);
    while let Some((text, after)) = rest.split_once('%') {
        rest = after;
        let (flags, width) = (take(&mut rest, "-+ #0"), take_number(&mut rest)?);
        let precision =
            (take(&mut rest, ".") == ".").then(|| take_number(&mut rest)).transpose()?;
        let size = take(&mut rest, "hlLjzt");
        let letter = rest.chars().next().filter(|&letter| "%diuxXocspfFeEgGV".contains(letter));
        let unknown = || Error::refused(format!("`%{after:.6}` is not a format that printf has"));
        let letter = letter.ok_or_else(unknown)?;
        rest = &rest[1..];
        let conversion = Piece::Conversion(Conversion { flags, width, precision, size, letter });
        pieces
            .extend([Piece::Text(text), if letter == '%' { Piece::Text("%") } else { conversion }]);
    }
    pieces.push(Piece::Text(rest));
    let wanted = pieces.iter().filter(|piece| matches!(piece, Piece::Conversion(_))).count();
    match printf.arguments.len() {
        given if given == wanted => Ok(pieces),
        given => {
            Err(Error::refused(format!("the format takes {wanted} arguments, and has {given}")))
        }
    }
}

/// Finds the mistakes that do not depend on the moment.
pub(crate) fn check_printf(printf: &Printf) -> Result<(), Error> {
    pieces(printf).map(drop)
}

impl Conversion<'_> {
    fn has(&self, flag: char) -> bool {
        self.flags.contains(flag)
    }

    fn sign(&self, is_negative: bool) -> &'static str {
        match is_negative {
            true => "-",
            false if self.has('+') => "+",
            false if self.has(' ') => " ",
            false => "",
        }
    }

    fn padded(&self, prefix: &str, body: &str, may_have_zeros: bool) -> String {
        let gap = self.width.saturating_sub(prefix.len() + body.chars().count());
        let text = match self.has('-') {
            true => [prefix, body, &" ".repeat(gap)].concat(),
            false if self.has('0') && may_have_zeros => [prefix, &"0".repeat(gap), body].concat(),
            false => [&" ".repeat(gap), prefix, body].concat(),
        };
        if "XEFG".contains(self.letter) { text.to_uppercase() } else { text }
    }

    fn integer(&self, value: u64, xlen: u32) -> String {
        let bits = match self.size {
            "hh" => 8,
            "h" => 16,
            "" => 32,
            "l" | "z" | "t" => xlen,
            _ => 64,
        };
        let (unsigned, signed) = (low_bits(value, bits), sign_extend(value, bits));
        let marked = |mark| if self.has('#') && unsigned != 0 { mark } else { "" };
        let (prefix, digits) = match self.letter {
            'd' | 'i' => (self.sign(signed < 0), signed.unsigned_abs().to_string()),
            'u' => ("", unsigned.to_string()),
            'o' => (marked("0"), format!("{unsigned:o}")),
            _ => (marked("0x"), format!("{unsigned:x}")),
        };
        let digits = format!("{digits:0>0$}", self.precision.unwrap_or(1));
        self.padded(prefix, &digits, self.precision.is_none())
    }

    fn float(&self, value: f64) -> String {
        let (size, precision) = (value.abs(), self.precision.unwrap_or(6));
        let scientific = |precision: usize| {
            let text = format!("{size:.precision$e}");
            let (mantissa, exponent) = text.split_once('e').unwrap_or_default();
            (mantissa.to_owned(), exponent.parse::<i64>().unwrap_or(0))
        };
        let trimmed = |digits: String| match digits.contains('.') && !self.has('#') {
            true => digits.trim_end_matches('0').trim_end_matches('.').to_owned(),
            false => digits,
        };
        let body = match self.letter.to_ascii_lowercase() {
            _ if !value.is_finite() => size.to_string().to_lowercase(),
            'f' => format!("{size:.precision$}"),
            'e' => {
                let (mantissa, exponent) = scientific(precision);
                format!("{mantissa}e{exponent:+03}")
            }
            _ => {
                let last = precision.max(1) as i64 - 1;
                match scientific(last as usize) {
                    (_, exponent) if (-4..=last).contains(&exponent) => {
                        trimmed(format!("{size:.0$}", (last - exponent) as usize))
                    }
                    (mantissa, exponent) => format!("{}e{exponent:+03}", trimmed(mantissa)),
                }
            }
        };
        self.padded(self.sign(value.is_sign_negative()), &body, value.is_finite())
    }
}

impl Look<'_> {
    pub(crate) fn printf(&mut self, printf: &Printf) -> Result<String, Error> {
        let mut arguments = printf.arguments.iter();
        let text = |piece| match (piece, &mut arguments) {
            (Piece::Text(text), _) => Ok(text.to_owned()),
            (Piece::Conversion(how), arguments) => {
                self.convert(&how, arguments.next().map_or("", |it| it))
            }
        };
        pieces(printf)?.into_iter().map(text).collect()
    }

    /// In the middle of a move, where the cursor is not yet up to date.
    pub(crate) fn printf_in_frame(
        &mut self,
        printf: &Printf,
        level: usize,
    ) -> Result<String, Error> {
        let selected = (self.cursor.frame, self.cursor.unentered);
        (self.cursor.frame, self.cursor.unentered) = (0, level);
        let text = self.printf(printf);
        (self.cursor.frame, self.cursor.unentered) = selected;
        text
    }

    fn convert(&mut self, how: &Conversion, argument: &str) -> Result<String, Error> {
        Ok(match how.letter {
            's' => {
                let text = self.evaluate(argument)?.text(&mut self.scope())?;
                let mut bytes = text.unwrap_or(b"(null)".into());
                bytes.truncate(how.precision.unwrap_or(usize::MAX));
                how.padded("", &String::from_utf8_lossy(&bytes), false)
            }
            'V' => how.padded("", &self.shown(Default::default(), argument)?.to_string(), false),
            'c' => how.padded("", &char::from(self.integer(argument)? as u8).to_string(), false),
            'p' => match self.address_of(argument)? {
                0 => how.padded("", "(nil)", false),
                address => how.padded("0x", &format!("{address:x}"), true),
            },
            'f' | 'F' | 'e' | 'E' | 'g' | 'G' => {
                let expression = Expression::parse("expression", argument)?;
                let bits = expression.assigned(&Type::Float { bits: 64 }, &mut self.scope())?;
                let symbolic = || Error::refused(format!("`{argument}` is symbolic"));
                how.float(f64::from_bits(bits.as_u64().ok_or_else(symbolic)?))
            }
            _ => how.integer(self.integer(argument)? as u64, self.code.program().xlen),
        })
    }
}
