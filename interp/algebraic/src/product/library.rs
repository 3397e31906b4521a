//! The functions of the C library that a compiler knows, and so may call, drop or swap unasked.

use strata_program::{Declaration, Parameter, Program, Signature, Type};

const COMPUTATION_PREFIXES: [&str; 3] = ["mem", "str", "__"];
const COMPUTATIONS: [&str; 39] = [
    "abs", "acos", "asin", "atan", "atan2", "bcmp", "bzero", "calloc", "cbrt", "ceil", "copysign",
    "cos", "cosh", "exp", "exp2", "fabs", "floor", "fma", "fmax", "fmin", "fmod", "free", "hypot",
    "labs", "llabs", "log", "log10", "log2", "malloc", "pow", "round", "sin", "sincos", "sinh",
    "sprint", "sqrt", "stpcpy", "tan", "tanh",
];
const OUTPUT: [&str; 7] = ["fprintf", "fputc", "fputs", "fwrite", "printf", "putchar", "puts"];

/// A call of it may be computed in place, or merged with another.
pub fn is_computation(name: &str) -> bool {
    [name, name.strip_suffix('f').unwrap_or(name)].iter().any(|own| COMPUTATIONS.contains(own))
        || COMPUTATION_PREFIXES.iter().any(|prefix| name.starts_with(prefix))
}

/// A call of it may be replaced by a call of another of these.
pub fn is_output(name: &str) -> bool {
    OUTPUT.contains(&name)
}

/// The program's prototype of a function. It has none for a call that the compiler made up.
pub fn declaration(program: &Program, name: &str) -> Option<Declaration> {
    let (int, size) = (Type::signed(32), Type::unsigned(program.xlen));
    let pointer = Type::pointer(Type::Void, program.xlen);
    let (result, parameters) = match name {
        "memcpy" | "memmove" => (&pointer, vec![&pointer, &pointer, &size]),
        "memset" => (&pointer, vec![&pointer, &int, &size]),
        "memcmp" => (&int, vec![&pointer, &pointer, &size]),
        "strlen" => (&size, vec![&pointer]),
        "puts" => (&int, vec![&pointer]),
        "putchar" => (&int, vec![&int]),
        "fputc" => (&int, vec![&int, &pointer]),
        "fputs" => (&int, vec![&pointer, &pointer]),
        "fwrite" => (&size, vec![&pointer, &size, &size, &pointer]),
        _ => return program.declaration(name),
    };
    let parameters =
        parameters.into_iter().map(|ty| Parameter { name: String::new(), ty: ty.clone() });
    let signature =
        Signature { parameters: parameters.collect(), result: result.clone(), declared: true };
    program.declaration(name).or(Some(Declaration { signature, is_variadic: false, returns: true }))
}
