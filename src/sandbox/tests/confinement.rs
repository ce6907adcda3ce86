use super::*;

#[tokio::test]
async fn only_checks_read_the_suite_and_none_read_the_run() {
    let site = Site::new(&[("suite/reports/log", "outcomes")]);
    let policy = Policy { hidden: vec![site.path("suite/reports")], ..site.policy() };
    for sandbox in sandboxes(&policy).await {
        let cell = empty_cell(&sandbox).await;
        let check = |script| Command::shell(script).with_suite();
        assert_eq!(printed(&cell, check("cat $DREAMCHECK_SUITE/suite.toml")).await, "answers");
        assert!(!run(&cell, check("cat $DREAMCHECK_SUITE/reports/log")).await.exit.success());
        assert!(!run(&cell, check("echo >> $DREAMCHECK_SUITE/suite.toml")).await.exit.success());
        let suite = shell(&cell, "echo -n $DREAMCHECK_SUITE").await;
        assert_eq!(suite, "");
        let where_checks_look = printed(&cell, check("echo -n $DREAMCHECK_SUITE")).await;
        for suite in [where_checks_look.into(), site.path("suite")] {
            assert!(!succeeds(&cell, &format!("cat {}/suite.toml", suite.display())).await);
        }
    }
}

#[tokio::test]
async fn a_trial_finds_nothing_of_the_last_one() {
    let site = Site::new(&[("workspace/a", "first")]);
    let workspace = Workspace::folder(&site.path("workspace"), &LeaveOut::default()).unwrap();
    for sandbox in sandboxes(&site.policy()).await {
        for place in [".", "..", "../notes", "../exchange", "$HOME", "$TMPDIR", "../shm"] {
            let cell = sandbox.open(&workspace).await.unwrap();
            assert_eq!(shell(&cell, "cat a; find .. $TMPDIR -name marker").await, "first");
            shell(&cell, &format!("echo second > a; touch {place}/marker")).await;
            cell.close().await;
        }
    }
}
