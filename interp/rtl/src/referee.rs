//! Compares what a core reports of one instruction with what the model did.

use crate::Design;
use crate::effects::{Effects, Transfer};
use crate::ports::{Report, Rvfi};
use serde::Serialize;
use strata_isa::{Model, Slot, SlotKind, trap_name};
use strata_term::mask;

/// One value on which core and model differ.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct Mismatch {
    pub subject: String,
    pub core: String,
    pub model: String,
    /// The signal that shows the core's value.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub signal: Option<String>,
    /// The bits of that signal that are wrong, if not all of them.
    #[serde(skip)]
    pub wrong_bits: Option<u64>,
}

impl Mismatch {
    pub(crate) fn new(
        subject: impl Into<String>,
        core: impl Into<String>,
        model: impl Into<String>,
    ) -> Self {
        Self {
            subject: subject.into(),
            core: core.into(),
            model: model.into(),
            signal: None,
            wrong_bits: None,
        }
    }

    pub(crate) fn of_values(
        subject: impl Into<String>,
        signal: &str,
        core: u64,
        model: u64,
    ) -> Option<Self> {
        let shown =
            || Self::new(subject, format!("{core:#x}"), format!("{model:#x}")).in_signal(signal);
        (core != model).then(|| Self { wrong_bits: Some(core ^ model), ..shown() })
    }

    pub(crate) fn in_signal(self, signal: &str) -> Self {
        Self { signal: Some(signal.into()), ..self }
    }
}

pub const OPERAND_SIGNALS: [&str; 2] = ["rvfi_rs1_rdata", "rvfi_rs2_rdata"];

pub struct Referee<'a> {
    pub design: &'a Design,
    pub model: &'a Model,
    /// For the binding's `state`.
    pub slots: &'a [Slot],
}

impl Referee<'_> {
    pub fn integer(&self, number: u64) -> Option<Slot> {
        self.model.slot_of_kind(SlotKind::Integer(number as u8))
    }

    pub fn name(&self, number: u64) -> String {
        self.integer(number)
            .map_or(format!("x{number}"), |slot| self.model.slot_info(slot).name.clone())
    }

    pub fn compare(&self, effects: &Effects, report: &Report<u64>) -> Vec<Mismatch> {
        let trap = self.trap(effects, report);
        match report {
            Report::Rvfi(rvfi) => {
                let before = self.inputs(effects, rvfi);
                match trap {
                    _ if !before.is_empty() => before,
                    Some(trap) => vec![trap],
                    // After a trap, cores report junk.
                    None if rvfi.trap != 0 => Vec::new(),
                    None => self.outputs(effects, rvfi),
                }
            }
            Report::State { registers, .. } => {
                let register = |((name, value), &slot): (&(String, u64), _)| {
                    let signal = self.design.binding.state[name].get_ref();
                    Mismatch::of_values(name, signal, *value, effects.after.get(slot))
                };
                trap.into_iter()
                    .chain(registers.iter().zip(self.slots).filter_map(register))
                    .collect()
            }
        }
    }

    fn trap(&self, effects: &Effects, report: &Report<u64>) -> Option<Mismatch> {
        let traps = report.trap().is_some_and(|trap| trap != 0);
        let mismatch = match effects.trap {
            Some(cause) if !traps => Mismatch::new("trap", "none", trap_name(cause)),
            None if traps && !self.may_trap(effects) => Mismatch::new("trap", "a trap", "none"),
            _ => return None,
        };
        let signal = self.design.binding.trap.as_ref().or(self.design.binding.retire.as_ref());
        Some(mismatch.in_signal(signal.map_or("rvfi_trap", |name| name.get_ref())))
    }

    /// RISC-V lets a core refuse a misaligned access that the model makes.
    pub fn may_trap(&self, effects: &Effects) -> bool {
        let is_misaligned = |it: &Transfer| !it.address.is_multiple_of(it.size.into());
        self.design.xlen().is_some() && effects.transfers.iter().any(is_misaligned)
    }

    /// What the instruction started from.
    pub fn inputs(&self, effects: &Effects, rvfi: &Rvfi<u64>) -> Vec<Mismatch> {
        let pc = effects.before.get(self.model.pc());
        if let Some(elsewhere) = Mismatch::of_values("pc", "rvfi_pc_rdata", rvfi.pc, pc) {
            return vec![elsewhere];
        }
        let fetched =
            if effects.length == 0 { 0 } else { rvfi.word & mask(8 * effects.length) as u64 };
        let word =
            Mismatch::of_values("the instruction", "rvfi_insn", fetched, effects.word.into());
        let operand = |(&(number, value), signal): (&(u64, u64), &str)| {
            let held = self.integer(number).map_or(0, |slot| effects.before.get(slot));
            Mismatch::of_values(format!("{} as read", self.name(number)), signal, value, held)
        };
        word.into_iter()
            .chain(rvfi.operands.iter().zip(OPERAND_SIGNALS).filter_map(operand))
            .collect()
    }

    fn outputs(&self, effects: &Effects, rvfi: &Rvfi<u64>) -> Vec<Mismatch> {
        let number = |slot: &Slot| match self.model.slot_info(*slot).kind {
            SlotKind::Integer(number @ 1..) => Some(u64::from(number)),
            _ => None,
        };
        let (written, (own, value)) =
            (effects.written.iter().find_map(number).unwrap_or(0), rvfi.result);
        let result = if own == written {
            let right = self.integer(own).map_or(0, |slot| effects.after.get(slot));
            Mismatch::of_values(self.name(own), "rvfi_rd_wdata", value, right)
        } else {
            let [core, model] =
                [own, written].map(|it| if it == 0 { "none".into() } else { self.name(it) });
            let mismatch =
                Mismatch::new("the register written", core, model).in_signal("rvfi_rd_addr");
            Some(Mismatch { wrong_bits: Some(own ^ written), ..mismatch })
        };
        let next_pc = effects.after.get(self.model.pc());
        let next_pc = Mismatch::of_values("the next pc", "rvfi_pc_wdata", rvfi.next_pc, next_pc);
        let transfers = effects.transfers.iter().filter_map(|it| self.transfer(it, rvfi));
        transfers.chain(self.stray_store(effects, rvfi)).chain(result).chain(next_pc).collect()
    }

    fn transfer(&self, transfer: &Transfer, rvfi: &Rvfi<u64>) -> Option<Mismatch> {
        let (noun, lanes, data, signals) = match transfer.is_store {
            true => ("store", rvfi.write_mask, rvfi.stored, ["rvfi_mem_wmask", "rvfi_mem_wdata"]),
            false => ("load", rvfi.read_mask, rvfi.loaded, ["rvfi_mem_rmask", "rvfi_mem_rdata"]),
        };
        let (lane, wanted) = (self.lane(transfer.address, rvfi), mask(transfer.size) as u64);
        if lane >= 8 || lanes >> lane & wanted != wanted {
            let signal = if lanes == 0 || lane < 8 { signals[0] } else { "rvfi_mem_addr" };
            let model = format!("{} at {:#x}", bytes(transfer.size), transfer.address);
            return Some(
                Mismatch::new(format!("the {noun}"), spell_lanes(rvfi.address, lanes), model)
                    .in_signal(signal),
            );
        }
        let own = data >> (8 * lane) & mask(8 * transfer.size) as u64;
        let subject = format!("the {noun} at {:#x}", transfer.address);
        let mismatch = Mismatch::of_values(subject, signals[1], own, transfer.value)?;
        Some(Mismatch { wrong_bits: Some((own ^ transfer.value) << (8 * lane)), ..mismatch })
    }

    /// How far an address is past the one that the core reports.
    pub fn lane(&self, address: u64, rvfi: &Rvfi<u64>) -> u64 {
        address.wrapping_sub(rvfi.address) & mask(self.model.xlen()) as u64
    }

    /// A core may write more than it must, if it read those bytes and puts them back.
    fn stray_store(&self, effects: &Effects, rvfi: &Rvfi<u64>) -> Option<Mismatch> {
        let stored = effects.transfers.iter().filter(|it| it.is_store).flat_map(|it| it.bytes());
        let needed: Vec<_> = stored.map(|(address, _)| self.lane(address, rvfi)).collect();
        let is_kept = |lane: u64| {
            rvfi.read_mask >> lane & 1 == 1
                && ((rvfi.loaded ^ rvfi.stored) >> (8 * lane)) as u8 == 0
        };
        let stray = (0..8).filter(|lane| !needed.contains(lane) && !is_kept(*lane));
        let lanes = rvfi.write_mask & stray.map(|lane| 1 << lane).sum::<u64>();
        let mismatch =
            || Mismatch::new("a further store", spell_lanes(rvfi.address, lanes), "none");
        (lanes != 0).then(|| mismatch().in_signal("rvfi_mem_wmask"))
    }
}

fn bytes(count: u32) -> String {
    format!("{count} byte{}", if count == 1 { "" } else { "s" })
}

fn spell_lanes(address: u64, lanes: u64) -> String {
    match lanes {
        0 => "none".into(),
        _ => format!(
            "{} at {:#x}",
            bytes(lanes.count_ones()),
            address.wrapping_add(lanes.trailing_zeros().into())
        ),
    }
}
