//! Telling two finished runs apart, in words for each side.

use super::{End, Event, Replayer, Run, Word};
use crate::product::library::{is_computation, is_output};
use itertools::Itertools;
use strata_program::format_scalar;
use strata_term::Term;

/// The runs differ, but a real caller might not see them do so.
pub struct Doubtful;

impl Word {
    /// A word may be a number that only looks like a pointer, so only this is sure.
    fn differs_from(&self, other: &Self) -> bool {
        let may_be_one_thing = match (&self.pointee, &other.pointee) {
            (Some(own), Some(to)) if self.is_pointer => return own != to,
            (Some(own), Some(other)) => own == other,
            _ => self.is_own && other.is_own,
        };
        self.bits != other.bits && !may_be_one_thing
    }
}

impl std::fmt::Display for Word {
    fn fmt(&self, out: &mut std::fmt::Formatter) -> std::fmt::Result {
        match &self.pointee {
            Some(pointee) => write!(out, "{:#x} ({pointee})", self.bits),
            None => write!(out, "{:#x}", self.bits),
        }
    }
}

impl Event {
    fn differs_from(&self, other: &Self) -> bool {
        match (self, other) {
            (
                Self::Call { name: a, arguments: x, .. },
                Self::Call { name: b, arguments: y, .. },
            ) => a != b || x.iter().zip(y).any(|(x, y)| x.differs_from(y)),
            (Self::Fence(a), Self::Fence(b)) => a != b,
            _ => true,
        }
    }

    fn describe(&self) -> String {
        match self {
            Self::Call { name, arguments, .. } => {
                format!("calls {name}({})", arguments.iter().join(", "))
            }
            Self::Fence(what) => format!("orders memory with {what}"),
        }
    }
}

impl Replayer<'_> {
    pub(super) fn contrast(&self, runs: &[Run; 2]) -> Result<Option<[String; 2]>, Doubtful> {
        if let Some(outcomes) = events_differ(runs) {
            let called =
                |side: usize| self.sides.map(|own| &own.lifted[side].findings.outside_calls);
            let may_be_rewritten = |(event, _): &(Event, _)| match event {
                Event::Call { name, .. } => {
                    is_computation(name) || is_output(name) && called(0) != called(1)
                }
                Event::Fence(_) => false,
            };
            let is_doubtful = runs.iter().flat_map(|run| &run.events).any(may_be_rewritten);
            return if is_doubtful { Err(Doubtful) } else { Ok(Some(outcomes)) };
        }
        Ok(match runs.each_ref().map(|run| &run.end) {
            [End::Cut, _] | [_, End::Cut] => return Err(Doubtful),
            [End::Stopped(_), End::Stopped(_)] => None,
            [End::Returned, End::Returned] => self
                .results_differ()
                .or_else(|| self.registers_differ())
                .or_else(|| self.memory_differs(runs)),
            ends => Some(ends.map(End::describe)),
        })
    }

    fn results_differ(&self) -> Option<[String; 2]> {
        let results = [self.result(0)?, self.result(1)?];
        let is_declared = self.pair.images[0].layout.signature.declared;
        if self.pair.returns_pointer() || !is_declared {
            let [a, b] =
                [0, 1].map(|side| self.word(side, results[side].as_u64().unwrap_or_default()));
            if let (Some(x), Some(y), true) = (&a.pointee, &b.pointee, is_declared) {
                return (x != y).then(|| [x, y].map(|pointee| format!("returns {pointee}")));
            }
            a.differs_from(&b).then_some(())?;
        }
        (results[0] != results[1])
            .then(|| [0, 1].map(|side| self.describe_result(side, results[side])))
    }

    fn describe_result(&self, side: usize, value: Term) -> String {
        let (ty, bits) = (
            &self.pair.images[side].layout.signature.result,
            value.as_constant().unwrap_or_default(),
        );
        if value.width() > 64 || !ty.is_scalar() {
            format!("returns {bits:#x}")
        } else if super::extended(value, ty) != value {
            format!("returns {bits:#x}, which is not an {ty} extended as the psABI says")
        } else {
            format!("returns {} ({bits:#x})", format_scalar(ty, bits as u64))
        }
    }

    fn registers_differ(&self) -> Option<[String; 2]> {
        let model = self.pair.model();
        let harts = self.callers.each_ref().map(|caller| caller.machine.hart());
        let saved = self
            .pair
            .saved_registers()
            .map(|info| (&*info.name, harts.map(|hart| hart.get(info.slot))));
        // Each side has a global pointer of its own.
        let own = self
            .pair
            .images
            .each_ref()
            .map(|image| [image.layout.global_pointer, image.layout.thread_pointer]);
        let saved = saved
            .filter(|(_, [a, b])| !(0..2).any(|index| [own[0][index], own[1][index]] == [*a, *b]));
        let rounding = model.csr("frm").and_then(|csr| {
            let [a, b] = harts.map(|hart| model.read_csr(hart, csr.number).ok()?.as_u64());
            Some(("frm, the rounding mode", [a?, b?]))
        });
        let (name, values) = saved.chain(rounding).find(|(_, [a, b])| a != b)?;
        Some(values.map(|value| format!("leaves {value:#x} in {name}")))
    }

    fn memory_differs(&self, runs: &[Run; 2]) -> Option<[String; 2]> {
        let differs = |side: usize, address: u64| {
            let (mut addresses, mut name) = ([address; 2], format!("the byte at {address:#x}"));
            if self.pair.images[side].contains(address) {
                let object =
                    self.pair.images[side].object_at(address).filter(|own| own.has_symbol)?;
                let (offset, other) = (
                    address - object.bytes.start,
                    self.pair.images[1 - side].counterpart(&object)?,
                );
                addresses[1 - side] =
                    Some(other.bytes.start + offset).filter(|at| other.bytes.contains(at))?;
                name = format!("byte {offset} of `{}`", object.name);
            }
            let [a, b] = [0, 1].map(|side| {
                self.callers[side].machine.memory().peek_value(addresses[side], 1).ok()
            });
            (a? != b? && self.word_at(0, addresses[0]).differs_from(&self.word_at(1, addresses[1])))
                .then(|| {
                    [a, b].map(|byte| format!("leaves {:#x} in {name}", byte.unwrap_or_default()))
                })
        };
        (0..2)
            .find_map(|side| runs[side].changed.keys().find_map(|&address| differs(side, address)))
    }
}

impl End {
    fn describe(&self) -> String {
        match self {
            Self::Returned => "returns".to_owned(),
            Self::Cut => "goes on".to_owned(),
            Self::Stopped(how) => how.clone(),
        }
    }
}

fn events_differ(runs: &[Run; 2]) -> Option<[String; 2]> {
    (0..runs[0].events.len().max(runs[1].events.len())).find_map(|index| {
        let events = runs.each_ref().map(|run| run.events.get(index));
        let mut told = [0, 1].map(|side| {
            events[side].map_or_else(|| runs[side].end.describe(), |own| own.0.describe())
        });
        if index > 0 {
            told = told.map(|own| {
                format!(
                    "after {} in common, {own}",
                    crate::text::counted(index, "call or fence", "calls or fences")
                )
            });
        }
        let [Some((a, before_a)), Some((b, before_b))] = events else { return Some(told) };
        if a.differs_from(b) {
            return Some(told);
        }
        let differs = |address: &&u64| match (before_a.get(address), before_b.get(address)) {
            (Some(x), Some(y)) => x.differs_from(y),
            (x, y) => !x.or(y).is_some_and(|word| word.is_own),
        };
        let address = before_a.keys().chain(before_b.keys()).find(differs)?;
        Some([(&told[0], before_a), (&told[1], before_b)].map(|(told, before)| {
            match before.get(address) {
                Some(word) => format!("{told}, with {word} in the word that has byte {address:#x}"),
                None => format!("{told}, with byte {address:#x} unchanged"),
            }
        }))
    })
}
