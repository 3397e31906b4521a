//! Reading and writing a stopped target's registers and memory.

use super::{Client, HEADER_SIZE, Result, unexpected};
use crate::flash::Placement;
use crate::packet::escape;
use crate::{Range, Register, TargetError};

impl Client {
    /// The registers that `g` gives, by position in the description. One may be unavailable.
    pub fn general_registers(&mut self) -> Result<Vec<Option<u64>>> {
        let reply = self.ask(b"g", || "read its registers".into())?;
        let mut rest = &reply[..];
        let values =
            self.description.registers.iter().map_while(|register| {
                rest.split_off(..register.bits as usize / 4).map(register_value)
            });
        let values: Vec<_> = values.collect();
        if values.iter().all(Option::is_none) { Err(unexpected(b"g", &reply)) } else { Ok(values) }
    }

    /// `None` if the target cannot read it now.
    pub fn register(&mut self, number: u32) -> Result<Option<u64>> {
        match self.ask(format!("p{number:x}").as_bytes(), String::new) {
            Err(error) if error.is_refusal() => Ok(None),
            reply => Ok(register_value(&reply?)),
        }
    }

    /// The same for one of over 64 bits, in parts of that many, the lowest first.
    pub fn wide_register(&mut self, number: u32) -> Result<Option<Vec<u64>>> {
        match self.ask(format!("p{number:x}").as_bytes(), String::new) {
            Err(error) if error.is_refusal() => Ok(None),
            reply => Ok(reply?.chunks(16).map(register_value).collect()),
        }
    }

    /// The value is in parts of 64 bits, the lowest first.
    pub fn set_register(&mut self, register: &Register, parts: &[u64]) -> Result<()> {
        let mut bytes = Vec::from_iter(parts.iter().flat_map(|part| part.to_le_bytes()));
        bytes.resize(register.bits.div_ceil(8).min(128) as usize, 0);
        let (digits, action) =
            (hex::encode(bytes), || format!("write the register {}", register.name));
        match self.order(format!("P{:x}={digits}", register.number).as_bytes(), action) {
            Err(TargetError::Unsupported { .. }) => {
                let earlier = self
                    .description
                    .registers
                    .iter()
                    .take_while(|other| other.number != register.number);
                let start: usize = earlier.map(|other| other.bits as usize / 4).sum();
                let mut all = self.ask(b"g", action)?;
                let place = all
                    .get_mut(start..start + digits.len())
                    .ok_or_else(|| TargetError::Unsupported { action: action() })?;
                place.copy_from_slice(digits.as_bytes());
                self.order(&[b"G", &all[..]].concat(), action)
            }
            done => done,
        }
    }

    /// All of the bytes, and no others.
    pub fn read_memory(&mut self, address: u64, length: usize) -> Result<Vec<u8>> {
        let mut bytes = Vec::with_capacity(length);
        while bytes.len() < length {
            let (at, wanted) = (
                address.wrapping_add(bytes.len() as u64),
                (length - bytes.len()).min(self.transfer_size()),
            );
            let request = format!("m{at:x},{wanted:x}");
            let reply =
                self.ask(request.as_bytes(), || format!("read {wanted} bytes at {at:#x}"))?;
            let part = hex::decode(&reply).ok().filter(|part| part.len() <= wanted);
            bytes.extend(part.ok_or_else(|| unexpected(request.as_bytes(), &reply))?);
        }
        Ok(bytes)
    }

    /// Each piece with its address, small enough for a packet even if every byte takes two.
    fn pieces<'a>(
        &self,
        address: u64,
        bytes: &'a [u8],
    ) -> impl Iterator<Item = (u64, &'a [u8])> + use<'a> {
        let size = (self.packet_size - HEADER_SIZE) / 2;
        bytes
            .chunks(size)
            .enumerate()
            .map(move |(index, piece)| (address.wrapping_add((index * size) as u64), piece))
    }

    pub fn write_memory(&mut self, address: u64, bytes: &[u8]) -> Result<()> {
        for (at, piece) in self.pieces(address, bytes) {
            let action = || format!("write {} bytes at {at:#x}", piece.len());
            if self.has_binary_writes {
                let mut request = format!("X{at:x},{:x}:", piece.len()).into_bytes();
                escape(piece, &mut request);
                match self.order(&request, action) {
                    Err(TargetError::Unsupported { .. }) => self.has_binary_writes = false,
                    written => written?,
                }
            }
            if !self.has_binary_writes {
                self.order(
                    format!("M{at:x},{:x}:{}", piece.len(), hex::encode(piece)).as_bytes(),
                    action,
                )?;
            }
        }
        Ok(())
    }

    /// Writes a program's parts. Those in flash have their blocks erased first, all at once.
    pub fn load(&mut self, map: &[Range], parts: &[(u64, &[u8])]) -> Result<()> {
        let Placement { in_memory, in_flash, blocks } = Placement::of(parts, map);
        for (address, bytes) in in_memory {
            self.write_memory(address, bytes)?;
        }
        let mut flashed: Vec<_> =
            in_flash.into_iter().flat_map(|(address, bytes)| self.pieces(address, bytes)).collect();
        for (start, size) in blocks {
            self.order(format!("vFlashErase:{start:x},{size:x}").as_bytes(), || {
                format!("erase flash at {start:#x}")
            })?;
        }
        flashed.sort();
        for (at, piece) in &flashed {
            let mut request = format!("vFlashWrite:{at:x}:").into_bytes();
            escape(piece, &mut request);
            self.order(&request, || format!("write flash at {at:#x}"))?;
        }
        if flashed.is_empty() {
            Ok(())
        } else {
            self.order(b"vFlashDone", || "finish writing flash".into())
        }
    }
}

/// The low 64 bits of little-endian hex. An unavailable register is spelt with `x`.
fn register_value(digits: &[u8]) -> Option<u64> {
    let (digits, mut bytes) = (&digits[..digits.len().min(16)], [0; 8]);
    hex::decode_to_slice(digits, &mut bytes[..digits.len() / 2]).ok()?;
    Some(u64::from_le_bytes(bytes))
}
