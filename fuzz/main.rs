//! A seeded mutation fuzzer for the parsers that dreamcheck has of its own.
//!
//! `cargo bench --bench fuzz -- [TARGET...] [--seconds N] [--seed N]`. Under `cargo test` it also catches overflows.
//! Each input is saved before it is tried, so a panic, a hang or a crash leaves the one that caused it.
//! The slowest is kept beside it.

mod mutation;
mod saved;
#[path = "../src/transcript/tests/fixtures.rs"]
mod sessions;
mod streams;
mod texts;

use std::path::{Path, PathBuf};
use std::sync::mpsc::{self, RecvTimeoutError};
use std::time::{Duration, Instant};
use std::{fs, process, thread};

use anyhow::Result;
use clap::{Parser, ValueEnum};
use dreamcheck::transcript;
use rand::SeedableRng;
use rand_chacha::ChaCha8Rng;
use tokio::runtime::Runtime;

const HANG: Duration = Duration::from_secs(20);

#[derive(Parser)]
struct Args {
    /// The default is all of them
    targets: Vec<Name>,
    /// For each target
    #[arg(long, default_value_t = 3)]
    seconds: u64,
    #[arg(long, default_value_t = 1)]
    seed: u64,
    /// Cargo passes this
    #[arg(long, hide = true)]
    bench: bool,
}

#[derive(Clone, Copy, Debug, ValueEnum)]
enum Name {
    Transcripts,
    Commands,
    Facts,
    Stores,
    Packs,
    Logs,
    Baselines,
    Streams,
}

/// Tries an input, and says whether it was accepted. It panics at whatever must never happen.
type Attempt<'a> = Box<dyn FnMut(&[u8]) -> bool + 'a>;

struct Target<'a> {
    /// Inputs that are accepted as they are.
    seeds: Vec<Vec<u8>>,
    attempt: Attempt<'a>,
}

impl<'a> Target<'a> {
    fn new(seeds: impl IntoIterator<Item = impl Into<Vec<u8>>>, attempt: impl FnMut(&[u8]) -> bool + 'a) -> Self {
        Self { seeds: seeds.into_iter().map(Into::into).collect(), attempt: Box::new(attempt) }
    }
}

fn main() -> Result<()> {
    dreamcheck::init();
    let (args, runtime) = (Args::parse(), Runtime::new()?);
    println!("| target | inputs | accepted | slowest |\n| :-- | --: | --: | --: |");
    for &name in if args.targets.is_empty() { Name::value_variants() } else { &args.targets } {
        let folder = tempfile::tempdir()?;
        let target = match name {
            Name::Transcripts => texts::transcripts(),
            Name::Commands => texts::commands(&runtime, folder.path())?,
            Name::Facts => texts::facts()?,
            Name::Stores => saved::stores(folder.path())?,
            Name::Packs => saved::packs(folder.path())?,
            Name::Logs => saved::logs(folder.path())?,
            Name::Baselines => saved::baselines(folder.path())?,
            Name::Streams => streams::streams(&runtime)?,
        };
        fuzz(name, target, &args)?;
    }
    Ok(())
}

fn fuzz(name: Name, mut target: Target, args: &Args) -> Result<()> {
    let last_input = Path::new(env!("CARGO_TARGET_TMPDIR")).join(format!("fuzz-{name:?}-{}", args.seed));
    eprintln!("{name:?}: each input goes to {}", last_input.display());
    assert!(target.seeds.iter().all(|seed| (target.attempt)(seed)), "a seed is no longer accepted");

    let progress = watch_for_hangs(last_input.clone());
    let mut random = ChaCha8Rng::seed_from_u64(args.seed);
    let slowest_input = last_input.with_extension("slowest");
    let (started, mut inputs, mut accepted, mut slowest) = (Instant::now(), 0, 0, Duration::ZERO);
    while started.elapsed().as_secs() < args.seconds {
        let input = mutation::mutant(&target.seeds, &mut random);
        replace(&last_input, &input);
        progress.send(())?;
        let begun = Instant::now();
        accepted += u64::from((target.attempt)(&input));
        inputs += 1;
        if begun.elapsed() > slowest {
            slowest = begun.elapsed();
            replace(&slowest_input, &input);
        }
    }
    println!("| {name:?} | {inputs} | {accepted} | {slowest:.0?} |");
    Ok(fs::remove_file(last_input)?)
}

/// Ends the program if it is not told of progress, until the sender is dropped.
fn watch_for_hangs(input: PathBuf) -> mpsc::Sender<()> {
    let (progress, heard) = mpsc::channel();
    thread::spawn(move || {
        if std::iter::repeat_with(|| heard.recv_timeout(HANG)).find_map(Result::err) == Some(RecvTimeoutError::Timeout)
        {
            eprintln!("{} takes over {HANG:?}", input.display());
            process::exit(1);
        }
    });
    progress
}

/// Some file systems go to the disk whenever a file is written over, and not when it is made anew.
fn replace(path: &Path, bytes: &[u8]) {
    fs::remove_file(path).ok();
    fs::write(path, bytes).expect("the scratch folder can be written");
}

fn jsonl(rows: &[serde_json::Value]) -> String {
    rows.iter().map(|row| format!("{row}\n")).collect()
}
