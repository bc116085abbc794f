//! All that is particular to Linux: forking, and confining a worker.

mod confinement;
pub(crate) mod descriptors;
pub(crate) mod fork;
mod pages;
mod process;

pub(crate) use self::{
    confinement::confine,
    pages::with_compact_heap,
    process::{attach_to_parent, own_program, processor_time, set_name},
};
