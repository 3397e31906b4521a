//! `save breakpoints`: the commands that set them again.

use super::{Kind, Placement, Point, Purpose, Stops};
use std::path::Path;
use strata_base::{Output, OutputKind};
use strata_protocol::command::{Location, WatchAccess};
use strata_protocol::{Confirmation, Error, Reply};
use strata_subject::CodeMap;

impl Stops {
    pub fn save(&self, path: &Path, code: &CodeMap) -> Result<Reply, Error> {
        if self.points.is_empty() {
            return Err(Error::refused("there are no breakpoints or watchpoints to save"));
        }
        let script: String = self.points.iter().map(|point| point.script(code)).collect();
        Output::new(path, OutputKind::Text)?.write(script)?;
        let (count, path) = (self.points.len(), path.display().to_string());
        Ok(Confirmation::BreakpointsSaved { count, path }.into())
    }
}

impl Point {
    fn script(&self, code: &CodeMap) -> String {
        let catch = if self.temporary { "tcatch" } else { "catch" };
        let (command, what) = match &self.kind {
            Kind::Code(Placement { purpose: Purpose::Catch(call), .. }) => {
                (catch, call.event.to_owned())
            }
            Kind::Code(Placement { location, purpose: Purpose::Print(printf), .. }) => {
                ("dprintf", format!("{},{printf}", self.spell(location, code)))
            }
            Kind::Code(Placement { location, purpose, .. }) => {
                let command = match purpose {
                    _ if self.temporary => "tbreak",
                    Purpose::HardwareBreak => "hbreak",
                    _ => "break",
                };
                (command, self.spell(location, code))
            }
            Kind::Signals { point, .. } => match &point.watched {
                Some((text, _)) => ("watch", text.clone()),
                None => (
                    "break",
                    point.addresses.first().map(|at| format!("*{at:#x}")).unwrap_or_default(),
                ),
            },
            Kind::Event { description, .. } => (catch, description.clone()),
            Kind::Data(watched) => {
                let command = match watched.access {
                    WatchAccess::Change => "watch",
                    WatchAccess::Read => "rwatch",
                    WatchAccess::Any => "awatch",
                };
                (command, watched.text.clone())
            }
        };
        let condition = self.condition.as_ref().map(|(text, _)| format!(" if {text}"));
        let mut lines = vec![format!("{command} {what}{}", condition.unwrap_or_default())];
        lines.extend((!self.enabled).then(|| "disable $bpnum".to_owned()));
        if !self.commands.is_empty() {
            lines.push(format!("commands\n{}\nend", self.commands.join("\n")));
        }
        lines.join("\n") + "\n"
    }

    /// A location that means the same wherever the session stands.
    fn spell(&self, location: &Location, code: &CodeMap) -> String {
        let address = self.sites().first().map_or(0, |site| site.address);
        match (location, code.place_at(address)) {
            (Location::Name(name), _) => name.clone(),
            (Location::Line(Some(file), line), _) => format!("{file}:{line}"),
            (Location::Line(None, _) | Location::Offset(_), Some(place)) => place.to_string(),
            _ => format!("*{address:#x}"),
        }
    }
}
