//! Bisection, to find where a monotonic condition starts to hold.

/// Enough to narrow any range to a billionth of itself.
const HALVINGS: u32 = 30;

/// The least value from `low` to `high` for which `holds`, given that it then holds up to `high`.
pub(super) fn least(mut low: f64, mut high: f64, holds: impl Fn(f64) -> bool) -> Option<f64> {
    if !holds(high) {
        return None;
    }
    if holds(low) {
        return Some(low);
    }
    for _ in 0..HALVINGS {
        let middle = low.midpoint(high);
        if holds(middle) { high = middle } else { low = middle }
    }
    Some(high)
}
