//! What a run would cost and could detect, from the sizes of its prompts, notes and sessions.

use std::iter::repeat_n;

use indexmap::IndexSet;
use serde::Serialize;

use crate::agent::{Kind, Preload};
use crate::model::{ModelSpec, Provider, Spend};
use crate::predicate::Predicate;
use crate::review::Method;
use crate::run::Plan;
use crate::stats::{Design, detectable_effect};
use crate::suite::{Arm, Night, Review, Scenario, Suite, Task};
use crate::transcript::Usage;

const BYTES_PER_TOKEN: usize = 4;
/// Replies to one user turn, or of one wiki editor.
const REPLIES: usize = 4;
/// In tokens: one reply, and one tool's output.
const REPLY: usize = 150;
const TOOL_OUTPUT: usize = 350;
/// In tokens: the instructions and tools that each program sends with every request.
const BUILT_IN_OVERHEAD: usize = 500;
const CLI_OVERHEAD: usize = 15_000;
const REVIEW_OVERHEAD: usize = 900;
/// A trial's transcript in tokens, as a judge or a reviewer of practice reads it.
const TRANSCRIPT: usize = REPLIES * (REPLY + TOOL_OUTPUT);
/// A longer session is reviewed in parts, each beside the notes.
const PART: usize = 32_000;

#[derive(Serialize)]
pub struct Estimate {
    /// The soonest that a verdict could stop the run.
    pub first_verdict: Stretch,
    pub whole_run: Stretch,
    /// Whether the budget would stop the whole run. `None`: its cost is unknown.
    pub over_budget: Option<bool>,
    pub assumptions: IndexSet<String>,
    pub margin: f64,
    /// The smallest gain in pass rate that four runs in five would show. `None`: not even 0% to 100%.
    pub detectable_effect: Option<f64>,
}

#[derive(PartialEq, Serialize)]
pub struct Stretch {
    pub rounds: u32,
    /// Scored trials.
    pub trials: u64,
    #[serde(flatten)]
    pub spend: Spend,
}

impl Estimate {
    pub fn of(suite: &Suite, plan: &Plan) -> Self {
        let mut estimator = Estimator { suite, assumptions: IndexSet::new() };
        let (mut once, mut each_round) = (Spend::NOTHING, Spend::NOTHING);
        for scenario in &suite.scenarios {
            for arm in &scenario.arms {
                each_round += estimator.trials(scenario, arm);
                if let Some(review) = &arm.review {
                    *if review.once { &mut once } else { &mut each_round } += estimator.review(scenario, arm, review);
                }
            }
        }
        let task_counts = || suite.scenarios.iter().map(|scenario| scenario.scored_tasks().count() as u32);
        let design = Design {
            tasks: task_counts().sum(),
            repeats: suite.repeats(),
            scenarios: task_counts().filter(|&tasks| tasks > 0).count() as u32,
            redrawn: plan.redrawn,
        };
        let arms = suite.scenarios[0].arms.len() as u32;
        let stretch = |rounds: u32| Stretch {
            rounds,
            trials: [rounds, arms, design.tasks, design.repeats].map(u64::from).iter().product(),
            spend: once + times(each_round, rounds as usize),
        };
        let whole_run = stretch(plan.schedule.limit());
        Self {
            first_verdict: stretch(plan.schedule.looks()[0]),
            over_budget: plan.budget.is_exceeded_by(whole_run.spend),
            whole_run,
            assumptions: estimator.assumptions,
            margin: suite.compare.margin,
            detectable_effect: suite.compare.against.as_ref().and_then(|_| detectable_effect(design, &plan.schedule)),
        }
    }
}

struct Estimator<'a> {
    suite: &'a Suite,
    assumptions: IndexSet<String>,
}

impl Estimator<'_> {
    /// One round of an arm's scored tasks.
    fn trials(&mut self, scenario: &Scenario, arm: &Arm) -> Spend {
        let nights =
            arm.review.as_ref().filter(|review| review.tasks_each_night).map_or(1, |review| review.nights.len());
        let notes_of = arm.placebo.map_or(arm, |model| &scenario.arms[model]);
        let each = scenario.scored_tasks().map(|task| self.trial(notes_of, task) + self.judging(task)).sum();
        times(each, nights * self.suite.repeats() as usize)
    }

    fn trial(&mut self, arm: &Arm, task: &Task) -> Spend {
        let agent = &self.suite.agent;
        let overhead = match agent.kind {
            Kind::BuiltIn => BUILT_IN_OVERHEAD,
            Kind::Command(_) => return self.unknown("only a run can show what the agent's command spends"),
            Kind::Cli(_) => CLI_OVERHEAD,
        };
        let prompt = task.prompts.join("\n");
        let delivery = arm.notes.delivery(&prompt);
        let preloaded: usize = match agent.preload {
            Preload::Index => delivery.opening().map(|(_, text)| text.len()).sum(),
            Preload::All => delivery.files.values().map(|text| text.len()).sum(),
            Preload::Files => 0,
        };
        let placed: usize = delivery.placed.values().map(|text| text.len()).sum();
        let replies = REPLIES.min(agent.max_turns as usize);
        self.assumptions.insert(format!(
            "a prompt takes {replies} replies of {REPLY} tokens, with {overhead} tokens of the agent's own \
             instructions and {TOOL_OUTPUT} from each tool call"
        ));
        let opening = overhead + tokens(arm.system.len() + preloaded + placed + prompt.len());
        self.conversation(self.suite.model.as_ref(), opening, replies * task.prompts.len())
    }

    fn judging(&mut self, task: &Task) -> Spend {
        let leaves = task.predicates().flat_map(Predicate::leaves);
        let questions = leaves.filter(|leaf| matches!(leaf, Predicate::Judge { .. }));
        questions.map(|_| self.conversation(self.suite.judge.as_ref(), TRANSCRIPT, 1)).sum()
    }

    fn review(&mut self, scenario: &Scenario, arm: &Arm, review: &Review) -> Spend {
        let mut spend = Spend::NOTHING;
        for night in &review.nights {
            let sessions: Vec<_> = match night {
                Night::Sessions(sessions) => sessions.iter().map(|session| tokens(session.text.len())).collect(),
                Night::Practice => {
                    let practice = || scenario.tasks.iter().filter(|task| task.practice);
                    spend += practice().map(|task| self.trial(arm, task)).sum();
                    practice().map(|_| TRANSCRIPT).collect()
                }
            };
            spend += self.night(review, tokens(arm.notes.size()), &sessions);
        }
        spend
    }

    /// `notes` and `sessions` are sizes in tokens.
    fn night(&mut self, review: &Review, notes: usize, sessions: &[usize]) -> Spend {
        let (replies, organizer, assumption) = match (&review.method, review.cost_usd) {
            (Method::Command(_), Some(cost)) => return Spend::declared(cost),
            (Method::Command(_), None) => return self.unknown("a review command has no `cost_usd`"),
            (Method::Propose { .. }, _) => (1, None, "a review reads each session once, beside the notes".into()),
            (Method::Wiki { .. }, _) => (REPLIES, Some(0), format!("each wiki editor takes {REPLIES} replies")),
        };
        self.assumptions.insert(assumption);
        let parts = sessions.iter().flat_map(|&size| (0..size).step_by(PART).map(move |start| PART.min(size - start)));
        let read = |part| self.conversation(review.model.as_ref(), REVIEW_OVERHEAD + notes + part, replies);
        parts.chain(organizer).map(read).sum()
    }

    /// Each request sends the `opening` tokens again, with all that has been said since.
    fn conversation(&mut self, model: Option<&ModelSpec>, opening: usize, replies: usize) -> Spend {
        let Some(ModelSpec { name, .. }) = model else { return self.unknown("the agent signs in by itself") };
        let request = |earlier: usize| {
            let input = (opening + earlier * (REPLY + TOOL_OUTPUT)) as u64;
            self.suite.prices.spend(name, Usage { input, output: REPLY as u64, ..Usage::default() })
        };
        let spend: Spend = (0..replies).map(request).sum();
        self.assumptions.insert(match spend.cost_usd {
            Some(_) => format!("a token is {BYTES_PER_TOKEN} bytes and nothing is cached"),
            None if name.provider() == Provider::Local => format!("a token is {BYTES_PER_TOKEN} bytes"),
            None => format!("a token is {BYTES_PER_TOKEN} bytes, and [prices] has no price for {name}"),
        });
        spend
    }

    fn unknown(&mut self, why: &str) -> Spend {
        self.assumptions.insert(why.into());
        Spend::UNKNOWN
    }
}

fn tokens(bytes: usize) -> usize {
    bytes.div_ceil(BYTES_PER_TOKEN)
}

fn times(spend: Spend, number: usize) -> Spend {
    repeat_n(spend, number).sum()
}
