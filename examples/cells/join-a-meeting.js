// Join a meeting. Run it again after any failure: it keeps to the one tab labelled `meet`.
// It gets in once `browser.permissions` names the page's origin, or the person allows the browser's prompt.
const url = "http://127.0.0.1:8080/meeting.html";
const meet = (action, fields) => browser({ action, targetId: "meet", ...fields });
const screen = async () => (await browser({ action: "snapshot", targetId: "meet" })).text;

const { tabs } = await browser({ action: "tabs" });
const tab = tabs.find(({ label }) => label === "meet");
if (!tab) await browser({ action: "open", url, label: "meet" });
else if (tab.url !== url) await meet("navigate", { url });
await meet("act", { kind: "wait", text: "Crew meeting" });

const ref = (await screen()).match(/button "Use microphone and camera".*\[ref=(\w+)\]/)?.[1];
if (ref) await meet("act", { kind: "click", ref });

// A screen that waits for permission is progress, not a failure: report it, so that the person can decide.
const joined = await meet("act", { kind: "wait", text: "Joined", timeoutMs: 5000 }).then(() => true, () => false);
return { joined, screen: await screen() };
