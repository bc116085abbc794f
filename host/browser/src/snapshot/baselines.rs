//! What a tab's earlier snapshots showed, so that the next can mark what is new.

use std::collections::{HashSet, VecDeque};

use super::options::Options;
use crate::page::{DocumentId, Ref};

/// The most sets of options that are remembered. Past it, the one unused for longest starts afresh.
const MAX_BASELINES: usize = 32;

#[derive(Default)]
pub(crate) struct Baselines(VecDeque<(DocumentId, Options, HashSet<Ref>)>);

impl Baselines {
    pub(super) fn take(&mut self, document: DocumentId, options: &Options) -> Option<HashSet<Ref>> {
        let index = self.0.iter().position(|baseline| baseline.0 == document && baseline.1 == *options)?;
        self.0.remove(index).map(|baseline| baseline.2)
    }

    pub(super) fn keep(&mut self, document: DocumentId, options: Options, shown: HashSet<Ref>) {
        self.0.truncate(MAX_BASELINES - 1);
        self.0.push_front((document, options, shown));
    }
}
