//! A cell as a list of steps. Like a real one, it is a pure function of the replies that it has had.

use codecell_runtime::protocol::{Method, Request};
use fastrand::Rng;

use crate::machine::{Machine, TurnReport};

const PAGES: u8 = 3;

/// Each number that names an effect stands once in a program, so an effect that happens twice is a fault.
#[derive(Debug, Clone, Copy, PartialEq)]
pub(in crate::machine) enum Op {
    Pay(u32),
    /// It needs approval.
    Wire(u32),
    Look,
    Navigate(u8),
    Read,
    Click(u32),
    /// It needs approval.
    Confirm(u32),
    Sleep,
    Yield,
}

impl Op {
    pub fn request(self, id: u32) -> Request {
        let call = |tool: &str, argument: u32| (Method::Call { tool: tool.into() }, argument.to_string());
        let (method, payload) = match self {
            Self::Pay(key) => call("pay", key),
            Self::Wire(key) => call("wire", key),
            Self::Look => call("look", 0),
            Self::Navigate(page) => call("navigate", page.into()),
            Self::Read => call("read", 0),
            Self::Click(button) => call("click", button),
            Self::Confirm(button) => call("confirm", button),
            Self::Sleep => (Method::Sleep { ms: 5.0 }, String::new()),
            Self::Yield => (Method::Yield, String::new()),
        };
        Request { id, method, payload, position: None }
    }
}

#[derive(Debug, Clone)]
pub(super) struct Program {
    /// The requests of a step are made together, and all are awaited before the next step.
    steps: Vec<Vec<Op>>,
    /// Whether it goes on after a call has rejected.
    pub catches: bool,
    /// It throws in place of this step.
    throws_at: usize,
    next_key: u32,
}

impl Program {
    pub fn random(rng: &mut Rng) -> Self {
        let mut program =
            Self { steps: vec![vec![Op::Navigate(0)]], catches: rng.u8(..4) == 0, throws_at: 0, next_key: 0 };
        for _ in 0..rng.usize(1..8) {
            let step = program.random_step(rng);
            program.steps.push(step);
        }
        program.throws_at = rng.usize(1..=program.steps.len());
        program
    }

    fn random_step(&mut self, rng: &mut Rng) -> Vec<Op> {
        if rng.u8(..5) == 0 {
            return vec![Op::Navigate(rng.u8(..PAGES))];
        }
        let mut op = || {
            self.next_key += 1;
            let key = self.next_key;
            let ops = [Op::Pay(key), Op::Pay(key), Op::Click(key), Op::Click(key), Op::Wire(key), Op::Confirm(key)];
            rng.choice([&ops[..], &[Op::Look, Op::Read, Op::Sleep, Op::Yield]].concat()).expect("there are some")
        };
        let ops = [op(), op(), op()];
        ops[..rng.usize(1..=3)].to_vec()
    }

    /// As a model fixes a cell: the fault goes, and something else may change.
    pub fn fixed(&self, rng: &mut Rng) -> Self {
        let mut program = self.clone();
        let place = rng.usize(1..=program.steps.len());
        match rng.u8(..8) {
            0 => program.steps[0] = vec![Op::Navigate(rng.u8(..PAGES))],
            1 if place < program.steps.len() => drop(program.steps.remove(place)),
            2 => {
                let step = program.random_step(rng);
                program.steps.insert(place, step);
            }
            _ => {}
        }
        program.throws_at = rng.usize(1..=program.steps.len() * 3);
        program
    }

    /// The page that a cell which does not catch takes itself to be on, as it makes this request.
    pub fn page_at(&self, id: u32) -> Option<u8> {
        let earlier = self.steps.concat().into_iter().take(id as usize);
        earlier.rev().find_map(|op| if let Op::Navigate(page) = op { Some(page) } else { None })
    }

    pub fn op(&self, id: u32) -> Op {
        self.steps.concat()[id as usize - 1]
    }

    /// The turn that follows the worker's next input.
    pub fn turn(&self, machine: &Machine) -> TurnReport {
        let state = machine.state();
        let delivered = machine.turns.front().copied().flatten();
        let has_rejected = delivered.and_then(|id| state.reply(id)).is_some_and(|reply| reply.outcome.is_err());
        let report = |requests, has_ended| TurnReport { clock: Vec::new(), cancelled: Vec::new(), requests, has_ended };
        if has_rejected && !self.catches {
            return report(Vec::new(), true);
        }
        if state.requests().len() > 1 {
            return report(Vec::new(), false);
        }
        let (mut made, mut index) = (0, 0);
        while made < state.last_request() {
            made += self.steps[index].len() as u32;
            index += 1;
        }
        match self.steps.get(index).filter(|_| index != self.throws_at) {
            Some(step) => report(step.iter().zip(made + 1..).map(|(op, id)| op.request(id)).collect(), false),
            None => report(Vec::new(), true),
        }
    }
}
