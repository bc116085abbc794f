// An OTLP collector on loopback, which reads as much of the protobuf as the tests look at.
import { EventEmitter, once } from "node:events";
import { createServer } from "node:http";
import { buffer } from "node:stream/consumers";

/** Gives a function from a field's number to its values. */
function fields(bytes = Buffer.alloc(0)) {
  let at = 0;
  function varint() {
    for (let value = 0, scale = 1; ; scale *= 128) {
      value += (bytes[at] & 127) * scale;
      if (bytes[at++] < 128) return value;
    }
  }
  const take = (length) => bytes.subarray(at, (at += length));
  const readers = { 0: varint, 1: () => take(8), 2: () => take(varint()), 5: () => take(4) };
  const found = {};
  while (at < bytes.length) {
    const tag = varint();
    (found[tag >> 3] ??= []).push(readers[tag & 7]());
  }
  return (number) => found[number] ?? [];
}

const attributes = (pairs) => Object.fromEntries(pairs.map(fields).map((pair) => [String(pair(1)), String(fields(pair(2)[0])(1))]));

function spansOf(request) {
  return fields(request)(1).map(fields).flatMap((group) =>
    group(2).flatMap((scope) => fields(scope)(2)).map(fields).map((span) => ({
      resource: attributes(fields(group(1)[0])(1)),
      trace: span(1)[0].toString("hex"),
      id: span(2)[0].toString("hex"),
      state: String(span(3)),
      parent: span(4)[0]?.toString("hex"),
      name: String(span(5)),
      attributes: attributes(span(9)),
      hasFailed: fields(span(15)[0])(3)[0] === 2,
    })),
  );
}

export async function collector(t) {
  const [requests, spans, arrivals] = [[], [], new EventEmitter()];
  const server = createServer(async (request, response) => {
    const body = await buffer(request);
    requests.push({ path: request.url, headers: request.headers, body });
    spans.push(...spansOf(body));
    response.writeHead(200, { "content-type": "application/x-protobuf" }).end();
    arrivals.emit("spans");
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  t.after(() => server.close().closeAllConnections());
  async function until(count) {
    while (spans.length < count) await once(arrivals, "spans", { signal: t.signal });
  }
  return { requests, spans, until, env: { OTEL_EXPORTER_OTLP_ENDPOINT: `http://127.0.0.1:${server.address().port}` } };
}
