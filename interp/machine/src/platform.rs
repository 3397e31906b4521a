//! What surrounds a hart: an operating system, or a board's devices.

use crate::{Halt, Journal, Memory, Tick, Trap};
use std::sync::Arc;
use strata_base::Control;
use strata_isa::{Environment, Hart, Model};

/// The machine between two instructions.
pub struct Guest<'a> {
    pub model: &'a Arc<Model>,
    pub hart: &'a mut Hart,
    pub memory: &'a mut Memory,
    pub journal: &'a mut Journal,
    pub tick: Tick,
    pub control: &'a Control,
}

/// The machine in the middle of an instruction, when the hart is out of reach.
pub struct Bus<'a> {
    pub memory: &'a mut Memory,
    pub journal: &'a mut Journal,
    pub tick: Tick,
}

/// A platform holds all of its state that the guest can see, and reaches the host only inside
/// [`Journal::exchange`]. A method that fails must do so before it changes that state or memory.
pub trait Platform: Send {
    /// A copy for a checkpoint.
    fn snapshot(&self) -> Box<dyn Platform>;

    /// The instruction at `guest.tick` trapped. In user mode the pc is still on it, and the platform
    /// makes the system call or raises the signal. On bare metal the hart is already in its handler.
    fn trap(&mut self, guest: &mut Guest, trap: Trap) -> Result<(), Halt>;

    fn device_read(&mut self, _bus: &mut Bus, address: u64, _size: u32) -> Result<u64, Halt> {
        Err(Halt::UnmodelledDevice { address })
    }

    fn device_write(
        &mut self,
        _bus: &mut Bus,
        address: u64,
        _size: u32,
        _value: u64,
    ) -> Result<(), Halt> {
        Err(Halt::UnmodelledDevice { address })
    }

    /// Whether an access outside every region halts the machine, rather than fault in the guest.
    fn unmapped(&self, _address: u64) -> Option<Halt> {
        None
    }

    /// When [`Platform::service`] is next due.
    fn deadline(&self) -> Option<Tick> {
        None
    }

    /// Called before the instruction at `guest.tick` if the deadline has come, or if the instruction
    /// before touched a device or is `waiting` for an interrupt. Interrupt lines are set here.
    fn service(&mut self, _guest: &mut Guest, _waiting: bool) -> Result<(), Halt> {
        Ok(())
    }
}

/// No system calls and no devices. A trap that the hart does not take itself halts the machine.
#[derive(Clone, Copy, Debug, Default)]
pub struct NoPlatform;

impl Platform for NoPlatform {
    fn snapshot(&self) -> Box<dyn Platform> {
        Box::new(Self)
    }

    fn trap(&mut self, guest: &mut Guest, trap: Trap) -> Result<(), Halt> {
        match guest.model.environment() {
            Environment::User => Err(Halt::Trap(trap)),
            Environment::Bare => Ok(()),
        }
    }
}
