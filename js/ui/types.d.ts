// The JSON that host/src/ui sends. Times are milliseconds since the epoch.

export interface Listed {
  runId: string;
  title: string;
  client: string;
  status: string;
  startedAt: number;
  durationMs: number;
  calls: number;
  retryOf: string | null;
}

export interface Call {
  request: number;
  n: number | null;
  tool: string;
  summary: string;
  line: number | null;
  location: string | null;
  madeAt: number;
  sentAt: number | null;
  endedAt: number | null;
  effect: "notSent" | "refused" | "done" | "unknown" | null;
  wasHeld: boolean;
  isReused: boolean;
}

export interface Shown {
  text: string;
  isCut: boolean;
}

export interface CallDetails {
  arguments?: Shown;
  result?: Shown | null;
  error?: Shown | null;
  picture: string | null;
}

export interface Run {
  run: Listed;
  source: string;
  timeline: { calls: Call[]; suspensions: [number, number | null][] };
  ending: { error: string | null; warnings: string[]; result: { output: Record<string, unknown>[]; ending: { value?: unknown } } } | null;
  pictures: number[];
  isCut: boolean;
}

export interface FormField {
  type?: string;
  title?: string;
  description?: string;
  default?: unknown;
  enum?: string[];
  enumNames?: string[];
  oneOf?: { const: string; title?: string }[];
  anyOf?: { const: string; title?: string }[];
  items?: FormField;
}

/** A call that awaits approval, or with `form` a server's question. */
export interface Item {
  request: number;
  tool: string;
  server: string | null;
  summary: string | null;
  location: string | null;
  picture: string | null;
  arguments: string;
  form?: { message: string; requestedSchema: { properties: Record<string, FormField>; required?: string[] } };
}

export interface Inbox {
  runs: { run: Listed; expiresAt: number; items: Item[] }[];
  hasMore: boolean;
}

export interface Tools {
  tools: { callableName: string; description: string; input: string }[];
  servers: { name: string; state: string; warning: string | null }[];
  isOwnProcess: boolean;
}

export interface Polled<T> {
  data?: T;
  error?: string;
  refresh(): void;
}
