//! What a piece of work cost.

use std::iter::Sum;
use std::ops::{Add, AddAssign};

use serde::{Deserialize, Serialize};

use crate::transcript::Usage;

/// Tokens and dollars. `None` is unknown, and a sum with an unknown part stays unknown.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Spend {
    pub tokens: Option<Usage>,
    pub cost_usd: Option<f64>,
    /// The cost with no prompt caching. Arms are compared on this, because whichever runs first pays to fill the cache.
    pub uncached_cost_usd: Option<f64>,
    /// The part of an unknown cost that is known.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub at_least_usd: Option<f64>,
    /// The worst that an unknown cost could be. A budget counts this.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub at_most_usd: Option<f64>,
}

impl Spend {
    pub const NOTHING: Self = Self {
        tokens: Some(Usage { input: 0, cache_read: 0, cache_write: 0, output: 0 }),
        cost_usd: Some(0.0),
        uncached_cost_usd: Some(0.0),
        ..Self::UNKNOWN
    };

    pub const UNKNOWN: Self =
        Self { tokens: None, cost_usd: None, uncached_cost_usd: None, at_least_usd: None, at_most_usd: None };

    /// Tokens of every kind together, as an amount to compare.
    pub fn token_count(self) -> Option<f64> {
        self.tokens.map(|tokens| tokens.total() as f64)
    }

    /// A cost that was stated, not metered.
    pub fn declared(cost_usd: f64) -> Self {
        Self { cost_usd: Some(cost_usd), uncached_cost_usd: Some(cost_usd), ..Self::UNKNOWN }
    }

    /// The cost, or else the part of it that is known.
    pub fn known_usd(self) -> f64 {
        self.cost_usd.or(self.at_least_usd).unwrap_or_default()
    }

    /// The cost, or else the worst that it could be.
    pub fn worst_usd(self) -> Option<f64> {
        self.cost_usd.or(self.at_most_usd)
    }

    /// The same, with these bounds if its cost is unknown.
    pub(super) fn between(self, known: f64, worst: Option<f64>) -> Self {
        match self.cost_usd {
            Some(_) => self,
            None => Self { at_least_usd: Some(known).filter(|&known| known > 0.0), at_most_usd: worst, ..self },
        }
    }
}

impl Default for Spend {
    fn default() -> Self {
        Self::NOTHING
    }
}

impl Add for Spend {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        fn both<T: Add<Output = T>>(a: Option<T>, b: Option<T>) -> Option<T> {
            Some(a? + b?)
        }
        let exact = Self {
            tokens: both(self.tokens, other.tokens),
            cost_usd: both(self.cost_usd, other.cost_usd),
            uncached_cost_usd: both(self.uncached_cost_usd, other.uncached_cost_usd),
            ..Self::UNKNOWN
        };
        exact.between(self.known_usd() + other.known_usd(), both(self.worst_usd(), other.worst_usd()))
    }
}

impl AddAssign for Spend {
    fn add_assign(&mut self, other: Self) {
        *self = *self + other;
    }
}

impl Sum for Spend {
    fn sum<I: Iterator<Item = Self>>(parts: I) -> Self {
        parts.fold(Self::NOTHING, Add::add)
    }
}
