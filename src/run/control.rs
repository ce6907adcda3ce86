//! A task done without the agent: by its solution or, with none, not at all. It shows what is not the agent's doing.

use std::collections::{BTreeSet, HashMap};
use std::sync::{Arc, Mutex};

use dreamcheck_sandbox::{CellFiles, Output};
use tokio::sync::OnceCell;

use super::{Lab, TrialCell};
use crate::halt::Halt;
use crate::notes::Notes;
use crate::predicate::Predicate;
use crate::suite::Task;

pub struct Control {
    /// The files that the solution changes. Absent if the task has none that works.
    pub solution_changes: Option<BTreeSet<String>>,
    /// What each of the task's scripts comes to.
    pub outputs: HashMap<String, Output>,
}

/// Each task's control, by the task's address. One is made only when a trial first raises the question.
#[derive(Default)]
pub struct Controls(Mutex<HashMap<usize, Arc<OnceCell<Arc<Control>>>>>);

impl Controls {
    pub async fn of(&self, lab: &Lab, task: &Arc<Task>) -> Result<Arc<Control>, Halt> {
        let once = Arc::clone(self.0.lock().unwrap().entry(Arc::as_ptr(task).addr()).or_default());
        let make = async || {
            let cell = TrialCell::open(lab, task, Notes::default(), Arc::default()).await?;
            let control = carry_out(&cell, task).await;
            cell.close().await.ok();
            control.map(Arc::new)
        };
        once.get_or_try_init(|| Box::pin(make())).await.cloned()
    }
}

async fn carry_out(cell: &TrialCell<'_>, task: &Task) -> Result<Control, Halt> {
    let mut control = Control { solution_changes: None, outputs: HashMap::new() };
    if let Some(solution) = &task.solution
        && cell.run_solution(solution).await?.exit.success()
    {
        cell.cell.stop_processes().await?;
        let changes = cell.cell.with_files(CellFiles::changes).await.files;
        control.solution_changes = Some(changes.into_iter().map(|change| change.path).collect());
    }
    for script in task.predicates().flat_map(Predicate::scripts) {
        control.outputs.insert(script.to_owned(), cell.run_script(script).await?);
    }
    Ok(control)
}
