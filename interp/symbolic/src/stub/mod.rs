//! Functions whose code is not followed: those outside the program, SV-COMP's, and the parts of the
//! C library that have a contract here.
//!
//! A stub runs in steps, like a few instructions at its own address and the even ones after it. So
//! the explorer, the lifter and a replay all run the one definition, and a `memcpy` is a plain loop.

mod heap;
mod string;

use crate::{Storage, Unknown};
use rustc_hash::FxHashMap;
use std::collections::BTreeSet;
use std::sync::{Mutex, PoisonError};
use strata_isa::abi;
use strata_isa::{Model, Slot, SlotKind};
use strata_program::Type;
use strata_term::{Op, Term};
use string::Routine;

/// The most steps that a stub has.
const STEPS: u64 = 8;
const RESULT_SUFFIX: &str = "@result";

/// A variable of the proof that the program cannot see. It has 64 bits.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Ghost {
    /// How many results have been given to the call that returns to this address.
    Calls(u64),
    /// How many blocks `malloc` has given.
    Blocks,
    /// How many bytes may be used of the area with this home.
    Size(u64),
    /// Whether that area has been freed.
    Freed(u64),
}

/// What a stub runs on.
pub trait Surroundings: Storage {
    fn ghost(&mut self, ghost: Ghost) -> Term;
    fn set_ghost(&mut self, ghost: Ghost, value: Term);

    /// Lets all that other code can reach hold anything. Gives `false` if that may include the
    /// stack, through `arguments` or through memory.
    fn forget_memory(&mut self, arguments: &[Term]) -> bool;

    /// Tells of a result that could have been another.
    fn note_result(&mut self, _function: &str, _ty: &Type, _value: Term) {}
}

/// What one step of a stub comes to.
pub enum Step {
    /// With the next pc.
    Goes(Term),
    Fails(String),
    /// The run is over, and nothing is wrong with it.
    Exits,
    Unsupported(String),
}

#[derive(Clone, Debug, PartialEq)]
pub enum Stub {
    Fail,
    Exit,
    /// Exits unless its argument is true.
    Assume,
    /// Gives any value of the type, and does nothing else.
    Any(Type),
    /// Gives any value, of its type if that is declared, and may change all memory that it can reach.
    Outside {
        result: Option<Type>,
        argument_registers: usize,
    },
    /// It is outside the program, and does this, which no contract here covers.
    Irregular(&'static str),
    Allocate {
        is_cleared: bool,
    },
    Free,
    String(Routine),
}

impl Stub {
    /// The contract of a function of the C library.
    pub fn of_library(name: &str) -> Option<Self> {
        Some(match name {
            "abort" | "__assert_fail" | "__assert_func" | "__assert" | "__stack_chk_fail" => {
                Self::Fail
            }
            "exit" | "_exit" | "_Exit" => Self::Exit,
            "malloc" => Self::Allocate { is_cleared: false },
            "calloc" => Self::Allocate { is_cleared: true },
            "free" => Self::Free,
            _ => Self::String(Routine::named(name)?),
        })
    }

    /// The meaning of one of SV-COMP's functions.
    pub fn of_verifier(name: &str, xlen: u32, plain_char: &Type) -> Option<Self> {
        let Some(kind) = name.strip_prefix("__VERIFIER_nondet_") else {
            return match name {
                "reach_error" | "__VERIFIER_error" => Some(Self::Fail),
                "__VERIFIER_assume" => Some(Self::Assume),
                _ => None,
            };
        };
        Some(Self::Any(match kind {
            "bool" | "_Bool" => Type::Bool,
            "char" => plain_char.clone(),
            "uchar" => Type::unsigned(8),
            "short" => Type::signed(16),
            "ushort" => Type::unsigned(16),
            "int" => Type::signed(32),
            "uint" | "unsigned" => Type::unsigned(32),
            "long" => Type::signed(xlen),
            "ulong" | "size_t" | "pointer" => Type::unsigned(xlen),
            "longlong" | "loff_t" => Type::signed(64),
            "ulonglong" | "sector_t" => Type::unsigned(64),
            "float" => Type::Float { bits: 32 },
            "double" => Type::Float { bits: 64 },
            _ => Type::from_short_name(kind)?,
        }))
    }
}

/// What a function of the C or C++ library does that cannot be said of just any outside function.
pub fn irregularity(name: &str) -> Option<&'static str> {
    Some(match name.trim_start_matches('_') {
        "fesetround" | "fesetenv" | "fesetmode" | "feupdateenv" | "feholdexcept" => {
            "may change the rounding mode"
        }
        "setjmp" | "sigsetjmp" | "getcontext" | "swapcontext" | "vfork" => "may return twice",
        "cxa_throw" | "cxa_rethrow" | "Unwind_RaiseException" => "may go on in a handler",
        _ => return None,
    })
}

/// Whether this is the symbol for a call's first result, or the memory of its later ones.
pub fn is_result(leaf: Term) -> bool {
    matches!(leaf.op(), Op::Symbol(name) if name.ends_with(RESULT_SUFFIX))
}

#[derive(Default)]
pub struct Stubs {
    by_address: FxHashMap<u64, (String, Stub)>,
    /// The blocks that `malloc` gives, in order.
    pub blocks: Vec<Unknown>,
    /// What else may be freed.
    pub buffers: Vec<Unknown>,
    /// Whether floats are returned in float registers.
    pub has_float_abi: bool,
    /// Whether `malloc` fails only for a size that no block has.
    pub has_room: bool,
    /// The ends of the program's functions. A call that would return to one never returns.
    pub function_ends: Vec<u64>,
    used: Mutex<BTreeSet<u64>>,
}

impl Stubs {
    pub fn add(&mut self, address: u64, name: &str, stub: Stub) {
        self.by_address.insert(address, (name.to_owned(), stub));
    }

    pub fn addresses(&self) -> impl Iterator<Item = u64> {
        self.by_address.keys().copied()
    }

    pub fn allocates(&self) -> bool {
        self.by_address.values().any(|(_, stub)| matches!(stub, Stub::Allocate { .. }))
    }

    /// Those that have been run, by name.
    pub fn used(&self) -> Vec<&(String, Stub)> {
        let used = self.used.lock().unwrap_or_else(PoisonError::into_inner);
        used.iter().map(|address| &self.by_address[address]).collect()
    }

    /// The stub that has a step at `pc`, with its address and name.
    pub fn at(&self, pc: u64) -> Option<(u64, &str, &Stub)> {
        let starting = |step: u64| {
            let address = pc.checked_sub(2 * step)?;
            let (name, stub) = self.by_address.get(&address)?;
            let steps = match stub {
                Stub::Fail
                | Stub::Exit
                | Stub::Any(_)
                | Stub::Irregular(_)
                | Stub::Outside { .. } => 1,
                Stub::Assume | Stub::Free => 2,
                Stub::String(_) => string::STEPS,
                Stub::Allocate { .. } => heap::STEPS,
            };
            (step < steps).then_some((address, name.as_str(), stub))
        };
        (0..STEPS).take_while(|_| !self.by_address.is_empty()).find_map(starting)
    }

    /// `None` unless a stub has a step at `pc`.
    pub fn step(&self, model: &Model, pc: u64, on: &mut dyn Surroundings) -> Option<Step> {
        let (address, name, stub) = self.at(pc)?;
        self.used.lock().unwrap_or_else(PoisonError::into_inner).insert(address);
        let mut call = Call { stubs: self, model, on, name, address, step: (pc - address) / 2 };
        Some(match stub {
            Stub::Fail => Step::Fails(format!("it calls `{name}`")),
            Stub::Assume if call.step == 0 => {
                let holds = call.get("a0").nonzero();
                Step::Goes(holds.select(call.get(abi::name::RA), call.at(1)))
            }
            Stub::Exit | Stub::Assume => Step::Exits,
            Stub::Any(ty) => call.give_any(ty),
            Stub::Irregular(what) => Step::Unsupported(format!("`{name}` {what}")),
            Stub::Outside { result, argument_registers } => {
                call.outside(result.as_ref(), *argument_registers)
            }
            Stub::Allocate { is_cleared } => call.allocate(*is_cleared),
            Stub::Free => call.free(),
            Stub::String(routine) => call.string(*routine, 0),
        })
    }
}

fn bits_of(ty: &Type) -> u32 {
    if *ty == Type::Bool { 1 } else { ty.bits() }
}

/// A narrow integer is widened to 32 bits by its type, and from there by its sign. It fills two registers.
fn in_registers(value: Term, ty: &Type) -> Term {
    let is_signed = ty.integer().is_some_and(|(_, signed)| signed);
    value.resize(value.width().max(32), is_signed).sign_extend(128)
}

/// One step of a stub, in progress.
struct Call<'a> {
    stubs: &'a Stubs,
    model: &'a Model,
    on: &'a mut dyn Surroundings,
    name: &'a str,
    address: u64,
    step: u64,
}

impl Call<'_> {
    fn slot(&self, register: &str) -> Slot {
        self.model
            .slot(register)
            .expect("a function has been entered, so the model has its registers")
    }

    fn get(&mut self, register: &str) -> Term {
        self.on.register(self.slot(register))
    }

    fn set(&mut self, register: &str, value: Term) {
        self.on.set_register(self.slot(register), value);
    }

    /// The pc of one of the stub's steps.
    fn at(&self, step: u64) -> Term {
        Term::constant(self.model.xlen(), (self.address + 2 * step).into())
    }

    fn back(&mut self) -> Step {
        Step::Goes(self.get(abi::name::RA))
    }

    /// Counts a call, and gives a way to make values that are new to it. The first of each is a plain
    /// symbol, which the solver and the search for invariants handle best.
    fn new_values(&mut self) -> impl Fn(&str, u32) -> Term + use<> {
        let site = self.get(abi::name::RA).as_u64().unwrap_or_default();
        let earlier = self.on.ghost(Ghost::Calls(site));
        self.on.set_ghost(Ghost::Calls(site), earlier.add(Term::word(1)));
        let function = self.name.trim_start_matches("__VERIFIER_").to_owned();
        move |part, bits| {
            let name = format!("{function}{part}_{site:x}{RESULT_SUFFIX}");
            let later = Term::memory(&name).read(earlier.mul(Term::word(8)), bits.div_ceil(8));
            earlier.nonzero().select(later.truncate(bits), Term::symbol(&name, bits))
        }
    }

    fn give_any(&mut self, ty: &Type) -> Step {
        let (xlen, bits) = (self.model.xlen(), bits_of(ty));
        let value = self.new_values()("", bits).zero_extend(ty.bits());
        self.on.note_result(self.name, ty, value);
        if matches!(ty, Type::Float { .. }) && self.stubs.has_float_abi {
            let boxed = if bits < 64 { Term::ones(64 - bits).concat(value) } else { value };
            self.set("fa0", boxed.truncate(self.model.slot_info(self.slot("fa0")).width));
        } else {
            let whole = in_registers(value, ty);
            self.set("a0", whole.truncate(xlen));
            self.set("a1", whole.extract(2 * xlen - 1, xlen));
        }
        self.back()
    }

    fn outside(&mut self, ty: Option<&Type>, argument_registers: usize) -> Step {
        let back = self.get(abi::name::RA);
        if back.as_u64().is_some_and(|back| self.stubs.function_ends.contains(&back)) {
            return Step::Exits;
        }
        let slots = abi::name::ARGUMENTS
            .iter()
            .take(argument_registers)
            .filter_map(|name| self.model.slot(name));
        let arguments: Vec<Term> = slots.map(|slot| self.on.register(slot)).collect();
        if !self.on.forget_memory(&arguments) {
            let name = self.name;
            return Step::Unsupported(format!(
                "`{name}` is outside the program, and may change a local variable"
            ));
        }
        let is_void = ty == Some(&Type::Void);
        let (value, result) = (self.new_values(), self.slot("a0"));
        for info in self.model.slots() {
            let is_register = matches!(info.kind, SlotKind::Integer(_) | SlotKind::Float(_));
            if info.slot == result {
                let whole = Type::signed(info.width);
                let ty = ty
                    .filter(|ty| ty.integer().is_some() && ty.bits() <= info.width)
                    .unwrap_or(&whole);
                let given = value("", bits_of(ty)).zero_extend(ty.bits());
                self.on.set_register(result, in_registers(given, ty).truncate(info.width));
                if !is_void {
                    self.on.note_result(self.name, ty, given);
                }
            } else if is_register && abi::name::is_scratch(&info.name) {
                self.on.set_register(info.slot, value(&format!("_{}", info.name), info.width));
            }
        }
        Step::Goes(back)
    }
}
