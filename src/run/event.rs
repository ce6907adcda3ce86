//! What a run tells whoever is watching.

use crate::record::{RunState, Snapshot, Trial};

/// Each is in the log before it is told.
#[derive(Clone, Copy)]
pub enum RunEvent<'a> {
    /// The run is about to start, or to go on from `RunState`.
    Opened,
    Reviewed(&'a Snapshot),
    Tried {
        trial: &'a Trial,
        /// It takes the place of an attempt that ended in error.
        is_retry: bool,
    },
    /// The run has looked at so many rounds, and goes on.
    Looked {
        rounds: u32,
    },
}

pub trait Observer: Send {
    fn observe(&mut self, event: RunEvent<'_>, state: &RunState);
}

/// Watches nothing.
impl Observer for () {
    fn observe(&mut self, _: RunEvent<'_>, _: &RunState) {}
}

impl<F: FnMut(RunEvent<'_>, &RunState) + Send> Observer for F {
    fn observe(&mut self, event: RunEvent<'_>, state: &RunState) {
        self(event, state);
    }
}
