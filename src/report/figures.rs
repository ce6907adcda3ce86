//! Numbers as every format writes them for people.

use crate::model::Spend;

/// Writes a figure that may be unknown.
pub type Figure = fn(Option<f64>) -> String;

pub const UNKNOWN: &str = "unknown";

/// A difference in pass rate: 0.52 is "+52". One that rounds to zero keeps a decimal, so that its sign means something.
pub fn points(effect: f64) -> String {
    match effect * 100.0 {
        points if points.abs() < 1e-9 => "0".into(),
        points if points.abs() < 0.95 => format!("{points:+.1}"),
        points => format!("{points:+.0}"),
    }
}

/// With as many decimals as it takes for a cost not to read as free.
pub fn dollars(cost: Option<f64>) -> String {
    match cost {
        None => UNKNOWN.into(),
        Some(0.0) => "$0".into(),
        Some(cost) if cost < 0.0 => format!("-{}", dollars(Some(-cost))),
        Some(cost) if cost >= 0.1 => format!("${cost:.2}"),
        Some(cost) => format!("${cost:.*}", (1.0 - cost.log10().floor()).clamp(4.0, 12.0) as usize),
    }
}

pub fn seconds(seconds: Option<f64>) -> String {
    match seconds {
        None => UNKNOWN.into(),
        Some(seconds) if seconds.abs() < 0.9995 => format!("{:.0} ms", seconds * 1000.0),
        Some(seconds) if seconds.abs() < 100.0 => format!("{seconds:.1} s"),
        Some(seconds) if seconds.abs() < 600.0 => format!("{seconds:.0} s"),
        Some(seconds) => format!("{:.0} min", seconds / 60.0),
    }
}

/// A whole number in groups of three.
pub fn number(number: Option<f64>) -> String {
    let Some(number) = number.map(f64::round) else { return UNKNOWN.into() };
    let digits: Vec<char> = format!("{:.0}", number.abs()).chars().collect();
    let groups: Vec<String> = digits.rchunks(3).rev().map(String::from_iter).collect();
    format!("{}{}", if number < 0.0 { "-" } else { "" }, groups.join(","))
}

/// In dollars where they are known, and otherwise in tokens.
pub fn spend(spend: Spend) -> String {
    match (spend.cost_usd, spend.tokens) {
        (None, Some(tokens)) => format!("{} tokens", number(Some(tokens.total() as f64))),
        (cost, _) => dollars(cost),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn small_figures_never_read_as_zero() {
        assert_eq!([0.52, -0.003, 0.0].map(points), ["+52", "-0.3", "0"]);
        assert_eq!(
            [0.41, 0.019, 0.000_012, 0.0].map(|cost| dollars(Some(cost))),
            ["$0.41", "$0.0190", "$0.000012", "$0"]
        );
        assert_eq!([0.004, 21.44, 150.0].map(|time| seconds(Some(time))), ["4 ms", "21.4 s", "150 s"]);
        assert_eq!([999.6, -1_234_567.0].map(|count| number(Some(count))), ["1,000", "-1,234,567"]);
    }
}
