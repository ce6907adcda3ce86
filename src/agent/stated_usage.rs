//! The file `$DREAMCHECK_USAGE`, in which a command says what it spent.

use anyhow::{Context, Result, ensure};
use serde::Deserialize;

use super::WorkContext;
use crate::model::{Charge, Spend};
use crate::text;
use crate::transcript::Usage;

const EXAMPLE: &str = r#"{"input": 1200, "cache_read": 0, "cache_write": 0, "output": 80, "cost_usd": 0.002}"#;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Statement {
    #[serde(alias = "input_tokens")]
    input: Option<u64>,
    #[serde(alias = "cache_read_tokens", alias = "cache_read_input_tokens")]
    cache_read: Option<u64>,
    #[serde(alias = "cache_write_tokens", alias = "cache_creation_input_tokens")]
    cache_write: Option<u64>,
    #[serde(alias = "output_tokens")]
    output: Option<u64>,
    /// The counts may also be nested, as they are in report.json.
    tokens: Option<Box<Statement>>,
    cost_usd: Option<f64>,
    #[serde(rename = "model")]
    _model: Option<String>,
}

impl Statement {
    fn usage(&self) -> Option<Usage> {
        let counts = [self.input, self.cache_read, self.cache_write, self.output];
        if counts == [None; 4] {
            return self.tokens.as_ref()?.usage();
        }
        let [input, cache_read, cache_write, output] = counts.map(Option::unwrap_or_default);
        Some(Usage { input, cache_read, cache_write, output })
    }

    fn charge(&self, context: WorkContext<'_>) -> Result<Charge> {
        ensure!(self.cost_usd.is_none_or(|cost| cost >= 0.0), "cost_usd is negative");
        Ok(match (self.cost_usd, self.usage()) {
            (Some(cost), tokens) => Spend { tokens, ..Spend::declared(cost) }.into(),
            (None, tokens) => tokens.map_or(Spend::UNKNOWN.into(), |tokens| context.charge_for(tokens)),
        })
    }
}

/// A charge for each of the file's JSON objects. Tokens with no stated cost are priced on the work's model.
pub fn parse(file: &[u8], context: WorkContext<'_>) -> Result<Vec<Charge>> {
    let text = text::decode_lossy(file);
    let statements = serde_json::Deserializer::from_str(&text).into_iter::<Statement>();
    let charges: Result<_> = statements.map(|statement| statement?.charge(context)).collect();
    charges.with_context(|| format!("$DREAMCHECK_USAGE should hold JSON such as {EXAMPLE}"))
}
