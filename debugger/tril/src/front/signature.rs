//! A signature that the user states, such as `Int64 f(Int64 b, Int64 a)` or just `b, a`.

use super::Span;
use crate::types::Type;
use strata_base::{Diagnostic, Source};

/// Whatever is left out is inferred.
#[derive(Clone, Debug)]
pub(crate) struct Signature {
    pub name: Option<String>,
    pub result: Option<Option<Type>>,
    pub parameters: Vec<(String, Option<Type>)>,
    source: Source,
    span: Span,
}

impl Signature {
    pub fn parse(source: &Source, span: Span) -> Result<Self, Diagnostic> {
        let mut signature = Self {
            name: None,
            result: None,
            parameters: Vec::new(),
            source: source.clone(),
            span: span.clone(),
        };
        let text = source.text()[span].trim();
        let (head, list) = match text.split_once('(') {
            Some((head, rest)) => {
                (head, rest.strip_suffix(')').ok_or_else(|| signature.malformed())?)
            }
            None => ("", text),
        };
        match head.split_whitespace().collect::<Vec<_>>()[..] {
            [] => {}
            [word] if Type::named(word).is_some() => signature.result = Type::named(word),
            [name] => signature.name = Some(name.to_owned()),
            [result, name] => {
                (signature.result, signature.name) =
                    (Some(signature.ty(result)?), Some(name.to_owned()))
            }
            _ => return Err(signature.malformed()),
        }
        if !list.trim().is_empty() {
            list.split(',').try_for_each(|parameter| signature.add_parameter(parameter))?;
        }
        Ok(signature)
    }

    fn add_parameter(&mut self, text: &str) -> Result<(), Diagnostic> {
        let (name, ty) = match text.split_whitespace().collect::<Vec<_>>()[..] {
            [name] if Type::named(name).is_none() => (name, None),
            [ty, name] => (
                name,
                Some(self.ty(ty)?.ok_or_else(|| self.error(format!("`{name}` needs a type")))?),
            ),
            _ => return Err(self.malformed()),
        };
        if name.contains(['(', ')', ':']) {
            return Err(self.malformed());
        }
        if self.parameters.iter().any(|(other, _)| other == name) {
            return Err(self.error(format!("the signature names `{name}` twice")));
        }
        self.parameters.push((name.to_owned(), ty));
        Ok(())
    }

    fn ty(&self, name: &str) -> Result<Option<Type>, Diagnostic> {
        Type::named(name)
            .ok_or_else(|| self.error(format!("unknown type `{name}`")).with_help(TYPES))
    }

    fn malformed(&self) -> Diagnostic {
        self.error("this is not a signature")
            .with_help("write `Int64 f(Int64 b, Int32 a)`, or only the order: `b, a`")
    }

    pub fn error(&self, message: impl Into<String>) -> Diagnostic {
        self.source.error(self.span.clone(), message)
    }
}

pub(super) const TYPES: &str =
    "the types are Int8, Int16, Int32, Int64, Address, Float, Double and NoType";
