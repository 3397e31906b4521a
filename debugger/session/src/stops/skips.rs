//! The functions that `step` passes over.

use regex_lite::Regex;
use strata_program::QualifiedName;

#[derive(Clone, Default)]
pub(crate) struct Skips(pub(super) Vec<Regex>);

impl Skips {
    /// A name is tried without its parameters, and with and without its template arguments.
    /// Rust's `<Type as Trait>::method` is also `Type::method`.
    pub fn covers(&self, function: Option<&str>) -> bool {
        let Some(name) = function.filter(|_| !self.0.is_empty()).map(QualifiedName::parse) else {
            return false;
        };
        let forms = [name.text(), &name.template()];
        self.0.iter().any(|pattern| forms.iter().any(|form| pattern.is_match(form)))
    }
}
