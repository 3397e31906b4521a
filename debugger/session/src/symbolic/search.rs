//! Moving among paths, and out of them into a concrete run.

use crate::travel::{Cut, Moved, Travel};
use strata_history::{Change, Execution};
use strata_machine::{Breakpoint, Machine, Stop, Tick, Triggers};
use strata_protocol::command::Location;
use strata_protocol::{Error, Report, StopReason};
use strata_smt::Solution;
use strata_symbolic::{Edit, MOST_PATHS, Reached, SymbolicMachine};
use strata_term::Term;

impl Travel<'_> {
    pub(crate) fn select_path(&mut self, number: usize) -> Moved {
        if !self.modes.paths()?.select(number) {
            return Err(Error::not_found("path", number, []).into());
        }
        self.cursor.leave_instruction();
        Ok(())
    }

    pub(crate) fn back_to_fork(&mut self) -> Moved {
        let machine = self.modes.paths()?;
        let now = machine.moment().tick;
        let fork = machine.forks().rfind(|&fork| fork < now);
        self.seek(fork.ok_or_else(|| Error::refused("this path has not forked before this tick"))?)
    }

    /// Runs every path, and those that fork from it, to its end or a breakpoint.
    pub(crate) fn explore(&mut self) -> Result<Report, Error> {
        let breakpoints =
            self.stops.addresses().map(|(address, _)| Breakpoint::at(address)).collect();
        let triggers = Triggers { breakpoints, ..Triggers::default() };
        self.cursor.leave_instruction();
        let machine = self.modes.paths()?;
        let (current, mut done, mut cut) = (machine.current(), 0, None);
        while cut.is_none() && machine.select(done) {
            self.control.report("exploring paths", done as u64, Some(machine.paths().len() as u64));
            let is_there =
                done != current && triggers.breakpoints.contains(&Breakpoint::at(machine.pc()));
            match if is_there {
                Ok(Stop::Limit)
            } else {
                machine.run(Tick::MAX, &triggers, self.control)
            } {
                Ok(Stop::Cancelled) => cut = Some("interrupted".to_owned()),
                Err(error) => cut = Some(error.to_string()),
                Ok(_) => done += 1,
            }
        }
        machine.select(current);
        let paths = machine.paths().len();
        self.look().symbolic()?.paths_told = paths;
        let cut = cut
            .or((paths >= MOST_PATHS).then(|| format!("no more than {MOST_PATHS} paths are kept")));
        let title = match &cut {
            None => format!("followed all {paths} paths; `paths` lists them"),
            Some(reason) => format!("followed {done} paths, and there are more: {reason}"),
        };
        Ok(Report {
            failed: cut.is_some(),
            ..Report::titled(title).field("paths", done.to_string())
        })
    }

    pub(crate) fn reach(&mut self, location: &Location) -> Moved {
        let goals = self.look().locate(location)?;
        self.cursor.leave_instruction();
        let machine = self.modes.paths()?;
        let reason = match machine.reach(&goals, self.control)? {
            Reached::Yes => {
                let input = input_lines(machine, machine.path().witness());
                self.cursor.notes.extend(input);
                return Ok(());
            }
            Reached::Never => "no input gets there from this point of this path".to_owned(),
            Reached::Undecided(_) if self.control.is_cancelled() => {
                return Err(Cut::Stopped(StopReason::Interrupted));
            }
            Reached::Undecided(reason) => {
                format!("no input was found that gets there, and there may be one: {reason}")
            }
        };
        Err(Error::refused(reason).into())
    }

    /// Leaves the symbolic mode for the concrete run in which these changes are made.
    pub(crate) fn run_with(&mut self, edits: &[(Tick, Edit)], until: Tick) -> Moved {
        self.modes.symbolic = None;
        self.modes.concrete.tap.forget();
        for (tick, edit) in edits {
            self.seek(*tick)?;
            let timeline = &mut self.modes.concrete;
            let remark = match *edit {
                Edit::Register(slot, value) if timeline.hart().term(slot) != value => {
                    timeline.change(Change::Register(slot, value.into()))?
                }
                Edit::Memory(address, value)
                    if timeline.machine().load(address, value.width() / 8)?.term() != value =>
                {
                    timeline.change(Change::Memory(address, value.into()))?
                }
                Edit::Input(ref bytes) => timeline.give_input(
                    bytes.iter().filter_map(|byte| Some(byte.as_u64()? as u8)).collect(),
                )?,
                _ => None,
            };
            self.cursor.notes.extend(remark);
        }
        self.seek(until)
    }

    /// Picks an input that takes the present path, and runs it up to the present tick.
    pub(crate) fn concretize(&mut self) -> Moved {
        let machine = self.modes.paths()?;
        let (input, pc, now) = (machine.path().witness(), machine.pc(), machine.moment().tick);
        let edits = machine.edits_for(input);
        self.cursor.notes.extend(input_lines(machine, input));
        self.run_with(&edits, now)?;
        if self.modes.active().pc() != pc {
            let strayed = "warning: the run has left the path, because of a system call, an interrupt or another hart";
            self.cursor.notes.push(strayed.to_owned());
        }
        Ok(())
    }
}

/// One `name = value` for each symbol, and a C string for each buffer.
fn input_lines(machine: &SymbolicMachine, input: &Solution) -> Vec<String> {
    let line = |(name, symbols): &(String, Vec<Term>)| match symbols[..] {
        [symbol] if symbol.to_string() == *name => {
            let (bits, reading) = (input.value(symbol), input.evaluate(symbol).to_string());
            let hex = format!("{bits:#x}");
            let adds_nothing = bits < 10 || reading == hex;
            if adds_nothing {
                format!("{name} = {hex}")
            } else {
                format!("{name} = {hex} ({reading})")
            }
        }
        _ => format!(
            "{name} = \"{}\"",
            symbols.iter().map(|&byte| input.value(byte) as u8).collect::<Vec<_>>().escape_ascii()
        ),
    };
    machine.symbols().iter().map(line).collect()
}
