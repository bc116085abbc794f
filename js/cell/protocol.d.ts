// What the prelude and the worker's Rust code pass each other. runtime/src/protocol.rs has the other half.

export type Method =
  | { call: { tool: string } }
  | { search: { limit: number | null } }
  | { describe: { tool: string } }
  | { mcpApi: { server: string | null; schema: boolean } }
  | { store: { key: string } }
  | { load: { key: string } }
  | { showImage: { mimeType: string; isPath: boolean } }
  | { sleep: { ms: number } }
  | "listFiles"
  | "readFile"
  | "saveResult"
  | "loadResult"
  | "deleteResult"
  | "yield";

export interface CellFailure {
  kind: "invalidInput" | "uncaught" | "outOfMemory";
  /** One of the names of `FailureReason`. */
  reason: string;
  /** Whether the error that ended the cell came from a request. */
  fromRequest: boolean;
  message: string;
}

type SettablePart = "protocol" | "username" | "password" | "host" | "hostname" | "port" | "pathname" | "search" | "hash";
type UrlParts = Record<SettablePart | "href" | "origin", string>;

export interface Ops {
  /** Gives the request's id, or why it was not made. */
  op_request(method: Method, payload: string): number | { tooLarge: { bytes: number; limit: number } } | { overflow: { limit: number } };
  op_await_reply(id: number): { body: string; code: string | null };
  op_cancel(id: number): void;
  op_output(item: string): void;
  /** Ends the cell where it stands; nothing more of this turn is sent. */
  op_abandon(failure: CellFailure): never;
  op_now(): number;
  /** Gives a function from the input to the body, or else the message of the fault. */
  op_compile_saved(file: string, text: string, parameter: string): ((input: unknown) => () => Promise<unknown>) | string;
  op_encode(text: string): Uint8Array;
  op_decode_utf8(bytes: Uint8Array, fatal: boolean, stream: boolean): { text: string; read: number } | null;
  /** Gives the parts, or why there are none. */
  op_url_parse(input: string, base: string | undefined): UrlParts | string;
  op_url_set(href: string, part: SettablePart, value: string): UrlParts | null;
  op_form_parse(query: string): [string, string][];
  op_form_encode(text: string): string;
  op_clone(value: unknown, refuse: (message: string) => never, isOpaque: (object: object) => boolean): unknown;
  op_encode_binary_string(bytes: Uint8Array): string;
  op_queue_microtask(callback: () => void): void;
  op_is_array_buffer(value: unknown): boolean;
  op_is_any_array_buffer(value: unknown): value is ArrayBuffer;
  op_is_big_int_object(value: unknown): boolean;
  op_is_boolean_object(value: unknown): boolean;
  op_is_date(value: unknown): value is Date;
  op_is_native_error(value: unknown): value is Error;
  op_is_number_object(value: unknown): boolean;
  op_is_promise(value: unknown): boolean;
  op_is_proxy(value: unknown): boolean;
  op_is_string_object(value: unknown): boolean;
  op_is_typed_array(value: unknown): value is Uint8Array;
}

export interface ToolMetadata {
  callableName: string;
  toolName: string;
  description: string;
  source: string;
  /** Of a saved cell, whose `source` is "cell". */
  saved?: SavedCell;
  /** The value of the global `input`, whose `source` is "input". */
  json?: string;
}

export interface SavedCell {
  method: string;
  file: string;
  text: string;
}

export interface ServerManifest {
  identifier: string;
  serverName: string;
  tools: (ToolMetadata & { method: string })[];
  operations: string[];
}

export interface Manifest {
  tools: ToolMetadata[];
  servers: ServerManifest[];
}

export interface CallSite {
  getColumnNumber(): number | null;
  getFileName(): string | null | undefined;
  getFunctionName(): string | null;
  getLineNumber(): number | null;
  isAsync(): boolean;
}

declare global {
  interface JSON {
    isRawJSON(value: unknown): boolean;
  }
}
