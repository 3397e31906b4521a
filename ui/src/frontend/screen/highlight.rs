//! Colours a line of code by its words alone, which is enough for every language.

use std::ops::Range;

use ratatui::style::Style;
use strata_protocol::view::Language;

use super::paint::{Spans, span};
use super::theme;

/// A block comment that began more lines above than this is taken for code.
const LONGEST_COMMENT: usize = 200;

const C: &str = "auto bool break case char const continue default do double else enum extern float for \
    goto if inline int long register return short signed sizeof static struct switch typedef union \
    unsigned void volatile while class namespace template fn let mut match impl loop pub use";
const SAIL: &str = "and as assert bitfield catch clause do else end enum false foreach forall from \
    function if in let mapping match overload private register repeat return scattered struct then \
    throw to true try type union until val var when while with";
const TRIL: &str = "method block BBStart BBEnd treetop";
const ABOVE_TRIL: &str = "actor allow any bad block const core deadlock emit event for forward if in input \
    leaf on pipeline process read readers reads region request run state thread var wait window";
const VERILOG: &str = "always always_comb always_ff assign begin case casez default else end endcase endfunction \
    endgenerate endmodule for function generate if initial inout input integer localparam logic module negedge \
    or output parameter posedge reg signed wire";
const CORE_ML: &str = "and assert else false fun if in let match rec then true val with";

fn is_keyword(language: Language, word: &str) -> bool {
    let keywords = match language {
        Language::C => C,
        Language::AboveTril => ABOVE_TRIL,
        Language::Sail => SAIL,
        Language::Verilog => VERILOG,
        Language::Tril => TRIL,
        Language::CoreMl => CORE_ML,
    };
    keywords.split(' ').any(|keyword| keyword == word)
}

/// Carries from one line to the next whether a block comment is open.
pub struct Highlighter {
    language: Language,
    in_comment: bool,
}

impl Highlighter {
    pub fn after(language: Language, lines_above: &[String]) -> Self {
        let (open, close) = block_comment(language);
        let last_delimiter = |line: &String| {
            let line = super::paint::clipped(line);
            let code = line.split("//").next().unwrap_or(line);
            let (opened, closed) = (code.rfind(open), line.rfind(close));
            opened.or(closed).map(|_| opened > closed)
        };
        let in_comment = lines_above.iter().rev().take(LONGEST_COMMENT).find_map(last_delimiter);
        Self { language, in_comment: in_comment.unwrap_or(false) }
    }

    /// The bytes of `marked` stand out.
    pub fn line(&mut self, line: &str, base: Style, marked: Range<usize>) -> Spans {
        let (mut spans, mut start) = (Vec::new(), 0);
        let marked = line.floor_char_boundary(marked.start)..line.floor_char_boundary(marked.end);
        while start < line.len() {
            let (length, style) = self.token(&line[start..], start == 0);
            let end = start + length;
            let from = marked.start.clamp(start, end);
            let to = marked.end.clamp(from, end);
            let style = base.patch(style);
            let parts =
                [(start..from, style), (from..to, base.patch(theme::CHOSEN)), (to..end, style)];
            let parts = parts.into_iter().filter(|(part, _)| !part.is_empty());
            spans.extend(parts.map(|(part, style)| span(&line[part], style)));
            start = end;
        }
        spans
    }

    fn token(&mut self, text: &str, starts_line: bool) -> (usize, Style) {
        let (open, close) = block_comment(self.language);
        let is_word = |character: char| character.is_alphanumeric() || character == '_';
        let word = &text[..text.find(|character| !is_word(character)).unwrap_or(text.len())];
        let is_tril = self.language == Language::Tril;
        if self.in_comment || text.starts_with(open) {
            let end = text.find(close);
            self.in_comment = end.is_none();
            (end.map_or(text.len(), |end| end + close.len()), theme::COMMENT)
        } else if text.starts_with("//")
            || self.language == Language::AboveTril && text.starts_with(['#', ';'])
            || is_tril && (text.starts_with(';') || starts_line && text.starts_with('#'))
        {
            (text.len(), theme::COMMENT)
        } else if let Some(quoted) = text.strip_prefix('"') {
            let mut is_escaped = false;
            let end = quoted.find(|character| {
                let closes = character == '"' && !is_escaped;
                is_escaped = character == '\\' && !is_escaped;
                closes
            });
            (end.map_or(text.len(), |end| end + 2), theme::LITERAL)
        } else if word.is_empty() {
            (text.ceil_char_boundary(1), theme::PLAIN)
        } else if word.starts_with(|character: char| character.is_ascii_digit()) {
            (word.len(), theme::LITERAL)
        } else if is_keyword(self.language, word) {
            (word.len(), theme::KEYWORD)
        } else if is_tril && is_node_name(word) {
            (word.len(), theme::FAINT)
        } else if text[word.len()..].starts_with('(') {
            (word.len(), theme::CALL)
        } else {
            (word.len(), theme::PLAIN)
        }
    }
}

/// Such as `n12n`.
fn is_node_name(word: &str) -> bool {
    let number = word.strip_prefix('n').and_then(|rest| rest.strip_suffix('n'));
    number.is_some_and(|number| number.parse::<u32>().is_ok())
}

fn block_comment(language: Language) -> (&'static str, &'static str) {
    if language == Language::CoreMl { ("(*", "*)") } else { ("/*", "*/") }
}

#[test]
fn a_comment_runs_on_from_the_lines_above() {
    let mut highlighter = Highlighter::after(Language::C, &["/* a".into(), "b".into()]);
    let spans = highlighter.line("é */ if", theme::PLAIN, 0..0);
    assert_eq!(spans[0], span("é */", theme::COMMENT));
    assert_eq!(spans[2], span("if", theme::KEYWORD));
}
