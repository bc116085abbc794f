//! Cuts a JSON-RPC stream into lines of bounded size, and finds a line's id when it cannot be parsed.

use codecell_js::strings::repair_surrogates;
use serde_json::Value;
use tokio::io::{AsyncBufReadExt, AsyncRead, AsyncReadExt, BufReader};

const CHUNK_BYTES: usize = 64 * 1024;
const MAX_MEMBER_BYTES: usize = 128;

pub enum Line {
    /// Invalid UTF-8 and escapes of half a surrogate pair have become U+FFFD.
    Whole(String),
    Oversized(Outline),
}

pub struct Lines<R> {
    reader: BufReader<R>,
    max_bytes: usize,
    partial: Vec<u8>,
    /// Set while the rest of an oversized line is skipped.
    skipping: Option<Outline>,
}

impl<R: AsyncRead + Unpin> Lines<R> {
    pub fn new(stream: R, max_bytes: usize) -> Self {
        Self { reader: BufReader::with_capacity(CHUNK_BYTES, stream), max_bytes, partial: Vec::new(), skipping: None }
    }

    /// Gives `None` at the end of the stream. Dropping the future loses nothing.
    pub async fn next(&mut self) -> Option<Line> {
        loop {
            let read = (&mut self.reader).take(CHUNK_BYTES as u64).read_until(b'\n', &mut self.partial).await.ok()?;
            if read == 0 && self.partial.is_empty() {
                return None;
            }
            let ended = read == 0 || self.partial.ends_with(b"\n");
            if self.skipping.is_some() || self.partial.len() > self.max_bytes {
                self.skipping.get_or_insert_default().feed(&std::mem::take(&mut self.partial));
                if ended {
                    return self.skipping.take().map(Line::Oversized);
                }
            } else if ended {
                return Some(Line::Whole(repaired_text(std::mem::take(&mut self.partial))));
            }
        }
    }
}

/// Turns invalid UTF-8, and escapes of half a surrogate pair, into U+FFFD.
pub(crate) fn repaired_text(mut json: Vec<u8>) -> String {
    repair_surrogates(&mut json);
    String::from_utf8(json).unwrap_or_else(|error| String::from_utf8_lossy(error.as_bytes()).into())
}

/// The top-level members of a JSON-RPC message, found in constant memory and whatever its values hold.
#[derive(Default)]
pub struct Outline {
    pub id: Value,
    has_version: bool,
    has_method: bool,
    has_outcome: bool,
    depth: usize,
    in_string: bool,
    escaped: bool,
    /// The start of the top-level member being read.
    member: Vec<u8>,
}

impl Outline {
    pub fn of(line: &str) -> Self {
        let mut outline = Self::default();
        outline.feed(line.as_bytes());
        outline
    }

    pub fn is_reply(&self) -> bool {
        (self.has_version || (self.has_outcome && !self.id.is_null())) && !self.has_method
    }

    fn feed(&mut self, bytes: &[u8]) {
        for &byte in bytes {
            match byte {
                b'\n' => self.end_member(),
                _ if self.escaped => self.escaped = false,
                b'\\' if self.in_string => self.escaped = true,
                b'"' => self.in_string = !self.in_string,
                _ if self.in_string => {}
                b'{' | b'[' => {
                    self.depth += 1;
                    continue;
                }
                b',' | b'}' | b']' => {
                    if self.depth == 1 {
                        self.end_member();
                    }
                    self.depth = self.depth.saturating_sub(usize::from(byte != b','));
                    continue;
                }
                _ => {}
            }
            if self.depth == 1 && self.member.len() < MAX_MEMBER_BYTES {
                self.member.push(byte);
            }
        }
    }

    fn end_member(&mut self) {
        let member = std::mem::take(&mut self.member);
        match String::from_utf8_lossy(&member).split_once(':').map(|(key, value)| (key.trim(), value)) {
            Some(("\"id\"", value)) => self.id = serde_json::from_str(value).unwrap_or_default(),
            Some(("\"jsonrpc\"", _)) => self.has_version = true,
            Some(("\"method\"", _)) => self.has_method = true,
            Some(("\"result\"" | "\"error\"", _)) => self.has_outcome = true,
            _ => {}
        }
    }
}
