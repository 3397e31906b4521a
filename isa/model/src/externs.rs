//! Functions that a model declares without a body: the host's, and soft floats.

use crate::error::Fault;
use crate::{AccessKind, Host, Request, Value, primitive};
use strata_sail::ir::{Primitive, Tag};
use strata_term::{FloatOperation, Term};

/// Names the function from a virtual address to its physical one, which is known only in a run.
pub(crate) const PHYSICAL: &str = "trace.physical";

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Extern {
    Permits,
    Read,
    Write,
    Fence,
    Trap,
    Wait,
    TimerChanged,
    TracksAgnostic,
    Agnostic,
    Random,
    Instruction,
    GiveUp,
    Physical,
    Float(FloatOperation),
}

impl Extern {
    pub fn named(name: &str) -> Option<Self> {
        Some(match name {
            "host_permits" => Self::Permits,
            "host_read" => Self::Read,
            "host_write" => Self::Write,
            "host_fence" => Self::Fence,
            "host_trap" => Self::Trap,
            "host_wait" => Self::Wait,
            "host_timer_changed" => Self::TimerChanged,
            "host_tracks_agnostic" => Self::TracksAgnostic,
            "host_agnostic" => Self::Agnostic,
            "host_random" => Self::Random,
            "host_instruction" => Self::Instruction,
            "host_physical" => Self::Physical,
            "host_give_up" => Self::GiveUp,
            _ => Self::Float(FloatOperation::from_extern_name(name)?),
        })
    }

    /// `instruction` is the one being summarised, if any.
    pub fn call(
        self,
        access_tags: &[(Tag, AccessKind)],
        host: &mut dyn Host,
        (instruction, is_tracing): (Option<Term>, bool),
        arguments: &[&Value],
    ) -> Result<Value, Fault> {
        match (self, arguments) {
            (Self::Permits, [_, _, _]) => {
                return Ok(Value::from_condition(host.permits(&request(access_tags, arguments)?)?));
            }
            (Self::Read, [_, _, _, _, _]) => return read(host, request(access_tags, arguments)?),
            (Self::Write, [_, _, _, value, _, _]) => {
                write(host, request(access_tags, arguments)?, value)?
            }
            // In an instruction whose fields are unknown, a set may hold anything.
            (Self::Fence, [before, after]) => {
                let [before, after] =
                    [before, after].map(|set| set.as_u64().map_or(0xf, |it| it as u8));
                host.fence(before, after)
            }
            (Self::Trap, [cause, value]) => host.trap(term(cause, 64)?, term(value, 64)?)?,
            (Self::GiveUp, _) if instruction.is_some() => return Err(Fault::Host),
            (Self::Wait | Self::TimerChanged, _) if instruction.is_some() && !is_tracing => {
                return Err(Fault::Host);
            }
            (Self::Wait, _) => host.wait(),
            (Self::TimerChanged, _) => host.timer_changed(),
            (Self::TracksAgnostic, _) => return Ok(Value::Bool(host.tracks_agnostic())),
            (Self::Agnostic, [part, bits]) => host.agnostic(part.size()? as usize, term(bits, 64)?),
            (Self::Random, _) => return Ok(Value::bits(16, host.random()?.into())),
            (Self::Instruction, _) if let Some(word) = instruction => {
                return Ok(Value::from_term(word));
            }
            (Self::Physical, [address]) if instruction.is_some() => {
                return Ok(Value::from_term(Term::apply(PHYSICAL, 64, &[term(address, 64)?])));
            }
            (Self::Float(operation), _) => return float(operation, arguments),
            _ => {
                return Err(Fault::Failed(format!(
                    "the host's function {self:?} cannot be called like this"
                )));
            }
        }
        Ok(Value::Unit)
    }
}

fn term(value: &Value, width: u32) -> Result<Term, Fault> {
    let fitting = value.as_term().filter(|term| term.width() == width);
    fitting.ok_or_else(|| Fault::Failed(format!("an argument is not of {width} bits")))
}

/// From kind, address and size, and then any two last flags.
fn request(access_tags: &[(Tag, AccessKind)], arguments: &[&Value]) -> Result<Request, Fault> {
    let kind = access_tags.iter().find(|(tag, _)| Some(*tag) == arguments[0].tag());
    // In an instruction whose fields are unknown, an access may be ordered.
    let (acquire, release) = match arguments {
        [_, _, _, .., acquire, release] => {
            (acquire.as_u64() != Some(0), release.as_u64() != Some(0))
        }
        _ => (false, false),
    };
    let kind: AccessKind =
        kind.ok_or_else(|| Fault::Failed("the kind of access is not a host_access".into()))?.1;
    Ok(Request {
        kind,
        address: term(arguments[1], 64)?,
        size: arguments[2].size()?,
        acquire,
        release,
    })
}

/// Each piece of at most 8 bytes, with its offset.
fn pieces(whole: Request) -> impl Iterator<Item = (u32, Request)> {
    (0..whole.size).step_by(8).map(move |offset| {
        let address =
            if offset == 0 { whole.address } else { whole.address.add(Term::word(offset.into())) };
        (offset, Request { address, size: (whole.size - offset).min(8), ..whole })
    })
}

fn read(host: &mut dyn Host, whole: Request) -> Result<Value, Fault> {
    let mut value = Value::bits(0, 0);
    for (offset, piece) in pieces(whole) {
        let piece = Value::from_term(host.read(&piece)?);
        value = if offset == 0 {
            piece
        } else {
            primitive::apply(Primitive::Append, &[&piece, &value])?
        };
    }
    Ok(value)
}

fn write(host: &mut dyn Host, whole: Request, value: &Value) -> Result<(), Fault> {
    if whole.size <= 8 {
        return Ok(host.write(&whole, term(value, 8 * whole.size)?)?);
    }
    for (offset, piece) in pieces(whole) {
        let [high, low] =
            [8 * (offset + piece.size) - 1, 8 * offset].map(|bit| Value::Int(bit.into()));
        let part = primitive::apply(Primitive::Slice, &[value, &high, &low])?;
        host.write(&piece, term(&part, 8 * piece.size)?)?;
    }
    Ok(())
}

fn float(operation: FloatOperation, arguments: &[&Value]) -> Result<Value, Fault> {
    let (rounding, operands) = match arguments {
        [rounding, operands @ ..] if operation.rounds() => (term(rounding, 3)?, operands),
        operands => (Term::zero(3), operands),
    };
    let widths = operation.operand_widths();
    if operands.len() != widths.len() {
        return Err(Fault::Failed(format!("{} takes {} operands", operation.name(), widths.len())));
    }
    let operands = operands
        .iter()
        .zip(widths)
        .map(|(value, width)| term(value, width))
        .collect::<Result<Vec<_>, _>>()?;
    let result = Term::float(operation, rounding, &operands);
    let result =
        if operation.rounds() { Value::from_term(result) } else { Value::from_condition(result) };
    Ok(Value::Tuple(
        [Value::from_term(Term::float_flags(operation, rounding, &operands)), result].into(),
    ))
}
