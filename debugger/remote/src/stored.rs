//! A trace as a recording holds it.

use crate::register::Register;
use crate::trace::{Area, AreaKind, Board, Edit, End, Epoch, Signal, Step, Trace};
use std::collections::BTreeMap;
use std::ops::RangeInclusive;
use strata_machine::wire::target as wire;

/// The two forms of a value.
trait Stored<Wire> {
    fn store(self) -> Wire;
    fn load(wire: Wire) -> Self;
}

/// For types whose fields or variants have the same names in both forms.
macro_rules! alike {
    ($($name:ident { $($field:ident),* })*) => {$(
        impl Stored<wire::$name> for $name {
            fn store(self) -> wire::$name {
                let Self { $($field),* } = self;
                wire::$name { $($field: $field.store()),* }
            }

            fn load(wire: wire::$name) -> Self {
                Self { $($field: Stored::load(wire.$field)),* }
            }
        }
    )*};
    ($($name:ident [$($variant:ident $(($($part:ident),*))? $({$($field:ident),*})?),*])*) => {$(
        impl Stored<wire::$name> for $name {
            fn store(self) -> wire::$name {
                match self {$(
                    Self::$variant $(($($part),*))? $({$($field),*})? =>
                        wire::$name::$variant $(($($part.store()),*))? $({$($field),*})?,
                )*}
            }

            fn load(wire: wire::$name) -> Self {
                match wire {$(
                    wire::$name::$variant $(($($part),*))? $({$($field),*})? =>
                        Self::$variant $(($(Stored::load($part)),*))? $({$($field),*})?,
                )*}
            }
        }
    )*};
    ($($plain:ty;)*) => {$(
        impl Stored<Self> for $plain {
            fn store(self) -> Self {
                self
            }

            fn load(wire: Self) -> Self {
                wire
            }
        }
    )*};
}

alike! { bool; u8; u16; u32; u64; std::collections::BTreeSet<u64>; }

alike! {
    Trace { board, start, steps, epochs, edits, end }
    Board { xlen, is_process, areas, is_complete, variables, tohost }
    Step { until, is_stride, is_interrupt, registers, memory, signal, epoch }
    Signal { number, read_only, registers }
    Epoch { fetched, refused }
}

alike! {
    AreaKind [Ram, Rom, Device, Program { writable, executable }]
    Register [Pc, Integer(number), Float(number), Csr(number), Privilege, Vector(number, part)]
    Edit [Register(register, value), Memory(address, bytes), Forget(epoch), Hart(position, state)]
    End [Exited(status), Killed(signal), SwitchedOff, Reported(status)]
}

impl Stored<(wire::AreaKind, u64, u64)> for Area {
    fn store(self) -> (wire::AreaKind, u64, u64) {
        (self.kind.store(), self.start, self.size)
    }

    fn load((kind, start, size): (wire::AreaKind, u64, u64)) -> Self {
        Self { kind: Stored::load(kind), start, size }
    }
}

impl Stored<(u64, u64)> for RangeInclusive<u64> {
    fn store(self) -> (u64, u64) {
        self.into_inner()
    }

    fn load((first, last): (u64, u64)) -> Self {
        first..=last
    }
}

impl<A: Stored<X>, B: Stored<Y>, X, Y> Stored<(X, Y)> for (A, B) {
    fn store(self) -> (X, Y) {
        (self.0.store(), self.1.store())
    }

    fn load(wire: (X, Y)) -> Self {
        (A::load(wire.0), B::load(wire.1))
    }
}

impl<T: Stored<W>, W> Stored<Option<W>> for Option<T> {
    fn store(self) -> Option<W> {
        self.map(T::store)
    }

    fn load(wire: Option<W>) -> Self {
        wire.map(T::load)
    }
}

impl<T: Stored<W>, W> Stored<Vec<W>> for Vec<T> {
    fn store(self) -> Vec<W> {
        self.into_iter().map(T::store).collect()
    }

    fn load(wire: Vec<W>) -> Self {
        wire.into_iter().map(T::load).collect()
    }
}

impl<T: Stored<W>, W> Stored<BTreeMap<u64, W>> for BTreeMap<u64, T> {
    fn store(self) -> BTreeMap<u64, W> {
        self.into_iter().map(|(key, value)| (key, value.store())).collect()
    }

    fn load(wire: BTreeMap<u64, W>) -> Self {
        wire.into_iter().map(|(key, value)| (key, T::load(value))).collect()
    }
}

impl From<Trace> for wire::Trace {
    fn from(trace: Trace) -> Self {
        trace.store()
    }
}

impl From<wire::Trace> for Trace {
    fn from(wire: wire::Trace) -> Self {
        Self::load(wire)
    }
}
