//! Address spaces, and the files that are mapped in them.

mod mappings;
mod objects;
mod sharing;

pub(super) use mappings::rights_of;
pub(super) use objects::Occasion;
