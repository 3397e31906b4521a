//! Commands that show the program's frames and variables, or those of a stratum inside an instruction.

use super::{Lent, Session};
use crate::look::{chosen_frame, lines_around};
use crate::scope::MOST_FRAMES;
use strata_base::Control;
use strata_program::SymbolKind;
use strata_protocol::command::{FrameChoice, Info, Location};
use strata_protocol::values::{Backtrace, Variables};
use strata_protocol::view::{SailView, Variable};
use strata_protocol::{Error, Fact, Listing, Mode, Reply};

impl Session {
    fn interior(&mut self) -> Result<Option<SailView>, Error> {
        let Lent { mut look, strata, .. } = self.lend();
        strata.present(&mut look).interior(&mut look)
    }

    pub(super) fn backtrace(&mut self, limit: Option<usize>, full: bool) -> Result<Reply, Error> {
        let (limit, interior) = (limit.unwrap_or(MOST_FRAMES), self.interior()?);
        let (mut look, shows_locals) = (self.look(), full && interior.is_none());
        let mut frames =
            interior.map_or_else(|| look.frame_rows(limit.saturating_add(1)), |it| it.stack);
        let is_cut = frames.len() > limit;
        frames.truncate(limit);
        for (level, frame) in frames.iter_mut().enumerate().filter(|_| shows_locals) {
            frame.locals = look.locals_of(level);
        }
        Ok(Reply::Backtrace(Backtrace { frames, is_cut }))
    }

    pub(super) fn select_frame(&mut self, choice: FrameChoice) -> Result<Listing, Error> {
        if let Some(interior) = self.interior()? {
            let stack = |most| interior.stack.into_iter().take(most).collect();
            let (level, frame) = chosen_frame(choice, self.cursor.inner_frame, stack)?;
            self.cursor.inner_frame = level;
            return Ok(Listing::Frame { level, frame, line: None, text: None });
        }
        let mut look = self.look();
        let (level, frame) = chosen_frame(choice, look.cursor.frame, |most| look.frame_rows(most))?;
        (look.cursor.frame, look.cursor.opened) = (level, None);
        let place = look.focus().1;
        let text = place.as_ref().and_then(|place| look.code.line_text(place));
        Ok(Listing::Frame { level, frame, line: place.map(|place| place.line), text })
    }

    pub(super) fn list(
        &mut self,
        location: &Location,
        last: Option<u32>,
    ) -> Result<Listing, Error> {
        match self.interior()? {
            Some(interior) if *location == Location::Here => Ok(lines_around(&interior.source)),
            _ => self.look().list(location, last),
        }
    }

    pub(super) fn list_before(&mut self) -> Result<Listing, Error> {
        match self.cursor.listed.clone() {
            Some((last, _)) => self.look().list_before(last),
            None => self.list(&Location::Here, None),
        }
    }

    pub(super) fn info(&mut self, topic: &Info, control: &Control) -> Result<Reply, Error> {
        if matches!(topic, Info::Locals | Info::Args)
            && let Some(interior) = self.interior()?
        {
            return Ok(listed(interior.locals, "no Sail variables are in scope"));
        }
        let Lent { mut look, stops, kept, .. } = self.lend();
        Ok(match topic {
            Info::Registers(_) | Info::AllRegisters => look.info_registers(topic)?,
            Info::Breakpoints => Listing::Breakpoints { breakpoints: stops.rows() }.into(),
            Info::Events => return Err(Error::refused("only an RWB program has events")),
            Info::Signals => {
                stops.signals.table(1..=64, look.modes.current() == Mode::Remote).into()
            }
            Info::Bookmarks => look.modes.concrete.list_bookmarks().into(),
            Info::Branches => look.modes.concrete.list_branches().into(),
            Info::Threads => self.list_threads()?.into(),
            Info::Inferiors => self.list_inferiors()?.into(),
            Info::Checkpoints => look.modes.concrete.describe_checkpoints().into(),
            Info::Digest => {
                look.modes.need_concrete("digests")?;
                Fact::Digest { digest: format!("{:08x}", look.modes.concrete.digest(true)) }.into()
            }
            Info::Locals => listed(
                look.recovered_variables(|it| !it.is_parameter, control)?,
                "no locals are known here",
            ),
            Info::Args => listed(
                look.recovered_variables(|it| it.is_parameter, control)?,
                "no parameters are known here",
            ),
            Info::Display => {
                listed(kept.displays.numbered_values(&mut look), "nothing is displayed")
            }
            Info::Results => self.list_results(),
            Info::Conveniences => self.list_conveniences(),
            Info::Line(location) => look.describe_line(location)?.into(),
            Info::Functions(part) => look.symbols(part, SymbolKind::Function).into(),
            Info::Variables(part) => look.symbols(part, SymbolKind::Object).into(),
            Info::Source => {
                let place = look.focus().1.map_or_else(|| look.first_place(), Ok)?;
                Fact::SourceFile { file: place.file.to_string() }.into()
            }
            Info::Libraries => look.libraries().into(),
            Info::Symbol(text) => look.describe_address(text)?.into(),
            Info::Model => {
                Fact::Model { model: self.model_name(), recorded_on: self.kept.recorded_on.clone() }
                    .into()
            }
        })
    }
}

fn listed(variables: Vec<Variable>, none: &'static str) -> Reply {
    Reply::Variables(Variables { variables, none })
}
