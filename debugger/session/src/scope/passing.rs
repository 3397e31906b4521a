//! How a struct goes into a function, and comes out of one.

use strata_program::{Language, MemberKind, Program, Record, RecordKind, Type};

/// Damaged debug information can nest without end.
const MOST_LEVELS: u32 = 8;
/// A struct with more fields goes as its bytes.
const MOST_FIELDS: usize = 2;

#[derive(PartialEq)]
pub(crate) enum Passing {
    /// Each part, at its offset, goes where a lone value of its type would.
    Parts(Vec<(u64, Type)>),
    /// The function is given its address; for a result, as a first argument.
    ByAddress,
    /// Rust does not say, or the psABI's rule for it is not followed here.
    Unknown,
}

impl Passing {
    pub fn of(ty: &Type, program: &Program) -> Self {
        let (word, float) = (u64::from(program.xlen / 8), u64::from(program.float_abi.bits() / 8));
        let as_bytes = || match ty.size() {
            0 => Self::Parts(Vec::new()),
            size if size > 2 * word => Self::ByAddress,
            _ if ty.is_scalar() => Self::Parts(vec![(0, ty.clone())]),
            size => Self::Parts(vec![(0, Type::unsigned(8 * size as u32))]),
        };
        if !ty.has_size() {
            return Self::Unknown;
        } else if ty.record().is_some_and(|record| record.language == Language::Rust) {
            let is_sure = ty.size() > 2 * word || has_only_words(ty, word, 0);
            return if is_sure { as_bytes() } else { Self::Unknown };
        } else if !is_trivial(ty, 0) {
            return Self::ByAddress;
        }
        // One or two fields go apart if one of them is a float, and each fits its register.
        let mut fields = Vec::new();
        let is_flat = flatten(ty, 0, 0, &mut fields).is_some();
        let is_float = |ty: &Type| matches!(ty, Type::Float { .. }) && ty.size() <= float;
        let fits = |ty: &Type| {
            is_float(ty)
                || !matches!(ty, Type::Pointer { .. } | Type::Reference { .. })
                    && ty.integer().is_some()
                    && ty.size() <= word
        };
        let types = || fields.iter().map(|(_, ty)| ty);
        match is_flat && types().any(is_float) && types().all(fits) {
            true if members(ty).any(|member| member.bit_field.is_some()) => Self::Unknown,
            true => Self::Parts(fields),
            false => as_bytes(),
        }
    }
}

fn members(ty: &Type) -> impl Iterator<Item = &strata_program::Member> {
    ty.record().map_or(&[][..], |record| record.members()).iter()
}

/// Whether C++ may copy it bit by bit.
fn is_trivial(ty: &Type, depth: u32) -> bool {
    let copies_itself = |record: &Record| record.layout().is_none_or(|it| it.has_own_copying);
    match ty {
        Type::Array { element, .. } => is_trivial(element, depth),
        Type::Record(record) if record.language == Language::Cpp && depth < MOST_LEVELS => {
            !copies_itself(record)
                && members(ty).all(|member| {
                    matches!(member.kind, MemberKind::Field | MemberKind::Base)
                        && is_trivial(&member.ty, depth + 1)
                })
        }
        _ => true,
    }
}

/// Adds the numbers in a value, unless it is a union or has too many.
fn flatten(ty: &Type, offset: u64, depth: u32, fields: &mut Vec<(u64, Type)>) -> Option<()> {
    match ty {
        Type::Record(record) if record.kind == RecordKind::Union || depth == MOST_LEVELS => None,
        Type::Record(_) => members(ty).try_for_each(|member| {
            flatten(&member.ty, offset.wrapping_add(member.offset), depth + 1, fields)
        }),
        Type::Array { element, count } => {
            (0..(*count)?.min(MOST_FIELDS as u64 + 1)).try_for_each(|index| {
                flatten(
                    element,
                    offset.wrapping_add(index.wrapping_mul(element.size())),
                    depth,
                    fields,
                )
            })
        }
        _ => (fields.len() < MOST_FIELDS).then(|| fields.push((offset, ty.clone()))),
    }
}

/// Rust passes one or two such words in registers, as they lie in memory: a slice, an `Option<usize>`.
fn has_only_words(ty: &Type, word: u64, depth: u32) -> bool {
    let Some(layout) = ty.record().and_then(|record| record.layout()) else {
        return ty.integer().is_some() && ty.size() == word;
    };
    let variants =
        layout.variants.iter().flat_map(|it| it.cases.iter().map(|case| &case.1).chain(&it.tag));
    depth < MOST_LEVELS
        && layout
            .members
            .iter()
            .chain(variants)
            .all(|member| has_only_words(&member.ty, word, depth + 1))
}
