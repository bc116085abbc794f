// Makes a sample history in this build's format: `node tests/formats/make-history.mjs NEW_FILE`.
// A committed sample is never made again, because it stands for what users have on disk. A new format adds one.
import { query } from "../end-to-end/support/history.mjs";
import { installation } from "../end-to-end/support/installation.mjs";

const site = installation({ after() {} }, {}, {}, { history: {} });
const codecell = await site.launch();
const { runId } = await codecell.call("exec", {
  title: "Completes",
  code: `text('before');
await act({ key: 'first', drawn: [Math.random(), Date.now()] });
await yield_control();
return await act({ key: 'refused', fails: true }).catch(({ code }) => code);`,
});
await codecell.wait(runId);
await codecell.call("exec", { title: "Fails", code: "await act({ key: 'one' }); throw 1;" });
await codecell.client.close();
query(site, "VACUUM INTO ?", process.argv[2]);
