//! What the board does between two instructions: its devices' work, the harts' interrupt lines,
//! skipping idle time, and the change of turns.

use super::board::{
    MACHINE_EXTERNAL, MACHINE_SOFTWARE, MACHINE_TIMER, SUPERVISOR_EXTERNAL, SUPERVISOR_TIMER,
};
use super::outside::Outside;
use super::wire::{Board, MOST_HARTS, Typed};
use crate::bare::{csr, model_failed};
use strata_isa::{SailError, Slot};
use strata_machine::{Bus, Guest, Halt, HartId};

/// The model's slots that the board sets.
#[derive(Clone, Copy)]
pub(super) struct Slots {
    pub time: Option<Slot>,
    pub reserved: Option<Slot>,
}

pub(super) struct Service<'a, 'guest> {
    pub board: &'a mut Board,
    pub guest: &'a mut Guest<'guest>,
    pub outside: &'a Outside,
    pub slots: Slots,
}

impl Service<'_, '_> {
    /// No hart but the running one is changed unless this succeeds.
    pub fn run(mut self, is_waiting: bool) -> Result<(), Halt> {
        let (tick, running) =
            (self.guest.tick, self.guest.machine.running().0 as usize % MOST_HARTS);
        // An instruction that touches a device sets no timer of the hart's own.
        if std::mem::take(&mut self.board.is_touched) {
            self.let_devices_work()?;
        } else {
            self.ask_for_timer(running).map_err(model_failed)?;
        }
        let is_turn_over = tick >= self.board.schedule.turn_ends;
        if is_turn_over && self.board.uart.wants_input() {
            let typed = self.outside.poll(self.guest, self.board.input_position)?;
            self.receive(typed);
        }
        self.board.propagate(tick);
        self.drive_lines(running).map_err(model_failed)?;
        if is_waiting {
            self.fall_asleep(running)?;
        }
        if is_turn_over || !self.board.schedule.is_awake(running) {
            let next = self.await_hart(running)?;
            self.drive_lines(next).map_err(model_failed)?;
            self.switch_to(next);
            self.board.schedule.start_turn(tick);
        }
        self.set_deadline();
        Ok(())
    }

    fn let_devices_work(&mut self) -> Result<(), Halt> {
        if let Some(byte) = self.board.uart.sent.take() {
            self.outside.print(self.guest, byte)?;
        }
        let Guest { machine, journal, tick, .. } = self.guest;
        let bus = &mut Bus { memory: &mut machine.memory, journal, tick: *tick };
        self.board.virtio.iter_mut().try_for_each(|device| device.serve(bus, self.outside))
    }

    fn ask_for_timer(&mut self, running: usize) -> Result<(), SailError> {
        // A model that has not been told of the lines does not know that the board has the clock.
        self.drive_lines(running)?;
        let timer = self.guest.model.supervisor_timer(&mut self.guest.machine.hart)?;
        self.board.schedule.harts[running].supervisor_timer = timer;
        Ok(())
    }

    fn receive(&mut self, typed: Option<Typed>) {
        if let Some(Typed { bytes, is_from_stream }) = typed {
            self.board.input_position += if is_from_stream { bytes.len() as u64 } else { 0 };
            self.board.uart.waiting.extend(bytes);
        }
    }

    /// Tells a hart the time, and those of its lines that have changed.
    fn drive_lines(&mut self, number: usize) -> Result<(), SailError> {
        let (model, now) = (self.guest.model, self.board.clint.now(self.guest.tick));
        let Some(hart) = self.guest.machine.hart_of_mut(HartId(number as u32)) else {
            return Ok(());
        };
        self.slots.time.inspect(|&slot| hart.set(slot, now.time));
        let lines = self.board.lines(number, now);
        let driven = self.board.schedule.harts[number].driven.replace(lines);
        let changed = driven.map_or(u16::MAX, |driven| driven ^ lines);
        let is_raised = |line| lines & line != 0;
        if changed & (MACHINE_TIMER | MACHINE_SOFTWARE | MACHINE_EXTERNAL) != 0 {
            let [timer, software, external] =
                [MACHINE_TIMER, MACHINE_SOFTWARE, MACHINE_EXTERNAL].map(is_raised);
            model.set_interrupt_lines(hart, timer, software, external)?;
        }
        if changed & SUPERVISOR_EXTERNAL != 0 {
            model.set_supervisor_line(hart, is_raised(SUPERVISOR_EXTERNAL))?;
        }
        if changed & SUPERVISOR_TIMER != 0 {
            model.supervisor_timer(hart)?;
        }
        Ok(())
    }

    fn fall_asleep(&mut self, running: usize) -> Result<(), Halt> {
        let (enabled, pending) = (csr(self.guest, "mie")?, csr(self.guest, "mip")?);
        let seat = &mut self.board.schedule.harts[running];
        if (pending | u64::from(seat.driven.unwrap_or(0))) & enabled == 0 {
            seat.waits_for = Some(enabled as u16);
        }
        Ok(())
    }

    /// The hart that runs next. While all of them wait, input is awaited or time skips ahead.
    fn await_hart(&mut self, running: usize) -> Result<usize, Halt> {
        let tick = self.guest.tick;
        loop {
            if let Some(next) = self.board.schedule.choose(running, tick) {
                return Ok(next);
            }
            let now = self.board.clint.now(tick);
            let alarm = self.board.next_alarm(now);
            let is_at_prompt = self.board.uart.is_mid_line;
            let patience = alarm.map(|time| self.outside.patience(time - now.time, is_at_prompt));
            let position = self.board.input_position;
            // A guest may also poll for input whenever its timer wakes it.
            let listens = self.board.uart.wants_input()
                && (alarm.is_some() || self.board.wakes_on_input(tick));
            let await_input = || self.outside.await_input(self.guest, position, patience);
            let typed = listens.then(await_input).transpose()?.flatten();
            if typed.is_none() {
                self.board.clint.set_time(tick, alarm.ok_or(Halt::Idle)?);
            }
            self.receive(typed);
            self.board.propagate(tick);
        }
    }

    /// Another hart may store to the reserved address, so a reservation ends with its hart's turn.
    fn switch_to(&mut self, next: usize) {
        let (machine, next) = (&mut *self.guest.machine, HartId(next as u32));
        if next != machine.running() {
            self.slots.reserved.inspect(|&slot| machine.hart.set(slot, 0));
            machine.switch_to(next);
        }
    }

    fn set_deadline(&mut self) {
        let (board, tick) = (&mut *self.board, self.guest.tick);
        let now = board.clint.now(tick);
        let has_news = |hart: usize| {
            let told = board.schedule.harts[hart].driven.unwrap_or(u16::MAX);
            board.schedule.is_awake(hart) && board.lines(hart, now) & !told != 0
        };
        if board.schedule.numbers().any(has_news) {
            board.schedule.hurry(tick);
        }
        let alarm = board.next_alarm(now).map(|time| tick.after(time - now.time));
        board.deadline =
            alarm.map_or(board.schedule.turn_ends, |it| it.min(board.schedule.turn_ends));
    }
}
