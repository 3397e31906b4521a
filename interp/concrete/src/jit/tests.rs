//! Random terms of any width mean the same folded, interpreted and compiled. No RISC-V instruction
//! needs most of these operations at most of these widths, but another model's may.

use super::code::Origin;
use super::interpret::Interpreter;
use super::x64::{Plan, Step};
use super::*;
use crate::tests::{edge_value, model};
use fastrand::Rng;
use strata_isa::trace::Effects;

/// One that stays in the frame, and two that live in host registers.
const INPUTS: [u16; 3] = [6, 11, 16];

fn width(random: &mut Rng) -> u32 {
    let any = random.u32(1..=128);
    random.choice([1, 8, 32, 64, 64, 128, any, any]).unwrap()
}

fn term(random: &mut Rng, bits: u32, depth: u32) -> Term {
    use Op::*;
    let part = |random: &mut Rng, bits| term(random, bits, depth - 1);
    let narrow = [
        MulHighSigned,
        MulHighUnsigned,
        UDiv,
        SDiv,
        URem,
        SRem,
        Shl,
        LShr,
        AShr,
        Add,
        Sub,
        Mul,
        And,
        Or,
        Xor,
    ];
    match random.u8(..12) {
        0 if depth == 0 => Term::constant(bits, edge_value(random).into()),
        _ if depth == 0 => {
            Term::register(random.choice(INPUTS).unwrap(), 64).resize(bits, random.bool())
        }
        0 | 1 => {
            let from = width(random);
            part(random, from).resize(bits, random.bool())
        }
        2 => {
            let low = random.u32(..=128 - bits);
            part(random, low + bits).extract(low + bits - 1, low)
        }
        3 if bits > 1 => {
            let low = random.u32(1..bits);
            part(random, bits - low).concat(part(random, low))
        }
        4 => {
            let compared = width(random);
            let operands = [(); 2].map(|()| part(random, compared));
            let condition =
                Term::build(random.choice([Equal, ULess, SLess]).unwrap(), 1, &operands);
            condition.select(part(random, bits), part(random, bits))
        }
        5 => {
            let ops = [Not, Negate, LeadingZeros, TrailingZeros, CountOnes];
            let op = ops[random.usize(..if bits > 64 { 2 } else { 5 })];
            Term::build(op, bits, &[part(random, bits)])
        }
        6 => {
            let amount = Term::constant(bits, random.u32(..bits).into());
            Term::build(random.choice([Shl, LShr]).unwrap(), bits, &[part(random, bits), amount])
        }
        _ => {
            let op = narrow[random.usize(if bits > 64 { 9 } else { 0 }..narrow.len())];
            Term::build(op, bits, &[part(random, bits), part(random, bits)])
        }
    }
}

#[test]
fn random_terms_mean_the_same_on_every_tier() {
    let model = model(64, None);
    let (mut jit, mut memory) = (Jit::new(&model), Memory::new());
    let (mut code, random) =
        (Code::new(&model, super::Pins::new(&model).pinned()).unwrap(), &mut Rng::with_seed(4));
    let premise = jit.forms.premises.of(Vec::new(), Vec::new());
    let page = jit.mmu.code.agreeing(0, 0, |_, _| 0);
    for _ in 0..1500 {
        let (value, output) = (term(random, 64, 3), random.choice(INPUTS).unwrap());
        let writes = vec![(Term::word(output.into()), value)];
        let effects = Effects { writes, ..Effects::giving(Term::word(0x100)) };
        let template = Template::new(&effects, &jit.mmu.traits);
        let template = &template.unwrap_or_else(|| panic!("cannot lower {value}"));
        template.fix(0, &mut jit.values);
        let mut values: Vec<_> = jit.values[..template.fixed].iter().copied().map(Some).collect();
        values.resize(template.nodes.len(), None);
        let (id, steps) = (
            code.next_id(),
            &[Step { pc: 0, length: 4, template, values: &values, cells_read: 0 }],
        );
        let origin = Origin { pc: 0, page, second_page: None, premise, is_careful: false };
        let plan =
            Plan { id, steps, modes: &[], units: &[], is_careful: false, changes_control: false };
        code.add(origin, plan, None, &jit.forms.premises);
        for _ in 0..12 {
            let cells = jit.mmu.view().frame.hart_mut();
            INPUTS.iter().for_each(|&slot| cells[usize::from(slot)] = edge_value(random));
            let inputs = INPUTS.map(|slot| cells[usize::from(slot)]);
            let expected = value.substitute(|part| match part.op() {
                Op::Register(slot) => Some(Term::word(cells[usize::from(slot)])),
                _ => None,
            });
            let (mmu, memory, values) = (&mut jit.mmu, &mut memory, &mut jit.values);
            let mut interpreter = Interpreter { mmu, memory, values, answer: None, hit: None };
            assert!(interpreter.run(template, 0).is_ok());
            let interpreted = values[template.writes[0].1.index()];
            let (entry, most_copied) = (code[id].inner, u64::MAX);
            code.native.run(entry, 1, &mut Caller { mmu, memory, operations: &[], most_copied });
            let results = [mmu.cells()[usize::from(output)], interpreted];
            assert_eq!(results, [expected.as_u64().unwrap(); 2], "{value} on {inputs:x?}");
        }
    }
}
