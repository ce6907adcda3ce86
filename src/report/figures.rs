//! Numbers as every format writes them for people. An amount may be given as an `Option`, whose `None` is unknown.

use crate::model::{BudgetUse, Spend};

/// One of this module's ways to write a number.
pub type Figure = fn(f64) -> String;

pub const UNKNOWN: &str = "unknown";

/// A difference in pass rate: 0.52 is "+52". One that rounds to zero keeps a decimal, so that its sign means something.
pub fn points(effect: f64) -> String {
    match effect * 100.0 {
        points if points.abs() < 1e-9 => "0".into(),
        points if points.abs() < 0.95 => format!("{points:+.1}"),
        points => format!("{points:+.0}"),
    }
}

/// A rate. One that rounds to none or all keeps a decimal, unless it is just that.
pub fn percent(rate: f64) -> String {
    let is_nearly_whole = (1e-9..0.005).contains(&rate.min(1.0 - rate));
    format!("{:.*}%", usize::from(is_nearly_whole), rate.max(0.0) * 100.0)
}

pub fn tokens(tokens: f64) -> String {
    let number = number(tokens);
    format!("{number} {}", if number == "1" { "token" } else { "tokens" })
}

/// With as many decimals as it takes for a cost not to read as free.
pub fn dollars(cost: impl Into<Option<f64>>) -> String {
    match cost.into() {
        None => UNKNOWN.into(),
        Some(0.0) => "$0".into(),
        Some(cost) if cost < 0.0 => format!("-{}", dollars(-cost)),
        Some(cost) if cost >= 0.1 => format!("${cost:.2}"),
        Some(cost) => format!("${cost:.*}", (1.0 - cost.log10().floor()).clamp(4.0, 12.0) as usize),
    }
}

pub fn seconds(seconds: impl Into<Option<f64>>) -> String {
    match seconds.into() {
        None => UNKNOWN.into(),
        Some(seconds) if seconds.abs() < 0.9995 => format!("{:.0} ms", seconds * 1000.0),
        Some(seconds) if seconds.abs() < 100.0 => format!("{seconds:.1} s"),
        Some(seconds) if seconds.abs() < 600.0 => format!("{seconds:.0} s"),
        Some(seconds) => format!("{:.0} min", seconds / 60.0),
    }
}

/// A whole number in groups of three.
pub fn number(number: impl Into<Option<f64>>) -> String {
    let Some(number) = number.into().map(f64::round) else { return UNKNOWN.into() };
    let digits: Vec<char> = format!("{:.0}", number.abs()).chars().collect();
    let groups: Vec<String> = digits.rchunks(3).rev().map(String::from_iter).collect();
    format!("{}{}", if number < 0.0 { "-" } else { "" }, groups.join(","))
}

/// A difference, with a sign unless it is written as zero.
pub fn signed(value: f64, write: Figure) -> String {
    // Equal costs that were summed in another order differ by rounding error alone.
    let size = write(if value.abs() < 1e-12 { 0.0 } else { value.abs() });
    let sign = if value > 0.0 { '+' } else { '-' };
    if size.contains(|digit| matches!(digit, '1'..='9')) { format!("{sign}{size}") } else { size }
}

/// In dollars where they are known, and otherwise in tokens.
pub fn spend(spend: Spend) -> String {
    adjusted_spend(spend, |amount| amount)
}

/// In dollars, in tokens that have no price, or in both.
pub fn budget_use(BudgetUse { usd, unpriced_tokens }: BudgetUse) -> String {
    match (usd > 0.0, unpriced_tokens > 0.0) {
        (_, false) => dollars(usd),
        (false, true) => format!("{} tokens", number(unpriced_tokens)),
        (true, true) => format!("{} and {} tokens", dollars(usd), number(unpriced_tokens)),
    }
}

/// As [`spend`], with the amount scaled or rounded first.
pub fn adjusted_spend(spend: Spend, adjust: impl Fn(f64) -> f64) -> String {
    match (spend.cost_usd, spend.token_count()) {
        (None, _) if let (Some(least), Some(most)) = (spend.at_least_usd, spend.at_most_usd) => {
            format!("{} to {}", dollars(adjust(least)), dollars(adjust(most)))
        }
        (None, None) if let Some(most) = spend.at_most_usd => format!("up to {}", dollars(adjust(most))),
        (None, Some(tokens)) => format!("{} tokens", number(adjust(tokens))),
        (cost, _) => dollars(cost.map(adjust)),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn small_figures_never_read_as_zero() {
        assert_eq!([0.52, -0.003, 0.0].map(points), ["+52", "-0.3", "0"]);
        assert_eq!([0.41, 0.019, 0.000_012, 0.0].map(dollars), ["$0.41", "$0.0190", "$0.000012", "$0"]);
        assert_eq!([0.004, 21.44, 150.0].map(seconds), ["4 ms", "21.4 s", "150 s"]);
        assert_eq!([999.6, -1_234_567.0].map(number), ["1,000", "-1,234,567"]);
    }
}
