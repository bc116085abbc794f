//! The requests that await a reply.

use std::collections::BTreeMap;

use tokio::sync::oneshot;
use uuid::Uuid;

use super::{
    error::RequestError,
    message::{RequestId, Response},
    questions::Candidate,
};

/// Above the ids of a process that has rejoined no session. Twice this fits in any server's 32 bits.
const FIRST_REJOINED_ID: RequestId = 1 << 29;

#[derive(Default)]
pub(super) struct Pending {
    last_id: RequestId,
    waiting: BTreeMap<RequestId, (oneshot::Sender<Response>, Option<Candidate>)>,
    /// The oldest first. There are always fewer of them than of `waiting`.
    anonymous: Vec<AnonymousReply>,
}

/// A failed reply that names no request. It is for one of those that were waiting when it came.
struct AnonymousReply {
    last_candidate: RequestId,
    reason: String,
}

impl Pending {
    pub fn add(&mut self, call: Option<Candidate>) -> (RequestId, oneshot::Receiver<Response>) {
        let ((sender, receiver), id) = (oneshot::channel(), self.next_id());
        self.waiting.insert(id, (sender, call));
        (id, receiver)
    }

    /// For a request whose reply nobody awaits.
    pub fn next_id(&mut self) -> RequestId {
        self.last_id += 1;
        self.last_id
    }

    /// In the session of an earlier connection, a late reply to that one must not pass for the reply to a new request.
    pub fn avoid_earlier_ids(&mut self) {
        if self.last_id < FIRST_REJOINED_ID {
            self.last_id = FIRST_REJOINED_ID + Uuid::new_v4().as_u64_pair().1 % FIRST_REJOINED_ID;
        }
    }

    /// The calls that a server's question may be about, the latest first.
    pub fn candidates(&self, origin: Option<RequestId>) -> Vec<Candidate> {
        let candidates = self.waiting.iter().rev().filter(|(id, _)| origin.is_none_or(|origin| origin == **id));
        candidates.filter_map(|(_, (_, call))| call.clone()).collect()
    }

    pub fn contains(&self, id: RequestId) -> bool {
        self.waiting.contains_key(&id)
    }

    pub fn is_empty(&self) -> bool {
        self.waiting.is_empty()
    }

    pub fn complete(&mut self, id: RequestId, response: Response) {
        if let Some((sender, _)) = self.waiting.remove(&id) {
            let _ = sender.send(response);
            self.fail_left_over();
        }
    }

    /// Gives whether the request was still waiting.
    pub fn cancel(&mut self, id: RequestId) -> bool {
        let was_waiting = self.waiting.remove(&id).is_some();
        // That reply may have been this request's, so it no longer proves anything of the others.
        if was_waiting && let Some(index) = self.anonymous.iter().position(|reply| id <= reply.last_candidate) {
            self.anonymous.remove(index);
        }
        was_waiting
    }

    /// Fails a request only once every other one that the reply could be for has had its own.
    pub fn complete_anonymous(&mut self, error: &RequestError) {
        self.anonymous.push(AnonymousReply { last_candidate: self.last_id, reason: error.to_string() });
        self.fail_left_over();
    }

    /// Where `n` anonymous replies have only `n` candidates left, none of those will get another reply.
    fn fail_left_over(&mut self) {
        let is_decided =
            |count: &usize| self.waiting.range(..=self.anonymous[count - 1].last_candidate).nth(*count).is_none();
        let Some(count) = (1..=self.anonymous.len()).rev().find(is_decided) else { return };
        let later = self.waiting.split_off(&(self.anonymous[count - 1].last_candidate + 1));
        for (sender, _) in std::mem::replace(&mut self.waiting, later).into_values() {
            let reason = if count == 1 { &self.anonymous[0].reason } else { "its reply could not be read" };
            let _ = sender.send(Err(RequestError::Other(reason.into())));
        }
        self.anonymous.drain(..count);
    }

    pub fn clear(&mut self) {
        self.waiting.clear();
        self.anonymous.clear();
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_anonymous_reply_fails_neither_a_later_request_nor_one_beside_a_cancelled_one() {
        let mut pending = Pending::default();
        let [lost, answered] = [pending.add(None).0, pending.add(None).0];
        pending.complete_anonymous(&RequestError::Closed);
        let later = pending.add(None).0;
        assert!(pending.contains(lost));
        pending.complete(answered, Ok([].into()));
        assert!(!pending.contains(lost) && pending.contains(later));

        let cancelled = pending.add(None).0;
        pending.complete_anonymous(&RequestError::Closed);
        assert!(pending.cancel(cancelled) && pending.contains(later));
    }
}
