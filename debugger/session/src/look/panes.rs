//! The source and memory panes of a view.

use crate::look::Look;
use std::collections::BTreeMap;
use strata_property::Shape;
use strata_protocol::ViewRequest;
use strata_protocol::command::Format;
use strata_protocol::view::{Language, MemoryView, NamePath, SourceView, Variable};
use strata_subject::SourceLine;

/// How far out a caller with source is looked for.
const FRAMES: usize = 64;
/// How many children of one value a view has.
const MOST_CHILDREN: u64 = 200;

impl Look<'_> {
    /// Where there is no source it shows the line that led there, so that the pane does not come and go.
    pub(crate) fn source_view(
        &mut self,
        locals: &[Variable],
        breakpoints: &[u64],
    ) -> Option<SourceView> {
        let opened = self.cursor.opened.clone();
        let here =
            self.focus().1.filter(|here| opened.as_ref().is_none_or(|it| it.file == here.file));
        let shown = here
            .clone()
            .or(opened.clone())
            .or_else(|| self.calling_place())
            .or_else(|| self.first_place().ok())?;
        let places = breakpoints.iter().filter_map(|&address| self.code.place_at(address));
        let breakpoints =
            places.filter(|place| place.file == shown.file).map(|place| place.line).collect();
        let text = here.as_ref().and_then(|place| self.code.line_text(place));
        let language = self.code.source_map().language();
        // TRIL shows the value of each node instead.
        let values =
            text.filter(|_| language != Language::Tril).and_then(|text| values_in(&text, locals));
        Some(SourceView {
            file: shown.file_name().to_owned(),
            language,
            lines: self.code.texts.lines(&shown.file)?,
            related: (here.is_none() && opened.is_none())
                .then_some(shown.line)
                .into_iter()
                .collect(),
            opened: opened.map(|place| place.line),
            current: here.map(|place| place.line),
            notes: values.map(|values| (shown.line, values)).into_iter().collect(),
            breakpoints,
            ..SourceView::default()
        })
    }

    fn calling_place(&mut self) -> Option<SourceLine> {
        let frames = self.frames(FRAMES);
        let mut callers = frames.iter().enumerate().skip(self.cursor.frame);
        callers.find_map(|(level, frame)| self.code.place_of(frame, level))
    }

    /// A path comes after its parent's, so the parent's children are known by then.
    pub(crate) fn unfolded(
        &mut self,
        roots: &[&[Variable]],
        request: &ViewRequest,
    ) -> BTreeMap<NamePath, Vec<Variable>> {
        let mut unfolded = BTreeMap::<NamePath, Vec<Variable>>::new();
        for (name, above) in request.unfolded.iter().filter_map(|path| path.split_last()) {
            let siblings = match above {
                [] => roots.concat(),
                _ => unfolded.get(above).cloned().unwrap_or_default(),
            };
            if let Some(tree) =
                siblings.iter().find(|it| it.name == *name).and_then(|it| it.value.tree())
            {
                let children = self.children(&tree.value, 0..MOST_CHILDREN, Format::Natural);
                unfolded.insert([above, std::slice::from_ref(name)].concat(), children);
            }
        }
        unfolded
    }

    pub(crate) fn memory_view(&mut self, request: &ViewRequest) -> MemoryView {
        const ROW: usize = 16;
        let execution = self.modes.active();
        let chosen =
            request.memory_at.or(self.cursor.examined.as_ref().map(|last| last.range.start));
        let start =
            chosen.or_else(|| self.code.registers.stack_pointer(execution.machine())).unwrap_or(0);
        let mut bytes = Vec::new();
        for offset in (0..request.memory_bytes).step_by(ROW) {
            let (address, mut row) = (start.wrapping_add(offset as u64), [0; ROW]);
            match execution.machine().read_bytes(address, &mut row) {
                Ok(()) => bytes.extend(row.map(Some)),
                Err(_) => bytes.extend((0..ROW as u64).map(|index| {
                    Some(execution.machine().load(address.wrapping_add(index), 1).ok()?.known()?
                        as u8)
                })),
            }
        }
        bytes.truncate(request.memory_bytes);
        MemoryView { start, bytes }
    }
}

/// The short values of the variables that a line names.
fn values_in(line: &str, locals: &[Variable]) -> Option<String> {
    const LONGEST: usize = 24;
    let words = line.split(|c: char| !c.is_alphanumeric() && c != '_');
    let mut shown: Vec<String> = Vec::new();
    for local in words.filter_map(|word| locals.iter().find(|local| local.name == word)) {
        let text = format!("{}={}", local.name, local.value);
        let is_missing =
            local.value.tree().is_some_and(|tree| matches!(tree.shape, Shape::Missing(_)));
        if text.len() <= local.name.len() + 1 + LONGEST && !is_missing && !shown.contains(&text) {
            shown.push(text);
        }
    }
    (!shown.is_empty()).then(|| format!("‹{}›", shown.join(" ")))
}
