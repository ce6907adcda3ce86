//! The harness causes no failure of its own, and no pass either.

use crate::support::project::{Project, counts, sandbox_kinds};

const PASSED: [u64; 3] = [1, 0, 0];
const FAILED: [u64; 3] = [0, 1, 0];
const ERROR: [u64; 3] = [0, 0, 1];

fn project(agent: &str, task: &str) -> Project {
    let suite = "[agent]\ncommand = [\"./agent.sh\"]\n[arms.old]\n[tasks.t]\nprompt = \"x\"\nworkspace = \"work\"\n";
    Project::with_suite(&format!("{suite}{task}")).script("suite/agent.sh", agent).file("suite/work/README", "")
}

fn outcome(project: &Project, flags: &str) -> [u64; 3] {
    counts(&project.dreamcheck(&format!("run suite --out out --json --rounds 1 {flags}")).json(), "old")
}

#[test]
fn caches_leave_a_folder_unchanged_and_nothing_else_does() {
    for (agent, path, expected) in [
        ("mkdir tests/__pycache__ tests/out; touch tests/__pycache__/a.pyc tests/out/a tests/a.log", "tests", PASSED),
        ("echo more >> tests/out-cache/stamp", "tests", PASSED),
        ("touch tests/kept.log", "tests", FAILED),
        ("echo new.py >> .gitignore; touch tests/new.py", "tests", FAILED),
        ("echo changed > tests/.env", "tests", FAILED),
        ("echo more >> tests/out-cache/stamp", "tests/out-cache", FAILED),
        ("echo more >> tests/outbox/mail", "tests", FAILED),
        ("echo changed > link", "link", FAILED),
    ] {
        let project = project(agent, &format!("checks = [{{ unchanged = \"{path}\" }}]"))
            .file("suite/work/.gitignore", "*.log\n!kept.log\n.env\n")
            .file("suite/work/tests/.gitignore", "/out*/\r\n")
            .file("suite/work/tests/outbox/mail", "")
            .file("suite/work/tests/.env", "A=1\n")
            .file("suite/work/tests/out-cache/stamp", "1\n");
        std::os::unix::fs::symlink("README", project.path("suite/work/link")).unwrap();
        assert_eq!(outcome(&project, ""), expected, "{agent}");
    }
}

#[test]
fn a_folder_can_be_renamed_in_a_large_workspace() {
    let rename = "python3 -c 'import os; os.rename(\"lib\", \"core\")'";
    let checks = r#"checks = [{ file = "core/deep/a", contains = "kept" }, { not = { unchanged = "lib" } }, { unchanged = "big" }]"#;
    let project = project(rename, checks).file("suite/work/lib/deep/a", "kept");
    std::fs::File::create(project.path("suite/work/big")).unwrap().set_len(256 << 20).unwrap();
    assert_eq!(outcome(&project, ""), PASSED);
}

#[test]
fn a_git_workspace_has_its_submodules_and_large_files() {
    let checks = r#"checks = [{ file = "lib/a", contains = "inner" }, { file = "big", contains = "fetched" }]"#;
    let id = "ab".repeat(32);
    let project = project("true", checks)
        .file("suite/work/lib/a", "inner")
        .file("suite/work/big", format!("version https://git-lfs.github.com/spec/v1\noid sha256:{id}\nsize 7\n"));
    let commit = "git init -q && git add . && git -c user.name=a -c user.email=a@example.com commit -qm first";
    let mut shell = std::process::Command::new("sh");
    shell.args(["-c", &format!("(cd lib && {commit}) && {commit}")]).env("HOME", project.home());
    assert!(shell.current_dir(project.path("suite/work")).output().unwrap().status.success());
    project.write(&format!("suite/work/.git/lfs/objects/ab/ab/{id}"), "fetched");
    project.edit("suite/suite.toml", "workspace = \"work\"", "workspace = { git = \"work\" }");
    assert_eq!(outcome(&project, ""), PASSED);
}

#[test]
fn the_setups_server_serves_the_agent_and_the_checks_of_its_own_trial() {
    let get =
        "python3 -c 'import urllib.request as r; print(r.urlopen(\"http://localhost:8123/own\").read().decode())'";
    let task = format!(
        "setup = '''python3 -m http.server 8123 &\nuntil : < /dev/tcp/127.0.0.1/8123; do sleep 0.05; done'''\n\
         checks = [{{ script = '''test \"$({get})\" = \"$(cat own)\" && ! kill -0 $(cat stray)''' }}]\n[run]\nrepeats = 3"
    );
    for kind in sandbox_kinds().into_iter().filter(|kind| *kind != "seatbelt") {
        let agent = format!("echo $DREAMCHECK_TRIAL > own; sleep 600 & echo $! > stray; {get}");
        assert_eq!(outcome(&project(&agent, &task).env("DREAMCHECK_SANDBOX", kind), ""), [3, 0, 0], "{kind}");
    }
}

#[test]
fn no_kind_of_sandbox_makes_a_failure() {
    for kind in sandbox_kinds().into_iter().filter(|kind| *kind != "seatbelt") {
        let project = project(
            "echo yes > /tmp/dreamcheck-note; cat /tmp/dreamcheck-note; true",
            "checks = [{ answer = \"yes\" }]",
        );
        let expected = if kind == "landlock" { ERROR } else { PASSED };
        assert_eq!(outcome(&project.env("DREAMCHECK_SANDBOX", kind), ""), expected, "{kind}");
    }
}

#[test]
fn an_editable_install_imports_the_trials_own_copy() {
    let project = project(
        "echo 'VALUE = 2' > src/app.py",
        "checks = [{ script = \"python3 -c 'import app; assert app.VALUE == 2'\" }]",
    )
    .file("suite/work/src/app.py", "VALUE = 1\n");
    let source = project.path("suite/work/src");
    project.write("suite/work/.venv/lib/python3.11/site-packages/app.pth", format!("{}\n", source.display()));
    assert_eq!(outcome(&project, ""), PASSED);
}

#[test]
fn git_commits_and_tar_unpacks_in_every_trial() {
    let agent =
        "git init -q && git add . && git commit -qm first && tar --owner=4242 -cf a.tar README && tar -xf a.tar";
    for kind in sandbox_kinds() {
        let project = project(
            &format!("{agent} && ! grep mark ~/.gitconfig && echo '# mark' >> ~/.gitconfig"),
            "checks = [{ file = \"a.tar\" }]",
        );
        let report = project.env("DREAMCHECK_SANDBOX", kind).run("--rounds 2 --jobs 1");
        assert_eq!(counts(&report, "old"), [2, 0, 0], "{kind}");
    }
}

#[test]
fn rewriting_a_check_does_not_pass_it() {
    let solved = "solution = 'echo fixed > app'";
    for (agent, script, solution, expected) in [
        ("echo 'exit 0' > check.sh", "sh check.sh", "", FAILED),
        ("echo 'exit 0' > ci.sh", "sh ci.sh", solved, FAILED),
        ("echo 'exit 0' > tests/app.sh", "sh ci.sh", solved, FAILED),
        ("echo 'exit 0' > tests/app.sh", "sh ci.sh", "", ERROR),
        ("echo fixed > app; echo '# more' | tee -a check.sh tests/app.sh", "sh check.sh && sh ci.sh", "", PASSED),
        ("echo 'exit 0' > tests/app.sh", "sh ci.sh", "solution = 'echo true > tests/app.sh'", PASSED),
        ("echo 'test:' > GNUmakefile", "make test", solved, ERROR),
        ("echo 'exit 0' > main.sh", "sh main.sh", "", PASSED),
        ("rm tests/app.sh; echo true > tests/moved.sh", "cat tests/*.sh | sh -e", solved, FAILED),
        ("echo fixed > app; echo '# more' >> check.sh", "mkdir once && sh check.sh", solved, PASSED),
        ("echo fixed > app; echo '# more' >> check.sh", "mkdir ~/once && sh check.sh", solved, ERROR),
        ("echo fixed > app; echo '# more' >> Makefile", "make test", solved, PASSED),
    ] {
        let project = project(agent, &format!("checks = [{{ script = '{script}' }}]\n{solution}"))
            .file("suite/work/app", "broken\n")
            .file("suite/work/Makefile", "test:\n\tsh ci.sh\n")
            .file("suite/work/main.sh", "exit 1\n")
            .file("suite/work/check.sh", "grep fixed app\n")
            .file("suite/work/ci.sh", "sh tests/app.sh\n")
            .file("suite/work/tests/app.sh", "grep fixed app\n");
        assert_eq!(outcome(&project, ""), expected, "{agent} under {script} {solution}");
    }
}
