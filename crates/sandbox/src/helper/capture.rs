//! One of a command's output pipes. It is always read, so that no writer ever blocks on it.

use std::collections::VecDeque;
use std::io::{self, PipeReader, PipeWriter, Read};
use std::os::fd::AsFd;

use nix::fcntl::{FcntlArg, OFlag, fcntl};

use crate::limits::KEPT_BYTES;

/// The most that a pipe holds. Reading no more at a time keeps an endless writer from starving all else.
const PIPE_BYTES: u64 = 1 << 20;

#[derive(Default)]
pub struct Capture {
    /// `None` once every writer has closed it.
    pub pipe: Option<PipeReader>,
    pub total: u64,
    head: Vec<u8>,
    tail: VecDeque<u8>,
}

impl Capture {
    pub fn open() -> io::Result<(Self, PipeWriter)> {
        let (reader, writer) = io::pipe()?;
        never_block(&reader)?;
        Ok((Self { pipe: Some(reader), ..Self::default() }, writer))
    }

    /// Takes what has been written so far.
    pub fn read(&mut self) {
        let Some(pipe) = &self.pipe else { return };
        let mut bytes = Vec::new();
        if !drain(pipe, &mut bytes) {
            self.pipe = None;
        }
        self.total += bytes.len() as u64;
        let (first, rest) = bytes.split_at(bytes.len().min(KEPT_BYTES - self.head.len()));
        self.head.extend(first);
        self.tail.extend(rest);
        self.tail.drain(..self.tail.len().saturating_sub(KEPT_BYTES));
    }

    /// The start and the end, with a line between them if anything is missing.
    pub fn into_bytes(mut self) -> Vec<u8> {
        let missing = self.total - (self.head.len() + self.tail.len()) as u64;
        if missing > 0 {
            self.head.extend(format!("\n[{missing} bytes left out]\n").bytes());
        }
        self.head.extend(self.tail);
        self.head
    }
}

/// Reads what is waiting in a pipe that never blocks, and says whether more can come.
pub fn drain(pipe: &PipeReader, bytes: &mut Vec<u8>) -> bool {
    match pipe.take(PIPE_BYTES).read_to_end(bytes) {
        Ok(count) => count as u64 == PIPE_BYTES,
        Err(error) => error.kind() == io::ErrorKind::WouldBlock,
    }
}

pub fn never_block(pipe: impl AsFd) -> io::Result<()> {
    fcntl(pipe, FcntlArg::F_SETFL(OFlag::O_NONBLOCK))?;
    Ok(())
}
