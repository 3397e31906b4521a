//! Edge and random values. The generators are seeded, so a question always gets the same inputs.

use strata_program::{Type, low_bits};

const INTEGER_EDGES: [i64; 5] = [0, 1, -1, 2, 7];
const FLOAT_EDGES: [f64; 9] =
    [0.0, 1.0, -1.5, -0.0, f64::NAN, f64::INFINITY, f64::NEG_INFINITY, 3e9, -1e19];

pub(crate) struct Values {
    pub random: fastrand::Rng,
    /// Constants that the code may compare with.
    landmarks: Vec<u64>,
}

fn float_bits(value: f64, bits: u32) -> u64 {
    if bits == 32 { (value as f32).to_bits().into() } else { value.to_bits() }
}

fn edges(ty: &Type) -> Vec<u64> {
    let bits = ty.bits().clamp(1, 64);
    if matches!(ty, Type::Float { .. }) {
        return FLOAT_EDGES.map(|value| float_bits(value, bits)).into();
    }
    let least = 1 << (bits - 1);
    let halves = [1 << 31, u32::MAX.into()].into_iter().filter(|_| bits == 64);
    let all = INTEGER_EDGES.into_iter().map(|value| value as u64).chain([least, least - 1]);
    all.chain(halves).map(|value| low_bits(value, bits)).collect()
}

impl Values {
    pub fn new(landmarks: Vec<u64>) -> Self {
        Self { random: fastrand::Rng::with_seed(1), landmarks }
    }

    /// Each edge value for all parameters at once, then every pair of them for two neighbours.
    pub fn edge_cases(types: &[Type]) -> Vec<Vec<u64>> {
        let edges: Vec<_> = types.iter().map(edges).collect();
        let most = edges.iter().map(Vec::len).max().unwrap_or(1);
        let strides = if types.len() > 1 { most } else { 1 };
        let case = |index: usize| {
            let (first, stride) = (index % most, index / most);
            let pick =
                |(at, own): (usize, &Vec<u64>)| own[(first + at * stride) % most % own.len()];
            edges.iter().enumerate().map(pick).collect()
        };
        (0..most * strides).map(case).collect()
    }

    /// Small, at an edge, near a landmark, or of any magnitude with each as likely as another.
    pub fn any(&mut self, ty: &Type) -> u64 {
        let (random, bits) = (&mut self.random, ty.bits().clamp(1, 64));
        let is_float = matches!(ty, Type::Float { .. });
        let value = match random.u8(..8) {
            0 => random.choice(edges(ty)).unwrap_or_default(),
            1..=4 if is_float => float_bits((random.f64() - 0.25) * 1000.0, bits),
            1 | 2 => random.i64(-4..20) as u64,
            3 | 4 => random.u64(..) >> random.u32(64 - bits..64),
            5 if let Some(&mark) = random.choice(&self.landmarks) => {
                mark.wrapping_add_signed(random.i64(-1..2))
            }
            6 if !is_float => (random.i64(..) >> random.u32(64 - bits..64)) as u64,
            _ => random.u64(..),
        };
        low_bits(value, bits)
    }
}

/// A byte of made-up memory. Words are often small or extreme, and seed 0 makes them all zero.
pub(crate) fn made_up_byte(seed: u64, address: u64) -> u8 {
    let mut random = fastrand::Rng::with_seed(seed.rotate_left(48) ^ (address / 8));
    let word = match random.u8(..6) {
        _ if seed == 0 => 0,
        0 | 1 => random.i64(-3..10) as u64,
        2 => [1 << 31, (1 << 31) - 1, 1 << 63, u64::MAX][random.usize(..4)],
        _ => random.u64(..),
    };
    word.to_le_bytes()[(address % 8) as usize]
}
