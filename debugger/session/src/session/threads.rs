//! GDB's commands for threads and processes. A board's harts are threads too.

use super::Session;
use crate::queries::races;
use strata_base::Control;
use strata_machine::{HartId, ThreadInfo};
use strata_protocol::reply::listing::{InferiorRow, Listing, TargetThreadRow, Task, ThreadRow};
use strata_protocol::{Command, Error, Mode, Reply, Report};

fn number_of(hart: HartId) -> u32 {
    hart.0 + 1
}

impl Session {
    fn shown_hart(&self) -> HartId {
        self.modes.concrete.concrete().state().running()
    }

    pub(super) fn harts(&self) -> Result<Vec<HartId>, Error> {
        self.modes.need_concrete("threads")?;
        if self.modes.witness.is_some() {
            return Err(Error::refused("a witness shows each hart as its turn comes"));
        }
        Ok(self
            .modes
            .concrete
            .concrete()
            .state()
            .harts()
            .into_iter()
            .map(|(hart, _)| hart)
            .collect())
    }

    pub(super) fn threads(&self) -> Vec<ThreadInfo> {
        self.modes.concrete.concrete().platform().threads()
    }

    /// Shows a thread's innermost frame, among the code of its own process.
    fn show(&mut self, hart: HartId) -> Result<(), Error> {
        self.modes
            .concrete
            .look_at(hart)
            .ok_or_else(|| Error::not_found("thread", number_of(hart), []))?;
        self.cursor.leave_instruction();
        (self.cursor.frame, self.cursor.previous) = (0, None);
        self.travel(&Control::default()).1.learn_of_new_code();
        Ok(())
    }

    /// Does some work in each of these threads, and then shows what was shown before.
    fn in_each<T>(
        &mut self,
        harts: &[HartId],
        mut work: impl FnMut(&mut Self, HartId) -> T,
    ) -> Result<Vec<T>, Error> {
        let (shown, frame) = (self.shown_hart(), self.cursor.frame);
        if harts == [shown] {
            return Ok(vec![work(self, shown)]);
        }
        let results =
            harts.iter().map(|&hart| self.show(hart).map(|()| work(self, hart))).collect();
        if self.show(shown).is_ok() {
            self.cursor.frame = frame;
        }
        results
    }

    pub(super) fn choose_thread(&mut self, number: Option<u32>) -> Result<Reply, Error> {
        if self.modes.current() == Mode::Remote {
            return self.choose_target_hart(number);
        }
        let harts = self.harts()?;
        if let Some(number) = number {
            let hart = harts.into_iter().find(|&hart| number_of(hart) == number);
            self.show(hart.ok_or_else(|| Error::not_found("thread", number, []))?)?;
        }
        self.arrived()
    }

    pub(super) fn choose_inferior(&mut self, number: Option<u32>) -> Result<Reply, Error> {
        let first_of = |number| {
            let first = self.threads().into_iter().find(|thread| thread.process_number == number);
            let only = (number == 1 && self.threads().is_empty()).then_some(1);
            first
                .map(|thread| number_of(thread.hart))
                .or(only)
                .ok_or_else(|| Error::not_found("inferior", number, []))
        };
        let thread = number.map(first_of).transpose()?;
        self.choose_thread(thread)
    }

    /// With no numbers it takes every thread, the latest first.
    pub(super) fn in_threads(
        &mut self,
        numbers: &[u32],
        command: &Command,
        control: &Control,
    ) -> Result<Report, Error> {
        let mut harts = self.harts()?;
        harts.reverse();
        if !numbers.is_empty() {
            harts = numbers.iter().map(|number| HartId(number.wrapping_sub(1))).collect();
        }
        let replies = self.in_each(&harts, |session, _| session.execute(command, control))?;
        harts.into_iter().zip(replies).try_fold(Report::default(), |report, (hart, reply)| {
            Ok(report
                .line(format!("thread {}:", number_of(hart)))
                .lines(reply?.to_string().lines()))
        })
    }

    pub(super) fn list_threads(&mut self) -> Result<Listing, Error> {
        if self.modes.current() == Mode::Remote {
            return self.list_target_harts();
        }
        let (harts, shown, known) = (self.harts()?, self.shown_hart(), self.threads());
        let threads = self.in_each(&harts, |session, hart| {
            let (thread, position) = (known.iter().find(|it| it.hart == hart), session.position());
            let is_asleep = session.modes.concrete.concrete().platform().is_asleep(hart);
            let task = |it: &ThreadInfo| Task {
                pid: it.process_id,
                tid: it.thread_id,
                name: it.name.clone(),
            };
            ThreadRow {
                id: number_of(hart),
                current: hart == shown,
                task: thread.map(task),
                pc: position.pc,
                function: position.function,
                file: position.file,
                line: position.line,
                waits_for: match is_asleep {
                    true => Some("an interrupt".to_owned()),
                    false => thread.and_then(|thread| thread.waits_for.clone()),
                },
            }
        })?;
        Ok(Listing::Threads { threads })
    }

    /// `history races`. The session is left at the moment at which it was.
    pub(super) fn list_races(&mut self, control: &Control) -> Result<Reply, Error> {
        let (now, shown) = (self.modes.active().tick(), self.modes.active().viewpoint().hart);
        races::finish_run(&mut self.look(), control)?;
        self.travel(&Control::default()).1.learn_of_new_code();
        let history = races::list(&mut self.look(), control);
        self.modes.active().seek(now, &Control::default())?;
        self.modes.active().show(shown);
        self.travel(&Control::default()).1.learn_of_new_code();
        let history = history?;
        self.kept.moments = history.rows.clone().into();
        Ok(Reply::History(history))
    }

    pub(super) fn list_inferiors(&mut self) -> Result<Listing, Error> {
        self.harts()?;
        let (mut threads, shown, first) =
            (self.threads(), self.shown_hart(), &self.subject.program.name);
        let present =
            threads.iter().find(|thread| thread.hart == shown).map(|thread| thread.process_number);
        threads.sort_by_key(|thread| thread.process_number);
        threads.dedup_by_key(|thread| thread.process_number);
        let row = |thread: ThreadInfo| InferiorRow {
            id: thread.process_number,
            current: Some(thread.process_number) == present,
            pid: Some(thread.process_id),
            executable: thread.program.unwrap_or(first.clone()),
        };
        let only = InferiorRow { id: 1, current: true, pid: None, executable: first.clone() };
        let only = threads.is_empty().then_some(only);
        Ok(Listing::Inferiors { inferiors: threads.into_iter().map(row).chain(only).collect() })
    }

    /// A target's history is of one hart, so choosing another starts a new segment.
    fn choose_target_hart(&mut self, number: Option<u32>) -> Result<Reply, Error> {
        let (pcs, followed) = self.target()?.follower.harts().map_err(Error::part)?;
        match number.map(|number| (number as usize).wrapping_sub(1)) {
            Some(position) if position >= pcs.len() => {
                Err(Error::not_found("thread", position.wrapping_add(1), []))
            }
            Some(position) if position != followed => self.move_target(|session| {
                session.target()?.follower.select_hart(position).map_err(Error::part)?;
                Ok(format!("thread {} is followed now", position + 1))
            }),
            _ => self.arrived(),
        }
    }

    fn list_target_harts(&mut self) -> Result<Listing, Error> {
        let (pcs, followed) = self.target()?.follower.harts().map_err(Error::part)?;
        let row = |(position, pc): (usize, Option<u64>)| TargetThreadRow {
            id: position as u32 + 1,
            current: position == followed,
            at: pc.map(|pc| self.code.named_address(pc)),
            place: pc.and_then(|pc| self.code.place_at(pc)).map(|place| place.to_string()),
        };
        Ok(Listing::TargetThreads { threads: pcs.into_iter().enumerate().map(row).collect() })
    }
}
