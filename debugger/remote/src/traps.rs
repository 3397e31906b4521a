//! Whether the two sides trapped alike, and which traps came from outside and are adopted.

use crate::compare::Comparison;
use crate::divergence::Mismatch;
use crate::observe::{Observer, SIGSEGV, is_asynchronous};
use crate::predict::{Forbidden, Prediction};
use crate::register::{Register, csr};
use crate::trace::{AreaKind, Signal};
use crate::{Adoption, Follower, Policy, RemoteError};
use strata_isa::abi::cause::*;

const INTERRUPT: u64 = 1 << 63;
const PAGE_FAULTS: [u64; 3] = [FETCH_PAGE_FAULT, LOAD_PAGE_FAULT, STORE_PAGE_FAULT];
/// The manual lets a misaligned load or store raise its access fault or page fault instead.
const MISALIGNED_OR_OTHER: [(u64, u64); 4] = [
    (LOAD_MISALIGNED, LOAD_FAULT),
    (LOAD_MISALIGNED, LOAD_PAGE_FAULT),
    (STORE_MISALIGNED, STORE_FAULT),
    (STORE_MISALIGNED, STORE_PAGE_FAULT),
];

impl Follower {
    pub(crate) fn reconcile_process(
        &self,
        both: &mut Comparison,
        policy: Policy,
    ) -> Result<(), RemoteError> {
        let signal = both.observer.step.signal.clone();
        let in_code = self
            .board
            .area(self.machine.pc())
            .is_some_and(|area| matches!(area.kind, AreaKind::Program { executable: true, .. }));
        both.forbidden = match &signal {
            Some(Signal { read_only: true, .. }) => Forbidden::Stores,
            Some(Signal { number: SIGSEGV, .. })
                if !in_code && both.prediction.effects.loads.is_empty() =>
            {
                Forbidden::Fetches
            }
            _ => Forbidden::Nothing,
        };
        if both.forbidden != Forbidden::Nothing {
            both.prediction = self.predict(self.machine.hart(), both.forbidden)?;
        }
        match (both.prediction.effects.trap.map(|trap| trap.cause), signal) {
            (Some(USER_CALL), signal) => {
                let returned =
                    self.target_pc(&mut both.observer)? == self.machine.pc().wrapping_add(4);
                self.adopt(
                    both,
                    Adoption::SystemCall,
                    Register::floats()
                        .filter(|_| !returned && signal.is_none())
                        .chain(self.live_vectors()),
                )?;
                both.observer.forget_memory();
            }
            (Some(_), Some(_)) => both.adoption = Some(Adoption::Signal),
            (None, Some(Signal { number, .. })) if is_asynchronous(number) => {
                self.adopt(both, Adoption::Interrupt, Register::floats())?
            }
            (Some(ILLEGAL_INSTRUCTION), None) if policy.adopts_unknown => {
                self.adopt_unknown(both)?
            }
            (None, None) => {}
            (model, signal) => {
                let target =
                    signal.map_or("none".into(), |signal| strata_gdb::signal::name(signal.number));
                both.mismatches.push(Mismatch::Trap { model: cause_name(model), target });
            }
        }
        Ok(())
    }

    pub(crate) fn reconcile_machine(
        &self,
        both: &mut Comparison,
        policy: Policy,
    ) -> Result<(), RemoteError> {
        let (pc, predicted) =
            (self.target_pc(&mut both.observer)?, both.prediction.hart.get(self.model.pc()));
        let ours = both.prediction.effects.trap.map(|trap| trap.cause);
        if pc == predicted && ours.is_none() {
            return Ok(());
        }
        if self.is_semihosting_call(&both.prediction) && pc == self.machine.pc().wrapping_add(4) {
            both.observer.forget_memory();
            return self.adopt(both, Adoption::Semihosting, std::iter::empty());
        }
        let theirs = self.target_trap(
            &mut both.observer,
            pc,
            both.prediction.effects.waits.then_some(predicted),
        )?;
        match (ours, theirs) {
            (_, Some(cause)) if cause & INTERRUPT != 0 => {
                self.adopt(both, Adoption::Interrupt, trap_state())?
            }
            (Some(_), Some(theirs)) if self.is_choice_of_fault(both, theirs) => {
                self.adopt(both, Adoption::FaultKind, trap_state())?
            }
            (Some(ILLEGAL_INSTRUCTION), None) if policy.adopts_unknown => {
                self.adopt_unknown(both)?
            }
            (Some(cause), None)
                if PAGE_FAULTS.contains(&cause)
                    && let Some(updating) = self.predict_with_page_updates()? =>
            {
                (both.prediction, both.adoption) = (updating, Some(Adoption::PageBits));
            }
            // A stub with no CSRs cannot confirm a trap, so the pc has to.
            (Some(_), None) if pc == predicted => {}
            _ if ours != theirs => {
                both.mismatches
                    .push(Mismatch::Trap { model: cause_name(ours), target: cause_name(theirs) });
            }
            _ => {}
        }
        Ok(())
    }

    /// Whether the model has trapped on a breakpoint instruction that is marked as a call of the
    /// debugger, which a target may serve in place of trapping.
    pub(crate) fn is_semihosting_call(&self, prediction: &Prediction) -> bool {
        let word_at =
            |address| self.machine.memory().peek_value(self.machine.physical(address)?, 4).ok();
        prediction.effects.trap.is_some_and(|trap| trap.cause == BREAKPOINT)
            && strata_machine::is_semihosting_call(self.machine.pc(), word_at)
    }

    /// Whether a misaligned access has faulted on both sides, with no register written, and only one
    /// of them blames its alignment.
    fn is_choice_of_fault(&self, both: &Comparison, theirs: u64) -> bool {
        let Some(ours) = both.prediction.effects.trap else { return false };
        let is_unwritten = |register: Register| {
            register.get(&self.model, &both.prediction.hart) == self.before(register)
                && both.observer.step.registers.iter().all(|seen| seen.0 != register)
        };
        MISALIGNED_OR_OTHER.contains(&(ours.cause.min(theirs), ours.cause.max(theirs)))
            && ours.value % 8 != 0
            && (1..32).map(Register::Integer).all(is_unwritten)
    }

    /// The cause, if the target is at a handler for this instruction. A `wfi` retires, and the interrupt
    /// that ends it comes in the same step.
    fn target_trap(
        &self,
        observer: &mut Observer,
        pc: u64,
        after_wait: Option<u64>,
    ) -> Result<Option<u64>, RemoteError> {
        let privilege = observer.register(Register::Privilege)?;
        for (trap, _) in csr::TRAPS
            .into_iter()
            .zip([3, 1])
            .filter(|(_, level)| privilege.is_none_or(|privilege| privilege == *level))
        {
            let (Some(vector), Some(from)) =
                (self.before(trap.vector), observer.register(trap.pc)?)
            else {
                continue;
            };
            let cause = observer.register(trap.cause)?.unwrap_or_default();
            let (is_interrupt, code) = (cause >> (self.board.xlen - 1) == 1, cause & 0xfff);
            let handler = (vector & !3).wrapping_add(if is_interrupt && vector & 1 == 1 {
                4 * code
            } else {
                0
            });
            if pc == handler
                && (from == self.machine.pc() || (is_interrupt && Some(from) == after_wait))
            {
                return Ok(Some(if is_interrupt { INTERRUPT | code } else { cause }));
            }
        }
        Ok(None)
    }

    /// Whether a hart sets a page's A and D bits or faults is its own choice. This tries the first.
    fn predict_with_page_updates(&self) -> Result<Option<Prediction>, RemoteError> {
        let (register, bit) =
            if self.board.xlen == 64 { (csr::MENVCFG, 61) } else { (csr::MENVCFGH, 29) };
        let mut hart = self.machine.hart().clone();
        register.set(&self.model, &mut hart, self.before(register).unwrap_or_default() | 1 << bit);
        Ok(Some(self.predict(&hart, Forbidden::Nothing)?)
            .filter(|prediction| prediction.effects.trap.is_none()))
    }

    /// Drops the prediction. The target's general registers, and these, are taken instead.
    fn adopt(
        &self,
        both: &mut Comparison,
        adoption: Adoption,
        others: impl Iterator<Item = Register>,
    ) -> Result<(), RemoteError> {
        (both.prediction.hart, both.adoption) = (self.machine.hart().clone(), Some(adoption));
        both.prediction.effects.stores.clear();
        both.prediction.effects.device_stores.clear();
        others.into_iter().try_for_each(|register| both.observer.register(register).map(drop))
    }

    fn adopt_unknown(&self, both: &mut Comparison) -> Result<(), RemoteError> {
        both.observer.forget_memory();
        self.adopt(both, Adoption::Unknown, Register::floats().chain(self.live_vectors()))
    }

    /// The vector unit, if it is in use. Linux discards its state in a system call.
    fn live_vectors(&self) -> impl Iterator<Item = Register> {
        let is_live = self.model.has_used_vectors(self.machine.hart());
        Register::vectors(&self.model).filter(move |_| is_live)
    }
}

/// What taking a trap can change, besides the pc.
fn trap_state() -> impl Iterator<Item = Register> {
    let of_each_level = csr::TRAPS.into_iter().flat_map(|trap| [trap.pc, trap.cause, trap.value]);
    of_each_level.chain([csr::MSTATUS, Register::Privilege])
}

fn cause_name(cause: Option<u64>) -> String {
    cause.map_or("none".into(), |cause| format!("{} (cause {cause})", strata_isa::trap_name(cause)))
}
