// Spans reach a collector, and a client's trace context reaches the servers.
import assert from "node:assert/strict";
import { once } from "node:events";
import { test } from "node:test";
import { Client } from "@modelcontextprotocol/sdk/client/index.js";
import { StreamableHTTPClientTransport } from "@modelcontextprotocol/sdk/client/streamableHttp.js";
import { server, start } from "./support/codecell.mjs";
import { collector } from "./support/collector.mjs";
import { serve } from "./support/serve.mjs";

for (const name of Object.keys(process.env)) if (name.startsWith("OTEL_")) delete process.env[name];

const CONFIG = { mcpServers: { meta: server("tests/end-to-end/support/meta-server.mjs") } };
const parent = (digit, flags = "01") => `00-${digit.repeat(32)}-${digit.repeat(16)}-${flags}`;
const call = async (client, name, input, _meta) =>
  (await client.callTool({ name, arguments: { ...input, awaitResults: true }, _meta })).structuredContent;
const passedOn = async (client, _meta) => (await call(client, "exec", { code: "return await meta({});" }, _meta)).value;
const ACROSS_A_WAIT = `const first = await meta({ word: "private" }); await yield_control(); return [first, await meta({})];`;

/** Gives the whole log. */
async function stop({ child, log }) {
  child.kill("SIGTERM");
  assert.deepEqual(await once(child, "close"), [0, null]);
  return log();
}

test("exec and wait each have a span in their caller's trace, with a child for each call, sent by the exit", async (t) => {
  const { env, spans, requests } = await collector(t);
  const host = await serve(t, CONFIG, { env: { ...env, OTEL_BSP_SCHEDULE_DELAY: "600000", OTEL_EXPORTER_OTLP_HEADERS: "x-key=k" } });
  const { client } = await host.connect();
  const { runId } = await call(client, "exec", { code: ACROSS_A_WAIT }, { traceparent: parent("a"), tracestate: "v=1" });
  const { value } = await call(client, "wait", { runId }, { traceparent: parent("b") });
  await call(client, "exec", { code: "await fail({});" });
  const unsampled = await passedOn(client, { traceparent: parent("c", "00") });
  assert.match(unsampled.traceparent, /^00-c{32}-\w{16}-00$/);
  await stop(host);

  const row = ({ name, attributes, hasFailed }) => [name, attributes["codecell.outcome"], hasFailed];
  assert.deepEqual(spans.map(row), [
    ["execute_tool meta", "done", false],
    ["tools/call exec", "waiting", false],
    ["execute_tool meta", "done", false],
    ["tools/call wait", "completed", false],
    ["execute_tool fail", "failed", true],
    ["tools/call exec", "failed", true],
  ]);
  const [first, exec, second, wait, failed, root] = spans;
  assert.deepEqual([exec.trace, exec.parent, exec.state], ["a".repeat(32), "a".repeat(16), "v=1"]);
  assert.deepEqual([wait.trace, wait.parent, root.parent], ["b".repeat(32), "b".repeat(16), undefined]);
  assert.deepEqual([first.parent, second.parent, failed.parent], [exec.id, wait.id, root.id]);
  assert.deepEqual(value, [{ traceparent: `00-${exec.trace}-${first.id}-01`, tracestate: "v=1" }, { traceparent: `00-${wait.trace}-${second.id}-01` }]);
  for (const span of [first, exec, second, wait]) assert.equal(span.attributes["codecell.run.id"], runId);
  assert.equal(exec.resource["service.name"], "codecell");
  for (const { path, headers, body } of requests) {
    assert.deepEqual([path, headers["content-type"], headers["x-key"]], ["/v1/traces", "application/x-protobuf", "k"]);
    assert.doesNotMatch(body.toString("latin1"), /private|yield_control/);
  }
});

test("spans go out while codecell runs, under the name that it is given", async (t) => {
  const { env, spans, until } = await collector(t);
  const { value } = await start(t, {}, { env: { ...env, OTEL_BSP_SCHEDULE_DELAY: "10", OTEL_SERVICE_NAME: "cells" } });
  for (const count of [1, 2]) {
    await value("return 1;");
    await until(count);
  }
  assert.equal(spans[1].resource["service.name"], "cells");
});

test("with no exporter the context passes as it came, from _meta or else the headers", async (t) => {
  const host = await serve(t, CONFIG);
  const { client } = await host.connect();
  const contexts = [{ traceparent: parent("a"), tracestate: "v=1" }, { traceparent: parent("b") }];
  const { runId } = await call(client, "exec", { code: ACROSS_A_WAIT }, contexts[0]);
  assert.deepEqual((await call(client, "wait", { runId }, contexts[1])).value, contexts);
  assert.deepEqual(await passedOn(client), {});
  assert.deepEqual(await passedOn(client, { traceparent: parent("0") }), {});
  assert.deepEqual(await passedOn(client, { ...contexts[1], tracestate: "v".repeat(5000) }), contexts[1]);

  const withHeaders = new Client({ name: "codecell-tests", version: "1.0.0" });
  await withHeaders.connect(new StreamableHTTPClientTransport(host.url, { requestInit: { headers: contexts[0] } }));
  t.after(() => withHeaders.close());
  assert.deepEqual([await passedOn(withHeaders), await passedOn(withHeaders, contexts[1])], contexts);
  assert.match(await stop(host), /traceparent is not valid[^]*tracestate is over/);
});

test("a setting that cannot be met is named in the log, and cells still run", async (t) => {
  const { env, requests } = await collector(t);
  for (const [more, pattern] of [
    [{ OTEL_EXPORTER_OTLP_PROTOCOL: "grpc" }, /PROTOCOL is "grpc", and codecell has only http\/protobuf/],
    [{ OTEL_EXPORTER_OTLP_COMPRESSION: "gzip" }, /does not compress/],
    [{ OTEL_TRACES_EXPORTER: "zipkin" }, /has only otlp/],
    [{ OTEL_EXPORTER_OTLP_ENDPOINT: "no url" }, /is not an HTTP URL/],
    [{ OTEL_EXPORTER_OTLP_ENDPOINT: env.OTEL_EXPORTER_OTLP_ENDPOINT.replace("http", "https") }, /collector did not answer/],
    [{ OTEL_SDK_DISABLED: "true" }, /listening/],
    [{ OTEL_TRACES_EXPORTER: "none" }, /listening/],
  ]) {
    const host = await serve(t, {}, { env: { ...env, ...more } });
    assert.equal(await (await host.connect()).value("return 1;"), 1);
    assert.match(await stop(host), pattern);
  }
  assert.deepEqual(requests, []);
});
