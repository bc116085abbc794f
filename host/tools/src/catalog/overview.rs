//! The part of the description of `exec` that lists servers and tools. It holds names and types, never a tool's prose.

use super::{Catalog, CatalogTool, Companions, HINT_BYTES, typescript};

/// Every tool gets the first, and then each next one while there is room.
const HINT_SIZES: [usize; 4] = [60, 120, 300, HINT_BYTES];
/// Room for a heading and for the line that counts what was left out.
const FRAME_BYTES: usize = 190;

impl Catalog {
    /// At most `room` bytes, and empty for an empty catalog.
    pub fn index(&self, room: usize) -> String {
        let notes: String =
            self.globals().filter_map(CatalogTool::manual).map(|manual| &*manual.companions.note).collect();
        let cells = self.saved_cells().count();
        let cells = (cells > 0)
            .then(|| format!("{cells} saved cells run as `await cells.NAME(input)`; catalog.search finds them.\n"));
        let notes = notes + cells.as_deref().unwrap_or_default();
        let room = room.saturating_sub(notes.len() + 2 * FRAME_BYTES);
        // The servers take what the global tools leave, and are sure of half.
        let least_for_tools: usize = self.globals().take(room).map(|entry| line(entry, HINT_SIZES[0]).len()).sum();
        let (servers, used) = self.server_index(room - least_for_tools.min(room / 2));
        format!("{notes}{servers}{}", self.tool_index(room - used)).trim().to_owned()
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

    /// Also gives how much of `room` its lines take.
    fn server_index(&self, room: usize) -> (String, usize) {
        let listed = self
            .servers
            .iter()
            .map(|server| format!("- MCP.{}: {} tools\n", server.identifier, server.tools().count()));
        let unlisted = self.configured.iter().filter(|server| server.unlisted_state.is_some());
        let unlisted = unlisted.map(|server| format!("- {:?}: not up yet; catalog.search waits for it\n", server.name));
        let lines: Vec<_> = listed.chain(unlisted).collect();
        let total = lines.len();
        let shown = fitting(lines, String::len, room);
        let heading =
            "MCP servers, called as MCP.server.method(input). `await MCP.server.$api()` declares the methods:";
        (section(heading, &shown, total, "MCP.$api()"), shown.iter().map(String::len).sum())
    }

    fn tool_index(&self, room: usize) -> String {
        let mut tools: Vec<&CatalogTool> = self.globals().collect();
        // When room runs out, those at the end are left out.
        tools.sort_by_cached_key(|entry| (!entry.is_built_in(), entry.output_rank()));
        let lines = tools.iter().take(room).map(|entry| (*entry, line(entry, HINT_SIZES[0])));
        let mut shown = fitting(lines.collect(), |(_, line)| line.len(), room);
        let mut left = room - shown.iter().map(|(_, line)| line.len()).sum::<usize>();
        for hint_bytes in &HINT_SIZES[1..] {
            for (entry, short) in &mut shown {
                let longer = line(entry, *hint_bytes);
                if let Some(rest) = (left + short.len()).checked_sub(longer.len()) {
                    (left, *short) = (rest, longer);
                }
            }
        }
        let mut shown: Vec<_> = shown.into_iter().map(|(entry, line)| (entry.output_rank(), line)).collect();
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
