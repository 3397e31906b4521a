//! `set`: giving a register or memory a new value.

use crate::look::Look;
use strata_history::Change;
use strata_program::Type;
use strata_property::{Expression, Place, Value};
use strata_protocol::command::Format;
use strata_protocol::values::Variable;
use strata_protocol::{Confirmation, Error, Reply};
use strata_subject::Register;
use strata_term::Term;

impl Look<'_> {
    pub(crate) fn assign(&mut self, place: &str, text: &str) -> Result<Reply, Error> {
        let target = self.evaluate(place)?;
        let new = Expression::parse("expression", text)?.assigned(&target.ty, &mut self.scope())?;
        let remark = self.make_change(self.change_of(place, &target, new)?)?;
        let value = self.shown(Format::Natural, place).unwrap_or_else(|_| text.to_owned().into());
        Ok(Confirmation::Assigned { variable: Variable::new(place, value), remark }.into())
    }

    /// The change that gives `target`, which the user called `place`, a new value.
    pub(crate) fn change_of(
        &self,
        place: &str,
        target: &Value,
        new: Term,
    ) -> Result<Change, Error> {
        let refuse = |why: &str| Error::refused(format!("cannot change `{place}`: {why}"));
        Ok(match &target.place {
            Place::Memory { address, .. } if new.width() <= 64 => Change::Memory(
                address.as_u64().ok_or_else(|| refuse("its address is symbolic"))?,
                new.into(),
            ),
            Place::Register { .. } | Place::Vector { .. } if self.cursor.frame > 0 => {
                return Err(refuse("select frame 0 to change a register"));
            }
            Place::Register { name, .. } => match self.code.registers.named(name) {
                Some(Register::Slot(info)) if info.leaf.is_constant() => {
                    return Err(refuse("it is hard-wired"));
                }
                Some(Register::Slot(info)) => {
                    Change::Register(info.slot, widened(new, &target.ty, info.width).into())
                }
                Some(Register::Csr(csr)) => Change::Csr(
                    csr.number,
                    new.as_u64().ok_or_else(|| refuse("a control register takes known bits"))?,
                ),
                None => return Err(Error::not_found("register", name, [])),
            },
            Place::Vector { register, parts, offset } => {
                let (part, low) = (*offset as usize / 8, *offset as u32 % 8 * 8);
                let info = self.code.model.vector_register(*register).get(part);
                let info = info.filter(|_| low + new.width() <= 64);
                let info = info.ok_or_else(|| refuse("name one of its lanes, as in `$v8[0]`"))?;
                let mut bytes = Vec::from_iter(parts[part].to_bytes());
                bytes[low as usize / 8..]
                    .iter_mut()
                    .zip(new.to_bytes())
                    .for_each(|(to, it)| *to = it);
                Change::Register(info.slot, Term::from_bytes(&bytes).into())
            }
            Place::OptimisedOut => return Err(refuse("it is optimised out here")),
            _ => return Err(refuse("it is not a register, or memory of up to 8 bytes")),
        })
    }

    pub(crate) fn make_change(&mut self, change: Change) -> Result<Option<String>, Error> {
        let before = self.modes.active().hart().clone();
        let remark = self.modes.active().change(change)?;
        let stays = before.get(self.code.model.pc()) == self.modes.active().pc();
        let unentered = if stays { self.cursor.unentered } else { 0 };
        self.cursor.leave_instruction();
        (self.cursor.unentered, self.cursor.previous) = (unentered, Some(before));
        Ok(remark)
    }
}

/// A value as the psABI keeps it in a wider register: a float boxed, and 32 bits sign-extended.
fn widened(bits: Term, ty: &Type, width: u32) -> Term {
    match ty.integer() {
        None if bits.width() < width => Term::ones(width - bits.width()).concat(bits),
        integer => bits.resize(width, integer.is_some_and(|(bits, signed)| signed || bits == 32)),
    }
}
