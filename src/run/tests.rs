use std::fs;
use std::future::pending;
use std::sync::Arc;
use std::time::Duration;

use super::round_notes::ArmRound;
use super::trial::TrialNotes;
use super::*;
use crate::model::{Budget, Spend};
use crate::record::Payer;
use crate::record::{Header, Outcome, Purpose, RunState, StopReason};
use crate::suite::{Overrides, Suite};

/// The test harness has its own `main`, so the sandbox's helper is started from a constructor.
#[ctor::ctor]
fn serve_as_helper() {
    crate::init();
}

#[tokio::test]
async fn a_journal_with_no_suite_holds_its_budget_across_invocations() {
    let folder = tempfile::tempdir().unwrap();
    for (usd, spent) in [(2.0, 2.0), (2.0, 2.0), (3.0, 3.0)] {
        let budget = Budget { usd, unpriced_tokens: 1, is_users_cap: true };
        let journal =
            Journal::open(folder.path(), Header::new("calls", None), budget, Default::default(), Box::new(|_, _| ()))
                .unwrap();
        let spend_it_all = async {
            loop {
                journal.meter(Payer::worker(journal.begin()?), None, Duration::MAX).charge(Spend::declared(1.0).into());
            }
        };
        assert_eq!(journal.supervise(spend_it_all, pending()).await.stop, Some(StopReason::Budget));
        assert_eq!(RunState::read(folder.path()).unwrap().spent.usd, spent);
    }
}

#[tokio::test]
async fn only_a_budget_lets_work_under_way_finish_and_any_other_reason_replaces_it() {
    let signal = stop::StopSignal::default();
    signal.stop(StopReason::Budget);
    assert!(signal.check().is_err() && signal.cancellable(async { Ok(()) }).await.is_ok());
    let work = signal.cancellable(pending::<Result<(), _>>());
    signal.stop(StopReason::Interrupted);
    signal.stop(StopReason::Budget);
    assert!(work.await.is_err() && signal.reason() == Some(StopReason::Interrupted));
}

#[tokio::test]
async fn a_trial_runs_once_under_any_notes_with_no_rounds_around_it() {
    let folder = tempfile::tempdir().unwrap();
    let agent = "[agent]\ncommand = ['sh', '-c', 'cat $DREAMCHECK_NOTES/*']\n";
    let suite = format!("{agent}[arms.old]\n[tasks.t]\nprompt = 'x'\nchecks = [{{ answer = 'west' }}]");
    fs::write(folder.path().join("suite.toml"), suite).unwrap();
    let suite = Suite::load(folder.path(), &Overrides::default(), &[]).unwrap();
    let prepared = Prepared::new(suite, &Options::default(), Roles::All, Arc::new(|_| ())).await.unwrap();
    let runner = prepared.open(&folder.path().join("out"), Box::new(|_, _| ())).unwrap();

    let scenario = &runner.lab.suite.scenarios[0];
    let at = ArmRound { runner: &runner, scenario, arm: &scenario.arms[0], round: 1 };
    for text in ["Go west.", "Go east."] {
        let notes = TrialNotes {
            key: at.key(0),
            notes: Ok(at.arm.notes.edited([("n.md".into(), Some(text.into()))]).unwrap()),
        };
        trial::run_all(&runner, at.trials(Purpose::Ablation, None, &notes)).await.unwrap();
    }
    let trials = runner
        .journal
        .read(|state| Vec::from_iter(state.trials.values().map(|trial| (trial.attempt, trial.grades.outcome))));
    assert_eq!(trials, [(1, Outcome::Passed)]);
}
