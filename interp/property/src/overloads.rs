//! Which of the program's functions a call means: an overload, or a method of an object's class.

use crate::{Problem, Scope, Value};
use strata_program::{Parameter, Program, QualifiedName, Signature, SymbolKind, Type};

/// How many base classes are searched. Damaged debug information can nest without end.
const MOST_CLASSES: usize = 256;

/// A function and all that it is to be given.
pub(crate) struct Call {
    pub function: Value,
    pub arguments: Vec<Value>,
}

struct Candidate {
    address: u64,
    name: String,
    /// None if no debug information describes it.
    signature: Option<Signature>,
}

impl Candidate {
    fn takes_object(&self) -> bool {
        let first = self.signature.as_ref().map(|it| it.parameters.first());
        first.is_none_or(|first| first.is_some_and(|it| it.name == "this" || it.name == "self"))
    }

    /// Those that the caller writes between the parentheses.
    fn parameters(&self) -> Option<&[Parameter]> {
        Some(&self.signature.as_ref()?.parameters[usize::from(self.takes_object())..])
    }

    fn function(&self, xlen: u32) -> Value {
        Value::in_memory(Type::Function, self.address, xlen)
    }
}

fn candidates_in(image: &Program, name: &str) -> Vec<Candidate> {
    let name = format!("::{name}");
    let symbols = image.symbols.matching(&name).filter(|symbol| {
        // A copy that was specialised, such as `f.isra.0`, no longer takes what `f` declares.
        symbol.kind == SymbolKind::Function && !symbol.display_name().contains("[clone")
    });
    let mut found = Vec::from_iter(symbols.map(|symbol| Candidate {
        address: symbol.address,
        name: symbol.display_name().into_owned(),
        signature: image.prototype(symbol.address),
    }));
    found.dedup_by_key(|candidate| candidate.address);
    found
}

/// Those of the first file that has any.
fn candidates(name: &str, scope: &dyn Scope) -> Vec<Candidate> {
    let images = scope.program().into_iter().chain(scope.libraries().iter().map(|it| &**it));
    images.map(|image| candidates_in(image, name)).find(|it| !it.is_empty()).unwrap_or_default()
}

/// How far an argument is from fitting a parameter. None if C++ would not convert it.
fn distance(argument: &Type, parameter: &Type) -> Option<u32> {
    use Type::{Array, Float, Pointer, Record, Reference, Void};
    match (argument, parameter) {
        (_, Reference { to, .. }) => distance(argument, to),
        _ if argument == parameter => Some(0),
        (Pointer { to: own, .. } | Array { element: own, .. }, Pointer { to, .. }) => {
            let is_base = own.record().is_some() && to.record().is_some();
            (own == to).then_some(0).or((is_base || **to == Void).then_some(2))
        }
        (Record(_), Record(_)) => Some(3),
        (Pointer { .. }, _) | (_, Pointer { .. }) => None,
        (Float { .. }, Float { .. }) => Some(1),
        _ if argument.integer().is_some()
            && *parameter == Type::signed(32)
            && argument.size() < 4 =>
        {
            Some(1)
        }
        _ => (argument.is_scalar() && parameter.is_scalar()).then_some(2),
    }
}

/// The one that fits best. If there is no choice, it is taken whatever its parameters are.
fn best(name: &str, all: Vec<Candidate>, arguments: &[Value]) -> Result<Candidate, Problem> {
    let total = |candidate: &Candidate| -> Option<u32> {
        let parameters = candidate.parameters().filter(|it| it.len() == arguments.len())?;
        arguments.iter().zip(parameters).map(|(own, wanted)| distance(&own.ty, &wanted.ty)).sum()
    };
    let least = all.iter().filter_map(total).min();
    let tied = Vec::from_iter((0..all.len()).filter(|&index| total(&all[index]) == least));
    // A method and its `const` twin do the same.
    let is_alike = |&index: &usize| {
        all[index].name.trim_end_matches(" const") == all[tied[0]].name.trim_end_matches(" const")
    };
    if tied.iter().all(is_alike) {
        return Ok(all.into_iter().nth(tied[0]).expect("some candidate is the best"));
    }
    let names = Vec::from_iter(tied.iter().take(8).map(|&index| all[index].name.as_str()));
    let names = names.join("`, `");
    Err(format!("`{name}` could be any of `{names}`; cast the arguments, or quote one of these")
        .into())
}

/// `function` is what `name` means outside a call, which is any one of its overloads.
pub(crate) fn of_function(
    name: &str,
    function: Value,
    arguments: Vec<Value>,
    scope: &dyn Scope,
) -> Result<Call, Problem> {
    let address = function.address().and_then(|it| it.as_u64());
    let is_open = function.ty == Type::Function && !name.contains('(');
    let overloads = address.filter(|_| is_open).and_then(|address| {
        let image = scope.image_at(address)?;
        let own = image.symbols.at(address)?.0.display_name();
        QualifiedName::parse(name).matches(&QualifiedName::parse(&own)).then_some(())?;
        Some(candidates_in(image, name)).filter(|all| all.len() > 1)
    });
    let chosen = overloads.map(|all| best(name, all, &arguments)).transpose()?;
    Ok(Call { function: chosen.map_or(function, |it| it.function(scope.xlen())), arguments })
}

/// The object or base class that has methods of this name, and those methods.
fn declared(object: &Value, name: &str, scope: &mut dyn Scope) -> Option<(Value, Vec<Candidate>)> {
    let mut pending = vec![object.clone()];
    for _ in 0..MOST_CLASSES {
        let object = pending.pop()?;
        let Some(record) = object.ty.record() else { continue };
        let own = record.name.as_ref().map(|class| candidates(&format!("{class}::{name}"), scope));
        if let Some(own) = own.filter(|own| !own.is_empty()) {
            return Some((object, own));
        }
        let bases = record.members().iter().rev().filter(|member| member.is_base());
        pending.extend(bases.map(|member| object.member(member, scope)));
    }
    None
}

/// Whether a function is in the vtable of an object's class.
fn is_virtual(function: u64, object: &Value, scope: &mut dyn Scope) -> bool {
    let (xlen, word) = (scope.xlen(), Type::unsigned(scope.xlen()));
    let inside = object.part(0, word.clone()).known(scope).unwrap_or(0).wrapping_sub(1);
    let table = scope.image_at(inside).and_then(|image| image.symbols.at(inside));
    let table =
        table.map_or(0..0, |(it, _)| it.address..it.address.saturating_add(it.size.min(1 << 16)));
    table
        .step_by(xlen as usize / 8)
        .any(|slot| Value::in_memory(word.clone(), slot, xlen).known(scope) == Ok(function))
}

/// `object.name(arguments)`. Nothing if the program has no code for a method of that name.
pub(crate) fn of_method(
    object: &Value,
    name: &str,
    mut arguments: Vec<Value>,
    scope: &mut dyn Scope,
) -> Result<Option<Call>, Problem> {
    let choose = |object: &Value, scope: &mut dyn Scope| {
        let found = declared(object, name, scope);
        found.map(|(this, all)| Ok::<_, Problem>((this, best(name, all, &arguments)?))).transpose()
    };
    let mut chosen = choose(object, scope)?;
    if let Some(whole) = object.most_derived(scope)
        && let Some(overrider) = choose(&whole, scope)?
        && (chosen.is_none() || is_virtual(overrider.1.address, &whole, scope))
    {
        chosen = Some(overrider);
    }
    let Some((this, method)) = chosen else { return Ok(None) };
    if method.takes_object() {
        let is_undescribed = method.signature.is_none();
        let pointer = this.pointer(scope.xlen()).filter(|_| is_undescribed);
        arguments.insert(0, pointer.unwrap_or(this));
    }
    Ok(Some(Call { function: method.function(scope.xlen()), arguments }))
}
