//! Random programs that loop, trap, take interrupts and rewrite themselves, under random limits,
//! triggers and trips back in time.

use super::*;
use strata_isa::SlotKind;
use strata_machine::{Breakpoint, Guest, Halt, Permissions, Region, Trap, Watch, WatchKind};
use strata_term::Term;

/// The code crosses a page, and shares its second page with data.
const CODE: u64 = 0x1_0f80;
const LENGTH: u64 = 48;
const NEAR: u64 = 0x1_1800;
const FAR: u64 = NEAR + (1 << 28);

/// `X`, `F`, `B`, `O` and `J` stand for an integer register, a float one, a base, an offset and a
/// jump's distance. `s2` points at the code, and `s3` and `s4` hold instructions.
const FORMS: [&str; 30] = [
    "add X, X, X",
    "sub X, X, X",
    "xor X, X, X",
    "mul X, X, X",
    "div X, X, X",
    "sltu X, X, X",
    "addi X, X, O",
    "addi X, X, J",
    "andi X, X, 3",
    "srli X, X, 3",
    "lui X, 0x12345",
    "lw X, O(B)",
    "lbu X, O(B)",
    "sw X, O(B)",
    "sh X, O(B)",
    "amoadd.w X, X, (B)",
    "fld F, O(B)",
    "fsd F, O(B)",
    "fadd.d F, F, F",
    "fmul.d F, F, F",
    "fmadd.s F, F, F, F",
    "fcvt.d.w F, X",
    "flt.d X, F, F",
    "csrrw X, fflags, zero",
    "beq X, X, J",
    "blt X, X, J",
    "bgeu X, X, J",
    "bne X, zero, J",
    "jal ra, J",
    "jalr zero, 0(ra)",
];
const RARE_FORMS: [&str; 5] =
    ["ecall", "sw s3, O(s2)", "sw s4, O(s2)", "csrrs X, instret, zero", "lw X, 2(B)"];

fn instruction(random: &mut Rng) -> String {
    let form = if random.u8(..16) == 0 { random.choice(RARE_FORMS) } else { random.choice(FORMS) };
    let fill = |letter: char| match letter {
        'X' => format!("a{}", random.u8(..6)),
        'F' => format!("fa{}", random.u8(..4)),
        'B' => format!("s{}", random.u8(..2)),
        'O' => (8 * random.u8(..6)).to_string(),
        'J' => (4 * random.choice([-9, -5, -2, 2, 2, 3, 4, 7]).unwrap()).to_string(),
        _ => letter.to_string(),
    };
    form.unwrap().chars().map(fill).collect()
}

/// Sends the guest somewhere else after every trap, and now and then without one.
#[derive(Clone)]
struct Capricious {
    random: Rng,
    deadline: Tick,
}

impl Capricious {
    fn meddle(&mut self, guest: &mut Guest) -> Result<(), Halt> {
        guest.machine.hart.set(guest.model.pc(), CODE + 4 * self.random.u64(..LENGTH));
        let register = guest.model.slot(&format!("a{}", self.random.u8(..6))).unwrap();
        guest.machine.hart.set(register, edge_value(&mut self.random));
        let value = edge_float(&mut self.random, true);
        Ok(guest.machine.memory.poke_value(NEAR + 8 * self.random.u64(..6), 8, value)?)
    }
}

impl Platform for Capricious {
    fn snapshot(&self) -> Box<dyn Platform> {
        Box::new(self.clone())
    }

    fn trap(&mut self, guest: &mut Guest, _: Trap) -> Result<(), Halt> {
        self.meddle(guest)
    }

    fn deadline(&self, _: &Journal) -> Option<Tick> {
        Some(self.deadline)
    }

    fn service(&mut self, guest: &mut Guest, _: bool) -> Result<(), Halt> {
        self.deadline = guest.tick.after(self.random.u64(1..400));
        self.meddle(guest)
    }
}

fn twins(model: &Arc<Model>, assembler: &Model, random: &mut Rng) -> Twins {
    let lines: Vec<_> = (0..LENGTH).map(|_| instruction(random)).collect();
    let mut memory = Memory::new();
    memory.map(Region::ram(0x1_0000, 0x2000, Permissions::RWX, "near"));
    memory.map(Region::ram(FAR, 0x800, Permissions::RW, "far"));
    memory.poke(CODE, &assemble(assembler, lines.iter().map(String::as_str))).unwrap();
    memory.poke(FAR, &[1]).unwrap();
    let mut hart = model.reset(CODE).unwrap();
    for info in model.slots() {
        match info.kind {
            SlotKind::Integer(_) => hart.set(info.slot, edge_value(random)),
            SlotKind::Float(number) => hart.set(info.slot, edge_float(random, number % 4 > 0)),
            _ => {}
        }
    }
    let word = |line| u64::from(model.assemble(line).unwrap().unwrap());
    let (first, second) = (word("addi a0, a0, 1"), word("xori a1, a1, 5"));
    for (name, value) in
        [("s0", NEAR), ("s1", FAR), ("s2", CODE + 96), ("s3", first), ("s4", second)]
    {
        hart.set(model.slot(name).unwrap(), value);
    }
    let platform = Capricious { random: random.fork(), deadline: Tick(100) };
    Twins::new(model, &hart, &memory, &platform)
}

fn triggers(model: &Model, random: &mut Rng) -> Triggers {
    let mut triggers = Triggers::default();
    for _ in 0..random.u8(..3) {
        let slot = model.slot(random.choice(["a0", "a3", "fa1", "fflags"]).unwrap()).unwrap();
        let address = CODE + 4 * random.u64(..LENGTH);
        let kinds = [WatchKind::Change, WatchKind::Write, WatchKind::Read, WatchKind::Access];
        match random.u8(..6) {
            0 => triggers.breakpoints.push(Breakpoint::at(address)),
            1 => {
                let pointer = model.slot_info(model.slot("s0").unwrap()).leaf.zero_extend(64);
                let loaded = Breakpoint::load(pointer.add(Term::word(8 * random.u64(..6))), 4);
                let value = if random.bool() { loaded } else { model.slot_info(slot).leaf };
                let condition = Some(value.truncate(2).equal(Term::constant(2, 1)));
                triggers.breakpoints.push(Breakpoint { address, condition });
            }
            2 => triggers.registers.push(slot),
            3 => triggers.csrs.push(model.csr("fcsr").unwrap().number),
            _ => triggers.watches.push(Watch {
                address: random.choice([NEAR, FAR]).unwrap() + random.u64(..48),
                length: random.u64(1..10),
                kind: random.choice(kinds).unwrap(),
            }),
        }
    }
    triggers
}

fn check_random_programs(model: &Arc<Model>, seeds: std::ops::Range<u64>) {
    // Models spell some instructions differently.
    let assembler = super::model(model.xlen(), None);
    let (mut compiled, mut hits) = (0, 0);
    for seed in seeds.clone() {
        let random = &mut Rng::with_seed(seed);
        let mut twins = twins(model, &assembler, random);
        let mut snapshots = Vec::new();
        for round in 0..12 {
            if random.bool() {
                snapshots.push((twins.reference.snapshot(), twins.fast.snapshot()));
            } else if let Some((reference, fast)) = random.choice(&snapshots) {
                twins.reference.restore(reference);
                twins.fast.restore(fast);
            }
            let triggers = triggers(model, random);
            let what = || format!("seed {seed}, round {round}, {triggers:x?}");
            let end = twins.fast.tick().after(random.u64(1..800));
            while twins.run(end.0 - twins.fast.tick().0, &triggers, &what) != Stop::Limit {
                hits += 1;
            }
        }
        compiled += twins.fast.statistics().compiled;
    }
    let programs = seeds.end - seeds.start;
    assert!(compiled > 500 * programs && hits > 10 * programs, "{compiled} ticks, {hits} hits");
}

#[test]
fn random_programs_stop_at_the_same_ticks_in_the_same_states() {
    check_random_programs(&model(64, None), 0..16);
    check_random_programs(&model(32, None), 16..24);
}

#[test]
#[ignore = "needs SAIL_RISCV"]
fn normative_random_programs_stop_at_the_same_ticks_in_the_same_states() {
    check_random_programs(&model(64, normative()), 0..8);
}

fn fast_machine(lines: &[&str]) -> ConcreteMachine {
    let (model, mut memory) = (model(64, None), Memory::new());
    memory.map(Region::ram(0, 1 << 40, Permissions::RWX, "ram"));
    memory.set_limit(1 << 20);
    memory.poke(CODE, &assemble(&model, lines.iter().copied())).unwrap();
    let hart = model.reset(CODE).unwrap();
    ConcreteMachine::new(model, hart, memory, Box::new(NoPlatform), Journal::new(), Engine::Jit)
}

#[test]
fn an_endless_loop_is_cancelled() {
    let (mut machine, control) = (fast_machine(&["jal zero, 0"]), Control::default());
    assert_eq!(machine.run_to(Tick(1 << 24), &Triggers::default(), &control), Stop::Limit);
    let limited = control.with_timeout(std::time::Duration::from_millis(5));
    assert_eq!(machine.run_to(Tick::MAX, &Triggers::default(), &limited), Stop::Cancelled);
}

#[test]
fn a_guest_that_touches_too_much_halts_before_the_store() {
    let mut machine =
        fast_machine(&["lui a1, 0x100", "add a0, a0, a1", "sw a1, 0(a0)", "jal zero, -8"]);
    for _ in 0..2 {
        let stop = machine.run_to(Tick::MAX, &Triggers::default(), &Control::default());
        assert!(matches!(stop, Stop::Halted(Halt::Memory(_))), "{stop:?}");
        assert_eq!((machine.pc(), machine.tick()), (CODE + 8, Tick(2 + 3 * 255)));
    }
}
