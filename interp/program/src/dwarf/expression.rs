//! Evaluates DWARF expressions in one frame of a stopped program.

use super::{DebugInfo, Entry, Reader, until_error};
use crate::Target;
use crate::bytes::little_endian;
use gimli::{AttributeValue, DwAt, EvaluationResult, Expression, Piece, Value, ValueType};
use std::ops::Range;
use std::sync::Arc;

/// How deep expressions may refer to other expressions: frame bases, and values at entry.
const MAX_DEPTH: u32 = 8;
/// A damaged expression can loop.
const MAX_OPERATIONS: u32 = 1 << 16;
const THREAD_POINTER: u16 = 4;
/// The registers, and one more column for the pc that a signal interrupted.
pub(crate) const COLUMNS: usize = 65;

/// What an expression can know of one call that has not returned.
#[derive(Clone, Debug)]
pub(crate) struct FrameState {
    pub pc: u64,
    /// An address inside the instruction that is running or making the call.
    pub place: u64,
    pub cfa: Option<u64>,
    /// Whether its registers are the target's own.
    pub is_running: bool,
    /// Whether its code is in the program, whose thread storage starts at `tp`, and not in a library.
    pub is_in_program: bool,
    pub registers: [Option<u64>; COLUMNS],
    pub debug: Option<Arc<DebugInfo>>,
}

impl FrameState {
    pub fn register(&self, dwarf: u16) -> Option<u64> {
        *self.registers.get(usize::from(dwarf))?
    }
}

#[derive(Clone, Copy)]
pub(crate) struct Context<'a> {
    /// The frame's own state, then those of its callers.
    frames: &'a [FrameState],
    depth: u32,
}

impl<'a> Context<'a> {
    pub fn new(frames: &'a [FrameState]) -> Self {
        Self { frames, depth: 0 }
    }

    pub fn frame(&self) -> &'a FrameState {
        &self.frames[0]
    }

    pub(super) fn deeper(&self) -> Option<Self> {
        (self.depth < MAX_DEPTH).then(|| Self { depth: self.depth + 1, ..*self })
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
        evaluation.set_max_iterations(MAX_OPERATIONS);
        let deeper = self.deeper()?;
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
            gimli::Location::Register { register } => self.frame().register(register.0),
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
        let place = self.frame().place;
        // GCC gives a parameter an empty range if the function's first instruction overwrites it.
        let is_at_entry = |range: &Range<u64>| {
            (range.start, range.end) == (place, place)
                && entry.info.function_at(place).is_some_and(|it| it.entry_pc() == Some(place))
        };
        let mut list = entry.location_list(value).into_iter();
        list.find(|(range, _)| range.contains(&place) || is_at_entry(range)).map(|(_, it)| it)
    }

    fn answer(
        &self,
        entry: &Entry,
        evaluation: &mut gimli::Evaluation<Reader>,
        request: EvaluationResult<Reader>,
        target: &mut dyn Target,
    ) -> Option<gimli::Result<EvaluationResult<Reader>>> {
        let (frame, info) = (self.frame(), &entry.info);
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
                    frame.register(register.0)?,
                    value_type(entry, base_type)?,
                )?),
            EvaluationResult::RequiresFrameBase => evaluation.resume_with_frame_base(self.number(
                &info.function_at(frame.place)?,
                gimli::DW_AT_frame_base,
                target,
            )?),
            EvaluationResult::RequiresCallFrameCfa => {
                evaluation.resume_with_call_frame_cfa(frame.cfa?)
            }
            EvaluationResult::RequiresTls(offset) if frame.is_in_program => {
                evaluation.resume_with_tls(frame.register(THREAD_POINTER)?.wrapping_add(offset))
            }
            EvaluationResult::RequiresTls(offset) => {
                evaluation.resume_with_tls(target.thread_storage(info.bias)?.wrapping_add(offset))
            }
            EvaluationResult::RequiresRelocatedAddress(address) => {
                evaluation.resume_with_relocated_address(address.wrapping_add(info.bias))
            }
            EvaluationResult::RequiresIndexedAddress { index, relocate } => {
                let address = entry.dwarf().address(entry.parsed_unit(), index).ok()?;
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
                let is_meant = |passed: &Entry| {
                    let place =
                        passed.attribute(gimli::DW_AT_location).and_then(|it| it.exprloc_value());
                    place
                        .and_then(|place| named_register(passed, place))
                        .is_some_and(|it| it.0 == register)
                };
                evaluation.resume_with_entry_value(typed(
                    self.passed(entry, is_meant, target)?,
                    value_type(entry, base_type)?,
                )?)
            }
            EvaluationResult::RequiresParameterRef(offset) => {
                let declared = Some(info.entry(entry.unit, offset)?.origin_id());
                let is_meant = |passed: &Entry| {
                    let names = [gimli::DW_AT_call_parameter, gimli::DW_AT_abstract_origin];
                    names
                        .into_iter()
                        .find_map(|name| passed.reference(name))
                        .map(|it| it.origin_id())
                        == declared
                };
                evaluation.resume_with_parameter_ref(self.passed(entry, is_meant, target)?)
            }
            _ => return None,
        })
    }

    /// What this frame's function was given for a parameter, as the call site in its caller says.
    fn passed(
        &self,
        entry: &Entry,
        is_meant: impl Fn(&Entry) -> bool,
        target: &mut dyn Target,
    ) -> Option<u64> {
        let caller =
            Self { frames: self.frames.get(1..).filter(|rest| !rest.is_empty())?, ..*self };
        let site = caller.frame().debug.as_ref()?.call_site(caller.frame().pc)?;
        // After a tail call, the site's arguments are those of another function.
        let callee = site.callee()?;
        (callee.name() == entry.info.function_at(self.frame().place)?.name()).then_some(())?;
        let parameter = site.children().into_iter().find(is_meant)?;
        [gimli::DW_AT_call_value, gimli::DW_AT_GNU_call_site_value]
            .into_iter()
            .find_map(|name| caller.number(&parameter, name, target))
    }
}

impl Entry {
    /// Each stretch of code, with the expression that holds there.
    pub(super) fn location_list(
        &self,
        value: AttributeValue<Reader>,
    ) -> Vec<(Range<u64>, Expression<Reader>)> {
        let Ok(Some(mut list)) = self.dwarf().attr_locations(self.parsed_unit(), value) else {
            return Vec::new();
        };
        let moved = |linked: u64| linked.wrapping_add(self.info.bias);
        until_error(|| list.next())
            .map(|item| (moved(item.range.begin)..moved(item.range.end), item.data))
            .collect()
    }

    /// The address of a variable that never moves.
    pub fn static_address(&self) -> Option<u64> {
        let mut operations = self
            .attribute(gimli::DW_AT_location)?
            .exprloc_value()?
            .operations(self.parsed_unit().encoding());
        let linked = match operations.next().ok()?? {
            gimli::Operation::Address { address } => address,
            gimli::Operation::AddressIndex { index } => {
                self.dwarf().address(self.parsed_unit(), index).ok()?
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
