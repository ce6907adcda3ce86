//! The run's budget, and what has been counted against it.

use std::collections::{HashMap, HashSet};
use std::sync::{Arc, Mutex};

use derive_more::{Add, AddAssign, Sum};
use serde::{Deserialize, Serialize};
use tokio::sync::Notify;

use super::{Charge, ModelError, Spend};

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Budget {
    pub usd: f64,
    /// Caps the tokens that have no price.
    pub unpriced_tokens: u64,
    /// Whether the user set `usd`. If so, unpriced spending stops the run, because the cap could not be enforced.
    pub is_users_cap: bool,
}

impl Budget {
    /// How much of the budget this is, by whichever cap it is nearer to. From 1 up, the budget is spent.
    pub fn share(self, used: BudgetUse) -> f64 {
        let share = |used: f64, cap: f64| if cap == 0.0 { f64::INFINITY } else { used / cap };
        share(used.usd, self.usd).max(share(used.unpriced_tokens, self.unpriced_tokens as f64))
    }

    /// `None` when nothing is known of the spend.
    pub fn is_exceeded_by(self, spend: Spend) -> Option<bool> {
        (spend.worst_usd().is_some() || spend.tokens.is_some()).then(|| self.share(spend.into()) > 1.0)
    }
}

/// Spending as a [`Budget`] counts it: what is known, and the worst of the rest.
#[derive(Clone, Copy, Debug, Default, PartialEq, Add, AddAssign, Sum)]
pub struct BudgetUse {
    pub usd: f64,
    pub unpriced_tokens: f64,
}

impl BudgetUse {
    pub fn times(self, factor: f64) -> Self {
        Self { usd: self.usd * factor, unpriced_tokens: self.unpriced_tokens * factor }
    }
}

impl From<Spend> for BudgetUse {
    fn from(spend: Spend) -> Self {
        match spend.worst_usd() {
            Some(usd) => Self { usd, unpriced_tokens: 0.0 },
            None => Self { usd: spend.known_usd(), unpriced_tokens: spend.token_count().unwrap_or_default() },
        }
    }
}

impl From<&Charge> for BudgetUse {
    fn from(Charge { spend, receipt }: &Charge) -> Self {
        let most = receipt.as_ref().and_then(|receipt| Some(receipt.bill.usage + receipt.bill.uncounted?));
        Spend { tokens: most.or(spend.tokens), ..*spend }.into()
    }
}

/// Ties a request that was sent to its charge. It is drawn at random, so that no resume or shard repeats one.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct RequestId(u64);

/// A run passes its budget by at most one request for each piece of work under way. Work that makes several at once
/// must set aside the worst that each further one could cost, or wait.
#[derive(Debug)]
pub struct Ledger {
    budget: Budget,
    books: Mutex<Books>,
    settled: Notify,
}

#[derive(Debug, Default)]
struct Books {
    spent: BudgetUse,
    /// What is set aside for each further request.
    held: HashMap<RequestId, BudgetUse>,
    /// Work that has a request in flight with nothing set aside for it.
    unreserved: HashSet<usize>,
}

impl Ledger {
    pub fn new(budget: Budget, spent: BudgetUse) -> Arc<Self> {
        Arc::new(Self { budget, books: Mutex::new(Books { spent, ..Books::default() }), settled: Notify::new() })
    }

    pub fn is_exhausted(&self) -> bool {
        self.budget.share(self.books.lock().unwrap().spent) >= 1.0
    }

    /// Waits until the work may send a request that could cost this much.
    pub(super) async fn admit(&self, work: usize, worst: BudgetUse) -> Result<RequestId, ModelError> {
        // An id stays within what any reader of JSON holds exactly.
        let id = RequestId(rand::random::<u64>() >> 11);
        loop {
            let settled = self.settled.notified();
            {
                let books = &mut *self.books.lock().unwrap();
                if self.budget.share(books.spent) >= 1.0 {
                    return Err(ModelError::Budget);
                }
                let committed = books.spent + books.held.values().copied().sum();
                if self.budget.share(committed) < 1.0 && books.unreserved.insert(work) {
                    return Ok(id);
                } else if self.budget.share(committed + worst) < 1.0 {
                    books.held.insert(id, worst);
                    return Ok(id);
                }
            }
            settled.await;
        }
    }

    /// Counts what the work spent, on a request that was admitted or otherwise.
    pub(super) fn count(&self, work: usize, request: Option<RequestId>, used: BudgetUse) {
        let books = &mut *self.books.lock().unwrap();
        books.spent += used;
        if request.is_some_and(|request| books.held.remove(&request).is_none()) {
            books.unreserved.remove(&work);
        }
        self.settled.notify_waiters();
    }
}
