/** A block of text, an image, audio or a resource, as the server sent it. */
interface McpContent {
  type: string;
  text?: string;
  /** Base64. */
  data?: string;
  mimeType?: string;
  [field: string]: unknown;
}

/** What a call under `MCP` resolves to. A tool's own failure resolves too, with `isError: true`. */
interface McpToolResult<Structured = unknown> {
  content: McpContent[];
  structuredContent?: Structured;
  isError?: boolean;
  /** `structuredContent`, else the text parsed as JSON, else the text. Reading it throws if `isError` is set. */
  data: Structured;
}

interface McpServerApi {
  kind: "mcp_api";
  scope: "server" | "tool";
  server: { identifier: string; serverName: string };
  /** TypeScript declarations. */
  header: string;
  tools: { method: string; path: string[]; mcpTool: string; operation: string; description: string }[];
  /** The input schema of each method, when asked for. */
  schemas?: Record<string, unknown>;
  note: string;
}

declare namespace MCP {
  /** Lists the servers. */
  function $api(): Promise<{
    kind: "mcp_api";
    scope: "root";
    header: string;
    servers: { identifier: string; serverName: string; toolCount: number }[];
    note: string;
  }>;
}
