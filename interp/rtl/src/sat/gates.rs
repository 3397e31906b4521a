//! A graph of one-bit gates, in which equal gates are one and constants fold.

use rustc_hash::FxHashMap;

/// A gate's output or its negation: twice the gate's number, plus 1 if negated.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Bit(u32);

impl Bit {
    pub const FALSE: Bit = Bit(0);
    pub const TRUE: Bit = Bit(1);

    pub fn of_gate(number: usize) -> Self {
        Self(2 * number as u32)
    }

    pub fn constant(value: bool) -> Self {
        Self(value.into())
    }

    pub fn gate(self) -> usize {
        (self.0 >> 1) as usize
    }

    pub fn is_negated(self) -> bool {
        self.0 & 1 == 1
    }

    pub fn negated_if(self, condition: bool) -> Self {
        Self(self.0 ^ u32::from(condition))
    }

    fn plain(self) -> Self {
        Self(self.0 & !1)
    }
}

impl std::ops::Not for Bit {
    type Output = Bit;

    fn not(self) -> Bit {
        self.negated_if(true)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Gate {
    False,
    Free,
    And([Bit; 2]),
    Xor([Bit; 2]),
    /// Condition, value if 1, value if 0.
    Choose([Bit; 3]),
}

impl Gate {
    pub fn inputs(&self) -> &[Bit] {
        match self {
            Self::False | Self::Free => &[],
            Self::And(inputs) | Self::Xor(inputs) => inputs,
            Self::Choose(inputs) => inputs,
        }
    }
}

/// A gate's inputs come before it.
#[derive(Clone)]
pub struct Gates {
    pub all: Vec<Gate>,
    known: FxHashMap<Gate, Bit>,
    /// By gate, how many others it feeds.
    readers: Vec<u8>,
}

impl Default for Gates {
    fn default() -> Self {
        Self { all: vec![Gate::False], known: FxHashMap::default(), readers: Vec::new() }
    }
}

impl Gates {
    pub fn free(&mut self) -> Bit {
        self.all.push(Gate::Free);
        Bit::of_gate(self.all.len() - 1)
    }

    fn intern(&mut self, gate: Gate) -> Bit {
        *self.known.entry(gate).or_insert_with(|| {
            self.readers.resize(self.all.len(), 0);
            for input in gate.inputs() {
                self.readers[input.gate()] = self.readers[input.gate()].saturating_add(1);
            }
            self.all.push(gate);
            Bit::of_gate(self.all.len() - 1)
        })
    }

    /// The inputs of an AND gate, with its own inputs in place of each AND gate that feeds nothing else.
    pub fn conjuncts(&self, inputs: [Bit; 2]) -> Vec<Bit> {
        let (mut open, mut all) = (inputs.to_vec(), Vec::new());
        while let Some(bit) = open.pop() {
            match self.all[bit.gate()] {
                Gate::And(parts) if !bit.is_negated() && self.readers[bit.gate()] == 1 => {
                    open.extend(parts)
                }
                _ => all.push(bit),
            }
        }
        all
    }

    pub fn and(&mut self, a: Bit, b: Bit) -> Bit {
        let (a, b) = (a.min(b), a.max(b));
        if a == Bit::FALSE || a == !b {
            return Bit::FALSE;
        }
        if a == Bit::TRUE || a == b {
            return b;
        }
        match self.all[b.gate()] {
            Gate::And(parts) if parts.contains(&!a) => {
                if b.is_negated() {
                    a
                } else {
                    Bit::FALSE
                }
            }
            Gate::And(parts) if parts.contains(&a) && !b.is_negated() => b,
            _ => self.intern(Gate::And([a, b])),
        }
    }

    pub fn or(&mut self, a: Bit, b: Bit) -> Bit {
        !self.and(!a, !b)
    }

    pub fn xor(&mut self, a: Bit, b: Bit) -> Bit {
        let is_negated = a.is_negated() != b.is_negated();
        let plain = match (a.plain().min(b.plain()), a.plain().max(b.plain())) {
            (a, b) if a == b => Bit::FALSE,
            (Bit::FALSE, b) => b,
            (a, b) => self.intern(Gate::Xor([a, b])),
        };
        plain.negated_if(is_negated)
    }

    pub fn choose(&mut self, condition: Bit, a: Bit, b: Bit) -> Bit {
        if condition.is_negated() {
            return self.choose(!condition, b, a);
        }
        let given = |bit: Bit, holds: bool| match self.all[bit.gate()] {
            _ if bit.plain() == condition => Bit::constant(holds != bit.is_negated()),
            Gate::Choose([same, a, b]) if same == condition => {
                if holds { a } else { b }.negated_if(bit.is_negated())
            }
            _ => bit,
        };
        match (given(a, true), given(b, false)) {
            _ if condition == Bit::FALSE => b,
            (a, b) if a == b => a,
            (a, b) if a == !b => self.xor(condition, b),
            (Bit::TRUE, b) => self.or(condition, b),
            (Bit::FALSE, b) => self.and(!condition, b),
            (a, Bit::TRUE) => self.or(!condition, a),
            (a, Bit::FALSE) => self.and(condition, a),
            (a, b) => {
                let flip = a.is_negated();
                self.intern(Gate::Choose([condition, a.negated_if(flip), b.negated_if(flip)]))
                    .negated_if(flip)
            }
        }
    }

    /// The same kind of gate, on other inputs.
    pub fn like(&mut self, gate: Gate, input: impl Fn(Bit) -> Bit) -> Bit {
        match gate {
            Gate::False => Bit::FALSE,
            Gate::Free => self.free(),
            Gate::And([a, b]) => self.and(input(a), input(b)),
            Gate::Xor([a, b]) => self.xor(input(a), input(b)),
            Gate::Choose([condition, a, b]) => self.choose(input(condition), input(a), input(b)),
        }
    }

    pub fn all(&mut self, bits: &[Bit]) -> Bit {
        bits.iter().fold(Bit::TRUE, |all, &bit| self.and(all, bit))
    }

    pub fn any(&mut self, bits: &[Bit]) -> Bit {
        bits.iter().fold(Bit::FALSE, |any, &bit| self.or(any, bit))
    }

    pub fn equal(&mut self, a: &[Bit], b: &[Bit]) -> Bit {
        let same: Vec<_> = a.iter().zip(b).map(|(&a, &b)| !self.xor(a, b)).collect();
        self.all(&same)
    }

    pub fn choose_word(&mut self, condition: Bit, a: &[Bit], b: &[Bit]) -> Vec<Bit> {
        a.iter().zip(b).map(|(&a, &b)| self.choose(condition, a, b)).collect()
    }

    /// Unsigned. Words have their lowest bit first.
    pub fn less(&mut self, a: &[Bit], b: &[Bit]) -> Bit {
        a.iter().zip(b).fold(Bit::FALSE, |below, (&a, &b)| {
            let differ = self.xor(a, b);
            self.choose(differ, b, below)
        })
    }
}

pub fn constant_word(width: usize, value: u128) -> Vec<Bit> {
    (0..width)
        .map(|bit| Bit::constant(value.checked_shr(bit as u32).unwrap_or(0) & 1 == 1))
        .collect()
}
