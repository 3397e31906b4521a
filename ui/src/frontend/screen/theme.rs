//! Every style. Colours are the terminal's own, on its own background, and leave out the white,
//! black and yellow that vanish on some. Each stands beside a mark or a word that says the same.

use ratatui::style::{Color, Style};

pub const PLAIN: Style = Style::new();
pub const FAINT: Style = Style::new().dim();
pub const STRONG: Style = Style::new().bold();
pub const CHOSEN: Style = Style::new().reversed();

pub const ACCENT: Style = Style::new().fg(Color::Cyan).bold();
pub const GOOD: Style = Style::new().fg(Color::Green).bold();
pub const BAD: Style = Style::new().fg(Color::Red).bold();
pub const CHANGED: Style = Style::new().fg(Color::Magenta).bold();
pub const NOTE: Style = Style::new().fg(Color::Green);
pub const BARS: Style = Style::new().fg(Color::Cyan);

pub const KEYWORD: Style = Style::new().fg(Color::Magenta);
pub const LITERAL: Style = Style::new().fg(Color::Cyan);
pub const CALL: Style = Style::new().fg(Color::LightBlue);
pub const COMMENT: Style = Style::new().dim().italic();

/// Follows <https://no-color.org>.
pub fn wants_colour() -> bool {
    std::env::var_os("NO_COLOR").is_none_or(|value| value.is_empty())
}
