//! One instruction on both sides: what must agree, and what is taken from the target.

use crate::divergence::{Divergence, Interval, Mismatch};
use crate::observe::{Observer, SIGSEGV};
use crate::predict::{Effects, Forbidden, Prediction, Predictor};
use crate::register::{Register, csr};
use crate::trace::{AreaKind, End, Signal, Step};
use crate::{Follower, RemoteError};
use strata_base::Control;
use strata_isa::Hart;

const INTERRUPT: u64 = 1 << 63;
const ILLEGAL_INSTRUCTION: u64 = 2;
pub(crate) const USER_CALL: u64 = 8;
const PAGE_FAULTS: [u64; 3] = [12, 13, 15];

#[derive(Clone, Copy, Debug, Default)]
pub struct Policy {
    /// Whether a difference is reported, rather than taken from the target.
    pub checks: bool,
    /// Whether an instruction or CSR that only the target has is taken from it.
    pub adopts_unknown: bool,
}

/// Something that the architecture leaves open.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, thiserror::Error)]
pub enum Adoption {
    #[error("counter read")]
    Counter,
    #[error("system call")]
    SystemCall,
    #[error("signal delivery")]
    Signal,
    #[error("device read")]
    DeviceRead,
    #[error("interrupt")]
    Interrupt,
    #[error("look at pending interrupts")]
    Pending,
    #[error("store-conditional result")]
    StoreConditional,
    #[error("implementation-defined CSR field")]
    CsrField,
    #[error("hardware update of a page's A and D bits")]
    PageBits,
    #[error("instruction or CSR that the model lacks")]
    Unknown,
}

#[derive(Clone, Debug)]
pub enum Stepped {
    Agreed(Option<Adoption>),
    /// The model is still before the instruction, and the trace holds what the target did.
    Diverged(Divergence),
    /// The model is still at the start of a recorded stride, which it ends in another way.
    Strayed(Interval),
    /// The process is about to take this signal. Stepping again delivers it.
    Signalled(u8),
    Ended(End),
    /// The hart waits for an interrupt, and none has come.
    Asleep,
    /// The trace is over, and there is no target.
    Exhausted,
}

/// What the two sides did with one instruction.
struct Comparison {
    observer: Observer,
    prediction: Prediction,
    forbidden: Forbidden,
    adoption: Option<Adoption>,
    mismatches: Vec<Mismatch>,
}

impl Follower {
    /// Follows the target through one instruction, which must not be inside a recorded stride.
    pub(crate) fn step_instruction(
        &mut self,
        recorded: Option<Step>,
        policy: Policy,
        control: &Control,
    ) -> Result<Stepped, RemoteError> {
        let prediction = self.predict(self.machine.hart(), Forbidden::Nothing)?;
        let is_live = recorded.is_none();
        let step = recorded.unwrap_or(Step { until: self.tick() + 1, ..Step::default() });
        let observer = Observer { handle: self.handle.clone(), step, is_live };
        let mut both = Comparison {
            observer,
            prediction,
            forbidden: Forbidden::Nothing,
            adoption: None,
            mismatches: Vec::new(),
        };
        if is_live
            && let Some(stop) =
                self.step_target(&mut both.observer, &both.prediction, policy, control)?
        {
            return Ok(stop);
        }
        if self.board.is_process {
            self.reconcile_process(&mut both, policy)?;
        } else {
            self.reconcile_machine(&mut both, policy)?;
        }
        if both
            .adoption
            .is_none_or(|adoption| matches!(adoption, Adoption::PageBits | Adoption::Signal))
        {
            self.compare(&mut both)?;
        }
        self.conclude(both, policy, control)
    }

    pub(crate) fn predict(
        &self,
        hart: &Hart,
        forbidden: Forbidden,
    ) -> Result<Prediction, RemoteError> {
        let predictor = Predictor {
            model: &self.model,
            memory: self.machine.memory(),
            board: &self.board,
            forbidden,
            effects: Effects::default(),
        };
        let prediction = predictor.predict(hart);
        let mut shared = self.handle.lock();
        shared.failure.take().map_or(Ok(()), Err)?;
        let prediction = prediction?;
        let was_refused = |address: &u64| {
            shared.trace.epochs.iter().rev().any(|epoch| epoch.refused.contains(address))
        };
        match prediction.effects.unavailable.filter(|address| !was_refused(address)) {
            Some(address) => Err(RemoteError::NotRecorded { address, tick: self.tick() }),
            None => Ok(prediction),
        }
    }

    pub(crate) fn before(&self, register: Register) -> Option<u64> {
        register.get(&self.model, self.machine.hart())
    }

    pub(crate) fn target_pc(&self, observer: &mut Observer) -> Result<u64, RemoteError> {
        Ok(observer.register(Register::Pc)?.unwrap_or(self.machine.pc()))
    }

    fn reconcile_process(&self, both: &mut Comparison, policy: Policy) -> Result<(), RemoteError> {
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
                    Register::floats().filter(|_| !returned && signal.is_none()),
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

    fn reconcile_machine(&self, both: &mut Comparison, policy: Policy) -> Result<(), RemoteError> {
        let (pc, predicted) =
            (self.target_pc(&mut both.observer)?, both.prediction.hart.get(self.model.pc()));
        let ours = both.prediction.effects.trap.map(|trap| trap.cause);
        if pc == predicted && ours.is_none() {
            return Ok(());
        }
        let theirs = self.target_trap(
            &mut both.observer,
            pc,
            both.prediction.effects.waits.then_some(predicted),
        )?;
        match (ours, theirs) {
            (_, Some(cause)) if cause & INTERRUPT != 0 => {
                let state = csr::TRAPS
                    .iter()
                    .flat_map(|trap| [trap.pc, trap.cause, trap.value])
                    .chain([csr::MSTATUS, Register::Privilege]);
                self.adopt(both, Adoption::Interrupt, state)?;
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
        self.adopt(both, Adoption::Unknown, Register::floats())
    }

    /// The registers beyond the general ones that the instruction can have changed.
    fn others_to_read(&self, prediction: &Prediction, named: Option<Register>) -> Vec<Register> {
        let (model, effects) = (&*self.model, &prediction.effects);
        let mut others: Vec<_> = named.filter(|named| !named.is_counter()).into_iter().collect();
        for &(register, element) in &effects.written {
            if let Some(slot) = model.slot_at(register, element) {
                others.extend(
                    Register::of_slot(model, slot).filter(|register| !register.is_general()),
                );
            } else if !self.board.is_process
                && self.context.contains(&register)
                && prediction.hart.register(register) != self.machine.hart().register(register)
            {
                others.push(Register::Privilege);
                others.extend(
                    model
                        .csr(&model.program().globals[register.index()].name)
                        .map(|csr| Register::Csr(csr.number)),
                );
            }
        }
        // Moving a float to or from memory raises no flag, and is too common to pay for a look.
        let computes = effects.loads.is_empty() && effects.stores.is_empty();
        others.extend(
            (computes
                && (effects.uses_floats
                    || others.iter().any(|other| matches!(other, Register::Float(_)))))
            .then_some(csr::FCSR),
        );
        if effects.trap.is_some() && !self.board.is_process {
            let trap = csr::TRAPS
                [usize::from(Register::Privilege.get(model, &prediction.hart) != Some(3))];
            others.extend([trap.pc, trap.cause, trap.value, csr::MSTATUS, Register::Privilege]);
        }
        others.sort();
        others.dedup();
        others
    }

    fn compare(&mut self, both: &mut Comparison) -> Result<(), RemoteError> {
        let named = self
            .named_csr(both.prediction.effects.word)
            .filter(|_| both.prediction.effects.trap.is_none());
        let Comparison { observer, prediction, adoption, mismatches, .. } = both;
        let effects = &prediction.effects;
        let is_destination = |register| {
            effects.written.iter().any(|&(place, element)| {
                self.model
                    .slot_at(place, element)
                    .and_then(|slot| Register::of_slot(&self.model, slot))
                    == Some(register)
            })
        };
        let mut open = None;
        for register in Register::general().chain(self.others_to_read(prediction, named)) {
            let target = observer
                .register(register)?
                .or_else(|| self.before(register).filter(|_| register.is_general()));
            let Some((model, target)) = register.get(&self.model, &prediction.hart).zip(target)
            else {
                continue;
            };
            let target = self.as_held(register, target);
            let is_result = matches!(register, Register::Integer(_) | Register::Float(_))
                && model != target
                && is_destination(register);
            match named {
                _ if model == target => {}
                _ if is_result && effects.reads_device => {}
                _ if is_result
                    && effects.uses_reservation
                    && if effects.stores_conditionally {
                        target != 0
                    } else {
                        !self.has_reserved && !effects.reserves
                    } =>
                {
                    open = Some(Adoption::StoreConditional)
                }
                Some(csr) if is_result && !csr.differs(model, target) => {
                    open = Some(Adoption::CsrField)
                }
                _ if !register.differs(model, target) => open = Some(Adoption::CsrField),
                _ => mismatches.push(Mismatch::Register { register, model, target }),
            }
        }
        let expected = effects
            .reads_device
            .then_some(Adoption::DeviceRead)
            .or(named.filter(|csr| csr.is_counter()).map(|_| Adoption::Counter))
            .or(named.filter(|csr| csr.is_pending_interrupts()).map(|_| Adoption::Pending));
        *adoption = adoption.or(expected).or(open);
        self.has_reserved |= effects.reserves;
        if open == Some(Adoption::StoreConditional) {
            prediction.effects.stores.clear();
            observer.forget_memory();
        }
        for (address, model) in &prediction.effects.stores {
            let target = observer.memory(*address, model.len())?.filter(|target| target != model);
            let is_rom = self.board.area(*address).is_some_and(|area| area.kind == AreaKind::Rom);
            mismatches.extend(target.filter(|_| !is_rom).map(|target| Mismatch::Memory {
                address: *address,
                model: model.clone(),
                target,
            }));
        }
        Ok(())
    }

    /// The CSR that an instruction names, found in the model's own disassembly of it.
    pub(crate) fn named_csr(&mut self, word: u32) -> Option<Register> {
        *self.named_csrs.entry(word).or_insert_with(|| {
            let text = self.model.disassemble(word).ok()?;
            text.split([' ', ','])
                .skip(1)
                .find_map(|operand| self.model.csr(operand))
                .map(|csr| Register::Csr(csr.number))
        })
    }

    /// Files the step in the trace and, unless it is a divergence to report, moves the machine past it.
    fn conclude(
        &mut self,
        both: Comparison,
        policy: Policy,
        control: &Control,
    ) -> Result<Stepped, RemoteError> {
        let Comparison { mut observer, prediction, forbidden, adoption, mismatches } = both;
        let divergence = (policy.checks && !mismatches.is_empty())
            .then(|| self.divergence(prediction.effects.word, forbidden, &mismatches));
        if observer.is_live {
            observer.step.is_interrupt = adoption == Some(Adoption::Interrupt);
            // With no map, a store may be to memory that has been fetched for a look.
            if prediction
                .effects
                .device_stores
                .iter()
                .any(|store| self.board.area(store.0).is_none())
            {
                observer.forget_memory();
            }
            if !mismatches.is_empty() {
                // The model is no guide to what the target did, so everything is read again.
                let state = self.handle.lock().connection()?.state_registers();
                state.into_iter().try_for_each(|register| observer.register(register).map(drop))?;
                observer.forget_memory();
            }
            if let Some(number) = observer.step.signal.as_ref().map(|signal| signal.number) {
                if divergence.is_some() {
                    self.announced_signal = Some(number);
                } else if let Some(end) = self.deliver(&mut observer, number, control)? {
                    return Ok(self.end(end));
                }
            }
            self.handle.lock().trace.steps.push(observer.step.clone());
        }
        if let Some(divergence) = divergence {
            return Ok(Stepped::Diverged(divergence));
        }
        let Prediction { hart, effects } = prediction;
        *self.machine.hart_mut() = hart;
        for (address, bytes) in &effects.stores {
            self.machine.memory_mut().poke(*address, bytes)?;
        }
        self.arrive(&observer.step)?;
        self.last_effects = effects;
        Ok(Stepped::Agreed(adoption))
    }
}

/// Whether a signal comes from outside, rather than from the instruction.
fn is_asynchronous(number: u8) -> bool {
    !matches!(number, 4 | 5 | 8 | 10 | 11)
}

fn cause_name(cause: Option<u64>) -> String {
    cause.map_or("none".into(), |cause| format!("cause {cause:#x}"))
}
