//! A supervisor that faults all the time, on pages of every kind.

use super::*;
use strata_machine::{Guest, Halt, Permissions, Region, Trap};

const RAM: u64 = 0x8000_0000;
const HANDLER: u64 = RAM + 0x800;
/// Three levels of Sv39, then a page of data.
const TABLES: u64 = RAM + 0x1000;
const DATA: u64 = RAM + 0x4000;
/// Of virtual page 0 and those after it: absent, plain, read-only, execute-only, a user's, reserved,
/// one more level, clean, and never accessed.
const FLAGS: [u64; 9] = [0, 0xc7, 0xc3, 0xc9, 0xd7, 0xc5, 0x01, 0x47, 0x07];

const FORMS: [&str; 9] = [
    "ld a0, 8(P)",
    "lbu a1, 2047(P)",
    "sw a1, -2(P)",
    "sd a2, 16(P)",
    "amoadd.d a0, a2, (P)",
    "lr.d a1, (P)",
    "sc.d a0, a2, (P)",
    "cbo.flush (P)",
    "jalr ra, 64(P)",
];
const POINTERS: [&str; 3] = ["s0", "s1", "s7"];

/// Sums what the trap says, and goes on after the instruction, or after the call that led to it.
const MACHINE: [&str; 11] = [
    "csrrs t0, mcause, zero",
    "add a2, a2, t0",
    "csrrs t0, mtval, zero",
    "add a2, a2, t0",
    "csrrs t0, mepc, zero",
    "addi t0, t0, 4",
    "beq ra, zero, 12",
    "addi t0, ra, 0",
    "addi ra, zero, 0",
    "csrrw zero, mepc, t0",
    "mret",
];

/// Aims a pointer elsewhere at each trap.
#[derive(Clone)]
struct Aiming(Rng);

impl Platform for Aiming {
    fn snapshot(&self) -> Box<dyn Platform> {
        Box::new(self.clone())
    }

    fn trap(&mut self, guest: &mut Guest, _: Trap) -> Result<(), Halt> {
        let page = self.0.u64(..FLAGS.len() as u64) << 12;
        let beyond =
            self.0.choice([0, 0, 0, 0, 0, 0, 4, 0xff8, 1 << 21, 1 << 30, 1 << 50]).unwrap();
        let pointer = guest.model.slot(self.0.choice(POINTERS).unwrap()).unwrap();
        guest.machine.hart.set(pointer, page + beyond);
        Ok(())
    }
}

fn check_faults(spec: Option<PathBuf>) {
    let (model, assembler) = (model_in(Environment::Bare, 64, spec), model(64, None));
    let random = &mut Rng::with_seed(3);
    let mut lines = FORMS.map(|form| form.replace('P', random.choice(POINTERS).unwrap())).to_vec();
    lines.extend(FORMS.map(|form| form.replace('P', random.choice(POINTERS).unwrap())));
    lines.push(format!("jal zero, -{}", 4 * lines.len()));
    let mut memory = Memory::new();
    memory.map(Region::ram(RAM, 0x8000, Permissions::RWX, "ram"));
    memory.poke(RAM, &assemble(&assembler, lines.iter().map(String::as_str))).unwrap();
    memory.poke(HANDLER, &assemble(&assembler, MACHINE)).unwrap();
    let upper = [(0, TABLES + 0x1000, 1), (2 * 8, RAM, 0xcf), (0x1000, TABLES + 0x2000, 1)];
    let leaves = (0x2000..).step_by(8).zip(FLAGS).map(|(offset, flags)| (offset, DATA, flags));
    for (offset, page, flags) in upper.into_iter().chain(leaves) {
        memory.poke_value(TABLES + offset, 8, page >> 2 | flags).unwrap();
    }
    let mut hart = model.reset(RAM).unwrap();
    let csrs = [
        ("pmpaddr0", u64::MAX),
        ("pmpcfg0", 0x1f),
        ("satp", 8 << 60 | TABLES >> 12),
        ("mtvec", HANDLER),
        ("menvcfg", 0x40),
    ];
    for (name, value) in csrs {
        model.write_csr(&mut hart, model.csr(name).unwrap().number, value).unwrap();
    }
    model.set_privilege(&mut hart, 1).unwrap();
    let mut twins = Twins::new(&model, &hart, &memory, &Aiming(random.fork()));
    let mut run = |twins: &mut Twins, rounds| {
        for round in 0..rounds {
            twins.run(random.u64(1..100), &Triggers::default(), &|| format!("round {round}"));
        }
        twins.fast.statistics().evaluated
    };
    let (early, middle, late) = (run(&mut twins, 100), run(&mut twins, 800), run(&mut twins, 100));
    assert!(
        2 * (late - middle) < early,
        "{early} ticks were evaluated at first, and then {}",
        late - middle
    );
}

#[test]
fn traced_faults_are_exact_and_spare_the_evaluator() {
    check_faults(None);
}

#[test]
#[ignore = "needs SAIL_RISCV"]
fn normative_traced_faults_are_exact_and_spare_the_evaluator() {
    check_faults(normative());
}
