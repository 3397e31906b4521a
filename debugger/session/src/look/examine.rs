//! `x/NFU`.

use super::values::read;
use crate::look::Look;
use std::ops::Range;
use strata_program::Type;
use strata_property::Value;
use strata_protocol::command::{Examine, Format};
use strata_protocol::reply::listing::MemoryRow;
use strata_protocol::{Error, Listing};

/// The longest string that `x/s` shows.
const LONGEST_STRING: usize = 1024;

/// What the last `x` covered and how, which is where and how the next goes on.
#[derive(Clone)]
pub(crate) struct Examined {
    pub range: Range<u64>,
    style: Style,
}

#[derive(Clone, Copy)]
struct Style {
    format: Format,
    unit: Option<u8>,
}

impl Style {
    /// As in GDB, only a number's size is carried on to the next `x`.
    fn of(request: &Examine, last: Option<Self>) -> Self {
        let format = request.format.or(last.map(|last| last.format)).unwrap_or(Format::Hex);
        let carried = last.and_then(|last| last.unit).filter(|_| format != Format::Char);
        Self { format, unit: request.unit.or(carried) }
    }
}

impl Look<'_> {
    /// Shows what can be read. It fails only if that is nothing.
    pub(crate) fn examine(&mut self, request: &Examine) -> Result<Listing, Error> {
        let start = match (&request.address, &self.cursor.examined) {
            (Some(text), _) => self.address_of(text)?,
            (None, Some(last)) => last.range.end,
            (None, None) => {
                return Err(Error::refused(
                    "`x` needs an address the first time, as in `x/8gx $sp`",
                ));
            }
        };
        let style = Style::of(request, self.cursor.examined.as_ref().map(|last| last.style));
        let (mut address, mut remaining, mut lines) = (start, request.count, Vec::new());
        let mut incomplete = None;
        while remaining > 0 {
            match self.examine_line(style, address, remaining) {
                Ok((line, units, bytes)) => {
                    lines.push(line);
                    (address, remaining) = (address.wrapping_add(bytes), remaining - units);
                }
                Err(error) if lines.is_empty() => return Err(error),
                Err(error) => {
                    incomplete = Some(error.to_string());
                    break;
                }
            }
        }
        self.cursor.examined = Some(Examined { range: start..address, style });
        Ok(Listing::Memory { memory: lines, incomplete })
    }

    /// One line, with how many units and bytes it covers: at least one of each.
    fn examine_line(
        &mut self,
        style: Style,
        address: u64,
        most: usize,
    ) -> Result<(MemoryRow, usize, u64), Error> {
        let at = self.code.named_address(address);
        match style.format {
            Format::Instruction => {
                self.modes.active().machine().load(address, 1)?;
                let instruction = self.instruction_at(address).ok_or_else(|| {
                    Error::refused(format!("there is no whole instruction at {address:#x}"))
                })?;
                Ok((MemoryRow::Instruction(self.code_row(instruction)), 1, instruction.length))
            }
            Format::String => {
                let machine = self.modes.active().machine();
                machine.read_bytes(address, &mut [0])?;
                let bytes = (0..).map_while(|offset| {
                    machine.load(address.wrapping_add(offset), 1).ok()?.known()
                });
                let text: Vec<_> = bytes
                    .take(LONGEST_STRING)
                    .take_while(|&byte| byte != 0)
                    .map(|byte| byte as u8)
                    .collect();
                let (more, terminator) =
                    if text.len() == LONGEST_STRING { ("...", 0) } else { ("", 1) };
                let values = vec![format!("\"{}\"{more}", text.escape_ascii())];
                Ok((MemoryRow::Values { at, values }, 1, text.len() as u64 + terminator))
            }
            format => {
                let (xlen, ty) = (self.code.program().xlen, self.unit_type(style));
                let (size, scope) = (ty.size(), &mut self.scope());
                let format = if format == Format::Hex { Format::PaddedHex } else { format };
                let mut cell = |index: u64| {
                    let value =
                        Value::in_memory(ty.clone(), address.wrapping_add(index * size), xlen);
                    read(&value, format, scope).map(|tree| tree.to_string())
                };
                let per_line = (16 / size).min(8).min(most as u64);
                let cells: Vec<_> = std::iter::once(cell(0)?)
                    .chain((1..per_line).map_while(|index| cell(index).ok()))
                    .collect();
                let units = cells.len();
                Ok((MemoryRow::Values { at, values: cells }, units, units as u64 * size))
            }
        }
    }

    fn unit_type(&self, style: Style) -> Type {
        match (style.format, style.unit.map(|bytes| 8 * u32::from(bytes))) {
            (Format::Float, Some(32)) => Type::Float { bits: 32 },
            (Format::Float, _) => Type::Float { bits: 64 },
            (Format::Char, bits) => Type::signed(bits.unwrap_or(8)),
            (Format::Address, _) => Type::unsigned(self.code.program().xlen),
            (_, bits) => Type::signed(bits.unwrap_or(32)),
        }
    }
}
