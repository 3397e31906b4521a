//! A value as it was read from the program: a tree that needs the program no more.

use crate::{Label, Missing, Style, Value};
use strata_program::Type;
use strata_term::Term;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Radix {
    /// As the type suggests.
    #[default]
    Natural,
    /// The same, but a record is shown by its members, whatever is known of its contents.
    Raw,
    Hex,
    /// With zeros to the width of the type.
    PaddedHex,
    Signed,
    Unsigned,
    Binary,
    Octal,
    Character,
    Float,
    /// In hexadecimal, with the symbol there.
    Address,
}

/// Displays in GDB's notation, with no control characters from the guest.
#[derive(Clone, Debug)]
pub struct Tree {
    /// What was read. Its other children can be asked for until the program moves.
    pub value: Value,
    pub shape: Shape,
    /// Set if the value is optimised out now, and this is what it was at an earlier tick.
    pub as_of: Option<u64>,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Shape {
    Void,
    Scalar {
        bits: Term,
        radix: Radix,
    },
    /// `text` is the C string that it points to.
    Pointer {
        address: u64,
        symbol: Option<String>,
        text: Option<Text>,
    },
    /// A number that was asked for as an address.
    Address {
        address: u64,
        symbol: Option<String>,
    },
    Text(Text),
    /// A reference or a smart pointer, with its object if that was followed. One that was optimised
    /// out has no address.
    Link {
        heading: String,
        address: Option<u64>,
        target: Option<Box<Tree>>,
    },
    /// `children` are the first of `length`.
    Group {
        heading: String,
        style: Style,
        length: u64,
        children: Vec<Child>,
    },
    Missing(Missing),
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Text {
    /// Wide characters are in UTF-8.
    pub bytes: Vec<u8>,
    pub is_cut: bool,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Child {
    pub label: Label<Box<Tree>>,
    pub tree: Tree,
    /// How many elements in a row look like this one.
    pub repeats: u64,
}

/// Two trees are equal if they look the same, wherever their values are.
impl PartialEq for Tree {
    fn eq(&self, other: &Self) -> bool {
        self.shape == other.shape
    }
}

impl Tree {
    /// The symbol that a pointer points into.
    pub fn symbol(&self) -> Option<&str> {
        match &self.shape {
            Shape::Pointer { symbol, text: None, .. } => symbol.as_deref(),
            _ => None,
        }
    }

    /// The memory that it points to, or else its own.
    pub fn memory(&self) -> Option<u64> {
        match self.shape {
            Shape::Pointer { address, .. } | Shape::Link { address: Some(address), .. } => {
                Some(address)
            }
            _ => self.value.address()?.as_u64(),
        }
    }

    /// The children that were read: its own, or those of its object.
    pub fn children(&self) -> &[Child] {
        match &self.shape {
            Shape::Group { children, .. } => children,
            Shape::Link { target: Some(target), .. } => target.children(),
            _ => &[],
        }
    }

    /// How many elements or entries it has, if it is an array or a container.
    pub fn length(&self) -> Option<u64> {
        match &self.shape {
            Shape::Group { style: Style::Elements | Style::Entries, length, .. } => Some(*length),
            Shape::Link { target: Some(target), .. } => target.length(),
            _ => None,
        }
    }

    /// Whether [`Value::children`] has any to give.
    pub fn unfolds(&self) -> bool {
        match &self.shape {
            Shape::Group { length, .. } => *length > 0,
            Shape::Link { target: Some(target), .. } => target.unfolds(),
            Shape::Link { address, .. } => *address != Some(0),
            Shape::Pointer { address, text: None, .. } => {
                *address != 0
                    && self
                        .value
                        .ty
                        .pointee()
                        .is_some_and(|to| !matches!(to, Type::Void | Type::Function))
            }
            _ => false,
        }
    }

    /// How many of its parts are optimised out, not counting what it points to.
    pub fn gaps(&self) -> usize {
        match &self.shape {
            Shape::Missing(Missing::OptimisedOut) => 1,
            Shape::Group { children, .. } => children.iter().map(|child| child.tree.gaps()).sum(),
            _ => 0,
        }
    }

    /// Why nothing at all of it could be read, if that is so.
    pub fn failure(&self) -> Option<&str> {
        match &self.shape {
            Shape::Missing(Missing::Unreadable(cause)) => Some(cause),
            Shape::Group { heading, children, .. } if heading.is_empty() => {
                let all = children.iter().all(|child| child.tree.failure().is_some());
                children.first().filter(|_| all)?.tree.failure()
            }
            _ => None,
        }
    }
}
