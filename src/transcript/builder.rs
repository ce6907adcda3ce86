//! What every reader writes into: it pairs calls with results, and keeps track of dates, branches and skipped rows.

use std::collections::{BTreeSet, HashMap};
use std::mem;
use std::ops::Range;

use jiff::Timestamp;
use jiff::civil::Date;
use jiff::tz::TimeZone;
use serde_json::Value;

use super::formats::exit_status;
use super::{Aside, Event, Parsed, ToolUse, Usage};

/// What a result can know of its call.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
enum CallId {
    Id(Option<String>),
    Name(String),
    Any,
}

/// A tool's result as a format gives it.
#[derive(Default)]
pub struct CallResult<'a> {
    pub id: Option<&'a str>,
    pub name: Option<&'a str>,
    pub output: String,
    /// Absent where the format has no flag; the output may then tell.
    pub failed: Option<bool>,
}

#[derive(Default)]
pub struct Builder {
    pub parsed: Parsed,
    /// Whether the events that follow are a subagent's.
    pub in_subagent: bool,
    /// Whether the "user" of the whole session is another agent.
    pub delegated: bool,
    /// Calls by their place among the events. One that was answered under another key is dropped when it is met.
    waiting: BTreeSet<(CallId, usize)>,
    /// The latest calls that were made together.
    batch: Range<usize>,
    answered: usize,
    batch_is_open: bool,
    /// The id and place of the latest prompt under each parent row.
    prompts: HashMap<String, (String, usize)>,
    rewound: Vec<Range<usize>>,
    today: Option<Date>,
    announced: Option<Date>,
}

impl Builder {
    pub fn events(&self) -> &[Event] {
        &self.parsed.transcript.events
    }

    /// Rises whenever the conversation gains something.
    pub fn progress(&self) -> usize {
        self.events().len() + self.answered
    }

    pub fn set_id(&mut self, id: Option<&str>) {
        if self.parsed.id.is_none() {
            self.parsed.id = id.map(str::to_owned);
        }
    }

    pub fn set_model(&mut self, model: Option<&str>) {
        if let Some(model) = model.filter(|_| !self.in_subagent || self.parsed.transcript.model.is_none()) {
            self.parsed.transcript.model = Some(model.to_owned());
        }
    }

    pub fn set_time(&mut self, time: Option<Timestamp>) {
        let Some(time) = time else { return };
        self.parsed.started.get_or_insert(time);
        let today = TimeZone::UTC.to_datetime(time).date();
        self.today = Some(today);
        self.announced.get_or_insert(today);
    }

    pub fn add_usage(&mut self, usage: Option<Usage>) {
        if let Some(usage) = usage {
            *self.parsed.transcript.usage.get_or_insert_default() += usage;
        }
    }

    pub fn context(&mut self, text: &str) {
        self.say(Event::Context, text);
    }

    pub fn user(&mut self, text: &str) {
        if text.trim().is_empty() {
            return;
        }
        // A resumed session spans days, and "tomorrow" depends on which.
        if let Some(today) = self.today.filter(|&today| Some(today) > self.announced) {
            self.announced = Some(today);
            self.context(&format!("The date is now {} (UTC).", today.strftime("%A %Y-%m-%d")));
        }
        let in_subagent = self.in_subagent;
        self.in_subagent |= self.delegated;
        self.say(Event::User, text);
        self.in_subagent = in_subagent;
    }

    pub fn assistant(&mut self, text: &str) {
        self.say(Event::Assistant, text);
    }

    fn say(&mut self, speaker: fn(String) -> Event, text: &str) {
        if !text.trim().is_empty() {
            self.end_batch();
            self.push(speaker(text.to_owned()));
        }
    }

    pub fn push(&mut self, event: Event) {
        let event = if self.in_subagent { Event::Aside(Aside::Subagent, Box::new(event)) } else { event };
        self.parsed.transcript.events.push(event);
    }

    /// Says that the calls that follow were not made together with those before.
    pub fn end_batch(&mut self) {
        self.batch_is_open = false;
    }

    pub fn call(&mut self, id: Option<&str>, name: &str, input: Value) {
        let place = self.events().len();
        if !mem::replace(&mut self.batch_is_open, true) {
            self.batch.start = place;
        }
        self.batch.end = place + 1;
        let keys = [CallId::Id(id.map(str::to_owned)), CallId::Name(name.to_owned()), CallId::Any];
        self.waiting.extend(keys.map(|key| (key, place)));
        self.push(Event::Tool(ToolUse { name: name.to_owned(), input, output: None, failed: false }));
    }

    /// Gives a result to its call. One that has no call stands alone, with a null input.
    pub fn result(&mut self, outcome: CallResult<'_>) {
        let place = match (outcome.id, outcome.name) {
            (Some(id), _) => self.take(&CallId::Id(Some(id.to_owned()))).or_else(|| self.take(&CallId::Id(None))),
            (None, Some(name)) => self.take(&CallId::Name(name.to_owned())),
            (None, None) => self.take(&CallId::Any),
        };
        self.end_batch();
        match place {
            Some(place) => self.answer(place, outcome),
            None => self.finished_call(Value::Null, outcome),
        }
    }

    /// A call that the format records together with its result.
    pub fn finished_call(&mut self, input: Value, outcome: CallResult<'_>) {
        let name = outcome.name.unwrap_or("unknown").to_owned();
        self.push(Event::Tool(ToolUse { name, input, output: None, failed: false }));
        self.answer(self.events().len() - 1, outcome);
    }

    fn answer(&mut self, place: usize, outcome: CallResult<'_>) {
        self.answered += 1;
        let Some(tool) = self.parsed.transcript.events[place].tool_use_mut() else { return };
        let (output, failed) = match outcome.failed {
            Some(failed) => (outcome.output, failed),
            None if tool.is_shell() || tool.name == "apply_patch" => exit_status::unwrap(outcome.output),
            None => (outcome.output, false),
        };
        tool.output = Some(output);
        tool.failed |= failed;
    }

    /// Ids can repeat or be absent, so the latest batch is served first, in order, and then the newest older call.
    fn take(&mut self, key: &CallId) -> Option<usize> {
        let at = |place| (key.clone(), place);
        let oldest = if *key == CallId::Any { self.batch.start } else { 0 };
        loop {
            let in_batch = self.waiting.range(at(self.batch.start)..at(self.batch.end)).next();
            let entry = in_batch.or_else(|| self.waiting.range(at(oldest)..at(self.batch.start)).next_back())?.clone();
            self.waiting.remove(&entry);
            if self.events()[entry.1].tool_use().is_some_and(|tool| tool.output.is_none()) {
                return Some(entry.1);
            }
        }
    }

    /// The latest call that was made apart from its result.
    pub fn last_call(&mut self) -> Option<&mut ToolUse> {
        self.parsed.transcript.events.get_mut(self.batch.clone())?.last_mut()?.tool_use_mut()
    }

    /// Whether the events from `start` on hold the person's words.
    pub fn has_prompt_since(&self, start: usize) -> bool {
        self.events()[start..].iter().any(|event| matches!(event, Event::User(_)))
    }

    /// Places the row whose events begin at `start` in its tree: a second prompt under one parent takes back the first.
    pub fn branch(&mut self, start: usize, id: Option<&str>, parent: Option<&str>) {
        let (Some(id), Some(parent), true) = (id, parent, self.has_prompt_since(start)) else { return };
        if let Some((sibling, first)) = self.prompts.insert(parent.to_owned(), (id.to_owned(), start))
            && sibling != id
        {
            self.rewind(first..start);
        }
    }

    /// Drops the text from `start` on, which repeats what is recorded already.
    pub fn unsay(&mut self, start: usize) {
        let events = &mut self.parsed.transcript.events;
        let repeated = events.split_off(start);
        // Calls keep their places, which their results still need.
        if repeated.iter().any(|event| event.tool_use().is_some()) {
            events.extend(repeated);
        }
    }

    /// In a subagent's own file its thread is the conversation, though its "user" is still another agent.
    pub fn promote_subagent(&mut self) {
        let promote = |event| match event {
            Event::Aside(Aside::Subagent, inner) if !matches!(*inner, Event::User(_)) => *inner,
            other => other,
        };
        let events = &mut self.parsed.transcript.events;
        *events = mem::take(events).into_iter().map(promote).collect();
    }

    pub fn rewind(&mut self, events: Range<usize>) {
        self.rewound.push(events);
    }

    pub fn finish(mut self) -> Parsed {
        self.rewound.sort_by_key(|range| range.start);
        let mut done = 0;
        for range in self.rewound {
            for event in self.parsed.transcript.events.iter_mut().take(range.end).skip(range.start.max(done)) {
                let taken = mem::replace(event, Event::Context(String::new()));
                *event = Event::Aside(Aside::Rewound, Box::new(taken));
            }
            done = done.max(range.end);
        }
        self.parsed
    }
}
