//! Types as their source spells them, typedefs and qualifiers included.

use std::fmt;
use std::sync::Arc;

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Spelling {
    /// Such as `int` or `struct node`.
    Name(Arc<str>),
    /// A typedef, or Rust's name for a pointer or an array.
    Alias(Arc<str>, Arc<Spelling>),
    /// `const`, `volatile` and the like.
    Qualified(&'static str, Arc<Spelling>),
    /// `*`, `&` or `&&`.
    Pointer(&'static str, Arc<Spelling>),
    Array(Option<u64>, Arc<Spelling>),
    /// The result and the parameters.
    Function(Arc<Spelling>, Arc<[Spelling]>),
}

impl Spelling {
    pub fn pointer(self) -> Self {
        Self::Pointer("*", Arc::new(self))
    }

    /// This, then what is under each typedef and qualifier.
    fn layers(&self) -> impl Iterator<Item = &Self> {
        std::iter::successors(Some(self), |layer| match layer {
            Self::Alias(_, inner) | Self::Qualified(_, inner) => Some(inner),
            _ => None,
        })
    }

    /// Every name that the type goes by, the outermost typedef first.
    pub fn names(&self) -> impl Iterator<Item = &str> {
        self.layers().filter_map(|layer| match layer {
            Self::Name(name) | Self::Alias(name, _) => Some(&**name),
            _ => None,
        })
    }

    /// What a pointer points to, or an array holds.
    pub fn element(&self) -> Option<Self> {
        match self.layers().last()? {
            Self::Pointer(_, inner) | Self::Array(_, inner) => Some(Self::clone(inner)),
            _ => None,
        }
    }

    /// C's declaration of `inner`, which is read from the inside out.
    fn declare(&self, inner: &str) -> String {
        let grouped =
            || if inner.starts_with(['*', '&']) { format!("({inner})") } else { inner.to_owned() };
        match self {
            Self::Name(name) | Self::Alias(name, _) => {
                format!("{name} {inner}").trim_end().to_owned()
            }
            Self::Qualified(word, of) if matches!(**of, Self::Pointer(..)) => {
                of.declare(format!(" {word} {inner}").trim_end())
            }
            // GCC marks both an array and its elements.
            Self::Qualified(word, of) => match of.declare(inner) {
                declared if declared.starts_with(&format!("{word} ")) => declared,
                declared => format!("{word} {declared}"),
            },
            Self::Pointer(sign, to) => to.declare(&format!("{sign}{inner}")),
            Self::Array(count, of) => {
                let count = count.map(|count| count.to_string()).unwrap_or_default();
                of.declare(&format!("{}[{count}]", grouped()))
            }
            Self::Function(result, parameters) => {
                let list: Vec<String> = parameters.iter().map(Self::to_string).collect();
                let list = if list.is_empty() { "void".to_owned() } else { list.join(", ") };
                result.declare(&format!("{}({list})", grouped()))
            }
        }
    }
}

impl fmt::Display for Spelling {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str(&self.declare(""))
    }
}
