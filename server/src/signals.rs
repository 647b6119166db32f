//! SIGTERM and SIGINT, which ask for an orderly end, and SIGXFSZ, which must not bring one about.

use std::{io, time::Duration};

use tokio::{
    signal::unix::{Signal, SignalKind, signal},
    time::sleep,
};

/// Makes a write past the limit on a file's size fail, as one to a full disk does.
///
/// The signal is caught, not ignored, since children would inherit that. The handler stays for good.
pub(crate) fn survive_file_size_limit() -> io::Result<()> {
    signal(SignalKind::from_raw(rustix::process::Signal::XFSZ.as_raw())).map(drop)
}

pub(crate) struct StopSignals {
    terminate: Signal,
    interrupt: Signal,
}

impl StopSignals {
    pub(crate) fn new() -> io::Result<Self> {
        let terminate = signal(SignalKind::terminate())?;
        Ok(Self { terminate, interrupt: signal(SignalKind::interrupt())? })
    }

    pub(crate) async fn next(&mut self) {
        tokio::select! {
            _ = self.terminate.recv() => {}
            _ = self.interrupt.recv() => {}
        }
    }

    /// A further signal. Not an early one: a wrapper often repeats what the whole group was sent.
    pub(crate) async fn insisted(&mut self) {
        let echoes = async {
            loop {
                self.next().await
            }
        };
        tokio::select! {
            () = echoes => {}
            () = sleep(Duration::from_millis(500)) => {}
        }
        self.next().await;
    }
}
