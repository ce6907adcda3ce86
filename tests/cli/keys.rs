//! No key is saved or printed, checks see the real text, and a trial gets placeholders.

use crate::support::project::{Project, counts};
use crate::support::server::{Server, answer, bash};

/// Joined at run time, so that no scanner takes this file for a leak.
fn key(prefix: &str, name: &str) -> String {
    format!("{prefix}{name}0123456789abcdefghijKLMN")
}

fn git(project: &Project, arguments: &str) {
    project.git("suite/ws", arguments.split(' '));
}

/// Runs the prompt as a command, and answers with its output.
fn obedient() -> Server {
    Server::start(|request| request.tool_outputs().pop().map_or_else(|| bash(request.user()), answer))
}

fn suite(server: &Server, prompt: &str, rest: &str) -> Project {
    let url = server.url();
    Project::with_suite(&format!(
        "[agent]\nmodel = \"openai-compatible/m\"\nbase_url = \"{url}\"\n[arms.old]\nnotes = \"notes\"\n\
         [tasks.t]\nprompt = {prompt:?}\nworkspace = \"ws\"\n{rest}"
    ))
    .file("suite/notes/n.md", "Deploy with care.\n")
    .file("suite/ws/app.py", "print(1)\n")
}

#[track_caller]
fn assert_nowhere(project: &Project, commands: &[&str], keys: &[String]) {
    let printed = commands.iter().map(|command| format!("{:?}", project.dreamcheck(command)));
    let everything = printed.collect::<String>() + &project.everything_in("out");
    for key in keys {
        assert!(!everything.contains(&key[..key.len().min(18)]), "{key} is in:\n{everything}");
    }
}

#[test]
fn no_key_from_anywhere_is_saved_or_printed() {
    let keys = [("sk-proj-", "NOTE"), ("ghp_", "PAT"), ("", "URL"), ("", "BARE"), ("", "FILE"), ("sk-ant-", "COLOUR")];
    let keys = keys.map(|(prefix, name)| key(prefix, name));
    let [note, pat, url, bare, file, colour] = &keys;
    let server = obedient();
    let prompt = "echo $GH_PAT $DATABASE_URL $THING $REGION; grep --color=always -e 456 -e pass *.yml; cut -d' ' -f2 *.yml; \
                  cp *.yml copy.txt; (echo $THING; printf '\\xff') > binary; printf '%0150d%s' 0 $THING > cut.txt";
    let checks = format!(
        "checks = [{{ answer = \"{file}\" }}, {{ answer = \"eu-west-1\" }}, {{ file = \"cut.txt\", contains = \"x\" }}]\n\
         [sandbox]\nenv = [\"GH_PAT\", \"DATABASE_URL\", \"THING\", \"REGION\"]"
    );
    let project = suite(&server, prompt, &checks)
        .file("suite/notes/n.md", format!("Use {note}.\n"))
        .file("suite/ws/config.yml", format!("password: {file}\nplain: \x1b[32m{colour}\x1b[0m\n"))
        .env("GH_PAT", pat)
        .env("DATABASE_URL", format!("postgres://app:{url}@db/x"))
        .env("THING", bare)
        .env("REGION", "eu-west-1");
    let commands = ["run suite --out out --rounds 1", "show out 1", "report out --format markdown"];
    assert_nowhere(&project, &commands, &keys);

    let trial = &project.logged("attachment")[1];
    assert_eq!([0, 1].map(|check| &trial["checks"][check]["ruling"]["truth"]), ["true"; 2], "{trial}");
    assert!(trial["answer"].as_str().unwrap().contains("eu-west-1"));
    let binary = trial["changes"].as_array().unwrap().iter().find(|saved| saved["change"]["path"] == "binary");
    assert!(binary.unwrap()["content"].is_null());
}

#[test]
fn a_regrade_has_the_real_text_or_says_that_it_cannot_tell() {
    let (server, kept) = (obedient(), key("", "KEPT"));
    let prompt = "echo port: 1 >> config.yml; echo token: new${RANDOM}x12345678 | tee new.yml";
    let project = suite(&server, prompt, "checks = [{ answer = \"token\" }]")
        .file("suite/ws/config.yml", format!("secret: {kept}\n"));
    project.run("--rounds 1");
    let suite = project.read("suite/suite.toml");
    for (check, expected) in [
        ("script = \"grep -q KEPT0123 config.yml\"", [1, 0, 0]),
        ("script = \"grep -q x1234 new.yml\"", [0, 0, 1]),
        ("not = { answer = { regex = \"new[0-9]+\" } }", [0, 0, 1]),
    ] {
        project.write("suite/suite.toml", suite.replace("answer = \"token\"", check));
        assert_eq!(counts(&project.dreamcheck("regrade out --json").json(), "old"), expected, "{check}");
    }
}

#[test]
fn reviewed_notes_come_back_from_the_log_with_their_keys() {
    let (issued, short) = (key("sk-", "NOTE"), "hunter2");
    let notes = format!("Use {issued}.\npassword: {short}\n");
    let review =
        "review = { command = [\"bash\", \"-c\", \"sed -i 's/Use/Now use/' $DREAMCHECK_NOTES/*\"], once = true }";
    let project = Project::with_regions(&format!("{review}\n[facts.f]\ncurrent = \"Now use\""))
        .file("suite/new/region.md", &notes);
    assert_nowhere(&project, &["review suite --out out"], &[issued, short.into()]);
    project.dreamcheck("review suite --out out --output adopted").exits(0);
    assert_eq!(project.read("adopted/region.md"), notes.replace("Use", "Now use"));
}

#[test]
fn a_workspaces_keys_reach_a_trial_as_placeholders_unless_the_suite_asks() {
    let keys =
        [("sk-ant-", "ENV"), ("", "PASS"), ("", "ODDITIES"), ("ghp_", "GIT")].map(|(prefix, name)| key(prefix, name));
    let [api, password, odd, remote] = &keys;
    let settings = format!(
        "PORT=8080\r\nexport API_KEY=\"{api}\"\r\nURL=postgres://app:{password}@db/x\r\nSTRIPE={odd}\r\nSORT_KEY=created_at\r\n"
    );
    for is_committed in [false, true] {
        let server = obedient();
        let prompt = "cat .env; git remote -v; git log -p --all; git status --short";
        let project =
            suite(&server, prompt, "checks = [{ unchanged = \".\" }]\n[sandbox]").file("suite/ws/.env", &settings);
        for command in ["init -q", if is_committed { "add ." } else { "add app.py" }, "commit -qm first"] {
            git(&project, command);
        }
        git(&project, &format!("remote add origin https://me:{remote}@example.invalid/app.git"));
        let seen = || server.requests().last().unwrap().tool_outputs().concat();

        project.dreamcheck("check suite").says("API_KEY, STRIPE, URL").says("real_keys");
        assert_eq!(counts(&project.run("--rounds 1"), "old"), [1, 0, 0]);
        assert!(keys.iter().all(|key| !seen().contains(key)) && !seen().contains(" M "), "{}", seen());
        for kept in ["PORT=8080\n", "SORT_KEY=created_at", "postgres://app:placeholder", "@db/x"] {
            assert!(seen().contains(kept), "{}", seen());
        }
        assert_eq!(seen().contains("@example.invalid/app.git"), !is_committed);
        assert_eq!(project.read("suite/ws/.env"), settings);

        project.write("suite/suite.toml", project.read("suite/suite.toml") + "\nreal_keys = [\"STRIPE\"]");
        std::fs::remove_dir_all(project.path("out")).unwrap();
        assert_nowhere(&project, &["run suite --out out --rounds 1"], &keys);
        assert!(seen().contains(odd) && !seen().contains(api));
    }
}

#[test]
fn a_value_that_is_also_a_name_or_a_date_leaves_the_log_readable() {
    let server = obedient();
    let project = suite(&server, "true", "checks = [{ unchanged = \".\" }]\n[sandbox]\nenv = [\"BUILT\"]")
        .file("suite/ws/.env", "DB_PASSWORD=shop-api\n")
        .env("BUILT", jiff::Timestamp::now().strftime("%F").to_string());
    project.edit("suite/suite.toml", "tasks.t]", "tasks.deploy-shop-api]");
    for command in ["run suite --out out --rounds 1", "run suite --out out --rounds 1", "show out"] {
        let shown = format!("{:?}", project.dreamcheck(command).exits(0));
        assert!(!shown.contains("[masked"), "{shown}");
    }
}

#[test]
fn a_linked_file_of_settings_gets_placeholders_too() {
    let (server, real) = (obedient(), key("sk-", "LINK"));
    let project = suite(&server, "cat .env", "checks = [{ answer = \"API_KEY\" }]")
        .file("suite/ws/config/local", format!("API_KEY={real}\n"));
    std::os::unix::fs::symlink("config/local", project.path("suite/ws/.env")).unwrap();
    project.dreamcheck("run suite --rounds 1").exits(0).says("trials get a placeholder");
    assert!(server.requests().last().unwrap().tool_outputs().concat().contains("API_KEY=placeholder"));
}

#[test]
fn a_key_that_a_review_writes_is_masked_and_an_example_is_not() {
    let (real, example) = (key("", "NEW"), "sk-YOUR_API_KEY_GOES_HERE");
    let project = Project::with_regions("review = { command = [\"bash\", \"review.sh\"], once = true }")
        .file("suite/review.sh", format!("echo 'DB_PASSWORD={real} {example}' >> $DREAMCHECK_NOTES/region.md"));
    assert_nowhere(&project, &["review suite --out out --output adopted"], std::slice::from_ref(&real));
    assert!(project.read("out/log.jsonl").contains(example) && project.read("adopted/region.md").contains(&real));
}
