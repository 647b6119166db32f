//! The lines of a pipe, with a bound on their length.

use bytes::{Bytes, BytesMut};
use somahub_kit::memory::Charge;
use tokio::io::{AsyncRead, AsyncReadExt as _};

const READ_SIZE: usize = 8 << 10;
/// A buffer that grew past this for one long line is given back.
const LARGEST_KEPT_BUFFER: usize = 256 << 10;

#[derive(Debug, PartialEq, Eq)]
pub(super) enum Line {
    Whole(Bytes),
    /// The start of a line that passed the limit.
    TooLong(Bytes),
    /// This many more bytes of that line were thrown away.
    Skipped(usize),
}

pub(super) struct Lines<R> {
    reader: R,
    limit: usize,
    buffer: BytesMut,
    /// For the line that is being read.
    charge: Charge,
    searched: usize,
    skipping: bool,
}

impl<R: AsyncRead + Unpin> Lines<R> {
    pub(super) fn new(reader: R, limit: usize, charge: Charge) -> Self {
        Self { reader, limit, buffer: BytesMut::new(), charge, searched: 0, skipping: false }
    }

    /// `None` once the pipe has closed. No input is lost if this is cancelled.
    pub(super) async fn next(&mut self) -> Option<Line> {
        loop {
            let end =
                memchr::memchr(b'\n', &self.buffer[self.searched..]).map(|at| self.searched + at);
            let is_too_long = end.unwrap_or(self.buffer.len()) > self.limit;
            if end.is_some() || is_too_long || self.skipping && !self.buffer.is_empty() {
                let text = self.take(end.map_or(self.buffer.len(), |end| end + 1));
                return Some(match std::mem::replace(&mut self.skipping, end.is_none()) {
                    true => Line::Skipped(text.len()),
                    false if is_too_long => Line::TooLong(text),
                    false => Line::Whole(text),
                });
            }
            self.searched = self.buffer.len();
            self.charge.wait_for(self.buffer.len()).await;
            if self.buffer.capacity() - self.buffer.len() < READ_SIZE / 2 {
                self.buffer.reserve(READ_SIZE.max(self.buffer.len()));
            }
            if self.reader.read_buf(&mut self.buffer).await.unwrap_or(0) == 0 {
                let rest = self.take(self.buffer.len());
                return (!rest.is_empty()).then_some(Line::Whole(rest));
            }
        }
    }

    fn take(&mut self, length: usize) -> Bytes {
        let text = self.buffer.split_to(length).freeze();
        if length > LARGEST_KEPT_BUFFER {
            self.buffer = BytesMut::from(&*self.buffer);
        }
        self.searched = 0;
        text
    }
}

#[cfg(test)]
mod tests {
    use futures_util::FutureExt as _;
    use proptest::{collection::vec, prelude::*, test_runner::RngSeed};
    use somahub_kit::memory::Budget;

    use super::*;

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..ProptestConfig::default() })]

        #[test]
        fn lines_do_not_depend_on_how_the_input_is_cut(chunks in vec("[ab\n]{1,12}", 0..12)) {
            const LIMIT: usize = 5;
            let mut reader: Box<dyn AsyncRead + Unpin> = Box::new(tokio::io::empty());
            for chunk in &chunks {
                reader = Box::new(reader.chain(chunk.as_bytes()));
            }
            let mut lines = Lines::new(reader, LIMIT, Budget::default().charge(""));
            let mut lines = std::iter::from_fn(|| lines.next().now_or_never().flatten())
                .filter(|line| !matches!(line, Line::Skipped(_)));
            for expected in chunks.concat().split_inclusive('\n') {
                let line = lines.next();
                if expected.trim_end().len() > LIMIT {
                    prop_assert!(matches!(line, Some(Line::TooLong(_))));
                } else {
                    prop_assert_eq!(line, Some(Line::Whole(expected.to_owned().into())));
                }
            }
            prop_assert_eq!(lines.next(), None);
        }
    }
}
