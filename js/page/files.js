/* global controlOf */
/* exported fileInput, putFiles, fileInputKind, watchDownloads, downloadDocument */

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
 * The file input that this element is or labels. A chooser's input may be in no document.
 * @this {Element}
 */
function fileInput() {
  const control = controlOf(this);
  return control.matches("input[type=file]") ? control : null;
}

/**
 * Gives a file input files that a cell has made, or none.
 * @this {HTMLInputElement}
 * @param {{ name: string, mimeType: string, base64: string }[]} files
 */
function putFiles(files) {
  const transfer = new DataTransfer();
  for (const { name, mimeType, base64 } of files) {
    transfer.items.add(new File([Uint8Array.from(atob(base64), (byte) => byte.charCodeAt(0))], name, { type: mimeType }));
  }
  this.files = transfer.files;
  for (const type of ["input", "change"]) this.dispatchEvent(new Event(type, { bubbles: true, composed: type === "input" }));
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
