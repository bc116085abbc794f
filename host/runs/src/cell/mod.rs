//! A cell as its worker runs it: its output, how it ends, and taking it through a journal again.

mod budget;
mod playback;
mod stop;

pub use self::{
    budget::Budget,
    playback::{Divergence, Playback, excerpt, to_worker},
    stop::Stop,
};
