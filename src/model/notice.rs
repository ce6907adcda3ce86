//! What a model says while it keeps its caller waiting, so that a long wait does not look like a hang.

use std::sync::{Arc, Mutex};
use std::time::Duration;

use tokio::time::Instant;

const SHORTEST_ANNOUNCED: Duration = Duration::from_secs(5);

pub enum Notice<'a> {
    /// A long wait that the provider asked for, or prices that are old.
    Sentence(&'a str),
    /// A step of downloading or quantising the in-process model.
    Loading { what: &'a str, done: u64, total: u64 },
}

pub type OnNotice = Arc<dyn Fn(Notice<'_>) + Send + Sync>;

pub struct Waits {
    on_notice: OnNotice,
    /// When the last announced wait ends.
    announced_until: Mutex<Option<Instant>>,
}

impl Waits {
    pub fn new(on_notice: OnNotice) -> Self {
        Self { on_notice, announced_until: Mutex::default() }
    }

    /// Announces a long wait unless the last one covers most of it, because a provider refuses many requests at once.
    pub fn begin(&self, wait: Duration, cause: &str) {
        let (now, mut announced_until) = (Instant::now(), self.announced_until.lock().unwrap());
        if wait >= SHORTEST_ANNOUNCED && announced_until.is_none_or(|until| now + wait / 2 >= until) {
            *announced_until = Some(now + wait);
            (self.on_notice)(Notice::Sentence(&format!("Waiting {} s to try again: {cause}", wait.as_secs())));
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_long_wait_is_told_once_and_a_much_longer_one_again() {
        let (sender, told) = std::sync::mpsc::channel();
        let waits = Waits::new(Arc::new(move |notice| {
            if let Notice::Sentence(sentence) = notice {
                sender.send(sentence.to_owned()).unwrap();
            }
        }));
        for seconds in [4, 120, 120, 125, 30, 300] {
            waits.begin(Duration::from_secs(seconds), "busy");
        }
        let told: Vec<_> = told.try_iter().collect();
        assert_eq!(told, ["Waiting 120 s to try again: busy", "Waiting 300 s to try again: busy"]);
    }
}
