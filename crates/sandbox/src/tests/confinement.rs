use super::*;

#[tokio::test]
async fn only_checks_read_the_suite_and_none_read_the_run() {
    let site = Site::new(&[("suite/reports/log", "outcomes")]);
    let cell = cell_under(Policy { hidden: vec![site.path("suite/reports")], ..site.policy() }).await;
    let check = |script| Command::shell(script).with_suite();
    assert_eq!(printed(&cell, check("cat $DREAMCHECK_SUITE/suite.toml")).await, "answers");
    assert!(!run(&cell, check("cat $DREAMCHECK_SUITE/reports/log")).await.exit.success());
    assert!(!run(&cell, check("echo >> $DREAMCHECK_SUITE/suite.toml")).await.exit.success());
    assert_eq!(shell(&cell, "echo -n $DREAMCHECK_SUITE").await, "");
    let where_checks_look = printed(&cell, check("echo -n $DREAMCHECK_SUITE")).await;
    for suite in [where_checks_look.into(), site.path("suite")] {
        assert!(!succeeds(&cell, &format!("cat {}/suite.toml", suite.display())).await);
    }
}

#[tokio::test]
async fn a_trial_finds_nothing_of_the_last_one() {
    let site = Site::new(&[("workspace/a", "first")]);
    let workspace = site.workspace("workspace");
    let sandbox = start(site.policy()).await;
    for place in [".", "..", "../notes", "../exchange", "$HOME", "$TMPDIR", "../shm"] {
        let cell = sandbox.open(&workspace).await.unwrap();
        assert_eq!(shell(&cell, "cat a; find .. $TMPDIR -name marker").await, "first");
        shell(&cell, &format!("echo second > a; touch {place}/marker")).await;
        cell.close().await;
    }
}

#[tokio::test]
async fn a_trial_cannot_read_one_that_runs_beside_it() {
    let site = Site::new(&[]);
    let sandbox = start(site.policy()).await;
    let (first, second) = (empty_cell(&sandbox).await, empty_cell(&sandbox).await);
    shell(&first, "echo secret > marker").await;
    let search = format!("cat {}/*/trial/workspace/marker", sandbox.scratch().display());
    assert!(!succeeds(&second, &search).await);
    assert!(!succeeds(&second, &format!("cat {}/marker", first.path(Area::Workspace).display())).await);
}

#[tokio::test]
async fn only_the_named_variables_are_set() {
    let site = Site::new(&[]);
    let policy = Policy { env: vec!["CARGO_PKG_NAME".into(), "NEVER_SET_ANYWHERE".into()], ..site.policy() };
    let names =
        shell(&cell_under(policy).await, "env | cut -d= -f1 | grep -vxE 'PWD|SHLVL|_|TMPPREFIX|xcrun_db' | sort").await;
    assert_eq!(names.replace("TAR_OPTIONS\n", ""), "CARGO_NET_OFFLINE\nCARGO_PKG_NAME\nHOME\nLANG\nPATH\nTMPDIR\n");
}

#[tokio::test]
async fn a_granted_folder_is_read_but_not_changed_in_any_way() {
    let site = Site::new(&[("data/table", "rows"), ("data/notes/private", "old"), ("out/kept", "")]);
    let table = site.path("data/table");
    let policy = Policy {
        read: vec![site.path("data")],
        write: vec![site.path("out")],
        hidden: vec![site.path("data/notes")],
        ..site.policy()
    };
    let before = tree::Stamp::at(&table);
    let cell = cell_under(policy).await;
    let command = |script| Command::shell(script).env("SITE", site.path("")).env("TABLE", &table);
    assert_eq!(printed(&cell, command("ln -s $TABLE link; cat link")).await, "rows");
    printed(&cell, command("echo $HOME > $SITE/out/kept && chmod 600 $SITE/out/kept")).await;
    for attempt in [
        "echo more >> $TABLE",
        "rm $TABLE",
        "chmod 777 $TABLE",
        "chmod 777 link",
        "touch -c -t 200001010000 $TABLE",
        "chown $UID $TABLE",
        "ln $TABLE hard",
        "touch $SITE/data/new",
        "cat $SITE/data/notes/private",
        "mount -o remount,rw $SITE/data",
        "umount $SITE/data/notes",
    ] {
        assert!(!run(&cell, command(attempt)).await.exit.success(), "{}: {attempt}", cell.files().kind);
    }
    assert_eq!(tree::Stamp::at(&table), before);
}

#[tokio::test]
async fn a_trial_does_as_it_likes_with_its_own_files() {
    let site = Site::new(&[]);
    let script = "set -e; mkdir a; echo 'echo ran' > a/run; chmod +x a/run; touch -t 200001010000 a/run
                  ln -s /nowhere a/link; touch -h a/link; cp -a a b; mv b $TMPDIR/b; $TMPDIR/b/run > /dev/stdout";
    assert_eq!(shell(&site.cell().await, script).await, "ran\n");
}

#[tokio::test]
async fn a_trial_signals_its_own_processes_and_no_other() {
    let mut bystander = std::process::Command::new("sleep").arg("30").spawn().unwrap();
    let site = Site::new(&[]);
    let cell = site.cell().await;
    assert!(!succeeds(&cell, &format!("kill -0 {}", bystander.id())).await);
    shell(&cell, "sleep 30 & echo $! > pid; kill -KILL $PPID; true").await;
    shell(&cell, "kill $(cat pid)").await;
    bystander.kill().unwrap();
    bystander.wait().unwrap();
}

#[tokio::test]
async fn the_network_is_nothing_the_gateway_or_everything() {
    let site = Site::new(&[]);
    let outside = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    let connect = |address: std::net::SocketAddr| format!(": <> /dev/tcp/127.0.0.1/{}", address.port());
    let cases = [(Network::None, [false; 2]), (Network::Gateway, [true, false]), (Network::All, [true; 2])];
    for (network, expected) in cases {
        let cell = cell_under(Policy { network, ..site.policy() }).await;
        let gateway = cell.listen().await.unwrap();
        let reached = [
            succeeds(&cell, &connect(gateway.local_addr().unwrap())).await,
            succeeds(&cell, &connect(outside.local_addr().unwrap())).await,
        ];
        assert_eq!(reached, expected, "{} with {network:?}", cell.files().kind);
    }
}

#[tokio::test]
async fn neither_udp_nor_a_unix_socket_nor_the_gateways_port_on_another_host_leads_out() {
    let site = Site::new(&[]);
    let udp = std::net::UdpSocket::bind("127.0.0.1:0").unwrap();
    let unix = std::os::unix::net::UnixListener::bind(site.path("socket")).unwrap();
    udp.set_nonblocking(true).unwrap();
    unix.set_nonblocking(true).unwrap();
    let cell = site.cell().await;
    run(&cell, Command::shell(&format!("echo > /dev/udp/127.0.0.1/{}", udp.local_addr().unwrap().port()))).await;
    assert!(udp.recv(&mut [0; 8]).is_err());

    let connect = "perl -MIO::Socket::UNIX -e '$own = IO::Socket::UNIX->new(Local => q(own), Listen => 1);
                   print map { IO::Socket::UNIX->new(Peer => $_) ? 1 : 0 } q(own), @ARGV' $1";
    assert_eq!(printed(&cell, Command::shell(connect).args([site.path("socket")])).await, "10");
    assert!(unix.accept().is_err());

    let port = cell.listen().await.unwrap().local_addr().unwrap().port();
    // Only Linux gives loopback more than one address.
    if cfg!(target_os = "linux") {
        let _other_host = std::net::TcpListener::bind(("127.0.0.2", port)).unwrap();
        assert!(!succeeds(&cell, &format!(": <> /dev/tcp/127.0.0.2/{port}")).await);
    }
}

#[tokio::test]
async fn the_probe_refuses_a_wrapper_that_confines_nothing() {
    let site = Site::new(&[]);
    let policy = Policy { wrapper: vec!["env".into()], network: Network::None, ..site.policy() };
    let error = Sandbox::start(policy).await.err().unwrap().to_string();
    let suite = site.path("suite");
    for escape in [format!("read a file in {}", suite.display()), "changed a file".into(), "connected to a port".into()]
    {
        assert!(error.contains(&escape), "{error}");
    }
    assert_eq!(fs::read_dir(suite).unwrap().count(), 1, "the probe leaves no file");
}

#[tokio::test]
async fn a_suites_program_runs_with_its_modules_and_without_the_rest() {
    let site = Site::new(&[
        ("suite/agent", "#!/bin/sh\necho direct"),
        (
            "suite/bin/agent.sh",
            ": '\nimport helper\n'; cat ${0%/*}/helper.py; cat ${0%/*}/check.py ${0%/*}/../suite.toml; true",
        ),
        ("suite/bin/helper.py", "module"),
        ("suite/bin/check.py", "answers"),
    ]);
    let resolve = |argv: &[&str]| {
        Program::resolve(&argv.iter().map(|word| word.to_string()).collect::<Vec<_>>(), &site.path("suite")).unwrap()
    };
    let programs = [resolve(&["./agent"]), resolve(&["sh", "bin/agent.sh"])];
    let sandbox = start(Policy { programs: programs[..1].into(), ..site.policy() }).await;
    let cell = empty_cell(&sandbox).await;
    assert_eq!(printed(&cell, Command::program(&programs[0])).await, "direct\n");
    cell.close().await;

    let review = sandbox.open_for(&programs[1]).await.unwrap();
    assert_eq!(printed(&review, Command::program(&programs[1])).await, "module");
    review.close().await;
    assert!(!run(&empty_cell(&sandbox).await, Command::program(&programs[1])).await.exit.success());
    site.write("suite/bin/check.py", "other answers");
    assert_eq!(resolve(&["sh", "bin/agent.sh"]).digest(), programs[1].digest());
    site.write("suite/bin/helper.py", "edited");
    assert_ne!(resolve(&["sh", "bin/agent.sh"]).digest(), programs[1].digest());
}

#[tokio::test]
async fn the_toolchain_that_built_this_test_works_in_a_cell() {
    let site = Site::new(&[
        ("crate/Cargo.toml", "[package]\nname = 'a'\nedition = '2021'"),
        ("crate/src/main.rs", "fn main() { print!(\"built\") }"),
    ]);
    let cell = start(site.policy()).await.open(&site.workspace("crate")).await.unwrap();
    assert_eq!(shell(&cell, "cargo run --quiet --offline").await, "built");
}

#[tokio::test]
async fn a_programs_project_is_shown_without_any_of_its_environment_files() {
    let site = Site::new(&[
        ("tool/package.json", "{}"),
        ("tool/run.sh", "#!/bin/sh\ncd \"${0%/*}\"; cat data .env .env.production; true"),
        ("tool/data", "shown"),
        ("tool/.env", "key"),
        ("tool/.env.production", "key"),
    ]);
    let program = Program::resolve(&["../tool/run.sh".to_owned()], &site.path("suite")).unwrap();
    let cell = cell_under(Policy { programs: vec![program.clone()], ..site.policy() }).await;
    assert_eq!(printed(&cell, Command::program(&program)).await, "shown", "{}", cell.files().kind);
}

#[cfg(target_os = "macos")]
#[tokio::test]
async fn the_tools_of_a_mac_work_and_say_nothing() {
    let cell = Site::new(&[]).cell().await;
    for script in [
        "/usr/bin/git init -q",
        "zsh -c 'cat <<< text' > /dev/null",
        "/usr/bin/python3 -c 'import os; os.openpty()'",
        r#"/usr/bin/python3 -c 'import os, socket; socket.socket(socket.AF_UNIX).bind(os.environ["TMPDIR"] + "/s")'"#,
    ] {
        assert_eq!(printed(&cell, Command::shell(script).merged()).await, "", "{script}");
    }
}
