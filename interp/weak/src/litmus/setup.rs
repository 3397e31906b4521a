//! Lays a litmus test out in memory.

use super::assemble::Assembler;
use super::syntax::{Datum, Place, Test, Text};
use crate::error::unplaced;
use crate::scenario::Start;
use crate::{Scenario, WeakError};
use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use strata_base::{Diagnostic, Source};
use strata_isa::{Model, Slot, SlotKind};
use strata_machine::{Memory, Permissions, Region};
use strata_program::{Function, Global, Program, Segment, Signature, Type};

const MOST_HARTS: usize = 16;
const CODE: u64 = 0x1_0000;
/// Addresses fit a signed word, so that a test can store one with `sw`.
const DATA: u64 = 0x4000_0000;
/// No two locations share a reservation set.
const SPACING: u64 = 256;

/// A register or a location, ordered as herd prints them.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Key {
    Register(usize, Slot),
    Memory(u64),
}

pub(super) struct Setup<'a> {
    source: &'a Source,
    model: &'a Arc<Model>,
    harts: usize,
    addresses: BTreeMap<&'a str, u64>,
}

impl<'a> Setup<'a> {
    pub fn new(source: &'a Source, model: &'a Arc<Model>, test: &'a Test) -> Self {
        let declared = test
            .declarations
            .iter()
            .map(|declaration| (&declaration.place, declaration.value.as_ref()));
        let compared = [&test.filter, &test.condition]
            .into_iter()
            .flat_map(|proposition| proposition.comparisons())
            .map(|(place, datum)| (place, Some(datum)));
        let mut names = BTreeSet::new();
        for (place, datum) in
            declared.chain(compared).chain(test.locations.iter().map(|place| (place, None)))
        {
            names.extend(if let Place::Memory(name) = place { Some(&*name.text) } else { None });
            names.extend(if let Some(Datum::AddressOf(name)) = datum {
                Some(&**name)
            } else {
                None
            });
        }
        Self {
            source,
            model,
            harts: test.code.len(),
            addresses: names.into_iter().zip((DATA..).step_by(SPACING as usize)).collect(),
        }
    }

    pub fn key(&self, place: &Place) -> Result<Key, Diagnostic> {
        match place {
            Place::Memory(name) => Ok(Key::Memory(self.addresses[&*name.text])),
            Place::Register(hart, name) if *hart >= self.harts => {
                Err(self.source.error(name.at.clone(), format!("the test has no hart {hart}")))
            }
            Place::Register(hart, name) => {
                let slot = self.model.slot(if name.text == "fp" { "s0" } else { &name.text });
                let slot = slot.filter(|&slot| {
                    matches!(self.model.slot_info(slot).kind, SlotKind::Integer(_))
                });
                slot.map(|slot| Key::Register(*hart, slot)).ok_or_else(|| {
                    self.source.error(
                        name.at.clone(),
                        format!("`{}` is not an integer register", name.text),
                    )
                })
            }
        }
    }

    pub fn value(&self, datum: &Datum) -> u64 {
        match datum {
            Datum::Number(number) => *number,
            Datum::AddressOf(name) => self.addresses[&**name],
        }
    }

    /// The location that holds a byte.
    pub fn holder(address: u64) -> Key {
        Key::Memory(address - address % SPACING)
    }

    pub fn name_at(&self, address: u64) -> Option<&str> {
        self.addresses.iter().find(|(_, at)| **at == address).map(|(name, _)| *name)
    }

    pub fn scenario(
        &self,
        test: &Test,
        assembler: &Assembler,
        unroll: u32,
    ) -> Result<Scenario, WeakError> {
        if self.harts > MOST_HARTS {
            return Err(WeakError::TooLarge { what: "the number of harts", limit: MOST_HARTS });
        }
        let (mut code, mut harts, mut functions, mut annotations) =
            (Vec::new(), Vec::new(), Vec::new(), rustc_hash::FxHashMap::default());
        let mut labelled = BTreeMap::new();
        for (number, cells) in test.code.iter().enumerate() {
            let (name, address) = (format!("P{number}"), CODE + code.len() as u64);
            let (words, labels) = assembler.assemble(self.source, cells)?;
            labelled.extend(
                labels
                    .into_iter()
                    .map(|(label, index)| ((number, label), address + 4 * index as u64)),
            );
            for word in words {
                annotations.insert(CODE + code.len() as u64, word.marks);
                code.extend(word.bits.to_le_bytes());
            }
            let end = CODE + code.len() as u64;
            let signature =
                Signature { parameters: Vec::new(), result: Type::Void, declared: true };
            functions.push(Function {
                name: name.clone(),
                address,
                size: end - address,
                signature,
            });
            harts.push(Start {
                name,
                hart: self.model.reset(address).map_err(unplaced)?,
                end,
                stack: 0..0,
            });
            // So that one hart's end is not the next one's start.
            code.extend([0; 4]);
        }
        let mut memory = Memory::new();
        memory.map(Region::ram(CODE, code.len() as u64, Permissions::RX, "code"));
        memory.map(Region::ram(
            DATA,
            SPACING * (self.addresses.len() as u64 + 1),
            Permissions::RW,
            "data",
        ));
        memory.poke(CODE, &code).map_err(unplaced)?;
        for declaration in &test.declarations {
            let address_of = |(hart, label): &(usize, Text)| {
                let missing = || {
                    self.source.error(
                        label.at.clone(),
                        format!("hart {hart} has no label `{}`", label.text),
                    )
                };
                labelled.get(&(*hart, &*label.text)).copied().ok_or_else(missing)
            };
            let label = declaration.label.as_ref().map(address_of).transpose()?;
            let value = label.or(declaration.value.as_ref().map(|datum| self.value(datum)));
            match (self.key(&declaration.place)?, value) {
                (_, None) => {}
                (Key::Register(hart, slot), Some(value)) => harts[hart].hart.set(slot, value),
                (Key::Memory(address), Some(value)) => {
                    let bytes = declaration.ty.map_or(8, |ty| ty.bytes);
                    memory.poke_value(address, bytes, value).map_err(unplaced)?
                }
            }
        }
        let globals = self
            .addresses
            .iter()
            .map(|(name, &address)| Global {
                name: name.to_string(),
                address,
                ty: Type::signed(64),
            })
            .collect();
        let program = Program::from_parts(
            self.source.name(),
            self.model.xlen(),
            vec![Segment::code(CODE, code)],
            functions,
        )
        .with_globals(globals);
        Ok(Scenario {
            model: self.model.clone(),
            program: Arc::new(program),
            memory,
            harts,
            annotations,
            unroll,
            is_litmus: true,
        })
    }
}
