//! Runs a solver's counterexample on the simulator, and judges it with the model's evaluator.
//!
//! It shares neither the gates nor the summaries with the search, so it confirms what that found.

use super::classes::{Class, Classes, failed};
use super::report::{Counterexample, Retirement};
use super::rvfi::{is_asked, is_skipped, loads};
use super::witness::Witness;
use crate::ports::{Report, Rvfi, Storage};
use crate::referee::{Mismatch, OPERAND_SIGNALS, Referee};
use crate::{Core, Design, Effects};
use std::collections::BTreeMap;
use std::sync::Arc;
use strata_base::Diagnostic;
use strata_isa::{AccessKind, Hart, Host, HostStop, Request, Slot, SlotKind};
use strata_term::{Term, mask};

/// With no `patience` in its binding, a core hangs if it retires nothing for this long.
pub const LONGEST_SILENCE: u64 = 1 << 16;

pub enum Replayed {
    Confirmed(Box<Counterexample>),
    /// It is no hang: the core retires after so many idle cycles.
    Slow(u64),
    Refuted,
}

/// A memory that gives each byte by the kind of access and its address, and forgets stores.
pub struct World<F: FnMut(AccessKind, u64) -> u8>(pub F);

impl<F: FnMut(AccessKind, u64) -> u8> Host for World<F> {
    fn permits(&mut self, _: &Request) -> Result<Term, HostStop> {
        Ok(Term::TRUE)
    }

    fn read(&mut self, request: &Request) -> Result<Term, HostStop> {
        let address = request.address.as_u64().ok_or(HostStop)?;
        let bytes =
            (0..request.size).rev().map(|at| self.0(request.kind, address.wrapping_add(at.into())));
        Ok(Term::constant(
            8 * request.size,
            bytes.fold(0, |value, byte| value << 8 | u128::from(byte)),
        ))
    }

    fn write(&mut self, _: &Request, _: Term) -> Result<(), HostStop> {
        Ok(())
    }

    fn trap(&mut self, _: Term, _: Term) -> Result<(), HostStop> {
        Ok(())
    }
}

/// A value that an earlier instruction left, and whether that one was asked for. After a trap it is unknown.
type Left<T> = (Option<T>, bool);

struct Judge<'a> {
    referee: &'a Referee<'a>,
    classes: &'a Classes,
    hart: Hart,
    image: &'a BTreeMap<u64, u8>,
    stored: BTreeMap<u64, Left<u8>>,
    registers: BTreeMap<u64, Left<u64>>,
    next_pc: Left<u64>,
    /// What the model's registers must start as.
    first_values: Vec<(Slot, u64)>,
}

pub fn replay(
    design: &Arc<Design>,
    referee: &Referee,
    classes: &Classes,
    witness: &Witness,
    halts: bool,
) -> Result<Replayed, Diagnostic> {
    let (model, start) = (referee.model, design.binding.start);
    let mut core = witness.seed.core(design);
    let (stored, registers, first_values) = Default::default();
    let hart = model.reset(start.unwrap_or(0)).map_err(failed)?;
    let mut judge = Judge {
        referee,
        classes,
        hart,
        image: &witness.seed.image,
        stored,
        registers,
        next_pc: (start, false),
        first_values,
    };
    judge.take_first_values(&core.report());
    let (mut program, mut has_halted) = (Vec::<Retirement>::new(), false);
    let mismatches = loop {
        let state = core.state().clone();
        let mut mismatches = failed_assertions(&core);
        let instruction = program.len() as u64 + 1;
        if state.retires {
            let report = core.report();
            let (pc, word, found) = judge.retirement(&report)?;
            program.push(Retirement::new(model, pc, word, Some(state.cycle)));
            mismatches.extend(if has_halted {
                vec![Mismatch::new("after the trap", "retires", "stops")]
            } else {
                found
            });
            has_halted |= halts && matches!(report, Report::State { trap: Some(1), .. });
        }
        if state.cycle == u64::from(witness.cycle) {
            debug_assert_eq!(instruction, witness.instruction);
            break mismatches;
        }
        core.advance(&mut |_, _, _| 0);
    };
    let (state, cycle) = (core.state().clone(), u64::from(witness.cycle));
    let mismatches = match design.binding.patience.map(|it| u64::from(it.get())) {
        _ if !mismatches.is_empty() => mismatches,
        _ if state.retires => return Ok(Replayed::Refuted),
        Some(patience) if state.idle < patience => return Ok(Replayed::Refuted),
        patience => {
            while !core.state().retires && core.state().idle < LONGEST_SILENCE {
                core.advance(&mut |_, _, _| 0);
            }
            let idle = core.state().idle;
            let (seen, allowed) = match patience {
                None if core.state().retires => return Ok(Replayed::Slow(idle)),
                Some(most) if core.state().retires => {
                    (format!("after {idle} cycles"), format!("within {most}"))
                }
                _ => (format!("none in {idle} cycles"), "at once".into()),
            };
            program.extend(
                judge.next_instruction().map(|(pc, word)| Retirement::new(model, pc, word, None)),
            );
            vec![Mismatch::new("retirement", seen, allowed).in_signal(design.retire_signal())]
        }
    };
    let first_pc = program.first().map(|first| (model.pc(), first.pc));
    Ok(Replayed::Confirmed(Box::new(Counterexample {
        instruction: state.retired + 1,
        cycle,
        is_shortest: true,
        program,
        mismatches,
        stalls: witness.stalls(design),
        first_values: judge
            .first_values
            .iter()
            .map(|&(slot, value)| (model.slot_info(slot).name.clone(), value))
            .collect(),
        registers: judge.first_values.into_iter().chain(first_pc).collect(),
        seed: witness.seed.clone(),
    })))
}

fn failed_assertions(core: &Core) -> Vec<Mismatch> {
    let (netlist, mut values) = (&core.design().netlist, core.values());
    let failed = netlist.failures.iter().filter(|it| values.of_node(it.node).bit(0));
    let subject = |place: Option<_>| {
        place.map_or("an assertion".into(), |it| format!("the assertion at {}", netlist.spell(it)))
    };
    failed.map(|it| Mismatch::new(subject(it.place), "fails", "holds")).collect()
}

impl Witness {
    fn stalls(&self, design: &Design) -> Vec<u64> {
        let Some(at) = design.circuit.inputs.iter().position(|&input| input == design.ports.stall)
        else {
            return Vec::new();
        };
        (0..).zip(&self.seed.stimulus.inputs).filter(|it| it.1[at] != 0).map(|it| it.0).collect()
    }
}

impl Judge<'_> {
    /// RISC-V leaves registers unspecified after reset.
    fn take_first_values(&mut self, report: &Report<u64>) {
        let Referee { model, slots, .. } = self.referee;
        if let (Report::State { registers, .. }, true) = (report, model.is_riscv()) {
            let shown = slots.iter().zip(registers).filter(|it| *it.0 != model.pc());
            self.first_values.extend(shown.map(|(&slot, register)| (slot, register.1)));
            self.first_values.iter().for_each(|&(slot, value)| self.hart.set(slot, value));
        }
    }

    /// An array's addresses wrap.
    fn wrapped(&self, address: u64) -> u64 {
        let is_array = matches!(self.referee.design.ports.memory, Storage::Array { .. });
        let base = self.image.keys().next().filter(|_| is_array);
        base.map_or(address, |base| base + address % self.image.len() as u64)
    }

    fn byte(&self, address: u64) -> Option<u8> {
        let address = self.wrapped(address);
        self.stored
            .get(&address)
            .map_or(Some(self.image.get(&address).copied().unwrap_or(0)), |left| left.0)
    }

    fn word_at(&self, pc: u64) -> u32 {
        u32::from_le_bytes([0, 1, 2, 3].map(|at| self.byte(pc.wrapping_add(at)).unwrap_or(0)))
    }

    fn next_instruction(&self) -> Option<(u64, u32)> {
        let is_rvfi = self.referee.design.xlen().is_some();
        let pc = if is_rvfi { self.next_pc.0? } else { self.hart.get(self.referee.model.pc()) };
        Some((pc, self.word_at(pc)))
    }

    /// The instruction's address and word, and what is wrong with it. The report then counts as true.
    fn retirement(
        &mut self,
        report: &Report<u64>,
    ) -> Result<(u64, u32, Vec<Mismatch>), Diagnostic> {
        let Referee { model, slots, design } = self.referee;
        match report {
            Report::State { registers, .. } => {
                let (mut hart, pc) = (self.hart.clone(), self.hart.get(model.pc()));
                let word = self.word_at(pc);
                let mut world = World(|_, address| self.byte(address).unwrap_or(0));
                let effects = Effects::of(model, &mut hart, &mut world).map_err(failed)?;
                let kept = if let Storage::Array { width, .. } = design.ports.memory {
                    mask(width.min(8)) as u8
                } else {
                    u8::MAX
                };
                for (address, byte) in
                    effects.transfers.iter().filter(|it| it.is_store).flat_map(|it| it.bytes())
                {
                    self.stored.insert(self.wrapped(address), (Some(byte & kept), true));
                }
                slots
                    .iter()
                    .zip(registers)
                    .for_each(|(&slot, register)| hart.set(slot, register.1));
                self.hart = hart;
                let is_judged = self.classes.containing(word).is_judged();
                Ok((
                    pc,
                    word,
                    if is_judged { self.referee.compare(&effects, report) } else { Vec::new() },
                ))
            }
            Report::Rvfi(rvfi) => {
                let class = self.classes.containing(rvfi.word as u32);
                let mut mismatches =
                    if is_skipped(class) { Vec::new() } else { self.against_earlier(rvfi, class) };
                if mismatches.is_empty() && class.is_judged() {
                    mismatches = self.against_model(rvfi)?;
                }
                self.remember(rvfi, class);
                Ok((rvfi.pc, rvfi.word as u32, mismatches))
            }
        }
    }

    fn address(&self, base: u64, offset: u64) -> u64 {
        base.wrapping_add(offset) & mask(self.referee.model.xlen()) as u64
    }

    fn against_earlier(&self, rvfi: &Rvfi<u64>, class: &Class) -> Vec<Mismatch> {
        let check = |subject: String, signal: &str, own: u64, (left, was_asked): Left<u64>| {
            Mismatch::of_values(
                subject,
                signal,
                own,
                left.filter(|_| was_asked || is_asked(class))?,
            )
        };
        let mut found = Vec::from_iter(
            check("pc".into(), "rvfi_pc_rdata", rvfi.pc, self.next_pc)
                .filter(|_| rvfi.interrupted == 0),
        );
        let mut registers = self.registers.clone();
        registers.insert(0, (Some(0), self.registers.values().any(|left| left.1)));
        for ((number, value), signal) in rvfi.operands.into_iter().zip(OPERAND_SIGNALS) {
            let left = registers.entry(number).or_insert((None, false));
            left.0.get_or_insert(value);
            found.extend(check(
                format!("{} as read", self.referee.name(number)),
                signal,
                value,
                *left,
            ));
        }
        if self.referee.design.ports.bus().is_empty() {
            return found;
        }
        let lanes = |base, lanes: u64| {
            (0..8)
                .filter(move |lane| lanes >> lane & 1 == 1)
                .map(move |lane| (lane, self.address(base, lane)))
        };
        let right = |own: u64, bytes: &mut dyn Iterator<Item = (u64, u64)>| {
            let known = bytes.filter_map(|(lane, address)| Some((8 * lane, self.byte(address)?)));
            Some(known.fold(own, |word, (shift, byte)| {
                word & !(0xff << shift) | u64::from(byte) << shift
            }))
        };
        let was_asked = self.stored.values().any(|left| left.1);
        let mut untouched = lanes(rvfi.pc, mask(class.length.into()) as u64)
            .filter(|it| !self.stored.contains_key(&it.1));
        found.extend(check(
            "the instruction".into(),
            "rvfi_insn",
            rvfi.word,
            (right(rvfi.word, &mut untouched), was_asked),
        ));
        if loads(class) && rvfi.trap == 0 {
            let held = right(rvfi.loaded, &mut lanes(rvfi.address, rvfi.read_mask));
            found.extend(check(
                format!("the load at {:#x}", rvfi.address),
                "rvfi_mem_rdata",
                rvfi.loaded,
                (held, was_asked),
            ));
        }
        found
    }

    /// The model runs on what the report says that the instruction read.
    fn against_model(&self, rvfi: &Rvfi<u64>) -> Result<Vec<Mismatch>, Diagnostic> {
        let (referee, model, mut hart) = (self.referee, self.referee.model, self.hart.clone());
        hart.set(model.pc(), rvfi.pc);
        let known = self.registers.iter().filter_map(|(&number, left)| Some((number, left.0?)));
        for (number, value) in known.chain(rvfi.operands.into_iter().rev()) {
            referee.integer(number).inspect(|&slot| hart.set(slot, value));
        }
        let needed =
            model.summarise(&hart, rvfi.word as u32).map(|it| it.reads.clone()).unwrap_or_default();
        let byte_of =
            |data: u64, lane: u64| data.checked_shr(8 * lane.min(8) as u32).unwrap_or(0) as u8;
        let mut world = World(|kind, address: u64| match kind {
            AccessKind::Fetch => byte_of(rvfi.word, self.address(address, rvfi.pc.wrapping_neg())),
            _ => byte_of(rvfi.loaded, referee.lane(address, rvfi)),
        });
        let effects = Effects::of(model, &mut hart, &mut world).map_err(failed)?;
        let unreported = needed.iter().filter_map(|&slot| match model.slot_info(slot).kind {
            SlotKind::Integer(number @ 1..)
                if rvfi.operands.iter().all(|it| it.0 != u64::from(number)) =>
            {
                let named = rvfi.operands.map(|it| referee.name(it.0)).join(" and ");
                Some(
                    Mismatch::new("the registers read", named, referee.name(number.into()))
                        .in_signal("rvfi_rs1_addr"),
                )
            }
            _ => None,
        });
        Ok(unreported.chain(referee.compare(&effects, &Report::Rvfi(*rvfi))).collect())
    }

    fn remember(&mut self, rvfi: &Rvfi<u64>, class: &Class) {
        let (completes, asked) = (rvfi.trap == 0, is_asked(class));
        for (number, value) in
            rvfi.operands.into_iter().rev().filter(|it| it.0 != 0 && !is_skipped(class))
        {
            let slot =
                self.referee.integer(number).filter(|_| !self.registers.contains_key(&number));
            self.first_values.extend(slot.map(|slot| (slot, value)));
            self.registers.entry(number).or_insert((None, false)).0 = Some(value);
        }
        if rvfi.result.0 != 0 {
            self.registers.insert(rvfi.result.0, (completes.then_some(rvfi.result.1), asked));
        }
        for lane in (0..8).filter(|lane| rvfi.write_mask >> lane & 1 == 1) {
            let byte = (rvfi.stored >> (8 * lane)) as u8;
            self.stored
                .insert(self.address(rvfi.address, lane), (completes.then_some(byte), asked));
        }
        self.next_pc = ((completes && !is_skipped(class)).then_some(rvfi.next_pc), asked);
    }
}
