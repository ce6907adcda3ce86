//! What a run would cost and could detect, from the sizes of its prompts, notes and sessions.

use std::iter::repeat_n;

use indexmap::IndexSet;
use serde::Serialize;

use crate::agent::AgentKind;
use crate::model::{BYTES_PER_TOKEN, ModelSpec, Provider, Spend};
use crate::predicate::Predicate;
use crate::review::Method;
use crate::run::Plan;
use crate::stats::{Design, detectable_effect};
use crate::suite::{Arm, Night, Review, Scenario, Suite, Task};
use crate::transcript::Usage;

/// These figures are a guess, because no hosted model has been measured.
const HOSTED: Habits = Habits { overhead: 500, replies: 4, reply: 150, tool_output: 350 };
const CLI: Habits = Habits { overhead: 15_000, ..HOSTED };
/// These three are rounded from runs of SmolLM2-1.7B on the shipped suites.
const LOCAL: Habits = Habits { overhead: 250, replies: 2, reply: 20, tool_output: 50 };
const PROPOSE: Habits = Habits { overhead: 1400, replies: 1, ..HOSTED };
const WIKI: Habits = Habits { overhead: 600, ..HOSTED };
/// A judge reads a transcript, which is counted apart, and replies once.
const JUDGE: Habits = Habits { overhead: 0, replies: 1, ..HOSTED };
/// A session of more tokens than this is reviewed in parts, each beside the notes.
const PART: usize = 32_000;

/// How one kind of conversation tends to go. Sizes are in tokens.
#[derive(Clone, Copy)]
struct Habits {
    /// The instructions and tools that go with every request.
    overhead: usize,
    /// How many replies one user turn takes.
    replies: usize,
    reply: usize,
    tool_output: usize,
}

impl Habits {
    /// The size of what has been said after so many replies.
    fn said(self, replies: usize) -> usize {
        replies * (self.reply + self.tool_output)
    }
}

#[derive(Serialize)]
pub struct Forecast {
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

impl Forecast {
    pub fn of(suite: &Suite, plan: &Plan) -> Self {
        let mut forecaster = Forecaster { suite, assumptions: IndexSet::new() };
        let (mut once, mut each_round) = (Spend::NOTHING, Spend::NOTHING);
        for scenario in &suite.scenarios {
            for arm in &scenario.arms {
                each_round += forecaster.trials(scenario, arm);
                if let Some(review) = &arm.review {
                    let total = if review.once { &mut once } else { &mut each_round };
                    *total += forecaster.review(scenario, arm, review);
                }
            }
        }
        if suite.fact_judge.spec().is_ok()
            && suite.scenarios.iter().flat_map(|scenario| scenario.facts.values()).any(|fact| fact.planted().is_none())
        {
            forecaster.assumptions.insert("no model is asked about a fact".into());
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
            assumptions: forecaster.assumptions,
            margin: suite.compare.margin,
            detectable_effect: suite.compare.against.as_ref().and_then(|_| detectable_effect(design, &plan.schedule)),
        }
    }
}

struct Forecaster<'a> {
    suite: &'a Suite,
    assumptions: IndexSet<String>,
}

impl Forecaster<'_> {
    /// One round of an arm's scored tasks.
    fn trials(&mut self, scenario: &Scenario, arm: &Arm) -> Spend {
        let nights =
            arm.review.as_ref().filter(|review| review.tasks_each_night).map_or(1, |review| review.nights.len());
        let notes_of = arm.placebo.map_or(arm, |model| &scenario.arms[model]);
        let each = scenario.scored_tasks().map(|task| self.trial(notes_of, task) + self.judging(task)).sum();
        times(each, nights * self.suite.repeats() as usize)
    }

    fn agent_habits(&self) -> Habits {
        let Suite { agent, model, .. } = self.suite;
        let habits = match agent.kind {
            AgentKind::Cli(_) => CLI,
            _ if model.as_ref().is_some_and(ModelSpec::is_in_process) => LOCAL,
            _ => HOSTED,
        };
        Habits { replies: habits.replies.min(agent.max_turns as usize), ..habits }
    }

    /// The size of a trial's transcript, as a judge or a reviewer of practice reads it.
    fn transcript(&self, task: &Task) -> usize {
        let habits = self.agent_habits();
        habits.said(habits.replies * task.prompts.len())
    }

    fn trial(&mut self, arm: &Arm, task: &Task) -> Spend {
        let agent = &self.suite.agent;
        if matches!(agent.kind, AgentKind::Command(_)) {
            return self.unknown("only a run can show what the agent's command spends");
        }
        let habits @ Habits { overhead, replies, reply, tool_output } = self.agent_habits();
        self.assumptions.insert(format!(
            "a prompt takes {replies} replies of {reply} tokens, with {overhead} tokens of the agent's own \
             instructions and {tool_output} from each tool call"
        ));
        let prompt = task.prompts.join("\n");
        let notes = agent.delivery.size_of(&arm.notes.delivery(&prompt));
        let habits = Habits { replies: replies * task.prompts.len(), ..habits };
        self.conversation(self.suite.model.as_ref(), habits, tokens(arm.system.len() + notes + prompt.len()))
    }

    fn judging(&mut self, task: &Task) -> Spend {
        let leaves = task.predicates().flat_map(Predicate::leaves);
        let questions = leaves.filter(|leaf| matches!(leaf, Predicate::Judge { .. }));
        questions.map(|_| self.conversation(self.suite.judge.as_ref(), JUDGE, self.transcript(task))).sum()
    }

    fn review(&mut self, scenario: &Scenario, arm: &Arm, review: &Review) -> Spend {
        let mut spend = Spend::NOTHING;
        for night in &review.nights {
            let sessions: Vec<_> = match night {
                Night::Sessions(sessions) => sessions.iter().map(|session| tokens(session.text.len())).collect(),
                Night::Practice => {
                    let practice = || scenario.tasks.iter().filter(|task| task.practice);
                    spend += practice().map(|task| self.trial(arm, task)).sum();
                    practice().map(|task| self.transcript(task)).collect()
                }
            };
            spend += self.night(review, tokens(arm.notes.size()), &sessions);
        }
        spend
    }

    /// `notes` and `sessions` are sizes in tokens.
    fn night(&mut self, review: &Review, notes: usize, sessions: &[usize]) -> Spend {
        let (habits, organizer, assumption) = match (&review.method, review.cost_usd) {
            (Method::Command(_), Some(cost)) => return Spend::declared(cost),
            (Method::Command(_), None) => return self.unknown("a review command has no `cost_usd`"),
            (Method::Propose { .. }, _) => (PROPOSE, None, "a review reads each session once, beside the notes".into()),
            (Method::Wiki { .. }, _) => (WIKI, Some(0), format!("each wiki editor takes {} replies", WIKI.replies)),
        };
        self.assumptions.insert(assumption);
        let parts = sessions.iter().flat_map(|&size| (0..size).step_by(PART).map(move |start| PART.min(size - start)));
        let read = |part| self.conversation(review.model.as_ref(), habits, notes + part);
        parts.chain(organizer).map(read).sum()
    }

    /// Each request sends the `opening` tokens again, with all that has been said since.
    fn conversation(&mut self, model: Option<&ModelSpec>, habits: Habits, opening: usize) -> Spend {
        let Some(ModelSpec { name, .. }) = model else { return self.unknown("the agent signs in by itself") };
        let request = |earlier: usize| {
            let input = (habits.overhead + opening + habits.said(earlier)) as u64;
            self.suite.prices.spend(name, Usage { input, output: habits.reply as u64, ..Usage::default() })
        };
        let spend: Spend = (0..habits.replies).map(request).sum();
        self.assumptions.insert(match spend.cost_usd {
            Some(_) => format!("a token is {BYTES_PER_TOKEN} bytes and nothing is cached"),
            None if name.provider() == Provider::Local => format!("a token is {BYTES_PER_TOKEN} bytes"),
            None => format!("a token is {BYTES_PER_TOKEN} bytes, and [prices] has no price for {name}"),
        });
        if let Some(date) = self.suite.prices.listed_on(name) {
            self.assumptions.insert(format!("the list prices of {date} still hold"));
        }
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
