// Makes a sample run database in this build's format: `node tests/formats/make-runs.mjs NEW_FILE`. It needs `sqlite3`.
// A committed sample is never made again, because it stands for what users have on disk. A new format adds one.
import { installation } from "../end-to-end/support/installation.mjs";
import { saveSample } from "./sample.mjs";

const site = installation({ after() {} });
const codecell = await site.launch();
const runId = await codecell.suspend(`text('before');
const first = (await act({ key: 'first', drawn: [Math.random(), Date.now(), crypto.randomUUID()] })).times;
const refused = await act({ key: 'refused', fails: true }).catch(({ code }) => code);
await store('kept', 7);
const { id } = await results.save([1, 2]);
await new Promise((done) => setTimeout(done, 1));
const inFlight = act({ key: 'in flight', after: '/nonexistent' }).catch(({ code }) => code);
await yield_control();
text('after');
const last = (await act({ key: 'last' })).times;
return { first, refused, inFlight: await inFlight, kept: await load('kept'), saved: await results.load(id), last };`);
const failed = await codecell.exec("await act({ key: 'one' }); throw 1;");
const { retryId } = await codecell.retry(failed, "await act({ key: 'one' }); await act({ key: 'two' }); throw 2;");
await codecell.kill();
saveSample(site.database, [runId, retryId]);
