//! The globals of a cell.

/// The API file `results.d.ts`.
pub const RESULTS_DECLARATIONS: &str = include_str!("../cell/results.d.ts");

/// The part of the API file `mcp/index.d.ts` that is the same for all servers.
pub const MCP_DECLARATIONS: &str = include_str!("../cell/mcp.d.ts");

/// The types in the API file of the built-in browser.
pub const BROWSER_DECLARATIONS: &str = include_str!("../declarations/browser.d.ts");

/// The types in the API file `page.d.ts`.
pub const PAGE_DECLARATIONS: &str = include_str!("../declarations/page.d.ts");

/// The globals that no API file declares, for `codecell types`. They are kept apart from the prelude, which lacks them.
pub const GLOBAL_DECLARATIONS: &str = include_str!("../declarations/globals.d.ts");
