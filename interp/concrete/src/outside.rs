//! Ticks that touch memory which processes of the host share.
//!
//! An access that finds such memory changed stops the evaluator. The platform brings the changes in
//! and logs them, and the instruction starts again. A replay applies them before the tick.

use crate::host::{Effects, pages};
use crate::state::State;
use strata_base::Control;
use strata_isa::{AccessKind, Hart};
use strata_machine::wire::request;
use strata_machine::{Bus, Guest, Halt, HostAccess, StaleAccess, Update};
use strata_term::{Op, Term};

impl State {
    /// Links memory to the host's if the next tick happens for the first time, and else unlinks it.
    #[inline]
    pub fn suit_links(&mut self) -> Result<(), Halt> {
        let Self { machine, platform, journal, tick, .. } = self;
        let is_new = *tick >= journal.known()
            && !journal.is_replaying()
            && journal.access() == HostAccess::Full;
        if is_new == machine.memory.reaches_host() {
            return Ok(());
        }
        if is_new && machine.memory.owes_stores() {
            platform.write_back(&mut Bus { memory: &mut machine.memory, journal, tick: *tick })?;
        }
        machine.memory.link(is_new.then(|| platform.links()));
        Ok(())
    }

    /// Whether the log has something that the next instruction is to find in memory.
    #[inline]
    pub fn has_stores_ahead(&self) -> bool {
        matches!(
            self.journal.upcoming(),
            Some((tick, request::PAGE_IN | request::OUTSIDE_STORES)) if tick <= self.tick
        )
    }

    fn take_in(&mut self, access: Option<StaleAccess>, control: &Control) -> Result<(), Halt> {
        let Self { model, machine, platform, journal, tick, .. } = self;
        platform.take_in(&mut Guest { model, machine, journal, tick: *tick, control }, access)
    }

    /// Runs the instruction, as often as it takes.
    pub fn execute_beside_host(
        &mut self,
        before: &Hart,
        effects: &mut Effects,
        control: &Control,
    ) -> Result<(), Halt> {
        if self.has_stores_ahead() {
            self.take_in(None, control)?;
        }
        self.suit_links()?;
        loop {
            let outcome = self.execute(effects);
            let Some((mut access, stored)) = effects.outside.stale.take() else { return outcome };
            let StaleAccess { address, size, .. } = access;
            self.machine.hart.clone_from(before);
            self.undo_stores(&std::mem::take(&mut effects.accesses));
            access.found = stored
                .and_then(|stored| self.update_for(address, size, stored))
                .and_then(|update| self.machine.memory.update_host(address, size, update));
            effects.outside.is_updated = access.found.is_some();
            effects.outside.fresh.extend(pages(address, size));
            self.take_in(Some(access), control)?;
        }
    }

    /// What the next instruction does to a word, if the host can do that whatever the word holds.
    /// Comparing and trying again could go on for as long as another process keeps changing it.
    fn update_for(&self, address: u64, size: u32, stored: u64) -> Option<Update> {
        let (model, memory) = (&self.model, &self.machine.memory);
        let fetched = model.fetch(|size| memory.peek_value(self.pc(), size).ok())?;
        let summary = model.summarise(&self.machine.hart, fetched.word).ok()?;
        let [_, store] = summary.accesses[..] else { return None };
        let is_plain = store.kind == AccessKind::Atomic && store.condition == Term::TRUE;
        let value = store.value.filter(|_| is_plain)?;
        let is_loaded = |term: &Term| matches!(term.op(), Op::Loaded(_));
        let is_given = |term: &Term| !term.leaves().iter().any(is_loaded);
        match (value.op(), value.args()) {
            _ if is_given(&value) => Some(Update::Swap(stored)),
            (Op::Add, [a, b]) if is_loaded(a) && is_given(b) || is_given(a) && is_loaded(b) => {
                Some(Update::Add(stored.wrapping_sub(memory.peek_value(address, size).ok()?)))
            }
            _ => None,
        }
    }
}
