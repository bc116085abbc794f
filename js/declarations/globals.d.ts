/** What a tool has besides being callable. */
interface ToolHandle {
  readonly callableName: string;
  readonly toolName: string;
  readonly description: string;
  readonly source: "codecell" | "mcp";
  readonly label?: string;
  /** Type hints, on a catalog tool. */
  readonly input?: string;
  readonly output?: string;
  /** The API file that declares a method under `MCP`. */
  readonly apiPath?: string;
  /** Its schemas, and the shape of its past results if it declares none. */
  describe(): Promise<{ observedOutput?: string; [field: string]: unknown }>;
}

/** A tool that is found as the cell runs, so that its types are not known. */
type FoundTool = ToolHandle & ((input?: object) => Promise<any>);

declare const catalog: {
  /** The best matches, best first. */
  search(query: string, options?: { limit?: number }): Promise<readonly FoundTool[]>;
  /** The global tools, without those under `MCP`. */
  all(): readonly FoundTool[];
};

/** TypeScript declarations and guides, as virtual files. */
declare const API: {
  list(directory?: string): Promise<{ files: { path: string; description: string; bytes: number }[] }>;
  read(path: string): Promise<{ path: string; description: string; content: string; bytes: number }>;
};

/** Adds a string to the output as it is, and anything else as compact JSON. */
declare function text(value: unknown): void;
/** Adds a copy of the value to the output. */
declare function json(value: unknown): void;
declare const console: Record<"log" | "info" | "warn" | "error" | "debug", (...values: unknown[]) => void>;

/** Shows the model an MCP image block, or a screenshot or labelled snapshot of the browser. */
type ShowImage = (picture: { data?: string; mimeType?: string; path?: string; imagePath?: string }) => Promise<void>;

/** Hands the output so far to the caller, and goes on at its next `wait`. */
declare function yield_control(reason?: string): Promise<void>;
declare function setTimeout<Values extends unknown[]>(callback: (...values: Values) => void, milliseconds?: number, ...values: Values): number;
declare function setTimeout(callback: (value?: undefined) => void, milliseconds?: number): number;
declare function clearTimeout(id?: number): void;
declare function queueMicrotask(callback: () => void): void;

declare function atob(base64: string): string;
declare function btoa(bytes: string): string;
declare function structuredClone<T>(value: T): T;
declare const crypto: { randomUUID(): string };

declare class DOMException extends Error {
  constructor(message?: string, name?: string);
  readonly code: number;
}

declare class TextEncoder {
  readonly encoding: "utf-8";
  encode(text?: string): Uint8Array<ArrayBuffer>;
  encodeInto(text: string, target: Uint8Array): { read: number; written: number };
}

/** Decodes UTF-8 only. */
declare class TextDecoder {
  constructor(label?: string, options?: { fatal?: boolean; ignoreBOM?: boolean });
  readonly encoding: "utf-8";
  readonly fatal: boolean;
  readonly ignoreBOM: boolean;
  decode(bytes?: ArrayBufferLike | ArrayBufferView, options?: { stream?: boolean }): string;
}

declare class URL {
  constructor(url: string | URL, base?: string | URL);
  static canParse(url: string | URL, base?: string | URL): boolean;
  static parse(url: string | URL, base?: string | URL): URL | null;
  href: string;
  protocol: string;
  username: string;
  password: string;
  host: string;
  hostname: string;
  port: string;
  pathname: string;
  search: string;
  hash: string;
  readonly origin: string;
  readonly searchParams: URLSearchParams;
  toJSON(): string;
}

declare class URLSearchParams {
  constructor(query?: string | Record<string, string> | Iterable<readonly string[]>);
  readonly size: number;
  append(name: string, value: string): void;
  delete(name: string, value?: string): void;
  get(name: string): string | null;
  getAll(name: string): string[];
  has(name: string, value?: string): boolean;
  set(name: string, value: string): void;
  sort(): void;
  forEach(callback: (value: string, name: string, params: URLSearchParams) => void, thisArg?: unknown): void;
  keys(): IterableIterator<string>;
  values(): IterableIterator<string>;
  entries(): IterableIterator<[string, string]>;
  [Symbol.iterator](): IterableIterator<[string, string]>;
}

/** Not in TypeScript's `esnext` library. */
declare const WebAssembly: Record<string, any>;
