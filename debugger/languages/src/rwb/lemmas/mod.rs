//! What can be shown of a program from its threads' own graphs, without their product.

pub(super) mod arrays;
pub(super) mod congruence;
pub(super) mod looped;
pub(super) mod schedule;
pub(super) mod tasks;
