//! A supervisor that edits its own page table while a timer interrupts it.

use super::*;
use strata_machine::{Guest, Halt, Permissions, Region, Trap, Watch, WatchKind};

const RAM: u64 = 0x8000_0000;
const HANDLER: u64 = RAM + 0x200;
/// Three levels of Sv39, then two pages of data.
const TABLES: u64 = RAM + 0x1000;
const DATA: u64 = RAM + 0x4000;
/// Valid, readable, writable, executable, accessed and dirty.
const LEAF: u64 = 0xcf;

/// Virtual pages 1 and 2 both begin as the first page of data. Every 32 rounds, page 1 moves.
const SUPERVISOR: [&str; 14] = [
    "addi a0, a0, 1",
    "ld a1, 0(s0)",
    "add a1, a1, a0",
    "sd a1, 0(s0)",
    "ld a2, 0(s1)",
    "add a3, a3, a2",
    "andi a4, a0, 31",
    "bne a4, zero, -28",
    "ld a5, 8(s2)",
    "xori a5, a5, 1024",
    "sd a5, 8(s2)",
    "sfence.vma zero, zero",
    "ld a6, 0(s3)",
    "jal zero, -52",
];

/// Counts the trap, and steps over a faulting instruction.
const MACHINE: [&str; 7] = [
    "addi s4, s4, 1",
    "csrrs t0, mcause, zero",
    "blt t0, zero, 16",
    "csrrs t0, mepc, zero",
    "addi t0, t0, 4",
    "csrrw zero, mepc, t0",
    "mret",
];

#[derive(Clone)]
struct Timer(Tick);

impl Platform for Timer {
    fn snapshot(&self) -> Box<dyn Platform> {
        Box::new(self.clone())
    }

    fn trap(&mut self, guest: &mut Guest, _: Trap) -> Result<(), Halt> {
        guest.model.set_interrupt_lines(&mut guest.machine.hart, false, false, false).unwrap();
        Ok(())
    }

    fn deadline(&self, _: &Journal) -> Option<Tick> {
        Some(self.0)
    }

    fn service(&mut self, guest: &mut Guest, _: bool) -> Result<(), Halt> {
        self.0 = guest.tick.after(173);
        guest.model.set_interrupt_lines(&mut guest.machine.hart, true, false, false).unwrap();
        Ok(())
    }
}

fn twins(model: &Arc<Model>) -> Twins {
    let mut memory = Memory::new();
    memory.map(Region::ram(RAM, 0x8000, Permissions::RWX, "ram"));
    memory.poke(RAM, &assemble(model, SUPERVISOR)).unwrap();
    memory.poke(HANDLER, &assemble(model, MACHINE)).unwrap();
    let entries = [
        (0, TABLES + 0x1000, 1),
        (2 * 8, RAM, LEAF),
        (0x1000, TABLES + 0x2000, 1),
        (0x2008, DATA, LEAF),
        (0x2010, DATA, LEAF),
    ];
    for (offset, page, flags) in entries {
        memory.poke_value(TABLES + offset, 8, page >> 2 | flags).unwrap();
    }
    let mut hart = model.reset(RAM).unwrap();
    // The last pointer is mapped, but beyond what PMP lets the supervisor reach.
    for (name, value) in
        [("s0", 0x1000), ("s1", 0x2000), ("s2", TABLES + 0x2000), ("s3", RAM + 0x7000)]
    {
        hart.set(model.slot(name).unwrap(), value);
    }
    let csrs = [
        ("pmpaddr0", (RAM + 0x7000) >> 2),
        ("pmpcfg0", 0x0f),
        ("satp", 8 << 60 | TABLES >> 12),
        ("mtvec", HANDLER),
        ("mie", 0x80),
    ];
    for (name, value) in csrs {
        model.write_csr(&mut hart, model.csr(name).unwrap().number, value).unwrap();
    }
    model.set_privilege(&mut hart, 1).unwrap();
    Twins::new(model, &hart, &memory, &Timer(Tick(50)))
}

fn check_paging(spec: Option<PathBuf>) {
    let model = model_in(Environment::Bare, 64, spec);
    let (mut twins, random) = (twins(&model), &mut Rng::with_seed(9));
    let mut snapshots = vec![twins.fast.snapshot()];
    let watches = vec![Watch { address: 0x2000, length: 1, kind: WatchKind::Read }];
    let watching = Triggers { watches, ..Triggers::default() };
    for round in 0..40 {
        let triggers = if round % 4 == 3 { &watching } else { &Triggers::default() };
        twins.run(random.u64(1..400), triggers, &|| format!("round {round}"));
        // A snapshot shares the pages, so the next store moves one from under its alias.
        snapshots.push(twins.fast.snapshot());
    }
    assert!(twins.fast.hart().get(model.slot("s4").unwrap()) > 40, "too few traps were taken");
    assert!(twins.fast.statistics().compiled > 2000, "{:?}", twins.fast.statistics());
    let end = twins.fast.tick();
    twins.fast.restore(&snapshots[7]);
    twins.fast.run_to(end, &Triggers::default(), &Control::default());
    twins.run(0, &Triggers::default(), &|| "the replay".into());
}

#[test]
fn paging_protection_and_interrupts_are_exact() {
    check_paging(None);
}

#[test]
#[ignore = "needs SAIL_RISCV"]
fn normative_paging_protection_and_interrupts_are_exact() {
    check_paging(normative());
}
