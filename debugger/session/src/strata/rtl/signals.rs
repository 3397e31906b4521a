//! `$rtl.PATH` in an expression.

use crate::scope::Overlay;
use num_bigint::BigUint;
use std::sync::Arc;
use strata_program::{Program, Type};
use strata_property::{Moment, Place, Problem, Scope, Value};
use strata_rtl::{Core, CoreState, Design, Part, Values};
use strata_term::Term;

const PREFIX: &str = "rtl.";
/// Of a larger memory, words are read one at a time.
const MOST_WORDS: usize = 1 << 12;

pub(super) fn mentions_signals(expression: &str) -> bool {
    expression.contains("$rtl.")
}

/// The path, if an expression is nothing but a signal.
pub(super) fn path_in(expression: &str) -> Option<&str> {
    expression.trim().strip_prefix('$')?.strip_prefix(PREFIX)
}

/// A core in one cycle.
pub(crate) struct Signals {
    design: Arc<Design>,
    state: CoreState,
}

impl Signals {
    pub(super) fn of(core: &Core) -> Self {
        Self { design: core.design().clone(), state: core.state().clone() }
    }

    pub(super) fn cycle(&self) -> u64 {
        self.state.cycle
    }
}

impl Overlay for Signals {
    fn register(&self, name: &str) -> Result<Option<Value>, Problem> {
        SignalScope::new(&self.design, self.state.values(&self.design)).register(name, Moment::Now)
    }
}

/// Knows signals and nothing else, and notes which it was asked for.
pub(super) struct SignalScope<'a> {
    design: &'a Design,
    values: Values<'a>,
    pub read: Vec<(Part, BigUint)>,
}

impl<'a> SignalScope<'a> {
    pub fn new(design: &'a Design, values: Values<'a>) -> Self {
        Self { design, values, read: Vec::new() }
    }

    fn bytes(&mut self, part: Part, ty: &Type) -> Vec<Option<u8>> {
        let value = self.values.of(part);
        let bytes = value.to_bytes_le().into_iter().chain(std::iter::repeat(0));
        self.read.push((part, value));
        bytes.take(ty.size() as usize).map(Some).collect()
    }
}

/// An unsigned integer, or past 128 bits an array of them, lowest first.
fn type_of(width: u32) -> Type {
    let unsigned = |bits| Type::Int { bits, signed: false };
    match width {
        ..=128 => unsigned(width.next_power_of_two().max(32)),
        _ => Type::array(unsigned(64), Some(width.div_ceil(64).into())),
    }
}

const ONLY_SIGNALS: &str = "what is watched in every cycle can name only signals";

impl Scope for SignalScope<'_> {
    fn xlen(&self) -> u32 {
        64
    }

    fn program(&self) -> Option<&Program> {
        None
    }

    fn variable(&mut self, _: &str, _: Moment) -> Result<Option<Value>, Problem> {
        Err(ONLY_SIGNALS.into())
    }

    fn register(&mut self, name: &str, _: Moment) -> Result<Option<Value>, Problem> {
        let Some(path) = name.strip_prefix(PREFIX) else { return Ok(None) };
        let netlist = &self.design.netlist;
        let part = netlist.part(path).map_err(|why| Problem::Invalid(why.to_string()))?;
        let word = type_of(netlist.width_of(part));
        let (bytes, ty) = match netlist.words_in(part) {
            None => (self.bytes(part, &word), word),
            Some(count @ ..=MOST_WORDS) => {
                let words = (0..count)
                    .flat_map(|index| self.bytes(Part { word: Some(index), ..part }, &word));
                (words.collect(), Type::array(word, Some(count as u64)))
            }
            Some(count) => {
                return Err(
                    format!("`{path}` has {count} words; name one, as in `${name}[0]`").into()
                );
            }
        };
        Ok(Some(Value::at(ty, Place::Bytes(bytes))))
    }

    fn load(&mut self, _: Term, _: u32, _: Moment) -> Result<Term, Problem> {
        Err(ONLY_SIGNALS.into())
    }
}
