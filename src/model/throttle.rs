//! Fewer requests in flight while a provider pushes back.

use std::sync::Mutex;

use tokio::sync::{Semaphore, SemaphorePermit};

/// More than any run has in flight, so that nothing waits until the provider objects.
const WIDE_OPEN: usize = 1 << 16;

/// Halves the requests in flight when the provider is busy, and allows one more after each success.
pub struct Throttle {
    /// The semaphore is first come, first served, so no trial starves.
    permits: Semaphore,
    state: Mutex<ThrottleState>,
}

struct ThrottleState {
    limit: usize,
    /// How many permits exist. Those above the limit are dropped as their requests end.
    issued: usize,
    /// How often the limit has been cut.
    cuts: u64,
}

impl Default for Throttle {
    fn default() -> Self {
        let state = ThrottleState { limit: WIDE_OPEN, issued: WIDE_OPEN, cuts: 0 };
        Self { permits: Semaphore::new(WIDE_OPEN), state: Mutex::new(state) }
    }
}

impl Throttle {
    pub async fn enter(&self) -> Permit<'_> {
        let permit = self.permits.acquire().await.ok();
        Permit { throttle: self, permit, cuts: self.state.lock().unwrap().cuts }
    }
}

pub struct Permit<'a> {
    throttle: &'a Throttle,
    permit: Option<SemaphorePermit<'a>>,
    cuts: u64,
}

impl Permit<'_> {
    pub fn succeeded(&self) {
        let mut state = self.throttle.state.lock().unwrap();
        state.limit = (state.limit + 1).min(WIDE_OPEN);
        if state.issued < state.limit {
            state.issued += 1;
            self.throttle.permits.add_permits(1);
        }
    }

    /// Returns whether other requests were in flight, and so may have been the cause.
    pub fn pushed_back(&self) -> bool {
        let mut state = self.throttle.state.lock().unwrap();
        let in_flight = state.issued - self.throttle.permits.available_permits();
        // Only a request sent since the last cut may cut again, because those sent together are refused together.
        if state.cuts == self.cuts {
            state.limit = (in_flight / 2).max(1);
            state.cuts += 1;
            state.issued -= self.throttle.permits.forget_permits(state.issued - state.limit);
        }
        in_flight > 1
    }
}

impl Drop for Permit<'_> {
    fn drop(&mut self) {
        let mut state = self.throttle.state.lock().unwrap();
        if let Some(permit) = self.permit.take()
            && state.issued > state.limit
        {
            state.issued -= 1;
            permit.forget();
        }
    }
}

#[cfg(test)]
mod tests {
    use futures_util::FutureExt;

    use super::*;

    fn fill(throttle: &Throttle) -> Vec<Permit<'_>> {
        std::iter::from_fn(|| throttle.enter().now_or_never()).take(8).collect()
    }

    #[test]
    fn a_burst_of_refusals_halves_the_flight_once_and_successes_restore_it() {
        let throttle = Throttle::default();
        assert!(fill(&throttle).iter().all(Permit::pushed_back));
        assert_eq!(fill(&throttle).len(), 4);
        fill(&throttle).iter().for_each(Permit::succeeded);
        assert_eq!(fill(&throttle).len(), 8);
    }

    #[test]
    fn one_request_is_always_allowed() {
        let throttle = Throttle::default();
        while fill(&throttle).iter().all(Permit::pushed_back) {}
        assert_eq!(fill(&throttle).len(), 1);
    }
}
