//! The span of a call of `exec` or `wait`.

use codecell_runs::{
    result::{CellResult, Status},
    run::CallOptions,
};
use codecell_tools::trace::Span;

/// `call` is given the span as the parent of its tool calls. `run_id` is as the client wrote it.
pub(crate) async fn traced<Call: Future<Output = CellResult>>(
    tool: &str,
    run_id: Option<&str>,
    mut options: CallOptions,
    call: impl FnOnce(CallOptions) -> Call,
) -> CellResult {
    let mut span = Span::served(tool, &mut options.trace);
    let mut name_run = |id: &str| id.parse().into_iter().for_each(|id| span.set_run(id));
    run_id.inspect(|id| name_run(id));
    let result = call(options).await;
    match &result.status {
        Status::Completed { .. } => span.end("completed", None),
        Status::Waiting { run_id: new, .. } => {
            if run_id.is_none() {
                name_run(new);
            }
            span.end("waiting", None);
        }
        Status::Failed(failure) => span.end("failed", Some(failure.code.into())),
    }
    result
}
