//! Disassembly, with what the next instruction is about to do.

use crate::instruction::{Instruction, evaluate, sweep};
use crate::look::Look;
use std::ops::Range;
use strata_isa::SlotKind;
use strata_protocol::reply::listing::CodeRow;
use strata_protocol::view::InstructionRow;
use strata_protocol::{Error, Listing};
use strata_subject::hex;
use strata_term::{Op, Term};

/// The most instructions that `disassemble` shows.
const MOST_LISTED: usize = 20_000;
/// How many it shows where no symbol says where the function ends.
const LISTED_WITHOUT_SYMBOL: usize = 16;

fn encoding(instruction: Instruction) -> String {
    format!("{:01$x}", instruction.word, 2 * instruction.length as usize)
}

/// The parts of an [`InstructionRow`] that only the next instruction has.
#[derive(Default)]
struct Forecast {
    writes: Vec<(String, String)>,
    goes_to: Option<String>,
    taken: Option<bool>,
}

impl Look<'_> {
    pub(crate) fn instruction_at(&mut self, address: u64) -> Option<Instruction> {
        Instruction::fetch(self.code, self.modes.active(), address)
    }

    /// What a row says of the instruction's word and target.
    fn spell(&self, instruction: Instruction) -> InstructionRow {
        let (model, address) = (&self.code.model, instruction.address);
        let spelling = self.code.spellings.of(instruction.word, model);
        let target = spelling.offset.map(|offset| {
            strata_program::low_bits(address.wrapping_add_signed(offset), model.xlen())
        });
        InstructionRow {
            address,
            mnemonic: spelling.mnemonic().to_owned(),
            operands: spelling.operands(target),
            names: spelling.names().map(str::to_owned).collect(),
            target: target.and_then(|target| self.code.describe(target)),
            ..InstructionRow::default()
        }
    }

    /// An instruction's text, with the name of its target.
    pub(crate) fn instruction_text(&mut self, instruction: Instruction) -> String {
        self.spell(instruction).text()
    }

    /// One line of `disassemble` or `x/i`.
    pub(crate) fn code_row(&mut self, instruction: Instruction) -> CodeRow {
        CodeRow {
            at: self.code.named_address(instruction.address),
            text: self.instruction_text(instruction),
            current: instruction.address == self.pc(),
            encoding: None,
            source: None,
        }
    }

    /// What the next instruction will write, and whether it will branch.
    fn forecast(&mut self, instruction: Instruction) -> Option<Forecast> {
        let execution = self.modes.active();
        let summary = instruction.summary(self.code, execution)?;
        if summary.uses_vectors(&self.code.model) {
            return None;
        }
        let mut value = |term: Term| evaluate(term, &summary, execution);
        value(summary.guard).filter(|guard| guard.as_bool() != Some(false))?;
        let mut writes = Vec::new();
        for &(slot, term) in &summary.writes {
            let info = self.code.model.slot_info(slot);
            writes.extend(
                value(term)
                    .filter(|_| info.kind != SlotKind::Other)
                    .map(|bits| (info.name.clone(), hex(bits))),
            );
        }
        for access in &summary.accesses {
            let stored = access
                .value
                .filter(|_| value(access.condition) == Some(Term::TRUE))
                .and_then(&mut value);
            writes.extend(
                stored
                    .zip(value(access.address))
                    .map(|(bits, address)| (format!("[{}]", hex(address)), hex(bits))),
            );
        }
        let next = value(summary.next_pc).and_then(Term::as_u64);
        let is_conditional = instruction.placed(summary.next_pc, self.code).op() == Op::Select;
        let is_indirect = instruction.successors(&summary, self.code) == [None];
        Some(Forecast {
            writes,
            goes_to: next.filter(|_| is_indirect).map(|next| self.code.address(next)),
            taken: next.filter(|_| is_conditional).map(|next| next != instruction.end()),
        })
    }

    /// Up to `count` instructions before `pc`. Code cannot be decoded backwards, so this takes the
    /// earliest start from which decoding arrives at `pc`; a wrong start soon falls into step.
    fn instructions_before(&mut self, pc: u64, count: usize) -> Vec<Instruction> {
        const TRIES: u64 = 4;
        let reach = 4 * count as u64;
        let segment = self
            .code
            .image_at(pc)
            .and_then(|image| image.segments.iter().find(|segment| segment.contains(pc)));
        let floor =
            segment.map_or(pc & !(strata_machine::PAGE_SIZE - 1), |segment| segment.address);
        let earliest = pc.saturating_sub(reach).max(floor);
        let symbol = self
            .code
            .symbol_at(pc)
            .map(|(symbol, _)| symbol.address)
            .filter(|&start| start >= earliest);
        let starts = (0..TRIES).map(|attempt| earliest + 2 * attempt).chain(symbol);
        let mut sweeps =
            starts.map(|start| sweep(self.code, self.modes.active(), start..pc, usize::MAX));
        let mut before = sweeps
            .find(|found| found.last().is_some_and(|last| last.end() == pc))
            .unwrap_or_default();
        // What comes before the first symbol of a segment is the file's headers.
        if self.code.image_at(pc).is_some() && self.code.symbol_at(pc).is_some() {
            let is_code = |it: &Instruction| self.code.symbol_at(it.address).is_some();
            before.drain(..before.iter().position(is_code).unwrap_or(before.len()));
        }
        before.split_off(before.len().saturating_sub(count))
    }

    /// The disassembly pane.
    pub(crate) fn instruction_rows(
        &mut self,
        count: usize,
        breakpoints: &[u64],
    ) -> Vec<InstructionRow> {
        let (pc, place) = self.focus();
        // A function that has returned is still the code to look at.
        let centre = if self.has_returned() { self.call.map_or(pc, |call| call.entry) } else { pc };
        let mut instructions = self.instructions_before(centre, count / 2);
        instructions.extend(sweep(
            self.code,
            self.modes.active(),
            centre..u64::MAX,
            count - instructions.len(),
        ));
        // The zeros that fill the rest of a page are not code.
        instructions.retain(|Instruction { address, word, .. }| {
            *word != 0 || *address == pc || self.code.symbol_at(*address).is_some()
        });
        let statement = self
            .code
            .statement_at(if self.cursor.frame == 0 { pc } else { pc.wrapping_sub(1) })
            .map(|statement| statement.place);

        let mut row = |instruction: Instruction| {
            let address = instruction.address;
            let forecast = (address == pc && self.cursor.frame == 0)
                .then(|| self.forecast(instruction))
                .flatten();
            let Forecast { writes, goes_to, taken } = forecast.unwrap_or_default();
            let in_pane = |own: &strata_subject::SourceLine| {
                place.as_ref().is_some_and(|shown| shown.file == own.file)
            };
            InstructionRow {
                writes,
                goes_to,
                taken,
                current: address == pc,
                related: statement.is_some()
                    && self.code.statement_at(address).map(|own| own.place) == statement,
                breakpoint: breakpoints.contains(&address),
                line: self.code.place_at(address).filter(in_pane).map(|own| own.line),
                ..self.plain_row(instruction)
            }
        };
        instructions.into_iter().map(&mut row).collect()
    }

    /// So many instructions before an address, and so many from it on.
    pub(crate) fn rows_around(
        &mut self,
        address: u64,
        before: usize,
        after: usize,
    ) -> [Vec<InstructionRow>; 2] {
        let sides = [
            self.instructions_before(address, before),
            sweep(self.code, self.modes.active(), address..u64::MAX, after),
        ];
        sides.map(|side| side.into_iter().map(|instruction| self.plain_row(instruction)).collect())
    }

    /// What a row says of its instruction alone.
    fn plain_row(&self, instruction: Instruction) -> InstructionRow {
        let symbol = self.code.symbol_at(instruction.address).filter(|(_, offset)| *offset == 0);
        InstructionRow {
            label: symbol.map(|(symbol, _)| symbol.display_name().into_owned()),
            encoding: encoding(instruction),
            ..self.spell(instruction)
        }
    }

    fn range_to_list(&mut self, text: Option<&str>) -> Result<(Range<u64>, usize), Error> {
        if let Some((start, end)) = text.and_then(|text| text.split_once(',')) {
            let start = self.address_of(start)?;
            let end = match end.trim().strip_prefix('+') {
                Some(length) => start.saturating_add(self.address_of(length)?),
                None => self.address_of(end)?,
            };
            return Ok((start..end, MOST_LISTED));
        }
        let address = match text {
            Some(text) => self.address_of(text).or_else(|error| {
                self.code.addresses_of_name(text).map(|found| found[0]).map_err(|_| error)
            })?,
            None if self.has_returned() => self.call.map_or(0, |call| call.entry),
            None => self.focus().0,
        };
        Ok(match self.code.symbol_at(address) {
            Some((symbol, _)) if symbol.size > 0 => {
                (symbol.address..symbol.address.saturating_add(symbol.size), MOST_LISTED)
            }
            _ => (address..u64::MAX, LISTED_WITHOUT_SYMBOL),
        })
    }

    pub(crate) fn disassemble(
        &mut self,
        text: Option<&str>,
        with_bits: bool,
        with_source: bool,
    ) -> Result<Listing, Error> {
        let (range, most) = self.range_to_list(text)?;
        if range.is_empty() {
            return Err(Error::refused(format!(
                "the range from {:#x} to {:#x} is empty",
                range.start, range.end
            )));
        }
        self.modes.active().machine().load(range.start, 1)?;
        let instructions = sweep(self.code, self.modes.active(), range, most);
        let rest = instructions.get(MOST_LISTED - 1).map(|last| last.end());
        let (mut rows, mut last_place) = (Vec::new(), None);
        for instruction in instructions {
            let place = self.code.place_at(instruction.address).filter(|_| with_source);
            let source = place.as_ref().filter(|_| place != last_place).map(|place| {
                (
                    place.to_string(),
                    self.code.line_text(place).unwrap_or_default().trim().to_owned(),
                )
            });
            last_place = place;
            let encoding = with_bits.then(|| encoding(instruction));
            rows.push(CodeRow { encoding, source, ..self.code_row(instruction) });
        }
        Ok(Listing::Instructions { instructions: rows, rest })
    }
}
