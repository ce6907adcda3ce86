//! What a run tells whoever is watching.

use crate::record::{RunState, Snapshot, Trial};

/// Each is in the log before it is told.
#[derive(Clone, Copy)]
pub enum RunEvent<'a> {
    /// The run is about to start, or to go on from `RunState`.
    Opened,
    Reviewed(&'a Snapshot),
    Tried(&'a Trial),
    /// The run has looked at so many rounds, and goes on.
    Looked(u32),
}

pub type Observer = Box<dyn FnMut(RunEvent<'_>, &RunState) + Send>;
