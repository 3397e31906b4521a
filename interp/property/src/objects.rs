//! The parts of a struct, a C++ object or a Rust enum, found as the compiled code would find them.

use crate::{Missing, Place, Problem, Scope, Value};
use strata_program::{Member, MemberKind, Record, Type, sign_extend};
use strata_term::Term;

/// How many records one search visits. Damaged debug information can nest without end.
const MOST_VISITED: usize = 1 << 12;

impl Value {
    /// One of this record's own members.
    pub(crate) fn member(&self, member: &Member, scope: &mut dyn Scope) -> Self {
        let place = self.place_of(member, scope).unwrap_or_else(Place::from);
        Self { ty: member.ty.clone(), place, spelling: member.spelling.clone() }
    }

    fn place_of(&self, member: &Member, scope: &mut dyn Scope) -> Result<Place, Missing> {
        match (member.kind, member.bit_field) {
            (MemberKind::Unplaced, _) => {
                Err("its debug information does not say where it is".into())
            }
            (MemberKind::VirtualBase { slot }, _) => {
                let offset = self.below_vtable(slot, scope)?;
                Ok(self.part(offset, member.ty.clone()).place)
            }
            (_, None) => Ok(self.part(member.offset, member.ty.clone()).place),
            (_, Some(field)) => {
                let bytes = Type::unsigned((field.shift + field.width).next_multiple_of(8));
                let covering = self.part(member.offset, bytes).read(scope)?;
                let (bits, signed) = member.ty.integer().unwrap_or((64, false));
                let own = covering.extract(field.shift + field.width - 1, field.shift);
                Ok(Place::Computed(own.resize(bits, signed)))
            }
        }
    }

    /// One of the offsets that the Itanium ABI keeps before an object's table of functions.
    fn below_vtable(&self, bytes: u64, scope: &mut dyn Scope) -> Result<u64, Missing> {
        let xlen = scope.xlen();
        let vtable = self.part(0, Type::unsigned(xlen)).known(scope)?;
        // Before its constructor has run, an object points anywhere.
        let symbol =
            scope.image_at(vtable.wrapping_sub(1)).map(|image| image.symbols.at(vtable - 1));
        let is_table = |name: &str| name.starts_with("_ZTV") || name.starts_with("_ZTC");
        if symbol
            .is_none_or(|symbol| symbol.is_some_and(|(it, _)| it.size > 0 && !is_table(&it.name)))
        {
            return Err("the object has not been constructed".into());
        }
        let offset = Self::in_memory(Type::unsigned(xlen), vtable.wrapping_sub(bytes), xlen);
        Ok(sign_extend(offset.known(scope)?, xlen) as u64)
    }

    /// The member with this name: its own, or that of an anonymous member, a base class or the
    /// present variant. `Base::name` picks among base classes.
    pub fn field(&self, name: &str, scope: &mut dyn Scope) -> Result<Option<Self>, Problem> {
        if let Some((class, name)) = name.rsplit_once("::") {
            let class = strata_program::QualifiedName::parse(class);
            let is_meant = |record: &Record| {
                record
                    .name
                    .as_deref()
                    .is_some_and(|own| class.matches(&strata_program::QualifiedName::parse(own)))
            };
            let Some(base) = self.base(&is_meant, scope) else { return Ok(None) };
            return base.field(name, scope);
        }
        let (mut pending, mut found) =
            (vec![self.variant(scope)?.unwrap_or_else(|| self.clone())], Vec::new());
        for _ in 0..MOST_VISITED {
            let Some(holder) = pending.pop() else { break };
            let Some(record) = holder.ty.record() else { continue };
            if let Some(member) = record.member(name) {
                let value = holder.member(member, scope);
                found.extend(Some(value).filter(|value| !found.contains(value)));
                continue;
            }
            let inner = record.members().iter().filter(|member| member.name.is_none());
            pending.extend(inner.map(|member| holder.member(member, scope)));
        }
        match found.len() {
            0 | 1 => Ok(found.pop()),
            _ => Err(format!("several base classes have `{name}`; write `CLASS::{name}`").into()),
        }
    }

    /// This object, or the first of its base classes that is meant.
    pub fn base(&self, is_meant: &dyn Fn(&Record) -> bool, scope: &mut dyn Scope) -> Option<Self> {
        let mut pending = vec![self.clone()];
        for _ in 0..MOST_VISITED {
            let object = pending.pop()?;
            let Some(record) = object.ty.record() else { continue };
            if is_meant(record) {
                return Some(object);
            }
            let bases = record.members().iter().rev().filter(|member| member.is_base());
            pending.extend(bases.map(|member| object.member(member, scope)));
        }
        None
    }

    /// The present variant, if this is a Rust enum.
    pub(crate) fn variant(&self, scope: &mut dyn Scope) -> Result<Option<Self>, Missing> {
        let variants = self.ty.record().and_then(|record| record.layout()?.variants.as_ref());
        let Some(variants) = variants else { return Ok(None) };
        let tag = match &variants.tag {
            Some(tag) => Some(self.member(tag, scope).constant(scope)?),
            None => None,
        };
        let with = |tag| variants.cases.iter().find(|(own, _)| *own == tag);
        let (_, member) =
            with(tag).or_else(|| with(None)).ok_or("its tag is that of no variant")?;
        Ok(Some(self.member(member, scope)))
    }

    /// The whole object that this one is a base class of, as its vtable names it.
    pub fn most_derived(&self, scope: &mut dyn Scope) -> Option<Self> {
        let record = self.ty.record().filter(|record| has_vtable(record, 0))?;
        let xlen = scope.xlen();
        let inside = self.part(0, Type::unsigned(xlen)).known(scope).ok()?.checked_sub(1)?;
        let image = scope.image_at(inside)?;
        let class = format!("::{}", image.symbols.at(inside)?.0.vtable_class()?);
        let (ty, spelling) =
            image.spelt_type(&class).or_else(|| scope.program()?.spelt_type(&class))?;
        (ty != self.ty).then_some(())?;
        matches!(self.place, Place::Memory { .. }).then_some(())?;
        let to_top = self.below_vtable(u64::from(xlen / 4), scope).ok()?;
        let whole = self.part(to_top, ty).spelt(Some(spelling));
        // Memory that was reused can hold the vtable of some other class.
        whole.base(&|base| base == &**record, scope)?;
        Some(whole)
    }

    /// The object that a reference stands for. Any other value stands for itself.
    pub fn referent(self, scope: &mut dyn Scope) -> Self {
        if matches!(self.ty, Type::Reference { .. }) { self.target(scope) } else { self }
    }

    /// What a pointer or a reference points to. Any other value gives itself.
    pub fn target(&self, scope: &mut dyn Scope) -> Self {
        let (Type::Pointer { to, .. } | Type::Reference { to, .. }) = &self.ty else {
            return self.clone();
        };
        let at = if let Place::Memory { at, .. } = self.place { at } else { crate::Moment::Now };
        let place = match &self.place {
            Place::Synthetic(object) => Place::clone(object),
            _ => self.read(scope).map_or_else(Place::from, |address| Place::Memory { address, at }),
        };
        let spelling = self.spelling.as_ref().and_then(|spelling| spelling.element());
        Self { ty: Type::clone(to), place, spelling }
    }

    /// What C++ adds to this pointer to convert it to one to `to`, if that is a base or derived class.
    pub(crate) fn cast_offset(
        &self,
        to: &Type,
        scope: &mut dyn Scope,
    ) -> Result<Option<Term>, Problem> {
        let (Some(Type::Record(own)), Type::Record(wanted)) = (self.ty.pointee(), to) else {
            return Ok(None);
        };
        let object = self.target(scope);
        let Some(start) = object.address() else { return Ok(None) };
        let offset_in = |object: &Self, class: &Record, scope: &mut dyn Scope| {
            let Some(base) = object.base(&|base| base == class, scope) else { return Ok(None) };
            let address =
                base.address().ok_or("the place of the virtual base class cannot be read");
            address.map(|address| Some(address.sub(start)))
        };
        if let Some(offset) = offset_in(&object, wanted, scope)? {
            return Ok(Some(offset));
        }
        if let Some(whole) = object.most_derived(scope)
            && let Some(offset) = offset_in(&whole, wanted, scope)?
        {
            return Ok(Some(offset));
        }
        Ok(offset_in(&object.part(0, to.clone()), own, scope)?.map(Term::neg))
    }
}

fn has_vtable(record: &Record, depth: u32) -> bool {
    record.members().iter().any(|member| match member.kind {
        MemberKind::VtablePointer | MemberKind::VirtualBase { .. } => true,
        // GCC describes a class that has a vtable only where the vtable is, which may be a library.
        MemberKind::Base if member.offset == 0 && depth < 32 => member
            .ty
            .record()
            .is_some_and(|base| base.layout().is_none() || has_vtable(base, depth + 1)),
        _ => false,
    })
}
