//! A live target, in terms of RISC-V's registers.

use crate::RemoteError;
use crate::register::{Register, csr};
use crate::trace::{Area, AreaKind, Board};
use std::collections::BTreeMap;
use strata_gdb::{Address, Client, RangeKind, TargetError};
use strata_isa::Model;

pub struct Connection {
    pub client: Client,
    pub board: Board,
    /// As the target gave it, with its flash.
    pub map: Vec<strata_gdb::Range>,
    /// Whether memory requests bypass the page tables.
    pub(crate) is_physical: bool,
    numbers: BTreeMap<Register, strata_gdb::Register>,
    /// What each position of a `g` reply holds.
    general: Vec<Option<Register>>,
}

impl Connection {
    pub fn open(address: &Address) -> Result<Self, TargetError> {
        let mut client = Client::connect(address)?;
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

    /// Matches the target's registers with the model's, by name.
    pub(crate) fn learn_registers(&mut self, model: &Model) -> Result<(), RemoteError> {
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
        if self.board.is_process {
            self.numbers.remove(&Register::Privilege);
        }
        match Register::general().find(|register| !self.has(*register)) {
            Some(missing) => {
                Err(RemoteError::NoRegister(missing.name(model).unwrap_or_default().into()))
            }
            None => Ok(()),
        }
    }

    pub(crate) fn has(&self, register: Register) -> bool {
        self.numbers.contains_key(&register)
    }

    /// pc and x1 to x31, in one request if the stub allows.
    pub(crate) fn general_registers(&mut self) -> Result<Vec<(Register, u64)>, TargetError> {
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

    /// `None` if the target lacks it or cannot read it now.
    pub(crate) fn register(&mut self, register: Register) -> Result<Option<u64>, TargetError> {
        let Some(described) = self.numbers.get(&register) else { return Ok(None) };
        // A narrow float register is the low half of a NaN-boxed one.
        let boxing = if matches!(register, Register::Float(_)) && described.bits == 32 {
            u64::MAX << 32
        } else {
            0
        };
        Ok(self.client.register(described.number)?.map(|value| value | boxing))
    }

    /// The state that can be copied between model and target, in an order in which it can be
    /// written: a PMP entry's address comes before the lock on it.
    pub(crate) fn state_registers(&self) -> Vec<Register> {
        self.numbers
            .keys()
            .rev()
            .copied()
            .filter(|register| register.is_plain_state() && *register != Register::Integer(0))
            .collect()
    }

    pub(crate) fn state(&mut self) -> Result<Vec<(Register, u64)>, TargetError> {
        let mut state = Vec::new();
        for register in self.state_registers().into_iter().filter(|register| !register.is_general())
        {
            state.extend(self.register(register)?.map(|value| (register, value)));
        }
        state.extend(self.general_registers()?);
        Ok(state)
    }

    pub(crate) fn set_register(
        &mut self,
        register: Register,
        value: u64,
    ) -> Result<(), RemoteError> {
        let described = self
            .numbers
            .get(&register)
            .ok_or_else(|| RemoteError::NoRegister(format!("{register:?}")))?;
        Ok(self.client.set_register(described, value)?)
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
