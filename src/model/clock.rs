//! Working time: elapsed time less the waits that are no arm's fault.

use std::ops::Range;
use std::sync::{Arc, LazyLock, Mutex};
use std::time::Duration;

use tokio::sync::watch;
use tokio::time::{Instant, sleep};

/// A thread that does nothing else takes the time this often, so a much longer gap means that nothing was running.
const BEAT: Duration = Duration::from_millis(100);
const LONGEST_GAP: Duration = Duration::from_secs(1);

static PULSE: LazyLock<Mutex<Pulse>> = LazyLock::new(|| {
    std::thread::spawn(|| {
        loop {
            std::thread::sleep(BEAT);
            PULSE.lock().unwrap().beat();
        }
    });
    Mutex::new(Pulse { last: Instant::now(), suspensions: Vec::new() })
});

struct Pulse {
    last: Instant,
    suspensions: Vec<Range<Instant>>,
}

impl Pulse {
    fn beat(&mut self) {
        let gap = self.last..Instant::now();
        self.last = gap.end;
        if gap.end - gap.start > LONGEST_GAP {
            self.suspensions.push(gap);
        }
    }
}

/// How much of a stretch of time dreamcheck was not suspended for.
fn awake(stretch: Range<Instant>) -> Duration {
    let mut pulse = PULSE.lock().unwrap();
    // A timer can wake before the pulse's own thread does.
    pulse.beat();
    let overlaps = pulse.suspensions.iter().map(|gap| gap.end.min(stretch.end) - gap.start.max(stretch.start));
    (stretch.end - stretch.start).saturating_sub(overlaps.sum())
}

/// A stopwatch with a limit. Clones share the time.
#[derive(Clone, Debug)]
pub struct Clock {
    limit: Duration,
    started: Instant,
    state: Arc<watch::Sender<ClockState>>,
}

#[derive(Debug)]
struct ClockState {
    banked: Duration,
    resumed: Instant,
    pauses: usize,
    /// The intervals of the current pause that count as work: disjoint, oldest first.
    worked: Vec<Range<Instant>>,
}

impl ClockState {
    fn elapsed(&self) -> Duration {
        self.banked + if self.pauses == 0 { awake(self.resumed..Instant::now()) } else { Duration::ZERO }
    }
}

impl Clock {
    pub fn start(limit: Duration) -> Self {
        LazyLock::force(&PULSE);
        let state = ClockState { banked: Duration::ZERO, resumed: Instant::now(), pauses: 0, worked: Vec::new() };
        Self { limit, started: Instant::now(), state: Arc::new(watch::Sender::new(state)) }
    }

    /// Resolves after so much time, not counting any suspension.
    pub async fn timer(limit: Duration) {
        Self::start(limit).expired().await;
    }

    /// Whether dreamcheck, or the machine, has been suspended since the clock started.
    pub fn was_suspended(&self) -> bool {
        let now = Instant::now();
        awake(self.started..now) < now - self.started
    }

    pub fn limit(&self) -> Duration {
        self.limit
    }

    pub fn elapsed(&self) -> Duration {
        self.state.borrow().elapsed()
    }

    pub fn has_expired(&self) -> bool {
        self.elapsed() >= self.limit
    }

    /// Stops the clock until the guard is dropped.
    ///
    /// A request is made under a pause, because only its reply shows whether the time was work or an outage.
    pub fn pause(&self) -> Pause {
        self.state.send_modify(|state| {
            state.banked = state.elapsed();
            state.pauses += 1;
        });
        Pause(self.clone())
    }

    /// Does dreamcheck's own work with the clock stopped.
    pub async fn untimed<T>(&self, work: impl Future<Output = T>) -> T {
        let _pause = self.pause();
        work.await
    }

    /// Counts work that was done under a pause.
    pub fn add(&self, work: Duration) {
        self.state.send_modify(|state| state.banked += work);
    }

    /// Counts the paused time since `start` as work. Time in which requests overlap counts once.
    pub(super) fn add_since(&self, mut start: Instant) {
        self.state.send_modify(|state| {
            while let Some(overlap) = state.worked.pop_if(|stretch| stretch.end >= start) {
                state.banked = state.banked.saturating_sub(awake(overlap.clone()));
                start = start.min(overlap.start);
            }
            let now = Instant::now();
            state.banked += awake(start..now);
            state.worked.push(start..now);
        });
    }

    /// Resolves when the limit is reached.
    pub async fn expired(&self) {
        let mut changes = self.state.subscribe();
        loop {
            let (elapsed, running) = {
                let state = changes.borrow_and_update();
                (state.elapsed(), state.pauses == 0)
            };
            if elapsed >= self.limit {
                return;
            }
            tokio::select! {
                () = sleep(self.limit - elapsed), if running => {}
                _ = changes.changed() => {}
            }
        }
    }
}

#[must_use = "the clock runs again once this is dropped"]
pub struct Pause(Clock);

impl Drop for Pause {
    fn drop(&mut self) {
        self.0.state.send_modify(|state| {
            state.pauses -= 1;
            state.resumed = Instant::now();
            if state.pauses == 0 {
                state.worked.clear();
            }
        });
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn requests_in_parallel_count_their_time_once() {
        let clock = Clock::start(Duration::MAX);
        let _pause = clock.pause();
        let now = Instant::now();
        for seconds in [2, 10, 5, 10] {
            clock.add_since(now - Duration::from_secs(seconds));
        }
        assert!((10..17).contains(&clock.elapsed().as_secs()), "{:?}", clock.elapsed());
    }
}
