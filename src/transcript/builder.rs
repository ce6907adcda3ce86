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

/// The ways in which a result can refer to its call. A waiting call is filed under all three.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
enum CallKey {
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
    /// Calls with no result yet, by key and event index. An entry answered under another key is dropped when it is met.
    waiting: BTreeSet<(CallKey, usize)>,
    /// The latest calls that were made together.
    batch: Range<usize>,
    answered: usize,
    batch_is_open: bool,
    /// The id and event index of the latest prompt under each parent row.
    prompts: HashMap<String, (String, usize)>,
    rewound: Vec<Range<usize>>,
    today: Option<Date>,
    announced: Option<Date>,
}

impl Builder {
    pub fn events(&self) -> &[Event] {
        &self.parsed.transcript.events
    }

    /// The number of events and results so far. A row that leaves it unchanged is bookkeeping.
    pub fn progress(&self) -> usize {
        self.events().len() + self.answered
    }

    pub fn set_id(&mut self, id: Option<&str>) {
        if self.parsed.id.is_none() {
            self.parsed.id = id.map(str::to_owned);
        }
    }

    pub fn set_model(&mut self, model: Option<&str>) {
        if model.is_some() && (!self.in_subagent || self.parsed.transcript.model.is_none()) {
            self.parsed.transcript.model = model.map(str::to_owned);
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
        // Each new day is announced, because a session can span days and "tomorrow" depends on the date.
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
        let keys = [CallKey::Id(id.map(str::to_owned)), CallKey::Name(name.to_owned()), CallKey::Any];
        self.waiting.extend(keys.map(|key| (key, place)));
        self.push(Event::Tool(ToolUse { name: name.to_owned(), input, output: None, failed: false }));
    }

    /// Gives a result to its call. One that has no call stands alone, with a null input.
    pub fn result(&mut self, result: CallResult<'_>) {
        let place = match (result.id, result.name) {
            (Some(id), _) => self.take(&CallKey::Id(Some(id.to_owned()))).or_else(|| self.take(&CallKey::Id(None))),
            (None, Some(name)) => self.take(&CallKey::Name(name.to_owned())),
            (None, None) => self.take(&CallKey::Any),
        };
        self.end_batch();
        match place {
            Some(place) => self.answer(place, result),
            None => self.finished_call(Value::Null, result),
        }
    }

    /// A call that the format records together with its result.
    pub fn finished_call(&mut self, input: Value, result: CallResult<'_>) {
        let name = result.name.unwrap_or("unknown").to_owned();
        self.push(Event::Tool(ToolUse { name, input, output: None, failed: false }));
        self.answer(self.events().len() - 1, result);
    }

    fn answer(&mut self, place: usize, result: CallResult<'_>) {
        self.answered += 1;
        let Some(tool) = self.parsed.transcript.events[place].tool_use_mut() else { return };
        let (output, failed) = match result.failed {
            Some(failed) => (result.output, failed),
            None if tool.is_shell() || tool.name == "apply_patch" => exit_status::unwrap(result.output),
            None => (result.output, false),
        };
        tool.output = Some(output);
        tool.failed |= failed;
    }

    /// Finds the call that a result answers. Ids can repeat or be absent, so the latest batch's first match is
    /// preferred, and then the newest older one.
    fn take(&mut self, key: &CallKey) -> Option<usize> {
        let at = |place| (key.clone(), place);
        let oldest = if *key == CallKey::Any { self.batch.start } else { 0 };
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

    /// Records the parent of the row whose events begin at `start`. A second prompt under one parent rewinds the first.
    pub fn branch(&mut self, start: usize, id: Option<&str>, parent: Option<&str>) {
        if let (Some(id), Some(parent)) = (id, parent)
            && self.has_prompt_since(start)
            && let Some((sibling, first)) = self.prompts.insert(parent.to_owned(), (id.to_owned(), start))
            && sibling != id
        {
            self.rewind(first..start);
        }
    }

    /// Drops the events from `start` on, which repeat what is recorded already.
    pub fn drop_repeated(&mut self, start: usize) {
        // Nothing is dropped if a call is among them, since its result will look for it by index.
        if self.events()[start..].iter().all(|event| event.tool_use().is_none()) {
            self.parsed.transcript.events.truncate(start);
        }
    }

    /// Makes a subagent's thread the main conversation, for its own file. Its prompts stay asides: an agent wrote them.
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
