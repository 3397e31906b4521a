//! Memories: arrays of bytes at 64-bit addresses, little-endian.

use crate::{Op, Term};
use smallvec::SmallVec;

/// How many writes a read looks past before it leaves the rest to the solver.
const WRITES_SKIPPED: usize = 4096;

impl Term {
    /// A memory with unknown contents.
    pub fn memory(name: &str) -> Term {
        Term::symbol(name, 0)
    }

    pub fn is_memory(self) -> bool {
        self.width() == 0
    }

    pub fn read_byte(self, address: Term) -> Term {
        assert!(self.is_memory() && address.width() == 64, "cannot read {self} at {address}");
        let mut memory = self;
        for _ in 0..WRITES_SKIPPED {
            let (Op::Write, &[earlier, written, byte]) = (memory.op(), memory.args()) else {
                break;
            };
            if written == address {
                return byte;
            } else if written.base_and_offset().0 != address.base_and_offset().0 {
                break;
            }
            memory = earlier;
        }
        Term::node(Op::Read, 8, &[memory, address])
    }

    pub fn write_byte(self, address: Term, byte: Term) -> Term {
        assert!(
            self.is_memory() && address.width() == 64 && byte.width() == 8,
            "cannot write {byte} at {address}"
        );
        Term::node(Op::Write, 0, &[self, address, byte])
    }

    pub fn read(self, address: Term, bytes: u32) -> Term {
        let byte = |index: u32| self.read_byte(address.add(Term::word(index.into())));
        Term::from_bytes(&(0..bytes).map(byte).collect::<SmallVec<[Term; 16]>>())
    }

    /// The memory and the address, if this term is what [`Term::read`] makes of them.
    pub fn as_load(self) -> Option<(Term, Term)> {
        let mut lowest = self;
        while lowest.op() == Op::Concat {
            lowest = lowest.args()[1];
        }
        let (Op::Read, &[memory, address]) = (lowest.op(), lowest.args()) else { return None };
        (memory.read(address, self.width() / 8) == self).then_some((memory, address))
    }

    pub fn write(self, address: Term, value: Term) -> Term {
        (0..).zip(value.to_bytes()).fold(self, |memory, (index, byte)| {
            memory.write_byte(address.add(Term::word(index)), byte)
        })
    }
}
