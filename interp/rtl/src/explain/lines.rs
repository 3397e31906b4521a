//! Finds the assignment that a walk through an `always` block has reached.
//!
//! Yosys gives a position to each operator, `if` and `case`, but none to an assignment. So those
//! to the signal are found in the text, and the choices that were made rule out all but one. Where
//! they do not, the innermost `if` or `case` stands for it.

use super::walk::Walk;
use crate::read::netlist::Operator;
use crate::{Netlist, NodeId, Span};
use std::ops::Range;

/// `signal` is the name of what is assigned, and `block` its `always` block.
pub fn assignment(
    netlist: &Netlist,
    signal: &str,
    block: Option<Span>,
    walk: &Walk,
) -> Option<Span> {
    let value = netlist.node(walk.end.node);
    let statements = || {
        walk.choices
            .iter()
            .filter_map(|&(choice, holds)| Some((*netlist.node(choice).places.first()?, holds)))
    };
    let innermost =
        || statements().rfind(|it| it.1).or(statements().next_back()).map(|it| it.0).or(block);
    if value.name.is_none() && value.operator != Operator::Input && !value.places.is_empty() {
        return value.places.first().copied();
    }
    // A memory's position is that of its declaration.
    let is_memory =
        |name| netlist.signals.get(name).is_some_and(|it| netlist.node(it.node).sort.is_array());
    let block = block.filter(|_| !is_memory(signal)).or(statements().next().map(|it| it.0))?;
    let text = Text::of(netlist, block);
    let mut candidates = text.assignments(last_part(signal));
    // Of the multiplexers of one `case`, only the outermost has a position.
    let placed = walk.choices.iter().scan(None, |last, &(choice, holds)| {
        *last = netlist.node(choice).places.first().copied().or(*last);
        Some(last.map(|place| (place, holds)))
    });
    for (place, holds) in placed.flatten().filter(|it| it.0.file == block.file) {
        match text.first_arm(place) {
            Some(arm) => candidates.retain(|it| arm.contains(&it.start) == holds),
            None if holds && text.is_case(place) => {
                candidates.retain(|it| text.range(place).contains(&it.start))
            }
            None => {}
        }
    }
    // An assignment under an `if` or a `case` that the walk did not meet cannot be the one.
    for other in arms_not_taken(netlist, walk)
        .filter(|it| it.file == block.file && statements().all(|own| own.0 != *it))
    {
        candidates.retain(|it| !text.range(other).contains(&it.start));
    }
    let mentions = |name: &str, statement: &Range<usize>| {
        text.words(statement.clone()).skip(1).any(|word| word.1 == last_part(name))
    };
    if let Some(name) =
        value.name.as_ref().filter(|name| candidates.iter().any(|it| mentions(name, it)))
    {
        candidates.retain(|it| mentions(name, it));
    }
    let chosen = match &candidates[..] {
        [only] => Some(only),
        several => {
            arm_of_case(netlist, walk).filter(|it| it.1 == several.len()).map(|it| &several[it.0])
        }
    };
    chosen.map(|statement| text.place(statement)).or_else(innermost)
}

fn last_part(name: &str) -> &str {
    name.rsplit('.').next().unwrap_or(name).split('[').next().unwrap_or(name)
}

fn is_choice(netlist: &Netlist, node: NodeId) -> bool {
    let node = netlist.node(node);
    node.operator == Operator::Choose && node.name.is_none()
}

/// The statements in the arms that the walk passed by.
fn arms_not_taken(netlist: &Netlist, walk: &Walk) -> impl Iterator<Item = Span> {
    let mut open: Vec<_> = walk
        .choices
        .iter()
        .map(|&(choice, holds)| netlist.node(choice).args[1 + usize::from(holds)])
        .collect();
    let (mut seen, mut places) = (rustc_hash::FxHashSet::default(), Vec::new());
    while let Some(node) = open.pop() {
        if is_choice(netlist, node) && seen.insert(node) {
            places.extend(netlist.node(node).places.first());
            open.extend(&netlist.node(node).args[1..]);
        }
    }
    places.into_iter()
}

/// If the last choice took an arm of a `case`: its number among the arms that only assign, and how
/// many those are. A `case` is a chain of multiplexers in the order of its arms, and only the
/// outermost has a position.
fn arm_of_case(netlist: &Netlist, walk: &Walk) -> Option<(usize, usize)> {
    let &(taken, true) = walk.choices.last()? else { return None };
    let first = walk.choices.iter().rfind(|it| !netlist.node(it.0).places.is_empty())?.0;
    let next = |&link: &NodeId| {
        Some(netlist.node(link).args[2])
            .filter(|&it| is_choice(netlist, it) && netlist.node(it).places.is_empty())
    };
    let plain = std::iter::successors(Some(first), next)
        .filter(|&link| !is_choice(netlist, netlist.node(link).args[1]));
    let plain: Vec<_> = plain.collect();
    Some((plain.iter().position(|&link| link == taken)?, plain.len()))
}

/// The text of one block. Ranges are of its whole file.
struct Text<'a> {
    source: &'a strata_base::Source,
    block: Span,
}

impl<'a> Text<'a> {
    fn of(netlist: &'a Netlist, block: Span) -> Self {
        Self { source: &netlist.sources[block.file], block }
    }

    fn range(&self, place: Span) -> Range<usize> {
        let offset = |(line, column): (u32, u32)| {
            let line = self.source.line_range(line as usize).unwrap_or_default();
            self.source
                .text()
                .floor_char_boundary((line.start + column.saturating_sub(1) as usize).min(line.end))
        };
        offset(place.start)..offset(place.end).max(offset(place.start))
    }

    fn place(&self, range: &Range<usize>) -> Span {
        let point = |offset| self.source.position(offset);
        let [start, end] =
            [point(range.start), point(range.end)].map(|it| (it.line as u32, it.column as u32));
        Span { file: self.block.file, start, end }
    }

    /// Names, numbers and single signs, each with its offset. Comments are left out.
    fn words(&self, range: Range<usize>) -> impl Iterator<Item = (usize, &'a str)> + use<'a> {
        let (text, mut at) = (&self.source.text()[..range.end], range.start);
        let is_letter = |c: char| c.is_ascii_alphanumeric() || "_$`".contains(c);
        std::iter::from_fn(move || {
            loop {
                let (start, rest) = (at, &text[at..]);
                let first = rest.chars().next()?;
                let comment_end =
                    [("//", "\n"), ("/*", "*/")].into_iter().find(|it| rest.starts_with(it.0));
                at += match comment_end {
                    Some((_, end)) => rest.find(end).map_or(rest.len(), |found| found + end.len()),
                    None if is_letter(first) => rest.find(|c| !is_letter(c)).unwrap_or(rest.len()),
                    None => first.len_utf8(),
                };
                if comment_end.is_none() && !first.is_whitespace() {
                    return Some((start, &text[start..at]));
                }
            }
        })
    }

    /// Each from the name to the semicolon.
    fn assignments(&self, name: &str) -> Vec<Range<usize>> {
        let (mut found, mut named, mut assigns, mut depth) = (Vec::new(), None, false, 0);
        for (at, word) in self.words(self.range(self.block)) {
            match word {
                "(" | "[" => depth += 1,
                ")" | "]" => depth -= 1,
                _ if depth > 0 => {}
                "=" => assigns = true,
                ";" => found.extend(named.take().filter(|_| assigns).map(|start| start..at + 1)),
                ":" if !assigns => named = None,
                _ if word == name && !assigns => named = Some(at),
                _ => {}
            }
            assigns &= word != ";";
        }
        // The position of a block that is one statement ends before its semicolon.
        found.extend(named.filter(|_| assigns).map(|start| start..self.range(self.block).end));
        found
    }

    fn is_case(&self, place: Span) -> bool {
        self.words(self.range(place)).take(2).any(|word| word.1.starts_with("case"))
    }

    /// For an `if`: up to its own `else`, or to its end.
    fn first_arm(&self, place: Span) -> Option<Range<usize>> {
        let whole = self.range(place);
        let mut words = self.words(whole.clone());
        words.next().filter(|first| first.1 == "if")?;
        let (mut depth, mut inner_ifs) = (0, 0);
        for (at, word) in words {
            match word {
                "begin" | "case" | "casez" | "casex" => depth += 1,
                "end" | "endcase" => depth -= 1,
                "if" if depth == 0 => inner_ifs += 1,
                "else" if depth == 0 && inner_ifs == 0 => return Some(whole.start..at),
                "else" if depth == 0 => inner_ifs -= 1,
                _ => {}
            }
        }
        Some(whole)
    }
}
