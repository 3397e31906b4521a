//! `origin $rtl.PATH`.

use super::Rtl;
use super::signals::path_in;
use crate::travel::{Cut, Moved, Travel};
use strata_protocol::{Error, Report, StopReason};
use strata_rtl::{Link, Part};

impl Rtl {
    /// Ends in the cycle, and at the line, that made the bit.
    pub fn find_origin(&mut self, text: &str, travel: &mut Travel) -> Moved {
        let (design, control) = (self.design().clone(), travel.control);
        let netlist = &design.netlist;
        let path = path_in(text).ok_or_else(|| {
            Error::refused("`origin` takes one signal, such as `$rtl.pc` or `$rtl.pc[3]`")
        })?;
        let part = netlist.part(path).map_err(Error::part)?;
        if netlist.words_in(part).is_some() {
            return Err(Error::refused(format!(
                "`{path}` is a memory; name a word, as in `$rtl.{path}[0]`"
            ))
            .into());
        }
        self.follow(&mut travel.look(), control)?;
        let bit = part.bit.unwrap_or_else(|| self.telling_bit(path, part));
        let origin = self
            .history
            .origin(part, bit, control)
            .map_err(|_| Cut::Stopped(StopReason::Interrupted))?;

        let cells = |link: &Link| {
            let (place, line) = link
                .place
                .map(|place| (netlist.spell(place), netlist.line(place).trim().to_owned()))
                .unzip();
            [
                link.cycle.to_string(),
                link.tick.to_string(),
                link.target.clone(),
                place.unwrap_or_default(),
                line.unwrap_or_default(),
            ]
        };
        let which = if part.bit.is_none() && netlist.width_of(part) > 1 {
            format!("[{bit}]")
        } else {
            String::new()
        };
        let mut report = Report::titled(format!(
            "origin of $rtl.{path}{which}, which is {}:",
            u8::from(origin.value)
        ));
        if !origin.links.is_empty() {
            report = report
                .table(["Cycle", "Tick", "Bit", "Where", "What"], origin.links.iter().map(cells));
        }
        travel.cursor.notes.extend(report.line(origin.ending).to_lines());
        let Some(last) = origin.links.last() else { return Ok(()) };
        self.focus = last.place.map(|place| (last.cycle, place));
        self.go_to_cycle(last.cycle, travel)
    }

    /// The lowest bit that is known to be wrong, or else the lowest that is set.
    fn telling_bit(&self, path: &str, part: Part) -> u32 {
        let mismatches =
            self.wrong.iter().filter(|wrong| wrong.0 == self.cycle()).flat_map(|wrong| &wrong.1);
        let wrong =
            mismatches.filter(|it| it.signal.as_deref() == Some(path)).find_map(|it| it.wrong_bits);
        let set = || self.history.core().values().of(part).trailing_zeros().unwrap_or(0) as u32;
        wrong.map_or_else(set, u64::trailing_zeros)
    }
}
