//! The cell's clock: its one input that does not come from the host, so every reading is reported.

use std::{
    collections::VecDeque,
    time::{SystemTime, UNIX_EPOCH},
};

use crate::protocol::ClockReading;

const MAX_UNSENT_READINGS: usize = 1024;

pub(super) struct Clock {
    recorded: VecDeque<ClockReading>,
    unsent: Vec<ClockReading>,
}

impl Clock {
    pub fn new(recorded: Vec<ClockReading>) -> Self {
        Self { recorded: recorded.into(), unsent: Vec::new() }
    }

    pub fn read(&mut self) -> i64 {
        let millis = self.next_recorded().unwrap_or_else(|| {
            SystemTime::now().duration_since(UNIX_EPOCH).map_or(0, |elapsed| elapsed.as_millis() as i64)
        });
        match self.unsent.last_mut() {
            Some(last) if last.millis == millis && last.times < u32::MAX => last.times += 1,
            _ => self.unsent.push(ClockReading { millis, times: 1 }),
        }
        millis
    }

    fn next_recorded(&mut self) -> Option<i64> {
        let reading = self.recorded.front_mut()?;
        let millis = reading.millis;
        reading.times = reading.times.saturating_sub(1);
        if reading.times == 0 {
            self.recorded.pop_front();
        }
        Some(millis)
    }

    pub fn is_full(&self) -> bool {
        self.unsent.len() >= MAX_UNSENT_READINGS
    }

    pub fn take_unsent(&mut self) -> Vec<ClockReading> {
        std::mem::take(&mut self.unsent)
    }
}
