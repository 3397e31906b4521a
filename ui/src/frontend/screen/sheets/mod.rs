//! What each pane shows of a view.

mod code;
mod findings;
mod state;
mod waves;

use strata_protocol::view::FrameRow;
use strata_protocol::view::{Language, MemoryView};
use strata_protocol::{StratumName, View};

use super::paint::span;
use super::pane::{Pane, Sheet};
use super::theme;
pub use code::machine_rows;
pub use findings::line_styles;

const CORE_IS_BEHIND: &str = "The core has not run this far. `stratum rtl` has it catch up.";

/// Everything that the rows of a pane depend on.
#[derive(Clone, Copy)]
pub struct Scene<'a> {
    pub view: &'a View,
    /// Memory as it was before the last move.
    pub earlier_memory: &'a MemoryView,
    pub width: u16,
    pub height: u16,
    pub chosen: Option<usize>,
    /// The source line that the row chosen in the other code pane belongs to.
    pub linked_line: Option<u32>,
}

impl Pane {
    /// The panes that draw from a view, in the order of their tabs.
    pub const VIEWS: [Self; 18] = {
        use Pane::*;
        [
            Registers,
            Variables,
            Backtrace,
            Memory,
            Breakpoints,
            Console,
            Origins,
            History,
            Proof,
            Paths,
            CoreMl,
            Difference,
            Harts,
            Source,
            Machine,
            Sail,
            Verilog,
            Waves,
        ]
    };

    pub fn of(stratum: StratumName) -> Self {
        match stratum {
            StratumName::Source | StratumName::L0 | StratumName::Tril => Self::Source,
            StratumName::Machine => Self::Machine,
            StratumName::Sail => Self::Sail,
            StratumName::Rtl => Self::Verilog,
        }
    }

    pub fn exists_in(self, view: &View) -> bool {
        match self {
            Self::Source => view.source.is_some(),
            Self::History => !view.moments.is_empty(),
            Self::Origins => !view.origins.is_empty(),
            Self::Proof => view.proof.is_some(),
            Self::Paths => !view.paths.is_empty(),
            Self::CoreMl => view.core_ml.is_some(),
            Self::Difference => view.difference.is_some(),
            Self::Verilog | Self::Waves => view.hardware.is_some(),
            Self::Harts => !view.harts.is_empty(),
            _ => true,
        }
    }

    pub fn name(self, view: &View) -> String {
        let is_tril = view.source.as_ref().is_some_and(|source| source.language == Language::Tril);
        match self {
            Self::Source if is_tril => "TRIL".into(),
            Self::Source if view.position.stratum == StratumName::L0 => "L0".into(),
            Self::CoreMl => "Core ML".into(),
            _ => format!("{self:?}"),
        }
    }

    /// What follows the name in the title.
    pub fn detail(self, view: &View) -> Option<String> {
        let source = match self {
            Self::Source => view.source.as_ref()?,
            Self::Sail => &view.sail.as_ref()?.source,
            Self::Verilog => &view.hardware.as_ref()?.source,
            Self::Machine => {
                let frame = view.backtrace.iter().find(|frame| frame.selected)?;
                return (frame.function != FrameRow::NAMELESS).then(|| frame.call());
            }
            _ => return None,
        };
        let file = source.file.rsplit('/').next()?;
        Some(source.current.map_or(file.into(), |line| format!("{file}:{line}")))
    }

    /// `None` for the panes whose rows do not come from a view, and for those that it lacks.
    pub fn sheet(self, scene: Scene<'_>) -> Option<Sheet<'_>> {
        let view = scene.view;
        let steps = self == Self::of(view.position.stratum);
        Some(match self {
            Self::Source => code::source(view.source.as_ref()?, steps, scene),
            Self::Machine => {
                code::machine(steps, scene).or_advice("No code can be read at the pc.")
            }
            Self::Sail => match &view.sail {
                Some(sail) => code::source(&sail.source, steps, scene),
                None => Sheet::of(Vec::new(), None).or_advice("No instruction runs next."),
            },
            Self::Verilog => code::source(&view.hardware.as_ref()?.source, steps, scene)
                .or_advice(CORE_IS_BEHIND),
            Self::Waves => {
                waves::waves(view.hardware.as_ref()?, scene.width).or_advice(CORE_IS_BEHIND)
            }
            Self::CoreMl => code::source(view.core_ml.as_ref()?, false, scene),
            Self::Registers => state::registers(scene),
            Self::Variables => {
                state::variables(view).or_advice("No variables here. `display EXPR` adds a watch.")
            }
            Self::Backtrace => state::backtrace(view).or_advice("No frames."),
            Self::Memory => state::memory(scene),
            Self::Breakpoints => state::breakpoints(view)
                .or_advice("None. `break LOCATION` and `watch EXPR` set them."),
            Self::Console => {
                state::console(view).or_advice("The program has written nothing up to this tick.")
            }
            Self::History => findings::history(view),
            Self::Origins => findings::origins(view),
            Self::Proof => findings::proof(view.proof.as_ref()?),
            Self::Paths => findings::paths(view),
            Self::Difference => findings::difference(view.difference.as_ref()?),
            Self::Harts => findings::harts(view, scene.width),
            Self::Commands | Self::Page => return None,
        })
    }
}

/// The mark of the row where the session is.
fn pointer(is_here: bool) -> ratatui::text::Span<'static> {
    span(if is_here { "▶ " } else { "  " }, theme::ACCENT)
}
