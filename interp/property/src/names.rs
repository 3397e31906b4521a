//! What a name means: a variable of the scope, or else something of the program.

use crate::{Moment, Place, Problem, Scope, Value};
use strata_program::{SymbolKind, Type, closest_name};
use strata_term::Term;

pub(crate) fn lookup(
    name: &str,
    at: Moment,
    scope: &mut dyn Scope,
) -> Result<Option<Value>, Problem> {
    if let Some(value) = scope.variable(name, at)? {
        return Ok(Some(value));
    }
    if let Some(variable) = scope.program().and_then(|program| program.thread_local(name)) {
        let Some(pointer) = scope.register("tp", at)? else { return Ok(None) };
        let base = pointer.bits(scope)?.resize(scope.xlen(), false);
        let address = base.add(base.like(variable.address.into()));
        return Ok(Some(Value::at(variable.ty, Place::Memory { address, at })));
    }
    if let Some(value) = of_program(name, at, scope) {
        return Ok(Some(value));
    }
    match scope.program().and_then(|program| program.constant(name)) {
        Some(constant) => Value::of_variable(&constant, scope).map(Some),
        None if name == "output" => scope.variable("result", at),
        None => Ok(None),
    }
}

fn of_program(name: &str, at: Moment, scope: &dyn Scope) -> Option<Value> {
    let program = scope.program()?;
    let stored = |ty, address| Value {
        ty,
        place: Place::Memory { address: Term::word(address).truncate(scope.xlen()), at },
        spelling: program.spelling_of(name, address),
    };
    let symbol = program.symbols.named(name);
    match symbol.map(|symbol| (symbol.kind, symbol.address)) {
        Some((SymbolKind::Function, address)) => Some(stored(Type::Function, address)),
        Some((SymbolKind::Absolute, value)) => {
            Some(Value::new(Type::unsigned(scope.xlen()), Term::word(value)))
        }
        _ => program
            .global(name)
            .map(|global| stored(global.ty, global.address))
            .or_else(|| symbol.map(|label| stored(Type::Function, label.address)))
            .or_else(|| {
                program.enumerator(name).map(|(ty, bits)| Value::new(ty, Term::word(bits)))
            }),
    }
}

/// What to try when `name` means nothing.
pub(crate) fn advice(name: &str, scope: &mut dyn Scope) -> Option<String> {
    if matches!(scope.register(name, Moment::Now), Ok(Some(_))) {
        return Some(format!("the register is written `${name}`"));
    }
    let known = scope.known_names();
    let nearby = known.iter().map(String::as_str).chain(["MININT", "MAXINT", "true", "false"]);
    let globals = || {
        scope
            .program()
            .into_iter()
            .flat_map(|program| program.symbols.iter())
            .map(|symbol| symbol.name.as_str())
    };
    match closest_name(name, nearby).or_else(|| closest_name(name, globals())) {
        Some(near) => Some(format!("did you mean `{near}`?")),
        None => (1..=16)
            .contains(&known.len())
            .then(|| format!("the names here are {}", known.join(", "))),
    }
}
