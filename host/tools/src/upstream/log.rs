//! What a server prints besides messages. It goes to the debug log, and its end explains a failure.

use std::collections::VecDeque;

use parking_lot::Mutex;
use tokio::io::{AsyncBufReadExt, AsyncRead, AsyncReadExt, BufReader};

use crate::upstream::settings::{Endpoint, ServerConfig};

const MAX_READ_BYTES: u64 = 64 * 1024;
const MAX_LINE_BYTES: usize = 400;
const MAX_TAIL_BYTES: usize = 1500;
/// Shorter values, such as `1` or `debug`, are not credentials, and hiding them would garble the text.
const MIN_SECRET_BYTES: usize = 8;

pub(super) struct ServerLog {
    pub server: String,
    /// What may be a credential, and the name that stands for it. The longest come first.
    secrets: Vec<(String, String)>,
    tail: Mutex<VecDeque<String>>,
}

impl ServerLog {
    pub fn new(config: &ServerConfig) -> Self {
        let mut secrets = Vec::new();
        match &config.endpoint {
            Endpoint::Stdio(program) => secrets.extend(program.env.clone()),
            Endpoint::Http(remote) => {
                for (name, value) in &remote.headers {
                    secrets.extend(value.split([' ', ';']).map(|word| (name.clone(), word.to_owned())));
                }
                let parts = remote.url.split(['/', '?', '&', '=', ':', '@', '#']);
                secrets.extend(parts.map(|part| ("url".to_owned(), part.to_owned())));
            }
            Endpoint::Unusable(_) => {}
        }
        secrets.retain(|(_, value)| value.len() >= MIN_SECRET_BYTES);
        secrets.sort_by_key(|(_, value)| std::cmp::Reverse(value.len()));
        Self { server: config.name.clone(), secrets, tail: Mutex::default() }
    }

    /// Reads `stream` to its end, so that the server never blocks on writing to it.
    pub async fn drain(&self, stream: impl AsyncRead + Unpin) {
        let mut reader = BufReader::new(stream);
        let mut line = Vec::new();
        while let Ok(1..) = (&mut reader).take(MAX_READ_BYTES).read_until(b'\n', &mut line).await {
            self.record(&String::from_utf8_lossy(&line));
            line.clear();
        }
    }

    pub fn redact(&self, text: &str) -> String {
        self.secrets.iter().fold(text.to_owned(), |text, (name, value)| text.replace(value, &format!("${name}")))
    }

    pub fn clear(&self) {
        self.tail.lock().clear();
    }

    pub fn record(&self, line: &str) {
        let line = self.redact(line.trim_end());
        if line.is_empty() {
            return;
        }
        tracing::debug!(server = self.server, "{line}");
        let mut tail = self.tail.lock();
        tail.push_back(line[..line.floor_char_boundary(MAX_LINE_BYTES)].to_owned());
        while tail.iter().map(|line| line.len() + 1).sum::<usize>() > MAX_TAIL_BYTES {
            tail.pop_front();
        }
    }

    pub fn tail(&self) -> String {
        self.tail.lock().make_contiguous().join("\n")
    }
}
