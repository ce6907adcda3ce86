//! From tokens to dollars, one request at a time.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Deserializer, Serialize, de};

use super::bill::{Bill, Charge, Receipt};
use super::price_table::{AS_OF, Listing, WEB_SEARCH_USD, dearest_like, listing, undated};
use super::{ModelName, Provider, Spend};
use crate::transcript::Usage;

const MILLION: f64 = 1e6;

/// Where a price is missing, the budget assumes the worst that providers are known to charge, as a multiple of another.
const WORST_OUTPUT_PER_INPUT: f64 = 10.0;
const WORST_WRITE_PER_INPUT: f64 = 1.25;
const WORST_TIER_PER_STANDARD: f64 = 2.5;

/// Providers change their prices about this often.
const LISTING_LIFE: jiff::SignedDuration = jiff::SignedDuration::from_hours(90 * 24);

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

impl Rates {
    fn or(self, other: Self) -> Self {
        Self {
            input: self.input.or(other.input),
            output: self.output.or(other.output),
            cache_read: self.cache_read.or(other.cache_read),
            cache_write: self.cache_write.or(other.cache_write),
        }
    }

    fn listed(listing: &Listing, prompt_tokens: u64, markup: f64) -> Self {
        let long = listing.long.as_ref().filter(|long| prompt_tokens > long.above);
        let (prompt_factor, output_factor) = long.map_or((1.0, 1.0), |long| (long.prompt, long.output));
        let [input, cache_read, cache_write, output] = listing.rates.map(|rate| rate * markup);
        Self {
            input: Some(input * prompt_factor),
            cache_read: Some(cache_read * prompt_factor),
            cache_write: Some(cache_write * prompt_factor),
            output: Some(output * output_factor),
        }
    }

    /// These rates, with each one that is missing at its worst.
    fn at_worst(self) -> Self {
        let input = self.input.or(self.cache_write).or(self.output);
        self.or(Self {
            input,
            cache_read: input,
            cache_write: input.map(|input| input * WORST_WRITE_PER_INPUT),
            output: input.map(|input| input * WORST_OUTPUT_PER_INPUT),
        })
    }
}

impl Prices {
    /// Whether requests to this model will have a cost in dollars.
    pub fn covers(&self, model: &ModelName) -> bool {
        model.provider() == Provider::OpenRouter
            || self.spend(model, Usage { input: 1, output: 1, ..Usage::default() }).cost_usd.is_some()
    }

    /// The date of the built-in prices, if this model's input or output is priced by them.
    pub fn listed_on(&self, model: &ModelName) -> Option<jiff::civil::Date> {
        let own = self.own(model.provider(), model.name()).unwrap_or_default();
        let needs_listing = own.input.is_none() || own.output.is_none();
        (needs_listing && listing(model.provider(), model.name()).is_some()).then_some(AS_OF)
    }

    /// A warning if the model is priced by a table that has had time to go out of date.
    pub fn staleness(&self, model: &ModelName, now: jiff::Timestamp) -> Option<String> {
        let today = jiff::tz::Offset::UTC.to_datetime(now).date();
        let date = self.listed_on(model).filter(|&date| today.duration_since(date) > LISTING_LIFE)?;
        Some(format!(
            "{model} is priced as it was on {date}, which may be out of date; upgrade dreamcheck, or add [prices.\"{model}\"]"
        ))
    }

    /// What one request with this usage costs.
    pub fn spend(&self, model: &ModelName, usage: Usage) -> Spend {
        self.price(model, &usage.into())
    }

    pub fn charge(&self, model: ModelName, bill: Bill) -> Charge {
        Charge { spend: self.price(&model, &bill), receipt: Some(Receipt { model, bill }) }
    }

    /// What a request would have cost if it had had to send afresh what it inherited. Absent if it inherited nothing.
    pub(super) fn without_inherited_cache(&self, Receipt { model, bill }: &Receipt) -> Option<Spend> {
        let inherited = bill.inherited_reads?.min(bill.usage.cache_read);
        let kept = Usage { cache_read: bill.usage.cache_read - inherited, ..bill.usage };
        let price = |fresh| self.price(model, &Bill { usage: kept + fresh, cost_usd: None, ..bill.clone() });
        // A provider with no price for a cache write fills its cache for the price of input.
        let written = Some(price(Usage { cache_write: inherited, ..Usage::default() }));
        written.filter(|spend| spend.cost_usd.is_some()).or(Some(price(Usage { input: inherited, ..Usage::default() })))
    }

    /// The price of one more token of fresh input in this request.
    pub(super) fn of_input(&self, Receipt { model, bill }: &Receipt) -> Option<f64> {
        let input = bill.usage.prompt().max(1);
        let usage = Usage { input, ..Usage::default() };
        let alone = Bill { usage, web_searches: None, cost_usd: None, steps: Vec::new(), ..bill.clone() };
        Some(self.price(model, &alone).cost_usd? / input as f64)
    }

    fn price(&self, model: &ModelName, bill: &Bill) -> Spend {
        let steps = bill.steps.iter().map(|step| self.price(model, step));
        steps.fold(self.price_of_totals(model, bill), |sum, step| sum + step)
    }

    fn price_of_totals(&self, model: &ModelName, bill: &Bill) -> Spend {
        let (provider, usage) = (model.provider(), bill.usage);
        let most = usage + bill.uncounted.unwrap_or_default();
        let asked = bill.other_model.as_deref().unwrap_or(model.name());
        let names = || [asked].into_iter().chain(bill.answered_as.as_deref());
        let own = names().find_map(|name| self.own(provider, name));
        let listing = names().rev().find_map(|name| listing(provider, name));
        let listed = |listing: Option<&Listing>, tokens: Usage, factor: f64| {
            let markup = factor * bill.markup.unwrap_or(1.0);
            listing.map(|listing| Rates::listed(listing, tokens.prompt(), markup)).unwrap_or_default()
        };
        let rates = own.unwrap_or_default().or(listed(listing.filter(|_| bill.tier.is_none()), usage, 1.0));
        // A lasting write is priced from input, unless the suite prices every write itself.
        let has_own_write = own.is_some_and(|own| own.cache_write.is_some());
        let lasting = bill.lasting_writes.filter(|_| !has_own_write);
        let lines = |usage, rates| lines(usage, rates, lasting, bill.web_searches.unwrap_or_default());

        let exact = |usage| lines(usage, rates).into_iter().sum::<Option<f64>>().map(|sum| sum / MILLION);
        let computed = exact(usage).filter(|_| bill.uncounted.is_none());
        let stated = if provider == Provider::OpenRouter { bill.cost_usd } else { None };
        let cost_usd = match (own, listing) {
            (Some(_), _) => computed.or(stated),
            (None, Some(_)) => stated.or(computed),
            // An unpriced model's cost is never computed, because no tokens would then come to zero dollars.
            (None, None) => stated,
        };
        let uncached_cost_usd = match usage.prompt() == usage.input || bill.uncounted.is_some() {
            true => cost_usd,
            false => exact(Usage { input: usage.prompt(), output: usage.output, ..Usage::default() }),
        };
        let tokens = bill.uncounted.is_none().then_some(usage);

        let tier = if bill.tier.is_some() { WORST_TIER_PER_STANDARD } else { 1.0 };
        let dearest = listing.or_else(|| own.is_none().then(|| dearest_like(provider, asked))?);
        let seen = Rates { input: bill.dearest_token_usd.map(|usd| usd * MILLION), ..Rates::default() };
        let worst = own.unwrap_or_default().or(listed(dearest, most, tier)).or(seen).at_worst();
        let at_most = worst.input.and(lines(most, worst).into_iter().sum::<Option<f64>>());
        let known: f64 = lines(usage, rates).into_iter().flatten().sum();
        Spend { tokens, cost_usd, uncached_cost_usd, ..Spend::UNKNOWN }
            .between(known / MILLION, at_most.map(|most| most / MILLION))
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

/// What each kind of use costs, in millionths of a dollar. A kind that was used and has no price is `None`.
fn lines(usage: Usage, rates: Rates, lasting_writes: Option<(u64, f64)>, web_searches: u64) -> [Option<f64>; 6] {
    let (lasting, factor) = lasting_writes.unwrap_or_default();
    let lasting = lasting.min(usage.cache_write);
    [
        (usage.input, rates.input),
        (usage.cache_read, rates.cache_read),
        (usage.cache_write - lasting, rates.cache_write),
        (lasting, rates.input.map(|input| factor * input)),
        (usage.output, rates.output),
        (web_searches, Some(WEB_SEARCH_USD * MILLION)),
    ]
    .map(|(count, rate)| if count == 0 { Some(0.0) } else { Some(count as f64 * rate?) })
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
            Prices::default().price(&"anthropic/claude-opus-5-5".parse().unwrap(), &bill).cost_usd
        };
        assert_eq!(anthropic(json!({ "service_tier": "standard", "inference_geo": "global" })), Some(0.009));
        assert_eq!(anthropic(json!({ "cache_creation": { "ephemeral_1h_input_tokens": 1000 } })), Some(0.012));
        assert_eq!(anthropic(json!({ "speed": "fast" })), Some(0.018));
        assert_eq!(anthropic(json!({ "inference_geo": "us" })), Some(0.0099));
        assert_eq!(anthropic(json!({ "server_tool_use": { "web_search_requests": 2 } })), Some(0.029));
        let step = |kind| json!({ "iterations": [{ "type": kind, "model": (kind == "advisor_message").then_some("claude-haiku-4-5"), "input_tokens": 0, "output_tokens": 100 }] });
        assert_eq!(anthropic(step("message")), Some(0.009));
        assert_eq!(anthropic(step("compaction")), Some(0.011));
        assert!((anthropic(step("advisor_message")).unwrap() - 0.0095).abs() < 1e-12);

        let openai = |tier| {
            let details =
                json!({ "cache_write_tokens": 1000, "cache_write_tokens_details": { "ttl_12h_tokens": 1000 } });
            let usage = json!({ "input_tokens": 1000, "input_tokens_details": details, "output_tokens": 0 });
            let bill = Wire::Responses.bill(&json!({ "usage": usage, "service_tier": tier })).unwrap();
            Prices::default().price(&"openai/gpt-6.2-sol".parse().unwrap(), &bill).cost_usd
        };
        assert_eq!((openai("default"), openai("priority")), (Some(0.005), None));
    }

    #[test]
    fn only_openrouter_is_known_to_state_its_charge_in_dollars() {
        let bill = Bill { cost_usd: Some(0.5), ..FRESH.into() };
        let cost = |model: &str| Prices::default().price(&model.parse().unwrap(), &bill);
        assert_eq!(cost("openrouter/a/m").uncached_cost_usd, Some(0.5));
        assert_eq!(cost("openai-compatible/a/m").cost_usd, None);
    }

    #[test]
    fn a_missing_price_leaves_a_cost_between_what_is_known_and_the_worst() {
        let bounds = |table: &str, model: &str, bill: Bill| {
            let spend = toml::from_str::<Prices>(table).unwrap().price(&model.parse().unwrap(), &bill);
            assert_eq!(spend.cost_usd, None);
            (spend.at_least_usd, spend.at_most_usd)
        };
        assert_eq!(bounds("m = { input = 1, output = 10 }", "openai/m", CACHED.into()), (Some(0.0006), Some(0.00185)));
        assert_eq!(bounds("m = { input = 1 }", "openai/m", FRESH.into()), (Some(0.001), Some(0.002)));
        assert_eq!(bounds("", "openai/m", FRESH.into()), (None, None));
        assert_eq!(bounds("", "anthropic/claude-unheard-of", FRESH.into()), (None, Some(0.015)));
        let priority = Bill { tier: Some("priority".into()), ..FRESH.into() };
        assert_eq!(bounds("", "openai/gpt-6.2-sol", priority), (None, Some(0.0075)));
        let cut_off = Bill { uncounted: Some(Usage { output: 900, ..Usage::default() }), ..FRESH.into() };
        assert_eq!(bounds("", "openai/gpt-6.2-sol", cut_off), (Some(0.003), Some(0.012)));
    }

    #[test]
    fn the_table_is_old_after_a_quarter_of_a_year_unless_the_suite_has_its_own_prices() {
        let warning = |table: &str, days: i64| {
            let (prices, today) = (toml::from_str::<Prices>(table).unwrap(), AS_OF + jiff::Span::new().days(days));
            prices.staleness(&"anthropic/claude-haiku-4-5".parse().unwrap(), today.in_tz("UTC").unwrap().timestamp())
        };
        assert!(warning("", 91).unwrap().contains(&AS_OF.to_string()));
        assert_eq!([warning("", 90), warning("claude-haiku-4-5 = { input = 1, output = 5 }", 91)], [None, None]);
    }

    #[test]
    fn nonsense_prices_are_refused() {
        for table in ["m.input = -1", "m.input = nan", "m.output = inf", "m.inptu = 1"] {
            assert!(toml::from_str::<Prices>(table).is_err(), "{table}");
        }
    }
}
