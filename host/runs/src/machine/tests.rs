//! Races and retry rules, as tables. A script is a list of words, and gives a trace of the machine's commands.

use std::sync::Arc;

use uuid::Uuid;

use super::{
    simulation::{
        cell::Op::{self, *},
        tools::{self, Tools},
    },
    *,
};
use crate::journal::Retry;

/// What happens next to a run.
#[derive(Clone)]
enum Event {
    Request(Op),
    Reply(u32),
    Suspend,
    Wrote(WriteOutcome),
    Decide(u32, Verdict),
    /// The process dies, and another takes what storage had.
    Crash,
    Stop,
}
use Event::*;

const WRITTEN: Event = Wrote(WriteOutcome::Written);
const LOST: Event = Wrote(WriteOutcome::ClaimLost);

fn failed() -> Event {
    Wrote(WriteOutcome::Failed("the disk is full".into()))
}

fn make_request(machine: &mut Machine, op: Op) {
    machine.turns = [None].into();
    let requests = vec![op.request(machine.state.last_request() + 1)];
    machine.end_turn(TurnReport { clock: Vec::new(), cancelled: Vec::new(), requests, has_ended: false }).unwrap();
}

/// The commands, halts and final statuses of calls, in order.
fn trace(durability: Durability, events: &[Event]) -> String {
    let mut machine = Machine::start(tools::new_journal(Uuid::nil(), None), durability, 0);
    let (mut ops, mut trace) = (Vec::new(), Vec::new());
    for event in events.iter().cloned() {
        match event {
            Request(op) => {
                ops.push(op);
                make_request(&mut machine, op);
            }
            Reply(id) => machine.fire_timer(id),
            Suspend => machine.suspend(),
            Wrote(outcome) => trace.extend(machine.finish_write(outcome).err().map(|halt| format!("{halt:?}"))),
            Decide(id, verdict) => machine.decide(id, verdict, None),
            Crash => {
                let stored = machine.journal.entries()[..machine.stored_entries().unwrap()].to_vec();
                machine = Machine::recover(Journal::new((*machine.journal.head).clone(), stored), 0, |_, _| {});
            }
            Stop => machine.stop_calls(),
        }
        while let Some(command) = machine.next_command() {
            match command {
                Command::Check { request, .. } => machine.admit(request.id, tools::check(ops[request.id as usize - 1])),
                Command::Send(call) => trace.push(format!("send{}", call.id)),
                Command::Write(Write::Append { survives: Survives::PowerLoss, .. }) => trace.push("sync".into()),
                Command::Write(Write::Append { .. }) => trace.push("append".into()),
                Command::Write(Write::Abandon) => trace.push("abandon".into()),
                Command::Close { id, decision } => trace.push(format!("{decision:?}{id}")),
                _ => {}
            }
        }
    }
    trace.extend(machine.state.sent_calls.calls().map(|(_, call)| format!("[{:?}]", call.status())));
    trace.join(" ")
}

#[test]
fn a_stored_run_sends_a_call_only_once_its_entry_is_stored() {
    let pay = || Request(Pay(1));
    for (race, events, expected) in [
        ("the write is slow", vec![pay()], "sync [Unknown]"),
        ("the write succeeds", vec![pay(), WRITTEN, Reply(1)], "sync send1 append [Done]"),
        ("a call comes during a write", vec![pay(), pay(), WRITTEN], "sync send1 sync [Unknown] [Unknown]"),
        (
            "a reply comes during a write",
            vec![pay(), WRITTEN, pay(), Reply(1), WRITTEN],
            "sync send1 sync send2 append [Done] [Unknown]",
        ),
        ("the claim is lost", vec![pay(), LOST, pay(), Stop], "sync ClaimLost [Failed] [Failed]"),
        ("the run is cancelled", vec![pay(), Wrote(WriteOutcome::Cancelled), Stop], "sync Cancelled [Failed]"),
        ("the write fails", vec![pay(), failed(), WRITTEN, pay()], "sync abandon send1 send2 [Unknown] [Unknown]"),
        (
            "the claim is lost, and the write fails",
            vec![pay(), failed(), LOST, Stop],
            "sync abandon ClaimLost [Failed]",
        ),
        (
            "nothing can be written",
            vec![pay(), failed(), failed(), Stop],
            "sync abandon StorageFailed(\"the disk is full\") [Failed]",
        ),
        ("a crash follows the write", vec![pay(), WRITTEN, Crash], "sync send1 append [Unknown]"),
        ("a crash comes before the write", vec![pay(), Crash], "sync"),
    ] {
        assert_eq!(trace(Durability::Stored, &events), expected, "{race}");
    }
}

#[test]
fn a_run_is_stored_from_its_first_suspension_and_a_retry_from_its_first_call() {
    let pay = || Request(Pay(1));
    for (durability, events, expected) in [
        (Durability::Never, vec![pay(), Suspend, pay()], "send1 send2 [Unknown] [Unknown]"),
        (Durability::OnceSuspended, vec![pay(), Suspend, pay(), WRITTEN], "send1 sync sync [Unknown] [Unknown]"),
        (Durability::OnceSuspended, vec![Suspend, pay(), failed(), Suspend], "sync send1 sync [Unknown]"),
        (Durability::BeforeFirstCall, vec![pay(), WRITTEN], "sync send1 [Unknown]"),
        (Durability::BeforeFirstCall, vec![pay(), LOST, Stop], "sync ClaimLost [Failed]"),
        (Durability::BeforeFirstCall, vec![pay(), failed(), Stop], "sync StorageFailed(\"the disk is full\") [Failed]"),
    ] {
        assert_eq!(trace(durability, &events), expected, "{durability:?}");
    }
}

#[test]
fn only_the_first_verdict_counts() {
    let (yes, no) = (|| Decide(1, Verdict::Approved), || Decide(1, Verdict::Refused));
    for (events, expected) in [
        (vec![Crash], "append"),
        (vec![yes(), yes(), no(), WRITTEN], "append sync send1 [Unknown]"),
        (vec![no(), yes(), WRITTEN], "append Refused1 append"),
        (vec![yes(), Crash, yes(), WRITTEN], "append sync sync send1 [Unknown]"),
        (vec![yes(), WRITTEN, Crash, yes()], "append sync send1 append [Unknown]"),
        (vec![Decide(2, Verdict::Approved)], "append"),
    ] {
        assert_eq!(trace(Durability::Stored, &[vec![Request(Wire(1)), WRITTEN], events].concat()), expected);
    }
}

/// Runs a cell that awaits each call, and catches. Gives the run, and what became of each call.
fn run_cell(tools: &mut Tools, retry: Option<Retry>, ops: &[Op]) -> (Machine, Vec<String>) {
    let mut machine = Machine::start(tools::new_journal(Uuid::new_v4(), retry), Durability::Never, 0);
    let mut fates = Vec::new();
    for &op in ops {
        make_request(&mut machine, op);
        while let Some(command) = machine.next_command() {
            match command {
                Command::Check { request, .. } => machine.admit(request.id, tools::check(op)),
                Command::Locate { id, context } => machine.locate(id, Ok(tools.locate(op, &context))),
                Command::Send(call) => {
                    machine.answer(call.id, tools.call(op, &call.context).0);
                    fates.push("sent".into());
                }
                Command::Close { id, .. } => fates.push(match &machine.state.reply(id).unwrap().outcome {
                    Ok(_) => "reused".into(),
                    Err(error) => error.message.split('`').nth(1).unwrap_or(&error.message).to_owned(),
                }),
                _ => {}
            }
        }
    }
    (machine, fates)
}

#[test]
fn a_retry_reuses_a_scope_while_its_history_is_the_same() {
    let [nothing, another, restart]: [fn(&mut Tools); 3] =
        [|_| {}, |tools| tools.navigate_for_another(2), Tools::restart_browser];
    let (a, b) = (Navigate(0), Navigate(1));
    for (first, meanwhile, second, rerun, expected) in [
        (vec![a, Click(1)], nothing, vec![a, Click(1), Click(1)], vec![], "reused; reused; sent"),
        (vec![a, Read, Click(1), Read], nothing, vec![a, Read, Click(1), Read], vec![], "reused; reused; reused; sent"),
        (vec![a, Read, Pay(1)], nothing, vec![a, Read], vec![], "reused; reused"),
        (vec![a, Read, Look], nothing, vec![a, Read, Look], vec![], "reused; sent; reused"),
        (vec![a, Read], restart, vec![a, Read, Click(1)], vec![], "reused; reused; rerun: [1]"),
        (vec![a, Read, Click(1)], nothing, vec![b, Read, Click(1)], vec![], "sent; sent; sent"),
        (vec![a, Click(1)], nothing, vec![b, a, Click(1)], vec![], "sent; sent; rerun: [2]"),
        (vec![a, Click(1)], nothing, vec![b, a, Click(1)], vec![2], "sent; sent; sent"),
        (
            vec![a, Click(1), Click(2)],
            nothing,
            vec![a, Click(3), Click(2)],
            vec![],
            "reused; rerun: [1, 2, 3]; rerun: [1, 2, 3]",
        ),
        (vec![a, Click(1), Click(2)], nothing, vec![a, Click(3), Click(2)], vec![1, 2, 3], "sent; sent; sent"),
        (
            vec![a, Click(1), Click(2)],
            nothing,
            vec![a, Click(1), a, Click(1)],
            vec![],
            "reused; reused; sent; rerun: [2, 3]",
        ),
        (vec![a, b], nothing, vec![a, Read], vec![], "reused; rerun: [1, 2]"),
        (vec![a, Click(1)], another, vec![a, Click(1), Click(2)], vec![], "reused; reused; rerun: [1, 2]"),
        (vec![a, Click(1)], nothing, vec![a, Click(1)], vec![2], "reused; sent"),
        (vec![a, Click(1), b], nothing, vec![a, Click(1)], vec![2, 3], "reused; rerun: [1, 2, 3]"),
    ] {
        let mut tools = Tools::default();
        let (earlier, _) = run_cell(&mut tools, None, &first);
        meanwhile(&mut tools);
        let (retry, _) = Retry::new(Arc::new(earlier.state.record(&earlier.journal)), Uuid::nil(), "", rerun);
        assert_eq!(run_cell(&mut tools, Some(retry), &second).1.join("; "), expected, "{first:?}, then {second:?}");
    }
}
