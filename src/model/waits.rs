//! Says when a provider keeps requests waiting, so that a long wait does not look like a hang.

use std::sync::Mutex;
use std::time::Duration;

use tokio::time::Instant;

const SHORTEST_TOLD: Duration = Duration::from_secs(5);

type Listener = Box<dyn Fn(&str) + Send>;

#[derive(Default)]
pub struct Waits(Mutex<State>);

#[derive(Default)]
struct State {
    listener: Option<Listener>,
    /// When the last wait that was told of ends.
    told_until: Option<Instant>,
}

impl Waits {
    pub fn listen(&self, listener: impl Fn(&str) + Send + 'static) {
        self.0.lock().unwrap().listener = Some(Box::new(listener));
    }

    /// Requests are refused together, so a wait that lies mostly within the last one is no news.
    pub fn begin(&self, wait: Duration, cause: &str) {
        let (now, mut state) = (Instant::now(), self.0.lock().unwrap());
        if wait < SHORTEST_TOLD || state.told_until.is_some_and(|until| now + wait / 2 < until) {
            return;
        }
        state.told_until = Some(now + wait);
        if let Some(listener) = &state.listener {
            listener(&format!("Waiting {} s to try again: {cause}", wait.as_secs()));
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_long_wait_is_told_once_and_a_much_longer_one_again() {
        let (waits, (sender, told)) = (Waits::default(), std::sync::mpsc::channel());
        waits.listen(move |notice| sender.send(notice.to_owned()).unwrap());
        for seconds in [4, 120, 120, 125, 30, 300] {
            waits.begin(Duration::from_secs(seconds), "busy");
        }
        let told: Vec<_> = told.try_iter().collect();
        assert_eq!(told, ["Waiting 120 s to try again: busy", "Waiting 300 s to try again: busy"]);
    }
}
