//! Tells a client that its call is alive, so that it goes on waiting.

use std::time::Duration;

use rmcp::{
    Peer, RoleServer,
    model::{ProgressNotificationParam, ProgressToken},
};
use tokio::{sync::watch, time::sleep};

/// A quick cell causes no notification.
const FIRST_AFTER: Duration = Duration::from_millis(250);
const PERIOD: Duration = Duration::from_secs(1);

pub(super) async fn report(peer: &Peer<RoleServer>, token: ProgressToken, activity: watch::Receiver<Vec<String>>) -> ! {
    sleep(FIRST_AFTER).await;
    let mut count = 0.0;
    loop {
        count += 1.0;
        let mut progress = ProgressNotificationParam::new(token.clone(), count);
        progress.message = Some(match activity.borrow().as_slice() {
            [] => "Running the cell".into(),
            [tool] => format!("Calling {tool}"),
            [tool, others @ ..] => format!("Calling {tool} and {} more", others.len()),
        });
        // If the client has gone, the call is being cancelled.
        let _ = peer.notify_progress(progress).await;
        sleep(PERIOD).await;
    }
}
