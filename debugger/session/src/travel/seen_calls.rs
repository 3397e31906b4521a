//! Frames of generated code that nothing describes, worked out from the calls that history saw.
//!
//! The return address of such a frame is somewhere on the stack, among stale ones. Going back shows
//! which of them belongs to a call that has not returned, and what the registers were then.

use super::Travel;
use crate::instruction::call_returning_to;
use crate::scope::{MOST_FRAMES, Unwound};
use crate::stops::{Guard, Stops, Waypoint};
use strata_base::Control;
use strata_history::{Found, last_hit};
use strata_isa::Hart;
use strata_machine::Tick;
use strata_program::{Frame, FrameRule, Target};
use strata_protocol::{Direction, Error, Mode};
use strata_subject::{RETURN_ADDRESS, STACK_POINTER};

/// How many words of the stack are searched for one frame's return address.
const LARGEST_FRAME: u64 = 2048;
/// How many places in generated code one backtrace learns of. Each costs a search of history.
const MOST_PLACES: usize = 32;
/// `s0` to `s11`.
const KEPT_BY_CALLS: [u16; 12] = [8, 9, 18, 19, 20, 21, 22, 23, 24, 25, 26, 27];

/// A word that may be a frame's return address.
#[derive(Clone, Copy)]
struct Candidate {
    /// None for the register.
    slot: Option<u64>,
    call: Waypoint,
    site: Waypoint,
}

impl Travel<'_> {
    /// Lets the unwinder pass through all the generated code that is on the stack now.
    pub(crate) fn learn_frames(&mut self) -> Result<(), Error> {
        if self.modes.current() != Mode::Concrete || self.modes.witness.is_some() {
            return Ok(());
        }
        for _ in 0..MOST_PLACES {
            self.learn_traps()?;
            let Some((pc, rule)) = self.next_rule()? else { break };
            self.code.seen_frames.insert(pc, rule);
        }
        Ok(())
    }

    /// The rule for the innermost frame that has none.
    fn next_rule(&mut self) -> Result<Option<(u64, FrameRule)>, Error> {
        let mut unwound = Unwound::new(self.code, self.modes.active());
        let frames = unwound.frames(MOST_FRAMES);
        let is_unknown = |frame: &&Frame| {
            let symbol = self
                .code
                .symbol_at(frame.pc)
                .map(|(it, _)| it.address..it.address.saturating_add(it.size));
            let is_handler = |stack| unwound.interruption(frame.pc, stack).is_some();
            frame.image().is_none()
                && !frame.is_interruption()
                && !frame.register(STACK_POINTER).is_some_and(is_handler)
                && unwound.frame_rule(frame.pc, symbol).is_none()
        };
        let Some(frame) = frames.iter().find(is_unknown) else { return Ok(None) };
        let Some(stack) = frame.register(STACK_POINTER) else { return Ok(None) };
        let words = self.stack_words(stack);
        let in_register =
            frame.register(RETURN_ADDRESS).filter(|&it| it != frame.pc).map(|it| (None, it));
        let mut candidate = |(slot, address): (Option<u64>, u64)| {
            let (call, _) = call_returning_to(self.code, self.modes.active(), address)?;
            let least_stack = slot.map_or(stack, |slot| slot + 1);
            Some(Candidate {
                slot,
                call: Waypoint { address: call, least_stack },
                site: Waypoint { address, least_stack },
            })
        };
        let on_stack = words.iter().map(|&(slot, word)| (Some(slot), word));
        let candidates = on_stack.chain(in_register).filter_map(&mut candidate).collect();
        let now = self.modes.active().tick();
        let found = self.open_call(candidates);
        self.modes.active().seek(now, &Control::default())?;
        self.modes.concrete.look_at(self.hart);
        Ok(found?
            .and_then(|(call, then)| Some((frame.pc, self.rule(frame, call.slot, &then, &words)?))))
    }

    fn stack_words(&mut self, stack: u64) -> Vec<(u64, u64)> {
        let (size, machine) = (self.code.program().xlen / 8, self.modes.active().machine());
        let slots =
            (0..LARGEST_FRAME).map_while(|index| stack.checked_add(index * u64::from(size)));
        slots.map_while(|slot| Some((slot, machine.load(slot, size).ok()?.known()?))).collect()
    }

    /// Goes back to the latest of these calls that has not returned, and gives the hart there.
    fn open_call(
        &mut self,
        mut candidates: Vec<Candidate>,
    ) -> Result<Option<(Candidate, Hart)>, Error> {
        let (none, code, execution) = (Stops::default(), &*self.code, self.modes.active());
        while !candidates.is_empty() {
            let waypoints: Vec<_> = candidates.iter().flat_map(|it| [it.call, it.site]).collect();
            let guard = &mut Guard::new(
                &none,
                code,
                &waypoints,
                &[],
                Direction::Backward,
                self.hart,
                execution.tick(),
            );
            if !matches!(last_hit(execution, Tick(0), guard, self.control)?, Found::Hit(_)) {
                break;
            }
            // The slot nearest to the caller's frame is the one that the prologue wrote.
            let mut made = candidates.iter().filter(|it| it.call.is_reached(code, execution));
            if let Some(&call) = made.by_ref().max_by_key(|it| it.slot) {
                return Ok(Some((call, execution.hart().clone())));
            }
            candidates.retain(|it| !it.site.is_reached(code, execution));
        }
        Ok(None)
    }

    /// `then` is the hart as it made the call. A register that has changed since is looked for in the frame.
    fn rule(
        &self,
        frame: &Frame,
        slot: Option<u64>,
        then: &Hart,
        words: &[(u64, u64)],
    ) -> Option<FrameRule> {
        let earlier = |dwarf| Some(then.get(self.code.registers.by_dwarf_number(dwarf)?));
        let cfa = earlier(STACK_POINTER)?;
        let from_cfa = |address: u64| address.wrapping_sub(cfa) as i64;
        let mut rule =
            FrameRule { offset: -from_cfa(frame.register(STACK_POINTER)?), ..FrameRule::leaf() };
        rule.saved.extend(slot.map(|slot| (RETURN_ADDRESS, from_cfa(slot))));
        for dwarf in KEPT_BY_CALLS.into_iter().filter(|&it| frame.register(it) != earlier(it)) {
            match words.iter().rfind(|&&(slot, word)| slot < cfa && Some(word) == earlier(dwarf)) {
                Some(&(slot, _)) => rule.saved.push((dwarf, from_cfa(slot))),
                None => rule.moved.push((dwarf, None)),
            }
        }
        Some(rule)
    }
}
