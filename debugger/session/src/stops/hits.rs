//! What a hit does: it is counted, and then stops the move, or prints, or is passed over.

use super::events::Caught;
use super::guard::Explained;
use super::placement::{Placement, Purpose};
use super::{Kind, Stops};
use crate::look::Look;
use strata_protocol::{Direction, StopReason};
use strata_subject::CodeMap;

/// The functions that a dynamic loader and a JIT call once they have added or removed code.
const LOADER_HOOK: &str = "_dl_debug_state";
const JIT_HOOK: &str = "__jit_debug_register_code";

impl Stops {
    /// Gives the reason to stop, if the hits at the present moment amount to one. `has_arrived` is
    /// whether the move ends here in any case.
    pub fn react(
        &mut self,
        hits: Vec<Explained>,
        direction: Direction,
        has_arrived: bool,
        look: &mut Look,
    ) -> Option<StopReason> {
        let mut stop = None;
        for Explained { id, reason, warning, unentered, is_signal } in hits {
            if is_signal {
                self.signals.announced = Some(look.modes.active().tick());
            }
            if let Some(index) = self.points.iter().position(|point| Some(point.id) == id) {
                let printf = match &self.points[index].kind {
                    Kind::Code(Placement { purpose: Purpose::Print(printf), .. }) => {
                        Some(printf.clone())
                    }
                    _ => None,
                };
                if matches!(reason, StopReason::WatchpointEnded { .. }) {
                    self.points.remove(index);
                    if has_arrived || stop.is_some() {
                        look.cursor.notes.push(reason.to_string());
                        continue;
                    }
                } else if !self.count_hit(index) {
                    continue;
                } else if let Some(printf) = printf {
                    if direction == Direction::Forward {
                        let text = look.printf_in_frame(&printf, unentered);
                        look.cursor
                            .voice
                            .say(&text.unwrap_or_else(|error| format!("dprintf: {error}\n")));
                    }
                    continue;
                }
            }
            look.cursor.notes.extend(warning);
            if stop.is_none() {
                (stop, look.cursor.unentered) = (Some(reason), unentered);
            }
        }
        stop
    }

    /// Notes a hit of the point at this position in the list. Says whether it counts, or is ignored.
    pub(super) fn count_hit(&mut self, index: usize) -> bool {
        let point = &mut self.points[index];
        point.hits += 1;
        if point.ignored > 0 {
            point.ignored -= 1;
            return false;
        }
        self.due_commands.extend(Some(point.commands.clone()).filter(|it| !it.is_empty()));
        if point.temporary {
            self.points.remove(index);
        }
        true
    }

    /// The places at which a run must pause to learn of new code, if any point depends on that.
    pub fn loading_hooks(&self, code: &CodeMap) -> Vec<u64> {
        let depends = |kind: &Kind| match kind {
            Kind::Code(placement) => placement.follows_libraries,
            kind => matches!(kind, Kind::Event { caught: Caught::Loads(_), .. }),
        };
        if !self.enabled().any(|point| depends(&point.kind)) {
            return Vec::new();
        }
        let hooks = code.images().iter().flat_map(|image| {
            [LOADER_HOOK, JIT_HOOK].into_iter().filter_map(|name| image.symbols.address_of(name))
        });
        // A loader that names no hook has at least mapped the libraries when it starts the program.
        hooks.chain(code.program().interpreter.as_ref().map(|_| code.program().entry)).collect()
    }

    /// Places again the breakpoints that are in libraries. Gives what is wrong with any condition.
    pub fn follow_libraries(&mut self, code: &CodeMap) -> Vec<String> {
        let mut warnings = Vec::new();
        for point in self.points.iter_mut().filter(|point| point.program == self.program) {
            let Kind::Code(placement @ Placement { follows_libraries: true, .. }) = &mut point.kind
            else {
                continue;
            };
            let addresses = code.resolve(&placement.location, None).unwrap_or_default();
            let condition = point.condition.as_ref().map(|(_, expression)| expression);
            if addresses != placement.addresses()
                && let Err(error) = placement.place(&addresses, condition, code)
            {
                warnings
                    .push(format!("breakpoint {} stops whatever its condition: {error}", point.id));
                placement.place(&addresses, None, code).ok();
            }
        }
        warnings
    }

    /// The hits of `catch load`, for libraries that have just come.
    pub fn loads(&self, paths: &[String]) -> Vec<Explained> {
        let hit = |point: &super::Point| {
            let Kind::Event { caught: Caught::Loads(pattern), .. } = &point.kind else {
                return None;
            };
            let matching: Vec<_> =
                paths.iter().filter(|it| pattern.is_match(it)).cloned().collect();
            let description = format!("loaded {}", matching.join(", "));
            let reason = StopReason::Catchpoint { id: point.id, description };
            (!matching.is_empty()).then(|| Explained::new(Some(point.id), reason))
        };
        self.enabled().filter_map(hit).collect()
    }
}
