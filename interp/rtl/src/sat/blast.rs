//! Terms as gates. A word is a list of bits, lowest first.

use super::gates::{Bit, Gates, constant_word};
use strata_term::{Op, Term, TermMap, post_order};

type Word = Vec<Bit>;

/// Whether a term is made of bit-vector operations alone.
pub fn can_blast(terms: impl IntoIterator<Item = Term>) -> bool {
    let is_foreign =
        |op| matches!(op, Op::Float(_) | Op::FloatFlags(_) | Op::Read | Op::Write | Op::Apply(_));
    !post_order(terms).iter().any(|part| is_foreign(part.op()))
}

#[derive(Clone, Default)]
pub struct Blaster {
    pub gates: Gates,
    words: TermMap<Word>,
}

impl Blaster {
    /// A leaf becomes free gates.
    pub fn word(&mut self, term: Term) -> Word {
        if let Some(known) = self.words.get(&term) {
            return known.clone();
        }
        let args: Vec<_> =
            term.args().iter().map(|&arg| crate::deeply(|| self.word(arg))).collect();
        let word = self.gates.operation(term.op(), term.width() as usize, &args);
        self.words.insert(term, word.clone());
        word
    }

    pub fn known(&self, term: Term) -> Option<&[Bit]> {
        self.words.get(&term).map(Vec::as_slice)
    }
}

fn resized(word: &[Bit], width: usize, signed: bool) -> Word {
    let fill = if signed { sign(word) } else { Bit::FALSE };
    word.iter().copied().chain(std::iter::repeat(fill)).take(width).collect()
}

fn sign(word: &[Bit]) -> Bit {
    word[word.len() - 1]
}

fn flipped(word: &[Bit]) -> Word {
    word.iter().map(|&bit| !bit).collect()
}

fn reversed(word: &[Bit]) -> Word {
    word.iter().rev().copied().collect()
}

impl Gates {
    fn operation(&mut self, op: Op, width: usize, args: &[Word]) -> Word {
        let mut bitwise = |gate: fn(&mut Gates, Bit, Bit) -> Bit| {
            args[0].iter().zip(&args[1]).map(|(&a, &b)| gate(self, a, b)).collect()
        };
        match (op, args) {
            (Op::Constant(value), _) => constant_word(width, value),
            (Op::And, _) => bitwise(Self::and),
            (Op::Or, _) => bitwise(Self::or),
            (Op::Xor, _) => bitwise(Self::xor),
            (Op::Symbol(_) | Op::Register(_) | Op::Loaded(_), _) => {
                (0..width).map(|_| self.free()).collect()
            }
            (Op::Not, [a]) => flipped(a),
            (Op::Negate, [a]) => self.negate_if(Bit::TRUE, a),
            (Op::Add, [a, b]) => self.add(a, b, Bit::FALSE),
            (Op::Sub, [a, b]) => self.add(a, &flipped(b), Bit::TRUE),
            (Op::Mul, [a, b]) => self.multiply(a, b),
            (Op::MulHighSigned | Op::MulHighUnsigned, [a, b]) => {
                let [a, b] = [a, b].map(|word| resized(word, 2 * width, op == Op::MulHighSigned));
                self.multiply(&a, &b).split_off(width)
            }
            (Op::UDiv, [a, b]) => self.divide(a, b).0,
            (Op::URem, [a, b]) => self.divide(a, b).1,
            (Op::SDiv | Op::SRem, [a, b]) => {
                let [size_a, size_b] = [a, b].map(|word| self.negate_if(sign(word), word));
                let ((quotient, rest), opposite) =
                    (self.divide(&size_a, &size_b), self.xor(sign(a), sign(b)));
                if op == Op::SDiv {
                    self.negate_if(opposite, &quotient)
                } else {
                    self.negate_if(sign(a), &rest)
                }
            }
            (Op::Shl, [a, b]) => reversed(&self.shift_right(&reversed(a), b, Bit::FALSE)),
            (Op::LShr, [a, b]) => self.shift_right(a, b, Bit::FALSE),
            (Op::AShr, [a, b]) => self.shift_right(a, b, sign(a)),
            (Op::Equal, [a, b]) => vec![self.equal(a, b)],
            (Op::ULess, [a, b]) => vec![self.less(a, b)],
            (Op::SLess, [a, b]) => {
                let (less, opposite) = (self.less(a, b), self.xor(sign(a), sign(b)));
                vec![self.xor(less, opposite)]
            }
            (Op::Select, [condition, a, b]) => self.choose_word(condition[0], a, b),
            (Op::Extract { low }, [a]) => a[low as usize..][..width].to_vec(),
            (Op::ZeroExtend | Op::SignExtend, [a]) => resized(a, width, op == Op::SignExtend),
            (Op::Concat, [high, low]) => [&low[..], high].concat(),
            (Op::TrailingZeros, [a]) => self.trailing_zeros(a),
            (Op::LeadingZeros, [a]) => self.trailing_zeros(&reversed(a)),
            (Op::CountOnes, [a]) => {
                let zero = constant_word(width, 0);
                a.iter().fold(zero.clone(), |count, &bit| self.add(&count, &zero, bit))
            }
            _ => unreachable!("`can_blast` refuses {op:?}"),
        }
    }

    fn add(&mut self, a: &[Bit], b: &[Bit], mut carry: Bit) -> Word {
        let column = |(&a, &b)| {
            let differ = self.xor(a, b);
            let sum = self.xor(differ, carry);
            carry = self.choose(differ, carry, a.min(b));
            sum
        };
        a.iter().zip(b).map(column).collect()
    }

    fn negate_if(&mut self, condition: Bit, word: &[Bit]) -> Word {
        let flipped: Word = word.iter().map(|&bit| self.xor(bit, condition)).collect();
        self.add(&flipped, &constant_word(word.len(), 0), condition)
    }

    fn multiply(&mut self, a: &[Bit], b: &[Bit]) -> Word {
        let mut product = constant_word(a.len(), 0);
        for (shift, &factor) in b.iter().enumerate() {
            let row: Word = a.iter().map(|&bit| self.and(bit, factor)).collect();
            let upper = self.add(&product[shift..], &row, Bit::FALSE);
            product[shift..].copy_from_slice(&upper);
        }
        product
    }

    /// By zero, the quotient is all ones and the remainder is the dividend.
    fn divide(&mut self, a: &[Bit], b: &[Bit]) -> (Word, Word) {
        let divisor = resized(b, b.len() + 1, false);
        let (mut quotient, mut rest) = (Vec::new(), constant_word(a.len(), 0));
        for &bit in a.iter().rev() {
            rest.insert(0, bit);
            let (fits, reduced) =
                (!self.less(&rest, &divisor), self.add(&rest, &flipped(&divisor), Bit::TRUE));
            rest = self.choose_word(fits, &reduced[..a.len()], &rest);
            quotient.insert(0, fits);
        }
        (quotient, rest)
    }

    fn shift_right(&mut self, word: &[Bit], amount: &[Bit], fill: Bit) -> Word {
        let stages = word.len().next_power_of_two().ilog2() as usize;
        let mut word = word.to_vec();
        for (stage, &is_set) in amount[..stages].iter().enumerate() {
            let shifted: Word =
                (0..word.len()).map(|at| *word.get(at + (1 << stage)).unwrap_or(&fill)).collect();
            word = self.choose_word(is_set, &shifted, &word);
        }
        let is_far = self.any(&amount[stages..]);
        self.choose_word(is_far, &vec![fill; word.len()], &word)
    }

    fn trailing_zeros(&mut self, word: &[Bit]) -> Word {
        let count = |count: usize| constant_word(word.len(), count as u128);
        let bits = word.iter().enumerate().rev();
        bits.fold(count(word.len()), |above, (at, &bit)| self.choose_word(bit, &count(at), &above))
    }
}
