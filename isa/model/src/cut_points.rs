//! Whether a model has the functions that its binding names, with the right types.

use crate::Model;
use crate::binding::Binding;
use std::collections::BTreeSet;
use strata_base::Diagnostic;
use strata_sail::ir::Function;

/// The types of the adapter's functions, as parameters and then the result.
const REQUIRED: [(&str, &[&str]); 5] = [
    ("strata_reset", &["bits(64)", "unit"]),
    ("strata_step", &["unit"]),
    ("strata_length", &["bits(16)", "int"]),
    ("strata_disassemble", &["bits(32)", "string"]),
    ("strata_assemble", &["string", "option(bits(32))"]),
];

impl Model {
    pub(crate) fn definition(&self, name: &str) -> Option<&Function> {
        self.functions.get(name).map(|id| &self.program.functions[id.index()])
    }

    /// The functions that the binding names and the model lacks, or has with another type.
    pub(crate) fn cut_point_problems(&self) -> Vec<Diagnostic> {
        let Binding { execute, decode, replace, .. } = &self.binding;
        let replacements = || {
            [
                &replace.always,
                &replace.user,
                &replace.bare,
                &replace.summary,
                &replace.trace,
                &replace.fault,
            ]
            .into_iter()
            .flatten()
        };
        let named = replacements().flat_map(|(name, replacement)| [name, replacement]);
        let named = named
            .chain(&replace.ignore)
            .chain(decode.values())
            .chain([execute])
            .map(String::as_str);
        let missing: BTreeSet<_> = named
            .chain(REQUIRED.map(|required| required.0))
            .filter(|name| self.definition(name).is_none())
            .collect();
        let lacks = |name| {
            let message = format!("the binding needs a function `{name}`, which the model lacks");
            self.binding.error(name, message)
        };
        let mut problems: Vec<_> = missing.into_iter().map(lacks).collect();

        let mut require = |name: &str, wanted: &[&str], who: String| {
            let Some(Function { signature, span, .. }) = self.definition(name) else { return };
            let own: Vec<&str> = signature.iter().map(String::as_str).collect();
            if own.len() != wanted.len()
                || own.iter().zip(wanted).any(|(a, b)| a != b && ![a, b].contains(&&"_"))
            {
                let message =
                    format!("`{name}` has the type {}, but {who} {}", arrow(&own), arrow(wanted));
                problems.push(self.sources().error(*span, message));
            }
        };
        for (name, wanted) in REQUIRED {
            require(name, wanted, "strata needs".into());
        }
        for (name, replacement) in
            replacements().filter_map(|(name, new)| Some((name, self.definition(new)?)))
        {
            let wanted: Vec<&str> = replacement.signature.iter().map(String::as_str).collect();
            require(
                name,
                &wanted,
                format!("the binding replaces it with `{}`, of type", replacement.name),
            );
        }
        problems
    }
}

fn arrow(signature: &[&str]) -> String {
    let (result, parameters) = signature.split_last().unwrap_or((&"unit", &[]));
    format!("({}) -> {result}", parameters.join(", "))
}
