//! Edge and random values, for every check that runs code on made-up inputs.
//!
//! A sampler is seeded, so a question always gets the same inputs.

use fastrand::Rng;
use strata_term::mask;

const INTEGER_EDGES: [i64; 5] = [0, 1, -1, 2, 7];
const FLOAT_EDGES: [f64; 9] =
    [0.0, 1.0, -1.5, -0.0, f64::NAN, f64::INFINITY, f64::NEG_INFINITY, 3e9, -1e19];

/// A kind of number, with its width in bits.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Number {
    Integer(u32),
    Float(u32),
}

impl Number {
    /// The values that every check tries.
    fn edges(self) -> Vec<u64> {
        let Self::Integer(bits) = self else {
            return FLOAT_EDGES.map(|value| self.of_float(value)).into();
        };
        let least = 1 << (bits.clamp(1, 64) - 1);
        let halves = [1 << 31, u32::MAX.into()].into_iter().filter(|_| bits == 64);
        let all = INTEGER_EDGES.into_iter().map(|value| value as u64).chain([least, least - 1]);
        all.chain(halves).map(|value| self.cut(value)).collect()
    }

    fn of_float(self, value: f64) -> u64 {
        if self == Self::Float(32) { (value as f32).to_bits().into() } else { value.to_bits() }
    }

    fn cut(self, value: u64) -> u64 {
        let (Self::Integer(bits) | Self::Float(bits)) = self;
        value & mask(bits.clamp(1, 64)) as u64
    }
}

pub struct Sampler {
    pub random: Rng,
    /// Constants that the code may compare with.
    landmarks: Vec<i64>,
}

impl Sampler {
    pub fn new(seed: u64, landmarks: impl IntoIterator<Item = i64>) -> Self {
        Self { random: Rng::with_seed(seed), landmarks: landmarks.into_iter().collect() }
    }

    /// Each edge value for all the numbers at once, then every pair of them for two neighbours.
    pub fn edge_cases(numbers: &[Number]) -> Vec<Vec<u64>> {
        let edges: Vec<_> = numbers.iter().map(|number| number.edges()).collect();
        let most = edges.iter().map(Vec::len).max().unwrap_or(1);
        let strides = if numbers.len() > 1 { most } else { 1 };
        let case = |index: usize| {
            let (first, stride) = (index % most, index / most);
            let pick =
                |(at, own): (usize, &Vec<u64>)| own[(first + at * stride) % most % own.len()];
            edges.iter().enumerate().map(pick).collect()
        };
        (0..most * strides).map(case).collect()
    }

    pub fn pick<T: Copy>(&mut self, choices: &[T]) -> T {
        choices[self.random.usize(..choices.len())]
    }

    /// Most often small, since a loop on it then ends soon. Otherwise near a landmark, at an edge,
    /// or of any magnitude with each as likely as another.
    pub fn any(&mut self, number: Number) -> u64 {
        let landmark = self.random.choice(&self.landmarks).copied().unwrap_or_default();
        let value = match (number, self.random.u8(..12)) {
            (_, 0) => self.pick(&number.edges()),
            (Number::Float(_), 1..=4) => number.of_float(self.random.i8(-4..20).into()),
            (Number::Float(_), 5..=8) => number.of_float((self.random.f64() - 0.25) * 1000.0),
            (_, 1..=4) => self.random.i64(-2..12) as u64,
            (_, 5) => self.random.i64(-40..200) as u64,
            (_, 6 | 7) => landmark.wrapping_add(self.random.i64(-1..2)) as u64,
            (_, 8) => landmark.wrapping_add(self.random.i64(-24..24)) as u64,
            (_, 9) => self.edge(number),
            (Number::Integer(bits), 10) => {
                (self.random.i64(..) >> self.random.u32(64 - bits.clamp(1, 64)..64)) as u64
            }
            _ => self.random.u64(..),
        };
        number.cut(value)
    }

    /// A value at which arithmetic or a conversion changes its ways.
    pub fn edge(&mut self, number: Number) -> u64 {
        let any = self.random.u64(..);
        let Number::Float(bits) = number else {
            let power = 1u64 << self.pick(&[0, 24, 31, 32, 53, 63]);
            let near = [0, power, power - 1, power + 1, power.wrapping_neg(), any];
            return number.cut(self.pick(&near));
        };
        let (exponent_bits, fraction_bits) = if bits == 32 { (8, 23) } else { (11, 52) };
        let (top, ones) = ((1 << exponent_bits) - 1, (1 << fraction_bits) - 1);
        let near_integer = top / 2 + self.pick(&[0, 1, 31, 32, 63, 64]);
        let exponent = self.pick(&[0, 1, top / 2, near_integer, top - 1, top, any & top]);
        let fraction = self.pick(&[0, 1, ones, ones / 2 + 1, any >> 12 & ones]);
        (u64::from(self.random.bool()) << exponent_bits | exponent) << fraction_bits | fraction
    }

    /// A byte of made-up memory whose elements have `size` bytes, at most 8. By the seed they are
    /// all zero (0), all small (odd), or small, extreme and wild in turn.
    pub fn byte(seed: u64, address: u64, size: u64) -> u8 {
        let mut random = Rng::with_seed(seed.rotate_left(48) ^ (address / size));
        let least = 1u64 << (8 * size - 1);
        let element = match random.u8(..6) {
            _ if seed == 0 => 0,
            choice if choice < 2 || seed % 2 == 1 => random.i64(-3..10) as u64,
            2 => [1 << 31, least - 1, least, u64::MAX][random.usize(..4)],
            _ => random.u64(..),
        };
        element.to_le_bytes()[(address % size) as usize]
    }
}
