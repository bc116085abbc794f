//! Reads the arguments of `exec` and `wait`. A complaint says what to send instead.

use serde_json::{Map, Value};

use codecell_runs::{
    result::{Failure, Reason},
    run::RetryOf,
};

const MAX_TITLE_CHARS: usize = 120;

pub(super) struct Invocation {
    pub action: Action,
    pub await_results: bool,
    pub title: Option<String>,
}

pub(super) enum Action {
    Exec { code: String, retry_of: Option<RetryOf> },
    Wait { run_id: String },
}

type Arguments = Map<String, Value>;

impl Invocation {
    pub fn exec(mut arguments: Arguments) -> Result<Self, Failure> {
        if arguments.get("typecheck").is_some_and(|value| !value.is_null()) {
            return Err(invalid("`typecheck` is not supported. Leave it out."));
        }
        let title = text(&mut arguments, "title")?;
        if title.as_ref().is_some_and(|title| title.chars().count() > MAX_TITLE_CHARS) {
            return Err(invalid(format!(
                "`title` may have {MAX_TITLE_CHARS} characters at most. Shorten it, or leave it out."
            )));
        }
        let code = aliased_text(&mut arguments, "code", "command")?.ok_or_else(|| {
            Failure::new(
                Reason::EmptyCell,
                r#"exec needs `code`, a string of JavaScript, as in { "code": "return 1 + 1;" }."#,
            )
        })?;
        let rerun: Option<Vec<usize>> =
            serde_json::from_value(arguments.remove("rerun").unwrap_or_default()).map_err(|_| {
                invalid("`rerun` must be an array of numbers: the `n` of each call that is to be sent again.")
            })?;
        let action = match (text(&mut arguments, "retryOf")?, rerun.unwrap_or_default()) {
            (Some(id), rerun) => Action::Exec { code, retry_of: Some(RetryOf { id, rerun }) },
            (None, rerun) if rerun.is_empty() => Action::Exec { code, retry_of: None },
            _ => return Err(invalid("`rerun` needs `retryOf`, the retryId of the earlier result.")),
        };
        Ok(Self { title, ..Self::new(action, arguments)? })
    }

    pub fn wait(mut arguments: Arguments) -> Result<Self, Failure> {
        let run_id = aliased_text(&mut arguments, "runId", "run_id")?
            .ok_or_else(|| invalid("wait needs `runId`, from a result whose status is `waiting`."))?;
        Self::new(Action::Wait { run_id }, arguments)
    }

    fn new(action: Action, arguments: Arguments) -> Result<Self, Failure> {
        match arguments.get("awaitResults") {
            None | Some(Value::Null) => Ok(Self { action, await_results: false, title: None }),
            Some(&Value::Bool(await_results)) => Ok(Self { action, await_results, title: None }),
            Some(_) => Err(invalid("`awaitResults` must be true or false.")),
        }
    }
}

fn invalid(complaint: impl Into<String>) -> Failure {
    Failure::new(Reason::InvalidArguments, complaint)
}

/// Models fill in optional fields with null or a blank, so both count as absent.
fn text(arguments: &mut Arguments, name: &str) -> Result<Option<String>, Failure> {
    match arguments.remove(name) {
        None | Some(Value::Null) => Ok(None),
        Some(Value::String(text)) => Ok(Some(text).filter(|text| !text.trim().is_empty())),
        Some(_) => Err(invalid(format!("`{name}` must be a string."))),
    }
}

fn aliased_text(arguments: &mut Arguments, name: &str, alias: &str) -> Result<Option<String>, Failure> {
    match (text(arguments, name)?, text(arguments, alias)?) {
        (Some(first), Some(second)) if first != second => {
            Err(invalid(format!("`{name}` and `{alias}` differ. Send only `{name}`.")))
        }
        (first, second) => Ok(first.or(second)),
    }
}
