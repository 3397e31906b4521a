//! Values as Sail spells them.

use crate::value::bits_text;
use crate::{Model, Value};

/// Elements of a vector or list beyond this many are left out.
const ELEMENTS_SHOWN: usize = 8;

impl Model {
    pub fn show(&self, value: &Value) -> String {
        let list = |parts: &mut dyn Iterator<Item = &Value>, most: usize| {
            let mut shown: Vec<_> = parts.take(most).map(|part| self.show(part)).collect();
            shown.extend(parts.next().map(|_| "…".into()));
            shown.join(", ")
        };
        match value {
            Value::Unit => "()".into(),
            Value::Bool(value) => value.to_string(),
            Value::Int(value) => value.to_string(),
            Value::BigInt(value) => value.to_string(),
            Value::Bits { .. } | Value::WideBits { .. } => {
                bits_text(value).unwrap_or_default().to_ascii_lowercase()
            }
            Value::SymbolicBits(term) | Value::SymbolicBool(term) => term.to_string(),
            Value::SymbolicInt(number) => {
                format!("{}signed({})", if number.is_signed() { "" } else { "un" }, number.term())
            }
            Value::String(text) => format!("{text:?}"),
            Value::Enum(tag) => self.program.tags[tag.index()].clone(),
            Value::Union(tag, payload) => match (&self.program.tags[tag.index()], &**payload) {
                (name, Value::Unit | Value::Tuple(_)) => format!("{name}{}", self.show(payload)),
                (name, _) => format!("{name}({})", self.show(payload)),
            },
            Value::Tuple(parts) => format!("({})", list(&mut parts.iter(), parts.len())),
            Value::Struct(id, parts) => {
                let fields = self.program.structs[id.index()].fields.iter().zip(parts.iter());
                let fields: Vec<_> =
                    fields.map(|(name, part)| format!("{name} = {}", self.show(part))).collect();
                format!("struct {{ {} }}", fields.join(", "))
            }
            Value::Vector(parts) => format!("[{}]", list(&mut parts.iter().rev(), ELEMENTS_SHOWN)),
            Value::List(parts) => format!("[|{}|]", list(&mut parts.iter(), ELEMENTS_SHOWN)),
            Value::Choice(choice) => format!(
                "if {} then {} else {}",
                choice.0,
                self.show(&choice.1),
                self.show(&choice.2)
            ),
        }
    }
}
