// Join a meeting. Run it again after any failure: it keeps to the one tab labelled `meet`.
// It gets in once `browser.permissions` names the page's origin, or the person allows the browser's prompt.
const url = "http://127.0.0.1:8080/meeting.html";
const meet = await browser.page("meet").catch(() => browser.newPage({ label: "meet" }));
if (meet.url() !== url) await meet.goto(url);
await meet.getByRole("heading", { name: "Crew meeting" }).waitFor();

const offer = meet.getByRole("button", { name: "Use microphone and camera" });
if (await offer.isVisible()) await offer.click();

// A screen that waits for permission is progress, not a failure: report it, so that the person can decide.
const joined = await meet.getByText("Joined").waitFor().then(() => true, () => false);
return { joined, screen: await meet.snapshot() };
