//! All that is particular to Linux: forking, and confining a worker.

mod confinement;
mod descriptors;
mod fork;
mod forked;
mod process;
mod template;

pub(crate) use self::{
    confinement::confine,
    forked::ForkedWorkers,
    process::{attach_to_parent, own_program},
    template::serve_as_template,
};
