/* exported readDocument, borderBox */

/** @param {"title" | "content"} what */
function readDocument(what) {
  if (what === "title") return document.title;
  return (document.doctype ? new XMLSerializer().serializeToString(document.doctype) : "") + (document.documentElement?.outerHTML ?? "");
}

/** @this {Element} */
function borderBox() {
  const { left, top, right, bottom } = this.getBoundingClientRect();
  return this.getClientRects().length > 0 ? { left, top, right, bottom } : null;
}
