//! Drives the machine through seeded schedules of replies, crashes, lost claims, approvals and retries.
//!
//! `SCHEDULES` sets how many, and `SEED` the first. A failure names its seed.

pub(super) mod cell;
mod storage;
mod task;
pub(super) mod tools;

use std::{
    collections::{BTreeMap, BTreeSet, HashMap},
    sync::Arc,
};

use fastrand::Rng;
use uuid::Uuid;

use self::{
    cell::{Op, Program},
    storage::Storage,
    task::{Phase, Task},
    tools::Tools,
};
use super::{Durability, Machine, RunState, Verdict, Write, WriteOutcome};
use crate::{
    journal::{Call, Retry},
    storage::Claim,
};
use codecell_tools::tool::{CallError, CallStatus, Effect, Reply};

const SCHEDULES_IN_CI: u64 = 5000;
const MAX_RETRIES: usize = 5;
/// After this many steps no fault comes, so that every run must end.
const FAULTY_STEPS: usize = 400;
const MAX_STEPS: usize = 20_000;

/// A fault in what the machine relies on, to show that the checks would notice.
#[derive(Clone, Copy, PartialEq)]
enum Planted {
    StorageIgnoresClaims,
    LostReplyCountsAsRefused,
    ToolIgnoresExpectations,
}

type Checked = Result<(), String>;

fn ensure(holds: bool, fault: impl FnOnce() -> String) -> Checked {
    if holds { Ok(()) } else { Err(fault()) }
}

struct Simulation<'a> {
    rng: Rng,
    planted: Option<Planted>,
    is_faulty: bool,
    tools: Tools,
    storage: Storage,
    tasks: Vec<Task>,
    programs: BTreeMap<Uuid, Program>,
    /// The runs that have answered `waiting`.
    known: BTreeSet<Uuid>,
    retries: usize,
    last_retry: Option<(Program, Vec<usize>)>,
    /// How often a `rerun` has allowed each key to be sent again.
    reruns: HashMap<u32, usize>,
    /// A first run acts on its tab even if another cell has moved it. Its retries then go on from that page.
    has_followed_another: bool,
    counts: &'a mut BTreeMap<&'static str, u64>,
}

const FIRST_RUN: Uuid = Uuid::from_u128(1);

impl Simulation<'_> {
    fn run(&mut self) -> Checked {
        let program = Program::random(&mut self.rng);
        self.start(program, None, None);
        for step in 0..MAX_STEPS {
            self.is_faulty = step < FAULTY_STEPS;
            if self.tasks.is_empty() {
                if !self.resume() && !self.retry() {
                    return self.check_nothing_is_lost();
                }
            } else if self.fault(25) {
                self.disturb()?;
            } else {
                let index = self.rng.usize(..self.tasks.len());
                self.step(index)?;
            }
        }
        Err("a run never ended".into())
    }

    fn fault(&mut self, one_in: u32) -> bool {
        self.is_faulty && self.rng.u32(..one_in) == 0
    }

    fn count(&mut self, what: &'static str) {
        *self.counts.entry(what).or_default() += 1;
    }

    fn start(&mut self, program: Program, retry: Option<Retry>, retry_of: Option<Claim>) {
        let run = Uuid::from_u128(self.programs.len() as u128 + 1);
        let durability = if retry.is_some() { Durability::BeforeFirstCall } else { Durability::OnceSuspended };
        let machine = Machine::start(tools::new_journal(run, retry), durability, 0);
        self.programs.insert(run, program.clone());
        self.tasks.push(Task::new(machine, program, Claim { run, epoch: 0 }, retry_of));
    }

    /// A `wait` in a process that takes the run's own for dead, rightly or not.
    fn resume(&mut self) -> bool {
        let Some((claim, journal)) = self.known.iter().find_map(|run| self.storage.claim(*run)) else { return false };
        self.count(if self.tasks.is_empty() { "rebuilds" } else { "claims taken from a live run" });
        let mut task =
            Task::new(Machine::recover(journal, 0, |_, _| {}), self.programs[&claim.run].clone(), claim, None);
        task.run_commands();
        self.tasks.push(task);
        true
    }

    /// Always with the first run's id, and often the very same retry as the last.
    fn retry(&mut self) -> bool {
        let Some((run, row)) = self.storage.latest(FIRST_RUN).filter(|_| self.retries < MAX_RETRIES) else {
            return false;
        };
        let is_waiting = !row.has_ended && !row.is_cancelled && self.known.contains(&run);
        if row.is_abandoned || is_waiting {
            return false;
        }
        let (journal, claim) = (row.journal(), row.claim(run));
        self.storage.rows.entry(run).and_modify(|row| row.is_cancelled = true);
        let record = Arc::new(RunState::of(&journal).record(&journal));
        self.retries += 1;
        let (program, rerun) = self.last_retry.take().filter(|_| self.rng.u8(..3) == 0).unwrap_or_else(|| {
            let share = if self.rng.bool() { 0 } else { self.rng.u8(1..=4) };
            let rerun: Vec<_> = (1..=record.calls.len()).filter(|_| self.rng.u8(..4) < share).collect();
            for call in rerun.iter().map(|n| &record.calls[n - 1]).filter(|call| call.name() != "navigate") {
                *self.reruns.entry(key_of(call)).or_default() += 1;
            }
            (self.programs[&run].fixed(&mut self.rng), rerun)
        });
        self.last_retry = Some((program.clone(), rerun.clone()));
        let (retry, _) = Retry::new(record, FIRST_RUN, &format!("{program:?}"), rerun);
        self.count("retries");
        self.start(program, Some(retry), Some(claim));
        true
    }

    fn disturb(&mut self) -> Checked {
        let index = self.rng.usize(..self.tasks.len());
        match self.rng.u8(..8) {
            0 | 1 => {
                self.count("crashes");
                // What had left the process may still arrive.
                if self.rng.bool() {
                    self.write(index);
                }
                while self.rng.bool() && self.send(index)? {}
                self.tasks.remove(index);
            }
            2 => drop(self.resume()),
            3 => drop(self.retry()),
            4 => self.tasks[index].machine.reset_turns(),
            5 => self.tools.restart_browser(),
            6 => self.tools.navigate_for_another(self.rng.u8(..3)),
            _ => match self.storage.rows.get_mut(&self.tasks[index].claim.run).filter(|_| self.rng.bool()) {
                Some(row) => row.is_cancelled = true,
                None => self.end(index),
            },
        }
        Ok(())
    }

    /// Lets one of the things that the task awaits happen, if the one that is drawn can.
    fn step(&mut self, index: usize) -> Checked {
        let task = &mut self.tasks[index];
        match self.rng.u8(..8) {
            0 => {
                if let Some(outcome) = self.write(index)
                    && self.tasks[index].machine.finish_write(outcome).is_err()
                {
                    self.count("runs halted by storage");
                    self.end(index);
                    return Ok(());
                }
            }
            1 => drop(self.send(index)?),
            2 if !task.replies.is_empty() => {
                let (id, reply) = task.replies.swap_remove(self.rng.usize(..task.replies.len()));
                task.machine.answer(id, reply);
            }
            3 => match task.locating.pop_front() {
                Some((id, context)) => task.machine.locate(id, Ok(self.tools.locate(task.program.op(id), &context))),
                None => task.timers.pop().into_iter().for_each(|id| task.machine.fire_timer(id)),
            },
            4 => {
                let shown = |call: &super::HeldCall| Some(call.located.as_ref()?.visit.as_ref()?.location.clone());
                let held = task.machine.awaiting_approval().next().map(|(id, call)| (id, shown(call)));
                if let Some((id, location)) = held.filter(|_| task.phase != Phase::Finishing) {
                    let verdict = if self.rng.u8(..6) == 0 { Verdict::Refused } else { Verdict::Approved };
                    task.approved.extend((verdict == Verdict::Approved).then_some((id, location)));
                    task.machine.decide(id, verdict, None);
                }
            }
            _ => match task.phase {
                Phase::Running => self.run_cell(index)?,
                Phase::Storing if task.machine.is_up_to_date() => {
                    task.phase = Phase::Waiting;
                    let is_stored = task.machine.stored_entries().is_some();
                    self.known.extend(is_stored.then_some(task.claim.run));
                }
                Phase::Waiting => task.phase = Phase::Running,
                Phase::Finishing if !task.machine.has_active_calls() => {
                    self.end(index);
                    return Ok(());
                }
                Phase::Storing | Phase::Finishing => {}
            },
        }
        self.tasks[index].run_commands();
        Ok(())
    }

    fn run_cell(&mut self, index: usize) -> Checked {
        let is_past_deadline = self.fault(12);
        let Task { machine, program, phase, .. } = &mut self.tasks[index];
        if machine.turns_in_progress() == 0 {
            let has_ended = machine.state().has_begun() && machine.state().requests().len() == 0;
            if has_ended {
                *phase = Phase::Finishing;
            } else if machine.has_yield() || machine.has_unannounced_call() || is_past_deadline {
                machine.suspend();
                *phase = Phase::Storing;
            }
        }
        while *phase == Phase::Running
            && self.rng.bool()
            && let Some((id, reply)) = machine.deliver()
        {
            // A click's reply names the page that it was made on.
            let page = reply.outcome.as_ref().ok().and_then(|json| json.get().parse().ok());
            let (has_happened, is_in_place) = match program.op(id) {
                Op::Pay(key) | Op::Wire(key) => (self.tools.effects.contains_key(&(key, None)), true),
                Op::Click(key) | Op::Confirm(key) => {
                    (self.tools.effects.contains_key(&(key, page)), page == program.page_at(id))
                }
                _ => continue,
            };
            let is_right = has_happened && (is_in_place || program.catches || self.has_followed_another);
            ensure(is_right || reply.outcome.is_err(), || {
                format!("{:?} resolved, and did not happen there", program.op(id))
            })?;
        }
        if machine.turns_in_progress() > 0 {
            let report = program.turn(machine);
            *phase = if report.has_ended { Phase::Finishing } else { *phase };
            machine.end_turn(report).map_err(|violation| format!("{violation:?}"))?;
        }
        Ok(())
    }

    fn write(&mut self, index: usize) -> Option<WriteOutcome> {
        let fails = self.fault(30);
        let task = &mut self.tasks[index];
        Some(match task.write.take()? {
            _ if fails => WriteOutcome::Failed("the disk is full".into()),
            Write::Append { entries, .. } => self.storage.append(task.batch(entries, false)),
            Write::Abandon => self.storage.abandon(task.claim),
        })
    }

    /// Takes the task's next call to its tool. Returns whether it had one.
    fn send(&mut self, index: usize) -> Result<bool, String> {
        let (is_refused, is_lost) = (self.fault(12), self.fault(12));
        let task = &mut self.tasks[index];
        let Some(mut call) = task.sent.pop_front() else { return Ok(false) };
        let (op, page) = (task.program.op(call.id), self.tools.page);
        if is_refused {
            task.replies.push((call.id, Reply::new(Err(CallError::tool("too many requests")), Effect::Refused)));
            return Ok(true);
        }
        call.context.expected.take_if(|_| self.planted == Some(Planted::ToolIgnoresExpectations));
        let (mut reply, effect) = self.tools.call(op, &call.context);
        if let Some(effect @ (key, _)) = effect {
            let (times, allowed) = (self.tools.effects[&effect], 1 + self.reruns.get(&key).unwrap_or(&0));
            ensure(times <= allowed, || format!("{op:?} happened twice"))?;
            let shown = task.approved.get(&call.id);
            ensure(shown.is_some() || !matches!(op, Op::Wire(_) | Op::Confirm(_)), || {
                format!("{op:?} was not approved")
            })?;
            ensure(shown.and_then(Option::as_ref).is_none_or(|shown| *shown == page.to_string()), || {
                format!("{op:?} was approved for another page")
            })?;
            let is_elsewhere = effect.1.is_some() && effect.1 != task.program.page_at(call.id);
            self.has_followed_another |= is_elsewhere && task.machine.journal().head.retry.is_none();
            ensure(!is_elsewhere || task.program.catches || self.has_followed_another, || {
                format!("a retry sent {op:?} to another page")
            })?;
        }
        if is_lost {
            let is_misreported = self.planted == Some(Planted::LostReplyCountsAsRefused);
            reply.outcome = Err(CallError::tool("no reply"));
            reply.effect = if is_misreported { Effect::Refused } else { Effect::Unknown };
            reply.observation.take_if(|_| self.rng.bool());
        }
        task.replies.push((call.id, reply));
        self.count("calls");
        Ok(true)
    }

    fn end(&mut self, index: usize) {
        let outcome = self.write(index);
        let mut task = self.tasks.remove(index);
        task.machine.stop_calls();
        outcome.into_iter().for_each(|outcome| drop(task.machine.finish_write(outcome)));
        if !task.machine.is_abandoned() {
            let entries = task.machine.stored_entries().unwrap_or(0)..task.machine.journal().entries().len();
            self.storage.append(task.batch(entries, true));
        }
    }

    /// The calls of each stored journal, and of each run in progress.
    fn describe(&self) -> String {
        let stored = self.storage.rows.iter().map(|(run, row)| (*run, row.journal()));
        let live = self.tasks.iter().map(|task| (task.claim.run, task.machine.journal().clone()));
        let describe = |(run, journal): (Uuid, crate::journal::Journal)| {
            let call = |(n, call): (usize, &Call)| format!("{n}. {} {:?}", call.summary(), call.status());
            let calls: Vec<_> = RunState::of(&journal).sent_calls.calls().map(call).collect();
            let rerun = journal.head.retry.as_ref().map(|retry| &retry.rerun);
            format!("\nrun {}: {:?}\n  rerun {rerun:?}: {calls:?}", run.as_u128(), self.programs[&run])
        };
        stored.chain(live).map(describe).collect()
    }

    /// Each run that answered `waiting` has come to an end that can be looked up, and no effect is forgotten.
    fn check_nothing_is_lost(&mut self) -> Checked {
        for run in &self.known {
            let has_ended =
                self.storage.rows.get(run).is_some_and(|row| row.has_ended || row.is_cancelled || row.is_abandoned);
            ensure(has_ended, || format!("run {run} was lost"))?;
        }
        let Some((_, row)) = self.storage.latest(FIRST_RUN).filter(|(_, row)| !row.is_abandoned) else { return Ok(()) };
        let state = RunState::of(&row.journal());
        for (key, _) in self.tools.effects.keys().filter(|(key, _)| !self.reruns.contains_key(key)) {
            let is_listed = |(_, call): (usize, &Call)| key_of(call) == *key && call.status() != CallStatus::Failed;
            ensure(state.sent_calls.calls().any(is_listed), || format!("effect {key} is not among the calls"))?;
        }
        Ok(())
    }
}

fn key_of(call: &Call) -> u32 {
    call.input().parse().expect("each input is a number")
}

/// Gives how often each thing happened, or the first fault.
fn simulate(seeds: std::ops::Range<u64>, planted: Option<Planted>) -> Result<BTreeMap<&'static str, u64>, String> {
    let mut counts = BTreeMap::new();
    for seed in seeds {
        let mut simulation = Simulation {
            rng: Rng::with_seed(seed),
            planted,
            is_faulty: true,
            tools: Tools::default(),
            storage: Storage { ignores_claims: planted == Some(Planted::StorageIgnoresClaims), ..Storage::default() },
            tasks: Vec::new(),
            programs: BTreeMap::new(),
            known: BTreeSet::new(),
            retries: 0,
            last_retry: None,
            reruns: HashMap::new(),
            has_followed_another: false,
            counts: &mut counts,
        };
        simulation.run().map_err(|fault| format!("seed {seed}: {fault}{}", simulation.describe()))?;
    }
    Ok(counts)
}

#[test]
fn no_effect_is_repeated_unapproved_or_misplaced_and_no_run_is_lost() {
    let setting = |name, default| std::env::var(name).map_or(default, |text| text.parse().expect("a whole number"));
    let (first, schedules) = (setting("SEED", 0), setting("SCHEDULES", SCHEDULES_IN_CI));
    let counts = simulate(first..first + schedules, None).unwrap_or_else(|fault| panic!("{fault}"));
    println!("{schedules} schedules: {counts:?}");
    assert!(schedules < SCHEDULES_IN_CI || counts.len() == 6, "a kind of event never happened: {counts:?}");
}

#[test]
fn planted_faults_are_caught() {
    for (planted, symptom) in [
        (Planted::StorageIgnoresClaims, "twice"),
        (Planted::LostReplyCountsAsRefused, "twice"),
        (Planted::ToolIgnoresExpectations, "another page"),
    ] {
        let is_caught = |seed| simulate(seed..seed + 1, Some(planted)).is_err_and(|fault| fault.contains(symptom));
        assert!((0..SCHEDULES_IN_CI).any(is_caught), "{symptom}");
    }
}
