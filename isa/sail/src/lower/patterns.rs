//! Lowers patterns to tests and jumps. A string pattern backtracks over its split points.

use num_bigint::BigUint;
use strata_base::Span;

use super::Lowerer;
use crate::error::{Result, fail};
use crate::ir::{Constant, Filter, Instruction, Label, Local, Operand, Primitive};
use crate::limits::MAX_LENGTH;
use crate::tree::{Node, Pat};
use crate::types::Type;

/// One try at matching: where its tests go when they fail.
pub struct Attempt {
    exit: Label,
    exit_used: bool,
    splits: Vec<Split>,
}

/// A loop over the places to cut a string. Failure goes to `retry`, which is placed after the body.
struct Split {
    position: Local,
    start: Label,
    retry: Label,
}

impl Attempt {
    pub fn new(exit: Label) -> Self {
        Attempt { exit, exit_used: false, splits: Vec::new() }
    }

    pub fn can_fail(&self) -> bool {
        self.exit_used
    }

    fn failure(&mut self) -> Label {
        self.exit_used = true;
        self.splits.last().map_or(self.exit, |split| split.retry)
    }
}

/// A piece of a concatenation, with its high and low bit.
type Located<'p> = (&'p Pat, u32, u32);

impl Lowerer<'_, '_> {
    /// Emits what follows a failed attempt; false if it cannot fail.
    pub(super) fn give_up(&mut self, attempt: Attempt) -> bool {
        for Split { position, start, retry } in attempt.splits.into_iter().rev() {
            self.place(retry);
            let arguments = [Operand::Local(position), self.number(1)].into();
            self.emit(Instruction::Primitive {
                to: position,
                primitive: Primitive::Add,
                arguments,
            });
            self.emit(Instruction::Jump(start));
        }
        self.place(attempt.exit);
        attempt.exit_used
    }

    pub(super) fn guards(&mut self, guards: &[Node], attempt: &mut Attempt) -> Result<()> {
        guards.iter().try_for_each(|guard| self.jump_if(guard, false, attempt.failure()))
    }

    fn require(&mut self, test: Primitive, arguments: &[Operand], attempt: &mut Attempt) {
        let condition = self.compute(test, arguments);
        self.emit(Instruction::Branch { condition, when: false, target: attempt.failure() });
    }

    pub(super) fn pattern(
        &mut self,
        pattern: &Pat,
        value: Operand,
        attempt: &mut Attempt,
    ) -> Result<()> {
        match pattern {
            Pat::Any => {}
            Pat::Part(_, inner) if matches!(**inner, Pat::Any) => {}
            Pat::Bind(var) => {
                let own =
                    self.source.variables[var.0].mutable || !matches!(value, Operand::Local(_));
                let value = if own { Operand::Local(self.copy(value)) } else { value };
                self.define(*var, value);
            }
            Pat::Constant(constant) => {
                let constant = self.constant(constant.clone());
                self.require(Primitive::Equal, &[value, constant], attempt);
            }
            Pat::All(all) => {
                all.iter().try_for_each(|pattern| self.pattern(pattern, value, attempt))?
            }
            Pat::Part(primitive, inner) => {
                let part = self.compute(*primitive, &[value]);
                self.pattern(inner, part, attempt)?;
            }
            Pat::Element(index, inner) => {
                let index = self.number(*index as i128);
                let element = self.compute(Primitive::Index, &[value, index]);
                self.pattern(inner, element, attempt)?;
            }
            Pat::HasTag(tag) => self.require(Primitive::HasTag(*tag), &[value], attempt),
            Pat::NonEmpty => {
                let arguments = [self.compute(Primitive::Length, &[value]), self.number(0)];
                self.require(Primitive::NotEqual, &arguments, attempt);
            }
            Pat::Concat(pieces, span) => self.concat(pieces, *span, value, attempt)?,
            Pat::Append(pieces) => self.append(pieces, value, attempt)?,
            &Pat::Mapped { function, test, ref result } => {
                let arguments: Box<[Operand]> =
                    match self.environment.program.functions[function.index()].arity {
                        1 => [value].into(),
                        arity => (0..arity)
                            .map(|index| self.compute(Primitive::Field(index), &[value]))
                            .collect(),
                    };
                if let Some(function) = test {
                    let (to, target) = (self.local(), attempt.failure());
                    self.emit(Instruction::Call {
                        to,
                        function,
                        arguments: arguments.clone(),
                        otherwise: Some(target),
                    });
                    self.emit(Instruction::Branch {
                        condition: Operand::Local(to),
                        when: false,
                        target,
                    });
                }
                let to = self.local();
                self.emit(Instruction::Call {
                    to,
                    function,
                    arguments,
                    otherwise: Some(attempt.failure()),
                });
                self.pattern(result, Operand::Local(to), attempt)?;
            }
            Pat::Join(whole, pieces) => {
                let pieces: Vec<Operand> =
                    pieces.iter().filter_map(|piece| self.values[piece.0]).collect();
                let joined = pieces
                    .into_iter()
                    .reduce(|high, low| self.compute(Primitive::Append, &[high, low]));
                self.pattern(&Pat::Bind(*whole), joined.unwrap_or(value), attempt)?;
            }
        }
        Ok(())
    }

    fn locate<'p>(&self, pieces: &'p [(Pat, Type)]) -> Option<Vec<Located<'p>>> {
        let (mut located, mut low) = (Vec::new(), 0u32);
        for (pattern, width) in pieces.iter().rev() {
            let Type::Number(width @ 1..=MAX_LENGTH) = self.holes.resolve(width) else {
                return None;
            };
            let next = low.checked_add(width as u32)?;
            located.push((pattern, next - 1, low));
            low = next;
        }
        located.reverse();
        Some(located)
    }

    /// All the literal pieces are tested at once, before any mapping is called.
    fn concat(
        &mut self,
        pieces: &[(Pat, Type)],
        span: Span,
        value: Operand,
        attempt: &mut Attempt,
    ) -> Result<()> {
        let Some(located) = self.locate(pieces) else {
            return fail(span, "each piece of this pattern needs a constant width: annotate it");
        };
        let (mask, fixed) = fixed_bits(&located);
        if mask != BigUint::ZERO {
            let width = located[0].1 + 1;
            let [mask, fixed] =
                [mask, fixed].map(|value| self.constant(Constant::Bits { width, value }));
            let masked = self.compute(Primitive::And, &[value, mask]);
            self.require(Primitive::Equal, &[masked, fixed], attempt);
        }
        for (pattern, high, low) in located {
            if !matches!(pattern, Pat::Any | Pat::Constant(_)) {
                let arguments = [value, self.number(high.into()), self.number(low.into())];
                let piece = self.compute(Primitive::Slice, &arguments);
                self.pattern(pattern, piece, attempt)?;
            }
        }
        Ok(())
    }

    fn append(&mut self, pieces: &[Pat], mut rest: Operand, attempt: &mut Attempt) -> Result<()> {
        let Some((last, leading)) = pieces.split_last() else { return Ok(()) };
        for piece in leading {
            let length = if let Pat::Constant(text) = piece {
                let text = self.constant(text.clone());
                self.require(Primitive::StartsWith, &[rest, text], attempt);
                self.compute(Primitive::Length, &[text])
            } else {
                let (zero, limit) = (self.number(0), self.compute(Primitive::Length, &[rest]));
                let split =
                    Split { position: self.copy(zero), start: self.label(), retry: self.label() };
                let position = Operand::Local(split.position);
                self.place(split.start);
                self.require(Primitive::LessOrEqual, &[position, limit], attempt);
                attempt.splits.push(split);
                let start = self.compute(Primitive::StringTake, &[rest, position]);
                self.pattern(piece, start, attempt)?;
                position
            };
            rest = self.compute(Primitive::StringDrop, &[rest, length]);
        }
        self.pattern(last, rest, attempt)
    }

    pub(super) fn filter(&self, pattern: &Pat) -> Filter {
        let (mask, value) = match pattern {
            Pat::HasTag(tag) => return Filter::Tag(*tag),
            Pat::All(all) => return all.first().map_or(Filter::Any, |first| self.filter(first)),
            Pat::Constant(Constant::Bits { width: width @ 1..=64, .. }) => {
                fixed_bits(&[(pattern, width - 1, 0)])
            }
            Pat::Concat(pieces, _) => match self.locate(pieces) {
                Some(located) if located.first().is_some_and(|top| top.1 < 64) => {
                    fixed_bits(&located)
                }
                _ => return Filter::Any,
            },
            _ => return Filter::Any,
        };
        match (u64::try_from(mask), u64::try_from(value)) {
            (Ok(mask @ 1..), Ok(value)) => Filter::Bits { mask, value },
            _ => Filter::Any,
        }
    }
}

/// Which bits the literal pieces fix, and to what.
fn fixed_bits(pieces: &[Located]) -> (BigUint, BigUint) {
    let (mut mask, mut fixed) = (BigUint::ZERO, BigUint::ZERO);
    for (pattern, high, low) in pieces {
        if let Pat::Constant(Constant::Bits { value, .. }) = pattern {
            mask |= ((BigUint::from(1u8) << (high - low + 1)) - 1u8) << *low;
            fixed |= value << *low;
        }
    }
    (mask, fixed)
}
