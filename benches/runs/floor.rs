//! Only the work that no harness can avoid: no sandbox, log, timeout, retry or JSON.

use std::io::{BufReader, Write};
use std::net::TcpStream;
use std::process::Command;
use std::{fs, thread};

use anyhow::{Result, bail, ensure};

use crate::overhead::COMMANDS;
use crate::project::SETTING;
use crate::server::{TOOL_RESULT, read_body};

pub const ROLE: &str = "--floor";

pub fn run(args: &[String]) -> Result<()> {
    let [address, trials, jobs] = args else { bail!("usage: {ROLE} ADDRESS TRIALS JOBS") };
    let (trials, jobs): (usize, usize) = (trials.parse()?, jobs.parse()?);
    let work = |first: usize| {
        let socket = TcpStream::connect(address)?;
        socket.set_nodelay(true)?;
        let mut model = BufReader::new(socket);
        (first..trials).step_by(jobs).try_for_each(|_| trial(&mut model))
    };
    thread::scope(|scope| {
        let workers: Vec<_> = (0..jobs.min(trials)).map(|first| scope.spawn(move || work(first))).collect();
        workers.into_iter().try_for_each(|worker| worker.join().expect("a worker panicked"))
    })
}

fn trial(model: &mut BufReader<TcpStream>) -> Result<()> {
    let folder = tempfile::tempdir()?;
    fs::write(folder.path().join("config.env"), SETTING)?;
    for (step, command) in COMMANDS.iter().enumerate() {
        ask(model, step)?;
        Command::new("/bin/bash").args(["-c", command]).current_dir(&folder).output()?;
    }
    ask(model, COMMANDS.len())?;
    ensure!(fs::read_to_string(folder.path().join("result.txt"))? == SETTING, "a trial failed");
    Ok(())
}

fn ask(model: &mut BufReader<TcpStream>, step: usize) -> Result<String> {
    let body = format!("[{{}}{}]", format!(",{{{TOOL_RESULT}}}").repeat(step));
    let request = format!("POST /v1/chat/completions HTTP/1.1\r\ncontent-length: {}\r\n\r\n{body}", body.len());
    model.get_mut().write_all(request.as_bytes())?;
    Ok(read_body(model)?)
}
