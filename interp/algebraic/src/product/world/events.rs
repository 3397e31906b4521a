//! Calls of unknown functions, and fences. Whoever is on the other side of one sees all the memory
//! outside the frames, and may change it. The nth event does the same on both sides.

use super::{EVENTS, FIRST_GLOBAL, HEAP, HISTORY, World};
use crate::caller::is_saved;
use crate::lift::surroundings::{Callee, Here};
use crate::ml::Location;
use crate::product::library;
use strata_isa::{SlotKind, Summary};
use strata_program::{Declaration, Type};
use strata_symbolic::irregularity;
use strata_term::{Op, Term, post_order};

const ARGUMENT_REGISTERS: usize = 8;
const INTERFERENCE: &str = "interference";
const CLOBBERED: &str = "clobbered";
/// Calling one of these is as good as a trap, so the library behind them need not be lifted.
pub const FAILURES: [&str; 4] = ["abort", "__assert_fail", "__assert_func", "__stack_chk_fail"];

/// What outside functions return: eight bytes for each event, in order.
pub fn answers() -> Term {
    Term::memory("answers@outside")
}

/// Whether a term is a change that an event made to memory.
pub fn is_interference(term: Term) -> bool {
    matches!(term.op(), Op::Apply(name) if name.starts_with(INTERFERENCE))
}

/// How an instruction orders memory, if it does.
pub fn fence_in(summary: &Summary) -> Option<String> {
    let set = |bits: u8| -> String {
        "iorw"
            .chars()
            .zip((0..4).rev())
            .filter(|(_, bit)| bits >> bit & 1 == 1)
            .map(|own| own.0)
            .collect()
    };
    let fences =
        summary.fences.iter().map(|own| format!("fence {},{}", set(own.before), set(own.after)));
    let acquires = summary.accesses.iter().any(|own| own.acquire).then(|| "an acquire".to_owned());
    let releases = summary.accesses.iter().any(|own| own.release).then(|| "a release".to_owned());
    fences.chain(acquires).chain(releases).reduce(|first, next| format!("{first} and {next}"))
}

/// What an integer register holds for the value of this type that is in its low bits.
pub fn extended(register: Term, ty: &Type) -> Term {
    match ty.integer() {
        _ if *ty == Type::Bool => register.truncate(1).zero_extend(register.width()),
        Some((bits, signed)) if bits < register.width() => {
            register.truncate(bits).resize(register.width(), signed || bits == 32)
        }
        _ => register,
    }
}

/// Nobody set it, so it is no argument.
fn is_left_over(value: Term) -> bool {
    match value.op() {
        Op::Symbol(name) => name.starts_with('$'),
        op => op == Op::Apply(CLOBBERED),
    }
}

impl World<'_> {
    /// How the events so far have changed a byte of an array. The array holds each byte xor this.
    pub(super) fn interference(&self, here: &mut dyn Here, part: usize, index: Term) -> Term {
        let events = here.get(Location::Outer(EVENTS));
        let change = Term::apply(&format!("{INTERFERENCE} {part}"), 8, &[events, index]);
        events.nonzero().select(change, Term::zero(8))
    }

    /// Gives the event's number, from 0.
    pub(super) fn record_event(&self, here: &mut dyn Here, name: &str, arguments: &[Term]) -> Term {
        let (number, mut seen) = (here.get(Location::Outer(EVENTS)), arguments.to_vec());
        seen.push(here.rounding_mode());
        let globals = self.globals.borrow_mut().current();
        for part in [HEAP].into_iter().chain(globals.into_iter().map(|own| FIRST_GLOBAL + own)) {
            let value = here.get(Location::Outer(part));
            if value.is_memory() {
                seen.push(value.read_byte(Term::symbol("byte@any", 64)));
            } else {
                seen.push(value);
                let change =
                    Term::apply(&format!("{INTERFERENCE} {part}"), value.width(), &[number]);
                here.set(Location::Outer(part), value.xor(change));
            }
        }
        let named =
            Term::apply(&format!("event {name}"), 64, &[here.get(Location::Outer(HISTORY))]);
        let add = |history, value: Term| Term::apply("with", 64, &[history, value.zero_extend(64)]);
        here.set(Location::Outer(HISTORY), seen.into_iter().fold(named, add));
        here.set(Location::Outer(EVENTS), number.add(Term::word(1)));
        number
    }

    pub(super) fn call(&self, here: &mut dyn Here, target: u64, is_call: bool) -> Callee {
        let (image, program) = (self.image(), &self.image().program);
        let outside = image.layout.outside_at(target).filter(|outside| outside.address == target);
        let entered =
            program.symbols.at(target).filter(|(_, offset)| *offset == 0).map(|own| own.0);
        let name = outside.map(|own| &own.name).or(entered.map(|symbol| &symbol.name));
        if name.is_some_and(|name| FAILURES.contains(&name.as_str())) {
            return Callee::Ended;
        }
        let is_loop =
            entered.is_some_and(|own| here.pc().wrapping_sub(own.address) < own.size) && !is_call;
        let assumed = self.assumed.iter().position(|&entry| entry == target && !is_loop);
        let (name, declaration) = match (outside, assumed) {
            (Some(outside), _) => {
                if let Some(why) = irregularity(&outside.name) {
                    here.require(
                        Term::FALSE,
                        &format!("is never reached (`{}` {why})", outside.name),
                    );
                }
                self.findings.borrow_mut().outside_calls.insert(outside.name.clone());
                (outside.name.clone(), library::declaration(program, &outside.name))
            }
            (None, Some(index)) => {
                here.require(
                    here.rounding_mode().nonzero().not(),
                    "recurses with floats rounding to nearest",
                );
                self.findings.borrow_mut().has_other_calls = true;
                let own = &self.pair.tasks[self.side].function;
                let function = Some(own.clone()).filter(|own| own.address == target);
                let signature =
                    function.or_else(|| program.function_at(target)).map(|own| own.signature);
                let declare =
                    |signature| Declaration { signature, is_variadic: false, returns: true };
                (format!("recursion {index}"), signature.filter(|own| own.declared).map(declare))
            }
            (None, None) => return Callee::Followed,
        };
        let arguments = self.arguments(here, declaration.as_ref()).unwrap_or_else(|| {
            let shows =
                format!("is never reached (it is not known what `{name}` takes; compile with -g)");
            here.require(Term::FALSE, &shows);
            Vec::new()
        });
        let number = self.record_event(here, &name, &arguments);
        if declaration.as_ref().is_some_and(|declaration| !declaration.returns) {
            return Callee::Ended;
        }
        self.come_back(here, number, declaration.as_ref().map(|own| &own.signature.result));
        Callee::Returned
    }

    /// A jump to an address that the caller gave is a call of an unknown function.
    pub(super) fn call_back(&self, here: &mut dyn Here, target: Term) -> Callee {
        let is_from_table =
            post_order([target]).iter().any(|part| part.op() == Op::Select && part.width() > 8);
        let Some(mut arguments) = (!is_from_table).then(|| self.arguments(here, None)).flatten()
        else {
            return Callee::Followed;
        };
        arguments.push(target);
        self.findings.borrow_mut().addresses.push(target);
        self.findings.borrow_mut().has_other_calls = true;
        let number = self.record_event(here, "through a pointer", &arguments);
        self.come_back(here, number, None);
        Callee::Returned
    }

    /// `None` if some may be on the stack.
    fn arguments(
        &self,
        here: &mut dyn Here,
        declaration: Option<&Declaration>,
    ) -> Option<Vec<Term>> {
        let (xlen, flen) = (self.pair.model().xlen(), self.image().program.float_abi.bits());
        let (mut integers, mut floats) = (0..ARGUMENT_REGISTERS, 0..ARGUMENT_REGISTERS);
        let (mut found, signature) = (Vec::new(), declaration.map(|own| &own.signature));
        signature
            .is_none_or(|own| own.result.is_scalar() || own.result == Type::Void)
            .then_some(())?;
        for ty in signature.into_iter().flat_map(|own| &own.parameters).map(|own| &own.ty) {
            found.push(if matches!(ty, Type::Float { bits } if *bits <= flen.min(64)) {
                self.register(here, &format!("fa{}", floats.next()?))
            } else {
                (ty.is_scalar() && ty.bits() <= xlen).then_some(())?;
                let value = self.register(here, &format!("a{}", integers.next()?));
                here.require(
                    extended(value, ty).equal(value),
                    "passes its arguments as the psABI says",
                );
                self.expose(here, value, ty.pointee().is_some())
            });
        }
        if declaration.is_none_or(|own| own.is_variadic) {
            let rest: Vec<Term> =
                integers.map(|at| self.register(here, &format!("a{at}"))).collect();
            let count = rest.iter().position(|&value| is_left_over(value))?;
            found.extend(rest[..count].iter().map(|&value| self.expose(here, value, true)));
        }
        if declaration.is_none() && flen > 0 {
            let rest = floats.map(|at| self.register(here, &format!("fa{at}")));
            found.extend(rest.take_while(|&value| !is_left_over(value)));
        }
        Some(found)
    }

    /// What a callee may do to the registers.
    fn come_back(&self, here: &mut dyn Here, event: Term, result: Option<&Type>) {
        let answer = answers().read(event.shl(Term::word(3)), 8);
        for info in self.pair.model().scalar_slots() {
            let clobbered = Term::apply(CLOBBERED, 64, &[event, Term::word(info.slot.0.into())]);
            let (answer, clobbered) =
                (answer.truncate(info.width.min(64)), clobbered.resize(info.width, false));
            let value = match (info.kind, result) {
                (SlotKind::Integer(10), Some(Type::Void)) => clobbered,
                (SlotKind::Integer(10), _) => result.map_or(answer, |ty| extended(answer, ty)),
                (SlotKind::Float(10), Some(Type::Float { bits: 32 })) if info.width == 64 => {
                    Term::ones(32).concat(answer.truncate(32))
                }
                (SlotKind::Float(10), Some(Type::Float { .. })) => answer,
                (SlotKind::Pc | SlotKind::Counter | SlotKind::Integer(0..=4), _) => continue,
                (kind, _) if is_saved(kind) => continue,
                _ => clobbered,
            };
            here.set(Location::Register(info.slot), value);
        }
    }
}
