//! `symbolize` and `assume`.

use crate::look::Look;
use strata_base::Control;
use strata_history::Change;
use strata_program::Type;
use strata_property::{Expression, Place};
use strata_protocol::{Confirmation, Error, Reply};
use strata_symbolic::Edit;
use strata_term::Term;

const LARGEST_BUFFER: u64 = 1 << 16;

const DEFAULT_INPUT_BYTES: u64 = 64;

impl Look<'_> {
    pub(crate) fn symbolize(
        &mut self,
        place: &str,
        name: Option<&str>,
        bytes: Option<u64>,
    ) -> Result<Reply, Error> {
        let own: String =
            place.chars().filter(|&c| c.is_ascii_alphanumeric() || c == '_').collect();
        let name = name.unwrap_or(if own.starts_with(|c: char| !c.is_ascii_digit()) {
            &own
        } else {
            "symbol"
        });
        if self.modes.active().symbol(name).is_some() {
            return Err(Error::refused(format!(
                "there is a symbol `{name}` already; give this one another name"
            )));
        } else if bytes.is_some_and(|bytes| !(1..=LARGEST_BUFFER).contains(&bytes)) {
            return Err(Error::refused(format!(
                "a buffer of symbols has from 1 to {LARGEST_BUFFER} bytes"
            )));
        }
        if place.eq_ignore_ascii_case("stdin") {
            let count = bytes.unwrap_or(DEFAULT_INPUT_BYTES);
            let machine = &mut self.symbolic()?.machine;
            let symbols = machine.declare(name, &vec![Term::zero(8); count as usize], true);
            machine.edit(Edit::Input(symbols))?;
            let symbol = name.to_owned();
            return Ok(Confirmation::BufferSymbolized { place: None, symbol, bytes: count }.into());
        }
        let target = self.evaluate(place)?;
        if bytes.is_some() || !target.ty.is_scalar() {
            let address = match target.place {
                Place::Memory { address, .. } if !matches!(target.ty, Type::Pointer { .. }) => {
                    address.as_u64()
                }
                _ => None,
            };
            let address = address.map_or_else(|| self.address_of(place), Ok)?;
            return self.symbolize_buffer(address, name, bytes.unwrap_or(target.ty.size()));
        }
        let old = target.bits(&mut self.scope())?;
        let old = match self.change_of(place, &target, old)? {
            Change::Register(slot, _) => {
                old.truncate(old.width().min(self.code.model.slot_info(slot).width))
            }
            _ => old,
        };
        let symbol = self.symbolic()?.machine.declare(name, &[old], false)[0];
        self.make_change(self.change_of(place, &target, symbol)?)?;
        Ok(Confirmation::Symbolized { place: place.to_owned(), symbol: name.to_owned() }.into())
    }

    fn symbolize_buffer(&mut self, address: u64, name: &str, size: u64) -> Result<Reply, Error> {
        if !(1..=LARGEST_BUFFER).contains(&size) {
            return Err(Error::refused(format!(
                "say how many bytes, from 1 to {LARGEST_BUFFER}: `symbolize PLACE {name} BYTES`"
            )));
        }
        let machine = self.modes.active().machine();
        let old = (0..size).map(|offset| Ok(machine.load(address.wrapping_add(offset), 1)?.term()));
        let old = old.collect::<Result<Vec<_>, Error>>()?;
        let machine = &mut self.symbolic()?.machine;
        for (offset, symbol) in (0..).zip(machine.declare(name, &old, true)) {
            machine.edit(Edit::Memory(address.wrapping_add(offset), symbol))?;
        }
        self.cursor.leave_instruction();
        let (place, symbol) = (Some(self.code.address(address)), name.to_owned());
        Ok(Confirmation::BufferSymbolized { place, symbol, bytes: size }.into())
    }

    pub(crate) fn assume(&mut self, text: &str, control: &Control) -> Result<Reply, Error> {
        self.modes.paths()?;
        let condition = Expression::parse("the condition", text)?.truth(&mut self.scope())?;
        if !self.modes.paths()?.assume(condition, control)? {
            return Err(Error::refused(format!(
                "no input on this path has `{text}`; `fork` goes back to where it could"
            )));
        }
        self.cursor.leave_instruction();
        Ok(Confirmation::Assumed { condition: condition.to_string() }.into())
    }
}
