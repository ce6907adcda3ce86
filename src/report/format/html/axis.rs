//! Positions on a chart are percentages of its size, so that it fits any screen while its text keeps one size.

use serde::Serialize;

/// The values at a chart's two edges.
#[derive(Clone, Copy)]
pub struct Axis {
    pub from: f64,
    pub to: f64,
}

#[derive(Serialize)]
pub struct Tick {
    at: f64,
    label: String,
}

impl Axis {
    /// A value beyond an edge stays at that edge.
    pub fn place(self, value: f64) -> f64 {
        (((value - self.from) / (self.to - self.from)).clamp(0.0, 1.0) * 10_000.0).round() / 100.0
    }

    /// A few round values, with zero among them if it is in range.
    pub fn ticks(self, write: impl Fn(f64) -> String) -> Vec<Tick> {
        let (low, high) = (self.from.min(self.to), self.from.max(self.to));
        let step = round_up((high - low) / 6.0);
        let steps = (low / step - 1e-9).ceil() as i32..=(high / step + 1e-9).floor() as i32;
        let values = steps.map(|steps| f64::from(steps) * step);
        values.map(|value| Tick { at: self.place(value), label: write(value) }).collect()
    }
}

/// The next of 1, 2, 5, 10, 20 and so on.
fn round_up(value: f64) -> f64 {
    let power = 10_f64.powf(value.log10().floor());
    [1.0, 2.0, 5.0].into_iter().map(|digit| digit * power).find(|&round| round >= value).unwrap_or(10.0 * power)
}

/// The length of a bar.
pub fn share(part: usize, whole: usize) -> f64 {
    Axis { from: 0.0, to: whole.max(1) as f64 }.place(part as f64)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn ticks(from: f64, to: f64) -> Vec<String> {
        let ticks = Axis { from, to }.ticks(|value| value.to_string());
        ticks.iter().map(|tick| format!("{} at {}", tick.label, tick.at)).collect()
    }

    #[test]
    fn ticks_are_round_and_in_place_whichever_way_the_axis_runs() {
        assert_eq!(ticks(-1.0, 1.0), ["-1 at 0", "-0.5 at 25", "0 at 50", "0.5 at 75", "1 at 100"]);
        assert_eq!(ticks(45.0, -35.0), ["-20 at 81.25", "0 at 56.25", "20 at 31.25", "40 at 6.25"]);
    }

    #[test]
    fn a_bar_of_nothing_is_empty() {
        assert_eq!([share(0, 0), share(1, 3), share(3, 3)], [0.0, 33.33, 100.0]);
    }
}
