//! Loading, delivering, comparing and assessing a store of 5,000 notes.

use std::fs;
use std::hint::black_box;

use criterion::{Criterion, criterion_group, criterion_main};
use dreamcheck::notes::{Fact, Notes, Source, apply, diff};
use serde_json::{Map, json};
use tempfile::TempDir;

const NOTES: usize = 5000;
const PROMPT: &str = "Deploy service 4217 to staging, and say which region it went to and why.";

/// About 1 KB. One note in ten names both regions.
fn note(number: usize) -> String {
    let region = if number.is_multiple_of(10) { "eu-west-1 (previously us-east-1)" } else { "its home region" };
    let steps = (0..14).map(|step| format!("- Step {step} of service {number} is checked by the release script.\n"));
    format!("# Service {number}\n\nDeploy it to {region}.\n\n{}", steps.collect::<String>())
}

fn wiki() -> TempDir {
    let root = TempDir::new().unwrap();
    for number in 0..NOTES {
        fs::write(root.path().join(format!("service-{number}.md")), note(number)).unwrap();
    }
    root
}

fn brain() -> TempDir {
    let entry = |number| {
        let id = format!("service-{number}");
        let entry =
            json!({ "id": id, "text": note(number), "scope": "", "recheck": "", "evidence": [], "acceptedAt": "" });
        (id, entry)
    };
    let notes: Map<_, _> = (0..NOTES).map(entry).collect();
    let state = json!({ "version": 1, "notes": notes, "sessions": {}, "processed": [] });
    let root = TempDir::new().unwrap();
    fs::write(root.path().join("state.json"), state.to_string()).unwrap();
    fs::write(root.path().join("profile.md"), "").unwrap();
    root
}

fn stores(criterion: &mut Criterion) {
    let fact: Fact = toml::from_str("current = 'eu-west-1'\noutdated = 'us-east-1'").unwrap();
    for (name, root) in [("folder", wiki()), ("dreaming-brain", brain())] {
        let sources = [Source { path: root.path().into(), ..Source::default() }];
        let old = Notes::load(&sources).unwrap();
        let edits =
            old.files().step_by(10).map(|(path, text)| (path.into(), Some(text.replace("Step 3", "Step three"))));
        let new = old.edited(edits).unwrap();
        let mut group = criterion.benchmark_group(name);
        group.sample_size(10);
        group.bench_function("load", |bencher| bencher.iter(|| Notes::load(&sources).unwrap()));
        group.bench_function("delivery", |bencher| bencher.iter(|| old.delivery(black_box(PROMPT))));
        group.bench_function("assess", |bencher| bencher.iter(|| fact.assess(&old)));
        group.bench_function("diff and apply", |bencher| {
            bencher.iter(|| apply(&old, &diff(&old, &new).iter().collect::<Vec<_>>()));
        });
        group.finish();
    }
}

criterion_group!(benches, stores);
criterion_main!(benches);
