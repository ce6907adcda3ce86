//! The thread that owns the network. Each step reads the next tokens of every request in one pass, and no request
//! computes a prefix that another has computed or is about to.

use std::collections::VecDeque;
use std::sync::mpsc;
use std::thread;
use std::time::{Duration, Instant};

use anyhow::{Context, anyhow};
use half::f16;
use tokio::sync::oneshot;

use super::memory::{Memory, PAGE_TOKENS, Shelf, common_prefix};
use super::network::{Network, Piece};
use super::writer::Writer;
use crate::model::Finish;

/// Enough tokens that a step is bound by arithmetic and not by reading the weights.
const STEP_TOKENS: usize = 96;
const MAX_ACTIVE: usize = 32;
/// The bounds on remembered tokens. One request may always use the whole context.
const MEMORY_BYTES: usize = 3 << 30;
const MEMORY_TOKENS: usize = 32_768;
/// Fewer shared tokens than this are not worth sitting out a step for.
const WORTH_WAITING: usize = 16;

pub struct Written {
    pub tokens: Vec<u32>,
    pub finish: Finish,
    /// The request's share of the computing.
    pub work: Duration,
    /// What reading the part of its prompt that was already known would have taken.
    pub spared: Duration,
}

/// The thread ends when this is dropped.
pub struct Engine(mpsc::Sender<Request>);

impl Engine {
    pub fn start(network: Network) -> anyhow::Result<Self> {
        let (sender, inbox) = mpsc::channel();
        let page_limit = (MEMORY_BYTES / (network.page_size() * size_of::<f16>())).min(MEMORY_TOKENS / PAGE_TOKENS);
        let batch = Batch {
            network,
            page_limit,
            waiting: VecDeque::new(),
            active: Vec::new(),
            shelf: Shelf::default(),
            pace: Pace::default(),
        };
        thread::Builder::new().name("local-model".to_owned()).spawn(move || batch.serve(&inbox))?;
        Ok(Self(sender))
    }

    pub async fn complete(&self, prompt: Vec<u32>, mut writer: Writer) -> anyhow::Result<Written> {
        let (answer, answered) = oneshot::channel();
        let (prompt_length, mut tokens) = (prompt.len(), prompt);
        tokens.extend(writer.forced()?);
        let request = Request {
            tokens,
            prompt_length,
            writer,
            answer,
            memory: Memory::default(),
            work: Duration::ZERO,
            reused: 0,
        };
        self.0.send(request).ok().context("its thread has stopped")?;
        answered.await.context("its thread has stopped")?
    }
}

struct Request {
    /// The prompt and the reply so far. `memory` covers a prefix of them.
    tokens: Vec<u32>,
    prompt_length: usize,
    memory: Memory,
    writer: Writer,
    work: Duration,
    /// Prompt tokens that it took from other requests.
    reused: usize,
    answer: oneshot::Sender<anyhow::Result<Written>>,
}

impl Request {
    fn unread(&self) -> usize {
        self.tokens.len() - self.memory.len()
    }

    /// The last token is always read afresh, since that is what yields the scores of the next.
    fn reusable(&self) -> &[u32] {
        &self.tokens[..self.tokens.len() - 1]
    }

    fn is_about_to_read_for(&self, other: &Self) -> bool {
        common_prefix(&self.tokens, other.reusable()) >= other.memory.len() + WORTH_WAITING
    }

    fn pages_at_most(&self) -> usize {
        (self.prompt_length + self.writer.room()).div_ceil(PAGE_TOKENS)
    }
}

struct Batch {
    network: Network,
    page_limit: usize,
    waiting: VecDeque<Request>,
    /// Oldest first.
    active: Vec<Request>,
    shelf: Shelf,
    pace: Pace,
}

/// How fast prompts have been read.
#[derive(Default)]
struct Pace {
    time: Duration,
    tokens: usize,
}

impl Pace {
    fn time_for(&self, tokens: usize) -> Duration {
        self.time.mul_f64(tokens as f64 / self.tokens.max(1) as f64)
    }
}

impl Batch {
    fn serve(mut self, inbox: &mpsc::Receiver<Request>) {
        loop {
            if self.active.is_empty() && self.waiting.is_empty() {
                let Ok(request) = inbox.recv() else { return };
                self.waiting.push_back(request);
            }
            self.waiting.extend(inbox.try_iter());
            self.waiting.retain(|request| !request.answer.is_closed());
            self.active.retain(|request| !request.answer.is_closed());
            self.admit();
            self.reuse_prefixes();
            self.shelf.trim(self.active.iter().map(|request| &request.memory), self.page_limit);
            if let Err(error) = self.step() {
                self.active.drain(..).for_each(|request| drop(request.answer.send(Err(anyhow!("{error:#}")))));
            }
        }
    }

    fn admit(&mut self) {
        while let Some(request) = self.waiting.pop_front_if(|next| has_room(&self.active, next, self.page_limit)) {
            self.active.push(request);
        }
    }

    fn reuse_prefixes(&mut self) {
        for index in 0..self.active.len() {
            let request = &self.active[index];
            if request.memory.len() >= request.prompt_length {
                continue;
            }
            let memories = self.active.iter().map(|other| &other.memory).chain(self.shelf.iter());
            let best = memories.max_by_key(|memory| memory.covers(request.reusable()));
            if let Some(best) = best.filter(|best| best.covers(request.reusable()) > request.memory.len()) {
                let known = best.part_for(request.reusable());
                let request = &mut self.active[index];
                request.reused += known.len().saturating_sub(request.memory.len());
                request.memory = known;
            }
        }
    }

    /// How many tokens each active request reads in this step. Replies always advance; prompts share what is left.
    fn plan(&self) -> Vec<usize> {
        let is_replying = |request: &Request| request.memory.len() >= request.prompt_length;
        let replies: usize = self.active.iter().filter(|request| is_replying(request)).map(Request::unread).sum();
        let mut spare = STEP_TOKENS.saturating_sub(replies);
        let share = |(index, request): (usize, &Request)| {
            if is_replying(request) {
                return request.unread();
            }
            if self.active[..index].iter().any(|earlier| earlier.is_about_to_read_for(request)) {
                return 0;
            }
            let count = request.unread().min(spare);
            spare -= count;
            count
        };
        self.active.iter().enumerate().map(share).collect()
    }

    fn step(&mut self) -> anyhow::Result<()> {
        let (plan, started) = (self.plan(), Instant::now());
        let mut pieces = Vec::new();
        for (request, &count) in self.active.iter_mut().zip(&plan).filter(|(_, count)| **count > 0) {
            let (predict, start) = (count == request.unread(), request.memory.len());
            pieces.push(Piece { memory: &mut request.memory, tokens: &request.tokens[start..][..count], predict });
        }
        if pieces.is_empty() {
            return Ok(());
        }
        let mut scores = self.network.read(&mut pieces)?.into_iter();
        let per_token = started.elapsed() / plan.iter().sum::<usize>() as u32;
        for (mut request, count) in std::mem::take(&mut self.active).into_iter().zip(plan) {
            request.work += per_token * count as u32;
            if count >= WORTH_WAITING {
                self.pace = Pace { time: self.pace.time + per_token * count as u32, tokens: self.pace.tokens + count };
            }
            match (request.unread() == 0).then(|| scores.next()).flatten() {
                Some(scores) => self.write(request, &scores),
                None => self.active.push(request),
            }
        }
        Ok(())
    }

    /// Extends the reply, then either answers the request or keeps it for the next step.
    fn write(&mut self, mut request: Request, scores: &[f32]) {
        let Some(ending) = request.writer.write(scores, &mut request.tokens).transpose() else {
            return self.active.push(request);
        };
        let tokens = request.tokens.split_off(request.prompt_length);
        self.shelf.put(request.memory);
        let spared = self.pace.time_for(request.reused);
        // The caller may have left since the step began.
        let _ = request.answer.send(ending.map(|finish| Written { tokens, finish, work: request.work, spared }));
    }
}

/// Whether every request could write its longest reply within the limit. Pages that they will share count once.
fn has_room(active: &[Request], next: &Request, page_limit: usize) -> bool {
    let own_pages = |(index, request): (usize, &Request)| {
        let shared = active[..index].iter().map(|earlier| common_prefix(&earlier.tokens, request.reusable())).max();
        request.pages_at_most() - shared.unwrap_or(0) / PAGE_TOKENS
    };
    let pages = || active.iter().chain([next]).enumerate().map(own_pages).sum::<usize>();
    active.is_empty() || (active.len() < MAX_ACTIVE && pages() <= page_limit)
}
