//! Proves that two decoders accept the same words. A model may decode vector instructions by the
//! present `vtype`, so their encodings are only tested.

use strata_isa::{SailError, Value};
use strata_smt::Solver;
use strata_term::Term;

use crate::{Difference, Outcome, Pair, Side};

pub(crate) fn compare(pair: &Pair, solver: &mut Solver) -> Outcome {
    // The low two bits give the length.
    for (low_bits, width) in [(0, 16), (1, 16), (2, 16), (3, 32)] {
        let word = Term::symbol("word", width - 2).concat(Term::constant(2, low_bits));
        let (ours, theirs) = match (accepts(&pair[0], word), accepts(&pair[1], word)) {
            (Ok(ours), Ok(theirs)) => (ours, theirs),
            (Err(error), _) | (_, Err(error)) => return Outcome::Unknown(error.to_string()),
        };
        match solver.solve(&[ours.xor(theirs), is_vector(&pair[0], word).not()]) {
            Ok(None) => {}
            Ok(Some(solution)) => {
                let knows_it = &pair[usize::from(solution.holds(theirs))];
                let mut difference = Difference::at(knows_it, solution.value(word) as u32);
                let [ours, theirs] = [ours, theirs]
                    .map(|accepts| if solution.holds(accepts) { "legal" } else { "illegal" });
                difference.outputs.push(("the word".into(), ours.into(), theirs.into()));
                return Outcome::Differs(difference);
            }
            Err(reason) => return Outcome::Unknown(reason.to_string()),
        }
    }
    crate::vectors::stray_word(pair).map_or(Outcome::Proved, Outcome::Differs)
}

fn is_vector(side: &Side, word: Term) -> Term {
    let encodings = side.model.vector_encodings().filter(|_| side.model.vlen().is_some());
    let word = word.zero_extend(32);
    Term::any(
        encodings
            .map(|(mask, bits)| word.and(word.like(mask.into())).equal(word.like(bits.into()))),
    )
}

fn accepts(side: &Side, word: Term) -> Result<Term, SailError> {
    fn is_legal(decoded: &Value, illegal: &Value) -> Term {
        match decoded {
            Value::Choice(choice) => {
                choice.0.select(is_legal(&choice.1, illegal), is_legal(&choice.2, illegal))
            }
            _ => Term::bool(decoded.tag() != illegal.tag()),
        }
    }
    let length = (word.width() / 8) as u8;
    let (returns, decoded) = side.model.call_symbolic(
        &side.hart,
        side.model.decoder(length)?,
        &[Value::from_term(word)],
    )?;
    Ok(returns.and(is_legal(&decoded, &side.illegal(length)?)))
}
