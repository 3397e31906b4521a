//! One instruction on both sides: what must agree, and what is taken from the target.

use crate::divergence::Mismatch;
use crate::epoch::overlay;
use crate::observe::Observer;
use crate::operands::Operands;
use crate::predict::{Effects, Forbidden, Prediction, Predictor};
use crate::register::{Register, csr};
use crate::trace::{AreaKind, Step};
use crate::{Adoption, Follower, Policy, RemoteError, Stepped};
use strata_base::Control;
use strata_isa::{Hart, Slot};

/// As much as the target may have stored where the model stored less.
const WIDEST_STORE: usize = 8;

/// What the two sides did with one instruction.
pub(crate) struct Comparison {
    pub observer: Observer,
    pub prediction: Prediction,
    /// Memory that the instruction names, and that the model does not store to.
    idle_place: Option<(u64, usize)>,
    pub forbidden: Forbidden,
    pub adoption: Option<Adoption>,
    pub mismatches: Vec<Mismatch>,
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
        let idle_place = if is_live && policy.checks { self.idle_place(&prediction) } else { None };
        let mut both = Comparison {
            observer,
            idle_place,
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
            self.compare_registers(&mut both)?;
            self.compare_memory(&mut both, policy)?;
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
        self.take_failure().map_or(Ok(()), Err)?;
        let prediction = prediction?;
        match prediction.effects.unavailable {
            Some(address) => Err(RemoteError::NotRecorded { address, tick: self.tick() }),
            None => Ok(prediction),
        }
    }

    /// Also fetches it, while the target has not yet stored to it.
    fn idle_place(&mut self, Prediction { hart, effects }: &Prediction) -> Option<(u64, usize)> {
        if !effects.stores.is_empty() || effects.touches_device() || effects.trap.is_some() {
            return None;
        }
        let place = self.operands(effects.word).place?;
        let following = self.machine.pc().wrapping_add(effects.fetched_bytes.into());
        let jumps = hart.get(self.model.pc()) != following;
        if !place.may_be_stored_to(!effects.loads.is_empty(), jumps) {
            return None;
        }
        let named =
            self.machine.hart().get(place.base).wrapping_add_signed(place.offset.unwrap_or(0));
        let address = self.machine.physical(named & u64::MAX >> (64 - self.board.xlen))?;
        let length =
            self.widest_store_at(address).filter(|_| !self.board.may_be_device(address))?;
        self.machine.memory().peek(address, &mut vec![0; length]).ok().map(|()| (address, length))
    }

    /// As far as the bytes are known to be memory.
    fn widest_store_at(&self, address: u64) -> Option<usize> {
        let (start, length) = self.handle.lock().block(address)?;
        Some(WIDEST_STORE.min(length - (address - start) as usize))
    }

    pub(crate) fn before(&self, register: Register) -> Option<u64> {
        register.get(&self.model, self.machine.hart())
    }

    pub(crate) fn target_pc(&self, observer: &mut Observer) -> Result<u64, RemoteError> {
        Ok(observer.register(Register::Pc)?.unwrap_or(self.machine.pc()))
    }

    /// The registers beyond the general ones that the instruction can have changed.
    fn others_to_read(&self, prediction: &Prediction, named: Operands) -> Vec<Register> {
        let (model, effects) = (&*self.model, &prediction.effects);
        let csr = named.csr.filter(|csr| !csr.is_counter()).map(Register::whole);
        let is_store = !effects.stores.is_empty() || !effects.device_stores.is_empty();
        let mut others: Vec<_> = csr.into_iter().chain(named.float.filter(|_| !is_store)).collect();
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
        if model.vlen().is_some() && model.is_vector_word(effects.word) {
            // The whole destination, whether or not the model has written all of it.
            let is_result = |slot: &Slot| {
                effects.agnostic.iter().any(|it| it.0 == *slot)
                    || prediction.hart.get(*slot) != self.machine.hart().get(*slot)
            };
            let results = model.vector_slots().iter().map(|info| info.slot).filter(is_result);
            others.extend(results.filter_map(|slot| Register::of_slot(model, slot)));
            others.extend(Register::vector_csrs());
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
        // A write of vl is cut to what vtype allows, so vl is taken last.
        others.sort_by_key(|&register| register == csr::VL);
        others
    }

    fn compare_registers(&mut self, both: &mut Comparison) -> Result<(), RemoteError> {
        let mut operands = self.operands(both.prediction.effects.word);
        operands.csr.take_if(|_| both.prediction.effects.trap.is_some());
        let (named, mut others) = (operands.csr, self.others_to_read(&both.prediction, operands));
        // A recording holds what another model wrote, and this one may have left it out.
        for &(register, _) in &both.observer.step.registers {
            others.extend((register.is_float() && !others.contains(&register)).then_some(register));
        }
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
        for register in Register::general().chain(others) {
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
                _ if (is_result || matches!(register, Register::Vector(..)))
                    && effects.reads_device => {}
                _ if (model ^ target) & !effects.agnostic_in(register.slot(&self.model)) == 0 => {
                    open = Some(Adoption::Agnostic)
                }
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
                // A hart may ignore a vector that it cannot hold, as QEMU does one with a reserved mode.
                _ if register.is_trap_vector() && self.before(register) == Some(target) => {
                    open = Some(Adoption::CsrField)
                }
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
        Ok(())
    }

    /// Each side's stores are laid over the memory as it was, so one that a side lacks shows too.
    fn compare_memory(&self, both: &mut Comparison, policy: Policy) -> Result<(), RemoteError> {
        let (observer, stores) = (&mut both.observer, &both.prediction.effects.stores);
        if observer.is_live {
            for &(address, ref bytes) in stores {
                let room = self.widest_store_at(address).filter(|_| policy.checks);
                observer.read_memory(address, room.unwrap_or(0).max(bytes.len()))?;
            }
            if let Some((address, length)) = both.idle_place {
                observer.read_memory(address, length)?;
            }
        }
        // Within an epoch, a recording has every store that the target made.
        let is_complete = !observer.is_live && observer.step.epoch.is_none();
        let seen = &observer.step.memory;
        for &(address, ref bytes) in seen.iter().chain(stores.iter().filter(|_| is_complete)) {
            let mut old = vec![0; bytes.len()];
            let is_rom = self.board.area(address).is_some_and(|area| area.kind == AreaKind::Rom);
            if is_rom || self.machine.memory().peek(address, &mut old).is_err() {
                continue;
            }
            let [mut model, mut target] = [stores, seen].map(|it| overlaid(address, &old, it));
            if let Some(last) = (0..old.len()).rfind(|&at| model[at] != target[at]) {
                let stored = stores.iter().find(|store| store.0 == address);
                let shown =
                    stored.map_or(0, |store| store.1.len()).max(last + 1).next_power_of_two();
                model.truncate(shown);
                target.truncate(shown);
                both.mismatches.push(Mismatch::Memory { address, model, target });
                break;
            }
        }
        Ok(())
    }

    /// Files the step in the trace and, unless it is a divergence to report, moves the machine past it.
    fn conclude(
        &mut self,
        both: Comparison,
        policy: Policy,
        control: &Control,
    ) -> Result<Stepped, RemoteError> {
        let Comparison { mut observer, prediction, forbidden, adoption, mismatches, .. } = both;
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
                let state = self.handle.lock().target()?.state_registers();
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
        let Prediction { mut hart, effects } = prediction;
        // The step names only the general registers that changed on the target.
        for &(register, element) in &effects.written {
            let slot = self.model.slot_at(register, element).filter(|&slot| {
                Register::of_slot(&self.model, slot).is_some_and(Register::is_general)
            });
            slot.into_iter().for_each(|slot| hart.set(slot, self.machine.hart().get(slot)));
        }
        *self.machine.hart_mut() = hart;
        for (address, bytes) in &effects.stores {
            self.machine.memory_mut().poke(*address, bytes)?;
        }
        self.arrive(&observer.step)?;
        self.last_effects = effects;
        Ok(Stepped::Agreed(adoption))
    }
}

/// The bytes at an address after some stores.
fn overlaid(address: u64, old: &[u8], stores: &[(u64, Vec<u8>)]) -> Vec<u8> {
    let mut bytes = old.to_vec();
    stores.iter().for_each(|(start, stored)| overlay(&mut bytes, address, stored, *start));
    bytes
}
