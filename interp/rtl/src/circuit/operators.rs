//! What each BTOR2 operator on words means.

use super::wide::Wide;
use crate::read::netlist::{Binary, Test, Unary};
use strata_term::Term;

pub fn unary(operator: Unary, a: &Wide) -> Wide {
    match operator {
        Unary::Not => a.not(),
        Unary::Increment => a.add(&a.like(1)),
        Unary::Decrement => a.subtract(&a.like(1)),
        Unary::Negate => a.negate(),
        Unary::AllOnes => a.equal(&a.like(0).not()).into(),
        Unary::AnyOne => a.nonzero().into(),
        Unary::Parity => a.parity().into(),
    }
}

pub fn binary(operator: Binary, a: &Wide, b: &Wide) -> Wide {
    match operator {
        Binary::And => a.zip(b, Term::and),
        Binary::Nand => a.zip(b, Term::and).not(),
        Binary::Or => a.zip(b, Term::or),
        Binary::Nor => a.zip(b, Term::or).not(),
        Binary::Xor => a.zip(b, Term::xor),
        Binary::Xnor => a.zip(b, Term::xor).not(),
        Binary::Implies => a.not().zip(b, Term::or),
        Binary::RotateLeft | Binary::RotateRight => {
            let width = a.like(a.width());
            let near = b.divide(&width, false).1;
            let far = width.subtract(&near);
            let (left, right) =
                if operator == Binary::RotateLeft { (near, far) } else { (far, near) };
            a.shift_left(&left).zip(&a.shift_right(&right, false), Term::or)
        }
        Binary::ShiftLeft => a.shift_left(b),
        Binary::ShiftRight { signed } => a.shift_right(b, signed),
        Binary::Add => a.add(b),
        Binary::Subtract => a.subtract(b),
        Binary::Multiply => a.multiply(b),
        Binary::Divide { signed } => a.divide(b, signed).0,
        Binary::Remainder { signed } => a.divide(b, signed).1,
        // The result has the divisor's sign.
        Binary::Modulo => {
            let rest = a.divide(b, true).1;
            Wide::choose(rest.nonzero().and(a.sign().xor(b.sign())), &rest.add(b), &rest)
        }
    }
}

pub fn test(operator: Test, a: &Wide, b: &Wide) -> Term {
    // Whether the exact result, in this many more bits, differs from the wrapped one.
    let overflows = |signed, more, operation: fn(&Wide, &Wide) -> Wide| {
        let exact = |word: &Wide| word.extend(a.width() + more, signed);
        operation(&exact(a), &exact(b)).equal(&exact(&operation(a, b))).not()
    };
    match operator {
        Test::Equal => a.equal(b),
        Test::Unequal => a.equal(b).not(),
        Test::Less { signed } => a.less(b, signed),
        Test::AtMost { signed } => b.less(a, signed).not(),
        Test::Greater { signed } => b.less(a, signed),
        Test::AtLeast { signed } => a.less(b, signed).not(),
        Test::AddOverflows { signed } => overflows(signed, 1, Wide::add),
        Test::SubtractOverflows { signed } => overflows(signed, 1, Wide::subtract),
        Test::MultiplyOverflows { signed } => overflows(signed, a.width(), Wide::multiply),
        Test::DivideOverflows { signed: false } => Term::FALSE,
        Test::DivideOverflows { signed: true } => {
            a.sign().and(a.negate().sign()).and(b.not().nonzero().not())
        }
    }
}
