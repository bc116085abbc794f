//! The scripts that run in a tab, kept so that a result outlives a call that a dialog ends.

use std::collections::VecDeque;

use futures::future::{BoxFuture, Shared};
use parking_lot::Mutex;
use serde_json::Value;

use crate::error::Result;

const MAX_SCRIPTS: usize = 128;

type Pending = Shared<BoxFuture<'static, Result<Value>>>;

/// The newest is first.
#[derive(Default)]
pub(crate) struct Unanswered(Mutex<VecDeque<(String, Pending)>>);

impl Unanswered {
    pub fn keep(&self, key: String, result: Pending) {
        let mut scripts = self.0.lock();
        scripts.truncate(MAX_SCRIPTS - 1);
        scripts.push_front((key, result));
    }

    pub fn get(&self, key: &str) -> Option<Pending> {
        self.0.lock().iter().find(|(own, _)| own == key).map(|(_, result)| result.clone())
    }

    pub fn forget(&self, key: &str) {
        let mut scripts = self.0.lock();
        if let Some(index) = scripts.iter().position(|(own, _)| own == key) {
            scripts.remove(index);
        }
    }
}
