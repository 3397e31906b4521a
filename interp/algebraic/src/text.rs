//! Terms as a person reads them.

use itertools::Itertools;
use strata_term::{Forall, Op, Term};

/// A symbol's name without the part that only keeps it distinct. An element of an array is `a[i]`.
pub fn text(term: Term) -> String {
    term.to_text(|part| match part.op() {
        Op::Symbol(name) => name.split_once('@').map(|(shown, _)| shown.to_owned()),
        Op::Concat => element(part),
        _ if let Some(Forall { variable, low, count, body }) = Forall::of(part) => {
            let count = match (count.op(), count.args()) {
                (Op::Select, &[_, a, b]) if a.is_zero() || b.is_zero() => a.add(b),
                _ => count,
            };
            Some(format!(
                "forall({}, {}, {}, {})",
                text(variable),
                text(low),
                text(low.add(count)),
                text(body)
            ))
        }
        _ => None,
    })
}

fn element(term: Term) -> Option<String> {
    let (array, index) = term.as_load()?;
    Some(format!("load{}({}, {})", term.width(), text(array), text(index)))
}

pub fn conjunction(conjuncts: &[Term]) -> String {
    joined(conjuncts.iter().map(|&conjunct| text(conjunct)).collect())
}

pub fn joined(parts: Vec<String>) -> String {
    let part = |shown: &String| {
        let is_loose = ["||", "?", " where "].iter().any(|sign| shown.contains(sign));
        if parts.len() > 1 && is_loose { format!("({shown})") } else { shown.clone() }
    };
    if parts.is_empty() { "true".to_owned() } else { parts.iter().map(part).join(" && ") }
}

/// Such as `1 loop` and `2 loops`.
pub fn counted(count: usize, one: &str, many: &str) -> String {
    format!("{count} {}", if count == 1 { one } else { many })
}
