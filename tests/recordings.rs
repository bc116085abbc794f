//! Replays the recordings that the repository keeps, as a user's own tests would.

use codecell::Replay;

fn replay() -> Replay {
    Replay::new().engine(env!("CARGO_BIN_EXE_codecell"))
}

#[test]
fn the_examples_replay() {
    replay().run(["tests/recordings"]).assert_passed();
}

#[tokio::test]
async fn every_released_format_replays_even_in_an_async_test() {
    replay().run(["tests/formats/recording-1.jsonl"]).assert_passed();
}

#[test]
fn another_cell_fails_with_its_first_difference() {
    let cell = "await catalog.search('send mail');";
    let report = replay().cell(cell).run(["tests/recordings/1-find-the-browser.jsonl"]);
    assert_eq!((report.is_success(), report.passed()), (false, 0));
    let [failure] = report.failures() else { panic!("{report}") };
    assert!(failure.ends_with(r#"happened: catalog.search("send mail") as request 1"#), "{failure}");
}
