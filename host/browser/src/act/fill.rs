//! `fill`: sets several fields of a form, in order.

use std::pin::pin;
use std::time::Duration;

use codecell_js::page;
use futures::future::{join_all, maybe_done};
use serde_json::{Value, json};

use super::attempts::Target;
use super::check::Check;
use super::click::Click;
use super::read_back::ReadBack;
use super::select::Select;
use super::text::Text;
use super::typing::{Type, Typed};
use crate::args::Args;
use crate::element::{Element, World};
use crate::error::{Code, Result, within};
use crate::page::{Details, Page, warn};
use crate::settings::Settings;

const MAX_FIELDS: usize = 1000;

pub(crate) struct Fill {
    fields: Vec<(Target, Content)>,
    /// For each field.
    timeout: Duration,
}

enum Content {
    Checked(String),
    Text(Text),
}

/// A field that has been set.
struct Filled {
    target: Target,
    /// Absent if it cannot be read again.
    element: Option<Element>,
    given: Value,
    details: Details,
}

impl Filled {
    /// The first reading stands for a field that has gone since.
    async fn read_again(self) -> Details {
        let Some(element) = self.element else { return self.details };
        let read = within(super::INPUT_TIMEOUT, element.call(page::REREAD_FIELD, &[self.given])).await;
        read.ok().flatten().map_or(self.details, |read: ReadBack| read.into_details(&self.target))
    }
}

impl Fill {
    pub fn parse(args: Args<'_>, settings: &Settings) -> Result<Self> {
        let fields = args.objects("fields")?;
        if !(1..=MAX_FIELDS).contains(&fields.len()) {
            return Err(args.invalid(format!("`fill` needs `fields`: 1 to {MAX_FIELDS} of {{ ref, type?, value? }}.")));
        }
        let parse =
            |(index, field)| parse_field(field, settings).map_err(|error| error.at(&format!("fields[{index}]")));
        let fields = fields.into_iter().enumerate().map(parse).collect::<Result<_>>()?;
        Ok(Self { fields, timeout: super::element_timeout(args)? })
    }

    pub async fn run(&self, page: &Page) -> Result<Details> {
        let (mut found, mut filled) = (None, Vec::new());
        for (index, (target, content)) in self.fields.iter().enumerate() {
            let target = target.clone();
            let held = found.take();
            let mut next = pin!(maybe_done(self.find_text_field(page, index + 1)));
            let mut filling = pin!(async {
                match content {
                    Content::Checked(word) => self.set_checked(page, target, is_true(word)).await,
                    Content::Text(text) => self.set_text(page, target, text, held).await,
                }
            });
            // The next field is looked up meanwhile, but never waited for.
            let field = tokio::select! {
                biased;
                field = &mut filling => field,
                () = &mut next => filling.await,
            };
            found = next.take_output().flatten();
            filled.push(field.map_err(|error| error.at(&format!("fields[{index}], with {index} filled")))?);
        }
        let read_backs = join_all(filled.into_iter().map(Filled::read_again)).await;
        Ok(self.details(read_backs))
    }

    fn details(&self, read_backs: Vec<Details>) -> Details {
        let (mut details, mut changed) = (Details::new(), Details::new());
        for ((target, content), read_back) in self.fields.iter().zip(read_backs) {
            let word = &target.key();
            if let Content::Checked(value) = content
                && !is_true(value)
                && !value.is_empty()
                && state_named(value) != Some(false)
            {
                warn(&mut details, format!("{word} was cleared, since only true or 1 checks it, and not {value:?}."));
            }
            // Of a field that is given twice, the last counts.
            changed.remove(word);
            for (key, value) in read_back {
                match (key.as_str(), value) {
                    ("value" | "values", value) => drop(changed.insert(word.clone(), value)),
                    ("warnings", Value::Array(warnings)) => warnings.into_iter().for_each(|it| warn(&mut details, it)),
                    ("valueLength", _) => {
                        warn(&mut details, format!("`values` has only the start of what {word} holds."))
                    }
                    (_, count) => details.entry("boxes").or_insert_with(|| json!({}))[word] = count,
                }
            }
        }
        details.extend((!changed.is_empty()).then(|| ("values".into(), changed.into())));
        details
    }

    /// Without a `type`, the element decides what the value means.
    async fn set_text(&self, page: &Page, target: Target, text: &Text, found: Option<Element>) -> Result<Filled> {
        let typed = Type::of_fill(target.clone(), self.timeout, text.clone()).replace(page, found).await?;
        let Text::Plain(text) = text else {
            let details = typed.read_back(&target)?.into_details(&target);
            return Ok(Filled { target, element: None, given: Value::Null, details });
        };
        let text = text.as_str();
        let (element, details) = match typed {
            Typed::Text(element, read) => (read.boxes.is_none().then_some(*element), read.into_details(&target)),
            Typed::List(element) => {
                let select = Select::plain(target.clone(), self.timeout, vec![text.into()]);
                (Some(*element), select.run(page).await?)
            }
            Typed::Toggle => {
                let problem = || format!("{target} is not editable, but checked or not. Give true or false.");
                let wanted = state_named(text).ok_or_else(|| Code::OperationFailed.error(problem()))?;
                return self.set_checked(page, target, wanted).await;
            }
        };
        Ok(Filled { target, element, given: text.into(), details })
    }

    /// A failure is reported later, when that field is filled.
    async fn find_text_field(&self, page: &Page, index: usize) -> Option<Element> {
        let (Target::Ref(word), Content::Text(_)) = self.fields.get(index)? else { return None };
        Element::of_ref(page, word, World::Ours).await.ok()
    }

    async fn set_checked(&self, page: &Page, target: Target, wanted: bool) -> Result<Filled> {
        let element = Check { click: Click::plain(target.clone(), self.timeout), wanted }.run(page).await?;
        Ok(Filled { target, element: Some(element), given: wanted.into(), details: Details::new() })
    }
}

/// With a `type`, only these check a control, as in OpenClaw.
fn is_true(value: &str) -> bool {
    matches!(value, "true" | "1")
}

fn state_named(word: &str) -> Option<bool> {
    match word.trim().to_ascii_lowercase().as_str() {
        "true" | "1" | "on" | "yes" | "checked" => Some(true),
        "false" | "0" | "off" | "no" | "unchecked" => Some(false),
        _ => None,
    }
}

fn parse_field(field: Args<'_>, settings: &Settings) -> Result<(Target, Content)> {
    if let Some(key) = field.keys().find(|key| !["ref", "type", "value"].contains(key)) {
        return Err(field.invalid(format!("A field takes `ref`, `type` and `value`, but not {key:?}.")));
    }
    let target =
        Target::in_field(field, "ref")?.ok_or_else(|| field.invalid("A field needs a `ref` from a snapshot."))?;
    if let Some(secret) = Text::secret(field, "value", settings)? {
        return Ok((target, Content::Text(secret)));
    }
    let text = match field.get("value") {
        None => String::new(),
        Some(Value::String(text)) => text.clone(),
        Some(Value::Bool(flag)) => flag.to_string(),
        Some(Value::Number(number)) if number.is_f64() => number.as_f64().unwrap_or_default().to_string(),
        Some(Value::Number(number)) => number.to_string(),
        Some(_) => return Err(field.invalid("`value` must be a string, a number, true or false.")),
    };
    let content = match field.string("type")? {
        Some("checkbox" | "radio") => Content::Checked(text),
        _ => Content::Text(Text::Plain(text)),
    };
    Ok((target, content))
}
