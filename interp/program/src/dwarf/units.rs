//! The units of a program and of the files that it refers to, in one list.

use super::index::{NameIndex, Outline};
use super::lines::LineTable;
use super::{DebugInfo, RangeMap, Reader, text_of, until_error};
use crate::sections::{self, Section};
use gimli::{DebugTypeSignature, DwoId, UnitHeader, UnitOffset, UnitType};
use rustc_hash::{FxHashMap, FxHashSet};
use std::convert::Infallible;
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::sync::{Arc, OnceLock};

pub(super) type Dwarf = gimli::Dwarf<Reader>;
pub(super) type Parsed = gimli::Unit<Reader>;

/// The sections of the files that hold more of a program's debug information.
#[derive(Default)]
pub(crate) struct Outside {
    /// What `dwz` found in common with other programs.
    pub shared: Option<Vec<Section>>,
    /// The `.dwo` files.
    pub split: Vec<Vec<Section>>,
    /// The `.dwp` file.
    pub package: Option<Vec<Section>>,
}

pub(super) struct Unit {
    pub file: Arc<Dwarf>,
    header: UnitHeader<Reader>,
    /// The units in the `.debug_info` of its file.
    pub siblings: Range<usize>,
    /// For a split unit, the one in the program that has its lines.
    pub skeleton: Option<usize>,
    /// For a skeleton, the unit that has its entries.
    split: Option<usize>,
    parsed: OnceLock<Option<Box<Parsed>>>,
    pub language: OnceLock<crate::Language>,
    pub lines: OnceLock<LineTable>,
    pub names: OnceLock<NameIndex>,
    pub outline: OnceLock<Outline>,
}

#[derive(Default)]
pub(super) struct Units {
    pub all: Vec<Unit>,
    /// Those in the program's own `.debug_info`, and in that of the shared file.
    own: Range<usize>,
    pub shared: Range<usize>,
    pub by_signature: FxHashMap<DebugTypeSignature, (usize, UnitOffset)>,
}

impl Unit {
    pub fn parsed(&self) -> Option<&Parsed> {
        self.parsed
            .get_or_init(|| self.file.unit(self.header.clone()).ok().map(Box::new))
            .as_deref()
    }

    /// For a search through all units: a parsed unit is large, so this does not keep it.
    pub fn glance<T>(&self, look: impl FnOnce(&Parsed) -> T) -> Option<T> {
        match self.parsed.get() {
            Some(parsed) => parsed.as_deref().map(look),
            None => self.file.unit(self.header.clone()).ok().as_ref().map(look),
        }
    }

    fn holds_a_type(&self) -> bool {
        matches!(self.header.type_(), UnitType::Type { .. } | UnitType::SplitType { .. })
    }
}

impl Units {
    /// Gives the positions of those in `.debug_info`.
    fn add(&mut self, file: &Arc<Dwarf>) -> Range<usize> {
        let (mut headers, mut types) = (file.units(), file.type_units());
        let headers: Vec<_> = until_error(|| headers.next()).collect();
        let siblings = self.all.len()..self.all.len() + headers.len();
        for header in headers.into_iter().chain(until_error(|| types.next())) {
            if let UnitType::Type { type_signature, type_offset }
            | UnitType::SplitType { type_signature, type_offset } = header.type_()
            {
                self.by_signature.insert(type_signature, (self.all.len(), type_offset));
            }
            self.all.push(Unit {
                file: file.clone(),
                header,
                siblings: siblings.clone(),
                skeleton: None,
                split: None,
                parsed: OnceLock::new(),
                language: OnceLock::new(),
                lines: OnceLock::new(),
                names: OnceLock::new(),
                outline: OnceLock::new(),
            });
        }
        siblings
    }

    /// Adds the units of a split file, and joins each to its skeleton.
    fn add_split(&mut self, file: Dwarf, skeletons: &FxHashMap<DwoId, usize>) {
        for index in self.add(&Arc::new(file)) {
            let unit = &self.all[index];
            let Ok(mut parsed) = unit.file.unit(unit.header.clone()) else { continue };
            let Some(&skeleton) = parsed.dwo_id.and_then(|id| skeletons.get(&id)) else { continue };
            self.all[skeleton].glance(|skeleton| parsed.copy_relocated_attributes(skeleton));
            self.all[index].parsed = Some(Box::new(parsed)).into();
            self.all[index].skeleton = Some(skeleton);
            self.all[skeleton].split = Some(index);
        }
    }

    /// The unit among `siblings` that holds an offset into their section, and the offset into it.
    pub fn holding(
        &self,
        siblings: Range<usize>,
        offset: gimli::DebugInfoOffset,
    ) -> Option<(usize, UnitOffset)> {
        let units = &self.all[siblings.clone()];
        let index =
            units.partition_point(|unit| unit.header.offset().0 <= offset.0).checked_sub(1)?;
        Some((siblings.start + index, offset.to_unit_offset(&units[index].header)?))
    }

    /// The program's units that can have code and lines.
    pub fn with_code(&self) -> impl Iterator<Item = (usize, &Unit)> {
        self.all[self.own.clone()].iter().enumerate().filter(|(_, unit)| !unit.holds_a_type())
    }
}

impl DebugInfo {
    fn load(
        &self,
        sections: &[Section],
        name: fn(gimli::SectionId) -> Option<&'static str>,
    ) -> Dwarf {
        let Ok(dwarf) = gimli::Dwarf::load(|id| self.reader(sections, name(id)));
        dwarf
    }

    fn reader(&self, sections: &[Section], name: Option<&str>) -> Result<Reader, Infallible> {
        Ok(sections::contents(sections, name.unwrap_or("none"), self.xlen).reader())
    }

    fn load_split(&self, sections: &[Section], program: &Dwarf) -> Dwarf {
        let mut file = self.load(sections, gimli::SectionId::dwo_name);
        file.make_dwo(program);
        file
    }

    fn own_file(&self) -> &Arc<Dwarf> {
        self.own_file.get_or_init(|| {
            let load = |sections: &[Section]| self.load(sections, |id| Some(id.name()));
            let mut file = load(&self.sections);
            file.sup = self.outside.shared.as_deref().map(load).map(Arc::new);
            Arc::new(file)
        })
    }

    pub(super) fn units(&self) -> &Units {
        self.units.get_or_init(|| {
            let (mut units, own) = (Units::default(), self.own_file());
            units.own = units.add(own);
            units.shared = own.sup.as_ref().map_or(0..0, |shared| units.add(shared));
            if self.outside.package.is_some() || !self.outside.split.is_empty() {
                let id =
                    |(index, unit): (usize, &Unit)| Some((unit.glance(|it| it.dwo_id)??, index));
                let skeletons = units.with_code().filter_map(id).collect();
                let split =
                    self.outside.split.iter().map(|sections| self.load_split(sections, own));
                for file in split.chain(self.packaged().unwrap_or_default()) {
                    units.add_split(file, &skeletons);
                }
            }
            units
        })
    }

    /// Each unit of the package, as a file of its own.
    fn packaged(&self) -> Option<Vec<Dwarf>> {
        let (sections, own) = (self.outside.package.as_ref()?, self.own_file());
        let section = |id: gimli::SectionId| {
            let Ok(reader) = self.reader(sections, id.dwo_name());
            gimli::Result::Ok(reader)
        };
        let package = gimli::DwarfPackage::load(section, crate::Bytes::default().reader()).ok()?;
        let code =
            (1..=package.cu_index.unit_count()).map_while(|row| package.cu_sections(row, own).ok());
        let types =
            (1..=package.tu_index.unit_count()).map_while(|row| package.tu_sections(row, own).ok());
        Some(code.chain(types).collect())
    }

    /// The `.dwo` file that each skeleton names, and the id of its unit.
    pub fn skeletons(&self) -> Vec<(PathBuf, DwoId)> {
        if self.sections.iter().all(|section| section.name != ".debug_addr") {
            return Vec::new();
        }
        let named = |parsed: &Parsed| {
            let name = self.own_file().attr_string(parsed, parsed.dwo_name().ok()??).ok()?;
            let folder = parsed.comp_dir.as_ref().map(text_of).unwrap_or_default();
            Some((Path::new(&folder).join(text_of(&name)), parsed.dwo_id?))
        };
        let may_be_one = |unit: &&Unit| {
            unit.header.version() < 5 || matches!(unit.header.type_(), UnitType::Skeleton(_))
        };
        self.units().all.iter().filter(may_be_one).filter_map(|unit| unit.glance(named)?).collect()
    }

    pub fn has_split_unit(&self, sections: &[Section], id: DwoId) -> bool {
        let file = self.load_split(sections, self.own_file());
        let mut headers = file.units();
        until_error(|| headers.next())
            .any(|header| file.unit(header).is_ok_and(|unit| unit.dwo_id == Some(id)))
    }

    /// The unit that has the entries for the code at `pc`.
    pub(super) fn unit_at(&self, pc: u64) -> Option<usize> {
        let index = *self.unit_ranges.get_or_init(|| self.unit_ranges()).get(pc)?;
        Some(self.units().all[index].split.unwrap_or(index))
    }

    /// `.debug_aranges` spares reading the units that it lists.
    fn unit_ranges(&self) -> RangeMap<usize> {
        let (units, file) = (self.units(), self.own_file());
        let by_offset: FxHashMap<usize, usize> =
            units.with_code().map(|(index, unit)| (unit.header.offset().0, index)).collect();
        let (mut ranges, mut headers) = (Vec::new(), file.debug_aranges.headers());
        for header in until_error(|| headers.next()) {
            let Some(&index) = by_offset.get(&header.debug_info_offset().0) else { continue };
            let mut entries = header.entries();
            let listed = until_error(|| entries.next()).filter_map(|it| self.placed(it.range()));
            ranges.extend(listed.map(|range| (range, index)));
        }
        let listed: FxHashSet<usize> = ranges.iter().map(|(_, index)| *index).collect();
        for (index, unit) in units.with_code().filter(|(index, _)| !listed.contains(index)) {
            let own = unit.glance(|parsed| self.code_ranges(file.unit_ranges(parsed)));
            ranges.extend(own.into_iter().flatten().map(|range| (range, index)));
        }
        RangeMap::new(ranges)
    }
}
