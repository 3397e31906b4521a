//! Random terms of any width mean the same folded, interpreted and compiled. No RISC-V instruction
//! needs most of these operations at most of these widths, but another model's may.

use super::blocks::{Code, Instruction};
use super::*;
use crate::tests::{edge_value, empty_state, model};
use fastrand::Rng;
use strata_isa::{Slot, Summary};
use strata_term::Op;

const INPUTS: [u16; 3] = [5, 6, 7];
const OUTPUT: u16 = 8;
const START: u64 = 0x10;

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

fn summary(value: Term) -> Summary {
    let (accesses, fences, counters, reads, written) = Default::default();
    let (guard, writes, next_pc) = (Term::TRUE, vec![(Slot(OUTPUT), value)], Term::word(0x100));
    Summary {
        length: 4,
        guard,
        accesses,
        fences,
        writes,
        next_pc,
        may_jump: false,
        counters,
        reads,
        written,
    }
}

#[test]
fn random_terms_mean_the_same_on_every_tier() {
    let model = model(64, None);
    let (mut jit, mut state) = (Jit::new(&model), empty_state(&model));
    jit.compile_after(1);
    jit.ticks = 1;
    let random = &mut Rng::with_seed(4);
    for _ in 0..1500 {
        let value = term(random, 64, 3);
        let template = Template::of_summary(&summary(value), &jit.roles);
        let template = Arc::new(template.unwrap_or_else(|| panic!("cannot lower {value}")));
        let instructions = vec![Instruction { pc: START, template }];
        let id = jit.blocks.holding(Code { pc: START, instructions });
        jit.mmu.views.present.blocks.insert(START, id);
        assert!(jit.compile_first(id));
        for _ in 0..12 {
            let cells = jit.mmu.views.present.frame.values_mut();
            INPUTS.iter().for_each(|&slot| cells[usize::from(slot)] = edge_value(random));
            let inputs = INPUTS.map(|slot| cells[usize::from(slot)]);
            let expected = value.substitute(|part| match part.op() {
                Op::Register(slot) => Some(Term::word(cells[usize::from(slot)])),
                _ => None,
            });
            cells[cell::PC] = START;
            let output = |jit: &mut Jit| {
                assert_eq!(std::mem::take(&mut jit.done), 1);
                std::mem::take(&mut jit.mmu.views.present.frame.values_mut()[usize::from(OUTPUT)])
            };
            jit.run_compiled(id);
            let compiled = output(&mut jit);
            assert_eq!(jit.interpret(&mut state, id), None);
            let results = [compiled, output(&mut jit)];
            assert_eq!(results, [expected.as_u64().unwrap(); 2], "{value} on {inputs:x?}");
        }
    }
}
