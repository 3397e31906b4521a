//! What surrounds a hart: an operating system, or a board's devices.

use crate::wire::PlatformState;
use crate::{Halt, HartId, Journal, Linked, MachineState, Memory, Tick, Trap};
use std::sync::Arc;
use strata_base::Control;
use strata_isa::{Environment, Model};

/// The machine between two instructions.
pub struct Guest<'a> {
    pub model: &'a Arc<Model>,
    pub machine: &'a mut MachineState,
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

/// An access to linked memory, where the host no longer holds what the guest last saw.
#[derive(Clone, Copy, Debug)]
pub struct StaleAccess {
    pub address: u64,
    pub size: u32,
    /// What it is to find there, if the host has carried it out already.
    pub found: Option<u64>,
}

/// An entry into a signal's handler.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct SignalRecord {
    /// Before the tick that entered it.
    pub tick: Tick,
    pub number: u8,
    /// Where the handler returns to, and the stack pointer there.
    pub pc: u64,
    pub stack: u64,
}

/// What an operating system knows of a hart.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ThreadInfo {
    pub hart: HartId,
    pub thread_id: u32,
    pub process_id: u32,
    /// Processes are counted from 1, in the order in which they began.
    pub process_number: u32,
    pub name: String,
    /// The path of the process's program, unless that is the one that the run began with.
    pub program: Option<String>,
    /// What it is blocked on.
    pub waits_for: Option<String>,
}

/// A byte's place among all that have gone through a pipe.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct PipePlace {
    pub pipe: u32,
    pub position: u64,
}

/// A platform holds all of its state that the guest can see, and reaches the host only at the end
/// of the [`Journal`]. A method that fails must do so before it changes that state or memory.
pub trait Platform: Send {
    /// A copy for a checkpoint.
    fn snapshot(&self) -> Box<dyn Platform>;

    /// The instruction at `guest.tick` trapped. In user mode the pc is still on it, and the platform
    /// makes the system call or raises the signal. On bare metal the hart is already in its handler.
    fn trap(&mut self, guest: &mut Guest, trap: Trap) -> Result<(), Halt>;

    /// Makes the system call at `bus.tick` if it needs nothing of the hart but its number and first
    /// arguments, and gives its result. The engine then does the rest: it sets `a0`, and goes on to the
    /// next instruction. The hart must hold no reservation. After `None` nothing has changed.
    fn call_at_once(&mut self, _bus: &mut Bus, _number: u64, _arguments: [u64; 4]) -> Option<u64> {
        None
    }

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
    fn deadline(&self, _journal: &Journal) -> Option<Tick> {
        None
    }

    /// Called before the instruction at `guest.tick` if the deadline has come, or if the instruction
    /// before touched a device, set a timer or is `waiting` for an interrupt. Interrupt lines are set
    /// here.
    fn service(&mut self, _guest: &mut Guest, _waiting: bool) -> Result<(), Halt> {
        Ok(())
    }

    /// The hart is on a breakpoint instruction that is marked as a semihosting call. Says whether the
    /// call has been served, in place of the trap.
    fn semihost(&mut self, _guest: &mut Guest) -> Result<bool, Halt> {
        Ok(false)
    }

    /// An instruction has touched an absent page of a mapped file. Says whether it is present now.
    fn page_in(&mut self, _bus: &mut Bus, _address: u64) -> Result<bool, Halt> {
        Ok(false)
    }

    /// The objects that processes of the host can change.
    fn links(&self) -> Linked {
        Linked::new()
    }

    /// Brings in what the instruction at `guest.tick` is to find in memory: from the host for a stale
    /// access, and otherwise from the journal.
    fn take_in(&mut self, _guest: &mut Guest, _access: Option<StaleAccess>) -> Result<(), Halt> {
        Ok(())
    }

    /// The machine stops running, with stores that it [owes](Memory::owes_stores) to files.
    fn write_back(&mut self, _bus: &mut Bus) -> Result<(), Halt> {
        Ok(())
    }

    /// The signal whose handler the next tick enters, in place of running an instruction.
    fn signal_due(&self) -> Option<u8> {
        None
    }

    /// Carries out that tick.
    fn enter_handler(&mut self, _guest: &mut Guest) -> Result<(), Halt> {
        Ok(())
    }

    /// Makes a signal due, as the user asks, or none for 0. Says whether this platform has signals.
    fn send_signal(&mut self, _number: u8) -> bool {
        false
    }

    /// From now on, drops these signals in place of delivering them. Bit 0 is signal 1.
    fn withhold_signals(&self, _mask: u64) {}

    fn last_signal(&self) -> Option<SignalRecord> {
        None
    }

    /// Nothing for a board, whose harts are only numbered.
    fn threads(&self) -> Vec<ThreadInfo> {
        Vec::new()
    }

    /// Whether a board's hart waits for an interrupt.
    fn is_asleep(&self, _hart: HartId) -> bool {
        false
    }

    /// Where the first byte of the hart's next transfer lies, if the descriptor is a pipe among guests.
    fn pipe_place(&self, _hart: HartId, _descriptor: u32) -> Option<PipePlace> {
        None
    }

    /// The path of each program and library that any process has mapped.
    fn code_files(&self) -> Vec<String> {
        Vec::new()
    }

    /// The platform as a recording holds it, if it can be resumed from there.
    fn save(&self) -> Option<PlatformState> {
        None
    }
}

/// No system calls and no devices. A trap that the hart does not take itself halts the machine.
#[derive(Clone, Copy, Debug, Default)]
pub struct NoPlatform;

impl NoPlatform {
    /// What a recording calls it.
    pub const NAME: &str = "none";
}

impl Platform for NoPlatform {
    fn save(&self) -> Option<PlatformState> {
        Some(PlatformState { name: Self::NAME.to_owned(), bytes: Default::default() })
    }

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
