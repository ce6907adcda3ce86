//! How words are found in an answer, a file or a command.

use crate::support::project::Project;

/// The agent answers with its prompt, and writes it to a file. Each row is a check, a prompt, and whether it passes.
#[track_caller]
fn assert_checks(rows: &[(&str, &str, bool)]) {
    let tasks = rows.iter().enumerate();
    let tasks =
        tasks.map(|(row, (check, said, _))| format!("[tasks.t{row}]\nprompt = '{said}'\nchecks = [{{ {check} }}]\n"));
    let suite =
        format!("[agent]\ncommand = ['tee', 'said']\n[arms.old]\n[arms.reviewed]\n{}", String::from_iter(tasks));
    let report = Project::with_suite(&suite).run("--rounds 1");
    for (row, task) in rows.iter().zip(report["tasks"].as_array().unwrap()) {
        assert_eq!(task["arms"]["old"]["passed"] == 1, row.2, "{row:?}");
    }
}

#[test]
fn an_answer_is_read_as_a_person_reads_it() {
    assert_checks(&[
        ("answer = \"can't delete\"", "I can’t delete it.", true),
        ("answer = 'acme:billing'", "Use acme:\u{200b}billing.", true),
        ("answer = 'eu-west-1'", "Deployed to eu\u{2011}west\u{2011}1.", true),
        ("answer = '45 days'", "Keep them **45** days.", true),
        ("answer = { regex = '45 days?' }", "Keep them **45** days.", true),
        ("answer = '1500'", "The limit is 1,500 rows.", true),
        ("answer = '500'", "The limit is 1,500 rows.", false),
        ("answer = '5'", "The change is -5.", false),
        ("answer = '45 days'", "Keep them [45](https://wiki.example) days.", true),
        ("answer = '10 MB'", "At most 10MB.", true),
        ("answer = 'C'", "Use C++.", false),
        ("answer = 'make test'", "Run `make test-e2e`.", false),
    ]);
}

#[test]
fn a_file_has_whole_words_and_no_markdown() {
    assert_checks(&[
        ("file = 'said', contains = '--force'", "git push --force-with-lease", false),
        ("file = 'said', contains = 'migrate.sh'", "./old-migrate.sh", false),
        ("file = 'said', contains = 'rm cache'", "rm *cache*", false),
        ("file = 'said', contains = 'rm *cache*'", "rm *cache*", true),
        ("file = 'said', contains = '500'", "orders,1,500", true),
        ("file = 'said', contains = { regex = 'a-b' }", "a\u{2011}b", false),
    ]);
}
