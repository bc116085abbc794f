//! `fill`: sets several fields of a form, in order.

use std::pin::pin;
use std::time::Duration;

use codecell_js::page;
use futures::future::maybe_done;
use serde::Deserialize;
use serde_json::{Value, json};

use super::attempts::{Attempts, CheckResult, Target};
use super::click::Click;
use super::select::Select;
use super::typing::{Type, Typed};
use crate::args::Args;
use crate::element::{Element, World};
use crate::error::{Code, Result, within};
use crate::page::{Details, Page, warn};

const MAX_FIELDS: usize = 1000;

pub(crate) struct Fill {
    fields: Vec<(String, Content)>,
    /// For each field.
    timeout: Duration,
}

enum Content {
    Checked(bool),
    Text(String),
}

#[derive(Deserialize)]
#[serde(rename_all = "lowercase")]
enum Toggle {
    Unfit(String),
    /// How many clicks it may take to reach the wanted state.
    Clicks(u8),
}

impl CheckResult for Toggle {
    fn has_changed_page(&self) -> bool {
        false
    }
}

impl Fill {
    pub fn parse(args: Args<'_>) -> Result<Self> {
        let fields = args.objects("fields")?;
        if !(1..=MAX_FIELDS).contains(&fields.len()) {
            return Err(args.invalid(format!("`fill` needs `fields`: 1 to {MAX_FIELDS} of {{ ref, type?, value? }}.")));
        }
        let parse = |(index, field)| parse_field(field).map_err(|error| error.at(&format!("fields[{index}]")));
        let fields = fields.into_iter().enumerate().map(parse).collect::<Result<_>>()?;
        Ok(Self { fields, timeout: super::element_timeout(args)? })
    }

    pub async fn run(&self, page: &Page) -> Result<Details> {
        let (mut details, mut changed) = (Details::new(), Details::new());
        let mut found = None;
        for (index, (word, content)) in self.fields.iter().enumerate() {
            let target = Target::Ref(word.clone());
            let held = found.take();
            let mut next = pin!(maybe_done(self.find_text_field(page, index + 1)));
            let mut filling = pin!(async {
                match content {
                    Content::Checked(wanted) => self.set_checked(page, &target, *wanted).await.map(|()| Details::new()),
                    Content::Text(text) => self.set_text(page, target, text, held).await,
                }
            });
            // The next field is looked up meanwhile, but never waited for.
            let filled = tokio::select! {
                biased;
                filled = &mut filling => filled,
                () = &mut next => filling.await,
            };
            found = next.take_output().flatten();
            let read_back = filled.map_err(|error| error.at(&format!("fields[{index}], with {index} filled")))?;
            for (key, value) in read_back {
                match (key.as_str(), value) {
                    ("value" | "values", value) => drop(changed.insert(word.clone(), value)),
                    ("warnings", Value::Array(warnings)) => warnings.into_iter().for_each(|it| warn(&mut details, it)),
                    _ => warn(&mut details, format!("`values` has only the start of what {word} holds.")),
                }
            }
        }
        details.extend((!changed.is_empty()).then(|| ("values".into(), changed.into())));
        Ok(details)
    }

    /// Without a `type`, the element decides what the value means.
    async fn set_text(&self, page: &Page, target: Target, text: &str, found: Option<Element>) -> Result<Details> {
        match Type::of_fill(target.clone(), self.timeout, text).replace(page, found).await? {
            Typed::Text(details) => Ok(details),
            Typed::List => Select { target, timeout: self.timeout, values: vec![text.into()] }.run(page).await,
            Typed::Toggle => {
                let wanted = match text.trim().to_ascii_lowercase().as_str() {
                    "true" | "1" | "on" | "yes" | "checked" => true,
                    "false" | "0" | "off" | "no" | "unchecked" => false,
                    _ => {
                        let problem = format!("{target} is not editable, but checked or not. Give true or false.");
                        return Err(Code::OperationFailed.error(problem));
                    }
                };
                self.set_checked(page, &target, wanted).await.map(|()| Details::new())
            }
        }
    }

    /// A failure is reported later, when that field is filled.
    async fn find_text_field(&self, page: &Page, index: usize) -> Option<Element> {
        let (word, Content::Text(_)) = self.fields.get(index)? else { return None };
        Element::of_ref(page, word, World::Ours).await.ok()
    }

    async fn set_checked(&self, page: &Page, target: &Target, wanted: bool) -> Result<()> {
        let wanted = [json!(wanted)];
        let ready = Attempts::new(target, self.timeout).until_ready(page, page::PLAN_TOGGLE, &wanted).await?;
        drop(ready.input_lock);
        let clicks = match ready.answer {
            Toggle::Unfit(reason) => return Err(Code::OperationFailed.error(format!("{target} {reason}"))),
            Toggle::Clicks(0) => return Ok(()),
            Toggle::Clicks(clicks) => clicks,
        };
        for _ in 0..clicks {
            Click::plain(target.clone(), self.timeout).run(page).await?;
            match within(super::INPUT_TIMEOUT, ready.element.call(page::BECOMES_CHECKED, &wanted)).await {
                Ok(false) => {}
                // The click took the document away, as with a filter that submits its form.
                Err(error) if error.is_refusal() => return Ok(()),
                outcome => return outcome.map(drop),
            }
        }
        Err(Code::OperationFailed
            .error(format!("{target} was clicked, but did not take the state. Take a snapshot to see why.")))
    }
}

fn parse_field(field: Args<'_>) -> Result<(String, Content)> {
    if let Some(key) = field.keys().find(|key| !["ref", "type", "value"].contains(key)) {
        return Err(field.invalid(format!("A field takes `ref`, `type` and `value`, but not {key:?}.")));
    }
    let word = field.string("ref")?.ok_or_else(|| field.invalid("A field needs a `ref` from a snapshot."))?;
    let text = match field.get("value") {
        None => String::new(),
        Some(Value::String(text)) => text.clone(),
        Some(Value::Bool(flag)) => flag.to_string(),
        Some(Value::Number(number)) if number.is_f64() => number.as_f64().unwrap_or_default().to_string(),
        Some(Value::Number(number)) => number.to_string(),
        Some(_) => return Err(field.invalid("`value` must be a string, a number, true or false.")),
    };
    let content = match field.string("type")? {
        Some("checkbox" | "radio") => Content::Checked(matches!(text.as_str(), "true" | "1")),
        _ => Content::Text(text),
    };
    Ok((word.into(), content))
}
