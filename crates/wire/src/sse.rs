//! Server-sent events, as the HTML standard frames them.

use bytes::{Buf, Bytes, BytesMut};
use compact_str::CompactString;

use crate::{Json, Slices};

pub const CONTENT_TYPE: &str = "text/event-stream";

/// A comment that keeps a silent stream open through proxies.
pub const KEEPALIVE: Bytes = Bytes::from_static(b": keepalive\n\n");

const BOM: &[u8] = b"\xEF\xBB\xBF";

/// One encoded message as an event. `id` must not contain a line break.
pub fn event(id: Option<&str>, message: Slices) -> Slices {
    match id {
        None => message.one_line("event: message\ndata: ", "\n\n"),
        Some(id) => message.one_line(&format!("event: message\nid: {id}\ndata: "), "\n\n"),
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Event {
    /// The `event` field; `message` when there was none.
    pub name: CompactString,
    pub data: Bytes,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[error("an event is longer than the limit of {limit} bytes")]
pub struct TooLong {
    pub limit: usize,
}

/// Turns the chunks of a stream into events, however the chunks are cut.
///
/// Each byte is searched once, and an event that arrives in one chunk is not copied.
#[derive(Debug)]
pub struct Decoder {
    limit: usize,
    unread: Bytes,
    partial_line: BytesMut,
    after_carriage_return: bool,
    past_first_line: bool,
    name: Option<CompactString>,
    /// The data lines so far, joined.
    data: Option<Bytes>,
    last_id: Option<String>,
    retry_ms: Option<u64>,
}

impl Decoder {
    /// `limit` bounds the size of one event.
    pub fn new(limit: usize) -> Self {
        Self {
            limit,
            unread: Bytes::new(),
            partial_line: BytesMut::new(),
            after_carriage_return: false,
            past_first_line: false,
            name: None,
            data: None,
            last_id: None,
            retry_ms: None,
        }
    }

    pub fn push(&mut self, chunk: Bytes) {
        self.unread =
            if self.unread.is_empty() { chunk } else { [&*self.unread, &*chunk].concat().into() };
    }

    /// The next event that has data, or `None` until more is pushed.
    pub fn next_event(&mut self) -> Result<Option<Event>, TooLong> {
        while let Some(line) = self.next_line()? {
            if !line.is_empty() {
                self.read_field(line);
            } else if let Some(event) = self.take_event() {
                return Ok(Some(event));
            }
        }
        Ok(None)
    }

    /// The event being read, if it already holds a whole JSON object.
    ///
    /// For a stream that ended or fell silent without the blank line after its last event.
    pub fn unterminated_event(&mut self) -> Option<Event> {
        let last_line = Bytes::copy_from_slice(&self.partial_line);
        let (field, value) = split_field(last_line);
        let data = match field == "data" {
            true => with_line(self.data.clone(), value),
            false => self.data.clone()?,
        };
        let data = Json::parse(data).ok().filter(|json| json.text().ends_with('}'))?;
        self.partial_line.clear();
        self.data = Some(data.as_bytes().clone());
        self.take_event()
    }

    /// How many bytes of an unfinished event are kept.
    pub fn buffered(&self) -> usize {
        self.data.as_ref().map_or(0, Bytes::len) + self.partial_line.len()
    }

    /// The id to resume from.
    pub fn last_id(&self) -> Option<&str> {
        self.last_id.as_deref()
    }

    /// How long the server asked us to wait before reconnecting.
    pub fn retry_ms(&self) -> Option<u64> {
        self.retry_ms
    }

    fn next_line(&mut self) -> Result<Option<Bytes>, TooLong> {
        if !self.unread.is_empty()
            && std::mem::take(&mut self.after_carriage_return)
            && self.unread.starts_with(b"\n")
        {
            self.unread.advance(1);
        }
        let end = memchr::memchr2(b'\n', b'\r', &self.unread);
        let mut line = self.unread.split_to(end.unwrap_or(self.unread.len()));
        if self.buffered() + line.len() > self.limit {
            return Err(TooLong { limit: self.limit });
        }
        if end.is_none() {
            self.partial_line.extend_from_slice(&line);
            return Ok(None);
        }
        self.after_carriage_return = self.unread.get_u8() == b'\r';
        if !self.partial_line.is_empty() {
            self.partial_line.extend_from_slice(&line);
            line = std::mem::take(&mut self.partial_line).freeze();
        }
        if !std::mem::replace(&mut self.past_first_line, true) && line.starts_with(BOM) {
            line.advance(BOM.len());
        }
        Ok(Some(line))
    }

    fn read_field(&mut self, line: Bytes) {
        let (field, value) = split_field(line);
        let text = || String::from_utf8_lossy(&value);
        match &*field {
            b"data" => self.data = Some(with_line(self.data.take(), value)),
            b"event" if !value.is_empty() => self.name = Some(text().into()),
            b"id" if !value.contains(&0) => self.last_id = Some(text().into_owned()),
            b"retry" => self.retry_ms = text().parse().ok().or(self.retry_ms),
            _ => {}
        }
    }

    fn take_event(&mut self) -> Option<Event> {
        let name = self.name.take().unwrap_or(CompactString::const_new("message"));
        let data = self.data.take()?;
        (!data.is_empty()).then_some(Event { name, data })
    }
}

fn split_field(mut line: Bytes) -> (Bytes, Bytes) {
    let Some(colon) = memchr::memchr(b':', &line) else { return (line, Bytes::new()) };
    let field = line.split_to(colon);
    line.advance(if line.starts_with(b": ") { 2 } else { 1 });
    (field, line)
}

/// Grows `data` in place where nothing else shares it, so many short lines cost only their bytes.
fn with_line(data: Option<Bytes>, line: Bytes) -> Bytes {
    let Some(mut data) = data.map(BytesMut::from) else { return line };
    data.extend_from_slice(b"\n");
    data.extend_from_slice(&line);
    data.freeze()
}
