//! The RTL stratum: a core runs the same program as the model, and a step is a clock cycle.
//!
//! A cycle belongs to the tick that retires next. After a move in another stratum, the core goes to
//! the first cycle of the model's tick when it is next looked at.

mod commands;
mod devices;
mod lockstep;
mod origin;
mod resume;
mod signals;
mod view;

use super::{Claim, Stratum};
use crate::look::{Look, PerVisit};
use crate::scope::Overlay;
use crate::travel::{Calls, Cut, Moved, Travel};
use devices::with_devices;
use signals::Signals;
use std::collections::HashMap;
use std::sync::Arc;
use strata_base::{Control, Interruption};
use strata_isa::Model;
use strata_machine::{Memory, Tick};
use strata_protocol::view::{DifferenceView, SailView};
use strata_protocol::{Command, Direction, Error, Mode, Position, StopReason, StratumName, View};
use strata_rtl::{Core, CoreState, Design, History, LONGEST_SILENCE, Lockstep, Mismatch, Span};
use strata_subject::{Hardware, Lines};

/// Only a command that asks for it has the core catch up by more ticks than this.
const EFFORTLESS_TICKS: u64 = 20_000;

pub(crate) struct Rtl {
    history: History,
    lockstep: Lockstep,
    /// Whether the core's cycle is the one for this stay at the model's tick.
    is_placed: PerVisit<bool>,
    /// The most retirements that have been simulated.
    furthest: u64,
    signals: Option<Arc<Signals>>,
    /// The cycle of the last difference, and what differed.
    wrong: Option<(u64, Vec<Mismatch>)>,
    difference: Option<DifferenceView>,
    /// The line that `origin` ended at, while the core stays in that cycle.
    focus: Option<(u64, Span)>,
    texts: HashMap<usize, Lines>,
}

impl Rtl {
    /// `memory` is the program's, before its first instruction.
    pub fn new(
        hardware: &Hardware,
        model: &Arc<Model>,
        memory: &Memory,
        entry: u64,
        budget: u64,
    ) -> Result<Self, Error> {
        let Hardware { design, counterexample } = hardware;
        let lockstep = Lockstep::new(design, model)?;
        let core = match (counterexample, design.binding.start) {
            (Some(run), _) => run.core(design),
            (None, Some(start)) if start != entry => {
                return Err(Error::refused(format!(
                    "the core starts at {start:#x}, as its binding says, but the program at {entry:#x}; link it for the core"
                )));
            }
            (None, _) => Core::new(design.clone(), memory.clone(), entry),
        };
        let (is_placed, furthest, signals, wrong, difference, focus, texts) = Default::default();
        Ok(Self {
            history: History::new(core, budget),
            lockstep,
            is_placed,
            furthest,
            signals,
            wrong,
            difference,
            focus,
            texts,
        })
    }

    pub fn design(&self) -> &Arc<Design> {
        self.history.core().design()
    }

    fn cycle(&self) -> u64 {
        self.history.state().cycle
    }

    /// Runs the core to a goal, or until it has been silent for too long.
    fn run_until(
        &mut self,
        look: &mut Look,
        control: &Control,
        mut is_goal: impl FnMut(&Core) -> bool,
    ) -> Result<(), Interruption> {
        let ran =
            with_devices(look, |devices| self.history.run_until(devices, control, &mut is_goal));
        self.furthest = self.furthest.max(self.history.state().retired);
        ran
    }

    /// Goes to the first cycle of which `is_goal` is true, of those that belong to a tick.
    fn go_within(
        &mut self,
        tick: u64,
        look: &mut Look,
        control: &Control,
        is_goal: fn(&CoreState) -> bool,
    ) -> Result<(), Interruption> {
        self.history.rewind(|state| state.retired < tick);
        let is_there = |state: &CoreState| {
            state.retired == tick && is_goal(state) || state.idle >= LONGEST_SILENCE
        };
        self.run_until(look, control, |core| is_there(core.state()))
    }

    /// Brings the core to the model's tick.
    pub fn follow(&mut self, look: &mut Look, control: &Control) -> Result<(), Error> {
        look.modes.need_concrete("cores")?;
        if !*self.is_placed.at(look.cursor) {
            let tick = look.modes.active().tick().0;
            let interrupted =
                |why| Error::refused(format!("the core has not reached tick {tick}: {why}"));
            self.go_within(tick, look, control, |_| true).map_err(interrupted)?;
            *self.is_placed.at(look.cursor) = true;
        }
        Ok(())
    }

    /// Whether the core is at the model's tick, to which it goes if that is quick.
    fn keeps_up(&mut self, look: &mut Look) -> bool {
        let is_near = look.modes.active().tick().0 <= self.furthest + EFFORTLESS_TICKS;
        is_near && self.follow(look, &Control::default()).is_ok()
    }

    /// Brings the model to the core's tick. If the program ends sooner, the core goes back to there.
    fn lead(&mut self, travel: &mut Travel) -> Moved {
        let moved = travel.seek(Tick(self.history.state().retired));
        let tick = travel.modes.active().tick().0;
        if tick != self.history.state().retired {
            self.go_within(tick, &mut travel.look(), &Control::default(), |state| state.retires)
                .ok();
        }
        *self.is_placed.at(travel.cursor) = true;
        moved
    }

    pub fn go_to_cycle(&mut self, cycle: u64, travel: &mut Travel) -> Moved {
        self.history.rewind(|state| state.cycle <= cycle);
        let control = travel.control;
        let ran = self.run_until(&mut travel.look(), control, |core| core.state().cycle == cycle);
        self.lead(travel)?;
        ran.map_err(|_| Cut::Stopped(StopReason::Interrupted))
    }
}

impl Stratum for Rtl {
    fn name(&self) -> StratumName {
        StratumName::Rtl
    }

    fn exists(&self, look: &mut Look) -> bool {
        look.modes.current() == Mode::Concrete
    }

    fn enter(&mut self, look: &mut Look) -> Result<(), Error> {
        look.modes.need_concrete("cores")
    }

    fn claim(
        &mut self,
        command: &Command,
        present: StratumName,
        travel: &mut Travel,
    ) -> Result<Option<Claim>, Error> {
        self.claim_for_core(command, present, travel)
    }

    fn step(&mut self, calls: Calls, direction: Direction, travel: &mut Travel) -> Moved {
        self.steps(1, calls, direction, travel)
    }

    fn steps(&mut self, count: u64, _: Calls, direction: Direction, travel: &mut Travel) -> Moved {
        let control = travel.control;
        self.follow(&mut travel.look(), control)?;
        match (direction, self.cycle()) {
            (Direction::Forward, cycle) => self.go_to_cycle(cycle.saturating_add(count), travel),
            (Direction::Backward, cycle) if count <= cycle => {
                self.go_to_cycle(cycle - count, travel)
            }
            (Direction::Backward, _) => {
                self.go_to_cycle(0, travel).and(Err(Cut::Stopped(StopReason::StartOfHistory)))
            }
        }
    }

    /// To the next cycle that retires, or the last one that did.
    fn finish(&mut self, direction: Direction, travel: &mut Travel) -> Moved {
        let control = travel.control;
        self.follow(&mut travel.look(), control)?;
        let CoreState { retired, retires, .. } = *self.history.state();
        let tick = match direction {
            Direction::Forward => retired + u64::from(retires),
            Direction::Backward if retired > 0 => retired - 1,
            Direction::Backward => return self.steps(u64::MAX, Calls::Pass, direction, travel),
        };
        self.go_within(tick, &mut travel.look(), control, |state| state.retires).ok();
        self.lead(travel).and_then(|()| self.refuse_silence())
    }

    fn resume(&mut self, direction: Direction, travel: &mut Travel) -> Moved {
        let (moved, control) = (travel.run_on(direction, &[]), travel.control);
        // If this is interrupted, the reply says that the core is behind.
        self.follow(&mut travel.look(), control).ok();
        moved
    }

    fn next_text(&mut self, look: &mut Look) -> Result<String, Error> {
        Ok(self.describe_cycle(look))
    }

    fn interior(&mut self, look: &mut Look) -> Result<Option<SailView>, Error> {
        Ok(self.keeps_up(look).then(|| self.inside()))
    }

    fn overlay(&mut self, _: bool, look: &mut Look) -> Option<Arc<dyn Overlay>> {
        self.keeps_up(look).then(|| self.present_signals() as _)
    }

    fn add_to_position(&mut self, position: &mut Position, is_present: bool, look: &mut Look) {
        if is_present && self.keeps_up(look) {
            let (netlist, place) = (&self.design().netlist, self.focus());
            position.cycle = Some(self.cycle());
            position.file = place.map(|place| netlist.sources[place.file].name().to_owned());
            position.line = place.map(|place| place.start.0);
        }
    }

    fn add_to_view(&mut self, view: &mut View, _: bool, look: &mut Look) {
        view.hardware =
            Some(if self.keeps_up(look) { self.hardware_view(view) } else { Default::default() });
        view.difference = view.difference.take().or_else(|| self.difference.clone());
    }
}

impl Rtl {
    fn focus(&self) -> Option<Span> {
        self.focus.filter(|focus| focus.0 == self.cycle()).map(|focus| focus.1)
    }

    fn present_signals(&mut self) -> Arc<Signals> {
        let kept = self.signals.take().filter(|signals| signals.cycle() == self.cycle());
        self.signals
            .insert(kept.unwrap_or_else(|| Arc::new(Signals::of(self.history.core()))))
            .clone()
    }

    fn refuse_silence(&self) -> Moved {
        match self.history.state().idle {
            idle @ LONGEST_SILENCE.. => Err(Cut::Stopped(StopReason::Stuck {
                description: format!("the core has retired nothing for {idle} cycles"),
            })),
            _ => Ok(()),
        }
    }
}
