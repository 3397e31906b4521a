//! Reads values from the program into trees.

use crate::containers::{self, Contents, Item, Items};
use crate::descriptions::Phrase;
use crate::tree::{Child, Radix, Shape, Text, Tree};
use crate::{Descriptions, Label, Missing, Place, Problem, Scope, Style, Value};
use std::ops::Range;
use strata_program::Type;

/// How many elements or characters of one array or string are read, unless the user says otherwise.
const MAX_ELEMENTS: u64 = 200;
/// How many values are read for one tree, and how deep they nest.
const MAX_VALUES: usize = 4096;
const MAX_DEPTH: usize = 20;
/// How many references and smart pointers are followed one after the other. They can go round.
const MAX_LINKS: usize = 3;
/// The shortest run of equal elements that is folded.
pub(crate) const REPEAT_THRESHOLD: u64 = 10;

pub struct Reader<'a> {
    scope: &'a mut dyn Scope,
    descriptions: &'a Descriptions,
    radix: Radix,
    elements: u64,
    budget: usize,
    remaining: usize,
    depth: usize,
    links: usize,
    /// The values whose rules are being applied. Inside its own rule, a value is shown plainly.
    described: Vec<Value>,
}

impl Value {
    /// The text of its tree, with no rules of the user's.
    pub fn format(&self, scope: &mut dyn Scope, radix: Radix) -> Result<String, Problem> {
        let tree = Reader::new(scope, &Descriptions::default(), radix).tree(self);
        tree.failure().map_or_else(|| Ok(tree.to_string()), |cause| Err(Problem::unreadable(cause)))
    }
}

impl<'a> Reader<'a> {
    pub fn new(scope: &'a mut dyn Scope, descriptions: &'a Descriptions, radix: Radix) -> Self {
        Self {
            scope,
            descriptions,
            radix,
            elements: MAX_ELEMENTS,
            budget: MAX_VALUES,
            remaining: 0,
            depth: 0,
            links: 0,
            described: Vec::new(),
        }
    }

    /// Reads so many elements or characters of each array or string.
    pub fn with_elements(self, elements: u64) -> Self {
        Self { elements, budget: self.budget.max(2 * elements as usize), ..self }
    }

    /// Reads at most so many values for each tree. With one, a tree has no children.
    pub fn with_budget(self, budget: usize) -> Self {
        Self { budget, ..self }
    }

    /// An object is read as the class that it was made as.
    pub fn tree(&mut self, value: &Value) -> Tree {
        self.remaining = self.budget;
        self.whole(value)
    }

    /// Some of the children of a value, or of what it points to. None of them is folded.
    pub fn children(&mut self, value: &Value, wanted: Range<u64>) -> Vec<Child> {
        let (mut value, mut is_followed) = (self.derived(value), false);
        for _ in 0..MAX_DEPTH {
            let pointer = match self.contents(&value, wanted.clone()) {
                Ok(Some(Contents::Group { length, items, .. })) => {
                    let items =
                        (wanted.start..wanted.end.min(length)).map_while(|index| items.get(index));
                    let child = |item| {
                        self.remaining = self.budget;
                        self.child(item)
                    };
                    return items.map(child).collect();
                }
                Ok(Some(Contents::Same(inner))) => {
                    value = inner;
                    continue;
                }
                Ok(Some(Contents::Link { pointer, .. })) => pointer,
                Ok(None) if value.ty.pointee().is_some() && !is_followed => value,
                _ => break,
            };
            let target = pointer.target(self.scope);
            (value, is_followed) = (self.derived(&target), true);
        }
        let only =
            || Child { label: Label::Name("*".to_owned()), tree: self.tree(&value), repeats: 1 };
        (is_followed && wanted.contains(&0)).then(only).into_iter().collect()
    }

    fn is_natural(&self) -> bool {
        matches!(self.radix, Radix::Natural | Radix::Raw)
    }

    fn derived(&mut self, value: &Value) -> Value {
        let whole = (self.radix != Radix::Raw).then(|| value.most_derived(self.scope));
        whole.flatten().unwrap_or_else(|| value.clone())
    }

    fn whole(&mut self, value: &Value) -> Tree {
        let whole = self.derived(value);
        let mut tree = self.read(&whole);
        if let Shape::Group { heading, .. } = &mut tree.shape
            && heading.is_empty()
            && whole.ty != value.ty
        {
            *heading = format!("({})", whole.type_name());
        }
        tree
    }

    fn read(&mut self, value: &Value) -> Tree {
        self.remaining = self.remaining.saturating_sub(1);
        let described = self.described.len();
        self.depth += 1;
        let shape = self.shape(value).unwrap_or_else(Shape::Missing);
        self.depth -= 1;
        self.described.truncate(described);
        Tree { value: value.clone(), shape, as_of: None }
    }

    /// Nothing for a scalar.
    fn contents(&mut self, value: &Value, wanted: Range<u64>) -> Result<Option<Contents>, Missing> {
        if value.place == Place::OptimisedOut {
            return Err(Missing::OptimisedOut);
        }
        if self.radix != Radix::Raw && self.depth <= MAX_DEPTH {
            if let Some(contents) = self.described(value)? {
                return Ok(Some(contents));
            }
            match containers::of_library(value, wanted, self.scope) {
                // What is left of it can still be seen in its members.
                Ok(None) | Err(Missing::OptimisedOut | Missing::Synthetic) => {}
                found => return found,
            }
        }
        Ok(match &value.ty {
            Type::Record(record) => Some(containers::of_record(value, record, self.scope)?),
            Type::Array { count: Some(length), element } if element.has_size() => {
                value.first_element().map(|first| Contents::run(String::new(), first, *length))
            }
            Type::Reference { .. } => {
                Some(Contents::Link { heading: String::new(), pointer: value.clone() })
            }
            Type::Pointer { .. } if matches!(value.place, Place::Synthetic(_)) => {
                Some(Contents::Link { heading: String::new(), pointer: value.clone() })
            }
            _ => None,
        })
    }

    fn described(&mut self, value: &Value) -> Result<Option<Contents>, Missing> {
        // A number that is asked for in some radix is wanted as a number.
        if self.described.contains(value) || (value.ty.is_scalar() && !self.is_natural()) {
            return Ok(None);
        }
        let Some((phrases, mut contents)) = self.descriptions.describe(value, self.scope)? else {
            return Ok(None);
        };
        self.described.push(value.clone());
        if let Contents::Group { heading, .. } = &mut contents {
            *heading = phrases.into_iter().map(|phrase| self.phrase(phrase)).collect();
        }
        Ok(Some(contents))
    }

    fn phrase(&mut self, phrase: Phrase<Value>) -> String {
        match phrase {
            Phrase::Words(words) => words,
            Phrase::Value { .. } if self.remaining == 0 && self.described.len() > 1 => {
                "...".to_owned()
            }
            Phrase::Value { value, in_hex } => {
                let outer = std::mem::replace(
                    &mut self.radix,
                    if in_hex { Radix::Hex } else { Radix::Natural },
                );
                let tree = self.read(&value);
                self.radix = outer;
                tree.to_string()
            }
        }
    }

    fn shape(&mut self, value: &Value) -> Result<Shape, Missing> {
        let wanted = 0..self.elements.min(self.remaining as u64);
        Ok(match self.contents(value, wanted)? {
            None => self.scalar(value)?,
            Some(Contents::Same(inner)) => self.read(&inner).shape,
            Some(Contents::Text { first, length }) => {
                Shape::Text(self.text(&first, length, false)?)
            }
            Some(Contents::Link { heading, pointer }) => self.link(heading, &pointer)?,
            Some(Contents::Group { heading, style, length, items }) => {
                if let Items::Run(first @ Value { ty: Type::Char { .. }, .. }) = &items
                    && heading.is_empty()
                    && self.is_natural()
                    && let Ok(text) = self.text(first, length, false)
                {
                    return Ok(Shape::Text(without_padding(text)));
                }
                Shape::Group { heading, style, length, children: self.group(style, length, &items) }
            }
        })
    }

    fn link(&mut self, heading: String, pointer: &Value) -> Result<Shape, Missing> {
        let is_synthetic = matches!(pointer.place, Place::Synthetic(_));
        let address = (!is_synthetic).then(|| pointer.known(self.scope)).transpose()?;
        let target = pointer.target(self.scope);
        let is_followed = address != Some(0)
            && target.ty != Type::Void
            && self.links < MAX_LINKS
            && (self.remaining > 0 || target.ty.is_scalar());
        self.links += 1;
        let target = is_followed.then(|| Box::new(self.whole(&target)));
        self.links -= 1;
        Ok(Shape::Link { heading, address, target })
    }

    fn group(&mut self, style: Style, length: u64, items: &Items) -> Vec<Child> {
        let (mut children, mut listed) = (Vec::<Child>::new(), 0);
        let is_sequence = matches!(style, Style::Elements | Style::Entries);
        for item in (0..length).map_while(|index| items.get(index)) {
            if self.remaining == 0
                || self.depth > MAX_DEPTH
                || (is_sequence && listed >= self.elements)
            {
                break;
            }
            let child = self.child(item);
            // Past the end of readable memory, the rest is the same.
            let is_last = is_sequence && child.tree.failure().is_some();
            match children.last_mut() {
                Some(last) if style == Style::Elements && last.tree == child.tree => {
                    last.repeats += 1
                }
                _ => children.push(child),
            }
            listed +=
                u64::from(children.last().is_some_and(|last| last.repeats <= REPEAT_THRESHOLD));
            if is_last {
                break;
            }
        }
        children
    }

    fn child(&mut self, (label, value): Item) -> Child {
        let label = match label {
            Label::Key(key) => Label::Key(Box::new(self.read(&key))),
            Label::Name(name) => Label::Name(name),
            Label::Base(name) => Label::Base(name),
            Label::Index(index) => Label::Index(index),
            Label::Anonymous => Label::Anonymous,
        };
        Child { label, tree: self.read(&value), repeats: 1 }
    }

    fn scalar(&mut self, value: &Value) -> Result<Shape, Missing> {
        let bits = match (&value.ty, value.address()) {
            (Type::Void, _) => return Ok(Shape::Void),
            // With no size, these stand for their address.
            (Type::Function | Type::Array { .. }, Some(address)) => address,
            (Type::Array { .. }, None) => return Err("its length is not known here".into()),
            _ => value.read(self.scope)?,
        };
        let is_pointer = value.ty.pointee().is_some() || !value.ty.is_scalar();
        let is_address = self.radix == Radix::Address || (is_pointer && self.is_natural());
        let Some(address) = bits.as_u64().filter(|_| is_address) else {
            let radix = if self.is_natural() { Radix::Natural } else { self.radix };
            return Ok(Shape::Scalar { bits, radix });
        };
        if self.radix == Radix::Address {
            return Ok(Shape::Address { address, symbol: self.scope.symbol_at(address) });
        }
        let first = value.first_element().unwrap_or_else(|| value.target(self.scope));
        let is_string = matches!(first.ty, Type::Char { .. }) && address != 0;
        let text = is_string.then(|| self.text(&first, u64::MAX, true).ok()).flatten();
        Ok(Shape::Pointer {
            address,
            symbol: self.scope.symbol_at(address).filter(|_| address != 0),
            text,
        })
    }

    fn text(&mut self, first: &Value, length: u64, is_c_string: bool) -> Result<Text, Missing> {
        let (mut bytes, mut count) = (Vec::new(), 0);
        while count < length.min(self.elements) {
            match first.later(count).known(self.scope)? {
                0 if is_c_string => return Ok(Text { bytes, is_cut: false }),
                byte if first.ty.size() == 1 => bytes.push(byte as u8),
                wide => {
                    let character =
                        char::from_u32(wide as u32).unwrap_or(char::REPLACEMENT_CHARACTER);
                    bytes.extend(character.encode_utf8(&mut [0; 4]).bytes());
                }
            }
            count += 1;
        }
        Ok(Text { bytes, is_cut: count < length })
    }
}

/// An array of characters loses the zeros at its end.
fn without_padding(Text { mut bytes, is_cut }: Text) -> Text {
    let is_cut = is_cut && bytes.last() != Some(&0);
    bytes.truncate(bytes.iter().rposition(|&byte| byte != 0).map_or(0, |last| last + 1));
    Text { bytes, is_cut }
}
