//! Takes a view of a session.

use super::*;
use crate::Session;
use crate::atlas::Place;
use crate::inspect::frames::Stopped;

/// The most frames that a view holds, and that the timeline counts.
const FRAMES: usize = 64;

impl Session {
    /// Everything that a screen draws. What cannot be had at this point is left empty.
    pub fn view(&mut self, request: &ViewRequest) -> View {
        self.drawing(|session| session.take_view(request))
    }

    fn take_view(&mut self, request: &ViewRequest) -> View {
        self.gauge_depth();
        let (locals, groups) = (
            self.variables(|_| true),
            [RegisterGroup::Integer, RegisterGroup::Float, RegisterGroup::Control],
        );
        let mut view = View {
            program: self.atlas.program().name.clone(),
            model: self.model_name(),
            position: self.position(),
            status: self.cursor.reason.to_string(),
            source: self.source_view(&locals),
            disassembly: self.instruction_rows(request.instructions),
            sail: (!self.has_returned() || self.stratum() == crate::Stratum::Sail)
                .then(|| self.sail_view().ok())
                .flatten(),
            registers: self.register_rows(&groups).unwrap_or_default(),
            memory: self.memory_view(request),
            backtrace: self.frame_rows(FRAMES),
            breakpoints: self.stops.rows(),
            watches: self.displayed(),
            origins: self.origin_rows(),
            vocabulary: Vocabulary {
                variables: locals.iter().map(|local| local.name.clone()).collect(),
                ..self.vocabulary()
            },
            locals,
            ..View::default()
        };
        self.modes.active().decorate(&mut view);
        self.decorate_reasoning(&mut view);
        view
    }

    /// The names that completion offers.
    pub fn vocabulary(&mut self) -> Vocabulary {
        let known = self.vocabulary.get_or_insert_with(|| {
            let mut symbols: Vec<_> = self
                .atlas
                .program()
                .symbols
                .iter()
                .map(|symbol| symbol.display_name().into_owned())
                .collect();
            symbols.sort_unstable();
            Vocabulary {
                symbols: symbols.into(),
                registers: self.atlas.registers.names(),
                ..Vocabulary::default()
            }
        });
        Vocabulary {
            bookmarks: self.modes.concrete.bookmarks.keys().cloned().collect(),
            ..known.clone()
        }
    }

    /// Has the timeline sample the call depth from now on. Nobody who draws nothing pays for that.
    fn gauge_depth(&mut self) {
        self.modes.concrete.gauge_depth(|| {
            let atlas = self.atlas.clone();
            Box::new(move |execution| Stopped::new(&atlas, execution).call_depth(FRAMES) as u32)
        });
    }

    /// Where there is no source it shows the line that led there, so that the pane does not come and go.
    fn source_view(&mut self, locals: &[Variable]) -> Option<SourceView> {
        let here = self.focus().1;
        let shown =
            here.clone().or_else(|| self.calling_place()).or_else(|| self.first_place().ok())?;
        let places = self.stops.addresses().filter_map(|(address, _)| self.atlas.place_at(address));
        let breakpoints =
            places.filter(|place| place.file == shown.file).map(|place| place.line).collect();
        let text = here.as_ref().and_then(|place| self.atlas.line_text(place));
        let values =
            text.filter(|_| self.atlas.tril.is_none()).and_then(|text| values_in(&text, locals));
        let view = SourceView {
            file: shown.file_name().to_owned(),
            language: Language::C,
            lines: self.atlas.text(&shown.file)?,
            related: here.is_none().then_some(shown.line).into_iter().collect(),
            current: here.map(|place| place.line),
            notes: values.map(|values| (shown.line, values)).into_iter().collect(),
            breakpoints,
            ..SourceView::default()
        };
        Some(self.annotate_tril(view))
    }

    fn calling_place(&mut self) -> Option<Place> {
        let frames = self.frames(FRAMES);
        let mut callers = frames.iter().enumerate().skip(self.cursor.frame);
        callers.find_map(|(level, frame)| self.atlas.place_of(frame, level))
    }

    fn memory_view(&mut self, request: &ViewRequest) -> MemoryView {
        const ROW: usize = 16;
        let execution = self.modes.active();
        let chosen = request.memory_at.or(self.examined.as_ref().map(|last| last.range.start));
        let start = chosen.or_else(|| self.atlas.registers.stack_pointer(execution)).unwrap_or(0);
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
        if local.value.len() <= LONGEST && !local.value.starts_with('<') && !shown.contains(&text) {
            shown.push(text);
        }
    }
    (!shown.is_empty()).then(|| format!("‹{}›", shown.join(" ")))
}
