//! What the model can follow: a GDB stub, or a simulated core.

use crate::register::Register;
use crate::trace::Board;
use strata_base::Control;
use strata_gdb::{Listener, Point, StopReply, TargetError};
use strata_isa::Model;

type Result<T> = std::result::Result<T, TargetError>;

/// One stopped hart with its memory. Only the first five methods are needed for lockstep; the rest
/// refuse, or do nothing, unless a target has the ability.
pub trait Target: Send {
    fn board(&self) -> Board;

    /// The registers that it shows. The pc and x1 to x31 must be among them.
    fn registers(&self) -> Vec<Register>;

    /// `None` if the target lacks it or cannot read it now.
    fn register(&mut self, register: Register) -> Result<Option<u64>>;

    /// All of the bytes, at a machine's physical address. [`TargetError::Refused`] says that there is no memory there.
    fn read_memory(&mut self, address: u64, length: usize) -> Result<Vec<u8>>;

    /// Runs one instruction, after giving a process `signal`. [`StopReply::STEPPED`] is the usual
    /// reply. A step that does not end is interrupted when `control` ends.
    fn step(&mut self, signal: Option<u8>, control: &Control) -> Result<StopReply>;

    /// Called once before anything else, with the model that will follow it.
    fn meet(&mut self, _model: &Model) {}

    fn habits(&self) -> Habits {
        Habits::default()
    }

    fn has(&self, register: Register) -> bool {
        self.registers().contains(&register)
    }

    /// The pc and x1 to x31.
    fn general_registers(&mut self) -> Result<Vec<(Register, u64)>> {
        let read = |register| Ok(self.register(register)?.map(|value| (register, value)));
        Register::general().map(read).filter_map(Result::transpose).collect()
    }

    fn set_register(&mut self, _register: Register, _value: u64) -> Result<()> {
        cannot("write a register")
    }

    fn write_memory(&mut self, _address: u64, _bytes: &[u8]) -> Result<()> {
        cannot("write memory")
    }

    /// Writes a program's parts, wherever they lie: flash takes more than a store.
    fn load(&mut self, parts: &[(u64, &[u8])]) -> Result<()> {
        parts.iter().try_for_each(|(address, bytes)| self.write_memory(*address, bytes))
    }

    /// A target without this ability is stepped all the way, and lockstep makes no strides.
    fn free_running(&mut self) -> Option<&mut dyn FreeRunning> {
        None
    }

    /// How many harts or threads it has, and the position of the one that is being followed.
    fn harts(&mut self) -> Result<(usize, usize)> {
        Ok((1, 0))
    }

    /// Follows the hart at this position from now on.
    fn select_hart(&mut self, position: usize) -> Result<()> {
        if position == 0 { Ok(()) } else { cannot("select another hart") }
    }

    /// Lets interrupts and timers act during single steps, on a target that can choose.
    fn step_with_interrupts(&mut self, _allowed: bool) -> Result<()> {
        Ok(())
    }

    /// Resets the machine and leaves it stopped. Gives what it printed.
    fn reset(&mut self) -> Result<String> {
        cannot("be reset")
    }

    /// Runs a command of the target's own. Gives what it printed.
    fn monitor(&mut self, _command: &str) -> Result<String> {
        cannot("run monitor commands")
    }

    /// Lets the target run on alone.
    fn detach(&mut self) -> Result<()> {
        Ok(())
    }

    /// Has `listener` told of what the target prints, as it comes.
    fn on_output(&mut self, _listener: Listener) {}
}

/// Running at full speed up to a breakpoint.
pub trait FreeRunning {
    /// Leaves the target with exactly these points.
    fn set_points(&mut self, points: &[Point]) -> Result<()>;

    /// Runs until the target stops, or until `control` ends and it has been interrupted.
    fn resume(&mut self, signal: Option<u8>, control: &Control) -> Result<StopReply>;

    /// The same, while any other harts stand still, as they do in a step.
    fn resume_alone(&mut self, signal: Option<u8>, control: &Control) -> Result<StopReply>;
}

/// The ways in which targets differ that the follower must allow for.
#[derive(Clone, Copy, Debug, Default)]
pub struct Habits {
    /// Breakpoints are as many as are wanted, leave memory alone, and do not hinder a step.
    pub has_free_breakpoints: bool,
    /// A step over `wfi` takes the next instruction with it.
    pub overshoots_waits: bool,
}

fn cannot<T>(action: &str) -> Result<T> {
    Err(TargetError::Unsupported { action: action.into() })
}

impl dyn Target {
    pub(crate) fn runner(&mut self) -> Result<&mut dyn FreeRunning> {
        self.free_running().map_or_else(|| cannot("run to a breakpoint"), Ok)
    }

    /// The state that can be copied between model and target, in an order in which it can be
    /// written: a PMP entry's address comes before the lock on it.
    pub(crate) fn state_registers(&self) -> Vec<Register> {
        let mut registers = self.registers();
        registers.retain(|register| register.is_plain_state() && *register != Register::Integer(0));
        registers.sort_by(|a, b| b.cmp(a));
        registers
    }

    pub(crate) fn state(&mut self) -> Result<Vec<(Register, u64)>> {
        let mut state = Vec::new();
        for register in self.state_registers().into_iter().filter(|register| !register.is_general())
        {
            state.extend(self.register(register)?.map(|value| (register, value)));
        }
        state.extend(self.general_registers()?);
        Ok(state)
    }
}
