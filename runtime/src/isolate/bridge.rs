//! Tracks a cell's requests, output and clock readings, and sends them to the host.

use std::collections::VecDeque;

use serde::Serialize;

use super::clock::Clock;
use crate::{
    frames,
    protocol::{
        CellFailure, CellLimits, Clipped, ClockReading, Ending, FromWorker, MAX_QUEUED_REQUESTS, Method, Request,
        ToWorker, Turn,
    },
};

/// Takes frames to the host.
pub(crate) type Sink = Box<dyn FnMut(&[u8])>;

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub(super) enum RequestError {
    TooLarge { bytes: usize, limit: usize },
    Overflow { limit: usize },
}

pub(super) struct Bridge {
    pub limits: CellLimits,
    pub locates_requests: bool,
    sink: Sink,
    clock: Clock,
    last_id: u32,
    /// Requests go out when a turn ends, so that an overflow can still hold back all of that turn's.
    queued: VecDeque<Request>,
    /// The id and payload size of each.
    in_flight: Vec<(u32, usize)>,
    cancelled: Vec<u32>,
    /// Replies that came while the cell stood still for another.
    deferred: VecDeque<ToWorker>,
    output_bytes: usize,
}

impl Bridge {
    pub fn new(limits: CellLimits, recorded: Vec<ClockReading>, sink: Sink) -> Self {
        Self {
            limits,
            locates_requests: false,
            sink,
            clock: Clock::new(recorded),
            last_id: 0,
            queued: VecDeque::new(),
            in_flight: Vec::new(),
            cancelled: Vec::new(),
            deferred: VecDeque::new(),
            output_bytes: 0,
        }
    }

    /// `payload` is called, to copy its `bytes` out of the heap, only if the request is accepted.
    pub fn request(
        &mut self,
        method: Method,
        position: Option<(u32, u32)>,
        bytes: usize,
        payload: impl FnOnce() -> String,
    ) -> Result<u32, RequestError> {
        let limit = self.limits.max_in_flight + MAX_QUEUED_REQUESTS;
        if self.in_flight.len() + self.queued.len() >= limit {
            return Err(RequestError::Overflow { limit });
        }
        if bytes > self.limits.data_bytes {
            return Err(RequestError::TooLarge { bytes, limit: self.limits.data_bytes });
        }
        self.last_id += 1;
        self.queued.push_back(Request { id: self.last_id, method, payload: payload(), position });
        Ok(self.last_id)
    }

    /// Holds the cell still until a request has its reply. The host sees only turns: one ends here, and each other
    /// reply gets an empty one, so a journal that is played again gives the same order.
    pub fn await_reply(&mut self, id: u32, mut receive: impl FnMut() -> ToWorker) -> ToWorker {
        loop {
            self.end_turn(None);
            let reply = receive();
            reply.answers().into_iter().for_each(|answered| self.delivered(answered));
            if reply.answers() == Some(id) {
                return reply;
            }
            self.deferred.push_back(reply);
        }
    }

    pub fn take_deferred(&mut self) -> Option<ToWorker> {
        self.deferred.pop_front()
    }

    pub fn cancel(&mut self, id: u32) {
        if let Some(index) = self.deferred.iter().position(|reply| reply.answers() == Some(id)) {
            return drop(self.deferred.remove(index));
        }
        match self.queued.iter().position(|request| request.id == id) {
            Some(index) => drop(self.queued.remove(index)),
            None => {
                self.delivered(id);
                self.cancelled.push(id);
            }
        }
    }

    pub fn delivered(&mut self, id: u32) {
        self.in_flight.retain(|&(other, _)| other != id);
    }

    pub fn has_pending(&self) -> bool {
        !self.in_flight.is_empty() || !self.queued.is_empty() || !self.deferred.is_empty()
    }

    /// How much more output the host has a use for.
    pub fn output_room(&self) -> usize {
        self.limits.output_bytes.saturating_sub(self.output_bytes)
    }

    pub fn output(&mut self, item: Clipped) {
        self.output_bytes = self.output_bytes.saturating_add(item.total_bytes);
        self.send(Some(FromWorker::Output(item)));
    }

    pub fn now(&mut self) -> i64 {
        if self.clock.is_full() {
            self.send(None);
        }
        self.clock.read()
    }

    /// Reports the turn, with the queued requests that have a slot.
    pub fn end_turn(&mut self, ending: Option<Ending>) {
        let mut bytes: usize = self.in_flight.iter().map(|&(_, bytes)| bytes).sum();
        let mut requests = Vec::new();
        while self.in_flight.len() < self.limits.max_in_flight
            && let Some(request) = self.queued.pop_front_if(|next| bytes + next.payload.len() <= self.limits.data_bytes)
        {
            bytes += request.payload.len();
            self.in_flight.push((request.id, request.payload.len()));
            requests.push(request);
        }
        let cancelled = std::mem::take(&mut self.cancelled);
        self.send(Some(FromWorker::Turn(Turn { cancelled, requests, ending })));
    }

    pub fn abandon(&mut self, failure: CellFailure) {
        self.queued.clear();
        self.end_turn(Some(Ending::Failed(failure)));
    }

    /// The clock's readings go first, because the message may depend on them.
    fn send(&mut self, message: Option<FromWorker>) {
        let mut buffer = Vec::new();
        let readings = self.clock.take_unsent();
        if !readings.is_empty() {
            frames::encode(&FromWorker::Clock(readings), &mut buffer);
        }
        if let Some(message) = message {
            frames::encode(&message, &mut buffer);
        }
        (self.sink)(&buffer);
    }
}
