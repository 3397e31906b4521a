//! What the compiler does across instructions: idioms of shifts, values kept in spare host registers,
//! and a new choice of pinned ones.

use super::*;
use strata_machine::{Permissions, Region};

const CODE: u64 = 0x1_0000;
const DATA: u64 = 0x1_1000;

/// `W` to `Z` stand for registers, which may be the same.
const PHRASES: [&[&str]; 16] = [
    &["slli W, X, 32", "srli Y, W, 30"],
    &["slli W, X, 32", "srli W, W, 32"],
    &["slli W, X, 48", "srai W, W, 51"],
    &["slli W, X, 56", "srai Y, W, 3"],
    &["slli W, X, 23", "srli Y, X, 41", "or Y, Y, W"],
    &["srli W, X, 1", "slli Y, X, 63", "xor Z, W, Y"],
    &["slliw W, X, 7", "srliw Y, X, 25", "or W, W, Y"],
    &["slli W, X, 3", "add W, W, Y"],
    &["slli W, X, 1", "add Z, Y, W"],
    &["lui W, 0x80001", "addi W, W, -5"],
    &["srliw W, X, 0", "srliw Y, Z, 9"],
    &["ld W, 8(s0)", "xor Y, W, Z"],
    &["sd W, 8(s0)"],
    &["addi W, X, 77", "mul Y, W, Z"],
    &["fmv.d.x fa0, W", "fcvt.l.d X, fa0", "feq.d Y, fa0, fa0"],
    // It crosses a page, so compiled code leaves in the middle of a block.
    &["lw W, -2(s0)"],
];

fn twins(model: &Arc<Model>, lines: &[String], random: &mut Rng) -> Twins {
    let mut memory = Memory::new();
    memory.map(Region::ram(CODE, 0x2000, Permissions::RWX, "ram"));
    memory.poke(CODE, &assemble(model, lines.iter().map(String::as_str))).unwrap();
    let mut hart = model.reset(CODE).unwrap();
    model.slots()[1..33].iter().for_each(|info| hart.set(info.slot, random.u64(..)));
    hart.set(model.slot("s0").unwrap(), DATA);
    Twins::new(model, &hart, &memory, &NoPlatform)
}

#[test]
fn interleaved_idioms_give_what_their_parts_do() {
    let model = model(64, None);
    for seed in 0..150 {
        let (random, mut lines) = (&mut Rng::with_seed(seed), Vec::<String>::new());
        while lines.len() < 30 {
            let names = [(); 4]
                .map(|()| random.choice(["a0", "a1", "a5", "t0", "t1", "s5", "s6"]).unwrap());
            let fill = |line: &&str| {
                "WXYZ"
                    .chars()
                    .zip(names)
                    .fold(line.to_string(), |line, (letter, name)| line.replace(letter, name))
            };
            let mut place = lines.len().saturating_sub(random.usize(..3));
            for line in random.choice(PHRASES).unwrap().iter().map(fill) {
                lines.insert(place, line);
                place = lines.len().min(place + random.usize(1..3));
            }
        }
        let mut twins = twins(&model, &lines, random);
        let ticks = lines.len() as u64;
        assert_eq!(twins.run(ticks, &Triggers::default(), &|| lines.join("\n")), Stop::Limit);
        assert!(twins.fast.statistics().compiled > 0 || lines[0].starts_with("lw"));
    }
}

#[test]
fn a_long_loop_on_other_registers_is_compiled_again_and_counts_on() {
    let (model, rounds) = (model(64, None), 20_000_000u64);
    let lines =
        ["addi t3, t3, 1", "add t4, t4, t3", "addi s9, s9, -3", "jal zero, -12"].map(String::from);
    let mut machine = twins(&model, &lines, &mut Rng::with_seed(0)).fast;
    let slots = ["t3", "t4", "s9"].map(|name| model.slot(name).unwrap());
    slots.iter().for_each(|&slot| machine.hart_mut().set(slot, 0));
    machine.run_to(Tick(4 * rounds), &Triggers::default(), &Control::default());
    let expected = [rounds, rounds * (rounds + 1) / 2, (3 * rounds).wrapping_neg()];
    assert_eq!(slots.map(|slot| machine.hart().get(slot)), expected);
    assert_eq!(machine.statistics().blocks, 2);
}
