// Serves examples/site until it is stopped: node serve-site.mjs PORT
import { serveSite } from "./site.mjs";

const { origin } = await serveSite(Number(process.argv[2] ?? 0));
console.log(`The sample site is at ${origin}`);
