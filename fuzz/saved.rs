//! What programs save: stores of notes, the run log and baselines.

use std::hint::black_box;
use std::io::{self, Write};
use std::path::Path;
use std::{fs, slice};

use anyhow::Result;
use clap::ValueEnum;
use dreamcheck::notes::{Notes, Source, apply, diff};
use dreamcheck::record::{Baseline, Gates, LOG_FILE, RunState, SnapshotContent};
use dreamcheck::report::{Format, Report};
use flate2::Compression;
use flate2::write::GzEncoder;
use serde_json::json;

use crate::{Target, replace};

const FIXTURE: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/fixtures/format-1");

fn brain_state() -> String {
    let evidence = json!([{ "session": "s-1", "quote": "go east" }]);
    let note = json!({ "id": "region", "text": "Reports go east.", "scope": "Weekly.", "recheck": "", "replaces": ["x"],
        "evidence": evidence, "acceptedAt": "2026-03-09" });
    let state = json!({ "version": 1, "revision": 2, "notes": { "region": note }, "proposals": {}, "processed": ["s-1"],
        "sessions": { "s-1": { "text": "User: go east" } }, "history": [{ "notes": {}, "processed": [] }] });
    state.to_string()
}

/// Does to a store all that a run would.
fn use_store(path: &Path) -> bool {
    let source = Source { path: path.to_owned(), ..Source::default() };
    let Ok(notes) = Notes::load(slice::from_ref(&source)) else { return false };
    black_box((notes.delivery("Where do reports go?"), notes.placebo(1)));
    black_box(Notes::load(&[Source { at: Some("previous".into()), ..source }]).is_ok());
    let saved = serde_json::to_value(SnapshotContent::from(notes.clone())).unwrap();
    let saved: SnapshotContent = serde_json::from_value(saved).unwrap();
    assert_eq!(saved.notes.digest(), notes.digest(), "the log changed the notes");
    assert_eq!(notes.reread(notes.store_files()).unwrap().digest(), notes.digest(), "an idle review changed the notes");
    let changes = diff(&Notes::default(), &notes);
    let rebuilt = apply(&Notes::default(), &changes.iter().collect::<Vec<_>>());
    assert!(rebuilt.files().eq(notes.files()), "the changes do not add up to the notes");
    true
}

pub fn stores(folder: &Path) -> Result<Target<'_>> {
    fs::write(folder.join("profile.md"), "Be brief.\n")?;
    Ok(Target::new([brain_state()], |input| {
        replace(&folder.join("state.json"), input);
        use_store(&folder.join("state.json"))
    }))
}

/// The archive is changed before it is compressed, or nearly every change would end at gzip's checksum.
pub fn packs(folder: &Path) -> Result<Target<'_>> {
    let mut archive = tar::Builder::new(Vec::new());
    for (path, text) in [
        ("brainpack.json", r#"{"name": "ops", "version": "1.0.0"}"#),
        ("MEMORY.md", "---\nname: index\n---\n- [Region](memory/region.md): where [[deploys]] go\n"),
        ("memory/region.md", "# Region\n\nDeploy to eu-west-1.\n"),
    ] {
        let mut header = tar::Header::new_gnu();
        header.set_size(text.len() as u64);
        archive.append_data(&mut header, path, text.as_bytes())?;
    }
    Ok(Target::new([archive.into_inner()?], |input| {
        let mut packed = GzEncoder::new(Vec::new(), Compression::none());
        packed.write_all(input).unwrap();
        replace(&folder.join("ops.brainpack"), &packed.finish().unwrap());
        use_store(&folder.join("ops.brainpack"))
    }))
}

fn report(state: &std::sync::Arc<RunState>, baseline: &Baseline) -> Result<()> {
    let gates = Gates { baseline: Some(("main".into(), baseline.clone())), required: Vec::new() };
    gates.check(&state.header)?;
    let report = Report::of(state, &gates)?;
    black_box(Baseline::of(state).is_ok());
    Format::value_variants().iter().try_for_each(|format| format.write(&report, false, &mut io::sink()))
}

pub fn logs(folder: &Path) -> Result<Target<'_>> {
    let baseline = Baseline::read(&Path::new(FIXTURE).join("baseline.json"))?;
    Ok(Target::new([fs::read(Path::new(FIXTURE).join(LOG_FILE))?], move |input| {
        replace(&folder.join(LOG_FILE), input);
        RunState::read(folder).and_then(|state| report(&state.into(), &baseline)).is_ok()
    }))
}

pub fn baselines(folder: &Path) -> Result<Target<'_>> {
    let state = RunState::read(Path::new(FIXTURE))?.into();
    Ok(Target::new([fs::read(Path::new(FIXTURE).join("baseline.json"))?], move |input| {
        replace(&folder.join("baseline.json"), input);
        Baseline::read(&folder.join("baseline.json")).and_then(|baseline| report(&state, &baseline)).is_ok()
    }))
}
