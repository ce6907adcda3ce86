//! The run's account of spending, and each piece of work's meter on it.

use std::sync::{Arc, Mutex};

use itertools::Itertools;

use super::truncation::PromptSizes;
use super::{Clock, ModelError, Spend};

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Budget {
    pub usd: f64,
    /// Caps the tokens that have no price.
    pub unpriced_tokens: u64,
    /// Whether the user set `usd`. If so, unpriced spending stops the run, because the cap could not be enforced.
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

    pub fn is_exhausted(&self) -> bool {
        let spent = self.spent.lock().unwrap();
        spent.usd >= self.budget.usd || spent.unpriced_tokens >= self.budget.unpriced_tokens
    }

    /// Opens an account for one trial, review or judgement. `on_charge` hears of each charge as it is made.
    pub fn meter(self: &Arc<Self>, clock: Clock, on_charge: impl Fn(Spend) + Send + Sync + 'static) -> Meter {
        Meter {
            ledger: Arc::clone(self),
            clock,
            charges: Arc::default(),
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
    charges: Arc<Mutex<Vec<Spend>>>,
    pub(super) prompts: Arc<PromptSizes>,
    on_charge: Arc<dyn Fn(Spend) + Send + Sync>,
    is_capped: bool,
}

impl Meter {
    /// A meter whose charges count against the budget, but whose requests the budget never refuses.
    pub fn uncapped(self) -> Self {
        Self { is_capped: false, ..self }
    }

    /// Fails once the budget is spent. It is called before each request.
    pub fn authorise(&self) -> Result<(), ModelError> {
        if self.is_capped && self.ledger.is_exhausted() { Err(ModelError::Budget) } else { Ok(()) }
    }

    pub fn charge(&self, spend: Spend) {
        self.ledger.spent.lock().unwrap().add(spend);
        self.charges.lock().unwrap().push(spend);
        (self.on_charge)(spend);
    }

    /// The sum of the charges, if there were any.
    pub fn total(&self) -> Option<Spend> {
        self.charges.lock().unwrap().iter().copied().sum1()
    }

    pub fn charges(&self) -> u64 {
        self.charges.lock().unwrap().len() as u64
    }

    pub fn clock(&self) -> &Clock {
        &self.clock
    }
}
