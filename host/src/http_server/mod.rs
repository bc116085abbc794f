//! Accepts the connections of `serve` and `ui`, and bounds what a slow or silent one can hold.

mod bodies;
mod places;

use std::{pin::pin, sync::Arc, time::Duration};

use axum::{
    Router,
    extract::Request,
    http::{StatusCode, header::RETRY_AFTER},
    middleware,
};
use hyper::{
    server::conn::http1,
    service::{Service, service_fn},
};
use hyper_util::{
    rt::{TokioIo, TokioTimer},
    service::TowerToHyperService,
};
use tokio::{
    net::{TcpListener, TcpStream},
    sync::Semaphore,
    time::{sleep, timeout},
};
use tokio_util::sync::CancellationToken;

pub(crate) use self::places::trust;
use self::places::{Place, Places};
use crate::{config::Config, open_files::Shares};

/// For the headers of a connection's first request.
const FIRST_HEADERS_TIMEOUT: Duration = Duration::from_secs(10);
/// For those of a later one, from the last answer. Proxies commonly keep an idle connection for 60 or 90 s.
const HEADERS_TIMEOUT: Duration = Duration::from_secs(120);
const MAX_HEADER_BYTES: usize = 64 << 10;
/// Connections that are being told that there is no room, and how long each has to hear it.
const MAX_TURNED_AWAY: usize = 8;
const TURN_AWAY_TIMEOUT: Duration = Duration::from_secs(1);

pub(crate) struct Listener {
    socket: TcpListener,
    max_connections: usize,
}

impl Listener {
    pub fn new(socket: TcpListener, config: &Config) -> Self {
        Self { socket, max_connections: Shares::of_listener(config).connections }
    }

    /// Serves until `stop`, and then until the answers in progress have been written.
    pub async fn serve(mut self, routes: Router, stop: CancellationToken) {
        let routes = routes.layer(middleware::from_fn_with_state(bodies::total(), bodies::bound)).with_state(());
        let (places, turned_away) = (Places::new(self.max_connections), Arc::new(Semaphore::new(MAX_TURNED_AWAY)));
        let accepting = async {
            loop {
                // axum's `accept` logs a failure, and tries again.
                let (socket, _) = axum::serve::Listener::accept(&mut self.socket).await;
                if let Some(place) = places.take().await {
                    tokio::spawn(converse(socket, place, routes.clone(), stop.clone()));
                } else {
                    let (permit, most) = (turned_away.clone().acquire_owned().await, self.max_connections);
                    tokio::spawn(async move {
                        turn_away(socket, most).await;
                        drop(permit);
                    });
                }
            }
        };
        stop.run_until_cancelled(accepting).await;
        drop(self.socket);
        places.all_left().await;
    }
}

fn protocol() -> http1::Builder {
    let mut builder = http1::Builder::new();
    builder.timer(TokioTimer::new()).header_read_timeout(HEADERS_TIMEOUT).max_buf_size(MAX_HEADER_BYTES);
    builder
}

async fn converse(socket: TcpStream, place: Place, routes: Router, stop: CancellationToken) {
    // An answer is several small writes. A socket that refuses the option is only slower.
    let _ = socket.set_nodelay(true);
    let (routes, has_spoken) = (TowerToHyperService::new(routes), CancellationToken::new());
    let service = service_fn(|mut request: Request<_>| {
        has_spoken.cancel();
        request.extensions_mut().insert(place.peer());
        routes.call(request)
    });
    let mut connection = pin!(protocol().serve_connection(TokioIo::new(socket), service));
    tokio::select! {
        biased;
        _ = &mut connection => {}
        () = place.lost() => {}
        Some(()) = has_spoken.run_until_cancelled(sleep(FIRST_HEADERS_TIMEOUT)) => {}
        () = stop.cancelled() => {
            connection.as_mut().graceful_shutdown();
            let _ = connection.await;
        }
    }
}

async fn turn_away(socket: TcpStream, most: usize) {
    let cause = format!(
        "overloaded: {most} connections are open, which is the limit. Close one, or try again in a moment. A low \
         limit on open files lowers it (`ulimit -n`, or LimitNOFILE in systemd).\n"
    );
    let refusal = (StatusCode::SERVICE_UNAVAILABLE, [(RETRY_AFTER, "1")], cause);
    let service = TowerToHyperService::new(Router::new().fallback(refusal));
    let connection = protocol().keep_alive(false).serve_connection(TokioIo::new(socket), service);
    let _ = timeout(TURN_AWAY_TIMEOUT, connection).await;
}
