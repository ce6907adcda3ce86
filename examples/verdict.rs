// Runs a suite and prints its verdict: cargo run --example verdict -- SUITE OUT
use anyhow::{Result, bail};

fn main() -> Result<()> {
    dreamcheck::init();
    let [_, suite, out] = &std::env::args().collect::<Vec<_>>()[..] else { bail!("usage: verdict SUITE OUT") };

    let options = dreamcheck::Options { rounds: Some(10), ..Default::default() };
    let report = tokio::runtime::Runtime::new()?.block_on(dreamcheck::run(suite, out, &options))?;
    for arm in &report.arms {
        println!("{}: {} of {} passed", arm.name, arm.passed, arm.scored());
    }
    if let Some(deciding) = report.comparisons.first() {
        println!("{:?}", deciding.conclusion.verdict);
    }
    Ok(())
}
