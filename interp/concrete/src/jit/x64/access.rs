//! Loads and stores, through the software TLB.

use super::assembler::Width::{Full, Half};
use super::assembler::*;
use super::block::Emitter;
use super::lanes;
use super::thunks::{HOLDS_ADDRESSES, IS_SPAN};
use super::values::{Operand, small, temporary};
use crate::jit::code::Wanted;
use crate::jit::frame::cell;
use crate::jit::template::{Binary, Class, Id, Node, Place, Unary};
use strata_machine::PAGE_SIZE;

/// Where the host address of an access is to be had.
#[derive(Clone, Copy)]
pub enum Pointer {
    InRdx,
    /// At this distance from the start of a span.
    InSpan(usize, i32),
    Saved(Rm),
}

impl Emitter<'_> {
    /// Puts a guest address, plus `more`, in `RDX`.
    fn address(&mut self, id: Id, more: i32) {
        let (id, to) = (self.essence(id), self.scratch());
        if let (None, Node::Binary(Binary::Add, a, b)) =
            (self.operand(id), self.step.template.node(id))
            && let Some(offset) =
                self.step.known(b).and_then(small).and_then(|it| it.checked_add(more))
        {
            return self.address(a, offset);
        }
        match self.operand(id) {
            Some(Operand::Known(known)) => self.hot.constant(to, known.wrapping_add(more as u64)),
            Some(Operand::At(place @ Rm::Memory { .. })) => {
                self.hot.load(to, place);
                if more != 0 {
                    self.hot.alu_constant(Full, Alu::Add, to, more);
                }
            }
            _ => {
                let base = self.in_register(id);
                if more == 0 {
                    self.hot.load(to, base)
                } else {
                    self.hot.address(to, at(base, more))
                }
            }
        }
    }

    /// Turns the guest address in `RDX` into the host's, and leaves the TLB's index in `RAX`.
    fn translate(&mut self, size: u32, class: Class, is_span: bool) {
        self.check_tag(size, class);
        self.hot.alu(Full, Alu::Add, RDX, in_column(cell::HOST, 0));
        self.ask_on_miss(size, class, is_span);
        self.resume_or_leave(is_span);
    }

    /// Leaves the last addition to the load, which then waits a cycle less.
    fn translate_for_load(&mut self, place: Place) -> Rm {
        self.address(place.address, 0);
        self.check_tag(place.size.into(), place.class);
        self.hot.load(RAX, in_column(cell::HOST, 0));
        self.ask_on_miss(place.size.into(), place.class, false);
        self.cold.constant(RAX, 0);
        self.resume_or_leave(false);
        Rm::Memory { base: RAX, index: Some((RDX, 0)), offset: 0 }
    }

    /// Leaves the offset in the page in `RDX`, or jumps to where the rare code now ends.
    fn check_tag(&mut self, size: u32, class: Class) {
        self.hot.shift_by(Half, Shift::Right, RAX, RDX, FUEL);
        self.hot.alu(Full, Alu::Sub, RDX, in_column(cell::tag(class), 0));
        self.hot.alu_constant(Full, Alu::Compare, RDX, (PAGE_SIZE as u32 - size) as i32);
        self.hot.jump_if(Condition::ABOVE, self.cold.here());
    }

    fn ask_on_miss(&mut self, size: u32, class: Class, is_span: bool) {
        let holds = if self.holds_stores || self.spans.any_open() { HOLDS_ADDRESSES } else { 0 };
        self.cold.constant(RCX, (size | holds | if is_span { IS_SPAN } else { 0 }).into());
        self.cold.call(self.thunks.miss[class as usize]);
    }

    fn resume_or_leave(&mut self, is_span: bool) {
        self.cold.jump_if(Condition::UNEQUAL, self.hot.here());
        if is_span {
            // The same instructions again, each with a look of its own.
            self.cold.alu_constant(Full, Alu::Add, FUEL, TICK * i32::from(self.refund));
            self.cold.jump(self.cold.here() + 5);
            self.link_to(self.cold.here(), self.step.pc, Wanted::Careful);
        } else {
            self.decline();
        }
    }

    /// Jumps over what follows, up to the arrival, if the access does not happen.
    fn skip_unless(&mut self, condition: Id) -> Option<Forward> {
        (self.step.known(condition) != Some(1)).then(|| {
            let holds = self.condition(condition);
            self.hot.skip_if(holds.negated())
        })
    }

    fn arrive(&mut self, skipped: Option<Forward>) {
        if let Some(skipped) = skipped {
            self.hot.arrive(skipped);
            self.span_in_rdx = None;
        }
    }

    /// The pointer of the next access, if it is in a span.
    fn in_span(&mut self, place: Place) -> Option<Pointer> {
        let (number, offset) = self.spans.members.pop().expect("every access is planned")?;
        let span = self.spans.all[number];
        if !span.is_open {
            self.address(place.address, (span.low - offset) as i32);
            self.translate((span.high - span.low) as u32, span.class, true);
            self.hot.store(in_frame(cell::SPANS + number), RDX);
            self.span_in_rdx = Some(number);
        }
        (self.spans.all[number].is_open, self.spans.all[number].left) = (true, span.left - 1);
        Some(Pointer::InSpan(number, (offset - span.low) as i32))
    }

    /// Nothing may be placed in code that is skipped, so what that needs is placed first.
    fn skip_access_unless(&mut self, place: Place) -> Option<Forward> {
        if self.step.known(place.condition) != Some(1) {
            self.settled(place.address);
            self.settled(place.condition);
        }
        self.skip_unless(place.condition)
    }

    fn translate_alone(&mut self, place: Place) -> Pointer {
        self.address(place.address, 0);
        self.translate(place.size.into(), place.class, false);
        Pointer::InRdx
    }

    fn memory(&mut self, pointer: Pointer) -> Rm {
        match pointer {
            Pointer::InRdx => {}
            Pointer::InSpan(span, offset) => {
                if self.span_in_rdx.replace(span) != Some(span) {
                    self.hot.load(RDX, in_frame(cell::SPANS + span));
                }
                return at(RDX, offset);
            }
            Pointer::Saved(place) => {
                let to = self.scratch();
                self.hot.load(to, place);
            }
        }
        at(RDX, 0)
    }

    pub fn load(&mut self, id: Id, place: Place) {
        let in_span = self.in_span(place);
        let skipped = if in_span.is_some() { None } else { self.skip_access_unless(place) };
        let pointer = in_span.unwrap_or_else(|| self.translate_alone(place));
        let from = self.memory(pointer);
        if place.size == 16 {
            self.hot.vex(lanes::LOAD, Reg(0), Reg(0), from);
            self.hot.vex(lanes::STORE, Reg(0), Reg(0), temporary(id));
        } else {
            self.hot.extend(RAX, from, place.size, false);
            self.hot.store(temporary(id), RAX);
        }
        self.arrive(skipped);
        self.placed[id.index()] = true;
    }

    /// Does all of an instruction that only loads a cell, and says whether it is one.
    pub fn plain_load(&mut self) -> bool {
        let (step, template) = (self.step, self.step.template);
        let (&[load], &[(cell, value)], []) =
            (&*template.apart, &*template.writes, &*template.stores)
        else {
            return false;
        };
        let Node::Load(place @ Place { size: ..=8, .. }) = template.node(load) else {
            return false;
        };
        let is_signed =
            template.node(value) == Node::Unary(Unary::SignExtend(8 * place.size), load);
        let is_certain =
            [template.guard, place.condition].iter().all(|&it| step.known(it) == Some(1));
        if !is_certain || step.known(template.result).is_none() || value != load && !is_signed {
            return false;
        }
        let from = match self.in_span(place) {
            Some(pointer) => self.memory(pointer),
            None => self.translate_for_load(place),
        };
        let cell = step.cell(cell);
        let to = self.destination(cell).unwrap_or(RAX);
        self.hot.extend(to, from, place.size, is_signed);
        self.write(cell, to);
        true
    }

    pub fn physical(&mut self, id: Id, address: Id) {
        self.address(address, 0);
        self.translate(8, Class::Atomic, false);
        self.hot.alu_constant(Half, Alu::And, RDX, PAGE_SIZE as i32 - 1);
        self.hot.alu(Full, Alu::Add, RDX, in_column(cell::PHYSICAL, 0));
        self.hot.store(temporary(id), RDX);
        self.placed[id.index()] = true;
    }

    /// Every store is translated before any is made.
    pub fn stores(&mut self) {
        let stores = &self.step.template.stores;
        let mut pointers = smallvec::SmallVec::<[Pointer; 2]>::new();
        for (number, &(place, value)) in stores.iter().enumerate() {
            if place.size <= 8 {
                self.settled(value);
            }
            self.settled(place.condition);
            let is_alone = stores.len() == 1 && self.step.known(place.condition) == Some(1);
            pointers.push(self.in_span(place).unwrap_or_else(|| {
                let (skipped, saved) =
                    (self.skip_access_unless(place), in_frame(cell::STORES + number));
                let pointer = self.translate_alone(place);
                if is_alone {
                    return pointer;
                }
                self.hot.store(saved, RDX);
                self.arrive(skipped);
                Pointer::Saved(saved)
            }));
            self.holds_stores = true;
        }
        self.holds_stores = false;
        for (&(place, value), pointer) in stores.iter().zip(pointers) {
            let skipped = self.skip_unless(place.condition);
            let to = self.memory(pointer);
            match self.operand(value) {
                _ if place.size == 16 => self.copy_lanes(to, value),
                Some(Operand::Known(known)) if let Some(known) = small(known) => {
                    self.hot.store_constant(to, known, place.size);
                }
                _ => {
                    let from = self.in_register(value);
                    self.hot.store_low(to, from, place.size);
                }
            }
            self.arrive(skipped);
        }
    }
}
