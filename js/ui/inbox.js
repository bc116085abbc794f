// The calls that await approval and the servers' questions, with a person's answers.

import { useState } from "preact/hooks";
import { request, useAction } from "./api.js";
import { Contained, Notice, Picture, asJson, html, parseExactly, plain, submitted, time } from "./parts.js";

/**
 * @typedef {import("./types.js").FormField} FormField
 * @typedef {import("./types.js").Item} Item
 */

/**
 * Each value with its label, if the field offers a choice.
 * @param {FormField} field
 * @returns {[string, string][] | undefined}
 */
function choices({ enum: values, enumNames, oneOf, anyOf, items }) {
  if (items) return choices(items);
  return (oneOf ?? anyOf)?.map((choice) => [choice.const, choice.title ?? choice.const]) ?? values?.map((value, index) => [value, enumNames?.[index] ?? value]);
}

/** @param {{ name: string, field: FormField, isRequired: boolean }} props */
function Field({ name, field, isRequired }) {
  const [options, defaults] = [choices(field), [field.default ?? []].flat()];
  const isNumber = field.type === "number" || field.type === "integer";
  const input = options
    ? html`<select name=${name} multiple=${field.type === "array"} required=${isRequired}>
        ${field.type !== "array" && html`<option value=""></option>`}
        ${options.map(([value, label]) => html`<option value=${value} defaultSelected=${defaults.includes(value)}>${plain(label)}</option>`)}
      </select>`
    : field.type === "boolean" ? html`<input type="checkbox" name=${name} defaultChecked=${field.default === true} />`
    : html`<input name=${name} type=${isNumber ? "number" : "text"} step=${field.type === "number" ? "any" : undefined} defaultValue=${field.default ?? ""} required=${isRequired} autocomplete="off" />`;
  return html`<label class="field">${plain(field.title ?? name)}${isRequired && " (required)"} ${input}${field.description && html`<small>${plain(field.description)}</small>`}</label>`;
}

/**
 * @param {FormData} form
 * @param {[string, FormField][]} fields
 */
function contentOf(form, fields) {
  return Object.fromEntries(fields.flatMap(([name, { type }]) => {
    const value = form.get(`field:${name}`);
    if (type === "boolean") return [[name, value !== null]];
    if (type === "array") return [[name, form.getAll(`field:${name}`)]];
    return value ? [[name, /** @type {unknown} */ (type === "number" || type === "integer" ? Number(value) : value)]] : [];
  }));
}

/**
 * Quotes tell "1" from 1. Text of several lines needs none.
 * @param {unknown} value
 */
const exactly = (value) => (typeof value === "string" && value.includes("\n") ? plain(value) : asJson(value));

/**
 * The second click of a double one would land on the item that has moved up.
 * @param {MouseEvent} event
 */
function ignoreSecondClick(event) {
  if (event.detail < 2 || !(event.target instanceof HTMLButtonElement)) return;
  event.preventDefault();
  event.stopPropagation();
}

/** @param {{ item: Item }} props */
function Approval({ item: { tool, server, summary, location, picture, arguments: json } }) {
  const fields = Object.entries(/** @type {object} */ (parseExactly(json)));
  const list = html`<dl>${fields.map(([name, value]) => html`<dt>${plain(name)}</dt><dd>${exactly(value)}</dd>`)}</dl>`;
  return html`<h3>${location ? `The browser will ${plain(summary ?? tool)}` : `The tool ${plain(tool)} will be called`}</h3>
    <p>${location ? html`On the page <code>${plain(location)}</code>` : server ? html`On the server <code>${plain(server)}</code>` : "In codecell itself"}, with ${fields.length > 0 ? "exactly these arguments:" : "no arguments."}</p>
    ${list}
    ${picture && html`<${Picture} data=${picture} label="The page as it was when the call asked for approval" />`}`;
}

/** @typedef {{ id: string, item: Item, onDecided(message: string): void }} ItemProps `id` is the run's */

/** @param {ItemProps} props */
export const InboxItem = (props) => html`<article class="item" onClickCapture=${ignoreSecondClick}>
  <${Contained} instead=${`Read it with: codecell runs show ${props.id}`}><${Decision} ...${props} /><//>
</article>`;

/** @param {ItemProps} props */
function Decision({ id, item, onDecided }) {
  const { act, error, isBusy } = useAction();
  const fields = Object.entries(item.form?.requestedSchema.properties ?? {});
  /** @type {(approves: boolean, more: object) => Promise<void>} */
  async function decide(approves, more) {
    await request(`runs/${id}/decide`, { request: item.request, approves, ...more });
    onDecided(item.form ? (approves ? "Answered" : "Declined") : approves ? "Approved" : "Denied");
  }
  // Two forms, so that Enter in the reason never approves.
  return html`<div aria-busy=${isBusy}>
    <form onSubmit=${submitted((form) => act(() => decide(true, { content: item.form && contentOf(form, fields) })))}>
      ${item.form ? html`<h3 class="question">${plain(item.form.message)}</h3>` : html`<${Approval} item=${item} />`}
      ${fields.map(([name, field]) => html`<${Field} name=${`field:${name}`} field=${{ title: name, ...field }} isRequired=${item.form?.requestedSchema.required?.includes(name)} />`)}
      <button class="primary">${item.form ? "Answer" : "Approve"}</button>
    </form>
    <form class="row" onSubmit=${submitted((form) => act(() => decide(false, { reason: form.get("reason") })))}>
      <label class="wide">Reason, for the model <input name="reason" autocomplete="off" /></label>
      <button>${item.form ? "Decline" : "Deny"}</button>
    </form>
    <${Notice} error=${error} />
  </div>`;
}

/** @param {{ inbox: import("./types.js").Polled<import("./types.js").Inbox> }} props */
export function InboxScreen({ inbox: { data, error, refresh } }) {
  const [message, setMessage] = useState("");
  const cancelling = useAction();
  /** @type {(title: string, words: string) => void} */
  function onDecided(title, words) {
    setMessage(`${words}: ${title || "Untitled"}`);
    refresh();
    document.querySelector("main")?.focus({ preventScroll: true });
  }
  // The oldest come first, so that a new one never moves a button under the pointer.
  return html`<h1>Inbox</h1>
    <${Notice} error=${error || cancelling.error} />
    ${data?.runs.length === 0 && html`<p class="empty">Nothing awaits you. Calls that <code>policy.approve</code> names, and servers' questions, come here unless the agent's own client asks you.</p>`}
    ${data?.runs.toReversed().map(({ run, expiresAt, items }) => html`<section key=${run.runId} class="waiting">
      <h2><a href=${`#/runs/${run.runId}`}>${plain(run.title) || "Untitled"}</a></h2>
      <p class="facts" onClickCapture=${ignoreSecondClick}><span>${plain(run.client)}</span><span>waits until ${time(expiresAt)}</span>
        <button class="quiet" onClick=${() => cancelling.act(() => request(`runs/${run.runId}/cancel`, {}).then(() => onDecided(run.title, "Cancelled")))}>Cancel run</button></p>
      ${items.map((item) => html`<${InboxItem} key=${item.request} id=${run.runId} item=${item} onDecided=${onDecided.bind(null, run.title)} />`)}
    </section>`)}
    ${data?.hasMore && html`<p>These are the latest 50 runs. Earlier ones follow as these are resumed or cancelled.</p>`}
    <div class="outcome"><${Notice} message=${message} /></div>`;
}
