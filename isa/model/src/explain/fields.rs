//! Which bits of an instruction hold which operand.
//!
//! This is found by experiment, so it needs nothing from a model but its decoder: a bit belongs to
//! an operand if flipping it changes that operand and nothing else.

use crate::thread::{Progress, Thread, World};
use crate::{Model, NoHost, SailError, Value};
use strata_base::{Diagnostic, Span};
use strata_sail::ir::{Filter, Instruction};

/// The bits that one clause of a decoder fixes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Encoding {
    /// In bytes.
    pub length: u8,
    pub mask: u32,
    pub value: u32,
}

impl Encoding {
    /// The bits of the instruction that the clause leaves open.
    pub fn free_bits(self) -> u32 {
        !self.mask & crate::value::low_mask(8 * u32::from(self.length)) as u32
    }

    /// The word whose open bits come from `filler`.
    pub fn word(self, filler: u32) -> u32 {
        self.value | filler & self.free_bits()
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Field {
    /// As the instruction's `execute` clause calls it.
    pub name: String,
    pub value: Value,
    /// Its bits in the instruction.
    pub mask: u32,
}

/// The arguments of a constructor.
fn operands(decoded: &Value) -> &[Value] {
    match decoded {
        Value::Union(_, payload) => match &**payload {
            Value::Unit => &[],
            Value::Tuple(parts) => parts,
            single => std::slice::from_ref(single),
        },
        _ => &[],
    }
}

impl Model {
    /// The binding's decoder for instructions of this many bytes.
    pub fn decoder(&self, length: u8) -> Result<&str, SailError> {
        let missing = || {
            SailError::Failed(Diagnostic::unplaced(format!(
                "the binding of {} has no decoder for {length} bytes",
                self.name()
            )))
        };
        self.binding.decode.get(&length.to_string()).map(String::as_str).ok_or_else(missing)
    }

    /// The clauses of that decoder, and of the mappings that it calls, that fix any bits.
    pub fn encodings(&self, length: u8) -> Vec<Encoding> {
        let Ok(decoder) = self.decoder(length).and_then(|name| self.function(name)) else {
            return Vec::new();
        };
        let code =
            self.program.functions[decoder.index()].clauses.iter().flat_map(|clause| &clause.code);
        let called = code.filter_map(|instruction| match instruction {
            Instruction::Call { function, .. } => Some(*function),
            _ => None,
        });
        let filters = called.chain([decoder]).flat_map(|function| &self.filters[function.index()]);
        let encoding = |filter: &Filter| match *filter {
            Filter::Bits { mask: mask @ 1.., value } => {
                Some(Encoding { length, mask: mask as u32, value: value as u32 })
            }
            _ => None,
        };
        filters.filter_map(encoding).collect()
    }

    /// The argument that `execute` gets for this word.
    pub fn decode(&self, word: u32) -> Result<Value, SailError> {
        let length = self.instruction_length(word as u16)?;
        self.call(self.decoder(length)?, &[Value::bits(8 * u32::from(length), word.into())])
    }

    /// In the order of the constructor's arguments.
    pub fn fields(&self, word: u32) -> Result<Vec<Field>, SailError> {
        let decoded = self.decode(word)?;
        let names = self.clause_for(&decoded)?.1;
        let is_named = names.len() == operands(&decoded).len();
        let field = |(index, value): (usize, &Value)| {
            let name =
                if is_named { names[index].clone() } else { format!("operand {}", index + 1) };
            Field { name, value: value.clone(), mask: 0 }
        };
        let mut fields: Vec<_> = operands(&decoded).iter().enumerate().map(field).collect();
        let bits =
            || (0..8 * self.instruction_length(word as u16).unwrap_or(0)).map(|bit| 1u32 << bit);
        let mut neighbours = vec![word];
        // A flip may land on a reserved value, such as x0, so the rest are tried from next door too.
        for first_pass in [true, false] {
            for bit in bits() {
                let is_placed = fields.iter().any(|field| field.mask & bit != 0);
                let starts = if first_pass { &neighbours[..1] } else { &neighbours[1..] };
                let Some(index) = starts
                    .iter()
                    .filter(|_| !is_placed)
                    .find_map(|&start| self.operand_at(start, bit))
                else {
                    continue;
                };
                if first_pass && fields[index].mask == 0 {
                    neighbours.push(word ^ bit);
                }
                fields[index].mask |= bit;
            }
        }
        Ok(fields)
    }

    fn operand_at(&self, word: u32, bit: u32) -> Option<usize> {
        let (old, new) = (self.decode(word).ok()?, self.decode(word ^ bit).ok()?);
        let pairs = operands(&old).iter().zip(operands(&new)).enumerate();
        let mut changed = pairs.filter(|(_, (old, new))| old != new).map(|(index, _)| index);
        changed.next().filter(|_| old.tag() == new.tag() && changed.next().is_none())
    }

    /// The clause of `execute` that matches, and the names that its pattern binds.
    pub(crate) fn clause_for(&self, decoded: &Value) -> Result<(Span, Vec<String>), SailError> {
        let mut thread = Thread::start(
            self,
            self.function(&self.binding.execute)?,
            std::slice::from_ref(decoded),
        )?;
        let mut world =
            World { model: self, hart: &mut self.idle.clone(), host: &mut NoHost::default() };
        let mut span = Span::default();
        while let Some(outermost) = thread.stack.first() {
            let clause = outermost.clause(self);
            span = clause.span;
            if clause.places.get(outermost.next as usize).is_some_and(|place| place.stop) {
                let variables = outermost.frame(self, &thread).variables;
                return Ok((span, variables.iter().map(|variable| variable.0.into()).collect()));
            }
            if thread.run(&mut world, true)? != Progress::Running {
                break;
            }
        }
        Ok((span, Vec::new()))
    }
}
