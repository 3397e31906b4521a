//! What keys, the mouse and pastes do.

use crossterm::event::{
    Event, KeyCode, KeyEvent, KeyEventKind, MouseButton, MouseEvent, MouseEventKind,
};
use ratatui::layout::Position;
use strata_protocol::command::holder;

use super::app::{App, Focus, Wish};
use super::arrangement::{Arrangement, TABS};
use super::bars;
use super::keys::{self, Action, Scope};
use super::pane::{Pane, Row};
use super::serial;
use super::timeline::Scale;

const WHEEL_ROWS: isize = 3;

impl App {
    pub fn handle(&mut self, event: Event) {
        match event {
            Event::Key(key) if key.kind != KeyEventKind::Release => self.press(key),
            Event::Mouse(mouse) => self.point(mouse),
            Event::Paste(text) if self.is_at_console => self.type_at_console(text.as_bytes()),
            Event::Paste(text) => self.paste(&text),
            _ => {}
        }
    }

    pub fn scopes(&self) -> Vec<Scope> {
        let mut scopes = match self.focus {
            Focus::Line if self.line.is_empty() => vec![Scope::EmptyLine, Scope::Line],
            Focus::Line => vec![Scope::Line],
            Focus::Pane(_) => vec![Scope::Pane, Scope::Away],
            Focus::Timeline => vec![Scope::Timeline, Scope::Away],
        };
        scopes.extend((self.page.is_some() && self.line.is_empty()).then_some(Scope::Page));
        scopes.push(Scope::Anywhere);
        scopes
    }

    fn press(&mut self, key: KeyEvent) {
        match keys::action(key, &self.scopes()) {
            Some(Action::Console) => self.toggle_console(),
            _ if self.is_at_console => self.type_at_console(&serial::bytes_of(key)),
            Some(action) => self.act(action),
            // A letter that means nothing to a pane begins a command.
            None if self.focus == Focus::Line || matches!(key.code, KeyCode::Char(_)) => {
                self.focus_on(Focus::Line);
                self.line.edit(key);
            }
            None => {}
        }
    }

    fn type_at_console(&self, bytes: &[u8]) {
        self.link.keyboard.iter().for_each(|keyboard| keyboard.type_in(bytes));
    }

    /// Runs each whole line, and leaves the rest to be finished.
    fn paste(&mut self, text: &str) {
        self.focus_on(Focus::Line);
        for piece in text.split_inclusive(['\r', '\n']) {
            self.line.insert(piece.trim_end_matches(['\r', '\n']));
            if piece.ends_with(['\r', '\n']) {
                let line = self.line.accept();
                if !line.trim().is_empty() {
                    self.submit(&line);
                }
            }
        }
    }

    fn act(&mut self, action: Action) {
        match action {
            Action::Command("quit") => self.wish = Some(Wish::Quit),
            Action::Command(text) => self.submit(text),
            Action::Submit => {
                let line = self.line.accept();
                if let Some(text) = line.strip_prefix('/') {
                    return self.search(text);
                }
                self.search.from = None;
                if matches!(line.parse(), Ok(strata_protocol::Command::Quit)) && self.has_run_long()
                {
                    self.interrupt();
                }
                self.submit(&line);
            }
            Action::Complete => self.complete(),
            Action::Focus(by) => self.move_focus(by),
            Action::Back if self.page.is_some() => self.page = None,
            Action::Back if self.is_zoomed => self.is_zoomed = false,
            Action::Back if self.focus == Focus::Line => drop(self.line.clear()),
            Action::Back | Action::Type => self.focus_on(Focus::Line),
            Action::View(by) => {
                let next = neighbour(&self.plan.tabs, self.plan.view, by);
                next.into_iter().for_each(|pane| self.show_tab(pane));
            }
            Action::Zoom => self.is_zoomed = !self.is_zoomed,
            Action::Rows(by) => self.move_rows(by),
            Action::Pages(by) => {
                let shown = self.drawn.iter().filter(|(pane, _)| *pane == self.scrolled_pane());
                let rows: Vec<_> = shown.map(|(_, drawn)| drawn.row).collect();
                let span = rows.last().zip(rows.first()).map_or(1, |(last, first)| last - first);
                self.move_rows(by * span.max(1) as isize);
            }
            Action::Activate => self.run_row(|row| row.enter),
            Action::Toggle => self.run_row(|row| row.toggle),
            Action::Fold => self.fold(self.chosen_row()),
            Action::Begin(text) => {
                if let Focus::Pane(pane) = self.focus {
                    self.search.from = Some((pane, self.window(pane).chosen));
                }
                self.focus_on(Focus::Line);
                self.line.clear();
                self.line.insert(text);
            }
            Action::Match(by) => self.find_match(by),
            Action::Widen(_) | Action::Heighten(_) | Action::Hide | Action::ResetLayout => {
                self.rearrange(action)
            }
            Action::Columns(by) => self.scrub(self.scale().neighbour(self.now(), by)),
            Action::Mark(by) => {
                let (now, timeline) = (self.now(), &self.view.timeline);
                let mut ticks = timeline.marks.iter().map(|mark| mark.tick);
                self.scrub(match by {
                    ..0 => ticks.rfind(|&tick| tick < now).unwrap_or(0),
                    _ => ticks.find(|&tick| tick > now).unwrap_or(timeline.end),
                });
            }
            Action::Help => self.open_page("Help", bars::help(true)),
            Action::Interrupt if self.running.is_some() => self.interrupt(),
            Action::Interrupt if self.line.is_empty() && self.page.is_none() => {
                self.transcript.remark("Nothing is running. Ctrl-D or `quit` leaves.");
            }
            Action::Interrupt => {
                self.page = None;
                self.line.clear();
            }
            Action::Console => self.toggle_console(),
            Action::Repaint => self.wish = Some(Wish::Repaint),
            Action::Suspend => self.wish = Some(Wish::Suspend),
        }
    }

    fn rearrange(&mut self, action: Action) {
        let Focus::Pane(pane) = self.focus else { return };
        let is_tab = self.plan.view == Some(pane);
        let is_above = self.plan.area_of(pane).is_some_and(|area| area.y < self.plan.timeline.y);
        let arrangement = &mut self.arrangement;
        match action {
            Action::Widen(steps) => arrangement.widen(if is_tab { TABS } else { pane }, steps),
            Action::Heighten(steps) => arrangement.heighten(if is_above { steps } else { -steps }),
            Action::Hide if is_tab => _ = arrangement.hidden.remove(&pane),
            Action::Hide => _ = arrangement.hidden.insert(pane),
            _ => *arrangement = Arrangement::default(),
        }
        self.arrangement.save();
    }

    fn fold(&mut self, row: Option<Row>) {
        let Some(path) = row.and_then(|row| row.fold) else { return };
        if !self.wanted.unfolded.remove(&path) {
            self.wanted.unfolded.insert(path);
        }
        self.refresh();
    }

    /// Only the session knows an expression's members, so those are completed when it has answered.
    fn complete(&mut self) {
        match holder(self.line.halves().0)
            .filter(|_| self.line.offer.is_none() && self.running.is_none())
        {
            Some(holder) => {
                self.wanted.members_of = Some(holder.to_owned());
                self.refresh();
            }
            None => self.line.complete(&self.view.vocabulary),
        }
    }

    /// The tick that the timeline points at.
    pub fn now(&self) -> u64 {
        self.aim.unwrap_or(self.view.position.tick)
    }

    fn scale(&self) -> Scale {
        Scale::new(&self.view.timeline, self.plan.timeline)
    }

    fn focus_on(&mut self, focus: Focus) {
        if let Focus::Pane(pane) = self.focus
            && focus != self.focus
        {
            self.windows.entry(pane).or_default().chosen = None;
            self.is_zoomed = false;
        }
        self.focus = focus;
    }

    fn move_focus(&mut self, by: isize) {
        self.page = None;
        if self.is_zoomed {
            self.is_zoomed = false;
            return;
        }
        let panes = self.plan.panes.iter().map(|&(pane, _)| pane);
        let panes = panes.filter(|pane| ![Pane::Commands, Pane::Page].contains(pane));
        let mut order: Vec<_> = [Focus::Line].into_iter().chain(panes.map(Focus::Pane)).collect();
        order.push(Focus::Timeline);
        self.focus_on(neighbour(&order, Some(self.focus), by).unwrap_or(Focus::Line));
    }

    fn show_tab(&mut self, pane: Pane) {
        if self.plan.view.map(Focus::Pane) == Some(self.focus) {
            self.focus = Focus::Pane(pane);
        }
        (self.tab, self.plan.view, self.page) = (pane, Some(pane), None);
    }

    fn scrolled_pane(&self) -> Pane {
        match self.focus {
            _ if self.page.is_some() => Pane::Page,
            Focus::Pane(pane) => pane,
            _ => Pane::Commands,
        }
    }

    fn move_rows(&mut self, by: isize) {
        let pane = self.scrolled_pane();
        let mut window = self.window(pane);
        if self.focus == Focus::Pane(pane) {
            window.choose(&self.sheet(pane), by);
        } else {
            window.scroll(by);
        }
        self.windows.insert(pane, window);
    }

    /// The row under the cursor of the pane that has the keys.
    pub fn chosen_row(&self) -> Option<Row> {
        let Focus::Pane(pane) = self.focus else { return None };
        let sheet = self.sheet(pane);
        sheet.row(self.window(pane).cursor(&sheet))
    }

    fn run_row(&mut self, command: impl Fn(Row) -> Option<String>) {
        if let Some(command) = self.chosen_row().and_then(command) {
            self.submit(&command);
        }
    }

    fn point(&mut self, MouseEvent { kind, column, row, .. }: MouseEvent) {
        let at = Position::new(column, row);
        let pane =
            self.plan.panes.iter().rfind(|(_, area)| area.contains(at)).map(|&(pane, _)| pane);
        let is_on_timeline = pane.is_none() && self.plan.timeline.contains(at);
        let wheel = if kind == MouseEventKind::ScrollUp { -1 } else { 1 };
        match (kind, pane) {
            (MouseEventKind::ScrollUp | MouseEventKind::ScrollDown, Some(pane)) => {
                self.windows.entry(pane).or_default().scroll(wheel * WHEEL_ROWS);
            }
            (MouseEventKind::ScrollUp | MouseEventKind::ScrollDown, None) if is_on_timeline => {
                self.act(Action::Columns(wheel as i32));
            }
            (MouseEventKind::Down(MouseButton::Left), _) => {
                self.is_dragging = is_on_timeline;
                match pane {
                    Some(pane) => self.click(pane, at),
                    None if is_on_timeline => self.scrub_to(column),
                    None => self.focus_on(Focus::Line),
                }
            }
            (MouseEventKind::Drag(MouseButton::Left), _) if self.is_dragging => {
                self.scrub_to(column)
            }
            _ => {}
        }
    }

    fn scrub_to(&mut self, column: u16) {
        let tick = self.scale().tick(column.saturating_sub(self.plan.timeline.x));
        if tick != self.now() {
            self.scrub(tick);
        }
    }

    fn click(&mut self, pane: Pane, at: Position) {
        if pane == Pane::Page {
            return;
        }
        self.page = None;
        if let Some(&(tab, _)) = self.tab_areas.iter().find(|(_, area)| area.contains(at)) {
            return self.show_tab(tab);
        }
        if pane == Pane::Commands {
            return self.focus_on(Focus::Line);
        }
        let line =
            self.drawn.iter().find(|(owner, drawn)| *owner == pane && drawn.area.contains(at));
        let line = line.map(|(_, drawn)| (drawn.row, at.x < drawn.area.x + 2));
        if let Some((row, true)) = line.filter(|_| matches!(pane, Pane::Source | Pane::Machine)) {
            let toggle = self.sheet(pane).row(row).and_then(|row| row.toggle);
            return toggle.into_iter().for_each(|command| self.submit(&command));
        }
        self.focus_on(Focus::Pane(pane));
        let clicked = line.and_then(|(row, _)| self.sheet(pane).row(row));
        self.fold(clicked);
        let window = self.windows.entry(pane).or_default();
        (window.chosen, window.is_adrift) = (line.map(|(row, _)| row), true);
    }
}

/// The item so many places after `from`, going round.
fn neighbour<T: Copy + PartialEq>(items: &[T], from: Option<T>, by: isize) -> Option<T> {
    let index = items.iter().position(|&item| Some(item) == from)? as isize;
    Some(items[(index + by).rem_euclid(items.len() as isize) as usize])
}
