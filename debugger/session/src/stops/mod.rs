//! The list of breakpoints and watchpoints.

mod commands;
mod condition;
mod cycles;
mod guard;
mod script;
mod watched;

pub(crate) use cycles::SignalPoint;
pub(crate) use guard::{Explained, Guard, Waypoint};

use condition::Condition;
use strata_property::Expression;
use strata_protocol::command::LATEST_BREAKPOINT;
use strata_protocol::command::{Location, WatchAccess};
use strata_protocol::view::BreakpointRow;
use strata_protocol::{Error, Reply, Report};
use strata_subject::CodeMap;
use watched::Watched;

#[derive(Default)]
pub(crate) struct Stops {
    points: Vec<Point>,
    last_id: u32,
}

struct Point {
    id: u32,
    kind: Kind,
    /// The condition as the user wrote it.
    condition: Option<(String, Expression)>,
    enabled: bool,
    hits: u64,
}

enum Kind {
    /// One with no sites waits for a library to be loaded.
    Code {
        location: Location,
        sites: Vec<Site>,
        description: String,
        temporary: bool,
        hardware: bool,
    },
    Data(Watched),
    Signals {
        point: SignalPoint,
        description: String,
        temporary: bool,
    },
}

/// One address of a breakpoint, with its condition as it reads there.
struct Site {
    address: u64,
    /// How many inlined calls that start there a hit leaves unentered.
    unentered: usize,
    condition: Option<Condition>,
}

impl Stops {
    fn add(&mut self, kind: Kind, condition: Option<(String, Expression)>) -> BreakpointRow {
        self.last_id += 1;
        let point = Point { id: self.last_id, kind, condition, enabled: true, hits: 0 };
        let row = point.row();
        self.points.push(point);
        row
    }

    /// The positions in the list of these points; of all if none is named.
    fn find(&self, ids: &[u32]) -> Result<Vec<usize>, Error> {
        if ids.is_empty() {
            return Ok((0..self.points.len()).collect());
        }
        let position = |&id: &u32| {
            let id = if id == LATEST_BREAKPOINT { self.last_id } else { id };
            self.points.iter().position(|point| point.id == id)
        };
        ids.iter()
            .map(|id| position(id).ok_or_else(|| Error::not_found("breakpoint", id, [])))
            .collect()
    }

    pub fn delete(&mut self, ids: &[u32]) -> Result<Reply, Error> {
        let before = self.points.len();
        let doomed: Vec<_> =
            self.find(ids)?.into_iter().map(|index| self.points[index].id).collect();
        self.points.retain(|point| !doomed.contains(&point.id));
        Ok(Reply::message(format!("deleted {}", counted(before - self.points.len()))))
    }

    pub fn enable(&mut self, ids: &[u32], enabled: bool) -> Result<Reply, Error> {
        let found = self.find(ids)?;
        found.iter().for_each(|&index| self.points[index].enabled = enabled);
        Ok(Reply::message(format!(
            "{} {}",
            if enabled { "enabled" } else { "disabled" },
            counted(found.len())
        )))
    }

    /// Notes that a point ended a move.
    pub fn count_hit(&mut self, id: u32) {
        self.points.retain(|point| {
            point.id != id
                || !matches!(
                    point.kind,
                    Kind::Code { temporary: true, .. } | Kind::Signals { temporary: true, .. }
                )
        });
        self.points.iter_mut().filter(|point| point.id == id).for_each(|point| point.hits += 1);
    }

    /// The addresses of the enabled breakpoints, each with whether it should be a hardware one.
    pub fn addresses(&self) -> impl Iterator<Item = (u64, bool)> {
        self.points.iter().filter(|point| point.enabled).flat_map(|point| {
            let hardware = matches!(point.kind, Kind::Code { hardware: true, .. });
            point.sites().iter().map(move |site| (site.address, hardware))
        })
    }

    pub fn has_pending(&self) -> bool {
        let is_pending = |kind: &Kind| matches!(kind, Kind::Code { sites, .. } if sites.is_empty());
        self.points.iter().any(|point| is_pending(&point.kind))
    }

    /// Places the breakpoints that waited for a library. Gives what is wrong with any condition.
    pub fn resolve_pending(&mut self, code: &CodeMap) -> Vec<String> {
        let mut warnings = Vec::new();
        for Point { id, kind, condition, .. } in &mut self.points {
            if let Kind::Code { location, sites, description, .. } = kind
                && sites.is_empty()
                && let Ok(addresses) = code.resolve(location, None)
            {
                *description = describe(&addresses, location, code);
                *sites = sites_at(&addresses, location, condition.as_ref(), code).unwrap_or_else(
                    |error| {
                        warnings
                            .push(format!("breakpoint {id} stops whatever its condition: {error}"));
                        sites_at(&addresses, location, None, code).unwrap_or_default()
                    },
                );
            }
        }
        warnings
    }

    pub fn rows(&self) -> Vec<BreakpointRow> {
        self.points.iter().map(Point::row).collect()
    }

    pub fn list(&self) -> Report {
        if self.points.is_empty() {
            return Report::titled("there are no breakpoints or watchpoints");
        }
        let cells = |row: BreakpointRow| {
            let enabled = if row.enabled { "yes" } else { "no" };
            [
                row.id.to_string(),
                row.kind.to_owned(),
                enabled.to_owned(),
                row.hits.to_string(),
                subject(&row),
            ]
        };
        Report::default().table(
            ["Number", "Kind", "Enabled", "Hits", "What"],
            self.rows().into_iter().map(cells),
        )
    }
}

fn counted(count: usize) -> String {
    format!("{count} breakpoint{}", if count == 1 { "" } else { "s" })
}

fn subject(row: &BreakpointRow) -> String {
    row.condition
        .as_ref()
        .map_or_else(|| row.what.clone(), |condition| format!("{} if {condition}", row.what))
}

fn announce(row: &BreakpointRow) -> Reply {
    Reply::message(format!("{} {}: {}", row.kind, row.id, subject(row)))
}

impl Point {
    fn sites(&self) -> &[Site] {
        match &self.kind {
            Kind::Code { sites, .. } => sites,
            _ => &[],
        }
    }

    fn row(&self) -> BreakpointRow {
        let (kind, what) = match &self.kind {
            Kind::Code { description, temporary: true, .. } => {
                ("temporary breakpoint", description)
            }
            Kind::Code { description, hardware: true, .. } => ("hardware breakpoint", description),
            Kind::Code { description, .. } => ("breakpoint", description),
            Kind::Signals { point, description, .. } => {
                (if point.watched.is_some() { "watchpoint" } else { "breakpoint" }, description)
            }
            Kind::Data(watched) => match watched.access {
                WatchAccess::Change => ("watchpoint", &watched.text),
                WatchAccess::Read => ("read watchpoint", &watched.text),
                WatchAccess::Any => ("access watchpoint", &watched.text),
            },
        };
        let condition = self.condition.as_ref().map(|(text, _)| text.clone());
        BreakpointRow {
            id: self.id,
            kind,
            what: what.clone(),
            condition,
            enabled: self.enabled,
            hits: self.hits,
        }
    }
}

fn parse_condition(text: Option<&str>) -> Result<Option<(String, Expression)>, Error> {
    text.map(|text| Ok((text.to_owned(), Expression::parse("condition", text)?))).transpose()
}

fn sites_at(
    addresses: &[u64],
    location: &Location,
    condition: Option<&(String, Expression)>,
    code: &CodeMap,
) -> Result<Vec<Site>, Error> {
    let site = |&address: &u64| {
        let unentered =
            code.inline_stack(address).map_or(0, |calls_here| calls_here.unentered_for(location));
        let condition = condition
            .map(|(_, expression)| Condition::at(address, unentered, expression, code))
            .transpose()?;
        Ok(Site { address, unentered, condition })
    };
    addresses.iter().map(site).collect()
}

fn describe(addresses: &[u64], location: &Location, code: &CodeMap) -> String {
    let place = code.inline_stack(addresses[0]).map(|calls_here| {
        match calls_here.unentered_for(location) {
            0 => code.place_at(addresses[0]).unwrap_or(calls_here.statement.place),
            unentered => calls_here.place(unentered),
        }
    });
    let mut description = code.address(addresses[0]);
    description.extend(place.map(|place| format!(" at {place}")));
    description.extend((addresses.len() > 1).then(|| format!(" and {} more", addresses.len() - 1)));
    description
}
