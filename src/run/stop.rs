//! How a run stops early.

use std::sync::Mutex;

use tokio_util::sync::CancellationToken;

use crate::record::StopReason;

/// The run is stopping, so this work has no result. Only a [`StopSignal`] makes one, so the reason is on record.
#[derive(Clone, Copy, Debug)]
pub struct Stopped(());

#[derive(Default)]
pub struct StopSignal {
    reason: Mutex<Option<StopReason>>,
    cancelled: CancellationToken,
}

impl StopSignal {
    /// At the budget, work under way goes on until its next request. For any other reason it is dropped at once.
    pub fn stop(&self, reason: StopReason) -> Stopped {
        let is_budget = reason == StopReason::Budget;
        let mut current = self.reason.lock().unwrap();
        if matches!(*current, None | Some(StopReason::Budget)) {
            *current = Some(reason);
        }
        if !is_budget {
            self.cancelled.cancel();
        }
        Stopped(())
    }

    pub fn reason(&self) -> Option<StopReason> {
        self.reason.lock().unwrap().clone()
    }

    pub fn check(&self) -> Result<(), Stopped> {
        if self.reason.lock().unwrap().is_some() { Err(Stopped(())) } else { Ok(()) }
    }

    /// The work, which is dropped if the run stops for any reason but its budget.
    pub fn cancellable<T, F>(&self, work: F) -> impl Future<Output = Result<T, Stopped>> + use<T, F>
    where
        F: Future<Output = Result<T, Stopped>>,
    {
        // The work is boxed because its many kilobytes would otherwise be held twice.
        let work = self.cancelled.clone().run_until_cancelled_owned(Box::pin(work));
        async { work.await.unwrap_or(Err(Stopped(()))) }
    }
}
