//! Loads as whole numbers. Eight bytes with their weights stall linear arithmetic, so each memory
//! symbol is one unknown function for each size of load, and loads of different sizes are unrelated.

use super::Integers;
use super::number::{Number, numeral};
use crate::script::Encoding;
use strata_term::{Op, Term, post_order};
use z3::ast::Int;

/// A load looks past this many stores, and is otherwise an unknown.
const MOST_STORES: u32 = 48;

/// Words are kept signed and bytes unsigned, which is how most code reads them.
fn range(size: u32) -> (i128, i128) {
    if size == 1 { (0, 255) } else { (-(1 << (8 * size - 1)), (1 << (8 * size - 1)) - 1) }
}

/// The memory before its last `size` bytes were stored, their address and their value, if they
/// are next to each other.
fn last_store(mut memory: Term, size: u32) -> Option<(Term, Term, Term)> {
    let mut stored = Vec::new();
    for _ in 0..size {
        let (Op::Write, &[earlier, address, byte]) = (memory.op(), memory.args()) else {
            return None;
        };
        stored.insert(0, (address, byte));
        memory = earlier;
    }
    let (addresses, bytes): (Vec<_>, Vec<_>) = stored.into_iter().unzip();
    let is_run = (0..).zip(&addresses).all(|(at, &own)| own == addresses[0].add(Term::word(at)));
    is_run.then(|| (memory, addresses[0], Term::from_bytes(&bytes)))
}

impl<const NONLINEAR: bool> Integers<NONLINEAR> {
    /// `None` unless the term is a load of 1, 2, 4 or 8 bytes.
    pub(super) fn whole_load(&mut self, term: Term) -> Option<Number> {
        let (memory, address) = term.as_load().filter(|_| term.width().is_power_of_two())?;
        let (size, address) = (term.width() / 8, self.exact(address, true).text);
        let (least, greatest) = range(size);
        Some(Number::within(self.load(memory, &address, size, MOST_STORES), least, greatest))
    }

    fn load(&mut self, memory: Term, address: &str, size: u32, depth: u32) -> String {
        let key = (memory, address.to_owned(), size);
        if let Some(known) = self.loads.get(&key) {
            return known.clone();
        }
        let store = last_store(memory, size).or_else(|| last_store(memory, 1));
        let body = match (memory.op(), memory.args(), store) {
            (_, _, Some((earlier, at, value))) if depth > 0 => {
                post_order([value]).into_iter().for_each(|part| self.introduce(part));
                let (length, at) = (value.width() / 8, self.exact(at, true).text);
                let (old, mut overlapped) = (
                    self.load(earlier, address, size, depth - 1),
                    self.first_load(memory, address, size),
                );
                if length == size {
                    let value = self.exact(value, size > 1).text;
                    overlapped = format!("(ite (= {address} {at}) {value} {overlapped})");
                }
                let [above, below] = [(address, &*at, length, size), (&*at, address, size, length)]
                    .map(|(high, low, gap, room)| {
                        format!("(<= {gap} (- {high} {low}) {})", (1 << 64) - u128::from(room))
                    });
                format!("(ite (or {above} {below}) {old} {overlapped})")
            }
            (Op::Select, &[choice, a, b], _) if depth > 0 => {
                let [a, b] = [a, b].map(|arm| self.load(arm, address, size, depth - 1));
                format!("(ite {} {a} {b})", self.truths[&choice])
            }
            _ => self.first_load(memory, address, size),
        };
        let name = self.script.define("Int", &body);
        self.loads.insert(key, name.clone());
        name
    }

    /// A load from a memory about which nothing is said.
    fn first_load(&mut self, memory: Term, address: &str, size: u32) -> String {
        let script = &mut self.script;
        let function = self.functions.entry((memory, size)).or_insert_with(|| {
            let name = script.name("load");
            script.text += &format!("(declare-fun {name} (Int) Int)\n");
            name
        });
        let ((least, greatest), value) = (range(size), format!("({function} {address})"));
        format!("(ite (<= {} {value} {greatest}) {value} 0)", numeral(least))
    }

    /// A byte of the widest aligned load that the model has a value for.
    pub(super) fn modelled_byte(
        &self,
        model: &z3::Model,
        memory: Term,
        address: u64,
    ) -> Option<u128> {
        [8, 4, 2, 1].into_iter().find_map(|size| {
            let (name, sort) = (self.functions.get(&(memory, size))?, z3::Sort::int());
            let offset = address % u64::from(size);
            let load = z3::FuncDecl::new(&**name, &[&sort], &sort)
                .apply(&[&Int::from_i64((address - offset) as i64)]);
            let (least, greatest) = range(size);
            let value = i128::from(model.eval(&load, false)?.as_int()?.as_i64()?);
            let value = if (least..=greatest).contains(&value) { value } else { 0 };
            Some((value >> (8 * offset)) as u128)
        })
    }
}
