//! Loads and stores through the software TLB. [`crate::jit::frame`] says why they are confined.

use super::instruction::Scope;
use super::values::Word;
use super::{Emitter, offset};
use crate::jit::frame::{SPREAD, TLB_ENTRIES, cell, tag_mask};
use crate::jit::template::{Binary, Place};
use cranelift_codegen::ir::types::{F64, I64};
use cranelift_codegen::ir::{Endianness, InstBuilder, MemFlagsData, Type, Value};
use strata_machine::PAGE_SIZE;

fn guest_access() -> MemFlagsData {
    MemFlagsData::trusted().with_endianness(Endianness::Little)
}

impl Emitter<'_, '_> {
    /// Declines the instruction unless the TLB can serve the access.
    pub fn host_address(&mut self, scope: &mut Scope, place: Place) -> Value {
        let address = self.word(scope, place.address);
        let index = self.tlb_index(address);
        let field = |this: &mut Self, column: usize| {
            let (row, column) = match index {
                Word::Known(index) => (this.frame, column + index as usize),
                _ => {
                    let index = this.integer(index);
                    let scaled = this.builder.ins().ishl_imm_u(index, 3);
                    (this.builder.ins().iadd(this.frame, scaled), column)
                }
            };
            this.builder.ins().load(I64, MemFlagsData::trusted(), row, offset(column))
        };
        let careful = self.checks.careful.contains(&scope.pc);
        let page = self.binary(Binary::And, address, Word::Known(tag_mask(place.size)));
        // A store between the tag's load and its use would keep them from being one instruction.
        self.write_back();
        let tag = field(self, if careful { cell::loose_tag } else { cell::tag }(place.class));
        let present = self.binary(Binary::Equal, page, Word::Integer(tag));
        self.decline_unless(scope, present);
        if careful {
            let start = Word::Integer(field(self, cell::hole_start(place.class)));
            let distance = self.binary(Binary::Sub, address, start);
            let length = Word::Integer(field(self, cell::hole_length(place.class)));
            let inside = self.binary(Binary::ULess, distance, length);
            let outside = self.binary(Binary::Xor, inside, Word::Known(1));
            self.decline_unless(scope, outside);
        }
        let (addend, address) = (field(self, cell::ADDEND), self.integer(address));
        self.builder.ins().iadd(addend, address)
    }

    /// As [`crate::jit::frame::tlb_index`].
    fn tlb_index(&mut self, address: Word) -> Word {
        let mut page = self.binary(Binary::LShr, address, Word::Known(PAGE_SIZE.ilog2().into()));
        if self.surroundings.spread {
            let upper = self.binary(Binary::LShr, page, Word::Known(TLB_ENTRIES.ilog2().into()));
            let upper = self.binary(Binary::Mul, upper, Word::Known(SPREAD));
            page = self.binary(Binary::Add, page, upper);
        }
        self.binary(Binary::And, page, Word::Known(TLB_ENTRIES as u64 - 1))
    }

    pub fn load(&mut self, host: Value, size: u8, preferred: Type) -> Word {
        let (ins, flags) = (self.builder.ins(), guest_access());
        Word::Integer(match size {
            1 => ins.uload8(I64, flags, host, 0),
            2 => ins.uload16(I64, flags, host, 0),
            4 => ins.uload32(flags, host, 0),
            _ if preferred == F64 => return Word::Double(ins.load(F64, flags, host, 0)),
            _ => ins.load(I64, flags, host, 0),
        })
    }

    pub fn store(&mut self, host: Value, size: u8, word: Word) {
        let value = if size == 8 { self.storable(word) } else { self.integer(word) };
        let (ins, flags) = (self.builder.ins(), guest_access());
        match size {
            1 => ins.istore8(flags, value, host, 0),
            2 => ins.istore16(flags, value, host, 0),
            4 => ins.istore32(flags, value, host, 0),
            _ => ins.store(flags, value, host, 0),
        };
    }
}
