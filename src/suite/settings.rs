//! Numbers that are checked as they are read, from a suite or from the command line.

use std::borrow::Cow;
use std::str::FromStr;
use std::time::Duration;

use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::{Deserialize, Serialize};

use crate::record::{MAX_REPEATS, MAX_ROUNDS};

/// How long and how hard a run goes.
#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, rename = "Run")]
pub struct RunSettings {
    /// The most rounds to run. The default is 20.
    pub rounds: Option<Rounds>,
    /// Trials of each task in a round, so that a costly review serves more of them. The default is 1.
    pub repeats: Option<Repeats>,
    /// Trials and reviews at once.
    pub jobs: Option<Jobs>,
    /// The default is random, and is logged.
    pub seed: Option<u64>,
    /// The default is 10.
    pub budget_usd: Option<Usd>,
    /// Caps the tokens of a model with no price. The default is 10 million.
    pub budget_tokens: Option<std::num::NonZeroU64>,
}

pub type Rounds = Bounded<MAX_ROUNDS>;
pub type Repeats = Bounded<MAX_REPEATS>;
pub type Jobs = Bounded<1024>;

/// A whole number from 1 to `MAX`.
#[derive(Clone, Copy, Debug, Deserialize, JsonSchema)]
#[serde(try_from = "i64")]
#[schemars(inline)]
pub struct Bounded<const MAX: u32>(pub u32);

impl<const MAX: u32> TryFrom<i64> for Bounded<MAX> {
    type Error = String;

    fn try_from(number: i64) -> Result<Self, String> {
        let count = u32::try_from(number).ok().filter(|count| (1..=MAX).contains(count));
        count.map(Self).ok_or_else(|| format!("expected a number from 1 to {MAX}, not {number}"))
    }
}

impl<const MAX: u32> FromStr for Bounded<MAX> {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        text.parse::<i64>().map_err(|_| format!("expected a whole number from 1 to {MAX}"))?.try_into()
    }
}

pub type Usd = Amount;

/// A finite number that is not negative.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(try_from = "f64")]
#[schemars(inline)]
pub struct Amount(pub f64);

impl TryFrom<f64> for Amount {
    type Error = String;

    fn try_from(number: f64) -> Result<Self, String> {
        let advice = || format!("expected 0 or more, not {number}");
        if number.is_finite() && number >= 0.0 { Ok(Self(number)) } else { Err(advice()) }
    }
}

impl FromStr for Amount {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        text.trim_start_matches('$').parse::<f64>().map_err(|_| "expected a number such as 2.50")?.try_into()
    }
}

/// A number from 0 to 1.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(try_from = "f64")]
#[schemars(inline)]
pub struct Fraction(pub f64);

impl TryFrom<f64> for Fraction {
    type Error = String;

    fn try_from(number: f64) -> Result<Self, String> {
        let advice = || format!("expected a share from 0 to 1, not {number}; 10% is 0.10");
        if (0.0..=1.0).contains(&number) { Ok(Self(number)) } else { Err(advice()) }
    }
}

/// A span of time such as "90s" or "5m".
#[derive(Clone, Copy, Debug, Deserialize)]
#[serde(try_from = "toml::Value")]
pub struct Timeout(pub Duration);

impl TryFrom<toml::Value> for Timeout {
    type Error = &'static str;

    fn try_from(value: toml::Value) -> Result<Self, Self::Error> {
        const LONGEST: Duration = Duration::from_hours(24 * 7);
        let span = value.as_str().and_then(|text| text.to_lowercase().parse::<jiff::SignedDuration>().ok());
        let span =
            span.and_then(|span| Duration::try_from(span).ok()).filter(|span| !span.is_zero() && *span <= LONGEST);
        span.map(Self).ok_or("expected a time with its unit, such as \"90s\" or \"5m\", of at most a week")
    }
}

impl JsonSchema for Timeout {
    fn schema_name() -> Cow<'static, str> {
        "Timeout".into()
    }

    fn json_schema(_: &mut SchemaGenerator) -> Schema {
        json_schema!({ "type": "string", "examples": ["90s", "5m"] })
    }
}
