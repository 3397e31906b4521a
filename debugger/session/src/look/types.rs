//! `whatis` and `ptype`.

use crate::look::Look;
use strata_program::{Member, MemberKind, Record, Spelling, Type, sign_extend};
use strata_property::{Expression, Place, Value};
use strata_protocol::{Error, Report};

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
    pub(crate) fn name_type(&mut self, text: &str) -> Result<Report, Error> {
        let value = self.typed(text)?;
        let scope = &mut self.scope();
        let real = value.target(scope).most_derived(scope);
        let real = real.map(|object| format!("the object is a {}", object.type_name()));
        Ok(Report::titled(format!("type = {}", value.type_name())).lines(real))
    }

    /// A record that the type is, or points to, is shown with its members.
    pub(crate) fn describe_type(&mut self, text: &str) -> Result<Report, Error> {
        let ty = self.typed(text)?.ty;
        let report = Report::titled(format!("type = {ty}"));
        let (Type::Pointer { to: inner, .. } | Type::Reference { to: inner, .. }) = &ty else {
            return Ok(with_parts(report, &ty));
        };
        Ok(with_parts(report, inner))
    }
}

fn with_parts(report: Report, ty: &Type) -> Report {
    match ty {
        Type::Enum(enumeration) => {
            let row = |(name, bits): &(String, u64)| {
                let signed = sign_extend(*bits, enumeration.bits).to_string();
                [name.clone(), if enumeration.signed { signed } else { bits.to_string() }]
            };
            report.table(["Name", "Value"], enumeration.enumerators.iter().map(row))
        }
        Type::Record(record) => with_members(report, record),
        _ => report,
    }
}

fn with_members(report: Report, record: &Record) -> Report {
    let Some(layout) = record.layout() else {
        return report.line("the debug information does not define it");
    };
    let row = |member: &Member, variant: &str| {
        let width = member.bit_field.map(|field| format!(":{}", field.width)).unwrap_or_default();
        let offset = match member.kind {
            MemberKind::VirtualBase { .. } => "virtual".to_owned(),
            MemberKind::Unplaced => "?".to_owned(),
            _ => member.offset.to_string(),
        };
        let unnamed = if member.is_base() { "(base class)" } else { "" };
        [
            offset,
            format!("{}{width}", member.ty),
            format!("{variant}{}", member.name.as_deref().unwrap_or(unnamed)),
        ]
    };
    let mut rows: Vec<_> = layout.members.iter().map(|member| row(member, "")).collect();
    for (_, variant) in layout.variants.iter().flat_map(|variants| &variants.cases) {
        let name = variant.name.clone().unwrap_or_default();
        match variant.ty.record().map_or(&[][..], |record| record.members()) {
            [] => rows.push([String::new(), String::new(), name]),
            fields => rows.extend(fields.iter().map(|field| row(field, &format!("{name}.")))),
        }
    }
    report.table(["Offset", "Type", "Member"], rows)
}
