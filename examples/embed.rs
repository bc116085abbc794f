//! Gives cells a Rust function as a tool. Run it with `cargo run --example embed`.

use codecell::{Host, Status};

#[derive(serde::Deserialize, schemars::JsonSchema)]
struct Trip {
    /// How many people travel.
    seats: u32,
}

async fn fare(trip: Trip) -> Result<u32, &'static str> {
    if trip.seats > 40 { Err("The ferry has 40 seats.") } else { Ok(trip.seats * 12) }
}

const CELL: &str = "
    const fares = await Promise.all([1, 4].map((seats) => fare({ seats })));
    await yield_control();
    return fares;";

fn main() -> Result<(), Box<dyn std::error::Error>> {
    // Before any thread starts, so not under #[tokio::main].
    codecell::init();
    tokio::runtime::Runtime::new()?.block_on(async {
        let host = Host::builder().without_browser().tool("fare", "Prices a crossing.", fare).start().await?;
        let mut answer = host.exec(CELL).await;
        while let Status::Waiting { run_id, .. } = &answer.status {
            answer = host.wait(run_id).await;
        }
        println!("{}", answer.json);
        host.shutdown().await;
        Ok(())
    })
}
