use crate::{Op, Term};

/// A random term made through the rewriting constructors, and its value found by folding alone.
struct Generator {
    random: fastrand::Rng,
    made: Vec<(Term, Term)>,
}

impl Generator {
    fn constant(&mut self, width: u32) -> Term {
        let top = 1 << (width - 1);
        let values = [0, 1, 2, 7, u128::MAX, top, top - 1, self.random.u128(..)];
        Term::constant(width, values[self.random.usize(..values.len())])
    }

    fn operand(&mut self, width: u32) -> (Term, Term) {
        let fitting: Vec<_> = self.made.iter().filter(|(term, _)| term.width() == width).collect();
        if fitting.is_empty() || self.random.u8(..4) == 0 {
            let constant = self.constant(width);
            return (constant, constant);
        }
        *fitting[self.random.usize(..fitting.len())]
    }

    fn grow(&mut self) {
        use Op::*;
        let first = self.made[self.random.usize(..self.made.len())];
        let width = first.0.width();
        let (second, third) = (self.operand(width), self.operand(1));
        let low = self.random.u32(..width) & [0, !7, !0][self.random.usize(..3)];
        let binary = [
            Add,
            Sub,
            Add,
            Sub,
            Mul,
            UDiv,
            SDiv,
            URem,
            SRem,
            And,
            Or,
            Xor,
            Shl,
            LShr,
            AShr,
            MulHighSigned,
        ];
        let (op, width, mut args) = match self.random.u8(..12) {
            0 => (
                self.random.choice([Not, Negate, LeadingZeros, TrailingZeros, CountOnes]).unwrap(),
                width,
                vec![first],
            ),
            1 | 2 => (self.random.choice([Equal, ULess, SLess]).unwrap(), 1, vec![first, second]),
            3 => (Select, width, vec![third, first, second]),
            4 | 5 => (
                Extract { low },
                self.random.choice([1, 8, 16, 32]).unwrap().min(width - low),
                vec![first],
            ),
            6 => (
                self.random.choice([ZeroExtend, SignExtend]).unwrap(),
                (2 * width).clamp(8, 64),
                vec![first],
            ),
            7 if width <= 32 => (Concat, 2 * width, vec![first, second]),
            _ => (self.random.choice(binary).unwrap(), width, vec![first, second]),
        };
        if args.len() == 2 && self.random.bool() {
            args.reverse();
        }
        let (terms, values): (Vec<_>, Vec<_>) = args.into_iter().unzip();
        let value =
            Term::constant(width, crate::node::fold::constants(op, width, &values).unwrap());
        self.made.push((Term::build(op, width, &terms), value));
    }
}

#[test]
fn rewrites_keep_the_value() {
    for seed in 0..3000 {
        let mut generator = Generator { random: fastrand::Rng::with_seed(seed), made: Vec::new() };
        for (name, width) in [("a", 16), ("b", 16), ("c", 32), ("d", 64)] {
            let value = generator.constant(width);
            generator.made.push((Term::symbol(name, width), value));
        }
        (0..60).for_each(|_| generator.grow());
        let inputs = &generator.made[..4];
        let evaluate = |term: Term| {
            term.substitute(|part| Some(inputs.iter().find(|input| input.0 == part)?.1))
        };
        for &(term, value) in &generator.made {
            assert_eq!(evaluate(term), value, "seed {seed}: {term}");
            if term.width() % 8 == 0 {
                assert_eq!(evaluate(Term::from_bytes(&term.to_bytes().collect::<Vec<_>>())), value);
            }
        }
    }
}

#[test]
fn halves_of_wide_products_need_no_wide_terms() {
    let (x, y) = (Term::symbol("x", 64), Term::symbol("y", 64));
    let edges = [0, 1, 3, u64::MAX, 1 << 63, (1 << 63) - 1, 0x9e37_79b9_7f4a_7c15].map(Term::word);
    for (x_signed, y_signed, low) in
        (0..8).map(|case| (case & 1 == 1, case & 2 == 2, case / 4 * 64))
    {
        let half = |a: Term, b: Term| {
            a.resize(128, x_signed).mul(b.resize(128, y_signed)).extract(low + 63, low)
        };
        assert!(crate::post_order([half(x, y)]).iter().all(|part| part.width() == 64));
        for (a, b) in edges.iter().flat_map(|&a| edges.map(|b| (a, b))) {
            let found = half(x, y)
                .substitute(|part| [(x, a), (y, b)].iter().find(|p| p.0 == part).map(|p| p.1));
            assert_eq!(found, half(a, b));
        }
    }
}

#[test]
fn prints_as_people_write() {
    let x = Term::symbol("x", 64);
    assert_eq!(x.add(Term::word(3)).sub(Term::word(2)).to_string(), "x + 1");
    assert_eq!(x.sub(Term::word(2)).to_string(), "x - 2");
    assert_eq!(x.slt(x.like(0)).select(x.like(0).sub(x), x).to_string(), "x < 0 ? -x : x");
    assert_eq!(x.truncate(32).sign_extend(64).to_string(), "(i32)x");
    let shared = x.mul(Term::word(0x1234_5678_9abc)).xor(x);
    assert_eq!(shared.mul(shared).to_string(), "_1 * _1 where _1 = (x * 0x123456789abc) ^ x");
}

#[test]
fn a_stored_value_reads_back_whole() {
    let (sp, x) = (Term::symbol("sp", 64), Term::symbol("x", 32).sign_extend(64));
    let memory = Term::memory("m").write(sp, x).write(sp.add(Term::word(8)), sp);
    assert_eq!(memory.read(sp, 8), x);
}

#[test]
fn depth_does_not_overflow_the_stack() {
    let x = Term::symbol("x", 64);
    let deep = (0..100_000).fold(x, |term, _| term.mul(x).xor(Term::word(5)));
    assert!(deep.to_string().contains('…'));
    assert_eq!(deep.substitute(|part| (part == x).then_some(x.like(0))), Term::word(5));
}
