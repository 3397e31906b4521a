//! `origin`: back to the instruction that produced a value, and on through every copy of it.
//!
//! Each link is one backward search for the last write to a register or to memory. The writer's
//! summary then says whether it copied the value from somewhere, which is the next thing to look
//! for, or computed it, which ends the chain. If that instruction was itself written at run time,
//! the chain goes on to the store that emitted it.

mod home;
mod lanes;
mod pipes;
mod writer;

use crate::travel::{Moved, Travel};
use strata_history::Change;
use strata_isa::Slot;
use strata_machine::{PAGE_SIZE, Tick, Watch, WatchKind, in_window};
use strata_protocol::view::OriginRow;
use strata_protocol::{Error, Mode, Report};
use writer::Source;

/// A value that is copied round a loop can have a chain as long as the run.
const MOST_LINKS: usize = 200;
/// How much of a call stack is searched for source, and shown of a generator's.
const MOST_FRAMES: usize = 16;

/// Where a value is.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Holder {
    /// A copy may move its neighbours with it, so only these bytes are followed.
    Register {
        slot: Slot,
        offset: u64,
        length: u64,
    },
    Memory {
        address: u64,
        length: u64,
    },
}

/// The last chain that was found, the latest link first.
#[derive(Default)]
pub(crate) struct Chain {
    links: Vec<Link>,
}

struct Link {
    tick: Tick,
    /// The function and the line.
    place: String,
    instruction: String,
    effect: String,
}

impl Holder {
    fn watch(self, kind: WatchKind) -> Option<Watch> {
        if let Self::Memory { address, length } = self {
            Some(Watch { address, length, kind })
        } else {
            None
        }
    }

    fn is_set_by(self, change: &Change) -> bool {
        match (self, *change) {
            (Self::Register { slot: own, .. }, Change::Register(slot, _)) => own == slot,
            (_, Change::Memory(address, value)) => self
                .watch(WatchKind::Write)
                .and_then(|watch| watch.overlap(address, (value.width() / 8).into()))
                .is_some(),
            _ => false,
        }
    }
}

impl Travel<'_> {
    pub(crate) fn find_origin(&mut self, chain: &mut Chain, text: &str) -> Moved {
        let holder = self.go_to_holder(text)?;
        chain.links.clear();
        let ending = match holder {
            // The pc is not a value that was stored. What is asked for is the code that it points to.
            Holder::Register { slot, .. }
                if slot == self.code.model.pc() && self.is_generated() =>
            {
                None
            }
            _ => self.follow_copies(chain, holder)?,
        };
        // A board's code is mostly of images with no symbols, or patched by itself as it starts.
        let wants_emitter = !self.code.is_board || chain.links.is_empty();
        let backtrace = if ending.is_none() && wants_emitter && self.is_generated() {
            self.go_to_emitter(chain)?
        } else {
            Vec::new()
        };
        let cells = |link: &Link| {
            [
                link.tick.to_string(),
                link.place.clone(),
                link.instruction.clone(),
                link.effect.clone(),
            ]
        };
        let mut report = Report::titled(format!("origin of {text}:"));
        if !chain.links.is_empty() {
            report = report.table(
                ["Tick", "Where", "Instruction", "What it did"],
                chain.links.iter().map(cells),
            );
        }
        self.cursor.notes.extend(report.lines(ending).lines(backtrace).to_lines());
        Ok(())
    }

    /// Adds a link for each write on the way back. Says why it ended, unless the last link does.
    fn follow_copies(&mut self, chain: &mut Chain, mut holder: Holder) -> Moved<Option<String>> {
        let (mut trail, mut may_skip) = (Vec::new(), self.modes.witness.is_none());
        loop {
            let (name, began) = (self.holder_name(holder), self.modes.active().tick());
            let set = self.modes.active().last_change(&|change| holder.is_set_by(change));
            let place = self.pinned(holder);
            if !self.go_to_writer(place, set.unwrap_or_default())? {
                self.seek(set.unwrap_or(began))?;
                return Ok(Some(set.map_or(
                    format!("{name} has had this value since the start of history"),
                    |tick| format!("{name} was given this value by `set` at tick {tick}"),
                )));
            }
            let source = self.source_of(place);
            if matches!(source, Source::Kept) {
                continue;
            }
            self.add_link(chain, &name, &source);
            let from = match source {
                Source::Copy(from) => from,
                Source::Outside if let Some(from) = self.go_through_pipe(holder)? => {
                    if let Some(link) = chain.links.last_mut() {
                        link.effect = format!("read {name} from a pipe");
                    }
                    let thread = self.modes.active().viewpoint().hart.0 + 1;
                    let effect = format!(
                        "wrote {} to that pipe, in thread {thread}",
                        self.holder_name(from)
                    );
                    self.push_link(chain, effect);
                    from
                }
                _ => return Ok(None),
            };
            if chain.links.len() >= MOST_LINKS {
                let name = self.holder_name(from);
                return Ok(Some(format!(
                    "the chain goes on; `origin` of {name} follows it further"
                )));
            }
            trail.push(std::mem::replace(&mut holder, from));
            // Twice in a row, the register went to memory and came back.
            if let [.., first, Holder::Memory { .. }, second, Holder::Memory { .. }] = trail[..]
                && let Holder::Register { slot, .. } = holder
                && [first, second] == [holder; 2]
                && may_skip
            {
                may_skip = self.skip_earlier_saves(slot)?;
                if let Some(link) = chain.links.last_mut().filter(|_| may_skip) {
                    link.effect += "; earlier calls that saved and restored it are left out";
                }
            }
        }
    }

    /// Goes to the next older link, or from the oldest round to the newest.
    pub(crate) fn next_origin(&mut self, chain: &mut Chain) -> Moved {
        let (now, links) = (self.modes.active().tick(), &chain.links);
        let index = links.iter().position(|link| link.tick < now).unwrap_or(0);
        let link = links
            .get(index)
            .ok_or_else(|| Error::refused("there is no chain to walk; `origin EXPR` finds one"))?;
        self.cursor.notes.push(format!("link {} of {}: {}", index + 1, links.len(), link.effect));
        self.seek(link.tick)
    }

    /// On a board, memory is followed at its physical address: its writer may have had other page tables.
    fn pinned(&mut self, holder: Holder) -> Holder {
        let Holder::Memory { address, length } = holder else { return holder };
        let is_in_one_page = address % PAGE_SIZE + length <= PAGE_SIZE;
        let pinned = self.physically(address).filter(|_| is_in_one_page);
        Holder::Memory { address: pinned.unwrap_or(address), length }
    }

    /// The address in the window on physical memory.
    fn physically(&self, address: u64) -> Option<u64> {
        (self.code.is_board && self.modes.current() == Mode::Concrete).then_some(())?;
        in_window(self.modes.concrete.concrete().physical(address)?)
    }

    fn holder_name(&self, holder: Holder) -> String {
        match holder {
            _ if let Some(lane) = holder.lane(&self.code.model) => {
                format!("${}", self.code.model.lane_name(lane))
            }
            Holder::Register { slot, .. } => format!("${}", self.code.model.slot_info(slot).name),
            Holder::Memory { address, .. } => format!("[{}]", self.code.address(address)),
        }
    }

    fn holder_value(&mut self, holder: Holder) -> Option<String> {
        let machine = self.modes.active().machine();
        let value = match holder {
            Holder::Register { slot, .. } => machine.register(slot),
            Holder::Memory { address, length } => machine.load(address, length.min(8) as u32),
        };
        let (bits, lane) = (value.ok()?.term(), holder.lane(&self.code.model));
        Some(strata_subject::hex(lane.map_or(bits, |lane| lane.within(bits))))
    }

    fn add_link(&mut self, chain: &mut Chain, name: &str, source: &Source) {
        let effect = match *source {
            Source::Copy(from) => {
                let value = self.holder_value(from).unwrap_or_else(|| "a value".to_owned());
                format!("copied {value} from {} to {name}", self.holder_name(from))
            }
            Source::Computed { ref value, ref operands } if operands.is_empty() => {
                format!("computed {name} = {value}")
            }
            Source::Computed { ref value, ref operands } => {
                format!("computed {name} = {value} from {}", operands.join(", "))
            }
            Source::Kept => format!("left {name} as it was"),
            Source::Outside => {
                format!("brought {name} in from outside: a system call, a trap or a device")
            }
        };
        self.push_link(chain, effect);
    }

    fn push_link(&mut self, chain: &mut Chain, effect: String) {
        let (tick, pc) = (self.modes.active().tick(), self.modes.active().pc());
        let place = self.whereabouts().unwrap_or_else(|| format!("{pc:#x}"));
        let instruction = self
            .look()
            .instruction_at(pc)
            .map(|instruction| self.look().instruction_text(instruction))
            .unwrap_or_default();
        chain.links.push(Link { tick, place, instruction, effect });
    }

    /// The function and its line. Code with no source, such as `memcpy`, is placed by its caller.
    fn whereabouts(&mut self) -> Option<String> {
        let frames = self.look().frames(MOST_FRAMES);
        let name = |level: usize| {
            let frame = frames.get(level)?;
            Some(self.code.function_of(frame).unwrap_or_else(|| format!("{:#x}", frame.pc)))
        };
        let placed = |(level, frame)| Some((level, self.code.place_of(frame, level)?));
        match frames.iter().enumerate().find_map(placed) {
            Some((0, place)) => Some(format!("{} at {place}", name(0)?)),
            Some((level, place)) => {
                Some(format!("{} under {} at {place}", name(level - 1)?, name(level)?))
            }
            None => name(0),
        }
    }

    /// Whether the next instruction is not one that a file put there.
    fn is_generated(&mut self) -> bool {
        let pc = self.modes.active().pc();
        let Some(instruction) = self.look().instruction_at(pc) else { return false };
        let mut loaded = [0; 4];
        let is_loaded = self
            .code
            .image_at(pc)
            .is_some_and(|image| image.read(pc, &mut loaded[..instruction.length as usize]));
        !is_loaded || u32::from_le_bytes(loaded) != instruction.word
    }

    /// Goes to the store that put the next instruction in memory, through any copy from a buffer to
    /// its final place. Gives the backtrace there.
    fn go_to_emitter(&mut self, chain: &mut Chain) -> Moved<Vec<String>> {
        let (began, pc) = (self.modes.active().tick(), self.modes.active().pc());
        let Some(instruction) = self.look().instruction_at(pc) else { return Ok(Vec::new()) };
        let (text, mut holder) = (
            self.look().instruction_text(instruction),
            Holder::Memory { address: pc, length: instruction.length },
        );
        if !self.go_to_writer(holder, Tick(0))? {
            self.seek(began)?;
            return Ok(Vec::new());
        }
        self.push_link(chain, format!("emitted `{text}` at {}", self.code.address(pc)));
        // A copy by code that has no source, such as `memcpy`, says nothing of what was meant.
        let mut stored = self.modes.active().tick();
        while self.code.place_at(self.modes.active().pc()).is_none()
            && chain.links.len() < MOST_LINKS
        {
            let Source::Copy(from) = self.source_of(holder) else { break };
            if !self.go_to_writer(from, Tick(0))? {
                break;
            }
            holder = from;
            if let Holder::Memory { address, .. } = holder {
                stored = self.modes.active().tick();
                self.push_link(chain, format!("first wrote it at {}", self.code.address(address)));
            }
        }
        self.seek(stored)?;
        self.cursor.frame = 0;
        let frames = self.look().frame_rows(MOST_FRAMES);
        let lines = frames.iter().enumerate().map(|(level, row)| row.numbered(level));
        Ok(std::iter::once("the generator's backtrace:".to_owned()).chain(lines).collect())
    }
}

impl Chain {
    pub fn rows(&self, now: Tick) -> Vec<OriginRow> {
        let row = |link: &Link| OriginRow {
            tick: link.tick.0,
            text: format!("{}: {}", link.place, link.effect),
            current: link.tick == now,
        };
        self.links.iter().map(row).collect()
    }
}
