//! A target behind a GDB stub.

use crate::register::{Register, csr};
use crate::target::{FreeRunning, Habits, Target};
use crate::trace::{Area, AreaKind, Board};
use std::collections::BTreeMap;
use strata_base::Control;
use strata_gdb::{Address, Client, Listener, Point, RangeKind, StopReply, TargetError};
use strata_isa::Model;

pub struct GdbTarget {
    client: Client,
    pub board: Board,
    /// As the target gave it, with its flash.
    map: Vec<strata_gdb::Range>,
    /// Whether memory requests bypass the page tables.
    is_physical: bool,
    numbers: BTreeMap<Register, strata_gdb::Register>,
    /// What each position of a `g` reply holds.
    general: Vec<Option<Register>>,
}

impl GdbTarget {
    pub fn open(address: &Address) -> Result<Self, TargetError> {
        let mut client = Client::connect(address)?;
        client.shared_folder = std::env::current_dir().ok();
        let xlen = client.description().register("pc").map_or(0, |pc| pc.bits);
        if xlen != 32 && xlen != 64 {
            return Err(TargetError::Architecture {
                found: format!("a machine with a {xlen}-bit pc"),
            });
        }
        let map = client.memory_map()?;
        let area = |range: &strata_gdb::Range| {
            let kind = match range.kind {
                RangeKind::Ram => AreaKind::Ram,
                RangeKind::Rom | RangeKind::Flash { .. } => AreaKind::Rom,
                RangeKind::Device => AreaKind::Device,
            };
            Area { kind, start: range.start, size: range.size }
        };
        let is_complete = client.is_qemu() && !map.is_empty();
        let board = Board {
            xlen,
            is_process: client.is_process(),
            areas: map.iter().map(area).collect(),
            is_complete,
            ..Board::default()
        };
        let is_physical = client.use_physical_addresses(true)?;
        Ok(Self { client, board, map, is_physical, numbers: BTreeMap::new(), general: Vec::new() })
    }

    /// The model walks the page tables itself, so it needs physical memory. A stub that translates
    /// addresses has paging turned off for the length of one request.
    fn physically<T>(
        &mut self,
        request: impl FnOnce(&mut Client) -> Result<T, TargetError>,
    ) -> Result<T, TargetError> {
        let translates = !self.is_physical && !self.board.is_process;
        let satp = if translates { self.register(csr::SATP)? } else { None };
        let mode_shift = if self.board.xlen == 64 { 60 } else { 31 };
        let Some(satp) = satp.filter(|satp| satp >> mode_shift != 0) else {
            return request(&mut self.client);
        };
        self.set_register(csr::SATP, 0)?;
        let outcome = match self.register(csr::SATP) {
            Ok(Some(0)) => request(&mut self.client),
            _ => Err(TargetError::Stuck {
                cause:
                    "this stub reads memory only by virtual address, and will not turn paging off"
                        .into(),
            }),
        };
        self.set_register(csr::SATP, satp).and(outcome)
    }

    /// The bits in its vector registers, if it shows any.
    pub fn vlen(&self) -> Option<u32> {
        self.client.description().register("v0").map(|register| register.bits)
    }

    /// Where the program's entry point is in a process, from its auxiliary vector.
    pub fn process_entry(&mut self) -> Result<Option<u64>, TargetError> {
        const AT_ENTRY: u64 = 9;
        let size = self.board.xlen as usize / 8;
        let word =
            |bytes: &[u8]| bytes.iter().rev().fold(0, |value, &byte| value << 8 | u64::from(byte));
        let vector = self.client.auxiliary_vector()?;
        Ok(vector
            .chunks_exact(2 * size)
            .find(|pair| word(&pair[..size]) == AT_ENTRY)
            .map(|pair| word(&pair[size..])))
    }
}

impl Target for GdbTarget {
    fn board(&self) -> Board {
        self.board.clone()
    }

    /// Matches the target's registers with the model's, by name.
    fn meet(&mut self, model: &Model) {
        let identify = |name: &str| match name {
            "fp" => Some(Register::Integer(8)),
            "priv" => Some(Register::Privilege),
            _ if let Some(csr) = model.csr(name) => Some(Register::Csr(csr.number)),
            _ => Register::of_slot(model, model.slot(name)?),
        };
        let described = self.client.description().registers.clone();
        self.general = described.iter().map(|register| identify(&register.name)).collect();
        for (register, described) in self.general.iter().zip(described) {
            if let Some(register) = register {
                self.numbers.entry(*register).or_insert(described);
            }
        }
        for info in if self.vlen() == model.vlen() { model.vector_slots() } else { &[] } {
            if let Some(part @ Register::Vector(number, _)) = Register::of_slot(model, info.slot)
                && let Some(whole) = self.client.description().register(&format!("v{number}"))
            {
                self.numbers.insert(part, whole.clone());
            }
        }
        // qemu-system does not list fcsr, but numbers it like the other CSRs.
        if self.client.is_qemu()
            && self.has(Register::Float(0))
            && let Some(status) = self.numbers.get(&csr::MSTATUS)
        {
            let fcsr = strata_gdb::Register {
                name: "fcsr".into(),
                number: status.number.wrapping_sub(0x300 - 3),
                bits: status.bits,
            };
            self.numbers.entry(csr::FCSR).or_insert(fcsr);
        }
        if self.vlen() != model.vlen() {
            Register::vector_csrs().for_each(|csr| drop(self.numbers.remove(&csr)));
        }
        if self.board.is_process {
            self.numbers.remove(&Register::Privilege);
        }
    }

    fn has(&self, register: Register) -> bool {
        self.numbers.contains_key(&register)
    }

    /// In one request if the stub allows.
    fn general_registers(&mut self) -> Result<Vec<(Register, u64)>, TargetError> {
        let values = self.client.general_registers()?;
        let mut found: BTreeMap<_, _> = self
            .general
            .iter()
            .zip(values)
            .rev()
            .filter_map(|(register, value)| register.zip(value))
            .collect();
        let mut read = |register| {
            Ok(found
                .remove(&register)
                .map_or_else(|| self.register(register), |value| Ok(Some(value)))?
                .map(|value| (register, value)))
        };
        Register::general().filter_map(|register| read(register).transpose()).collect()
    }

    fn register(&mut self, register: Register) -> Result<Option<u64>, TargetError> {
        let Some(described) = self.numbers.get(&register) else { return Ok(None) };
        if let Register::Vector(_, part) = register {
            let parts = self.client.wide_register(described.number)?;
            return Ok(parts.and_then(|parts| parts.get(usize::from(part)).copied()));
        }
        // A narrow float register is the low half of a NaN-boxed one.
        let boxing = if matches!(register, Register::Float(_)) && described.bits == 32 {
            u64::MAX << 32
        } else {
            0
        };
        Ok(self.client.register(described.number)?.map(|value| value | boxing))
    }

    fn registers(&self) -> Vec<Register> {
        self.numbers.keys().copied().collect()
    }

    fn set_register(&mut self, register: Register, value: u64) -> Result<(), TargetError> {
        let missing = || TargetError::Unsupported { action: format!("write {register:?}") };
        let (described, mut parts) =
            (self.numbers.get(&register).ok_or_else(missing)?, vec![value]);
        if let Register::Vector(_, part) = register {
            parts = self.client.wide_register(described.number)?.ok_or_else(missing)?;
            *parts.get_mut(usize::from(part)).ok_or_else(missing)? = value;
        }
        self.client.set_register(described, &parts)?;
        if register.is_vector_setting() && self.register(register)? != Some(value) {
            return Err(TargetError::Unsupported { action: "write vl or vtype".into() });
        }
        Ok(())
    }

    fn habits(&self) -> Habits {
        let is_qemu = self.client.is_qemu();
        Habits { has_free_breakpoints: is_qemu, overshoots_waits: is_qemu }
    }

    fn read_memory(&mut self, address: u64, length: usize) -> Result<Vec<u8>, TargetError> {
        self.physically(|client| client.read_memory(address, length))
    }

    fn write_memory(&mut self, address: u64, bytes: &[u8]) -> Result<(), TargetError> {
        self.physically(|client| client.write_memory(address, bytes))
    }

    fn load(&mut self, parts: &[(u64, &[u8])]) -> Result<(), TargetError> {
        let map = self.map.clone();
        self.physically(|client| client.load(&map, parts))
    }

    fn step(&mut self, signal: Option<u8>, control: &Control) -> Result<StopReply, TargetError> {
        self.client.step(signal, control)
    }

    fn free_running(&mut self) -> Option<&mut dyn FreeRunning> {
        Some(self)
    }

    fn harts(&mut self) -> Result<(usize, usize), TargetError> {
        self.client.threads().map(|(threads, selected)| (threads.len().max(1), selected))
    }

    fn select_hart(&mut self, position: usize) -> Result<(), TargetError> {
        let (threads, _) = self.client.threads()?;
        threads.get(position).map_or(Ok(()), |name| self.client.select_thread(name))
    }

    fn step_with_interrupts(&mut self, allowed: bool) -> Result<(), TargetError> {
        self.client.step_with_interrupts(allowed)
    }

    fn reset(&mut self) -> Result<String, TargetError> {
        self.client.reset()
    }

    fn monitor(&mut self, command: &str) -> Result<String, TargetError> {
        self.client.monitor(command)
    }

    fn detach(&mut self) -> Result<(), TargetError> {
        self.client.detach()
    }

    fn on_output(&mut self, listener: Listener) {
        self.client.on_output(listener);
    }
}

impl FreeRunning for GdbTarget {
    fn set_points(&mut self, points: &[Point]) -> Result<(), TargetError> {
        self.client.set_points(points)
    }

    fn resume(&mut self, signal: Option<u8>, control: &Control) -> Result<StopReply, TargetError> {
        self.client.resume(signal, control)
    }

    fn resume_alone(
        &mut self,
        signal: Option<u8>,
        control: &Control,
    ) -> Result<StopReply, TargetError> {
        self.client.resume_alone(signal, control)
    }
}
