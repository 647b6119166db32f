//! One party goes past a limit while another agent makes small calls. Each case has a new hub, with
//! a cap on its memory and on the case's time.
//!
//! A case holds if the hub does what the manual says, stays within the case's memory, and answers
//! every call of the other agent in time.

mod bystander;
mod clients;
mod life;
mod limits;
mod servers;
mod stage;

use std::time::Duration;

use anyhow::{Context as _, Result, ensure};
use tokio::time::timeout;

use self::stage::{Case, Stage};
use crate::Rig;

const TIME_CAP: Duration = Duration::from_secs(150);
const SLOWEST_CALL_MS: f64 = 1000.0;

#[derive(clap::Args)]
#[group(id = "overload")]
pub(crate) struct Options {
    /// For overload: only the cases whose name has these words; may be repeated
    #[arg(long)]
    only: Vec<String>,
    /// For overload: multiplies the bounds on time, as a debug build or a busy machine needs
    #[arg(long, default_value_t = 1.0)]
    slack: f64,
}

pub(crate) async fn print(rig: &Rig, Options { only, slack }: &Options) -> Result<()> {
    let is_wanted = |case: &Case| only.is_empty() || only.iter().any(|it| case.what.contains(it));
    let cases = [clients::cases(), limits::cases(), servers::cases(), life::cases()];
    let cases: Vec<_> = cases.into_iter().flatten().filter(is_wanted).collect();
    ensure!(!cases.is_empty(), "no case has those words in its name");
    println!(
        "| Case | What happened | Peak memory | The other agent's call: median, slowest | Holds |\n\
         |---|---|---|---|---|"
    );
    let mut failures = 0;
    for case in &cases {
        let (cells, verdict) = run(rig, case, *slack).await.context(case.what)?;
        let holds = verdict.inspect_err(|_| failures += 1);
        let holds =
            holds.map_or_else(|why| format!("NO: {:.300}", format!("{why:#}")), |()| "yes".into());
        println!("| {} | {cells} | {} |", case.what, holds.replace('\n', " "));
    }
    println!();
    ensure!(failures == 0, "{failures} of {} cases did not hold", cases.len());
    Ok(())
}

/// The middle of the case's row, and whether it held.
async fn run(rig: &Rig, case: &Case, slack: f64) -> Result<(String, Result<()>)> {
    let mut stage = Stage::open(rig, case, slack).await?;
    let played = timeout(TIME_CAP, (case.play)(&mut stage)).await;
    let played = played.context("it took too long").flatten();
    let measured = stage.measure().await;
    stage.close();

    let happened = played.as_deref().unwrap_or("");
    let cells = match &measured {
        Ok(it) => {
            format!("{happened} | {:.0} MB | {:.1} ms, {:.0} ms", it.peak, it.median, it.slowest)
        }
        Err(_) => format!("{happened} | |"),
    };
    let verdict = played.and(measured).and_then(|it| {
        ensure!(
            it.growth <= case.megabytes,
            "it grew {:.0} MB, past {}",
            it.growth,
            case.megabytes
        );
        ensure!(it.slowest <= SLOWEST_CALL_MS * slack, "the other agent waited too long");
        Ok(())
    });
    Ok((cells, verdict))
}
