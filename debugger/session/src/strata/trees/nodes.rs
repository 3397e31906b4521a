//! Steps by node.

use super::rehearsal::NODES_FOR_A_STEP;
use super::{TreeRun, Trees};
use crate::strata::Stratum;
use crate::travel::{Calls, Moved, Travel};
use strata_protocol::Direction;
use strata_subject::tril::Spot;
use strata_term::Term;
use strata_tril::{Compiled, NodeId, TreeId};

fn spot_at_pc<'a>(compiled: &'a Compiled, travel: &mut Travel) -> Option<Spot<'a>> {
    Spot::at(compiled, travel.look().pc())
}

fn run_within_tree(to: u64, travel: &mut Travel) -> Moved {
    while travel.look().pc() < to {
        travel.step_over(Direction::Forward)?;
    }
    Ok(())
}

impl Trees {
    /// `stepn` and `reverse-stepn`. A call is one node.
    pub(crate) fn step_node(&mut self, direction: Direction, travel: &mut Travel) -> Moved {
        let compiled = self.compiled.clone();
        match direction {
            Direction::Forward => self.evaluate_node(&compiled, travel),
            Direction::Backward => self.undo_node(&compiled, travel),
        }
    }

    fn set_run(
        &mut self,
        spot: Spot,
        next: NodeId,
        values: Vec<(NodeId, Term)>,
        travel: &mut Travel,
    ) {
        let node = &spot.function[next];
        *self.run.at(travel.cursor) = Some(TreeRun { tree: node.tree, next, values });
        travel.cursor.part = Some(spot.line(node.line));
    }

    /// The tree that the pc is in, and the first of its nodes that is not done.
    fn present_node(
        &mut self,
        compiled: &Compiled,
        travel: &mut Travel,
    ) -> Option<(TreeId, NodeId)> {
        if let Some(run) = self.run.at(travel.cursor) {
            return Some((run.tree, run.next));
        }
        let spot = spot_at_pc(compiled, travel)?;
        let (tree, is_start) = (spot.tree()?, spot.statement().begins);
        let is_pending = |node: &NodeId| is_start || spot.routine.nodes[node.index()].end > spot.pc;
        Some((tree, spot.function[tree].node_ids().find(is_pending)?))
    }

    fn evaluate_node(&mut self, compiled: &Compiled, travel: &mut Travel) -> Moved {
        let Some(((tree, node), spot)) =
            self.present_node(compiled, travel).zip(spot_at_pc(compiled, travel))
        else {
            return self.step(Calls::Pass, Direction::Forward, travel);
        };
        let (function, code) = (spot.function, &spot.routine.nodes[node.index()]);
        if node == function[tree].root {
            travel.cursor.notes.push(function.describe(node));
            return self.step(Calls::Pass, Direction::Forward, travel);
        }
        if self.run.at(travel.cursor).is_none() {
            self.stand_before(node, travel)?;
        }
        let values = self.run.at(travel.cursor).take().map(|run| run.values).unwrap_or_default();
        run_within_tree(code.end, travel)?;
        let interpreted = values.iter().find(|(own, _)| *own == node).map(|(_, value)| *value);
        self.set_run(spot, NodeId(node.0 + 1), values, travel);

        let (name, Some(ty)) = (function.describe(node), function[node].ty) else {
            travel.cursor.notes.push(function.describe(node));
            return Ok(());
        };
        let held =
            code.place.and_then(|(place, _)| Some((place, travel.look().held_in(place, ty)?)));
        let value = interpreted.or(held.map(|(_, held)| held.resize(ty.bits(), false)));
        travel
            .cursor
            .notes
            .push(format!("{name} = {}", value.map_or("?".to_owned(), |value| ty.show(value))));
        if let Some((value, (place, held))) = interpreted.zip(held)
            && let Some((wanted, held)) = ty.in_place(place, value).as_u64().zip(held.as_u64())
            && wanted != held
        {
            travel.cursor.notes.push(format!(
                "warning: the code differs here: {place} holds {held:#x}, not {wanted:#x}"
            ));
        }
        Ok(())
    }

    fn undo_node(&mut self, compiled: &Compiled, travel: &mut Travel) -> Moved {
        if let Some(((tree, node), spot)) =
            self.present_node(compiled, travel).zip(spot_at_pc(compiled, travel))
            && node > spot.function[tree].first
        {
            return self.stand_before(NodeId(node.0 - 1), travel);
        }
        let now = travel.modes.active().tick();
        travel.cursor.leave_instruction();
        self.step(Calls::Pass, Direction::Backward, travel)?;
        let Some(((tree, _), spot)) =
            self.present_node(compiled, travel).zip(spot_at_pc(compiled, travel))
        else {
            return Ok(());
        };
        let start = travel.modes.active().tick();
        self.stand_before(spot.function[tree].root, travel)?;
        // From a callee's first tree the step ends in the caller's, which is not yet done.
        if travel.modes.active().tick() > now {
            travel.seek(start)?;
        }
        Ok(())
    }

    /// Goes back to the start of the present tree, runs it in the interpreter, and brings the machine
    /// up to one of its nodes. Breakpoints on the way do not count.
    pub(crate) fn stand_before(&mut self, node: NodeId, travel: &mut Travel) -> Moved {
        let stops = std::mem::take(travel.stops);
        let moved = self.replay_tree(node, travel);
        *travel.stops = stops;
        moved
    }

    fn replay_tree(&mut self, next: NodeId, travel: &mut Travel) -> Moved {
        while !self.statements.is_at_start(&mut travel.look()) {
            travel.step_over(Direction::Backward)?;
        }
        let compiled = &self.compiled.clone();
        let Some(spot) = spot_at_pc(compiled, travel) else {
            return Ok(());
        };
        let values =
            travel.look().rehearse_tree(compiled, spot, NODES_FOR_A_STEP).unwrap_or_default();
        run_within_tree(spot.routine.start_of(spot.function, next), travel)?;
        self.set_run(spot, next, values, travel);
        Ok(())
    }
}
