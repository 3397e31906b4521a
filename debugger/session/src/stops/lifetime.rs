//! How long a local variable exists: from the call of its function to the return.

use super::waypoint::Waypoint;
use crate::instruction::call_returning_to;
use crate::look::{Look, MOST_INLINED};
use crate::scope::{MOST_FRAMES, Unwound};
use strata_history::Execution;
use strata_machine::HartId;
use strata_program::Frame;
use strata_protocol::Direction;
use strata_subject::CodeMap;

/// One call of a function.
pub(crate) struct Lifetime {
    hart: HartId,
    /// Where it returns to, with its frame address.
    pub exit: Waypoint,
    /// The address of the instruction that made it.
    call: Option<u64>,
}

/// Where the machine frame that holds the first of these frames returns to.
pub(crate) fn return_site(frames: &[Frame]) -> Option<Waypoint> {
    let outer = frames.iter().position(|frame| !frame.inlined)?;
    let caller = frames[outer + 1..].iter().find(|it| !it.is_tail_call())?;
    Some(Waypoint { address: caller.pc, least_stack: frames[outer].cfa? })
}

impl Lifetime {
    /// None for `main`, whose variables last as long as matters.
    pub fn of_selected_frame(look: &mut Look) -> Option<Self> {
        let level = look.cursor.frame;
        let exit = return_site(look.frames(level + MOST_INLINED).get(level..)?)?;
        let execution = look.modes.active();
        let call = call_returning_to(look.code, execution, exit.address).map(|(call, _)| call);
        Some(Self { hart: execution.machine().current_hart(), exit, call })
    }

    /// The first place outside it, for a run in this direction.
    pub fn end(&self, direction: Direction) -> Option<Waypoint> {
        match direction {
            Direction::Forward => Some(self.exit),
            Direction::Backward => Some(Waypoint { address: self.call?, ..self.exit }),
        }
    }

    pub fn ends_here(
        &self,
        direction: Direction,
        code: &CodeMap,
        execution: &mut dyn Execution,
    ) -> bool {
        self.end(direction).is_some_and(|end| end.is_reached(code, execution))
            && execution.machine().current_hart() == self.hart
    }

    /// Whether the call is certainly not on the stack. This costs a backtrace.
    pub fn is_over(&self, code: &CodeMap, execution: &mut dyn Execution) -> bool {
        if execution.machine().current_hart() != self.hart {
            return false;
        }
        let own = self.exit.least_stack;
        let frames = Unwound::new(code, execution).frames(MOST_FRAMES);
        let mut exits = (0..frames.len()).filter_map(|level| return_site(&frames[level..]));
        !exits.any(|exit| (exit.address, exit.least_stack) == (self.exit.address, own))
            && frames.last().is_some_and(|outermost| outermost.cfa > Some(own))
    }
}
