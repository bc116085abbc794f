//! One process's hold on a simulated run: the machine, and what its commands have started.

use std::collections::{BTreeMap, VecDeque};

use super::{cell::Program, tools};
use crate::{
    machine::{Command, Machine, PermittedCall, Survives, Write},
    storage::{Batch, Claim, End, EndKind, NewRun},
};
use codecell_tools::tool::{CallContext, Reply};

#[derive(Debug, Clone, Copy, PartialEq)]
pub(super) enum Phase {
    Running,
    Storing,
    Waiting,
    Finishing,
}

pub(super) struct Task {
    pub machine: Machine,
    pub program: Program,
    pub claim: Claim,
    pub retry_of: Option<Claim>,
    pub phase: Phase,
    pub write: Option<Write>,
    /// In the order in which the tools get them.
    pub locating: VecDeque<(u32, CallContext)>,
    pub sent: VecDeque<PermittedCall>,
    pub replies: Vec<(u32, Reply)>,
    pub timers: Vec<u32>,
    /// What a person was shown for each call that they approved.
    pub approved: BTreeMap<u32, Option<String>>,
}

impl Task {
    pub fn new(machine: Machine, program: Program, claim: Claim, retry_of: Option<Claim>) -> Self {
        Self {
            machine,
            program,
            claim,
            retry_of,
            phase: Phase::Running,
            write: None,
            locating: VecDeque::new(),
            sent: VecDeque::new(),
            replies: Vec::new(),
            timers: Vec::new(),
            approved: BTreeMap::new(),
        }
    }

    pub fn run_commands(&mut self) {
        while let Some(command) = self.machine.next_command() {
            match command {
                Command::Check { request, .. } => {
                    self.machine.admit(request.id, tools::check(self.program.op(request.id)))
                }
                Command::Locate { id, context } => self.locating.push_back((id, context)),
                Command::Send(call) => self.sent.push_back(call),
                Command::SetTimer { id, .. } => self.timers.push(id),
                Command::Write(write) => assert!(self.write.replace(write).is_none(), "two writes at once"),
                Command::Resume { .. } => unreachable!("no simulated tool makes a task"),
                Command::Close { .. } | Command::Serve(_) | Command::ClearTimer(_) => {}
            }
        }
    }

    pub fn batch(&self, entries: std::ops::Range<usize>, is_last: bool) -> Batch {
        let journal = self.machine.journal();
        let new = NewRun { token: String::new(), head: journal.head.clone(), retry_of: self.retry_of };
        Batch {
            claim: self.claim,
            new: self.machine.stored_entries().is_none().then_some(new),
            position: entries.start,
            entries: journal.entries()[entries].to_vec(),
            expires_at: 0,
            calls: 0,
            awaits_a_person: false,
            survives: Survives::PowerLoss,
            end: is_last.then(|| End { kind: EndKind::Finished, result: String::new(), is_retryable: true }),
        }
    }
}
