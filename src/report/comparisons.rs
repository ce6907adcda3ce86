//! Which arms are compared, and what each comparison shows.

use serde::Serialize;

use crate::record::{Outcomes, Standing};
use crate::stats::Conclusion;

/// `arm` less `against`.
#[derive(Serialize)]
pub struct Comparison {
    pub arm: String,
    pub against: String,
    #[serde(flatten)]
    pub conclusion: Conclusion,
}

/// The deciding comparison, then every other arm with `against`, then `arm` with every other.
pub fn all(outcomes: &Outcomes, standing: Standing) -> Vec<Comparison> {
    let header = &outcomes.header;
    let arm = &header.compare.arm;
    let Some(against) = header.compare.against.as_ref().filter(|_| !header.tasks.is_empty()) else { return Vec::new() };
    let others = || header.arms.iter().map(|other| &other.name).filter(|other| ![arm, against].contains(other));
    let pairs = [(arm, against)]
        .into_iter()
        .chain(others().map(|other| (other, against)))
        .chain(others().map(|other| (arm, other)));
    let compare = |(arm, against): (&String, &String)| Comparison {
        conclusion: outcomes.conclude(arm, against, standing.rounds),
        arm: arm.clone(),
        against: against.clone(),
    };
    pairs.map(compare).collect()
}
