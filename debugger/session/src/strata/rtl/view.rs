//! A cycle as it is shown: the assignments that fire, and a waveform around it.

use super::Rtl;
use super::signals::path_in;
use crate::look::Look;
use itertools::Itertools;
use strata_protocol::view::{
    FrameRow, HardwareView, Language, SailView, SourceView, Variable, Wave,
};
use strata_protocol::{Report, View};
use strata_rtl::{Firing, spell};
use strata_subject::lines_of;

/// How many cycles a waveform has before the present one, and after it.
const CYCLES_AROUND: (u64, u64) = (96, 32);
/// How many changes a move's reply names.
const CHANGES_SHOWN: usize = 6;

fn changes(firing: &&Firing) -> bool {
    firing.old != firing.new
}

impl Rtl {
    /// Such as `cycle 6: r2 <= 1, pc <= 2`, under the instruction.
    pub(super) fn describe_cycle(&mut self, look: &mut Look) -> String {
        let instruction = look.next_instruction_text();
        if !self.keeps_up(look) {
            return format!("{instruction}\nthe core has not run this far; `when` has it catch up");
        }
        let (state, firings) = (self.history.state(), self.history.core().firings());
        let remark = match state.retired == look.modes.active().tick().0 {
            true if state.retires => "  (retires)".to_owned(),
            true => String::new(),
            false => format!("  (the core retires nothing after tick {})", state.retired),
        };
        let all = firings.iter().filter(changes).collect_vec();
        let shown = all
            .iter()
            .take(CHANGES_SHOWN)
            .map(|it| format!("{} <= {}", it.target, spell(&it.new)))
            .join(", ");
        let edge = match all.len() {
            0 => "nothing changes".to_owned(),
            1..=CHANGES_SHOWN => shown,
            count => format!("{shown} and {} more; `trace` lists them", count - CHANGES_SHOWN),
        };
        format!("{instruction}{remark}\n{edge}")
    }

    /// `trace`: the assignments that change something at the next edge.
    pub fn trace(&self) -> Report {
        let (netlist, firings) = (&self.design().netlist, self.history.core().firings());
        let rows = firings
            .iter()
            .filter(changes)
            .flat_map(|it| it.places.iter().map(move |&place| (it, place)));
        let rows = rows.sorted_by_key(|row| (row.1.file, row.1.start)).map(|(it, place)| {
            [
                it.target.clone(),
                spell(&it.old),
                spell(&it.new),
                netlist.spell(place),
                netlist.line(place).trim().to_owned(),
            ]
        });
        Report::titled(format!("at the end of cycle {}:", self.cycle()))
            .table(["Register", "Now", "Next", "Where", "What"], rows)
    }

    /// `info variables PART`: the signals whose paths contain it.
    pub fn list_signals(&self, part: &str) -> Report {
        let (netlist, mut values) = (&self.design().netlist, self.history.core().values());
        let rows = netlist.signals.iter().filter(|it| it.0.contains(part)).map(|(path, signal)| {
            let sort = netlist.node(signal.node).sort;
            let value =
                if sort.is_array() { String::new() } else { spell(&values.of_node(signal.node)) };
            [
                format!("$rtl.{path}"),
                sort.to_string(),
                value,
                signal.place.map(|it| netlist.spell(it)).unwrap_or_default(),
            ]
        });
        Report::default().table(["Signal", "Is", "Value", "Where"], rows)
    }

    pub(super) fn inside(&mut self) -> SailView {
        let firings = self.history.core().firings();
        let local = |it: &Firing| {
            Variable::new(
                format!("$rtl.{}", it.target),
                format!("{}, next {}", spell(&it.old), spell(&it.new)),
            )
        };
        let frame = FrameRow {
            function: self.design().name().into(),
            selected: true,
            ..FrameRow::default()
        };
        SailView {
            source: self.source(&firings, &[]),
            stack: vec![frame],
            locals: firings.iter().filter(changes).map(local).collect(),
        }
    }

    /// It is at the line that `origin` found, or else at a change, by choice of a signal that is `wanted`.
    fn source(&mut self, firings: &[Firing], wanted: &[String]) -> SourceView {
        let design = self.design().clone();
        let node_of = |path: &str| {
            design.netlist.part(path).ok().map(|part| design.netlist.unaliased(part.node))
        };
        let of_wanted = |path: &String| {
            firings.iter().filter(changes).find(|it| node_of(&it.target) == node_of(path))
        };
        let firing = wanted
            .iter()
            .rev()
            .find_map(of_wanted)
            .or(firings.iter().find(changes))
            .or(firings.first());
        let current = self.focus().or(firing.map(|it| it.places[0]));
        let file = current.map_or(0, |place| place.file);
        let Some(source) = design.netlist.sources.get(file) else { return SourceView::default() };
        let here = |places: &[strata_rtl::Span]| {
            places.iter().filter(|it| it.file == file).map(|it| it.start.0).collect_vec()
        };
        let note = |it: &Firing| {
            format!("{} ← {}", it.target.rsplit('.').next().unwrap_or_default(), spell(&it.new))
        };
        let notes = firings
            .iter()
            .filter(changes)
            .flat_map(|it| here(&it.places).into_iter().map(move |line| (line, note(it))));
        SourceView {
            file: source.name().to_owned(),
            language: Language::Verilog,
            lines: self.texts.entry(file).or_insert_with(|| lines_of(source)).clone(),
            current: current.map(|place| place.start.0),
            related: firings
                .iter()
                .flat_map(|it| [here(&it.places), here(&it.path)].concat())
                .sorted()
                .dedup()
                .collect(),
            notes: notes.collect(),
            ..SourceView::default()
        }
    }

    /// The waveform has the signals of the binding, then those that are watched or displayed.
    pub(super) fn hardware_view(&mut self, view: &View) -> HardwareView {
        let design = self.design().clone();
        let chosen = view
            .breakpoints
            .iter()
            .map(|row| &row.what)
            .chain(view.watches.iter().map(|it| &it.name));
        let wrong =
            self.wrong.iter().flat_map(|wrong| &wrong.1).filter_map(|it| it.signal.as_deref());
        let paths = design
            .main_signals()
            .into_iter()
            .chain(wrong)
            .chain(chosen.filter_map(|text| path_in(text)));
        let is_word = |path: &&str| {
            design.netlist.part(path).is_ok_and(|part| design.netlist.words_in(part).is_none())
        };
        let paths = paths.filter(is_word).unique().map(str::to_owned).collect_vec();
        let parts = paths.iter().flat_map(|path| design.netlist.part(path)).collect_vec();
        let wave = |(path, &part): (&String, _)| Wave {
            name: path.clone(),
            is_bit: design.netlist.width_of(part) == 1,
            values: Vec::new(),
        };
        let mut waves = paths.iter().zip(&parts).map(wave).collect_vec();

        // The future is shown only as far as it has been run, since it may need a device's answer.
        let (cycle, first_cycle) = (self.cycle(), self.cycle().saturating_sub(CYCLES_AROUND.0));
        let last = (cycle + CYCLES_AROUND.1).min(self.history.end());
        self.history.review(first_cycle..=last, |core| {
            let mut values = core.values();
            waves
                .iter_mut()
                .zip(&parts)
                .for_each(|(wave, &part)| wave.values.push(format!("{:x}", values.of(part))));
        });
        let firings = self.history.core().firings();
        HardwareView { source: self.source(&firings, &paths), cycle, first_cycle, waves }
    }
}
