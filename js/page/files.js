/* exported fileInputKind, watchDownloads, downloadDocument */

/**
 * What this element takes as a file input, or why it takes nothing.
 * @this {Element}
 * @returns {"single" | "multiple" | "folder" | "disabled" | "detached" | "other"}
 */
function fileInputKind() {
  if (!this.isConnected) return "detached";
  if (!(this instanceof HTMLInputElement) || this.type !== "file") return "other";
  if (this.matches(":disabled")) return "disabled";
  if (this.webkitdirectory) return "folder";
  return this.multiple ? "multiple" : "single";
}

/**
 * Reports each link with `download` that is followed, also one that a script made and never put in the document.
 * @param {() => void} announce
 */
function watchDownloads(announce) {
  /** @type {EventTarget} */
  const navigation = Reflect.get(globalThis, "navigation");
  navigation.addEventListener("navigate", (event) => {
    if (Reflect.get(event, "downloadRequest") !== null) announce();
  });
}

function downloadDocument() {
  Object.assign(document.createElement("a"), { href: location.href, download: "" }).click();
}
