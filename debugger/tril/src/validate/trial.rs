//! The inputs on which the interpreter and the machine are compared, and the memory that is made up for them.

use crate::{Compiled, Fault, FunctionId, Type, World};
use std::collections::BTreeMap;
use std::ops::Range;
use strata_machine::{Memory, PAGE_SIZE, Permissions, Region};
use strata_platform::CallLayout;
use strata_smt::Sampler;
use strata_term::Term;

/// Memory appears wherever a run reaches for it in this range, outside the code and the stack.
const MADE_UP: Range<u64> = 1 << 28..1 << 46;
const MADE_UP_NAME: &str = "[made up]";
const RANDOM_INPUTS: usize = 128;

/// An input, with a rule for the memory that it does not give.
#[derive(Clone, Default)]
pub(super) struct Trial {
    pub arguments: Vec<u64>,
    pub memory: BTreeMap<u64, u8>,
    pub seed: u64,
}

/// Pointers mostly have buffers of their own, but may also overlap or be any number.
pub(super) fn trials(compiled: &Compiled, id: FunctionId, layout: &CallLayout) -> Vec<Trial> {
    let function = &compiled.unit[id];
    let mut sampler = Sampler::new(1, function.constants().into_iter().map(u64::cast_signed));
    let types: Vec<_> = function.parameter_types().into_iter().map(Type::as_c).collect();
    let numbers: Vec<_> = types.iter().map(strata_algebraic::number_of).collect();
    let mut cases = Sampler::edge_cases(&numbers);
    let edges = cases.len();
    cases.extend(
        (0..RANDOM_INPUTS).map(|_| numbers.iter().map(|&kind| sampler.any(kind)).collect()),
    );
    let trial = |(seed, mut arguments): (usize, Vec<u64>)| {
        for (index, _) in types.iter().enumerate().filter(|(_, ty)| ty.pointee().is_some()) {
            match seed % 4 {
                2 if seed >= edges => {
                    arguments[index] = layout.buffer_address(0) + 8 * sampler.random.u64(..3)
                }
                3 if seed >= edges => {}
                _ => arguments[index] = layout.buffer_address(index),
            }
        }
        Trial { arguments, seed: seed as u64, ..Trial::default() }
    };
    cases.into_iter().enumerate().map(trial).collect()
}

pub(super) fn is_made_up(region: &Region) -> bool {
    &*region.name == MADE_UP_NAME
}

/// The interpreter's memory. The machine gets the same first value for each byte.
pub(super) struct Surroundings<'a> {
    pub trial: &'a Trial,
    pub machine: &'a mut Memory,
    pub stack: Range<u64>,
    pub first: &'a mut BTreeMap<u64, u8>,
    pub bytes: &'a mut BTreeMap<u64, u8>,
    pub stores: Vec<(u64, Term)>,
    pub outside_call: Option<(String, u64)>,
}

impl Surroundings<'_> {
    fn byte(&mut self, address: u64) -> Result<&mut u8, Fault> {
        if !self.bytes.contains_key(&address) && !self.stack.contains(&address) {
            let region = self.machine.region_at(address).map(is_made_up);
            if !MADE_UP.contains(&address) || region == Some(false) {
                return Err(Fault::Unavailable(format!("there is no memory at {address:#x}")));
            } else if region.is_none() {
                let page = address - address % PAGE_SIZE;
                self.machine.map(Region::ram(page, PAGE_SIZE, Permissions::RW, MADE_UP_NAME));
            }
            let given = self.trial.memory.get(&address).copied();
            let byte = given.unwrap_or_else(|| Sampler::byte(self.trial.seed, address, 8));
            self.machine.poke(address, &[byte])?;
            self.first.insert(address, byte);
            self.bytes.insert(address, byte);
        }
        Ok(self.bytes.entry(address).or_default())
    }
}

impl World for Surroundings<'_> {
    fn load(&mut self, address: Term, bytes: u32) -> Result<Term, Fault> {
        let address = address.as_u64().unwrap_or_default();
        let value = (0..bytes).rev().try_fold(0, |value, index| {
            Ok::<_, Fault>(value << 8 | u128::from(*self.byte(address.wrapping_add(index.into()))?))
        })?;
        Ok(Term::constant(8 * bytes, value))
    }

    fn store(&mut self, address: Term, value: Term) -> Result<(), Fault> {
        let address = address.as_u64().unwrap_or_default();
        for (index, byte) in (0..).zip(value.to_bytes()) {
            *self.byte(address.wrapping_add(index))? = byte.as_u64().unwrap_or_default() as u8;
        }
        self.stores.push((address, value));
        Ok(())
    }

    fn decide(&mut self, condition: Term) -> bool {
        unreachable!("a run on known values has met the condition {condition}")
    }

    fn call(&mut self, name: &str) -> Result<Term, Fault> {
        let result = fastrand::Rng::with_seed(self.trial.seed).i64(..) >> (self.trial.seed % 64);
        self.outside_call = Some((name.to_owned(), result as u64));
        Ok(Term::word(result as u64))
    }
}
