/** As in Playwright. A member or an option that is not declared here is not available. */
interface Page extends Page.Finder {
  /** Its `targetId` for `browser({ action })`. */
  readonly tabId: string;
  url(): string;
  isClosed(): boolean;
  goto(url: string, options?: Page.Loading & { referer?: string }): Promise<Page.Response | null>;
  reload(options?: Page.Loading): Promise<Page.Response | null>;
  goBack: Page["reload"];
  goForward: Page["reload"];
  title(): Promise<string>;
  content(): Promise<string>;
  setViewportSize(size: { width: number; height: number }): Promise<void>;
  bringToFront(): Promise<void>;
  close(): Promise<void>;
  setDefaultTimeout(ms: number): void;
  /** For `image()`. */
  screenshot(options?: Page.Timeout & { fullPage?: boolean; type?: "png" | "jpeg"; clip?: Page.Box }): Promise<{ path: string }>;
  evaluate<Result = any>(script: string | ((argument: any) => Result), argument?: unknown): Promise<Awaited<Result>>;
  snapshot: Locator["snapshot"];
  ariaSnapshot: Locator["snapshot"];
  markdown(): Promise<string>;
  /** The tools that the page declares through WebMCP. */
  tools(): Promise<{ name: string; description: string; inputSchema?: object }[]>;
  callTool(name: string, input?: object, options?: Page.Timeout): Promise<any>;

  waitForURL(url: Page.Match<URL>, options?: Page.Loading): Promise<void>;
  waitForNavigation(options?: Page.Loading & { url?: Page.Match<URL> }): Promise<Page.Response | null>;
  waitForLoadState(state?: "load" | "domcontentloaded" | "networkidle", options?: Page.Timeout): Promise<void>;
  waitForSelector(selector: string, options?: Page.Waiting): Promise<Locator>;
  waitForFunction(script: string | ((argument: any) => unknown), argument?: unknown, options?: Page.Timeout & { polling?: number | "raf" }): Promise<any>;
  waitForTimeout(ms: number): Promise<void>;
  waitForRequest(url: Page.Match<Page.Request>, options?: Page.Timeout): Promise<Page.Request>;
  waitForResponse(url: Page.Match<Page.Response>, options?: Page.Timeout): Promise<Page.Response>;
  waitForEvent<Name extends keyof Page.Events>(name: Name, options?: Page.Test<Page.Events[Name]> | (Page.Timeout & { predicate?: Page.Test<Page.Events[Name]> })): Promise<Page.Events[Name]>;
  on(name: "dialog", handler: (dialog: Page.Events["dialog"]) => unknown): this;
  once: Page["on"];
  off: Page["on"];

  keyboard: { press: Page.Keys<string>; type: Page.Keys<string | Secret> } & Record<"insertText" | "down" | "up", (keyOrText: string) => Promise<void>>;
  mouse: Record<"move" | "click" | "dblclick" | "wheel", (x: number, y: number, options?: Page.Press & { steps?: number }) => Promise<void>> & Record<"down" | "up", (options?: Page.Press) => Promise<void>>;
  $eval<Result>(selector: string, script: (element: any, argument: any) => Result, argument?: unknown): Promise<Awaited<Result>>;
  $$eval: Page["$eval"];
}
/** These take a selector first, and use its first match. */
interface Page extends Page.Shorthands<"click" | "dblclick" | "fill" | "type" | "press" | "check" | "uncheck" | "hover" | "focus" | "selectOption" | "setInputFiles" | "textContent" | "innerText" | "innerHTML" | "inputValue" | "getAttribute" | "isVisible"> {}

interface Locator extends Page.Finder,
  Record<"first" | "last", () => Locator>,
  Record<"and" | "or", (other: Locator) => Locator>,
  Record<"click" | "dblclick" | "hover" | "check" | "uncheck", (options?: Page.Pointing) => Promise<void>>,
  Record<"clear" | "focus" | "blur" | "selectText" | "scrollIntoViewIfNeeded", (options?: Page.Forcing) => Promise<void>>,
  Record<"textContent" | "innerText" | "innerHTML" | "inputValue" | "markdown", (options?: Page.Timeout) => Promise<string>>,
  Record<"allTextContents" | "allInnerTexts", () => Promise<string[]>>,
  Record<"isVisible" | "isHidden" | "isEnabled" | "isDisabled" | "isChecked" | "isEditable", (options?: Page.Timeout) => Promise<boolean>> {
  nth(index: number): Locator;
  filter(options: Page.Filter): Locator;
  all(): Promise<Locator[]>;
  count(): Promise<number>;
  contentFrame(): Page.FrameLocator;
  /** Leaves exactly this text, in code editors too, or rejects. */
  fill(text: string | Secret, options?: Page.Forcing): Promise<void>;
  press: Page.Keys<string>;
  pressSequentially: Page.Keys<string | Secret>;
  type: Page.Keys<string | Secret>;
  setChecked(checked: boolean, options?: Page.Pointing): Promise<void>;
  selectOption(values: Page.Some<string | { value?: string; label?: string; index?: number }> | null, options?: Page.Forcing): Promise<string[]>;
  setInputFiles(files: Page.Files, options?: Page.Timeout): Promise<void>;
  dragTo(target: Locator, options?: Page.Forcing & { sourcePosition?: Page.Point; targetPosition?: Page.Point; trial?: boolean }): Promise<void>;
  dispatchEvent(type: string, init?: object, options?: Page.Timeout): Promise<void>;
  waitFor(options?: Page.Waiting): Promise<void>;
  getAttribute(name: string, options?: Page.Timeout): Promise<string | null>;
  boundingBox(options?: Page.Timeout): Promise<Page.Box | null>;
  evaluate<Result>(script: (element: any, argument: any) => Result, argument?: unknown, options?: Page.Timeout): Promise<Awaited<Result>>;
  evaluateAll<Result>(script: (elements: any[], argument: any) => Result, argument?: unknown): Promise<Awaited<Result>>;
  screenshot(options?: Page.Timeout & { type?: "png" | "jpeg" }): Promise<{ path: string }>;
  /** Roles and names, a line each. `changes`: only what differs from the last snapshot with these options. `query`: the lines with all these words. */
  snapshot(options?: { changes?: boolean; interactive?: boolean; compact?: boolean; query?: string; depth?: number; urls?: boolean; maxChars?: number }): Promise<string>;
  ariaSnapshot: Locator["snapshot"];
  /** A table or grid, as objects by column header. */
  table(options?: Page.Timeout): Promise<Record<string, string>[]>;
}

/** Stands for a configured value that the cell never sees. */
interface Secret { readonly secret: string }

interface BrowserTool {
  newPage(options?: { label?: string; profile?: string }): Promise<Page>;
  pages(options?: { profile?: string }): Promise<Page[]>;
  page(labelOrTabId: string, options?: { profile?: string }): Promise<Page>;
}

declare namespace Page {
  interface Finder extends Record<"getByText" | "getByLabel" | "getByPlaceholder" | "getByAltText" | "getByTitle" | "getByTestId", (text: Text, options?: { exact?: boolean }) => Locator> {
    locator(selector: string | Locator, options?: Filter): Locator;
    getByRole(role: string, options?: { name?: Text; description?: Text; level?: number } & Flags<"exact" | "includeHidden" | "checked" | "disabled" | "expanded" | "pressed" | "selected">): Locator;
    frameLocator(selector: string): FrameLocator;
  }
  interface FrameLocator extends Finder { first(): FrameLocator; last(): FrameLocator; nth(index: number): FrameLocator; owner(): Locator }
  interface Request { url(): string; method(): string; resourceType(): string; headers(): Record<string, string>; postData(): string | null; postDataJSON(): any }
  interface Response { url(): string; status(): number; ok(): boolean; headers(): Record<string, string>; text(): Promise<string>; json(): Promise<any>; request(): Request }
  interface Events {
    popup: Page;
    close: Page;
    download: { suggestedFilename(): string; url(): string; path(): Promise<string> };
    filechooser: { isMultiple(): boolean; setFiles: Locator["setInputFiles"] };
    dialog: { type(): string; message(): string; defaultValue(): string; accept(promptText?: string): Promise<void>; dismiss(): Promise<void> };
  }
  type Text = string | RegExp;
  type Some<Item> = Item | Item[];
  type Flags<Name extends string> = { [Key in Name]?: boolean };
  type Test<Subject> = (subject: Subject) => unknown;
  type Match<Subject> = Text | Test<Subject>;
  type Point = { x: number; y: number };
  type Box = Point & { width: number; height: number };
  type Timeout = { timeout?: number };
  type Forcing = Timeout & { force?: boolean };
  type Loading = Timeout & { waitUntil?: "load" | "domcontentloaded" | "networkidle" | "commit" };
  type Waiting = Timeout & { state?: "visible" | "hidden" | "attached" | "detached" };
  type Filter = { hasText?: Text; hasNotText?: Text; has?: Locator; hasNot?: Locator; visible?: boolean };
  type Press = { button?: "left" | "right" | "middle"; clickCount?: number; delay?: number };
  type Pointing = Forcing & Press & { modifiers?: string[]; position?: Point; trial?: boolean };
  type Keys<Input> = (input: Input, options?: Timeout & { delay?: number }) => Promise<void>;
  /** Paths are inside the upload folder. */
  type Files = Some<string> | Some<{ name: string; mimeType: string; buffer: string | Uint8Array }>;
  type Shorthands<Name extends keyof Locator> = { [Key in Name]: Locator[Key] extends (...rest: infer Rest) => infer Result ? (selector: string, ...rest: Rest) => Result : never };
}
