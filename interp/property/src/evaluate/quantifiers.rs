//! `forall` and `exists`.

use super::{Evaluated, Evaluator};
use crate::Value;
use crate::operators::truth_value;
use crate::syntax::{Form, Node};
use strata_program::Type;
use strata_term::{Forall, Term};

/// A quantifier over at most so many known numbers is spelt out.
const MOST_SPELT_OUT: u64 = 16;
/// One over more is tried on each for as long as the answers are known, up to so many.
const MOST_TRIED: u64 = 1 << 24;

impl Evaluator<'_> {
    pub(super) fn quantifier(&mut self, node: &Node, kind: &str, arguments: &[Node]) -> Evaluated {
        let [Node { form: Form::Name(name), .. }, low, high, body] = arguments else {
            return Err(self.blame(node)(format!("write `{kind}(NAME, LOW, HIGH, CONDITION)`")));
        };
        let signed =
            !self.number(low, None)?.is_unsigned() && !self.number(high, None)?.is_unsigned();
        let (low, high) = (self.integer(low)?, self.integer(high)?);
        let is_empty = if signed { high.sle(low) } else { high.ule(low) };
        let count = is_empty.select(Term::word(0), high.sub(low));
        // That something exists is that not everything fails.
        let dual = |truth: Term| if kind == "exists" { truth.not() } else { truth };
        // One text gives one symbol, however often it is evaluated.
        let variable = Forall::variable(name, &format!("{}:{}", self.source.name(), node.at.start));
        let mut holds_at = |index: Term| {
            self.bound.push((name.clone(), Value::new(Type::Int { bits: 64, signed }, index)));
            let truth = self.truth(body);
            self.bound.pop();
            truth.map(dual)
        };
        if let Some(count) = count.as_u64().filter(|&count| count <= MOST_TRIED) {
            let (mut all, mut tried) = (Term::TRUE, 0);
            while tried < count
                && all != Term::FALSE
                && (count <= MOST_SPELT_OUT || all == Term::TRUE)
            {
                all = all.and(holds_at(low.add(Term::word(tried)))?);
                tried += 1;
            }
            if tried == count || all == Term::FALSE {
                return Ok(truth_value(dual(all)).into());
            }
        }
        Ok(truth_value(dual(Forall { variable, low, count, body: holds_at(variable)? }.term()))
            .into())
    }
}
