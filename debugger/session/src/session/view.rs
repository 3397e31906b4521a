//! Takes a view of a session.

use super::{Lent, Session};
use crate::scope::Unwound;
use std::sync::Arc;
use strata_program::{QualifiedName, Symbol};
use strata_protocol::command::{Names, Vocabulary};
use strata_protocol::{View, ViewRequest};

/// The most frames that a view holds, and that the timeline counts.
const FRAMES: usize = 64;
/// How long a view may search history for the traps in its backtrace.
const PATIENCE: std::time::Duration = std::time::Duration::from_millis(50);

impl Session {
    /// Everything that a screen draws. What cannot be had at this point is left empty.
    pub fn view(&mut self, request: &ViewRequest) -> View {
        let view = self.drawing(|session| session.take_view(request));
        self.modes.active().forget_calls();
        view
    }

    fn take_view(&mut self, request: &ViewRequest) -> View {
        self.gauge_depth();
        let brief = strata_base::Control::default().with_timeout(PATIENCE);
        self.travel(&brief).1.learn_traps().ok();
        let (model, position, vocabulary) = (self.model_name(), self.position(), self.vocabulary());
        let Lent { mut look, strata, stops, kept } = self.lend();
        let locals = look.variables(|_| true);
        let breakpoints: Vec<_> = stops.addresses().map(|(address, _)| address).collect();
        let mut view = View {
            program: look.code.program().name.clone(),
            model,
            position,
            status: look.cursor.reason.to_string(),
            source: look.source_view(&locals, &breakpoints),
            disassembly: look.instruction_rows(request.instructions, &breakpoints),
            registers: look.all_register_rows(),
            memory: look.memory_view(request),
            backtrace: look.frame_rows(FRAMES),
            breakpoints: stops.rows(),
            watches: kept.displays.values(&mut look),
            origins: kept.origins.rows(look.modes.active().tick()),
            moments: kept.moments.clone(),
            paths: look.path_rows(),
            proof: kept.proof.as_ref().map(|proof| proof.view()),
            vocabulary: Vocabulary {
                variables: locals.iter().map(|local| local.name.clone()).collect(),
                members: request.members_of.as_ref().map(|holder| look.members_of(holder)),
                ..vocabulary
            },
            locals,
            ..View::default()
        };
        view.children = look.unfolded(&[&view.watches, &view.locals], request);
        look.modes.active().decorate(&mut view);
        for (stratum, is_present) in strata.each(&mut look).1 {
            stratum.add_to_view(&mut view, is_present, &mut look);
        }
        view
    }

    /// The names that completion offers.
    pub fn vocabulary(&mut self) -> Vocabulary {
        let known = self.kept.vocabulary.get_or_insert_with(|| {
            let (program, sources) = (self.code.program().clone(), self.code.program().clone());
            let spelt =
                |symbol: &Symbol| QualifiedName::parse(&symbol.display_name()).text().to_owned();
            let file_name = |path: &Arc<str>| path.rsplit('/').next().map(str::to_owned);
            Vocabulary {
                symbols: Names::new(move || program.symbols.iter().map(spelt).collect()),
                files: Names::new(move || {
                    sources.source_files().iter().filter_map(file_name).collect()
                }),
                registers: self.code.registers.names(),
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
            let code = self.code.clone();
            Box::new(move |execution| Unwound::new(&code, execution).call_depth(FRAMES) as u32)
        });
    }
}
