//! Breakpoints and watchpoints: the list, and the commands that edit it.

mod condition;
mod guard;
mod watched;

pub(crate) use guard::{Explained, Guard, Waypoint};

use crate::atlas::Atlas;
use crate::command::{Location, WatchAccess};
use crate::inspect::Present;
use crate::view::BreakpointRow;
use crate::{Error, Mode, Reply, Report, Session};
use condition::Condition;
use strata_property::Expression;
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
        let position = |id: &u32| self.points.iter().position(|point| point.id == *id);
        ids.iter()
            .map(|id| position(id).ok_or_else(|| Error::not_found("breakpoint", id, [])))
            .collect()
    }

    pub fn delete(&mut self, ids: &[u32]) -> Result<Reply, Error> {
        let before = self.points.len();
        self.find(ids)?;
        self.points.retain(|point| !ids.is_empty() && !ids.contains(&point.id));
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
            point.id != id || !matches!(point.kind, Kind::Code { temporary: true, .. })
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
    pub fn resolve_pending(&mut self, atlas: &Atlas) -> Vec<String> {
        let mut warnings = Vec::new();
        for Point { id, kind, condition, .. } in &mut self.points {
            if let Kind::Code { location, sites, description, .. } = kind
                && sites.is_empty()
                && let Ok(addresses) = atlas.resolve(location, None)
            {
                *description = describe(&addresses, location, atlas);
                *sites = sites_at(&addresses, location, condition.as_ref(), atlas).unwrap_or_else(
                    |error| {
                        warnings
                            .push(format!("breakpoint {id} stops whatever its condition: {error}"));
                        sites_at(&addresses, location, None, atlas).unwrap_or_default()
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
            Kind::Data(_) => &[],
        }
    }

    fn row(&self) -> BreakpointRow {
        let (kind, what) = match &self.kind {
            Kind::Code { description, temporary: true, .. } => {
                ("temporary breakpoint", description)
            }
            Kind::Code { description, hardware: true, .. } => ("hardware breakpoint", description),
            Kind::Code { description, .. } => ("breakpoint", description),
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
    atlas: &Atlas,
) -> Result<Vec<Site>, Error> {
    let site = |&address: &u64| {
        let unentered = atlas.sight(address).map_or(0, |sight| sight.unentered_for(location));
        let condition = condition
            .map(|(_, expression)| Condition::at(address, unentered, expression, atlas))
            .transpose()?;
        Ok(Site { address, unentered, condition })
    };
    addresses.iter().map(site).collect()
}

fn describe(addresses: &[u64], location: &Location, atlas: &Atlas) -> String {
    let place = atlas.sight(addresses[0]).map(|sight| match sight.unentered_for(location) {
        0 => atlas.place_at(addresses[0]).unwrap_or(sight.statement.place),
        unentered => sight.place(unentered),
    });
    let mut description = atlas.address(addresses[0]);
    description.extend(place.map(|place| format!(" at {place}")));
    description.extend((addresses.len() > 1).then(|| format!(" and {} more", addresses.len() - 1)));
    description
}

impl Session {
    /// The addresses that a location stands for: never none.
    pub(crate) fn locate(&mut self, location: &Location) -> Result<Vec<u64>, Error> {
        match location {
            Location::Here => Ok(vec![self.focus().0]),
            Location::Address(text) => Ok(vec![self.address_of(text)?]),
            _ => {
                let here = self.focus().1;
                self.atlas.resolve(location, here.as_ref())
            }
        }
    }

    pub(crate) fn add_breakpoint(
        &mut self,
        location: &Location,
        condition: Option<&str>,
        temporary: bool,
        hardware: bool,
    ) -> Result<Reply, Error> {
        let condition = parse_condition(condition)?;
        // A target's libraries are never read, so a call into one is caught on its way there.
        let found = match (self.locate(location), location) {
            (Err(error), Location::Name(name)) if self.modes.remote.is_some() => {
                self.atlas.addresses_of_name(&format!("{name}@plt")).map_err(|_| error)
            }
            (found, _) => found,
        };
        let (sites, description) = match (found, location) {
            (Err(_), Location::Name(name)) if self.atlas.program().imports(name) => {
                (Vec::new(), format!("{name}, once its library is loaded"))
            }
            (addresses, _) => {
                let addresses = addresses?;
                let sites = sites_at(&addresses, location, condition.as_ref(), &self.atlas)?;
                (sites, describe(&addresses, location, &self.atlas))
            }
        };
        let kind =
            Kind::Code { location: location.clone(), sites, description, temporary, hardware };
        Ok(announce(&self.stops.add(kind, condition)))
    }

    pub(crate) fn add_watchpoint(
        &mut self,
        text: &str,
        access: WatchAccess,
        condition: Option<&str>,
    ) -> Result<Reply, Error> {
        let condition = parse_condition(condition)?;
        let (atlas, mode) = (&self.atlas, self.modes.current());
        let mut scope =
            Present::new(atlas, self.modes.active()).in_frame(self.cursor.level(), None);
        let mut watched = Watched::new(text, access, atlas, &mut scope)?;
        if !watched.csrs.is_empty() && mode != Mode::Concrete {
            return Err(Error::refused("a CSR can be watched only in the concrete mode"));
        }
        watched.set_condition(condition.as_ref().map(|(_, expression)| expression), &mut scope)?;
        Ok(announce(&self.stops.add(Kind::Data(watched), condition)))
    }

    pub(crate) fn clear_breakpoints(&mut self, location: &Location) -> Result<Reply, Error> {
        let addresses = self.locate(location)?;
        let is_there =
            |point: &&Point| point.sites().iter().any(|site| addresses.contains(&site.address));
        match &self.stops.points.iter().filter(is_there).map(|point| point.id).collect::<Vec<_>>()[..]
        {
            [] => Err(Error::refused(format!(
                "there is no breakpoint at {}",
                self.atlas.address(addresses[0])
            ))),
            ids => self.stops.delete(ids),
        }
    }

    pub(crate) fn set_condition(
        &mut self,
        id: u32,
        condition: Option<&str>,
    ) -> Result<Reply, Error> {
        let (index, condition) = (self.stops.find(&[id])?[0], parse_condition(condition)?);
        let point = &mut self.stops.points[index];
        match &mut point.kind {
            Kind::Code { location, sites, .. } => {
                let addresses: Vec<_> = sites.iter().map(|site| site.address).collect();
                *sites = sites_at(&addresses, location, condition.as_ref(), &self.atlas)?;
            }
            Kind::Data(watched) => {
                let scope = Present::new(&self.atlas, self.modes.active());
                let scope = &mut scope.in_frame(self.cursor.level(), None);
                watched
                    .set_condition(condition.as_ref().map(|(_, expression)| expression), scope)?;
            }
        }
        point.condition = condition;
        Ok(announce(&point.row()))
    }
}
