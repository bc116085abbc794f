//! What a tab's earlier snapshots showed, so that the next can mark what is new.

use std::collections::{HashSet, VecDeque};

use super::lines::Line;
use super::options::Options;
use crate::page::{DocumentId, Ref};

/// The most sets of options that are remembered. Past it, the one unused for longest starts afresh.
const MAX_BASELINES: usize = 32;
const MAX_LINE_SETS: usize = 8;

#[derive(Default)]
pub(crate) struct Baselines {
    refs: VecDeque<(DocumentId, Options, HashSet<Ref>)>,
    /// For `changes`. They are large, so fewer are kept.
    lines: VecDeque<(Options, DocumentId, Vec<Line>)>,
}

impl Baselines {
    /// Keeps the lines of a snapshot, and gives those of the last one with these options.
    pub(super) fn swap_lines(
        &mut self,
        options: Options,
        document: DocumentId,
        lines: Vec<Line>,
    ) -> Option<(DocumentId, Vec<Line>)> {
        let last = self.lines.iter().position(|(own, ..)| *own == options).and_then(|index| self.lines.remove(index));
        self.lines.truncate(MAX_LINE_SETS - 1);
        self.lines.push_front((options, document, lines));
        last.map(|(_, document, lines)| (document, lines))
    }

    pub(super) fn take(&mut self, document: DocumentId, options: &Options) -> Option<HashSet<Ref>> {
        let index = self.refs.iter().position(|baseline| baseline.0 == document && baseline.1 == *options)?;
        self.refs.remove(index).map(|baseline| baseline.2)
    }

    pub(super) fn keep(&mut self, document: DocumentId, options: Options, shown: HashSet<Ref>) {
        self.refs.truncate(MAX_BASELINES - 1);
        self.refs.push_front((document, options, shown));
    }
}
