//! Loads and stores through the software TLB. [`crate::jit::frame`] says why they are confined.

use super::instruction::Scope;
use super::values::Word;
use super::{Emitter, offset};
use crate::jit::frame::{SPREAD, TLB_ENTRIES, cell, tlb_index};
use crate::jit::template::{Binary, Class, Place};
use cranelift_codegen::ir::condcodes::IntCC;
use cranelift_codegen::ir::types::{F64, I32, I64};
use cranelift_codegen::ir::{Endianness, InstBuilder, MemFlagsData, Type, Value};
use strata_machine::PAGE_SIZE;

/// A host address, as a value and a displacement.
pub type Host = (Value, i32);

/// An entry of the TLB, in the same form.
#[derive(Clone, Copy)]
struct Entry(Value, usize);

fn guest_access() -> MemFlagsData {
    MemFlagsData::new().with_notrap().with_endianness(Endianness::Little)
}

impl Emitter<'_, '_> {
    /// Declines the instruction unless the TLB can serve the access.
    pub fn host_address(&mut self, scope: &mut Scope, place: Place) -> Host {
        let mut spans = self.spans.iter().enumerate().filter(|_| !scope.is_condition);
        let member = spans.find_map(|(index, span)| Some((index, span.place_of(scope.pc)?)));
        let Some((index, within)) = member else {
            let address = self.word(scope, place.address);
            let host = if self.checks.careful.contains(&scope.pc) {
                self.beside_hole(scope, address, place)
            } else {
                self.in_page(scope, address, place.size.into(), place.class)
            };
            return (host, 0);
        };
        let host = self.spans[index].host.unwrap_or_else(|| {
            let (address, offsets) = (self.word(scope, place.address), &self.spans[index].offsets);
            let length = (offsets.end - offsets.start) as u64;
            let start = self.binary(Binary::Add, address, Word::Known(-within as u64));
            self.in_page(scope, start, length, place.class)
        });
        self.spans[index].host = Some(host);
        (host, within as i32)
    }

    fn in_page(&mut self, scope: &mut Scope, address: Word, length: u64, class: Class) -> Value {
        // A store between the tag's load and its use would keep them from being one instruction.
        self.write_back();
        let entry = self.entry(address);
        let (offset, inside) = self.offset_under(entry, cell::tag(class), address, length);
        self.decline_unless(scope, inside);
        let page = self.field(entry, cell::HOST);
        self.builder.ins().iadd(page, offset)
    }

    /// For a page that may or may not have a hole.
    fn beside_hole(&mut self, scope: &mut Scope, address: Word, place: Place) -> Value {
        self.write_back();
        let (entry, size) = (self.entry(address), u64::from(place.size));
        let [whole, holed] = [cell::tag(place.class), cell::holed_tag(place.class)];
        let (closer, served) = (self.builder.create_block(), self.builder.create_block());
        let decline = self.decline(scope);
        let (_, inside) = self.offset_under(entry, whole, address, size);
        let inside = self.test(inside);
        self.builder.ins().brif(inside, served, &[], closer, &[]);

        self.builder.switch_to_block(closer);
        let (offset, inside) = self.offset_under(entry, holed, address, size);
        self.decline_unless(scope, inside);
        let hole = Word::Integer(self.field(entry, cell::hole(place.class)));
        let start = self.binary(Binary::And, hole, Word::Known(0xffff_ffff));
        let length = self.binary(Binary::LShr, hole, Word::Known(32));
        let distance = self.binary(Binary::Sub, Word::Integer(offset), start);
        let [last, reach] =
            [distance, length].map(|word| self.binary(Binary::Add, word, Word::Known(size - 1)));
        let touches = self.binary(Binary::ULess, last, reach);
        let touches = self.test(touches);
        self.builder.ins().brif(touches, decline, &[], served, &[]);

        self.builder.switch_to_block(served);
        let offset = self.binary(Binary::And, address, Word::Known(PAGE_SIZE - 1));
        let (page, offset) = (self.field(entry, cell::HOST), self.integer(offset));
        self.builder.ins().iadd(page, offset)
    }

    /// The address less a tag, and whether that leaves the access within the page.
    fn offset_under(
        &mut self,
        entry: Entry,
        tags: usize,
        address: Word,
        length: u64,
    ) -> (Value, Word) {
        let (address, tag) = (self.integer(address), self.field(entry, tags));
        let offset = self.builder.ins().isub(address, tag);
        let last = self.constant(PAGE_SIZE - length);
        (offset, Word::Test(IntCC::UnsignedLessThanOrEqual, offset, last))
    }

    fn field(&mut self, Entry(row, index): Entry, column: usize) -> Value {
        self.builder.ins().load(I64, MemFlagsData::trusted(), row, offset(column + index))
    }

    /// As [`tlb_index`].
    fn entry(&mut self, address: Word) -> Entry {
        let shift = PAGE_SIZE.ilog2();
        let index = match address {
            Word::Known(address) => {
                return Entry(self.frame, tlb_index(address, self.surroundings.spread));
            }
            _ if self.surroundings.spread => {
                let page = self.binary(Binary::LShr, address, Word::Known(shift.into()));
                let upper = self.binary(Binary::LShr, address, Word::Known(32));
                let upper = self.binary(Binary::Mul, upper, Word::Known(SPREAD));
                let mixed = self.binary(Binary::Add, page, upper);
                let index = self.binary(Binary::And, mixed, Word::Known(TLB_ENTRIES as u64 - 1));
                self.integer(index)
            }
            _ => {
                let address = self.integer(address);
                let low = self.builder.ins().ireduce(I32, address);
                let page = self.builder.ins().ushr_imm_u(low, i64::from(shift));
                self.builder.ins().uextend(I64, page)
            }
        };
        let scaled = self.builder.ins().ishl_imm_u(index, 3);
        Entry(self.builder.ins().iadd(self.frame, scaled), 0)
    }

    pub fn load(&mut self, (host, at): Host, size: u8, preferred: Type) -> Word {
        let (ins, flags) = (self.builder.ins(), guest_access());
        Word::Integer(match size {
            1 => ins.uload8(I64, flags, host, at),
            2 => ins.uload16(I64, flags, host, at),
            4 => ins.uload32(flags, host, at),
            _ if preferred == F64 => return Word::Double(ins.load(F64, flags, host, at)),
            _ => ins.load(I64, flags, host, at),
        })
    }

    pub fn store(&mut self, (host, at): Host, size: u8, word: Word) {
        let value = if size == 8 { self.storable(word) } else { self.integer(word) };
        let (ins, flags) = (self.builder.ins(), guest_access());
        match size {
            1 => ins.istore8(flags, value, host, at),
            2 => ins.istore16(flags, value, host, at),
            4 => ins.istore32(flags, value, host, at),
            _ => ins.store(flags, value, host, at),
        };
    }
}
