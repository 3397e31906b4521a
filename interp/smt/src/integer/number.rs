//! Integer expressions in SMT-LIB, with the ranges that say when they need wrapping.

/// An integer expression, with its least and greatest values if they fit.
#[derive(Clone)]
pub struct Number {
    pub text: String,
    pub range: Option<(i128, i128)>,
}

pub fn numeral(value: i128) -> String {
    if value < 0 { format!("(- {})", value.unsigned_abs()) } else { value.to_string() }
}

impl Number {
    pub fn within(text: String, least: i128, greatest: i128) -> Self {
        Self { text, range: Some((least, greatest)) }
    }

    pub fn constant(value: i128) -> Self {
        Self::within(numeral(value), value, value)
    }

    pub fn plus(&self, other: &Self) -> Self {
        let ranges = self.range.zip(other.range);
        let range = ranges.and_then(|(a, b)| a.0.checked_add(b.0).zip(a.1.checked_add(b.1)));
        Self { text: format!("(+ {} {})", self.text, other.text), range }
    }

    pub fn times(&self, factor: i128) -> Self {
        let ends = self.range.and_then(|(a, b)| a.checked_mul(factor).zip(b.checked_mul(factor)));
        let range = ends.map(|(a, b)| (a.min(b), a.max(b)));
        Self { text: format!("(* {} {})", numeral(factor), self.text), range }
    }

    pub fn product(&self, other: &Self) -> Self {
        let range = self.range.zip(other.range).and_then(|((a, b), (c, d))| {
            let ends = [a.checked_mul(c)?, a.checked_mul(d)?, b.checked_mul(c)?, b.checked_mul(d)?];
            ends.into_iter().min().zip(ends.into_iter().max())
        });
        Self { text: format!("(* {} {})", self.text, other.text), range }
    }

    /// Rounds down; `by` is positive, here and in `modulo`.
    pub fn over(&self, by: i128) -> Self {
        let range = self.range.map(|(a, b)| (a.div_euclid(by), b.div_euclid(by)));
        Self { text: format!("(div {} {by})", self.text), range }
    }

    pub fn modulo(&self, by: i128) -> Self {
        Self::within(format!("(mod {} {by})", self.text), 0, by - 1)
    }

    pub fn choose(condition: &str, a: &Self, b: &Self) -> Self {
        let range = a.range.zip(b.range).map(|(a, b)| (a.0.min(b.0), a.1.max(b.1)));
        Self { text: format!("(ite {condition} {} {})", a.text, b.text), range }
    }

    /// The congruent number in `least..least + size`.
    pub fn wrapped(&self, least: i128, size: i128) -> Self {
        let (x, greatest) = (&self.text, least + size - 1);
        let text = match self.range {
            Some((a, b)) if least <= a && b <= greatest => return self.clone(),
            Some((a, b)) if least - 2 * size <= a && b <= greatest + 2 * size => {
                let mut text = x.clone();
                for shift in [0, size] {
                    let (low, high, by) = (least - shift, greatest + shift, shift + size);
                    if a < low {
                        text = format!("(ite (< {x} {}) (+ {x} {by}) {text})", numeral(low));
                    }
                    if b > high {
                        text = format!("(ite (> {x} {high}) (- {x} {by}) {text})");
                    }
                }
                text
            }
            _ => format!("(+ (mod (- {x} {0}) {size}) {0})", numeral(least)),
        };
        Self::within(text, least, greatest)
    }
}
