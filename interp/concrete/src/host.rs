//! Memory and devices as the evaluator sees them in one tick, and the means to undo that tick.

use strata_isa::{AccessKind, Host, HostStop, Request};
use strata_machine::wire::request::ENTROPY;
use strata_machine::{Bus, Halt, MemoryError, PAGE_SIZE, Platform, StaleAccess, Trap, Update, Use};
use strata_term::Term;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct MemoryAccess {
    pub kind: Use,
    /// What the model made it for, such as a walk of the page table.
    pub purpose: AccessKind,
    /// Physical.
    pub address: u64,
    pub size: u32,
    pub value: u64,
    /// What a write replaced. For a read or a device, the same as `value`.
    pub previous: u64,
    pub device: bool,
}

/// What a tick has learnt of the host's memory.
#[derive(Default)]
pub struct Outside {
    /// The access that stopped the evaluator, with what it would have stored if it is atomic.
    pub stale: Option<(StaleAccess, Option<u64>)>,
    /// The pages that have just come in. The tick's loads take effect at that moment.
    pub fresh: Vec<u64>,
    /// Whether the host has had the instruction's atomic store already.
    pub is_updated: bool,
}

pub fn pages(address: u64, size: u32) -> [u64; 2] {
    [address, address.saturating_add(u64::from(size) - 1)].map(|address| address / PAGE_SIZE)
}

impl Outside {
    pub fn is_fresh(&self, address: u64, size: u32) -> bool {
        pages(address, size).iter().all(|page| self.fresh.contains(page))
    }
}

/// What a tick has done outside the hart.
#[derive(Default)]
pub struct Effects {
    pub accesses: Vec<MemoryAccess>,
    pub trap: Option<Trap>,
    pub waiting: bool,
    pub timer_changed: bool,
    /// Why the host stopped the evaluator.
    pub halt: Option<Halt>,
    /// The platform before the first access to a device, if there was one.
    pub platform_before: Option<Box<dyn Platform>>,
    pub outside: Outside,
}

pub struct ConcreteHost<'a> {
    pub bus: Bus<'a>,
    pub platform: &'a mut dyn Platform,
    pub effects: &'a mut Effects,
}

impl ConcreteHost<'_> {
    fn or_halt<T>(&mut self, result: Result<T, impl Into<Halt>>) -> Result<T, HostStop> {
        result.map_err(|halt| {
            self.effects.halt = Some(halt.into());
            HostStop
        })
    }

    fn known(&mut self, term: Term) -> Result<u64, HostStop> {
        let message = || format!("{term} is not known, in a concrete run");
        self.or_halt(term.as_u64().ok_or_else(|| Halt::Model { message: message() }))
    }

    fn save_platform(&mut self) {
        self.effects.platform_before.get_or_insert_with(|| self.platform.snapshot());
    }

    fn stop_as_stale(&mut self, address: u64, size: u32, stored: Option<u64>) -> HostStop {
        self.effects.outside.stale = Some((StaleAccess { address, size, found: None }, stored));
        HostStop
    }

    /// An atomic store reaches the host only if the word there is the one that was loaded.
    fn store(&mut self, access: &MemoryAccess) -> Result<(), HostStop> {
        let MemoryAccess { address, size, value, previous, purpose, .. } = *access;
        let (memory, outside) = (&mut *self.bus.memory, &self.effects.outside);
        let is_atomic = matches!(purpose, AccessKind::Atomic | AccessKind::StoreConditional);
        let stored = if is_atomic && memory.is_linked(address) {
            let update = Update::Replace { expected: previous, new: value };
            match outside
                .is_updated
                .then_some(previous)
                .or_else(|| memory.update_host(address, size, update))
            {
                Some(found) if found == previous => memory.poke_seen(address, size, value),
                Some(_) => return Err(self.stop_as_stale(address, size, Some(value))),
                None => Err(MemoryError::Unwritable { address }),
            }
        } else {
            memory.poke_value(address, size, value)
        };
        match stored {
            // The file may have shrunk, which is a fault for the guest to handle.
            Err(MemoryError::Unwritable { .. }) if !outside.is_fresh(address, size) => {
                Err(self.stop_as_stale(address, size, None))
            }
            stored => self.or_halt(stored),
        }
    }

    pub fn read_at(
        &mut self,
        purpose: AccessKind,
        address: u64,
        size: u32,
    ) -> Result<u64, HostStop> {
        if purpose != AccessKind::Fetch
            && self.bus.memory.is_stale(address, size)
            && !self.effects.outside.is_fresh(address, size)
        {
            return Err(self.stop_as_stale(address, size, None));
        }
        let found = self.bus.memory.peek_value(address, size);
        let device = matches!(found, Err(MemoryError::Device { .. }));
        let value = if device {
            self.save_platform();
            let answer = self.platform.device_read(&mut self.bus, address, size);
            self.or_halt(answer)? & u64::MAX >> (64 - 8 * size)
        } else {
            self.or_halt(found)?
        };
        let kind = if purpose == AccessKind::Fetch { Use::Execute } else { Use::Read };
        let access = MemoryAccess { kind, purpose, address, size, value, previous: value, device };
        self.effects.accesses.push(access);
        Ok(value)
    }

    pub fn write_at(
        &mut self,
        purpose: AccessKind,
        address: u64,
        size: u32,
        value: u64,
    ) -> Result<(), HostStop> {
        let found = self.bus.memory.peek_value(address, size);
        let device = matches!(found, Err(MemoryError::Device { .. }));
        // Bytes that were unavailable have no earlier value to go back to.
        let (kind, previous) = (Use::Write, found.unwrap_or(value));
        let access = MemoryAccess { kind, purpose, address, size, value, previous, device };
        if device {
            self.save_platform();
            let written = self.platform.device_write(&mut self.bus, address, size, value);
            self.or_halt(written)?;
        } else {
            self.store(&access)?;
        }
        self.effects.accesses.push(access);
        Ok(())
    }

    fn allows(&mut self, address: u64, size: u32, wanted: Use) -> Result<bool, HostStop> {
        match self.bus.memory.check(address, size.into(), wanted) {
            Ok(()) => Ok(!self.bus.memory.is_missing_on_target(address, size)),
            Err(MemoryError::Device { .. }) => Ok(true),
            Err(MemoryError::Unmapped { address }) => {
                self.or_halt(self.platform.unmapped(address).map_or(Ok(false), Err))
            }
            Err(MemoryError::Absent { address: absent }) => {
                let is_present = self.platform.page_in(&mut self.bus, absent);
                Ok(self.or_halt(is_present)? && self.allows(address, size, wanted)?)
            }
            Err(_) => Ok(false),
        }
    }
}

impl Host for ConcreteHost<'_> {
    fn permits(&mut self, request: &Request) -> Result<Term, HostStop> {
        let (address, size) = (self.known(request.address)?, request.size);
        let mut allows = |wanted| self.allows(address, size, wanted);
        Ok(Term::bool(match request.kind {
            AccessKind::Fetch => allows(Use::Execute)?,
            AccessKind::Walk | AccessKind::Load | AccessKind::LoadReserved => allows(Use::Read)?,
            AccessKind::Store | AccessKind::StoreConditional => allows(Use::Write)?,
            AccessKind::Atomic => allows(Use::Read)? && allows(Use::Write)?,
        }))
    }

    fn read(&mut self, request: &Request) -> Result<Term, HostStop> {
        let (address, size, purpose) = (self.known(request.address)?, request.size, request.kind);
        let value = self.read_at(purpose, address, size)?;
        Ok(Term::constant(8 * size, value.into()))
    }

    fn write(&mut self, request: &Request, value: Term) -> Result<(), HostStop> {
        let (address, size, purpose) = (self.known(request.address)?, request.size, request.kind);
        let value = self.known(value)?;
        self.write_at(purpose, address, size, value)
    }

    fn trap(&mut self, cause: Term, value: Term) -> Result<(), HostStop> {
        self.effects.trap = Some(Trap { cause: self.known(cause)?, value: self.known(value)? });
        Ok(())
    }

    fn wait(&mut self) {
        self.effects.waiting = true;
    }

    fn timer_changed(&mut self) {
        self.effects.timer_changed = true;
    }

    fn random(&mut self) -> Result<u16, HostStop> {
        let bits = self.bus.journal.exchange(self.bus.tick, ENTROPY, |_| fastrand::u16(..));
        self.or_halt(bits)
    }
}
