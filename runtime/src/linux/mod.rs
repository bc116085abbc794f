//! All that is particular to Linux: forking, and confining a worker.

mod confinement;
mod descriptors;
mod fork;

pub(crate) use self::{
    confinement::confine,
    descriptors::{receive_descriptor, send_descriptor},
    fork::{ForkedProcess, Side, fork_worker, prepare_to_fork},
};
