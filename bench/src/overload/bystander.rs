//! The agent that only makes small calls. It has a thread, so the bench's own work cannot slow it.

use std::{sync::mpsc, thread, time::Duration};

use anyhow::{Context as _, Result};
use tokio::{
    sync::oneshot,
    time::{Instant, sleep, timeout},
};

use crate::{load::Connection, traffic::Traffic};

const PAUSE: Duration = Duration::from_millis(5);
const PATIENCE: Duration = Duration::from_secs(30);
/// It keeps coming back, to show that there is room for it.
const CALLS_A_CONNECTION: u64 = 20;

pub(super) struct Bystander {
    times: mpsc::Receiver<f64>,
    stop: oneshot::Sender<()>,
    ended: oneshot::Receiver<Result<()>>,
    seen: Vec<f64>,
}

impl Bystander {
    pub(super) fn start(call: Traffic) -> Result<Self> {
        let (timed, times) = mpsc::channel();
        let ((stop, stopped), (end, ended)) = (oneshot::channel(), oneshot::channel());
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
        thread::spawn(move || end.send(runtime.block_on(keep_calling(&call, &timed, stopped))));
        Ok(Self { times, stop, ended, seen: Vec::new() })
    }

    /// The times of the calls that end within `period`, in milliseconds.
    pub(super) async fn watch(&mut self, period: Duration) -> Vec<f64> {
        self.seen.extend(self.times.try_iter());
        sleep(period).await;
        let times: Vec<_> = self.times.try_iter().collect();
        self.seen.extend(&times);
        times
    }

    /// The times of all calls, of which there is at least one. Fails if any call did.
    pub(super) async fn finish(self) -> Result<Vec<f64>> {
        drop(self.stop);
        self.ended.await?.context("a call of the other agent failed")?;
        Ok(self.seen.into_iter().chain(self.times).collect())
    }
}

async fn keep_calling(
    call: &Traffic,
    timed: &mpsc::Sender<f64>,
    mut stopped: oneshot::Receiver<()>,
) -> Result<()> {
    let mut connection = Connection::open(call).await?;
    for serial in 1.. {
        let start = Instant::now();
        let exchange = async {
            if serial % CALLS_A_CONNECTION == 0 {
                connection = Connection::open(call).await?;
            }
            connection.exchange(serial).await
        };
        timeout(PATIENCE, exchange).await??;
        timed.send(start.elapsed().as_secs_f64() * 1e3)?;
        if timeout(PAUSE, &mut stopped).await.is_ok() {
            break;
        }
    }
    Ok(())
}
