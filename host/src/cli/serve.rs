//! `codecell serve`.

use std::{io::Write, net::SocketAddr, process::ExitCode};

use futures::FutureExt;

use super::{Problem, STOP_SIGNALS, first_of, listening, signalled};
use crate::{
    config::Config,
    host::Host,
    http_checks::Origins,
    http_server::Listener,
    mcp::{Auth, serve_http},
    ui::{Access, Ui},
};

#[derive(clap::Args)]
pub(super) struct Arguments {
    /// HOST:PORT, or a port on loopback; port 0 takes any free one. Off loopback, serve.tokens must have a token
    #[arg(long, value_name = "ADDRESS", default_value = "127.0.0.1:7327", value_parser = listening::address)]
    listen: SocketAddr,
}

pub(super) async fn run(Arguments { listen }: Arguments, config: Config) -> Result<ExitCode, Problem> {
    let settings = config.serve.clone();
    let auth = Auth::new(&settings, listen).map_err(Problem::WrongUse)?;
    let origins = Origins::new(&settings, listen).map_err(Problem::WrongUse)?;
    let operators = settings.operators().map_err(Problem::WrongUse)?;
    let listener = listening::bind(listen).await?;
    let bound = listener.local_addr()?;
    let listener = Listener::new(listener, &config);
    let _refused_by_browsers =
        (!operators.is_empty()).then(|| listening::keep_browser_out(&config, bound.port())).transpose()?;
    // Polled once, so that the handlers are in place before anybody is told to connect.
    let mut stop = Box::pin(signalled());
    if let Some(early) = stop.as_mut().now_or_never() {
        return early;
    }
    let host = Host::start(config, None)?;
    host.get_ready();
    let page = Ui {
        records: host.records.clone(),
        audit: host.runs.audit.clone(),
        origins,
        access: Access::Operators(operators.into_iter().collect()),
        host: std::future::ready(Ok(host.clone())).boxed().shared(),
        inbox: Default::default(),
    };
    // A closed stderr is no reason not to serve.
    let _ = std::io::stderr().write_all(format!("codecell: listening on http://{bound}/mcp\n").as_bytes());
    let outcome = tokio::select! {
        served = serve_http(host.clone(), listener, auth, &settings, page.routes(), stop) => {
            served.map(|()| ExitCode::SUCCESS).map_err(Problem::from)
        }
        second = async { first_of(STOP_SIGNALS).await.and(first_of(STOP_SIGNALS).await) } => second,
    };
    host.shutdown().await;
    outcome
}
