//! `whatis` and `ptype`.

use crate::look::Look;
use strata_program::{Member, MemberKind, Record, Spelling, Type, sign_extend};
use strata_property::{Expression, Place, Value};
use strata_protocol::reply::fact::{MemberRow, TypeParts};
use strata_protocol::{Error, Fact};

impl Look<'_> {
    /// The value of an expression; or, for the name of a type, a value of that type with no place.
    fn typed(&mut self, text: &str) -> Result<Value, Error> {
        let value =
            Expression::parse("expression", text).and_then(|it| it.declared(&mut self.scope()));
        value.or_else(|error| {
            let pointer = Expression::parse("expression", &format!("({text} *)0"));
            let Ok(pointer) = pointer.and_then(|it| it.evaluate(&mut self.scope())) else {
                return Err(error.into());
            };
            // As in GDB, one typedef is looked through.
            let spelling = match pointer.spelling.and_then(|it| it.element()) {
                Some(Spelling::Alias(_, inner)) => Some(Spelling::clone(&inner)),
                other => other,
            };
            let ty = pointer.ty.pointee().cloned().unwrap_or(Type::Void);
            Ok(Value::at(ty, Place::OptimisedOut).spelt(spelling))
        })
    }

    /// The type as the source spells it, and the class that an object was made as.
    pub(crate) fn name_type(&mut self, text: &str) -> Result<Fact, Error> {
        let value = self.typed(text)?;
        let scope = &mut self.scope();
        let real = value.target(scope).most_derived(scope);
        Ok(Fact::TypeName {
            name: value.type_name(),
            dynamic_type: real.map(|object| object.type_name()),
        })
    }

    /// A record that the type is, or points to, is shown with its members.
    pub(crate) fn describe_type(&mut self, text: &str) -> Result<Fact, Error> {
        let ty = self.typed(text)?.ty;
        let parts = match &ty {
            Type::Pointer { to, .. } | Type::Reference { to, .. } => parts_of(to),
            _ => parts_of(&ty),
        };
        Ok(Fact::Type { name: ty.to_string(), parts })
    }
}

fn parts_of(ty: &Type) -> Option<TypeParts> {
    match ty {
        Type::Enum(enumeration) => {
            let row = |(name, bits): &(String, u64)| {
                let signed = sign_extend(*bits, enumeration.bits).to_string();
                (name.clone(), if enumeration.signed { signed } else { bits.to_string() })
            };
            Some(TypeParts::Enumerators(enumeration.enumerators.iter().map(row).collect()))
        }
        Type::Record(record) => Some(TypeParts::Members(members_of(record))),
        _ => None,
    }
}

fn members_of(record: &Record) -> Option<Vec<MemberRow>> {
    let layout = record.layout()?;
    let row = |member: &Member, variant: &str| {
        let width = member.bit_field.map(|field| format!(":{}", field.width)).unwrap_or_default();
        let offset = match member.kind {
            MemberKind::VirtualBase { .. } => "virtual".to_owned(),
            MemberKind::Unplaced => "?".to_owned(),
            _ => member.offset.to_string(),
        };
        let unnamed = if member.is_base() { "(base class)" } else { "" };
        MemberRow {
            offset,
            ty: format!("{}{width}", member.ty),
            name: format!("{variant}{}", member.name.as_deref().unwrap_or(unnamed)),
        }
    };
    let mut rows: Vec<_> = layout.members.iter().map(|member| row(member, "")).collect();
    for (_, variant) in layout.variants.iter().flat_map(|variants| &variants.cases) {
        let name = variant.name.clone().unwrap_or_default();
        match variant.ty.record().map_or(&[][..], |record| record.members()) {
            [] => rows.push(MemberRow { name, ..MemberRow::default() }),
            fields => rows.extend(fields.iter().map(|field| row(field, &format!("{name}.")))),
        }
    }
    Some(rows)
}
