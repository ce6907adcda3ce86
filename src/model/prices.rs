//! From tokens to dollars, one request at a time.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Deserializer, Serialize, de};

use super::price_table::{AS_OF, WEB_SEARCH_USD, listing, undated};
use super::{ModelName, Provider, Spend};
use crate::transcript::Usage;

const MILLION: f64 = 1e6;

/// Prices by model, in dollars per million tokens. They override the built-in ones.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(transparent)]
pub struct Prices(BTreeMap<String, Rates>);

/// A kind of token that is never used needs no price.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
struct Rates {
    /// Prompt tokens that the cache neither served nor stored.
    #[serde(deserialize_with = "rate", skip_serializing_if = "Option::is_none")]
    input: Option<f64>,
    /// The reply's tokens, reasoning included.
    #[serde(deserialize_with = "rate", skip_serializing_if = "Option::is_none")]
    output: Option<f64>,
    /// Prompt tokens served from the cache.
    #[serde(deserialize_with = "rate", skip_serializing_if = "Option::is_none")]
    cache_read: Option<f64>,
    /// Prompt tokens stored in the cache.
    #[serde(deserialize_with = "rate", skip_serializing_if = "Option::is_none")]
    cache_write: Option<f64>,
}

fn rate<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Option<f64>, D::Error> {
    match f64::deserialize(deserializer)? {
        rate if rate.is_finite() && rate >= 0.0 => Ok(Some(rate)),
        _ => Err(de::Error::custom("a price is a number of dollars per million tokens, zero or more")),
    }
}

/// What a provider says that one request used.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Bill {
    pub usage: Usage,
    /// The cache writes that are kept for longer than usual, and their price as a multiple of input's.
    pub lasting_writes: (u64, f64),
    /// The multiple of the list price at which it was served, if that is known.
    pub markup: Option<f64>,
    pub web_searches: u64,
    /// The charge itself, where the provider states it.
    pub cost_usd: Option<f64>,
}

impl From<Usage> for Bill {
    fn from(usage: Usage) -> Self {
        Self { usage, lasting_writes: (0, 1.0), markup: Some(1.0), web_searches: 0, cost_usd: None }
    }
}

impl Prices {
    /// Whether requests to this model will have a cost in dollars.
    pub fn covers(&self, model: &ModelName) -> bool {
        model.provider() == Provider::OpenRouter
            || self.spend(model, Usage { input: 1, output: 1, ..Usage::default() }).cost_usd.is_some()
    }

    /// The date of the built-in prices, if this model's input or output is priced by them.
    pub fn listed_on(&self, model: &ModelName) -> Option<&'static str> {
        let own = self.own(model.provider(), model.name()).unwrap_or_default();
        let needs_listing = own.input.is_none() || own.output.is_none();
        (needs_listing && listing(model.provider(), model.name()).is_some()).then_some(AS_OF)
    }

    /// What one request with this usage costs.
    pub fn spend(&self, model: &ModelName, usage: Usage) -> Spend {
        self.bill(model.provider(), model.name(), usage.into())
    }

    pub(super) fn bill(&self, provider: Provider, name: &str, bill: Bill) -> Spend {
        let (usage, (lasting_writes, lasting_factor)) = (bill.usage, bill.lasting_writes);
        let lasting_writes = lasting_writes.min(usage.cache_write);
        let own = self.own(provider, name);
        let listed = listed(provider, name, &bill).unwrap_or_default();
        let rate = |kind: fn(Rates) -> Option<f64>| own.and_then(kind).or(kind(listed));
        let input = rate(|rates| rates.input);
        let output = (usage.output, rate(|rates| rates.output));
        let searches = (bill.web_searches, Some(WEB_SEARCH_USD * MILLION));
        let lasting_rate = own.and_then(|rates| rates.cache_write).or(listed.input.map(|input| lasting_factor * input));
        let computed = dollars(&[
            (usage.input, input),
            (usage.cache_read, rate(|rates| rates.cache_read)),
            (usage.cache_write - lasting_writes, rate(|rates| rates.cache_write)),
            (lasting_writes, lasting_rate),
            output,
            searches,
        ]);
        let stated = if provider == Provider::OpenRouter { bill.cost_usd } else { None };
        let cost_usd = match (own, listed.input) {
            (Some(_), _) => computed.or(stated),
            (None, Some(_)) => stated.or(computed),
            // An unpriced model's cost is never computed, because no tokens would then come to zero dollars.
            (None, None) => stated,
        };
        let uncached_cost_usd = if usage.prompt() == usage.input {
            cost_usd
        } else {
            dollars(&[(usage.prompt(), input), output, searches])
        };
        Spend { tokens: Some(usage), cost_usd, uncached_cost_usd }
    }

    /// The entries that price none of these models.
    pub fn unused_by(&self, models: &[&ModelName]) -> Vec<&str> {
        let used: Vec<_> = models.iter().flat_map(|model| keys(model.provider(), model.name())).collect();
        self.0.keys().filter(|key| !used.contains(key)).map(String::as_str).collect()
    }

    fn own(&self, provider: Provider, name: &str) -> Option<Rates> {
        keys(provider, name).find_map(|key| self.0.get(&key)).copied()
    }
}

/// The keys under which a suite may price a model, the most exact first.
fn keys(provider: Provider, name: &str) -> impl Iterator<Item = String> {
    [name, undated(name)].into_iter().flat_map(move |name| [format!("{provider}/{name}"), name.to_owned()])
}

fn listed(provider: Provider, name: &str, bill: &Bill) -> Option<Rates> {
    let (listing, markup) = (listing(provider, name)?, bill.markup?);
    let long = listing.long.as_ref().filter(|long| bill.usage.prompt() > long.above);
    let (prompt_factor, output_factor) = long.map_or((1.0, 1.0), |long| (long.prompt, long.output));
    let [input, cache_read, cache_write, output] = listing.rates.map(|rate| rate * markup);
    Some(Rates {
        input: Some(input * prompt_factor),
        cache_read: Some(cache_read * prompt_factor),
        cache_write: Some(cache_write * prompt_factor),
        output: Some(output * output_factor),
    })
}

fn dollars(items: &[(u64, Option<f64>)]) -> Option<f64> {
    let cost = |&(tokens, rate): &(u64, Option<f64>)| if tokens == 0 { Some(0.0) } else { Some(tokens as f64 * rate?) };
    Some(items.iter().map(cost).sum::<Option<f64>>()? / MILLION)
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;
    use crate::model::wire::Wire;

    const CACHED: Usage = Usage { input: 100, cache_read: 1000, cache_write: 200, output: 50 };
    const FRESH: Usage = Usage { input: 1000, cache_read: 0, cache_write: 0, output: 100 };

    fn cost(table: &str, model: &str, usage: Usage) -> Option<f64> {
        toml::from_str::<Prices>(table).unwrap().spend(&model.parse().unwrap(), usage).cost_usd
    }

    #[test]
    fn each_kind_has_its_own_price() {
        let spend = Prices::default().spend(&"anthropic/claude-sonnet-5-6".parse().unwrap(), CACHED);
        assert_eq!((spend.cost_usd, spend.uncached_cost_usd), (Some(0.0013), Some(0.0031)));
    }

    #[test]
    fn a_date_is_the_only_suffix_that_keeps_the_price() {
        for model in ["anthropic/claude-haiku-4-5-20251001", "openrouter/anthropic/claude-haiku-4.5"] {
            assert_eq!(cost("", model, FRESH), Some(0.0015), "{model}");
        }
        assert_eq!(cost("", "openai/gpt-6.2-sol-2026-11-20", FRESH), Some(0.003));
        for model in
            ["openai/gpt-6.2-sol-pro", "anthropic/claude-haiku-4-5-1", "ollama/gpt-6-luna", "openai/模型模型模型"]
        {
            assert_eq!(cost("", model, FRESH), None, "{model}");
        }
    }

    #[test]
    fn a_long_prompt_raises_the_price_of_the_whole_request() {
        let prompt = |cache_read| Usage { input: 72_000, cache_read, cache_write: 0, output: 1000 };
        assert_eq!(cost("", "openai/gpt-6.2-sol", prompt(200_000)), Some(0.174));
        assert_eq!(cost("", "openai/gpt-6.2-sol", prompt(300_000)), Some(0.363));
    }

    #[test]
    fn only_the_kinds_that_were_used_need_a_price() {
        for table in ["m = { input = 1, output = 10 }", "'openai/m' = { input = 1, output = 10 }"] {
            assert_eq!(cost(table, "openai/m", FRESH), Some(0.002));
            assert_eq!(cost(table, "openai/m", CACHED), None);
        }
        assert_eq!(cost("", "openai/m", Usage::default()), None);
    }

    #[test]
    fn a_suites_price_replaces_the_listed_one_of_its_kind() {
        assert_eq!(cost("claude-haiku-4-5.input = 0", "anthropic/claude-haiku-4-5-20251001", FRESH), Some(0.0005));
    }

    #[test]
    fn extras_are_priced_or_make_the_cost_unknown() {
        let anthropic = |extra: Value| {
            let mut usage = json!({ "input_tokens": 1000, "cache_creation_input_tokens": 1000, "output_tokens": 0 });
            usage.as_object_mut().unwrap().extend(extra.as_object().unwrap().clone());
            let bill = Wire::Messages.bill(&json!({ "usage": usage })).unwrap();
            Prices::default().bill(Provider::Anthropic, "claude-opus-5-5", bill).cost_usd
        };
        assert_eq!(anthropic(json!({ "service_tier": "standard", "inference_geo": "global" })), Some(0.009));
        assert_eq!(anthropic(json!({ "cache_creation": { "ephemeral_1h_input_tokens": 1000 } })), Some(0.012));
        assert_eq!(anthropic(json!({ "speed": "fast" })), Some(0.018));
        assert_eq!(anthropic(json!({ "inference_geo": "us" })), Some(0.0099));
        assert_eq!(anthropic(json!({ "server_tool_use": { "web_search_requests": 2 } })), Some(0.029));
        let step = |kind| json!({ "iterations": [{ "type": kind, "input_tokens": 0, "output_tokens": 100 }] });
        assert_eq!(anthropic(step("message")), Some(0.009));
        assert_eq!(anthropic(step("compaction")), Some(0.011));
        assert_eq!(anthropic(step("advisor_message")), None);

        let openai = |tier| {
            let details =
                json!({ "cache_write_tokens": 1000, "cache_write_tokens_details": { "ttl_12h_tokens": 1000 } });
            let usage = json!({ "input_tokens": 1000, "input_tokens_details": details, "output_tokens": 0 });
            let bill = Wire::Responses.bill(&json!({ "usage": usage, "service_tier": tier })).unwrap();
            Prices::default().bill(Provider::OpenAi, "gpt-6.2-sol", bill).cost_usd
        };
        assert_eq!((openai("default"), openai("priority")), (Some(0.005), None));
    }

    #[test]
    fn only_openrouter_is_known_to_state_its_charge_in_dollars() {
        let cost = |provider| Prices::default().bill(provider, "a/m", Bill { cost_usd: Some(0.5), ..FRESH.into() });
        assert_eq!(cost(Provider::OpenRouter).uncached_cost_usd, Some(0.5));
        assert_eq!(cost(Provider::OpenAiCompatible).cost_usd, None);
    }

    #[test]
    fn nonsense_prices_are_refused() {
        for table in ["m.input = -1", "m.input = nan", "m.output = inf", "m.inptu = 1"] {
            assert!(toml::from_str::<Prices>(table).is_err(), "{table}");
        }
    }
}
