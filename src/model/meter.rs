//! What one piece of work spends, in money and in time.

use std::sync::{Arc, Mutex};

use indexmap::IndexSet;
use serde_json::Value;

use super::prefixes::Prefixes;
use super::truncation::PromptSizes;
use super::{Account, BudgetUse, Charge, Clock, Ledger, ModelError, RequestId, Spend};

/// What a meter tells whoever keeps the log, as it happens.
pub enum MeterEvent<'a> {
    /// A request is about to be sent. It counts as this, its worst, unless a charge for it follows.
    Sending(RequestId, &'a Charge),
    Charged(Option<RequestId>, &'a Charge),
}

/// The meter of one trial, review or judgement. Clones share the counts.
#[derive(Clone)]
pub struct Meter(Arc<Counts>);

struct Counts {
    ledger: Arc<Ledger>,
    clock: Clock,
    account: Mutex<Account>,
    warnings: Mutex<IndexSet<String>>,
    prompts: PromptSizes,
    /// Present if the meter tells the work's own cache from what earlier work left.
    prefixes: Mutex<Option<Prefixes>>,
    on_event: Box<dyn Fn(MeterEvent<'_>) + Send + Sync>,
}

impl Meter {
    pub fn new(ledger: Arc<Ledger>, clock: Clock, on_event: impl Fn(MeterEvent<'_>) + Send + Sync + 'static) -> Self {
        Self(Arc::new(Counts {
            ledger,
            clock,
            account: Mutex::default(),
            warnings: Mutex::default(),
            prompts: PromptSizes::default(),
            prefixes: Mutex::default(),
            on_event: Box::new(on_event),
        }))
    }

    /// Has each bill say how many of its cache reads the work cannot have written itself.
    pub fn noting_inherited_cache(self) -> Self {
        *self.0.prefixes.lock().unwrap() = Some(Prefixes::default());
        self
    }

    /// Fails once the budget is spent.
    pub fn authorise(&self) -> Result<(), ModelError> {
        if self.0.ledger.is_exhausted() { Err(ModelError::Budget) } else { Ok(()) }
    }

    /// Waits until the budget lets a request be sent, and logs the worst that it could cost before it is.
    pub(super) async fn admit(&self, worst: &Charge) -> Result<InFlight, ModelError> {
        let id = self.0.ledger.admit(self.id(), worst.into()).await?;
        (self.0.on_event)(MeterEvent::Sending(id, worst));
        Ok(InFlight { meter: self.clone(), id, used: worst.into() })
    }

    /// Charges what was spent on no request to a provider.
    pub fn charge(&self, charge: Charge) {
        self.0.ledger.count(self.id(), None, (&charge).into());
        self.post(None, charge);
    }

    fn post(&self, request: Option<RequestId>, charge: Charge) {
        (self.0.on_event)(MeterEvent::Charged(request, &charge));
        self.0.account.lock().unwrap().0.push(charge);
    }

    /// The sum of the charges, if there were any.
    pub fn total(&self) -> Option<Spend> {
        self.0.account.lock().unwrap().total()
    }

    pub fn account(&self) -> Account {
        self.0.account.lock().unwrap().clone()
    }

    pub fn clock(&self) -> &Clock {
        &self.0.clock
    }

    /// What the reader of a report should know of the replies.
    pub fn warnings(&self) -> Vec<String> {
        self.0.warnings.lock().unwrap().iter().cloned().collect()
    }

    pub(super) fn warn(&self, warning: String) {
        self.0.warnings.lock().unwrap().insert(warning);
    }

    pub(super) fn prompts(&self) -> &PromptSizes {
        &self.0.prompts
    }

    /// The share of a request that earlier ones of this work began with too, if that is being noted.
    pub(super) fn repeated_share(&self, request: &Value) -> Option<f64> {
        Some(self.0.prefixes.lock().unwrap().as_mut()?.add(request))
    }

    fn id(&self) -> usize {
        Arc::as_ptr(&self.0).addr()
    }
}

/// A request that may be billed. If it is dropped unsettled, it counts against the budget at its worst, and against
/// no arm, since an outage is no arm's fault.
pub(super) struct InFlight {
    meter: Meter,
    id: RequestId,
    used: BudgetUse,
}

impl InFlight {
    pub fn settle(mut self, charge: Charge) {
        self.used = (&charge).into();
        self.meter.post(Some(self.id), charge);
    }

    /// The provider turned it away, which costs nothing.
    pub fn waive(mut self) {
        self.used = BudgetUse::default();
        (self.meter.0.on_event)(MeterEvent::Charged(Some(self.id), &Charge::default()));
    }
}

impl Drop for InFlight {
    fn drop(&mut self) {
        self.meter.0.ledger.count(self.meter.id(), Some(self.id), self.used);
    }
}
