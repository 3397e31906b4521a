//! Which of a program's functions stand for a contract.

use super::Task;
use strata_program::{FloatAbi, Signature, SymbolKind, Type};
use strata_symbolic::{Stub, Stubs, irregularity};

/// A stub's steps take up addresses, so a shorter function is followed instead.
const SHORTEST_REPLACED: u64 = 12;
/// A program that defines one of these is linked with a C library: glibc or musl, newlib, picolibc.
const LIBRARY_MARKS: [&str; 3] = ["__libc_start_main", "_impure_ptr", "__libc_init_array"];

impl Task {
    pub(super) fn stubs(&self) -> Stubs {
        let (program, layout) = (&self.program, &self.layout);
        let plain_char = program.named_type("char").unwrap_or(Type::unsigned(8));
        let verifier = |name: &str| Stub::of_verifier(name, program.xlen, &plain_char);
        let has_library = LIBRARY_MARKS.iter().any(|mark| program.symbols.named(mark).is_some());
        let functions =
            || program.symbols.iter().filter(|symbol| symbol.kind == SymbolKind::Function);
        let mut found: Vec<(u64, &str, Stub)> = Vec::new();
        for symbol in functions().filter(|symbol| symbol.address != layout.entry) {
            // The user's own `strlen` is code like any other, and the debug information tells it apart.
            let is_replaced = |stub: &Stub| {
                let is_own =
                    || program.function_at(symbol.address).is_some_and(|it| it.signature.declared);
                *stub == Stub::Fail || has_library && symbol.size >= SHORTEST_REPLACED && !is_own()
            };
            let stub = verifier(&symbol.name)
                .or_else(|| Stub::of_library(&symbol.name).filter(is_replaced));
            found.extend(stub.map(|stub| (symbol.address, &*symbol.name, stub)));
        }
        for (name, &address) in
            layout.bound_functions.iter().filter(|bound| *bound.1 != layout.entry)
        {
            found.extend(Stub::of_library(name).map(|stub| (address, &**name, stub)));
        }
        for outside in &layout.outside {
            let known = verifier(&outside.name).or_else(|| Stub::of_library(&outside.name));
            found.push((
                outside.address,
                &outside.name,
                known.unwrap_or_else(|| self.outside(&outside.name)),
            ));
        }
        let is_verifier_task = found.iter().any(|(_, name, _)| verifier(name).is_some());
        let mut stubs = Stubs::default();
        stubs.has_float_abi = program.float_abi != FloatAbi::Soft;
        stubs.has_room = is_verifier_task;
        stubs.function_ends = functions().map(|symbol| symbol.address + symbol.size).collect();
        for (address, name, stub) in found {
            match stub {
                // SV-COMP uses it to discard a run.
                Stub::Fail if is_verifier_task && name == "abort" => {
                    stubs.add(address, name, Stub::Exit)
                }
                // A run that is under way has a heap of its own.
                Stub::Allocate { .. } | Stub::Free if self.midway.is_some() => {}
                Stub::Outside { .. } if self.midway.is_some() => {}
                stub => stubs.add(address, name, stub),
            }
        }
        stubs
    }

    fn outside(&self, name: &str) -> Stub {
        let frees = ["realloc", "reallocarray"].contains(&name).then_some("may free a block");
        if let Some(what) = irregularity(name).or(frees) {
            return Stub::Irregular(what);
        }
        let Some(declared) = self.program.declaration(name) else {
            return Stub::Outside { result: None, argument_registers: usize::MAX };
        };
        let Signature { parameters, result, .. } = declared.signature;
        let is_plain =
            |ty: &Type| *ty == Type::Void || ty.is_scalar() && ty.bits() <= self.program.xlen;
        let is_counted = !declared.is_variadic
            && is_plain(&result)
            && parameters.iter().all(|it| is_plain(&it.ty));
        let argument_registers = if is_counted { parameters.len() } else { usize::MAX };
        if declared.returns {
            Stub::Outside { result: Some(result), argument_registers }
        } else {
            Stub::Exit
        }
    }
}
