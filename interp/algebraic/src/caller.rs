//! Calls one function again and again on the concrete machine, with no operating system behind it.

use std::sync::Arc;
use strata_concrete::{ConcreteMachine, Engine, Snapshot};
use strata_isa::{Model, SlotKind};
use strata_machine::{Journal, Memory, NoPlatform, Permissions, Region};
use strata_platform::CallLayout;
use strata_program::low_bits;
use strata_symbolic::EntryError;
use strata_term::Term;

/// Whether the psABI has a callee keep this register, among `s0` to `s11` and `fs0` to `fs11`.
pub fn is_saved(register: SlotKind) -> bool {
    matches!(register, SlotKind::Integer(8 | 9 | 18..=27) | SlotKind::Float(8 | 9 | 18..=27))
}

pub struct Caller {
    pub machine: ConcreteMachine,
    pub layout: CallLayout,
    model: Arc<Model>,
    start: Snapshot,
}

impl Caller {
    pub fn new(model: &Arc<Model>, layout: CallLayout) -> Result<Self, EntryError> {
        let mut memory = Memory::new();
        layout.map_files(&mut memory)?;
        let stack = &layout.stack;
        memory.map(Region::ram(stack.start, stack.end - stack.start, Permissions::RW, "[stack]"));
        let mut hart = model.reset(layout.entry)?;
        // Each saved register gets a value of its own, so that losing one shows.
        for info in model.slots().iter().filter(|info| is_saved(info.kind)) {
            let mark = 0x5a5a_0000_5a5a_0100 + u64::from(info.slot.0);
            hart.set(info.slot, low_bits(mark, info.width));
        }
        let (platform, journal) = (Box::new(NoPlatform), Journal::default());
        let machine =
            ConcreteMachine::new(model.clone(), hart, memory, platform, journal, Engine::Jit);
        Ok(Self { start: machine.snapshot(), machine, layout, model: model.clone() })
    }

    /// Goes back to the function's entry, with these constants as its arguments.
    pub fn enter(&mut self, arguments: &[Term]) {
        self.machine.restore(&self.start);
        let state = self.layout.entry_state(arguments);
        let known = |value: Term| value.as_u64().unwrap_or_default();
        for (name, value) in state.registers {
            if let Some(slot) = self.model.slot(name) {
                self.machine.hart_mut().set(slot, known(value));
            }
        }
        for (address, value) in state.stack {
            let stored =
                self.machine.memory_mut().poke_value(address, value.width() / 8, known(value));
            stored.expect("the layout has room on the stack for its arguments");
        }
    }

    pub fn has_returned(&self) -> bool {
        self.machine.pc() == self.layout.return_address
    }
}
