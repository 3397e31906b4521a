//! `symbolize`, `assume`, `paths` and the other commands on symbols and paths.

use super::Symbolic;
use crate::command::{Location, Reasoning};
use crate::modes::Change;
use crate::motion::{Cut, Moved};
use crate::view::PathRow;
use crate::{Error, Reply, Report, Session, StopReason};
use strata_algebraic::DEFAULT_TIMEOUT;
use strata_base::Control;
use strata_machine::{Breakpoint, Machine, Stop, Tick, Triggers};
use strata_program::Type;
use strata_property::{Expression, Place};
use strata_smt::Solution;
use strata_symbolic::{Edit, MOST_PATHS, PathSummary, Reached, SymbolicMachine};
use strata_term::Term;

const LARGEST_BUFFER: u64 = 1 << 16;
const DEFAULT_INPUT_BYTES: u64 = 64;
/// A view holds the paths nearest the present one.
const VIEWED_PATHS: usize = 200;
/// A longer condition is shown by its end.
const SHOWN_CONDITIONS: usize = 24;

impl Session {
    pub(crate) fn reason(
        &mut self,
        command: &Reasoning,
        control: &Control,
    ) -> Result<Reply, Error> {
        let timed = control.with_timeout(self.subject.options.timeout.unwrap_or(DEFAULT_TIMEOUT));
        Ok(match command {
            Reasoning::Symbolize { place, name, bytes } => {
                self.off_target(|session| session.symbolize(place, name.as_deref(), *bytes))?
            }
            Reasoning::Assume(condition) => self.assume(condition, &timed)?,
            Reasoning::Paths => self.list_paths()?.into(),
            Reasoning::Path(number) => self.travel(|session| session.select_path(*number))?.into(),
            Reasoning::Fork => self.travel(|session| session.back_to_fork(control))?.into(),
            Reasoning::Explore => self.explore(&timed)?.into(),
            Reasoning::Reach(location) => {
                self.travel(|session| session.reach(location, &timed))?.into()
            }
            Reasoning::Concretize => self.concretize(control)?,
            Reasoning::Prove { ensures, requires } => {
                self.prove(ensures, requires.as_deref(), control)?
            }
            Reasoning::Counterexample => self.open_counterexample(control)?,
            Reasoning::Fold => self.fold(control)?.into(),
        })
    }

    fn paths_machine(&mut self) -> Result<&mut SymbolicMachine, Error> {
        let none = || Error::refused("there are no symbols yet; `symbolize $a0 x` makes one");
        self.modes.symbolic.as_mut().map(|symbolic| &mut symbolic.machine).ok_or_else(none)
    }

    fn symbolize(
        &mut self,
        place: &str,
        name: Option<&str>,
        bytes: Option<u64>,
    ) -> Result<Reply, Error> {
        let own: String =
            place.chars().filter(|&c| c.is_ascii_alphanumeric() || c == '_').collect();
        let name = name.unwrap_or(if own.starts_with(|c: char| !c.is_ascii_digit()) {
            &own
        } else {
            "symbol"
        });
        if self.modes.active().symbol(name).is_some() {
            return Err(Error::refused(format!(
                "there is a symbol `{name}` already; give this one another name"
            )));
        } else if bytes.is_some_and(|bytes| !(1..=LARGEST_BUFFER).contains(&bytes)) {
            return Err(Error::refused(format!(
                "a buffer of symbols has from 1 to {LARGEST_BUFFER} bytes"
            )));
        }
        if place.eq_ignore_ascii_case("stdin") {
            let count = bytes.unwrap_or(DEFAULT_INPUT_BYTES);
            let machine = &mut self.symbolic()?.machine;
            let symbols = machine.declare(name, &vec![Term::zero(8); count as usize], true);
            machine.edit(Edit::Input(symbols))?;
            return Ok(Reply::message(format!(
                "standard input is {name}[0] to {name}[{}], and then ends",
                count - 1
            )));
        }
        let target = self.evaluate(place)?;
        if bytes.is_some() || !target.ty.is_scalar() {
            let address = match target.place {
                Place::Memory { address, .. } if !matches!(target.ty, Type::Pointer { .. }) => {
                    address.as_u64()
                }
                _ => None,
            };
            let address = address.map_or_else(|| self.address_of(place), Ok)?;
            return self.symbolize_buffer(address, name, bytes.unwrap_or(target.ty.size()));
        }
        let old = target.bits(&mut self.scope()?).map_err(Error::refused)?;
        let old = match self.change_of(place, &target, old)? {
            Change::Register(slot, _) => {
                old.truncate(old.width().min(self.atlas.model.slot_info(slot).width))
            }
            _ => old,
        };
        let symbol = self.symbolic()?.machine.declare(name, &[old], false)[0];
        self.make_change(self.change_of(place, &target, symbol)?)?;
        Ok(Reply::message(format!("{place} = {name}")))
    }

    fn symbolize_buffer(&mut self, address: u64, name: &str, size: u64) -> Result<Reply, Error> {
        if !(1..=LARGEST_BUFFER).contains(&size) {
            return Err(Error::refused(format!(
                "say how many bytes, from 1 to {LARGEST_BUFFER}: `symbolize PLACE {name} BYTES`"
            )));
        }
        let machine = self.modes.active().machine();
        let old = (0..size).map(|offset| Ok(machine.load(address.wrapping_add(offset), 1)?.term()));
        let old = old.collect::<Result<Vec<_>, Error>>()?;
        let machine = &mut self.symbolic()?.machine;
        for (offset, symbol) in (0..).zip(machine.declare(name, &old, true)) {
            machine.edit(Edit::Memory(address.wrapping_add(offset), symbol))?;
        }
        self.cursor.leave_instruction();
        Ok(Reply::message(format!(
            "the bytes at {} are {name}[0] to {name}[{}]",
            self.atlas.address(address),
            size - 1
        )))
    }

    fn assume(&mut self, text: &str, control: &Control) -> Result<Reply, Error> {
        self.paths_machine()?;
        let condition = Expression::parse("the condition", text)?.truth(&mut self.scope()?)?;
        if !self.paths_machine()?.assume(condition, control)? {
            return Err(Error::refused(format!(
                "no input on this path has `{text}`; `fork` goes back to where it could"
            )));
        }
        self.cursor.leave_instruction();
        Ok(Reply::message(format!("assuming {condition}")))
    }

    /// Each path's number and depth in the tree of forks, in preorder.
    fn path_order(machine: &SymbolicMachine) -> Vec<(usize, usize)> {
        let mut children = vec![Vec::new(); machine.paths().len()];
        for (number, path) in machine.paths().enumerate() {
            path.parent.into_iter().for_each(|parent| children[parent].push(number));
        }
        let (mut order, mut open) = (Vec::new(), vec![(0, 0)]);
        while let Some((number, depth)) = open.pop() {
            order.push((number, depth));
            open.extend(children[number].iter().map(|&child| (child, depth + 1)));
        }
        order
    }

    fn rows_of(&self, machine: &SymbolicMachine, order: &[(usize, usize)]) -> Vec<PathRow> {
        let paths: Vec<_> = machine.paths().collect();
        let row = |&(id, depth): &(usize, usize)| {
            let condition = &paths[id].path.condition;
            let hidden = condition.len().saturating_sub(SHOWN_CONDITIONS);
            let earlier =
                if hidden > 0 { format!("({hidden} earlier) && ") } else { String::new() };
            let condition = earlier + &strata_algebraic::conjunction(&condition[hidden..]);
            PathRow {
                id,
                depth,
                condition,
                state: self.state_of(&paths[id]),
                current: id == machine.current(),
            }
        };
        order.iter().map(row).collect()
    }

    fn state_of(&self, &PathSummary { path, end, .. }: &PathSummary) -> String {
        let register = |name: &str| {
            self.atlas.model.slot(name).map_or(Term::word(0), |slot| path.hart.term(slot))
        };
        let place =
            || self.atlas.describe(path.pc()).unwrap_or_else(|| format!("{:#x}", path.pc()));
        match (self.call.as_ref().filter(|call| call.return_address == path.pc()), end) {
            (Some(call), _) => call
                .result(register)
                .map_or("returned".to_owned(), |result| format!("returned {result}")),
            (None, Some(end)) => format!("{end} at {}", place()),
            (None, None) => format!("at {}", place()),
        }
    }

    pub(super) fn path_rows(&self) -> Vec<PathRow> {
        let Some(Symbolic { machine, .. }) = &self.modes.symbolic else { return Vec::new() };
        let order = Self::path_order(machine);
        let here = order.iter().position(|row| row.0 == machine.current()).unwrap_or(0);
        let first = here.saturating_sub(VIEWED_PATHS / 2);
        self.rows_of(machine, &order[first..order.len().min(first + VIEWED_PATHS)])
    }

    fn list_paths(&mut self) -> Result<Report, Error> {
        self.paths_machine()?;
        let rows = self.modes.symbolic.iter().flat_map(|symbolic| {
            self.rows_of(&symbolic.machine, &Self::path_order(&symbolic.machine))
        });
        let cells = |row: PathRow| {
            [
                format!("{} {}", if row.current { '*' } else { ' ' }, row.id),
                row.state,
                row.condition,
            ]
        };
        Ok(Report::default().table(["Path", "State", "Condition"], rows.map(cells)))
    }

    fn select_path(&mut self, number: usize) -> Moved {
        if !self.paths_machine()?.select(number) {
            return Err(Error::not_found("path", number, []).into());
        }
        self.cursor.leave_instruction();
        Ok(())
    }

    fn back_to_fork(&mut self, control: &Control) -> Moved {
        let machine = self.paths_machine()?;
        let now = machine.moment().tick;
        let fork = machine.forks().rfind(|&fork| fork < now);
        self.seek(
            fork.ok_or_else(|| Error::refused("this path has not forked before this tick"))?,
            control,
        )
    }

    /// Runs every path, and those that fork from it, to its end or a breakpoint.
    fn explore(&mut self, control: &Control) -> Result<Report, Error> {
        let breakpoints =
            self.stops.addresses().map(|(address, _)| Breakpoint::at(address)).collect();
        let triggers = Triggers { breakpoints, ..Triggers::default() };
        self.cursor.leave_instruction();
        let machine = self.paths_machine()?;
        let (current, mut done, mut cut) = (machine.current(), 0, None);
        while cut.is_none() && machine.select(done) {
            control.report("exploring paths", done as u64, Some(machine.paths().len() as u64));
            let is_there =
                done != current && triggers.breakpoints.contains(&Breakpoint::at(machine.pc()));
            match if is_there {
                Ok(Stop::Limit)
            } else {
                machine.run(Tick::MAX, &triggers, control)
            } {
                Ok(Stop::Cancelled) => cut = Some("interrupted".to_owned()),
                Err(error) => cut = Some(error.to_string()),
                Ok(_) => done += 1,
            }
        }
        machine.select(current);
        let paths = machine.paths().len();
        self.symbolic()?.paths_told = paths;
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

    fn reach(&mut self, location: &Location, control: &Control) -> Moved {
        let goals = self.locate(location)?;
        self.cursor.leave_instruction();
        let machine = self.paths_machine()?;
        let reason = match machine.reach(&goals, control)? {
            Reached::Yes => {
                let input = input_lines(machine, machine.path().witness());
                self.cursor.notes.extend(input);
                return Ok(());
            }
            Reached::Never => "no input gets there from this point of this path".to_owned(),
            Reached::Undecided(_) if control.is_cancelled() => {
                return Err(Cut::Stopped(StopReason::Interrupted));
            }
            Reached::Undecided(reason) => {
                format!("no input was found that gets there, and there may be one: {reason}")
            }
        };
        Err(Error::refused(reason).into())
    }

    pub(crate) fn concretize(&mut self, control: &Control) -> Result<Reply, Error> {
        let machine = self.paths_machine()?;
        let (input, pc, now) = (machine.path().witness(), machine.pc(), machine.moment().tick);
        let (edits, lines) = (machine.edits_for(input), input_lines(machine, input));
        let stop = self.travel(|session| {
            session.cursor.notes.extend(lines);
            session.run_with(&edits, now, control)?;
            let strayed =
                "warning: the run has left the path, because a system call answered differently";
            session
                .cursor
                .notes
                .extend((session.modes.active().pc() != pc).then(|| strayed.to_owned()));
            Ok(())
        })?;
        Ok(stop.into())
    }
}

/// One `name = value` for each symbol, and a C string for each buffer.
fn input_lines(machine: &SymbolicMachine, input: &Solution) -> Vec<String> {
    let line = |(name, symbols): &(String, Vec<Term>)| match symbols[..] {
        [symbol] if symbol.to_string() == *name => {
            match (input.value(symbol), input.evaluate(symbol).to_string()) {
                (bits, reading) if bits < 10 || reading.starts_with("0x") => {
                    format!("{name} = {bits:#x}")
                }
                (bits, reading) => format!("{name} = {bits:#x} ({reading})"),
            }
        }
        _ => format!(
            "{name} = \"{}\"",
            symbols.iter().map(|&byte| input.value(byte) as u8).collect::<Vec<_>>().escape_ascii()
        ),
    };
    machine.symbols().iter().map(line).collect()
}
