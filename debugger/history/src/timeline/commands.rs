//! Bookmarks, branches and the budget, as the user sees them.

use super::{BranchId, Timeline};
use crate::Execution;
use strata_machine::{HartId, HostAccess, Machine, Tick};
use strata_protocol::reply::fact::CheckpointFigures;
use strata_protocol::reply::listing::{BookmarkRow, BranchRow};
use strata_protocol::view::{MarkKind, TimelineMark, TimelineView};
use strata_protocol::{Confirmation, Error, Fact, Listing, Reply};

/// How much of the program's output a view holds.
const CONSOLE_BYTES: usize = 16 << 10;

#[derive(Clone, Copy, Debug)]
pub struct Bookmark {
    pub branch: BranchId,
    pub tick: Tick,
}

impl Timeline {
    /// Names the present moment, and gives the name.
    pub fn add_bookmark(&mut self, name: Option<&str>) -> String {
        let unused = || {
            (1..).map(|number| format!("b{number}")).find(|name| !self.bookmarks.contains_key(name))
        };
        let name = name.map(str::to_owned).or_else(unused).unwrap_or_default();
        self.bookmarks
            .insert(name.clone(), Bookmark { branch: self.present, tick: self.machine.tick() });
        name
    }

    pub fn bookmark(&self, name: &str) -> Result<Bookmark, Error> {
        let missing =
            || Error::not_found("bookmark", name, self.bookmarks.keys().map(String::as_str));
        self.bookmarks.get(name).copied().ok_or_else(missing)
    }

    pub fn delete_bookmark(&mut self, name: &str) -> Result<Reply, Error> {
        self.bookmark(name)?;
        self.bookmarks.remove(name);
        Ok(Confirmation::BookmarkDeleted { bookmark: name.to_owned() }.into())
    }

    /// Where `branch N` lands: the present tick, or the nearest that the branch has of its own.
    pub fn landing_on(&self, number: u32) -> Result<Bookmark, Error> {
        let branch = self
            .branches
            .get(number as usize)
            .ok_or_else(|| Error::not_found("branch", number, []))?;
        let first = branch.fork.map_or(self.start(), |(_, tick)| tick);
        Ok(Bookmark {
            branch: BranchId(number),
            tick: self.machine.tick().max(first).min(branch.end),
        })
    }

    /// From here on standard input holds just these bytes. Gives a remark if a branch began.
    pub fn give_input(&mut self, bytes: Vec<u8>) -> Result<Option<String>, Error> {
        let pc = self.machine.model().pc();
        let remark =
            self.change(crate::Change::Register(pc, self.machine.hart().term(pc).into()))?;
        self.machine.journal_mut().give_input(bytes);
        Ok(remark)
    }

    /// Shows another hart, until the next move. `None` if there is none such.
    pub fn look_at(&mut self, hart: HartId) -> Option<()> {
        self.machine.look_at(hart)
    }

    /// The latest tick at which a hart ran that is not the one to run now. It comes back to the present.
    pub fn last_tick_of(
        &mut self,
        hart: HartId,
        control: &strata_base::Control,
    ) -> Result<Option<Tick>, Error> {
        let (now, mut found) = (self.machine.tick(), None);
        let (mut top, mut exists) = (now, self.machine.state().hart_of(hart).is_some());
        while exists && found.is_none() && top > self.start() && !control.is_cancelled() {
            let bottom = self.checkpoint_before(top);
            self.seek(bottom, control)?;
            exists = self.machine.state().hart_of(hart).is_some();
            self.tap.take_turn_end(hart);
            self.advance(top, &Default::default(), control)?;
            (found, top) = (self.tap.take_turn_end(hart), bottom);
        }
        self.seek(now, &Default::default())?;
        Ok(found.filter(|_| !control.is_cancelled()).map(|end| Tick(end.0.saturating_sub(1))))
    }

    /// Whether there is any hart but the first.
    pub fn has_threads(&self) -> bool {
        self.machine.state().harts().iter().any(|(hart, _)| hart.0 != 0)
    }

    pub fn set_budget(&mut self, bytes: u64) {
        self.budget = bytes;
        self.prune();
    }

    pub fn allow_branch_writes(&mut self, allowed: bool) -> Result<(), Error> {
        if self.branch_access == HostAccess::Sealed {
            return Err(Error::refused("a recording never reaches the host, on a branch or not"));
        }
        self.branch_access = if allowed { HostAccess::Full } else { HostAccess::ReadOnly };
        self.branches[1..]
            .iter_mut()
            .for_each(|branch| branch.journal.set_access(self.branch_access));
        if self.present != BranchId::ORIGINAL {
            self.machine.journal_mut().set_access(self.branch_access);
        }
        Ok(())
    }

    pub fn list_bookmarks(&self) -> Listing {
        let row = |(name, at): (&String, &Bookmark)| BookmarkRow {
            name: name.clone(),
            tick: at.tick.0,
            branch: at.branch.0,
        };
        let mut bookmarks: Vec<_> = self.bookmarks.iter().map(row).collect();
        bookmarks.sort_by_key(|row| (row.branch, row.tick));
        Listing::Bookmarks { bookmarks }
    }

    pub fn list_branches(&self) -> Listing {
        let rows = (0..).zip(&self.branches).map(|(id, branch)| BranchRow {
            id,
            fork: branch.fork.map(|(parent, tick)| (parent.0, tick.0)),
            end: branch.end.0,
            current: id == self.present.0,
        });
        Listing::Branches { branches: rows.collect() }
    }

    pub fn describe_checkpoints(&self) -> Fact {
        let memory = self.machine.state();
        Fact::Checkpoints(CheckpointFigures {
            checkpoints: self.checkpoints.len() as u64,
            spacing: self.checkpoints.grid(self.longest()),
            held: memory.history_bytes(),
            journal: self.machine.journal().bytes(),
            budget: self.budget,
            guest: memory.resident_bytes(),
        })
    }

    pub(super) fn view(&self) -> TimelineView {
        let branch = self.branch();
        let mark = |tick: Tick, kind, label| TimelineMark { tick: tick.0, kind, label };
        let lies_on_this_branch =
            |id, tick| self.lineage().any(|(ancestor, owned)| ancestor == id && tick < owned.end);
        let bookmarks =
            self.bookmarks.iter().filter(|(_, at)| lies_on_this_branch(at.branch, at.tick));
        let forks =
            (0..).zip(&self.branches).filter_map(|(number, other)| Some((number, other.fork?)));
        let forks = forks.filter(|&(number, (parent, tick))| {
            number == self.present.0 || lies_on_this_branch(parent, tick)
        });
        let traps = branch.events.traps.iter();
        let mut marks: Vec<_> = bookmarks
            .map(|(name, at)| mark(at.tick, MarkKind::Bookmark, name.clone()))
            .chain(forks.map(|(number, (_, tick))| {
                mark(tick, MarkKind::Branch, format!("branch {number}"))
            }))
            .chain(traps.map(|(tick, trap)| {
                mark(*tick, MarkKind::Trap, format!("trap with cause {:#x}", trap.cause))
            }))
            .collect();
        marks.sort_by_key(|mark| mark.tick);
        let depth = branch.events.depth.iter().map(|(tick, depth)| (tick.0, *depth)).collect();
        let turns = branch.events.turns.iter().map(|(tick, hart)| (tick.0, hart.0 + 1)).collect();
        TimelineView { end: branch.end.0, finished: branch.finished, depth, marks, turns }
    }

    pub(super) fn console(&self) -> String {
        let written = self.branch().events.output(Tick(0), self.machine.tick());
        let backwards = written.rev().flat_map(|output| output.bytes.iter().rev().copied());
        let mut bytes: Vec<_> = backwards.take(CONSOLE_BYTES).collect();
        bytes.reverse();
        String::from_utf8_lossy(&bytes).into_owned()
    }
}
