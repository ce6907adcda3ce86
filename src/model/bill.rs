//! What requests used, as facts. Prices are applied to these, so a run can be priced again.

use itertools::Itertools;
use serde::{Deserialize, Serialize};

use super::{ModelName, Prices, Spend};
use crate::transcript::Usage;

/// What a provider says that one request used.
#[serde_with::skip_serializing_none]
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Bill {
    pub usage: Usage,
    /// The most that it may have used besides, where no reply gave the whole count.
    pub uncounted: Option<Usage>,
    /// The model that the reply names. It gives an alias its price.
    pub answered_as: Option<String>,
    /// Another model than the one asked for did this work, such as a fallback or an advisor.
    pub other_model: Option<String>,
    /// The cache writes that are kept for longer than usual, and their price as a multiple of input's.
    pub lasting_writes: Option<(u64, f64)>,
    /// The cache reads that only an earlier piece of work can have written.
    pub inherited_reads: Option<u64>,
    /// The multiple of the list price at which it was served.
    pub markup: Option<f64>,
    /// The service tier, if it is not the one that list prices are for.
    pub tier: Option<String>,
    pub web_searches: Option<u64>,
    /// The charge itself, where the provider states it.
    pub cost_usd: Option<f64>,
    /// The most that such a provider has charged for a token so far, for a request whose charge it did not state.
    pub dearest_token_usd: Option<f64>,
    /// Work that the totals leave out.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub steps: Vec<Bill>,
}

impl From<Usage> for Bill {
    fn from(usage: Usage) -> Self {
        Self { usage, ..Self::default() }
    }
}

/// A bill, with the model that was asked for.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Receipt {
    pub model: ModelName,
    pub bill: Bill,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Charge {
    pub spend: Spend,
    /// Absent for a cost that was stated, which no price changes.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub receipt: Option<Receipt>,
}

impl From<Spend> for Charge {
    fn from(spend: Spend) -> Self {
        Self { spend, receipt: None }
    }
}

/// The size of each prompt that a trial sent to the model that read the most.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Prompts {
    pub tokens: Vec<u64>,
    /// With nothing cached.
    pub usd_per_token: Option<f64>,
}

/// The charges of one piece of work, in order.
#[derive(Clone, Debug, Default)]
pub struct Account(pub Vec<Charge>);

impl Account {
    /// Absent if there were no charges.
    pub fn total(&self) -> Option<Spend> {
        self.0.iter().map(|charge| charge.spend).sum1()
    }

    /// What the work would have cost if no earlier work had left anything in the cache. Absent if none did.
    pub fn total_from_cold(&self, prices: &Prices) -> Option<Spend> {
        let cold = |charge: &Charge| prices.without_inherited_cache(charge.receipt.as_ref()?);
        let inherits = self.0.iter().any(|charge| cold(charge).is_some());
        inherits.then(|| self.0.iter().map(|charge| cold(charge).unwrap_or(charge.spend)).sum())
    }

    pub fn prompts(&self, prices: &Prices) -> Option<Prompts> {
        let model = |charge: &'_ Charge| charge.receipt.as_ref().map(|receipt| receipt.model.name().to_owned());
        let size = |charge: &&Charge| Some(charge.spend.tokens?.prompt());
        let by_model = self.0.iter().into_group_map_by(|charge| model(charge));
        let (_, main) = (by_model.into_iter()).max_by_key(|(model, charges)| {
            (charges.iter().filter_map(size).fold(0, u64::saturating_add), model.clone())
        })?;
        let tokens = main.iter().map(size).collect::<Option<_>>()?;
        Some(Prompts { tokens, usd_per_token: main[0].receipt.as_ref().and_then(|first| prices.of_input(first)) })
    }
}
