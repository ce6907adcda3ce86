//! The list prices that ship with dreamcheck: standard tier, dollars per million tokens.

use super::Provider;

/// When these prices were last read from the providers' lists.
pub const AS_OF: jiff::civil::Date = jiff::civil::date(2027, 1, 4);

/// What Anthropic and OpenAI charge for one search by their own tool.
pub const WEB_SEARCH_USD: f64 = 0.01;

pub struct Listing {
    name: &'static str,
    /// Input, cache read, cache write, output.
    pub rates: [f64; 4],
    pub context_tokens: usize,
    pub long: Option<LongContext>,
}

/// A request with a longer prompt than `above` has all of its tokens priced higher by these factors.
pub struct LongContext {
    pub above: u64,
    pub prompt: f64,
    pub output: f64,
}

const fn flat(name: &'static str, rates: [f64; 4], context_tokens: usize) -> Listing {
    Listing { name, rates, context_tokens, long: None }
}

const fn tiered(name: &'static str, rates: [f64; 4], context_tokens: usize, long: LongContext) -> Listing {
    Listing { name, rates, context_tokens, long: Some(long) }
}

const HAIKU: LongContext = LongContext { above: 100_000, prompt: 5.0, output: 5.0 };
const GPT: LongContext = LongContext { above: 272_000, prompt: 2.0, output: 1.5 };
const GEMINI: LongContext = LongContext { above: 200_000, prompt: 2.0, output: 1.5 };

const LISTINGS: &[Listing] = &[
    flat("claude-mythos-5-2", [8.0, 0.20, 10.0, 40.0], 1_000_000),
    flat("claude-mythos-5-1", [10.0, 0.25, 12.5, 50.0], 1_000_000),
    flat("claude-mythos-5", [10.0, 1.0, 12.5, 50.0], 1_000_000),
    flat("claude-fable-5-2", [8.0, 0.20, 10.0, 40.0], 1_000_000),
    flat("claude-fable-5-1", [10.0, 0.25, 12.5, 50.0], 1_000_000),
    flat("claude-fable-5", [10.0, 1.0, 12.5, 50.0], 1_000_000),
    flat("claude-opus-5-6", [4.0, 0.20, 5.0, 20.0], 1_000_000),
    flat("claude-opus-5-5", [4.0, 0.20, 5.0, 20.0], 1_000_000),
    flat("claude-opus-5", [5.0, 0.50, 6.25, 25.0], 1_000_000),
    flat("claude-opus-4-8", [5.0, 0.50, 6.25, 25.0], 1_000_000),
    flat("claude-opus-4-7", [5.0, 0.50, 6.25, 25.0], 1_000_000),
    flat("claude-opus-4-6", [5.0, 0.50, 6.25, 25.0], 1_000_000),
    flat("claude-opus-4-5", [5.0, 0.50, 6.25, 25.0], 200_000),
    flat("claude-sonnet-5-6", [2.0, 0.10, 2.50, 10.0], 1_000_000),
    flat("claude-sonnet-5-5", [2.0, 0.10, 2.50, 10.0], 1_000_000),
    flat("claude-sonnet-5", [2.0, 0.20, 2.50, 10.0], 1_000_000),
    flat("claude-sonnet-4-6", [3.0, 0.30, 3.75, 15.0], 1_000_000),
    flat("claude-sonnet-4-5", [3.0, 0.30, 3.75, 15.0], 200_000),
    tiered("claude-haiku-5-5", [0.10, 0.01, 0.125, 0.50], 1_000_000, HAIKU),
    flat("claude-haiku-4-5", [1.0, 0.10, 1.25, 5.0], 200_000),
    tiered("gpt-6.3-astra", [8.0, 0.40, 10.0, 40.0], 922_000, GPT),
    tiered("gpt-6.2-astra", [8.0, 0.40, 10.0, 40.0], 922_000, GPT),
    tiered("gpt-6.2-sol", [2.0, 0.10, 2.50, 10.0], 922_000, GPT),
    tiered("gpt-6.1-sol", [2.0, 0.10, 2.50, 10.0], 922_000, GPT),
    tiered("gpt-6.1-terra", [1.0, 0.05, 1.25, 5.0], 922_000, GPT),
    tiered("gpt-6-astra", [10.0, 1.0, 12.5, 50.0], 922_000, GPT),
    tiered("gpt-6-sol", [2.0, 0.20, 2.50, 10.0], 922_000, GPT),
    tiered("gpt-6-luna", [0.10, 0.01, 0.125, 0.50], 922_000, GPT),
    tiered("gpt-5.6", [5.0, 0.50, 6.25, 30.0], 922_000, GPT),
    tiered("gpt-5.6-sol", [5.0, 0.50, 6.25, 30.0], 922_000, GPT),
    tiered("gpt-5.6-terra", [2.0, 0.20, 2.50, 12.0], 922_000, GPT),
    tiered("gpt-5.6-luna", [0.20, 0.02, 0.25, 1.20], 922_000, GPT),
    tiered("gpt-5.5-pro", [30.0, 30.0, 30.0, 180.0], 922_000, GPT),
    tiered("gpt-5.5", [5.0, 0.50, 5.0, 30.0], 922_000, GPT),
    tiered("gpt-5.4-pro", [30.0, 30.0, 30.0, 180.0], 922_000, GPT),
    tiered("gpt-5.4", [2.50, 0.25, 2.50, 15.0], 922_000, GPT),
    flat("gpt-5.4-mini", [0.75, 0.075, 0.75, 4.50], 272_000),
    flat("gpt-5.4-nano", [0.20, 0.02, 0.20, 1.25], 272_000),
    flat("gpt-5.3-codex", [1.75, 0.175, 1.75, 14.0], 272_000),
    flat("gpt-5.2", [1.75, 0.175, 1.75, 14.0], 272_000),
    flat("gpt-5.1", [1.25, 0.125, 1.25, 10.0], 272_000),
    flat("gpt-5", [1.25, 0.125, 1.25, 10.0], 272_000),
    flat("gpt-5-mini", [0.25, 0.025, 0.25, 2.0], 272_000),
    flat("gpt-5-nano", [0.05, 0.005, 0.05, 0.40], 272_000),
    flat("gpt-4.1", [2.0, 0.50, 2.0, 8.0], 1_000_000),
    flat("gpt-4.1-mini", [0.40, 0.10, 0.40, 1.60], 1_000_000),
    flat("gpt-4o", [2.50, 1.25, 2.50, 10.0], 128_000),
    flat("gpt-4o-mini", [0.15, 0.075, 0.15, 0.60], 128_000),
    flat("text-embedding-3-large", [0.13, 0.13, 0.13, 0.0], 8191),
    flat("text-embedding-3-small", [0.02, 0.02, 0.02, 0.0], 8191),
    flat("text-embedding-ada-002", [0.10, 0.10, 0.10, 0.0], 8191),
    flat("gemini-4-carbon", [4.0, 0.20, 4.0, 20.0], 1_000_000),
    flat("gemini-4-neon", [3.0, 0.15, 3.0, 15.0], 1_000_000),
    flat("gemini-4-hydrogen", [1.50, 0.075, 1.50, 7.50], 1_000_000),
    flat("gemini-3.8-flash", [1.50, 0.15, 1.50, 7.50], 1_000_000),
    flat("gemini-3.7-flash", [1.50, 0.15, 1.50, 7.50], 1_000_000),
    flat("gemini-3.5-flash", [1.50, 0.15, 1.50, 9.0], 1_000_000),
    tiered("gemini-3.1-pro-preview", [2.0, 0.20, 2.0, 12.0], 1_000_000, GEMINI),
    flat("gemini-3.5-flash-lite", [0.30, 0.03, 0.30, 2.50], 1_000_000),
];

/// The entry for `name` as `provider` serves it.
pub fn listing(provider: Provider, name: &str) -> Option<&'static Listing> {
    let name = match provider {
        // Weights on the user's own machine have no list price, whatever they are called.
        Provider::Local | Provider::Ollama => return None,
        Provider::OpenRouter => name.split_once('/')?.1,
        // Gemini's replies name a model by its path.
        _ => name.trim_start_matches("models/"),
    };
    // OpenRouter writes `claude-haiku-4.5`.
    let spelling = |name: &str| name.replace('.', "-");
    let wanted = spelling(undated(name));
    LISTINGS.iter().find(|listing| spelling(listing.name) == wanted)
}

/// The dearest relative of a vendor's model that is not listed, such as one that is newer than the table.
pub fn dearest_like(provider: Provider, name: &str) -> Option<&'static Listing> {
    let family = match provider {
        Provider::Anthropic => "claude-",
        Provider::OpenAi => "gpt-",
        _ => return None,
    };
    let is_relative = |listing: &&Listing| {
        name.starts_with(family)
            && listing.name.starts_with(family)
            && listing.name.contains("-pro") == name.contains("-pro")
    };
    LISTINGS.iter().filter(is_relative).max_by(|one, other| one.rates[0].total_cmp(&other.rates[0]))
}

impl Listing {
    pub fn charges_for_cache_writes(&self) -> bool {
        self.rates[2] > self.rates[0]
    }
}

/// The name without a final `-20251001` or `-2025-10-01`.
pub fn undated(name: &str) -> &str {
    let without = |shape: &str| {
        let (rest, suffix) = name.split_at_checked(name.len().checked_sub(shape.len())?)?;
        let fits = suffix.bytes().zip(shape.bytes()).all(|(c, s)| c == s || s == b'#' && c.is_ascii_digit());
        fits.then_some(rest)
    };
    without("-20######").or_else(|| without("-20##-##-##")).unwrap_or(name)
}
