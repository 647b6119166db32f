//! A process under measurement: what it has used, from `/proc`. It is stopped when dropped.

use std::{
    fs,
    net::TcpListener,
    process::{Child, Command, ExitStatus},
    time::Duration,
};

use anyhow::{Context as _, Result, bail};
use rustix::process::{Pid, Resource, Rlimit, Signal, kill_process, prlimit};
use tokio::{net::TcpStream, time};

pub(crate) struct Process {
    child: Child,
    has_ended: bool,
}

impl Process {
    /// Starts `command` and waits until it accepts connections on `port`.
    pub(crate) async fn listening(command: &mut Command, port: u16) -> Result<Self> {
        let child = command.spawn().with_context(|| format!("cannot start {command:?}"))?;
        let mut process = Self { child, has_ended: false };
        while TcpStream::connect(("127.0.0.1", port)).await.is_err() {
            if let Some(status) = process.child.try_wait()? {
                process.has_ended = true;
                bail!("{command:?} ended with {status}");
            }
            time::sleep(Duration::from_millis(1)).await;
        }
        Ok(process)
    }

    /// User and system time of all its threads.
    pub(crate) fn cpu_time(&self) -> Result<Duration> {
        let stat = fs::read_to_string(format!("/proc/{}/stat", self.child.id()))?;
        let (_, fields) = stat.rsplit_once(") ").context("unreadable stat")?;
        let ticks = fields.split(' ').skip(11).take(2).map(str::parse::<u32>);
        let ticks: u32 = ticks.sum::<Result<_, _>>()?;
        Ok(Duration::from_secs(1) * ticks / u32::try_from(rustix::param::clock_ticks_per_second())?)
    }

    /// The most memory it has had resident, in MB.
    pub(crate) fn peak_memory(&self) -> Result<f64> {
        self.megabytes("VmHWM:")
    }

    /// In MB.
    pub(crate) fn memory(&self) -> Result<f64> {
        self.megabytes("VmRSS:")
    }

    pub(crate) fn descriptors(&self) -> Result<usize> {
        Ok(fs::read_dir(format!("/proc/{}/fd", self.child.id()))?.count())
    }

    pub(crate) fn children(&self) -> Result<usize> {
        let parent = format!("\nPPid:\t{}\n", self.child.id());
        let statuses = fs::read_dir("/proc")?
            .filter_map(|entry| fs::read_to_string(entry.ok()?.path().join("status")).ok());
        Ok(statuses.filter(|status| status.contains(&parent)).count())
    }

    /// From files and pipes.
    pub(crate) fn bytes_read(&self) -> Result<u64> {
        let counts = fs::read_to_string(format!("/proc/{}/io", self.child.id()))?;
        let count = counts.lines().find_map(|line| line.strip_prefix("rchar: "));
        Ok(count.context("unreadable counts")?.parse()?)
    }

    pub(crate) fn limit_file_size(&self, bytes: Option<u64>) -> Result<()> {
        let limit = Rlimit { current: bytes, maximum: None };
        prlimit(Some(Pid::from_child(&self.child)), Resource::Fsize, limit)?;
        Ok(())
    }

    /// Sends SIGTERM, and waits for the end.
    pub(crate) async fn stop(&mut self) -> Result<ExitStatus> {
        self.signal(Signal::TERM)?;
        loop {
            if let Some(status) = self.child.try_wait()? {
                self.has_ended = true;
                return Ok(status);
            }
            time::sleep(Duration::from_millis(20)).await;
        }
    }

    /// As `kill -9` does.
    pub(crate) fn kill(&self) -> Result<()> {
        self.signal(Signal::KILL)
    }

    /// Once it has been waited for, its id may be another's.
    fn signal(&self, signal: Signal) -> Result<()> {
        if self.has_ended {
            Ok(())
        } else {
            Ok(kill_process(Pid::from_child(&self.child), signal)?)
        }
    }

    fn megabytes(&self, field: &str) -> Result<f64> {
        let status = fs::read_to_string(format!("/proc/{}/status", self.child.id()))?;
        let line = status.lines().find_map(|line| line.strip_prefix(field));
        let kibibytes: f64 =
            line.context("the process has ended")?.trim_end_matches("kB").trim().parse()?;
        Ok(kibibytes * 1024.0 / 1e6)
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        _ = self.signal(Signal::TERM);
        _ = self.child.wait();
    }
}

pub(crate) fn free_port() -> Result<u16> {
    Ok(TcpListener::bind("127.0.0.1:0")?.local_addr()?.port())
}
