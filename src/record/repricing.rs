//! A log's entries as they would have been under other prices. The log itself is never rewritten.

use std::collections::HashMap;

use itertools::Itertools;

use super::{Entry, Header, Key, Outcome, Part, Payer};
use crate::model::{Account, Charge, ModelName, Prices, Receipt, Spend};

pub struct Repricing {
    prices: Prices,
    accounts: HashMap<Payer, Account>,
    /// 0.1.0 saved no receipts, so its tokens can be priced only if the run had one model.
    only_model: Option<ModelName>,
}

impl Repricing {
    pub fn new(prices: Prices, header: &Header) -> Self {
        let is_model = |part: &Part| {
            matches!(part, Part::Agent(Key::Model) | Part::Judge(Key::Model) | Part::Review(_, Key::Model))
        };
        let models = header.identity.parts().filter(|(part, _)| is_model(part)).map(|(_, model)| model);
        let only_model = models.unique().exactly_one().ok().and_then(|model| model.parse().ok());
        Self { prices, accounts: HashMap::new(), only_model }
    }

    /// Entries must come in the log's order.
    pub fn apply(&mut self, entry: &mut Entry) {
        let is_graded = matches!(entry, Entry::Trial(_));
        match entry {
            Entry::Sending(posting) => self.reprice(&mut posting.charge),
            Entry::Charge(posting) => {
                self.reprice(&mut posting.charge);
                // A request that was turned away is in no account.
                if posting.charge != Charge::default() {
                    self.accounts.entry(posting.payer).or_default().0.push(posting.charge.clone());
                }
            }
            Entry::Trial(trial) | Entry::Ungraded(trial) => {
                let worker = Payer::worker(trial.work);
                self.retotal(worker, &mut trial.spend);
                trial.judge_spend.iter_mut().for_each(|spend| self.retotal(Payer::judge(trial.work), spend));
                if let Some(account) = self.metered(worker) {
                    trial.prompts = account.prompts(&self.prices);
                }
                if trial.grades.outcome != Outcome::Error && is_graded {
                    self.accounts.remove(&worker);
                }
            }
            Entry::Snapshot(snapshot) => {
                let (worker, Some(review)) = (Payer::worker(snapshot.work), &mut snapshot.review) else { return };
                self.retotal(worker, &mut review.spend);
                if let Some(account) = self.metered(worker) {
                    // With no rates, the cost that the run took from its earlier rounds still holds.
                    let cold = account.total_from_cold(&self.prices).and_then(|cold| cold.cost_usd);
                    review.cold_cost_usd = cold.or(review.cold_cost_usd);
                }
            }
            Entry::Judged { work, spend, .. } => self.retotal(Payer::judge(*work), spend),
            _ => {}
        }
    }

    fn reprice(&self, charge: &mut Charge) {
        match charge.receipt.take() {
            Some(Receipt { model, bill }) => *charge = self.prices.charge(model, bill),
            None => self.fill_in(&mut charge.spend),
        }
    }

    /// The payer's account, unless a cost in it was stated.
    fn metered(&self, payer: Payer) -> Option<&Account> {
        self.accounts.get(&payer).filter(|account| account.0.iter().all(|charge| charge.receipt.is_some()))
    }

    fn retotal(&self, payer: Payer, spend: &mut Spend) {
        match self.metered(payer).and_then(Account::total) {
            Some(total) => *spend = total,
            None => self.fill_in(spend),
        }
    }

    fn fill_in(&self, spend: &mut Spend) {
        if let (None, Some(tokens), Some(model)) = (spend.cost_usd, spend.tokens, &self.only_model) {
            *spend = self.prices.spend(model, tokens);
        }
    }
}
