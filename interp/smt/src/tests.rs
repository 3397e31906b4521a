use crate::backend::Backend;
use crate::bitvector::BitVectors;
use crate::integer::Integers;
use crate::script::Encoding;
use crate::*;
use std::time::Duration;
use strata_base::Control;
use strata_float::{Format, Integer, Operation};
use strata_term::{Op, Term};

fn solve(conditions: &[Term]) -> Option<Solution> {
    Solver::new(&Control::default()).solve(conditions).unwrap()
}

fn random_term(random: &mut fastrand::Rng, leaves: &[Term], depth: u32) -> Term {
    use Op::*;
    if depth == 0 {
        let constants = [1, 2, 3, 7, 15, 63, 64, !7, 1 << 63, !0 >> 1, !0].map(Term::word);
        let pool = if random.bool() { &constants } else { leaves };
        return *random.choice(pool).unwrap();
    }
    let right_depth = random.u32(..depth);
    let (a, b) = (random_term(random, leaves, depth - 1), random_term(random, leaves, right_depth));
    let binary = [Add, Sub, Add, Mul, UDiv, SDiv, URem, SRem, And, Or, Xor, Shl, LShr, AShr];
    match random.u8(..20) {
        0 => a.slt(b).select(a.not(), b),
        1 => a.ult(b).select(a, b.neg()),
        2 => a.extract(random.u32(8..64), random.u32(..8)).resize(64, random.bool()),
        3 => a.truncate(32).concat(b.extract(40, 9)),
        4 => a.bit(random.u32(..64)).sign_extend(64).add(a.equal(b).zero_extend(64)),
        5 => [a.leading_zeros(), a.trailing_zeros(), a.count_ones()][random.usize(..3)],
        6 => [a.mul_high_signed(b), a.mul_high_unsigned(b)][random.usize(..2)],
        7 => {
            let near = b.add(Term::word(random.u64(..3)));
            Term::memory("m").write(b, a.truncate(16)).read(near, 2).zero_extend(64)
        }
        8 => {
            let narrow = [a, b].map(|operand| operand.truncate(32));
            Term::build(*random.choice(&binary).unwrap(), 32, &narrow).resize(64, random.bool())
        }
        _ => Term::build(*random.choice(&binary).unwrap(), 64, &[a, b]),
    }
}

/// An encoding is sound if it never refutes what is true.
fn allows_the_true_value<E: Encoding>() {
    let mut random = fastrand::Rng::with_seed(1);
    let leaves = ["x", "y"].map(|name| Term::symbol(name, 64));
    for _ in 0..300 {
        let term = random_term(&mut random, &leaves, 3);
        let mut inputs = Solution::default();
        for leaf in leaves {
            let edge = [0, 1 << 63, random.u64(..)][random.usize(..3)];
            inputs.set(leaf, Term::word(edge.wrapping_add_signed(random.i64(-2..3))));
        }
        let facts = [leaves[0], leaves[1], term].map(|term| term.equal(inputs.evaluate(term)));
        let mut backend = Backend::<E>::new(z3::Solver::new(), false);
        let answer = backend.check(&facts, Duration::from_secs(60), &Control::default());
        let is_allowed = matches!(answer, Answer::Sat(_)) || backend.near_miss.is_some();
        assert!(is_allowed, "{term} on {inputs:?}: {answer:?}");
    }
}

#[test]
fn bit_vectors_agree_with_folding() {
    allows_the_true_value::<BitVectors>();
}

#[test]
fn integers_agree_with_folding() {
    allows_the_true_value::<Integers<false>>();
}

#[test]
fn nonlinear_integers_agree_with_folding() {
    allows_the_true_value::<Integers<true>>();
}

#[test]
fn later_questions_forget_earlier_ones() {
    let x = Term::symbol("x", 64);
    let negative = x.slt(x.like(0));
    let wraps = negative.select(x.neg(), x).slt(x.like(0));
    let mut solver = Solver::new(&Control::default());
    assert!(solver.solve(&[wraps, negative.not()]).unwrap().is_none());
    assert_eq!(solver.solve(&[wraps, negative]).unwrap().unwrap().value(x), 1 << 63);
}

#[test]
fn solutions_cover_memories_functions_and_wide_values() {
    let (memory, p, q) = (Term::memory("m"), Term::symbol("p", 64), Term::symbol("q", 64));
    let seen = memory.write(p, Term::word(7)).read(q, 8);
    let wide = Term::symbol("wide", 128);
    let result = Term::apply("f", 128, &[wide, p.ult(q)]);
    let goal = [seen.equal(Term::word(9 << 56 | 0x700)), result.equal(wide.not()), wide.bit(100)];
    assert!(solve(&goal).unwrap().holds(Term::all(goal)));
    assert!(solve(&[p.equal(q), seen.not_equal(Term::word(7))]).is_none());
}

#[test]
fn floats_agree_with_soft_float() {
    let (single, double) = (Format::Single, Format::Double);
    let x = Term::symbol("x", 32);
    let operations = [
        Operation::Sqrt(single),
        Operation::Convert { from: single, to: double },
        Operation::ToInteger { from: single, to: Integer::I32 },
        Operation::ToInteger { from: single, to: Integer::U64 },
        Operation::FromInteger { from: Integer::U32, to: single },
    ];
    for (index, value) in [2.5, -0.5, -2.5, 3e9, -3e9, f32::NAN].into_iter().enumerate() {
        for operation in operations {
            let apply = |x| Term::float(operation, Term::constant(3, index as u128 % 5), &[x]);
            let value = x.like(value.to_bits().into());
            let differs = apply(x).not_equal(apply(value));
            assert!(solve(&[x.equal(value), differs]).is_none(), "{operation:?} of {value}");
        }
    }
}

#[test]
fn a_hard_question_ends_at_the_limit_or_on_cancellation() {
    let [p, q] = ["p", "q"].map(|name| Term::symbol(name, 64).zero_extend(128));
    let product = p.like(0xffff_ffff_ffff_ffc5 * 0xffff_ffff_fffe_fe5f + 2);
    let factors = [p.mul(q).equal(product)];
    let control = Control::default();
    let mut solver = Solver::new(&control);
    solver.set_query_limit(Duration::from_millis(30));
    assert_eq!(solver.solve(&factors).unwrap_err(), GaveUp::Timeout);
    solver.set_query_limit(Duration::MAX);
    std::thread::scope(|scope| {
        scope.spawn(|| {
            std::thread::sleep(Duration::from_millis(400));
            control.cancel();
        });
        assert_eq!(solver.solve(&factors).unwrap_err(), GaveUp::Cancelled);
    });
    control.reset();
    assert!(solver.solve(&[p.equal(q)]).unwrap().is_some());
}

#[test]
fn cvc5_reads_a_certificate_whatever_the_names() {
    let x = Term::symbol("x|) (assert false)\n", 8);
    let mut certificate = Certificate::new("title\n(assert false)");
    certificate.add("doubling\r(exit)", &[x.add(x).not_equal(x.shl(x.like(1)))]);
    certificate.add("false", &[x.equal(Term::memory("store").read_byte(Term::word(0)))]);
    let file = tempfile::Builder::new().suffix(".smt2").tempfile().unwrap();
    std::fs::write(&file, certificate.to_string()).unwrap();
    let output = std::process::Command::new("cvc5").arg(file.path()).output().expect("needs cvc5");
    assert_eq!(String::from_utf8_lossy(&output.stdout), "unsat\nsat\n");
}
