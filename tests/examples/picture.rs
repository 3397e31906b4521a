//! Takes the picture in the README: drives the real screen in tmux, and writes `docs/screen.svg`.
//!
//!     cargo build -p strata-cli && cargo run -p strata-tests --example picture

use std::fmt::Write;

use strata_tests::{Screen, repository, strata};

const COLUMNS: u16 = 132;
const ROWS: u16 = 34;
const CELL_WIDTH: f32 = 8.4;
const CELL_HEIGHT: f32 = 17.0;
const MARGIN: f32 = 10.0;

const BACKGROUND: &str = "#1b1e24";
const FOREGROUND: &str = "#d8dce3";
const PALETTE: [&str; 8] =
    ["#1b1e24", "#ef7b84", "#98c379", "#e5c07b", "#61afef", "#d192e6", "#5fc3d0", "#d8dce3"];

#[derive(Clone, Copy, Default, PartialEq)]
struct Pen {
    colour: Option<usize>,
    bold: bool,
    dim: bool,
    italic: bool,
    reversed: bool,
}

impl Pen {
    /// Applies the parameters of one "select graphic rendition" sequence.
    fn apply(&mut self, parameters: &str) {
        let mut codes = parameters.split(';').map(|code| code.parse().unwrap_or(0));
        while let Some(code) = codes.next() {
            match code {
                0 => *self = Self::default(),
                1 => self.bold = true,
                2 => self.dim = true,
                3 => self.italic = true,
                7 => self.reversed = true,
                30..=37 => self.colour = Some(code - 30),
                38 => self.colour = codes.nth(1).map(|index| index % PALETTE.len()),
                39 => self.colour = None,
                _ => {}
            }
        }
    }
}

fn main() {
    let screen = Screen::start(&strata!["examples/abs.tril", "--args", "-5"], COLUMNS, ROWS);
    screen.wait_for("tick 0").enter("prove output nonnegative").wait_for("UNSAFE").press("F9");
    screen.enter("step").enter("descend").enter("descend").enter("next 2");
    screen.wait_until("the subtraction", |text| {
        text.split_once("> next 2").is_some_and(|(_, reply)| reply.contains("execute at"))
    });
    screen.press("S-F2").wait_for("x = 0x8000000000000000 (MININT)");
    let path = repository("docs/screen.svg");
    std::fs::write(&path, svg(&screen.styled())).expect("docs is writable");
    println!("wrote {}", path.display());
}

fn svg(capture: &str) -> String {
    let width = f32::from(COLUMNS) * CELL_WIDTH + 2.0 * MARGIN;
    let height = f32::from(ROWS) * CELL_HEIGHT + 2.0 * MARGIN;
    let mut svg = format!(
        "<svg xmlns=\"http://www.w3.org/2000/svg\" viewBox=\"0 0 {width:.0} {height:.0}\" font-size=\"14\" \
         font-family=\"'DejaVu Sans Mono', Menlo, Consolas, monospace\">\n\
         <rect width=\"100%\" height=\"100%\" rx=\"6\" fill=\"{BACKGROUND}\"/>\n"
    );
    let mut pen = Pen::default();
    for (row, line) in capture.lines().enumerate() {
        let mut column = 0;
        for run in cells(line, &mut pen).chunk_by(|a, b| a.1 == b.1 && (a.0 == ' ') == (b.0 == ' '))
        {
            draw_run(&mut svg, run, column, row);
            column += run.len();
        }
        svg.push('\n');
    }
    svg + "</svg>\n"
}

fn cells(line: &str, pen: &mut Pen) -> Vec<(char, Pen)> {
    let mut cells = Vec::new();
    for (index, mut piece) in line.split("\x1b[").enumerate() {
        if let Some((parameters, text)) = piece.split_once('m').filter(|_| index > 0) {
            pen.apply(parameters);
            piece = text;
        }
        cells.extend(piece.chars().map(|character| (character, *pen)));
    }
    cells
}

/// Every word has its own place and length, so the grid holds in any font.
fn draw_run(svg: &mut String, run: &[(char, Pen)], column: usize, row: usize) {
    let (x, y) = (MARGIN + column as f32 * CELL_WIDTH, MARGIN + row as f32 * CELL_HEIGHT);
    let (width, pen) = (run.len() as f32 * CELL_WIDTH, run[0].1);
    let mut ink = pen.colour.map_or(FOREGROUND, |index| PALETTE[index]);
    if pen.reversed {
        let width = width + 0.6;
        write!(
            svg,
            r#"<rect x="{x:.1}" y="{y}" width="{width:.1}" height="{CELL_HEIGHT}" fill="{ink}"/>"#
        )
        .unwrap();
        ink = BACKGROUND;
    }
    if run[0].0 == ' ' {
        return;
    }
    let text: String = run.iter().map(|&(character, _)| character).collect();
    let text = text.replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;");
    let looks = [
        (pen.bold, r#" font-weight="bold""#),
        (pen.dim, r#" opacity=".55""#),
        (pen.italic, r#" font-style="italic""#),
    ];
    let looks: String =
        looks.iter().filter(|(applies, _)| *applies).map(|&(_, attribute)| attribute).collect();
    let y = y + 13.0;
    write!(
        svg,
        r#"<text x="{x:.1}" y="{y}" textLength="{width:.1}" fill="{ink}"{looks}>{text}</text>"#
    )
    .unwrap();
}
