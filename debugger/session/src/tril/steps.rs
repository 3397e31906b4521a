//! Steps by tree and by node.

use super::TreeRun;
use super::places::Spot;
use super::rehearsal::NODES_FOR_A_STEP;
use crate::atlas::Place;
use crate::motion::Moved;
use crate::{Direction, Error, Session, Stratum};
use strata_base::Control;
use strata_tril::{Compiled, NodeId, TreeId};

impl Session {
    fn spot<'a>(&mut self, compiled: &'a Compiled) -> Option<Spot<'a>> {
        Spot::at(compiled, self.modes.active().pc())
    }

    /// To the next or the previous moment at which a tree starts.
    pub(crate) fn step_tree(
        &mut self,
        over_calls: bool,
        direction: Direction,
        control: &Control,
    ) -> Moved {
        let is_past_start = self.cursor.tree_run.is_some() && self.is_at_tree();
        if is_past_start && direction == Direction::Backward {
            self.cursor.leave_instruction();
            return Ok(());
        }
        loop {
            if over_calls {
                self.step_over(direction, control)
            } else {
                self.step_instructions(direction, 1, control)
            }?;
            if self.is_at_tree() || self.atlas.statement_at(self.modes.active().pc()).is_none() {
                return Ok(());
            }
        }
    }

    fn is_at_tree(&mut self) -> bool {
        self.atlas.statement_at(self.modes.active().pc()).is_some_and(|statement| statement.begins)
    }

    /// The line of the node that runs next, while a tree is being stepped by node.
    pub(crate) fn next_nodes_place(&self, pc: u64) -> Option<Place> {
        let (spot, run) =
            (Spot::at(self.atlas.tril.as_ref()?, pc)?, self.cursor.tree_run.as_ref()?);
        Some(spot.line(spot.function[run.next].line))
    }

    /// `stepn` and `reverse-stepn`. A call is one node.
    pub(crate) fn step_node(&mut self, direction: Direction, control: &Control) -> Moved {
        let not_tril = || Error::refused("only TRIL has nodes; `step` and `stepi` work everywhere");
        let compiled = self.atlas.tril.clone().ok_or_else(not_tril)?;
        if self.stratum() != Stratum::Source && self.spot(&compiled).is_some() {
            self.choose_stratum(Stratum::Source)?;
        }
        match direction {
            Direction::Forward => self.evaluate_node(&compiled, control),
            Direction::Backward => self.undo_node(&compiled, control),
        }
    }

    /// The tree that the pc is in, and the first of its nodes that is not done.
    fn present_node(&mut self, compiled: &Compiled) -> Option<(TreeId, NodeId)> {
        if let Some(run) = &self.cursor.tree_run {
            return Some((run.tree, run.next));
        }
        let spot = self.spot(compiled)?;
        let (tree, is_start) = (spot.tree()?, spot.statement().begins);
        let is_pending = |node: &NodeId| is_start || spot.routine.nodes[node.index()].end > spot.pc;
        Some((tree, spot.function[tree].node_ids().find(is_pending)?))
    }

    fn evaluate_node(&mut self, compiled: &Compiled, control: &Control) -> Moved {
        let Some(((tree, node), spot)) = self.present_node(compiled).zip(self.spot(compiled))
        else {
            return self.step_tree(true, Direction::Forward, control);
        };
        let (function, code) = (spot.function, &spot.routine.nodes[node.index()]);
        if node == function[tree].root {
            self.cursor.notes.push(function.describe(node));
            return self.step_tree(true, Direction::Forward, control);
        }
        if self.cursor.tree_run.is_none() {
            self.stand_before(node, control)?;
        }
        let values = self.cursor.tree_run.take().map(|run| run.values).unwrap_or_default();
        self.run_within_tree(code.end, control)?;
        let interpreted = values.iter().find(|(own, _)| *own == node).map(|(_, value)| *value);
        self.cursor.tree_run = Some(TreeRun { tree, next: NodeId(node.0 + 1), values });

        let (name, Some(ty)) = (function.describe(node), function[node].ty) else {
            self.cursor.notes.push(function.describe(node));
            return Ok(());
        };
        let held = code.place.and_then(|(place, _)| Some((place, self.held_in(place, ty)?)));
        let value = interpreted.or(held.map(|(_, held)| held.resize(ty.bits(), false)));
        self.cursor
            .notes
            .push(format!("{name} = {}", value.map_or("?".to_owned(), |value| ty.show(value))));
        if let Some((value, (place, held))) = interpreted.zip(held)
            && let Some((wanted, held)) = ty.in_place(place, value).as_u64().zip(held.as_u64())
            && wanted != held
        {
            self.cursor.notes.push(format!(
                "warning: the code differs here: {place} holds {held:#x}, not {wanted:#x}"
            ));
        }
        Ok(())
    }

    fn undo_node(&mut self, compiled: &Compiled, control: &Control) -> Moved {
        if let Some(((tree, node), spot)) = self.present_node(compiled).zip(self.spot(compiled))
            && node > spot.function[tree].first
        {
            return self.stand_before(NodeId(node.0 - 1), control);
        }
        let now = self.modes.active().tick();
        self.cursor.leave_instruction();
        self.step_tree(true, Direction::Backward, control)?;
        let Some(((tree, _), spot)) = self.present_node(compiled).zip(self.spot(compiled)) else {
            return Ok(());
        };
        let start = self.modes.active().tick();
        self.stand_before(spot.function[tree].root, control)?;
        // From a callee's first tree the step ends in the caller's, which is not yet done.
        if self.modes.active().tick() > now {
            self.seek(start, control)?;
        }
        Ok(())
    }

    /// Goes back to the start of the present tree, runs it in the interpreter, and brings the machine
    /// up to one of its nodes. Breakpoints on the way do not count.
    pub(crate) fn stand_before(&mut self, node: NodeId, control: &Control) -> Moved {
        let stops = std::mem::take(&mut self.stops);
        let moved = self.replay_tree(node, control);
        self.stops = stops;
        moved
    }

    fn replay_tree(&mut self, next: NodeId, control: &Control) -> Moved {
        while !self.is_at_tree() {
            self.step_over(Direction::Backward, control)?;
        }
        let compiled = self.atlas.tril.clone();
        let Some((compiled, spot)) =
            compiled.as_ref().and_then(|compiled| Some((compiled, self.spot(compiled)?)))
        else {
            return Ok(());
        };
        let values = self.rehearse_tree(compiled, spot, NODES_FOR_A_STEP).unwrap_or_default();
        self.run_within_tree(spot.routine.start_of(spot.function, next), control)?;
        self.cursor.tree_run = Some(TreeRun { tree: spot.function[next].tree, next, values });
        Ok(())
    }

    fn run_within_tree(&mut self, to: u64, control: &Control) -> Moved {
        while self.modes.active().pc() < to {
            self.step_over(Direction::Forward, control)?;
        }
        Ok(())
    }
}
