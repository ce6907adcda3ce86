//! The run's account of spending, and each piece of work's meter on it.

use std::sync::{Arc, Mutex};

use super::truncation::PromptSizes;
use super::{Clock, ModelError, Spend};

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Budget {
    pub usd: f64,
    /// Caps the tokens that have no price.
    pub unpriced_tokens: u64,
    /// The user set `usd`, so spending that has no price must stop the run.
    pub is_users_cap: bool,
}

impl Budget {
    /// `None` when nothing is known of the spend.
    pub fn is_exceeded_by(self, spend: Spend) -> Option<bool> {
        let in_tokens = || Some(spend.tokens?.total() > self.unpriced_tokens);
        spend.cost_usd.map(|cost| cost > self.usd).or_else(in_tokens)
    }
}

/// Spending as a [`Budget`] counts it.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct BudgetUse {
    pub usd: f64,
    pub unpriced_tokens: u64,
}

impl BudgetUse {
    pub fn add(&mut self, spend: Spend) {
        match spend.cost_usd {
            Some(usd) => self.usd += usd,
            None => {
                let tokens = spend.tokens.unwrap_or_default().total();
                self.unpriced_tokens = self.unpriced_tokens.saturating_add(tokens);
            }
        }
    }
}

#[derive(Debug)]
pub struct Ledger {
    budget: Budget,
    spent: Mutex<BudgetUse>,
}

impl Ledger {
    pub fn new(budget: Budget, spent: BudgetUse) -> Arc<Self> {
        Arc::new(Self { budget, spent: Mutex::new(spent) })
    }

    pub fn spent(&self) -> BudgetUse {
        *self.spent.lock().unwrap()
    }

    pub fn is_exhausted(&self) -> bool {
        let spent = self.spent();
        spent.usd >= self.budget.usd || spent.unpriced_tokens >= self.budget.unpriced_tokens
    }

    /// Opens an account for one trial, review or judgement. `on_charge` hears of each charge as it is made.
    pub fn meter(self: &Arc<Self>, clock: Clock, on_charge: impl Fn(Spend) + Send + Sync + 'static) -> Meter {
        Meter {
            ledger: Arc::clone(self),
            clock,
            total: Arc::default(),
            prompts: Arc::default(),
            on_charge: Arc::new(on_charge),
            is_capped: true,
        }
    }
}

/// Counts what one piece of work spends, in money and in time. Clones share the counts.
#[derive(Clone)]
pub struct Meter {
    ledger: Arc<Ledger>,
    clock: Clock,
    total: Arc<Mutex<(Spend, u64)>>,
    pub(super) prompts: Arc<PromptSizes>,
    on_charge: Arc<dyn Fn(Spend) + Send + Sync>,
    is_capped: bool,
}

impl Meter {
    /// It still counts against the budget, and is not stopped by it.
    pub fn uncapped(self) -> Self {
        Self { is_capped: false, ..self }
    }

    /// Asked before each request.
    pub fn authorise(&self) -> Result<(), ModelError> {
        if self.is_capped && self.ledger.is_exhausted() { Err(ModelError::Budget) } else { Ok(()) }
    }

    pub fn charge(&self, spend: Spend) {
        self.ledger.spent.lock().unwrap().add(spend);
        {
            let (total, charges) = &mut *self.total.lock().unwrap();
            *total += spend;
            *charges += 1;
        }
        (self.on_charge)(spend);
    }

    /// The sum of the charges, if there were any.
    pub fn total(&self) -> Option<Spend> {
        let (total, charges) = *self.total.lock().unwrap();
        (charges > 0).then_some(total)
    }

    pub fn charges(&self) -> u64 {
        self.total.lock().unwrap().1
    }

    pub fn clock(&self) -> &Clock {
        &self.clock
    }
}
