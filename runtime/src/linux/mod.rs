//! All that is particular to Linux: forking, and confining a worker.

mod confinement;
mod descriptors;
mod fork;
mod forked;
mod pages;
mod process;
mod scheduling;
mod template;

pub use self::pages::settle_pages;
pub(crate) use self::{
    confinement::confine,
    forked::ForkedWorkers,
    pages::with_compact_heap,
    process::{attach_to_parent, own_program},
    template::serve_as_template,
};
