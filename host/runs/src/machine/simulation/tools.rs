//! The tools of a simulated run: a ledger, and a browser with one tab. They count every effect.

use std::{collections::HashMap, sync::Arc};

use codecell_runtime::protocol::{CellLimits, Setup};
use uuid::Uuid;

use super::cell::Op;
use crate::{
    journal::{Head, Journal, Retry},
    machine::{Admitted, Check},
};
use codecell_tools::tool::{
    CallContext, CallError, Effect, Expected, Intent, Kind, Location, Observation, Reply, Target, ToolId, Visit,
    to_json,
};

const CURRENT_TAB: &str = "current";

/// The key of a payment, or a button with the page that it was clicked on.
pub(in crate::machine) type EffectKey = (u32, Option<u8>);

pub(in crate::machine) fn new_journal(id: Uuid, retry: Option<Retry>) -> Journal {
    let names = ["pay", "wire", "look", "navigate", "read", "click", "confirm"];
    let bind = |name: &str| (name.to_owned(), ToolId { server: None, tool: name.into(), is_operation: false });
    let setup = Setup { manifest: String::new(), memory_bytes: 0, time_zone: String::new(), locale: String::new() };
    let head = Head {
        about: Default::default(),
        source: String::new(),
        seed: [0; 4],
        setup: Arc::new(setup),
        limits: CellLimits { max_in_flight: 16, output_bytes: 0, data_bytes: 1 << 20 },
        bindings: Some(Arc::new(names.map(bind).into())),
        run: id,
        issued_ids: Vec::new(),
        retry: retry.map(Arc::new),
    };
    Journal::new(head, Vec::new())
}

fn kind(op: Op) -> Option<Kind> {
    match op {
        Op::Navigate(_) => Some(Kind::Navigation),
        Op::Read => Some(Kind::Read),
        Op::Click(_) | Op::Confirm(_) => Some(Kind::Act),
        _ => None,
    }
}

pub(in crate::machine) fn check(op: Op) -> Check {
    Check::Admitted(Admitted {
        summary: format!("{op:?}"),
        is_read_only: op == Op::Look,
        is_repeatable: op == Op::Look,
        intent: kind(op).map(|kind| Intent { kind, target: Target::Handle(CURRENT_TAB.into()) }),
        needs_approval: matches!(op, Op::Wire(_) | Op::Confirm(_)).then(|| op.request(0).payload),
        ..Admitted::default()
    })
}

#[derive(Default)]
pub(in crate::machine) struct Tools {
    pub effects: HashMap<EffectKey, usize>,
    instance: u32,
    pub page: u8,
    revision: u64,
    last_mover: Uuid,
}

impl Tools {
    pub fn restart_browser(&mut self) {
        (self.instance, self.page, self.revision, self.last_mover) = (self.instance + 1, u8::MAX, 0, Uuid::nil());
    }

    pub fn navigate_for_another(&mut self, page: u8) {
        (self.page, self.revision, self.last_mover) = (page, self.revision + 1, Uuid::nil());
    }

    fn observe(&self, op: Op, location: u8, context: &CallContext) -> Observation {
        let visit = Visit {
            scope: self.instance.to_string(),
            handles: vec![CURRENT_TAB.into()],
            location: location.to_string(),
            signatures: vec![format!("{op:?}")],
            revision: self.revision,
            is_own_revision: self.last_mover == context.run,
        };
        Observation { visit: Some(visit), ..Observation::default() }
    }

    fn has_scope(&self, context: &CallContext) -> bool {
        context.expected.as_ref().is_none_or(|expected| {
            let (Expected::Instance { scope } | Expected::Scope { scope } | Expected::Unchanged { scope, .. }) =
                expected;
            *scope == self.instance.to_string()
        })
    }

    pub fn locate(&self, op: Op, context: &CallContext) -> Observation {
        if self.has_scope(context) { self.observe(op, self.page, context) } else { Observation::default() }
    }

    /// Also gives the effect, if there was one.
    pub fn call(&mut self, op: Op, context: &CallContext) -> (Reply, Option<EffectKey>) {
        let is_allowed = |location: &Location| match location {
            Location::At(meant) => *meant == self.page.to_string(),
            Location::NotAt(barred) => !barred.contains(&self.page.to_string()),
        };
        let has_changed = matches!(&context.expected, Some(Expected::Unchanged { location, revision, .. })
            if !is_allowed(location) || (*revision != self.revision && self.last_mover != context.run));
        if has_changed || !(self.has_scope(context) || kind(op) == Some(Kind::Navigation)) {
            return (Reply::not_sent(CallError::tool("the page is not as expected")), None);
        }
        let location = self.page;
        let effect = match op {
            Op::Pay(key) | Op::Wire(key) => Some((key, None)),
            Op::Click(button) | Op::Confirm(button) => Some((button, Some(self.page))),
            _ => None,
        };
        effect.into_iter().for_each(|effect| *self.effects.entry(effect).or_default() += 1);
        self.page = if let Op::Navigate(page) = op { page } else { self.page };
        if kind(op).is_some_and(Kind::changes_state) {
            (self.revision, self.last_mover) = (self.revision + 1, context.run);
        }
        let observation = kind(op).map(|_| Box::new(self.observe(op, location, context)));
        (Reply { outcome: Ok(to_json(&location)), effect: Effect::Done, observation }, effect)
    }
}
