//! `save breakpoints`: the commands that set them again.

use super::{Kind, Point, Stops, counted};
use std::path::Path;
use strata_base::{Output, OutputKind};
use strata_protocol::command::{Location, WatchAccess};
use strata_protocol::{Error, Reply};
use strata_subject::CodeMap;

impl Stops {
    pub fn save(&self, path: &Path, code: &CodeMap) -> Result<Reply, Error> {
        if self.points.is_empty() {
            return Err(Error::refused("there are no breakpoints or watchpoints to save"));
        }
        let script: String = self.points.iter().map(|point| point.script(code)).collect();
        Output::new(path, OutputKind::Text)?.write(script)?;
        Ok(Reply::message(format!("saved {} to {}", counted(self.points.len()), path.display())))
    }
}

impl Point {
    fn script(&self, code: &CodeMap) -> String {
        let (command, what) = match &self.kind {
            Kind::Code { location, temporary, hardware, .. } => {
                let command = match (temporary, hardware) {
                    (true, _) => "tbreak",
                    (_, true) => "hbreak",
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
        let disable = if self.enabled { "" } else { "disable $bpnum\n" };
        format!("{command} {what}{}\n{disable}", condition.unwrap_or_default())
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
