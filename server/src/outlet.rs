//! Standard output and error for a process that must not wait for their readers.
//!
//! A thread does the writing. Lines that do not fit its queue are dropped and counted, and it says
//! how many once it is read again.

use std::{
    io::{self, Write},
    mem,
    sync::Once,
    thread,
    time::Duration,
};

use parking_lot::{Condvar, Mutex};

const MAX_QUEUED_BYTES: usize = 1 << 20;
/// How long the end of the process waits for a reader.
const PATIENCE: Duration = Duration::from_secs(1);

pub(crate) static STDOUT: Outlet = Outlet::new(|text| io::stdout().write_all(text));
pub(crate) static STDERR: Outlet = Outlet::new(|text| io::stderr().write_all(text));

pub(crate) struct Outlet {
    write: fn(&[u8]) -> io::Result<()>,
    queue: Mutex<Queue>,
    changed: Condvar,
    writer: Once,
}

struct Queue {
    text: Vec<u8>,
    is_being_written: bool,
    dropped: u64,
}

impl Outlet {
    const fn new(write: fn(&[u8]) -> io::Result<()>) -> Self {
        let queue = Mutex::new(Queue { text: Vec::new(), is_being_written: false, dropped: 0 });
        Self { write, queue, changed: Condvar::new(), writer: Once::new() }
    }

    pub(crate) fn say(&'static self, line: &str) {
        self.push(format!("{line}\n").as_bytes());
    }

    /// Waits a moment for what is queued to be written.
    pub(crate) fn finish(&self) {
        let is_busy = |queue: &mut Queue| queue.is_being_written || !queue.text.is_empty();
        self.changed.wait_while_for(&mut self.queue.lock(), is_busy, PATIENCE);
    }

    fn push(&'static self, line: &[u8]) {
        // With no thread the queue fills, and that is counted too.
        let start = || _ = thread::Builder::new().name("outlet".into()).spawn(|| self.write_out());
        self.writer.call_once(start);
        let mut queue = self.queue.lock();
        if queue.text.len() < MAX_QUEUED_BYTES {
            queue.text.extend_from_slice(line);
            self.changed.notify_all();
        } else {
            queue.dropped += 1;
        }
    }

    fn write_out(&self) {
        let mut reported = 0;
        loop {
            let mut queue = self.queue.lock();
            queue.is_being_written = false;
            self.changed.notify_all();
            self.changed.wait_while(&mut queue, |queue| queue.text.is_empty());
            queue.is_being_written = true;
            let (mut text, dropped) = (mem::take(&mut queue.text), queue.dropped);
            drop(queue);
            if let lost @ 1.. = dropped - mem::replace(&mut reported, dropped) {
                _ = writeln!(text, "{lost} lines were dropped here, as nothing was reading them");
            }
            // There is nowhere left to report a failure.
            _ = (self.write)(&text);
        }
    }
}

/// Each write is one line, as the log makes them.
impl Write for &'static Outlet {
    fn write(&mut self, line: &[u8]) -> io::Result<usize> {
        self.push(line);
        Ok(line.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn lines_that_nobody_reads_are_dropped_and_counted() {
        static READ: Mutex<Vec<u8>> = Mutex::new(Vec::new());
        static OUTLET: Outlet = Outlet::new(|text| READ.lock().write_all(text));
        let (line, stuck_reader) = ("x".repeat(1023), READ.lock());
        (0..3000).for_each(|_| OUTLET.say(&line));
        let dropped = OUTLET.queue.lock().dropped;
        assert!(dropped >= 3000 - 2048);

        drop(stuck_reader);
        let tally = |line: &str| line.split_once(" lines").map_or(1, |(n, _)| n.parse().unwrap());
        while String::from_utf8_lossy(&READ.lock()).lines().map(tally).sum::<u64>() < 3000 {
            OUTLET.finish();
        }
        let kept = String::from_utf8_lossy(&READ.lock()).lines().filter(|it| *it == line).count();
        assert_eq!(kept as u64 + dropped, 3000);
    }
}
