//! Decides which panes there are room for, and where.

use ratatui::layout::{Constraint, Layout, Rect};
use strata_protocol::view::Language;
use strata_protocol::{Mode, View};

use super::arrangement::{Arrangement, TABS};
use super::pane::Pane;

/// Below this nothing useful can be drawn. From 80 by 24 everything is.
pub const SMALLEST: (u16, u16) = (50, 14);
/// Lines of C are long, so below this many columns one stratum gives up its place for a tab.
const ROOM_FOR_THREE_STRATA: u16 = 100;
/// From this many columns the registers have a pane of their own, and from the next the variables.
const ROOM_FOR_REGISTERS: u16 = 110;
const ROOM_FOR_VARIABLES: u16 = 170;
/// From this size the registers have a column from top to bottom.
const ROOM_FOR_SIDEBAR: (u16, u16) = (160, 36);
const REGISTERS_WIDTH: u16 = 32;

#[derive(Default)]
pub struct Plan {
    pub header: Rect,
    /// Each with its title row, in the order that Tab visits them.
    pub panes: Vec<(Pane, Rect)>,
    /// The panes that share one place, where `view` is now.
    pub tabs: Vec<Pane>,
    pub view: Option<Pane>,
    /// Everything between the header and the command line.
    pub body: Rect,
    pub timeline: Rect,
    pub line: Rect,
    pub keys: Rect,
}

impl Plan {
    pub fn new(
        area: Rect,
        view: &View,
        wanted: Pane,
        zoomed: Option<Pane>,
        arrangement: &Arrangement,
    ) -> Self {
        use Constraint::{Fill, Length};
        let [header, body, line, keys] =
            Layout::vertical([Length(1), Fill(1), Length(1), Length(1)]).areas(area);
        let is_shown = |pane: &Pane| !arrangement.hidden.contains(pane);
        let share = |pane, usual: u16| Fill(arrangement.width(pane, 10 * usual));
        let registers = Length(arrangement.width(Pane::Registers, REGISTERS_WIDTH));
        let has_sidebar = area.width >= ROOM_FOR_SIDEBAR.0
            && area.height >= ROOM_FOR_SIDEBAR.1
            && is_shown(&Pane::Registers);
        let [main, sidebar] = match has_sidebar {
            true => Layout::horizontal([Fill(1), registers]).spacing(1).areas(body),
            false => [body, Rect::ZERO],
        };
        let timeline_rows = if area.height >= 30 { 3 } else { 2 };
        let strata = upper_panes(view, area.width).into_iter().filter(|(pane, _)| is_shown(pane));
        let strata: Vec<_> = strata.map(|(pane, usual)| (pane, share(pane, usual))).collect();
        let [above, below] = arrangement.rows();
        let above = if strata.is_empty() { Length(0) } else { Fill(above) };
        let [upper, timeline, lower] =
            Layout::vertical([above, Length(timeline_rows), Fill(below)]).areas(main);

        let mut panes = side_by_side(upper, &strata);
        let has_room =
            [(Pane::Variables, ROOM_FOR_VARIABLES), (Pane::Registers, ROOM_FOR_REGISTERS)];
        let pinned =
            has_room.into_iter().filter(|&(_, room)| area.width >= room).map(|(pane, _)| pane);
        let pinned: Vec<_> = pinned.filter(is_shown).collect();
        let is_placed =
            |pane: &Pane| pinned.contains(pane) || panes.iter().any(|(placed, _)| placed == pane);
        let tabs: Vec<_> = Pane::VIEWS
            .into_iter()
            .filter(|pane| pane.exists_in(view) && !is_placed(pane))
            .collect();
        let shown = if tabs.contains(&wanted) { wanted } else { tabs[0] };

        let mut below = vec![(Pane::Commands, share(Pane::Commands, 5)), (shown, share(TABS, 4))];
        for pane in pinned {
            match pane {
                Pane::Registers if has_sidebar => {}
                Pane::Registers => below.push((pane, registers)),
                _ => below.push((pane, share(pane, 3))),
            }
        }
        panes.extend(side_by_side(lower, &below));
        panes.extend(has_sidebar.then_some((Pane::Registers, sidebar)));

        let plan = Self { header, panes, tabs, view: Some(shown), body, timeline, line, keys };
        match zoomed.filter(|&pane| plan.area_of(pane).is_some()) {
            Some(pane) => Self { panes: vec![(pane, body)], timeline: Rect::ZERO, ..plan },
            None => plan,
        }
    }

    pub fn area_of(&self, pane: Pane) -> Option<Rect> {
        self.panes.iter().find(|(placed, _)| *placed == pane).map(|&(_, area)| area)
    }
}

/// The strata, of which the one that steps is wider. Harts and core ML take the place of the others.
fn upper_panes(view: &View, width: u16) -> Vec<(Pane, u16)> {
    let shows_c = view.source.as_ref().is_some_and(|source| source.language != Language::Tril);
    let stepping = Pane::of(view.position.stratum);
    let panes = if !view.harts.is_empty() {
        vec![Pane::Harts, stepping]
    } else if stepping == Pane::Verilog && width < ROOM_FOR_THREE_STRATA {
        vec![Pane::Verilog, Pane::Waves]
    } else if stepping == Pane::Verilog {
        vec![Pane::Machine, Pane::Verilog, Pane::Waves]
    } else if view.position.mode == Mode::Algebraic && view.core_ml.is_some() {
        vec![stepping, Pane::CoreMl]
    } else if shows_c && width < ROOM_FOR_THREE_STRATA {
        let other = if stepping == Pane::Sail { Pane::Sail } else { Pane::Source };
        let strata = [Pane::Source, Pane::Machine, Pane::Sail].into_iter();
        strata.filter(|&pane| pane == Pane::Machine || pane == other).collect()
    } else {
        vec![Pane::Source, Pane::Machine, Pane::Sail]
    };
    let share = |pane| match pane {
        Pane::Harts | Pane::CoreMl | Pane::Verilog => 11,
        Pane::Waves => 9,
        Pane::Machine => 5 + u16::from(pane == stepping),
        Pane::Source if !shows_c => 5 + u16::from(pane == stepping),
        _ => 5 + 3 * u16::from(pane == stepping),
    };
    let panes = panes.into_iter().filter(|pane| pane.exists_in(view));
    panes.map(|pane| (pane, share(pane))).collect()
}

/// Leaves a column between neighbours, for a rule.
fn side_by_side(area: Rect, panes: &[(Pane, Constraint)]) -> Vec<(Pane, Rect)> {
    let areas = Layout::horizontal(panes.iter().map(|&(_, width)| width)).spacing(1).split(area);
    panes.iter().map(|&(pane, _)| pane).zip(areas.iter().copied()).collect()
}
