//! The signals to which a binding gives a role.

mod find;

use strata_term::Term;

pub struct Ports {
    /// The input, and its value under reset.
    pub reset: (Term, bool),
    /// An input that is taken as it is just before the edge: 0, or 1 for a falling edge.
    pub clock: Option<(Term, bool)>,
    /// An input, or always 0.
    pub stall: Term,
    pub memory: Storage,
    pub retire: Term,
    pub report: Report<Term>,
}

pub enum Storage {
    /// The words of an array in the design, as cells, and their width.
    Array { cells: Vec<usize>, width: u32 },
    /// In an order in which no request depends on a later answer.
    Ports([Port; 2]),
}

/// Memory answers in the same cycle, by aligned words, and writes at the edge.
#[derive(Clone, Copy)]
pub struct Port {
    pub valid: Term,
    pub address: Term,
    pub strobes: Term,
    pub written: Term,
    /// An input.
    pub answer: Term,
}

impl Port {
    pub fn request(&self) -> [Term; 4] {
        [self.valid, self.address, self.strobes, self.written]
    }

    pub fn bytes(&self) -> u32 {
        self.answer.width() / 8
    }
}

/// What a core shows when an instruction retires, as terms or as their values.
#[derive(Clone, Debug)]
pub enum Report<T> {
    /// The state after the instruction, by the model's names. A core need not signal traps.
    State {
        trap: Option<T>,
        registers: Vec<(String, T)>,
    },
    Rvfi(Rvfi<T>),
}

/// The RISC-V Formal Interface. A register is its number and its value.
#[derive(Clone, Copy, Debug)]
pub struct Rvfi<T> {
    pub word: T,
    pub trap: T,
    pub halt: T,
    /// It is the first instruction of a handler, so the pc may have jumped.
    pub interrupted: T,
    pub operands: [(T, T); 2],
    pub result: (T, T),
    pub pc: T,
    pub next_pc: T,
    pub address: T,
    pub read_mask: T,
    pub write_mask: T,
    pub loaded: T,
    pub stored: T,
}

impl<T: Copy> Report<T> {
    pub fn map<U>(&self, mut f: impl FnMut(T) -> U) -> Report<U> {
        match self {
            Self::State { trap, registers } => Report::State {
                trap: trap.map(&mut f),
                registers: registers
                    .iter()
                    .map(|(name, value)| (name.clone(), f(*value)))
                    .collect(),
            },
            Self::Rvfi(it) => Report::Rvfi(Rvfi {
                word: f(it.word),
                trap: f(it.trap),
                halt: f(it.halt),
                interrupted: f(it.interrupted),
                operands: it.operands.map(|(number, value)| (f(number), f(value))),
                result: (f(it.result.0), f(it.result.1)),
                pc: f(it.pc),
                next_pc: f(it.next_pc),
                address: f(it.address),
                read_mask: f(it.read_mask),
                write_mask: f(it.write_mask),
                loaded: f(it.loaded),
                stored: f(it.stored),
            }),
        }
    }

    pub fn trap(&self) -> Option<T> {
        match self {
            Self::State { trap, .. } => *trap,
            Self::Rvfi(rvfi) => Some(rvfi.trap),
        }
    }
}

impl Ports {
    /// The inputs that are fixed, during reset or after it.
    pub fn tied(&self, is_in_reset: bool) -> Vec<(Term, Term)> {
        let reset = (self.reset.0, self.reset.1 == is_in_reset);
        [reset]
            .into_iter()
            .chain(self.clock)
            .map(|(input, high)| (input, Term::bool(high)))
            .collect()
    }

    pub fn bus(&self) -> &[Port] {
        if let Storage::Ports(ports) = &self.memory { ports } else { &[] }
    }
}
