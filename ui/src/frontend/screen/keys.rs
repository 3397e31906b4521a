//! Every key, as data. The key bar and the help are drawn from the same table that dispatches.

use crossterm::event::{KeyCode, KeyEvent, KeyModifiers};

/// Where a key applies.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Scope {
    Anywhere,
    /// The command line has the keys, and nothing is typed.
    EmptyLine,
    /// The command line has the keys.
    Line,
    /// A pane or the timeline has the keys.
    Away,
    Pane,
    Timeline,
    /// The help or a long reply is open, and nothing is typed.
    Page,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Action {
    Command(&'static str),
    Submit,
    Complete,
    /// Gives the keys to the next pane, or the previous.
    Focus(isize),
    /// Closes whatever is open, one thing at a time.
    Back,
    /// Gives the keys to the command line.
    Type,
    View(isize),
    Zoom,
    Rows(isize),
    Pages(isize),
    Activate,
    Toggle,
    Fold,
    /// Gives the keys to the command line, with this typed.
    Begin(&'static str),
    /// Goes to the next match of the last search, or the previous.
    Match(isize),
    Widen(i16),
    Heighten(i16),
    Hide,
    ResetLayout,
    Columns(i32),
    Mark(isize),
    Help,
    Interrupt,
    Console,
    Repaint,
    Suspend,
}

pub struct Binding {
    pub scope: Scope,
    /// Names of keys, separated by spaces. The key bar shows the first.
    pub keys: &'static str,
    pub action: Action,
    pub does: &'static str,
}

macro_rules! bindings {
    ($($scope:ident { $($keys:literal $does:literal => $action:expr;)* })*) => {{
        use Action::*;
        &[$($(Binding { scope: Scope::$scope, keys: $keys, action: $action, does: $does },)*)*]
    }};
}

/// The first that applies is taken.
pub static BINDINGS: &[Binding] = bindings! {
    Page {
        "↓" "scroll down" => Rows(1);
        "↑" "scroll up" => Rows(-1);
        "Space" "page down" => Pages(1);
        "Esc q ?" "close" => Back;
    }
    EmptyLine {
        "→" "step" => Command("step");
        "←" "step back" => Command("reverse-step");
        "Tab" "panes" => Focus(1);
        "?" "help" => Help;
        "Ctrl-D" "quit" => Command("quit");
    }
    Line {
        "Enter" "run the line; if it is empty, repeat the last step" => Submit;
        "Tab" "complete" => Complete;
    }
    Timeline {
        "← h" "earlier" => Columns(-1);
        "→ l" "later" => Columns(1);
        "↑ k" "previous mark" => Mark(-1);
        "↓ j" "next mark" => Mark(1);
        "Home g" "start" => Command("goto start");
        "End G" "end" => Command("goto end");
    }
    Pane {
        "↓ j" "next row" => Rows(1);
        "↑ k" "previous row" => Rows(-1);
        "Home g" "first row" => Rows(isize::MIN);
        "End G" "last row" => Rows(isize::MAX);
        "Enter" "run to a line, select a frame or path, or find a value's origin" => Activate;
        "b" "set or clear a breakpoint or watchpoint" => Toggle;
        "Space" "unfold or fold a value" => Fold;
        "/" "search" => Begin("/");
        ";" "next match" => Match(1);
        "," "previous match" => Match(-1);
        "e" "open a source file" => Begin("open ");
        "z" "zoom" => Zoom;
        ">" "wider" => Widen(1);
        "<" "narrower" => Widen(-1);
        "+" "taller" => Heighten(1);
        "-" "shorter" => Heighten(-1);
        "x" "put the pane among the tabs, or back in its place" => Hide;
        "=" "put every pane back as it was" => ResetLayout;
    }
    Away {
        "s →" "step" => Command("step");
        "S ←" "step back" => Command("reverse-step");
        "n" "next" => Command("next");
        "N" "next, backwards" => Command("reverse-next");
        "f" "finish" => Command("finish");
        "F" "finish, backwards" => Command("reverse-finish");
        "c" "continue" => Command("continue");
        "C" "continue, backwards" => Command("reverse-continue");
        "i" "one instruction" => Command("stepi");
        "I" "one instruction, backwards" => Command("reverse-stepi");
        "d" "descend" => Command("descend");
        "a" "ascend" => Command("ascend");
        "w" "why" => Command("why");
        "m" "bookmark" => Command("bookmark");
        "o" "open counterexample" => Command("counterexample");
        "Tab" "next pane" => Focus(1);
        ":" "type a command" => Type;
        "?" "help" => Help;
        "Ctrl-D" "quit" => Command("quit");
    }
    Anywhere {
        "F1" "help" => Help;
        "F2" "views" => View(1);
        "Shift-F2" "previous view" => View(-1);
        "F3" "ascend" => Command("ascend");
        "F4" "descend" => Command("descend");
        "F5" "continue" => Command("continue");
        "F6" "finish" => Command("finish");
        "F7" "step" => Command("step");
        "F8" "next" => Command("next");
        "Shift-F5" "continue, backwards" => Command("reverse-continue");
        "Shift-F6" "finish, backwards" => Command("reverse-finish");
        "Shift-F7" "step back" => Command("reverse-step");
        "Shift-F8" "next, backwards" => Command("reverse-next");
        "F9" "open counterexample" => Command("counterexample");
        "PgUp" "page up" => Pages(-1);
        "PgDn" "page down" => Pages(1);
        "Shift-Tab" "previous pane" => Focus(-1);
        "Esc" "back" => Back;
        "Ctrl-C" "stop a run or a proof, or clear the line" => Interrupt;
        "Ctrl-T" "run a board and type at its console, or stop it" => Console;
        "Ctrl-L" "repaint" => Repaint;
        "Ctrl-Z" "suspend" => Suspend;
    }
};

impl Scope {
    pub fn heading(self) -> &'static str {
        match self {
            Self::Anywhere => "Anywhere",
            Self::EmptyLine => "On an empty command line",
            Self::Line => "On the command line, with readline's keys and ↑ ↓ for history",
            Self::Away => "In any pane",
            Self::Pane => "In a pane of rows",
            Self::Timeline => "In the timeline",
            Self::Page => "In the help or a long reply",
        }
    }
}

/// The bindings that apply, the one that wins first.
pub fn applicable(scopes: &[Scope]) -> impl Iterator<Item = &'static Binding> {
    BINDINGS.iter().filter(|binding| scopes.contains(&binding.scope))
}

pub fn action(key: KeyEvent, scopes: &[Scope]) -> Option<Action> {
    let name = name(key)?;
    let binding = applicable(scopes).find(|binding| binding.keys.split(' ').any(|key| key == name));
    binding.map(|binding| binding.action)
}

fn name(KeyEvent { code, modifiers, .. }: KeyEvent) -> Option<String> {
    Some(match code {
        _ if modifiers.contains(KeyModifiers::ALT) => return None,
        KeyCode::Char(letter) if modifiers.contains(KeyModifiers::CONTROL) => {
            format!("Ctrl-{}", letter.to_ascii_uppercase())
        }
        KeyCode::Char(' ') => "Space".into(),
        KeyCode::Char(character) => character.into(),
        // Some terminals report a shifted function key as the twelfth after it.
        KeyCode::F(number @ 13..) => format!("Shift-F{}", number - 12),
        KeyCode::F(number) if modifiers.contains(KeyModifiers::SHIFT) => format!("Shift-F{number}"),
        KeyCode::F(number) => format!("F{number}"),
        KeyCode::BackTab => "Shift-Tab".into(),
        KeyCode::Left => "←".into(),
        KeyCode::Right => "→".into(),
        KeyCode::Up => "↑".into(),
        KeyCode::Down => "↓".into(),
        KeyCode::PageUp => "PgUp".into(),
        KeyCode::PageDown => "PgDn".into(),
        other => format!("{other:?}"),
    })
}

#[test]
fn every_command_of_a_key_parses() {
    for binding in BINDINGS {
        if let Action::Command(text) = binding.action {
            assert!(text.parse::<strata_protocol::Command>().is_ok(), "{text}");
        }
    }
}
