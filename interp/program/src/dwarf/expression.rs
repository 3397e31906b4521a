//! Evaluates DWARF expressions in one frame of a stopped program.

use super::{Entry, Reader, until_error};
use crate::Target;
use crate::bytes::little_endian;
use crate::unwind::Activation;
use gimli::{AttributeValue, DwAt, EvaluationResult, Expression, Piece, Value, ValueType};

/// How deep expressions may refer to other expressions: frame bases, and values at entry.
const MAX_DEPTH: u32 = 8;
const THREAD_POINTER: u16 = 4;

#[derive(Clone, Copy)]
pub(crate) struct Context<'a> {
    /// The frame's own activation, then those of its callers.
    activations: &'a [Activation],
    depth: u32,
}

impl<'a> Context<'a> {
    pub fn new(activations: &'a [Activation]) -> Self {
        Self { activations, depth: 0 }
    }

    pub fn activation(&self) -> &'a Activation {
        &self.activations[0]
    }

    /// Evaluates an attribute that is an expression, or a list of them by address.
    pub fn evaluate(
        &self,
        entry: &Entry,
        name: DwAt,
        target: &mut dyn Target,
    ) -> Option<Vec<Piece<Reader>>> {
        let mut expression = self.expression(entry, entry.attribute(name)?)?;
        // These give a value. Taken for an address, one that is a float would be refused.
        if [gimli::DW_AT_call_value, gimli::DW_AT_GNU_call_site_value].contains(&name) {
            let bytes = [expression.0.bytes(), &[gimli::DW_OP_stack_value.0]].concat();
            expression = Expression(Reader::new(bytes.into(), gimli::LittleEndian));
        }
        let mut evaluation = expression.evaluation(entry.parsed_unit().encoding());
        let deeper =
            Self { depth: self.depth.checked_add(1).filter(|&depth| depth <= MAX_DEPTH)?, ..*self };
        let mut state = evaluation.evaluate().ok()?;
        while state != EvaluationResult::Complete {
            state = deeper.answer(entry, &mut evaluation, state, target)?.ok()?;
        }
        Some(evaluation.result())
    }

    /// The number that an expression computes.
    pub fn number(&self, entry: &Entry, name: DwAt, target: &mut dyn Target) -> Option<u64> {
        match self.evaluate(entry, name, target)?.first()?.location {
            gimli::Location::Address { address } => Some(address),
            gimli::Location::Register { register } => self.activation().register(register.0),
            gimli::Location::Value { value } => Some(bits_of(value)),
            _ => None,
        }
    }

    fn expression(
        &self,
        entry: &Entry,
        value: AttributeValue<Reader>,
    ) -> Option<Expression<Reader>> {
        if let Some(expression) = value.exprloc_value() {
            return Some(expression);
        }
        let linked = self.activation().place.wrapping_sub(entry.info.bias);
        let mut list = entry.info.dwarf().attr_locations(entry.parsed_unit(), value).ok()??;
        until_error(|| list.next())
            .find(|item| (item.range.begin..item.range.end).contains(&linked))
            .map(|item| item.data)
    }

    fn answer(
        &self,
        entry: &Entry,
        evaluation: &mut gimli::Evaluation<Reader>,
        request: EvaluationResult<Reader>,
        target: &mut dyn Target,
    ) -> Option<gimli::Result<EvaluationResult<Reader>>> {
        let (activation, info) = (self.activation(), &entry.info);
        Some(match request {
            EvaluationResult::RequiresMemory { address, size, base_type, .. } => {
                let mut bytes = vec![0; size.into()];
                target.read(address, &mut bytes).then_some(())?;
                evaluation.resume_with_memory(typed(
                    little_endian(&bytes),
                    value_type(entry, base_type)?,
                )?)
            }
            EvaluationResult::RequiresRegister { register, base_type } => evaluation
                .resume_with_register(typed(
                    activation.register(register.0)?,
                    value_type(entry, base_type)?,
                )?),
            EvaluationResult::RequiresFrameBase => evaluation.resume_with_frame_base(self.number(
                &info.function_at(activation.place)?,
                gimli::DW_AT_frame_base,
                target,
            )?),
            EvaluationResult::RequiresCallFrameCfa => {
                evaluation.resume_with_call_frame_cfa(activation.cfa?)
            }
            EvaluationResult::RequiresTls(offset) => evaluation
                .resume_with_tls(activation.register(THREAD_POINTER)?.wrapping_add(offset)),
            EvaluationResult::RequiresRelocatedAddress(address) => {
                evaluation.resume_with_relocated_address(address.wrapping_add(info.bias))
            }
            EvaluationResult::RequiresIndexedAddress { index, relocate } => {
                let address = info.dwarf().address(entry.parsed_unit(), index).ok()?;
                evaluation.resume_with_indexed_address(address.wrapping_add(if relocate {
                    info.bias
                } else {
                    0
                }))
            }
            EvaluationResult::RequiresBaseType(offset) => {
                evaluation.resume_with_base_type(value_type(entry, offset)?)
            }
            EvaluationResult::RequiresEntryValue(inner) => {
                let (register, base_type) = named_register(entry, inner)?;
                evaluation.resume_with_entry_value(typed(
                    self.value_at_entry(entry, register, target)?,
                    value_type(entry, base_type)?,
                )?)
            }
            _ => return None,
        })
    }

    /// What a register held when this frame's function was entered, as the call site in its caller says.
    fn value_at_entry(&self, entry: &Entry, register: u16, target: &mut dyn Target) -> Option<u64> {
        let caller = Self {
            activations: self.activations.get(1..).filter(|rest| !rest.is_empty())?,
            ..*self
        };
        let site = caller.activation().debug()?.call_site(caller.activation().pc)?;
        // After a tail call, the site's arguments are those of another function.
        let callee = site.callee()?;
        (callee.name() == entry.info.function_at(self.activation().place)?.name()).then_some(())?;
        let passed_in = |parameter: &Entry| {
            Some(
                named_register(
                    parameter,
                    parameter.attribute(gimli::DW_AT_location)?.exprloc_value()?,
                )?
                .0,
            )
        };
        let parameter =
            site.children().into_iter().find(|parameter| passed_in(parameter) == Some(register))?;
        [gimli::DW_AT_call_value, gimli::DW_AT_GNU_call_site_value]
            .into_iter()
            .find_map(|name| caller.number(&parameter, name, target))
    }
}

impl Entry {
    /// The address of a variable that never moves.
    pub(super) fn static_address(&self) -> Option<u64> {
        let mut operations = self
            .attribute(gimli::DW_AT_location)?
            .exprloc_value()?
            .operations(self.parsed_unit().encoding());
        let linked = match operations.next().ok()?? {
            gimli::Operation::Address { address } => address,
            gimli::Operation::AddressIndex { index } => {
                self.info.dwarf().address(self.parsed_unit(), index).ok()?
            }
            _ => return None,
        };
        (operations.next().ok()?.is_none() && linked != 0)
            .then(|| linked.wrapping_add(self.info.bias))
    }
}

/// The register, and the offset of its type, of an expression that is only a register.
fn named_register(
    entry: &Entry,
    expression: Expression<Reader>,
) -> Option<(u16, gimli::UnitOffset)> {
    let mut operations = expression.operations(entry.parsed_unit().encoding());
    let named = match operations.next().ok()?? {
        gimli::Operation::Register { register } => (register.0, gimli::UnitOffset(0)),
        gimli::Operation::RegisterOffset { register, offset: 0, base_type } => {
            (register.0, base_type)
        }
        _ => return None,
    };
    operations.next().ok()?.is_none().then_some(named)
}

fn value_type(entry: &Entry, offset: gimli::UnitOffset) -> Option<ValueType> {
    if offset.0 == 0 {
        return Some(ValueType::Generic);
    }
    let base = entry.info.entry(entry.unit, offset)?;
    let AttributeValue::Encoding(encoding) = base.attribute(gimli::DW_AT_encoding)? else {
        return None;
    };
    let encoding = match encoding {
        gimli::DW_ATE_signed_char => gimli::DW_ATE_signed,
        gimli::DW_ATE_unsigned_char | gimli::DW_ATE_boolean => gimli::DW_ATE_unsigned,
        other => other,
    };
    ValueType::from_encoding(encoding, base.number(gimli::DW_AT_byte_size)?)
}

fn typed(bits: u64, ty: ValueType) -> Option<Value> {
    match ty {
        ValueType::F32 => Some(Value::F32(f32::from_bits(bits as u32))),
        ValueType::F64 => Some(Value::F64(f64::from_bits(bits))),
        _ => Value::from_u64(ty, bits).ok(),
    }
}

pub(super) fn bits_of(value: Value) -> u64 {
    match value {
        Value::F32(float) => float.to_bits().into(),
        Value::F64(float) => float.to_bits(),
        integer => integer.to_u64(u64::MAX).unwrap_or_default(),
    }
}
