//! Paired outcomes of two arms.

/// One task in one round and repeat, under both arms. `None` is an errored trial; a pass is 1.0 and a failure 0.0.
///
/// The numbers are only labels: they need not start anywhere or follow each other.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Pair {
    pub scenario: u32,
    pub task: u32,
    pub round: u32,
    pub arm: Option<f64>,
    pub against: Option<f64>,
}

impl Pair {
    pub(super) fn both(&self) -> Option<(f64, f64)> {
        self.arm.zip(self.against)
    }
}

/// The scored pairs of one comparison, in any order. Trials begun past the last finished round stay out.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Sample {
    pub pairs: Vec<Pair>,
    /// The arm gets a fresh review each round, so the trials of a scenario's round share their luck.
    pub arm_redrawn: bool,
    pub against_redrawn: bool,
}

impl Sample {
    pub(super) fn is_redrawn(&self) -> bool {
        self.arm_redrawn || self.against_redrawn
    }
}
