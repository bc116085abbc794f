//! `codecell ui`.

use std::{io::Write, net::SocketAddr, process::ExitCode, sync::Arc};

use axum::{response::Redirect, routing::get};
use futures::FutureExt;

use super::{Problem, listening, until_signalled, user_name};
use crate::{
    config::Config,
    host::Host,
    http_checks::Origins,
    http_server::Listener,
    records::Records,
    ui::{Access, Ui},
};
use codecell_tools::policy::Audit;

const USUAL_PORT: u16 = 7328;

#[derive(clap::Args)]
pub(super) struct Arguments {
    /// HOST:PORT, or a port on loopback [default: 127.0.0.1:7328, or a free port if that is taken]
    #[arg(long, value_name = "ADDRESS", value_parser = listening::address)]
    listen: Option<SocketAddr>,
}

pub(super) async fn run(Arguments { listen }: Arguments, config: Config) -> Result<ExitCode, Problem> {
    let listener = match listening::bind(listen.unwrap_or(([127, 0, 0, 1], USUAL_PORT).into())).await {
        Err(_) if listen.is_none() => listening::bind(([127, 0, 0, 1], 0).into()).await,
        listener => listener,
    }?;
    let mut address = listener.local_addr()?;
    let listener = Listener::new(listener, &config);
    let origins = Origins::new(&config.serve, address).map_err(Problem::WrongUse)?;
    if !origins.is_loopback {
        tracing::warn!("the page is served without TLS, so others on the network can read it and its key");
    }
    if address.ip().is_unspecified() {
        address.set_ip([127, 0, 0, 1].into());
    }
    let _refused_by_browsers = listening::keep_browser_out(&config, address.port())?;
    let audit = Arc::new(Audit::open(config.policy.audit_log.as_deref(), Box::new(|_, _| {}))?);
    let records = Records::new(&config);
    // Servers are started only for somebody who looks at the tools.
    let host = async move { Host::start(config, None).map_err(|error| error.to_string()) }.boxed().shared();
    let announce = move |key: &str| {
        drop(writeln!(std::io::stdout(), "Open this address, which works once: http://{address}/ui/#key={key}"))
    };
    let access = Access::by_keys(format!("ui:{}", user_name()), announce);
    let routes = Ui { records, audit, origins, access, host: host.clone(), inbox: Default::default() }.routes();
    let routes = routes.route("/", get(Redirect::temporary("ui/")));
    let outcome = until_signalled(listener.serve(routes, Default::default()).map(|()| Ok(ExitCode::SUCCESS))).await;
    if let Some(Ok(host)) = host.peek() {
        host.shutdown().await;
    }
    outcome
}
