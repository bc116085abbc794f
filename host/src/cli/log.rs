//! The log, on stderr.

use std::io::{self, IsTerminal};

use tracing_subscriber::EnvFilter;

#[derive(Clone, Copy, clap::ValueEnum)]
pub(super) enum Format {
    Text,
    /// One object a line
    Json,
}

/// `usual` is the filter unless `RUST_LOG` has one.
pub(super) fn start(format: Format, usual: &str) {
    let wanted = std::env::var("RUST_LOG").ok().filter(|wanted| !wanted.is_empty()).unwrap_or_else(|| usual.into());
    // These libraries log whole messages, with their arguments and results, so they must be asked for by name.
    // Never logged: the WebSocket handshake, with the credentials of a `cdpUrl`, and OAuth's codes and ID tokens.
    let never = "tungstenite::handshake::client=off,rmcp::transport::auth=off";
    // At debug, the trace exporter logs its URL, which may hold a credential.
    let filter = EnvFilter::new(format!("rmcp=off,tungstenite=off,opentelemetry-otlp=warn,{wanted},{never}"));
    // With internal errors on, a closed stderr is reported on stderr, which panics.
    let log = tracing_subscriber::fmt().with_env_filter(filter).with_writer(io::stderr).log_internal_errors(false);
    match format {
        Format::Text => log.with_ansi(io::stderr().is_terminal()).init(),
        Format::Json => log.json().init(),
    }
}
