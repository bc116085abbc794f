//! What a call asks of a snapshot.

use crate::args::Args;
use crate::error::{Error, Result};

const DEFAULT_MAX_CHARS: usize = 40_000;
const EFFICIENT_MAX_CHARS: usize = 8000;

#[derive(Clone, Copy, PartialEq, Eq, Default)]
pub(super) enum Format {
    #[default]
    Ai,
    Aria,
}

/// Both schemes share their refs. They differ in how a line is written, and in what `interactive` lists.
#[derive(Clone, Copy, PartialEq, Eq, Default)]
pub(super) enum RefScheme {
    #[default]
    Role,
    Aria,
}

/// Equal options share a baseline for `newElements`.
#[derive(Clone, PartialEq, Eq, Default)]
pub(crate) struct Options {
    pub(super) format: Format,
    pub(super) refs: RefScheme,
    pub(super) interactive: bool,
    pub(super) compact: bool,
    pub(super) depth: Option<usize>,
    pub(super) selector: Option<String>,
    pub(super) frame: Option<String>,
    /// The id of a frame, and the `backendNodeId` of the element in it that a locator found.
    pub root: Option<(String, i64)>,
    pub(super) max_chars: usize,
    /// In lower case.
    pub(super) query: Vec<String>,
    pub(super) urls: bool,
    /// The most nodes in the `aria` format.
    pub(super) limit: usize,
}

impl Options {
    pub fn efficient() -> Self {
        Self { interactive: true, compact: true, max_chars: EFFICIENT_MAX_CHARS, ..Self::default() }
    }

    pub fn parse(args: Args<'_>, is_efficient_by_default: bool) -> Result<Self> {
        let asked_format = choice(args, "snapshotFormat", &[("ai", Format::Ai), ("aria", Format::Aria)])?;
        let format = asked_format.unwrap_or_default();
        let asked_efficient = choice(args, "mode", &[("efficient", ())])?.is_some();
        if format == Format::Aria && (asked_efficient || args.flag("labels")?) {
            return Err(Error::new("`mode` and `labels` need the \"ai\" format. Leave `snapshotFormat` out."));
        }
        let efficient = asked_efficient || (asked_format.is_none() && is_efficient_by_default);
        let count = |key, least| args.integer(key, least..=u64::MAX).map(|count| count.map(|count| count as usize));
        let mut options = Self {
            format,
            refs: RefScheme::Role,
            interactive: args.boolean("interactive")?.unwrap_or(efficient),
            compact: args.boolean("compact")?.unwrap_or(efficient),
            depth: count("depth", 0)?,
            selector: args.string("selector")?.map(String::from),
            frame: args.string("frame")?.map(String::from),
            root: None,
            max_chars: match count("maxChars", 0)? {
                Some(max_chars @ 1..) => max_chars,
                _ if efficient => EFFICIENT_MAX_CHARS,
                _ => DEFAULT_MAX_CHARS,
            },
            query: args.string("query")?.unwrap_or_default().split_whitespace().map(str::to_lowercase).collect(),
            urls: args.flag("urls")?,
            limit: if format == Format::Aria { count("limit", 1)?.unwrap_or(500).min(2000) } else { 0 },
        };
        let scoped = options.depth.is_some() || options.selector.is_some() || options.frame.is_some();
        let implied = if scoped || options.interactive || options.compact { RefScheme::Role } else { RefScheme::Aria };
        options.refs =
            choice(args, "refs", &[("role", RefScheme::Role), ("aria", RefScheme::Aria)])?.unwrap_or(implied);
        Ok(options)
    }

    pub(super) fn matches_query(&self, line: &str) -> bool {
        self.query.is_empty() || {
            let line = line.to_lowercase();
            self.query.iter().all(|token| line.contains(token))
        }
    }
}

fn choice<T: Copy>(args: Args<'_>, key: &str, choices: &[(&str, T)]) -> Result<Option<T>> {
    let Some(given) = args.string(key)? else { return Ok(None) };
    choices.iter().find(|(name, _)| *name == given).map(|(_, value)| Some(*value)).ok_or_else(|| {
        let names: Vec<_> = choices.iter().map(|(name, _)| format!("{name:?}")).collect();
        Error::new(format!("`{key}` cannot be {given:?}. Use {}, or leave it out.", names.join(" or ")))
    })
}
