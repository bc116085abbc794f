/** Prefer `page` (page.d.ts), whose calls also use the actions "read" and "waitforevent". Each overload is one action. A failure rejects, and its message says what to do next. The error may have a `browserCode`. */
interface BrowserTool {
  /** `status` never launches the browser. */
  (input: Browser.Call<"status" | "start" | "stop"> & Browser.Timeout): Promise<Browser.Status>;
  (input: Browser.Call<"doctor">): Promise<{ ok: boolean; profile: string; transport: string; checks: Browser.Check[]; status: Browser.Status }>;
  (input: Browser.Call<"profiles">): Promise<{ profiles: Browser.Profile[]; systemProfiles: { browser: string; id: string; name: string; hasCookies: boolean }[] }>;
  /** macOS. Copies an installed browser's cookies into the fresh profile `into`. */
  (input: Browser.Call<"importprofile"> & { browser?: "chrome" | "brave" | "edge" | "chromium"; systemProfile?: string; into?: string; domains?: string[] }): Promise<{ ok: true; browser: string; systemProfile: string; into: string; cookies: { total: number; imported: number; failed: number; skipped: number }; domains: string[] }>;
  (input: Browser.Call<"tabs">): Promise<{ ok: true; running: boolean; tabCount: number; tabs: Browser.Tab[] }>;
  /** The page may still be loading. A label is 1 to 64 of A-Za-z0-9_.:- */
  (input: Browser.Call<"open"> & Browser.Address & { label?: string }): Promise<Browser.Tab & Browser.Loaded & { closedTabs?: Browser.Tab[] }>;
  (input: Browser.InTab<"focus" | "close">): Promise<{ ok: true; targetId: string }>;
  /** Waits for load. An HTTP error page is a success, so check `status`. */
  (input: Browser.InTab<"navigate"> & Browser.Address): Promise<Browser.Done & Browser.Loaded & Browser.Dialogs & { pageState?: Browser.Snapshot; download?: Browser.Download }>;
  /** The rendered text of `selector`, or else of the article, main part or body. */
  (input: Browser.InTab<"text"> & { selector?: string; maxChars?: number }): Promise<Browser.PageText & { truncated: boolean; omittedChars?: number; matchCount?: number }>;
  (input: Browser.InTab<"snapshot"> & Browser.SnapshotOptions): Promise<Browser.Snapshot>;
  (input: Browser.InTab<"act"> & (Browser.Act | { request: Browser.Act })): Promise<Browser.Acted>;
  /** Answers the open dialog, or with none open, the next one. */
  (input: Browser.InTab<"dialog"> & { accept: boolean; promptText?: string; dialogId?: string }): Promise<{ ok: true; downloads?: Browser.Download[] }>;
  /** `image(details)` shows it. `element` is a CSS selector. */
  (input: Browser.InTab<"screenshot"> & { fullPage?: boolean; ref?: Browser.Ref; element?: string; type?: "png" | "jpeg"; labels?: boolean }): Promise<Browser.Done & Browser.Labels & { path: string }>;
  (input: Browser.InTab<"pdf">): Promise<Browser.Done & { path: string }>;
  /** Clicks `ref` and answers its chooser; or sets the input `inputRef` or `element`; or answers the next chooser. */
  (input: Browser.InTab<"upload"> & { paths: string[]; ref?: Browser.Ref; inputRef?: Browser.Ref; element?: string }): Promise<{ ok: true } & Browser.Dialogs>;
  /** Clicks `ref`. Without one, it saves the PDF that the tab shows. */
  (input: Browser.InTab<"download"> & { ref?: Browser.Ref; path?: string }): Promise<Browser.Done & { download: Browser.Download }>;
  (input: Browser.InTab<"waitfordownload"> & { path?: string }): Promise<Browser.Done & { download: Browser.Download }>;
  (input: Browser.InTab<"console"> & { level?: "debug" | "log" | "info" | "warn" | "warning" | "error" }): Promise<Browser.PageText & { messageCount: number }>;
  /** `filter` is a part of a request's URL or resource type. */
  (input: Browser.InTab<"requests" | "errors"> & { filter?: string; limit?: number; clear?: boolean }): Promise<Browser.PageText & { total: number; returned: number; truncated: boolean }>;
  /** `device` is a name such as "iPhone 15" or "Pixel 7". */
  (input: Browser.InTab<"emulate"> & { device?: string; colorScheme?: "dark" | "light" | "no-preference" | "none"; timezoneId?: string; locale?: string }): Promise<{ ok: true; targetId: string; applied: string[] }>;
  /** Asks the configured provider what blocks the page. */
  (input: Browser.InTab<"judge">): Promise<{ targetId: string; url: string; observation: { chars: number; truncated: boolean }; judgment: Browser.Judgment }>;
}

declare namespace Browser {
  type Call<Action> = { action: Action; profile?: string };
  type Timeout = { timeoutMs?: number };
  /** `targetId` is a label or a tabId. Without it, a call uses the tab last used. */
  type InTab<Action> = Call<Action> & Timeout & { targetId?: string; tabId?: string };
  type Address = { url: string } | { targetUrl: string };
  /** From a snapshot, or a locator. */
  type Ref = string | Locator;
  /** A CSS selector must have one match. */
  type Element = { ref: Ref } | { selector: string };
  type Click = { doubleClick?: boolean; button?: "left" | "right" | "middle"; delayMs?: number };

  type Act = Timeout & { targetId?: string } & (
    | ({ kind: "click"; modifiers?: ("Alt" | "Control" | "ControlOrMeta" | "Meta" | "Shift")[] } & Element & Click)
    | ({ kind: "clickCoords"; x: number; y: number } & Click)
    /** Replaces the content. `slowly` instead clicks, and sends key after key. `submit` then presses Enter. */
    | ({ kind: "type"; text: string | Secret; submit?: boolean; slowly?: boolean } & Element)
    /** To the focused element: "Enter", "a", "Control+Shift+T". */
    | { kind: "press"; key: string; delayMs?: number }
    | ({ kind: "hover" | "scrollIntoView" } & Element)
    | { kind: "drag"; startRef?: Ref; endRef?: Ref; startSelector?: string; endSelector?: string }
    /** By the options' values or labels. */
    | ({ kind: "select"; values: string[] } & Element)
    | { kind: "fill"; fields: { ref: Ref; type?: string; value?: string | number | boolean | Secret }[] }
    | { kind: "resize"; width: number; height: number }
    /** For all that are given. `url` may be a glob. */
    | { kind: "wait"; timeMs?: number; text?: string; textGone?: string; selector?: string; url?: string; loadState?: "load" | "domcontentloaded" | "networkidle"; fn?: string }
    /** `fn` is the source of a function, an expression or a body. It gets the element of `ref`. */
    | { kind: "evaluate"; fn: string; ref?: Browser.Ref }
    | { kind: "close" }
    /** Up to 100 acts on one tab. A navigation ends it. */
    | { kind: "batch"; actions: Act[]; stopOnError?: boolean }
  );

  interface SnapshotOptions {
    /** Controls only. */
    interactive?: boolean;
    /** Drops unnamed structure. */
    compact?: boolean;
    depth?: number;
    /** Controls only, in 8,000 characters. */
    mode?: "efficient";
    selector?: string;
    /** The CSS selector of one iframe. */
    frame?: string;
    /** Keeps the lines that hold all these words. */
    query?: string;
    /** Adds the targets of links. */
    urls?: boolean;
    /** Adds a picture with numbered controls. */
    labels?: boolean;
    maxChars?: number;
    refs?: "role" | "aria";
    /** "aria" is a JSON list of up to `limit` nodes. */
    snapshotFormat?: "ai" | "aria";
    limit?: number;
  }

  /** With `loading`, a read shows only what has arrived. */
  interface Done { ok: true; targetId: string; url: string; loading?: true; contentType?: "application/pdf"; warnings?: string[] }
  interface Loaded { status?: number; loadError?: string }
  /** `text` is untrusted, and is inside a wrapper that says so. */
  interface PageText extends Done { text: string; externalContent: { untrusted: true; source: "browser"; kind: string; wrapped: true } }
  interface Dialog { id: string; type: string; message: string; defaultValue?: string; openedAt: string; closedAt?: string; closedBy?: string }
  /** While `blockedByDialog` is set, an action has no other fields but `results` and `downloads`. */
  interface Dialogs { blockedByDialog?: true; browserState?: { dialogs: { pending: Dialog[]; recent: Dialog[] } } }
  /** Among an act's `downloads`, one that failed has `error` and no `path`. */
  interface Download { url: string; suggestedFilename: string; path: string; error?: string }
  interface Labels {
    labels?: true;
    labelsCount?: number;
    labelsSkipped?: number;
    annotations?: { ref: string; number: number; role: string; name?: string; box: { x: number; y: number; width: number; height: number } }[];
  }

  /** `text` has lines such as `- button "Save" [ref=e12]`. The "aria" format has `nodeCount` and no `stats`. */
  interface Snapshot extends PageText, Dialogs, Labels {
    format: "ai" | "aria";
    stats: { lines: number; chars: number; refs: number; interactive: number };
    refs: number;
    nodeCount?: number;
    truncated?: boolean;
    newElements?: number;
    matchCount?: number;
    imagePath?: string;
    imageType?: string;
  }

  interface Acted extends Done, Loaded, Dialogs {
    /** Of `evaluate`. */
    result?: any;
    /** What `type`, or `select` and `fill`, read back, if the page changed what was set. */
    value?: string;
    valueLength?: number;
    values?: unknown;
    openedTabs?: Tab[];
    closedTabs?: Tab[];
    /** Of `batch`. */
    results?: { ok: boolean; error?: string; browserCode?: string; navigated?: true; url?: string }[];
    aborted?: { reason: "navigation" | "closed"; afterAction: number; url: string; skipped: number };
    pageState?: Snapshot;
    downloads?: Download[];
  }

  interface Tab { suggestedTargetId: string; tabId: string; label?: string; title: string; url: string; urlUnavailableReason?: string; type: "page"; targetId: string; loading?: true }
  interface Profile { name: string; driver: string; transport: string; cdpPort: number | null; cdpUrl: string | null; running: boolean; tabCount: number; isDefault: boolean; isRemote: boolean }
  interface Check { id: string; label: string; status: "pass" | "info" | "warn" | "fail"; summary: string; fixHint?: string }
  interface Status {
    enabled: boolean; profile: string; driver: string; transport: string; running: boolean; cdpReady: boolean;
    pid: number | null; cdpPort: number | null; cdpUrl: string | null; headless: boolean | null; noSandbox: boolean | null; attachOnly: boolean;
    executablePath: string | null; detectedExecutablePath: string | null; userDataDir: string | null; temporaryProfile?: true; note?: string;
  }

  type Blocker = "loading" | "empty_results" | "login_wall" | "consent_wall" | "bot_challenge" | "paywall" | "error_page" | "unsupported_browser";
  type Judgment =
    | { status: "ok"; result: { model: string; answers: Record<Blocker, { type: "boolean"; probabilityTrue: number }>; usage?: unknown } }
    | { status: "unavailable"; reason: "empty-observation" | "not-configured" | "disabled" | "unsupported-input" | "overloaded" | "deadline" };
}
