//! The part of the description of `exec` that lists servers and tools. It holds names and types, never a tool's prose.

use super::{Catalog, CatalogTool, Companions, HINT_BYTES, typescript};

const MAX_BYTES: usize = 8000;
const MAX_SERVERS_BYTES: usize = 2000;
/// Tried in turn, until every tool has a line.
const HINT_SIZES: [usize; 4] = [HINT_BYTES, 300, 120, 60];
/// Room for the heading and for the line that counts what was left out.
const FRAME_BYTES: usize = 200;

impl Catalog {
    /// At most 8,000 characters, and empty for an empty catalog.
    pub fn index(&self) -> String {
        let servers = self.server_index();
        let tools = self.tool_index(MAX_BYTES - servers.len() - FRAME_BYTES);
        format!("{servers}\n{tools}").trim().to_owned()
    }

    /// A paragraph on the globals that come with each built-in tool.
    pub fn introductions(&self) -> String {
        let introduce = |Companions { globals, introduction, .. }: &Companions| {
            let taken = globals.iter().filter(|(name, _)| self.entry(name).is_ok());
            let notes: String =
                taken.map(|(name, _)| format!(" Here the name `{name}` is a tool's instead.")).collect();
            format!("{introduction}{notes}\n\n")
        };
        self.globals().filter_map(CatalogTool::manual).map(|manual| introduce(&manual.companions)).collect()
    }

    fn server_index(&self) -> String {
        let lines = self.servers.iter().map(|server| {
            format!(
                "- MCP.{}: {} tools, declared in {}\n",
                server.identifier,
                server.tools().count(),
                server.api_path()
            )
        });
        let shown = fitting(lines.collect(), String::len, MAX_SERVERS_BYTES - FRAME_BYTES);
        section("MCP servers, called as MCP.server.method(input):", &shown, self.servers.len(), "MCP.$api()")
    }

    fn tool_index(&self, room: usize) -> String {
        let mut tools: Vec<&CatalogTool> = self.globals().collect();
        // When room runs out, those at the end are left out.
        tools.sort_by_cached_key(|entry| (!entry.is_built_in(), entry.output_rank()));
        let mut shown = Vec::new();
        for hint_bytes in HINT_SIZES {
            let lines = tools.iter().map(|entry| (entry.output_rank(), line(entry, hint_bytes)));
            shown = fitting(lines.collect(), |(_, line)| line.len(), room);
            if shown.len() == tools.len() {
                break;
            }
        }
        shown.sort();
        let lines: Vec<String> = shown.into_iter().map(|(_, line)| line).collect();
        section(
            "Global tools, as name(input) -> output, where ? is unknown:",
            &lines,
            tools.len(),
            "catalog.search(query)",
        )
    }
}

impl CatalogTool {
    fn output_rank(&self) -> (bool, bool) {
        (self.closed_output().is_none(), self.definition.output_schema.is_none())
    }
}

fn line(entry: &CatalogTool, hint_bytes: usize) -> String {
    let hint_bytes = if entry.is_built_in() { HINT_BYTES } else { hint_bytes };
    let input = entry.input_hint(hint_bytes);
    let unknown = entry.manual().map_or("?", |manual| manual.output_hint);
    let output = entry.closed_output().map_or(unknown.into(), |schema| typescript::hint(schema, hint_bytes));
    format!("- {}({input}) -> {output}\n", entry.callable_name)
}

fn fitting<T>(mut items: Vec<T>, size: impl Fn(&T) -> usize, mut room: usize) -> Vec<T> {
    items.retain(|item| room.checked_sub(size(item)).inspect(|left| room = *left).is_some());
    items
}

fn section(heading: &str, lines: &[String], total: usize, finder: &str) -> String {
    match total - lines.len() {
        _ if total == 0 => String::new(),
        0 => format!("{heading}\n{}", lines.concat()),
        omitted => format!("{heading}\n{}{omitted} more are not listed; {finder} finds them.\n", lines.concat()),
    }
}
