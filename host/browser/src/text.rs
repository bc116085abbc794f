//! The `text` action: what a part of a page says, as it is rendered.

use std::time::Duration;

use codecell_js::page;
use codecell_js::strings::clip_utf16;
use futures::future::{join_all, try_join};
use serde::Deserialize;
use serde_json::json;
use tokio::time::{Instant, sleep, timeout};

use crate::args::Args;
use crate::element::{Element, World, frame_element};
use crate::error::{Error, Result, within};
use crate::locator::Locator;
use crate::page::{Details, Frame, Page};
use crate::{closed_roots, untrusted};

const MAX_CHARS: u64 = 40_000;
/// An SVG or XML document has no body.
pub(crate) const WHOLE_PAGE: &str = "body, :root:not(html)";
/// How long a page that is still arriving, or a selector with no match yet, is waited for.
const APPEAR_TIMEOUT: Duration = Duration::from_secs(5);
/// How long a frame may take before the text goes on without it.
const FRAME_TIMEOUT: Duration = Duration::from_secs(3);
const POLL_PAUSE: Duration = Duration::from_millis(50);

pub(crate) struct Text<'a> {
    scope: Scope<'a>,
    locator: Option<Locator>,
    max_chars: usize,
    timeout: Duration,
}

#[derive(Clone, Copy)]
enum Scope<'a> {
    Content,
    Selector(&'a str),
    Ref(&'a str),
    Locator,
}

/// What `readText` gives.
#[derive(Deserialize, Default)]
#[serde(rename_all = "camelCase")]
struct Excerpt {
    pieces: Vec<String>,
    /// The frame that belongs after each piece but the last.
    frames: Vec<String>,
    cut_chars: usize,
    outside_chars: usize,
    outside_frames: usize,
    tag: String,
    match_count: usize,
    is_hidden: bool,
    has_editor: bool,
    filled_fields: usize,
}

impl<'a> Text<'a> {
    pub fn parse(args: Args<'a>) -> Result<Self> {
        let locator = Locator::in_field(args, "ref")?;
        let given = if locator.is_some() { Some(Scope::Locator) } else { args.string("ref")?.map(Scope::Ref) };
        Ok(Self {
            scope: args.string("selector")?.map(Scope::Selector).or(given).unwrap_or(Scope::Content),
            locator,
            max_chars: args.integer("maxChars", 1..=u64::MAX)?.unwrap_or(MAX_CHARS).min(MAX_CHARS) as usize,
            timeout: args.timeout(20_000, 1000..=120_000)?,
        })
    }

    pub fn body(max_chars: usize) -> Self {
        Self { scope: Scope::Selector(WHOLE_PAGE), locator: None, max_chars, timeout: Duration::from_secs(20) }
    }

    /// Longer than `max_chars` if there was more.
    pub async fn whole(&self, page: &Page) -> Result<String> {
        Ok(within(self.timeout, self.read_when_there(page)).await?.pieces.concat())
    }

    pub async fn run(&self, page: &Page) -> Result<Details> {
        let excerpt = within(self.timeout, self.read_when_there(page)).await?;
        let read = excerpt.pieces.concat();
        let whole = untrusted::defuse(&read);
        let text = clip_utf16(&whole, self.max_chars);
        let truncated = text.len() < whole.len() || untrusted::units(&read) > self.max_chars;
        let cut_chars = excerpt.cut_chars + untrusted::units(&whole[text.len()..]);
        let Excerpt { outside_chars, outside_frames, tag, match_count, filled_fields, .. } = excerpt;
        let frames = if outside_frames > 0 { format!(" and {outside_frames} frame(s)") } else { String::new() };
        let notices = [
            (match_count > 1).then(|| format!("This is the first of {match_count} matches.")),
            excerpt.is_hidden.then(|| "The element is hidden, so this is text that a person does not see.".into()),
            excerpt.has_editor.then(|| {
                "A code editor here draws only the lines in view. For all of them, ask the editor with `evaluate`."
                    .into()
            }),
            (filled_fields > 0)
                .then(|| format!("What {filled_fields} field(s) hold is left out; `snapshot` shows it.")),
            (outside_chars + outside_frames > 0).then(|| {
                format!(
                    "This is the page's <{tag}>, without {outside_chars} characters{frames} around it. The `selector` \
                     \"body\" reads all."
                )
            }),
            truncated.then(|| {
                format!(
                    "Cut at {} characters, with {cut_chars} more. Use `selector` to read another part.",
                    self.max_chars
                )
            }),
        ];
        let notice = notices.into_iter().flatten().reduce(|first, second| first + " " + &second);
        let mut details = untrusted::details("text", notice.as_deref(), text);
        details.insert("truncated".into(), truncated.into());
        let omitted = cut_chars + outside_chars;
        details.extend((omitted > 0).then(|| ("omittedChars".into(), omitted.into())));
        details.extend((match_count > 1).then(|| ("matchCount".into(), match_count.into())));
        details.extend(excerpt.is_hidden.then(|| ("hidden".into(), true.into())));
        Ok(details)
    }

    async fn read_when_there(&self, page: &Page) -> Result<Excerpt> {
        let limit = APPEAR_TIMEOUT.min(self.timeout / 2);
        let give_up = Instant::now() + limit;
        loop {
            page.until_parsed(give_up).await?;
            let failure = match self.read(page, &page.main_frame()?, self.scope).await {
                Ok(Some(excerpt)) => return Ok(excerpt),
                Ok(None) => Error::new(format!(
                    "Nothing matched the selector {:?} within {} ms. Check it against a `snapshot`, or first `wait` \
                     for it.",
                    if let Scope::Selector(selector) = self.scope { selector } else { "body" },
                    limit.as_millis()
                )),
                // The page navigated, so the next round reads its successor.
                Err(error) if error.is_refusal() => error,
                Err(error) => return Err(error),
            };
            if Instant::now() >= give_up {
                return Err(failure);
            }
            sleep(POLL_PAUSE).await;
        }
    }

    /// The pieces of the result hold the text of its frames.
    async fn read(&self, page: &Page, frame: &Frame, scope: Scope<'_>) -> Result<Option<Excerpt>> {
        if let Some(note) = frame.pdf_note() {
            return Ok(Some(Excerpt { pieces: vec![note], ..Excerpt::default() }));
        }
        let by_ref = match (scope, &self.locator) {
            (Scope::Ref(word), _) => Some(Element::of_ref(page, word, World::Ours).await?),
            (Scope::Locator, Some(locator)) => Some(locator.element(page, APPEAR_TIMEOUT.min(self.timeout / 2)).await?),
            _ => None,
        };
        let frame = &by_ref.as_ref().map_or(frame, |element| &element.frame).clone();
        reveal_frames(page, frame).await;
        let (element, selector) = match scope {
            Scope::Selector(selector) => (Element::first(page, frame, selector).await?, Some(selector)),
            Scope::Content => (Element::returned_by(page, frame, page::CONTENT_SCOPE, &[]).await?, None),
            Scope::Ref(_) | Scope::Locator => (by_ref, None),
        };
        let Some(element) = element else { return Ok(None) };
        let is_default = matches!(scope, Scope::Content);
        // One unit more tells whether there was more.
        let arguments = [json!(self.max_chars + 1), json!(selector), json!(is_default)];
        // What lies around the default element is counted too.
        let reveal = async {
            if is_default {
                closed_roots::reveal_all(page, frame).await
            } else {
                closed_roots::reveal(page, &element).await
            }
        };
        // Closed roots are rare, so the text is asked for at once, and again only if there are any.
        let (has_roots, mut excerpt): (_, Excerpt) =
            try_join(reveal, element.call(page::READ_TEXT, &arguments)).await?;
        if has_roots {
            excerpt = element.call(page::READ_TEXT, &arguments).await?;
        }
        let inner = join_all(excerpt.frames.iter().map(|id| self.read_frame(page, id))).await;
        let mut text = String::new();
        for (piece, inner) in excerpt.pieces.iter().zip(inner.into_iter().chain([Excerpt::default()])) {
            excerpt.cut_chars += inner.cut_chars;
            excerpt.filled_fields += inner.filled_fields;
            excerpt.has_editor |= inner.has_editor;
            for part in [piece.as_str(), inner.pieces.concat().trim()].into_iter().filter(|part| !part.is_empty()) {
                let needs_break = !text.is_empty() && !text.ends_with('\n') && !part.starts_with('\n');
                text.extend([if needs_break { "\n" } else { "" }, part]);
            }
        }
        Ok(Some(Excerpt { pieces: vec![text], ..excerpt }))
    }

    async fn read_frame(&self, page: &Page, id: &str) -> Excerpt {
        let Some(frame) = page.frame(id) else { return Excerpt::default() };
        match timeout(FRAME_TIMEOUT, Box::pin(self.read(page, &frame, Scope::Selector(WHOLE_PAGE)))).await {
            Ok(Ok(excerpt)) => excerpt.unwrap_or_default(),
            _ => Excerpt { pieces: vec![format!("[The frame {} could not be read]", frame.url)], ..Excerpt::default() },
        }
    }
}

/// Tells our page functions which element holds each frame in a frame.
pub(crate) async fn reveal_frames(page: &Page, frame: &Frame) {
    let children = page.frames().into_iter().filter(|child| child.parent.as_ref() == Some(&frame.id));
    // A frame that has just gone has no text to miss.
    join_all(children.map(|child| reveal_frame(page, child))).await;
}

async fn reveal_frame(page: &Page, frame: Frame) -> Result<()> {
    let Some((parent, iframe)) = frame_element(page, &frame).await? else { return Ok(()) };
    Element::of_node(page, parent, iframe, World::Ours).await?.call(page::REMEMBER_FRAME, &[json!(frame.id)]).await
}
