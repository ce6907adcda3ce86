//! What trials and reviews share: the lab, the journal, and the limit on how many run at once.

use std::sync::Arc;

use dreamcheck_sandbox::Network;
use tokio::sync::{Semaphore, SemaphorePermit};

use super::{Journal, Lab, Plan, Stopped};
use crate::model::{Meter, Spend};
use crate::record::{Entry, Payer, StopReason, WorkId};

pub struct Runner {
    pub lab: Lab,
    pub journal: Arc<Journal>,
    pub seed: u64,
    pub jobs: usize,
    permits: Semaphore,
    /// A program with the network can spend where no meter sees it, so under a cap it must say what it spent.
    needs_stated_costs: bool,
}

impl Runner {
    pub(super) fn new(lab: Lab, journal: Arc<Journal>, plan: &Plan) -> Arc<Self> {
        let (seed, jobs) = (journal.read(|state| state.header.seed), plan.jobs as usize);
        let needs_stated_costs = plan.budget.is_users_cap && lab.suite.sandbox.network == Network::All;
        Arc::new(Self { lab, journal, seed, jobs, permits: Semaphore::new(jobs), needs_stated_costs })
    }

    /// Waits until fewer than `jobs` trials and reviews are under way.
    pub async fn permit(&self) -> SemaphorePermit<'_> {
        self.permits.acquire().await.expect("the semaphore is never closed")
    }

    pub fn judge_meter(&self, work: WorkId) -> Meter {
        self.journal.meter(Payer::judge(work), self.lab.suite.judge.as_ref(), self.lab.suite.script_timeout)
    }

    /// Logs what each model has answered as, so that a resume notices another version.
    pub fn record_versions(&self) {
        for (model, version) in self.lab.versions() {
            if !self.journal.read(|state| state.versions.contains_key(&model)) {
                self.journal.record(Entry::Version { model, version });
            }
        }
    }

    /// Stops a run whose cap in dollars turns out to be one that cannot be enforced.
    pub fn require_known_cost(&self, spend: Spend, who: &str) -> Result<(), Stopped> {
        if self.needs_stated_costs && spend == Spend::UNKNOWN {
            return Err(self.journal.signal.stop(StopReason::Fatal(format!(
                "the budget cannot be enforced: {who} has the network and its cost in dollars is unknown; \
                 have it use the gateway, or write cost_usd to $DREAMCHECK_USAGE"
            ))));
        }
        Ok(())
    }
}
