//! Sends spans to a collector by OTLP, as the OTEL variables ask.

use std::{sync::OnceLock, time::Duration};

use opentelemetry::{KeyValue, trace::TracerProvider};
use opentelemetry_http::{Bytes, HttpClient, HttpError, Request, Response};
use opentelemetry_otlp::{Protocol, SpanExporter, WithExportConfig, WithHttpConfig};
use opentelemetry_sdk::{
    Resource,
    trace::{SdkTracer, SdkTracerProvider},
};

use crate::http_client;

const USUAL_TIMEOUT_MS: u64 = 10_000;
/// How long a collector can hold up the exit.
const FLUSH_TIMEOUT: Duration = Duration::from_secs(3);

pub(super) static TRACER: OnceLock<SdkTracer> = OnceLock::new();

/// It has a thread, so the engine's processes must never start one. Dropping it sends the spans that are left.
/// Start and drop it outside any async runtime.
pub struct Exporter(SdkTracerProvider);

impl Exporter {
    /// Gives nothing unless the variables ask for traces. A fault in them is logged, and stops nothing else.
    pub fn start() -> Option<Self> {
        let started = is_wanted().and_then(|is_wanted| is_wanted.then(Self::build).transpose());
        started.inspect_err(|fault| tracing::warn!("No traces are exported: {fault}")).ok()?
    }

    fn build() -> Result<Self, String> {
        if let Some((name, protocol)) = otlp_setting("PROTOCOL").filter(|(_, value)| !is(value, "http/protobuf")) {
            return Err(format!(
                "{name} is {protocol:?}, and codecell has only http/protobuf. Set it to that, and give the \
                 collector's HTTP endpoint, usually on port 4318."
            ));
        }
        if let Some((name, method)) = otlp_setting("COMPRESSION").filter(|(_, value)| !is(value, "none")) {
            return Err(format!("{name} is {method:?}, and codecell does not compress traces. Unset it."));
        }
        let is_http = |value: &str| url::Url::parse(value).is_ok_and(|url| matches!(url.scheme(), "http" | "https"));
        if let Some((name, _)) = otlp_setting("ENDPOINT").filter(|(_, value)| !is_http(value)) {
            return Err(format!("{name} is not an HTTP URL. Give one such as http://localhost:4318."));
        }
        for (name, _) in ["CERTIFICATE", "CLIENT_CERTIFICATE", "CLIENT_KEY"].into_iter().filter_map(otlp_setting) {
            tracing::warn!("{name} is not read. Use SSL_CERT_FILE for a private authority, or a collector nearby.");
        }
        let exporter = SpanExporter::builder()
            .with_http()
            .with_protocol(Protocol::HttpBinary)
            .with_http_client(Sender::new().map_err(|error| format!("its HTTP client did not start: {error}"))?)
            .build()
            .map_err(|error| format!("{error}. Check the OTEL_EXPORTER_OTLP variables."))?;
        let provider = SdkTracerProvider::builder().with_resource(resource()).with_batch_exporter(exporter).build();
        TRACER.get_or_init(|| provider.tracer("codecell"));
        Ok(Self(provider))
    }
}

impl Drop for Exporter {
    fn drop(&mut self) {
        if let Err(error) = self.0.shutdown_with_timeout(FLUSH_TIMEOUT) {
            tracing::warn!("The last spans were not exported: {error}. Check that the collector is up.");
        }
    }
}

fn is_wanted() -> Result<bool, String> {
    if variable("OTEL_SDK_DISABLED").is_some_and(|value| is(&value, "true")) {
        return Ok(false);
    }
    let Some(names) = variable("OTEL_TRACES_EXPORTER") else { return Ok(otlp_setting("ENDPOINT").is_some()) };
    if let Some(other) = names.split(',').find(|name| !is(name, "otlp") && !is(name, "none")) {
        return Err(format!("OTEL_TRACES_EXPORTER names {other:?}, and codecell has only otlp. Set it to that."));
    }
    Ok(names.split(',').any(|name| is(name, "otlp")))
}

fn resource() -> Resource {
    let resource = Resource::builder().with_attribute(KeyValue::new("service.version", env!("CARGO_PKG_VERSION")));
    let name = Resource::builder().build().get(&"service.name".into());
    let is_named = name.is_some_and(|name| !name.as_str().starts_with("unknown_service"));
    if is_named { resource } else { resource.with_service_name("codecell") }.build()
}

fn is(value: &str, word: &str) -> bool {
    value.trim().eq_ignore_ascii_case(word)
}

fn variable(name: &str) -> Option<String> {
    std::env::var(name).ok().filter(|value| !value.is_empty())
}

/// The name and value of the variable for traces, or else of the one for all signals.
fn otlp_setting(setting: &str) -> Option<(String, String)> {
    let names = [format!("OTEL_EXPORTER_OTLP_TRACES_{setting}"), format!("OTEL_EXPORTER_OTLP_{setting}")];
    names.into_iter().find_map(|name| variable(&name).map(|value| (name, value)))
}

/// The SDK's thread has no Tokio runtime, and the host's has ended by the last flush, so this brings its own.
#[derive(Debug)]
struct Sender {
    client: reqwest::Client,
    runtime: tokio::runtime::Runtime,
}

impl Sender {
    fn new() -> Result<Self, HttpError> {
        let timeout = otlp_setting("TIMEOUT").and_then(|(_, value)| value.parse().ok()).unwrap_or(USUAL_TIMEOUT_MS);
        // Nothing tends a connection between two batches. A redirect would take the headers' keys elsewhere.
        let client = http_client::builder().pool_max_idle_per_host(0).redirect(reqwest::redirect::Policy::none());
        Ok(Self {
            client: client.timeout(Duration::from_millis(timeout)).build()?,
            runtime: tokio::runtime::Builder::new_current_thread().enable_all().build()?,
        })
    }
}

#[async_trait::async_trait]
impl HttpClient for Sender {
    async fn send_bytes(&self, request: Request<Bytes>) -> Result<Response<Bytes>, HttpError> {
        self.runtime.block_on(self.client.send_bytes(request)).map_err(|error| match error.downcast() {
            Ok(error) => {
                // The SDK says only "network error".
                let cause = http_client::root_cause(*error);
                tracing::warn!("The trace collector did not answer: {cause}. Check OTEL_EXPORTER_OTLP_ENDPOINT.");
                cause.into()
            }
            Err(other) => other,
        })
    }
}
