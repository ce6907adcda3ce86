//! The terminal during a run: Ctrl-C, and what is shown on stderr.

use std::sync::{Arc, Mutex, mpsc};
use std::thread::{self, JoinHandle};

use anyhow::Result;
use indicatif::{MultiProgress, ProgressBar, ProgressStyle};
use tokio_util::sync::CancellationToken;

use super::output;
use super::status::{self, Interrupted};
use crate::model::{Notice, OnNotice};
use crate::run::{Options, Prepared, Roles};
use crate::suite::Suite;

/// Dropping it prints what is still to be said, and clears the bars.
pub struct Terminal {
    pub printer: Printer,
    pub interruption: CancellationToken,
    thread: Option<JoinHandle<()>>,
}

/// Lines are printed by a thread of their own, so that a slow reader of stderr holds up no trial.
#[derive(Clone)]
pub struct Printer {
    pub bars: MultiProgress,
    /// `None` ends the thread.
    lines: mpsc::Sender<Option<String>>,
}

impl Terminal {
    /// Prepares a run, unless Ctrl-C comes first.
    pub async fn prepare(suite: Suite, options: &Options, roles: Roles) -> Result<(Self, Prepared)> {
        let (interruption, (lines, inbox)) = (status::interruption()?, mpsc::channel());
        let printer = Printer { bars: MultiProgress::new(), lines };
        let bars = printer.bars.clone();
        let print = move |line: String| {
            if bars.is_hidden() { output::note(&line) } else { bars.suspend(|| output::note(&line)) }
        };
        let thread = thread::spawn(move || inbox.into_iter().map_while(|line| line).for_each(print));
        let terminal = Self { printer, interruption, thread: Some(thread) };
        let preparing = Prepared::new(suite, options, roles, terminal.printer.on_notice());
        let prepared = terminal.interruption.run_until_cancelled(preparing).await.ok_or(Interrupted)??;
        Ok((terminal, prepared))
    }
}

impl Drop for Terminal {
    fn drop(&mut self) {
        self.printer.lines.send(None).ok();
        self.thread.take().map(JoinHandle::join);
        self.printer.bars.clear().ok();
    }
}

impl Printer {
    pub fn say(&self, line: &str) {
        self.lines.send(Some(line.to_owned())).ok();
    }

    /// Prints a model's long waits, and draws a bar while it loads.
    fn on_notice(&self) -> OnNotice {
        let style =
            ProgressStyle::with_template("{msg} {wide_bar} {percent}%, {eta} left").expect("the template is valid");
        let (printer, loading) = (self.clone(), Mutex::new(None::<ProgressBar>));
        Arc::new(move |notice| match notice {
            Notice::Sentence(sentence) => printer.say(sentence),
            Notice::Loading { done, total, .. } if done >= total => *loading.lock().unwrap() = None,
            Notice::Loading { what, done, total } => {
                let new = || ProgressBar::new(total).with_style(style.clone()).with_message(what.to_owned());
                loading.lock().unwrap().get_or_insert_with(|| printer.bars.add(new())).set_position(done);
            }
        })
    }
}
