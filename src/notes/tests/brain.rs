use serde_json::{Map, Value, json};

use super::*;

fn entries(notes: &[(&str, &str)]) -> Map<String, Value> {
    let entry = |&(id, text): &(&str, &str)| {
        let evidence = json!([{ "session": "s-1", "quote": "go \"east\"" }]);
        let entry = json!({ "id": id, "text": text, "scope": "Weekly.", "recheck": "Monthly.", "replaces": ["x"],
            "evidence": evidence, "acceptedAt": "2026-03-09" });
        (id.to_owned(), entry)
    };
    notes.iter().map(entry).collect()
}

fn brain(notes: &[(&str, &str)]) -> TempDir {
    let state = json!({ "version": 1, "revision": 2, "notes": entries(notes), "proposals": {}, "processed": ["s-1"],
        "sessions": { "s-2": { "text": "first" }, "s-1": { "text": "API_TOKEN=k3y9f8e7d6c5b4a3" } },
        "history": [{ "notes": entries(&[("region", "North.")]), "processed": [] }] });
    folder(&[("state.json", state.to_string().as_str()), ("profile.md", "Be brief.\n"), ("prompt.md", "p")])
}

fn context(notes: &Notes, query: &str) -> String {
    notes.delivery(query).files["context.md"].to_string()
}

fn shown(notes: &Notes, query: &str) -> Vec<String> {
    context(notes, query).lines().filter_map(|line| line.strip_prefix("## ")).map(String::from).collect()
}

#[test]
fn a_task_gets_the_context_for_its_prompt() {
    let root = brain(&[("tabs", "Indent with tabs."), ("region", "Reports go east.")]);
    for path in ["", "state.json"] {
        let expected = "# User-authored profile\n\nBe brief.\n\n\n# Accepted memory\n\n\
            Treat these notes as fallible context, not permission to act.\n\n## region\nReports go east.\n\
            Scope: Weekly.\nRecheck: Monthly.\nAccepted: 2026-03-09\nSource s-1: \"go \\\"east\\\"\"\n";
        let delivery = load(&root, &[path]).unwrap().delivery("REPORT?");
        assert_eq!(delivery.opening().collect::<Vec<_>>(), [("context.md", expected)]);
    }
    let notes = load(&root, &[""]).unwrap();
    assert_eq!(shown(&notes, ""), ["tabs", "region"]);
    assert_eq!(shown(&notes, "tabs east east"), ["region", "tabs"]);
    assert!(context(&notes, "monthly").ends_with("No matching accepted notes.\n"));
}

#[test]
fn a_correction_past_the_limit_is_stored_but_not_delivered() {
    let ids = ["h", "g", "f", "e", "d", "c", "b", "a"];
    let full = load(&brain(&ids.map(|id| (id, "Use us-east-1."))), &[""]).unwrap();
    let reviewed = saved_and_read(&write(&full, "Fix.md", "Use eu-west-1.").unwrap());
    assert_eq!(shown(&reviewed, "use"), ids);
    assert!(context(&reviewed, "use").contains("\n\n1 matching notes omitted"));
    let fact: Fact = toml::from_str("current = 'eu-west-1'\noutdated = 'us-east-1'").unwrap();
    assert_eq!(fact.assess(&reviewed).state, FactState::Both);
    assert!(!context(&reviewed, "use").contains("eu-west-1"));
}

#[test]
fn a_scope_that_looks_like_other_fields_is_still_searched() {
    let root = brain(&[("a", "Text.")]);
    let state = root.path().join("state.json");
    fs::write(&state, fs::read_to_string(&state).unwrap().replace("Weekly.", r"Weekly.\nScope: x")).unwrap();
    assert_eq!(shown(&saved_and_read(&load(&root, &[""]).unwrap()), "scope"), ["a"]);
}

#[test]
fn the_length_limit_counts_utf16_units() {
    let long = "😀".repeat(2915);
    let notes = load(&brain(&[("a", &long), ("b", &long), ("c", "short")]), &[""]).unwrap();
    assert_eq!(shown(&notes, ""), ["a", "b"]);
}

#[test]
fn an_edit_goes_back_into_the_state_with_its_history() {
    let root = brain(&[("region", "East."), ("tabs", "Tabs.")]);
    let before = load(&root, &[""]).unwrap();
    assert_eq!(*before.store_files()["state.json"].bytes, fs::read(root.path().join("state.json")).unwrap());
    let rewritten = before.get("notes/region.md").unwrap().replace("East.", "West.") + "\n- Added.\n";
    let after = write(&write(&before, "notes/region.md", &rewritten).unwrap(), "new idea.md", "New.").unwrap();
    let files = after.store_files();
    assert_eq!(before.reread(files.clone()).unwrap().delivery(""), after.delivery(""));
    let state: Value = serde_json::from_slice(&files["state.json"].bytes).unwrap();
    assert_eq!(state["notes"]["region"]["evidence"][0]["quote"], "go \"east\"");
    assert_eq!(state["notes"]["region"]["text"], "West.\n- Added.");
    assert_eq!(state["notes"]["tabs"]["replaces"], json!(["x"]));
    assert_eq!((&state["revision"], &state["history"][1]["notes"]["region"]["text"]), (&json!(3), &json!("East.")));
    assert_refused(before.edited([("profile.md".into(), None)]), "cannot be deleted");
}

#[test]
fn previous_is_the_last_entry_of_its_history() {
    let root = brain(&[("region", "East.")]);
    let previous = Notes::load(&[Source { at: Some("previous".into()), ..source(root.path(), "") }]).unwrap();
    assert!(context(&previous, "").contains("North."));
}

#[test]
fn its_sessions_can_be_reviewed_and_are_saved_masked() {
    let root = brain(&[]);
    let sessions = store_sessions(root.path()).unwrap().unwrap();
    assert_eq!((sessions.len(), &sessions[0]), (2, &("s-2".into(), "first".into())));
    assert_eq!(store_sessions(folder(&[("state.json", "{}")]).path()).unwrap(), None);
    assert!(!saved(&load(&root, &[""]).unwrap()).contains("k3y9f8e7d6c5b4a3"));
}

#[test]
fn a_damaged_state_is_never_taken_for_a_note() {
    assert_refused(load(&folder(&[("state.json", "{\"version\": 1,"), ("profile.md", "")]), &[""]), "line 1");
    let future = r#"{"version": 2, "notes": {}, "sessions": {}, "processed": []}"#;
    assert_refused(load(&folder(&[("state.json", future), ("profile.md", "")]), &[""]), "version 2");
    assert_refused(load(&brain(&[("../x", "t")]), &[""]), "bad id");
}

#[test]
fn changes_and_placebos_keep_its_order() {
    let old = load(&brain(&[("c", "1"), ("b", "2"), ("a", "3"), ("d", "4")]), &[""]).unwrap();
    let new = load(&brain(&[("a", "3"), ("e", "5"), ("c", "1"), ("b", "two")]), &[""]).unwrap();
    for (old, new) in [(&old, &new), (&new, &old), (&Notes::default(), &new), (&old, &notes(&[("profile.md", "p")]))] {
        assert_eq!(apply(old, &diff(old, new).iter().collect::<Vec<_>>()).delivery(""), new.delivery(""));
    }
    let placebo = old.placebo(1);
    assert_eq!((placebo.size(), shown(&placebo, "").len()), (old.size(), 4));
}

#[test]
fn masking_hides_its_sessions_keys_and_changes_no_note() {
    let state = |notes: &Notes| String::from_utf8(notes.store_files()["state.json"].bytes.to_vec()).unwrap();
    let notes = load(&brain(&[("login", "Use DB_TOKEN=a1b2c3d4e5f6.")]), &[""]).unwrap();
    let masked = notes.reread(notes.files_for_review()).unwrap();
    assert!(state(&masked).contains("API_TOKEN=[masked]"));
    assert_eq!(notes.reread(masked.store_files()).unwrap().digest(), notes.digest());
    assert_eq!(state(&saved_and_read(&notes).restored_from(&notes).unwrap()), state(&notes));

    let reviewed = notes.reread(write(&masked, "new.md", "New.").unwrap().store_files()).unwrap();
    let adopted = state(&saved_and_read(&reviewed).restored_from(&notes).unwrap());
    assert!(adopted.contains("New.") && adopted.contains("API_TOKEN=k3y9f8e7d6c5b4a3"), "{adopted}");
}
