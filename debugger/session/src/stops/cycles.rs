//! Breakpoints and watchpoints on a core's signals. The RTL stratum tries them in every cycle.

use super::commands::parse_condition;
use super::{Kind, Stops};
use strata_property::Expression;
use strata_protocol::{Error, Reply};

#[derive(Clone)]
pub(crate) struct SignalPoint {
    pub id: u32,
    /// With its text. A breakpoint has none, and is hit when its condition becomes true.
    pub watched: Option<(String, Expression)>,
    pub condition: Option<Expression>,
    /// If there are any, only the cycles of these instructions count.
    pub addresses: Vec<u64>,
}

impl Stops {
    pub(crate) fn add_signal_point(
        &mut self,
        point: SignalPoint,
        description: String,
        condition: Option<&str>,
        temporary: bool,
    ) -> Result<Reply, Error> {
        Ok(self.add(Kind::Signals { point, description }, parse_condition(condition)?, temporary))
    }

    /// Those that are enabled.
    pub(crate) fn signal_points(&self) -> Vec<SignalPoint> {
        let enabled = self.points.iter().filter(|point| point.enabled);
        let of_signals = enabled.filter_map(|own| {
            let Kind::Signals { point, .. } = &own.kind else { return None };
            Some(SignalPoint {
                id: own.id,
                condition: own.condition.as_ref().map(|it| it.1.clone()),
                ..point.clone()
            })
        });
        of_signals.collect()
    }

    /// Whether the hit ends the move.
    pub(crate) fn count_signal_hit(&mut self, id: u32) -> bool {
        self.points
            .iter()
            .position(|point| point.id == id)
            .is_none_or(|index| self.count_hit(index))
    }
}
