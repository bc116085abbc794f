// Each client's own file, given to --config and to `codecell init`.
import assert from "node:assert/strict";
import { chmodSync, lstatSync, mkdirSync, readFileSync, readdirSync, statSync, symlinkSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { test } from "node:test";
import { GATES, run, scratch } from "./support/codecell.mjs";

const [node, script] = [process.execPath, GATES.args[0]].map((path) => JSON.stringify(path));
const PROGRAM = `"command": ${node}, "args": [${script}]`;

// In each, the server `gates` may use only `events` and `release`, and `off` is turned off.
const FILES = {
  "claude-code": [".claude.json", `{\n  "numStartups": 3,\n  "mcpServers": {\n    "gates": { "type": "stdio", ${PROGRAM} },\n    "off": { ${PROGRAM} }\n  },\n  "disabledMcpServers": ["off"],\n  "permissions": { "deny": ["mcp__gates__hold", "mcp__*__until"] }\n}\n`],
  "claude-desktop": [".config/Claude/claude_desktop_config.json", `{"mcpServers":{"gates":{${PROGRAM},"disabledTools":["hold","until"]},"off":{${PROGRAM},"disabled":true}},"globalShortcut":""}`],
  codex: [".codex/config.toml", `# my note\nmodel = "gpt-5"\n\n[mcp_servers.gates]\ncommand = ${node} # why\nargs = [${script}, "\${LITERAL}"]\nstartup_timeout_sec = 20\nenabled_tools = ["events", "release", "hold"]\ndisabled_tools = ["hold"]\n\n[mcp_servers.off]\ncommand = "x"\nenabled = false\n\n[projects."/a"]\ntrust_level = "trusted"\n`],
  cursor: [".cursor/mcp.json", `{\n\t"mcpServers": {\n\t\t"gates": { ${PROGRAM}, "toolFilter": { "include": ["*e*"] } }\n\t}\n}`],
  vscode: [".config/Code/User/mcp.json", `// my note\n{\n  "servers": {\n    "gates": { ${PROGRAM}, "env": { "GONE": null }, "tools": ["events", "release"] }, // why\n  },\n  "inputs": [],\n}\n`],
  gemini: [".gemini/settings.json", `{\n  "ui": { "theme": "Dracula" },\n  "mcp": { "excluded": ["off"] },\n  "tools": { "exclude": ["mcp_gates_until"] },\n  "mcpServers": { "gates": { "command": "$RUNTIME", "args": [${script}], "timeout": 30000, "trust": true, "excludeTools": ["hold"] }, "off": { ${PROGRAM} } }\n}\n`],
  opencode: [".config/opencode/opencode.jsonc", `{\n  // my note\n  "theme": "system",\n  "mcp": { "gates": { "type": "local", "command": ["{env:RUNTIME}", ${script}], "environment": {} }, "off": { "type": "remote", "url": "http://127.0.0.1:1", "oauth": false, "enabled": false } },\n  "tools": { "gates*": false, "gates_events": true, "gates_release": true }\n}\n`],
  zed: [".config/zed/settings.json", `// my note\n{\n  "vim_mode": true,\n  "context_servers": { "gates": { "source": "custom", "command": { "path": ${node}, "args": [${script}], "env": null } } },\n  "agent": { "profiles": { "write": { "context_servers": { "gates": { "tools": { "hold": false, "until": false } } } } } },\n}\n`],
};

function home(files) {
  const folder = scratch();
  const path = (name) => join(folder, name);
  function write(name, text) {
    mkdirSync(dirname(path(name)), { recursive: true });
    writeFileSync(path(name), text);
  }
  for (const file of files) write(...file);
  const env = { PATH: process.env.PATH, HOME: folder, RUNTIME: process.execPath, GONE: "here" };
  const codecell = (args, options) => run(args, { cwd: folder, env, ...options });
  const names = () => readdirSync(folder, { recursive: true }).filter((name) => statSync(path(name)).isFile() && !name.startsWith(".local"));
  function tools(...flags) {
    const { stdout, stderr } = codecell(["tools", "--json", ...flags]);
    assert.equal(stderr, "");
    return JSON.parse(stdout).map((tool) => tool.callableName).filter((name) => name !== "browser");
  }
  const read = (name) => readFileSync(path(name), "utf8");
  return { path, write, read, codecell, tools, snapshot: () => Object.fromEntries(names().map((name) => [name, read(name)])) };
}

const ALLOWED = ["MCP.gates.events", "MCP.gates.release"];
const OWN = ".config/codecell/config.json";
const onWindows = (text) => `\ufeff${text.replaceAll("\n", "\r\n")}`;

for (const [client, [name, clean]] of Object.entries(FILES)) {
  test(`${client}: its file is read as it is, and init adds to it, twice, and takes that back`, () => {
    for (const text of [clean, onWindows(clean)]) {
      const user = home([[name, text]]);
      assert.deepEqual(user.tools("--config", user.path(name)), ALLOWED);
      const before = user.snapshot();
      assert.match(user.codecell(["init", "--client", client, "--dry-run"]).stdout, /gates \(.*add gates/s);
      assert.deepEqual(user.snapshot(), before);

      assert.equal(user.codecell(["init", "--client", client, "--yes"]).status, 0);
      assert.deepEqual(user.tools(), ALLOWED);
      const after = user.snapshot();
      assert.ok(after[name].includes(user.path(OWN)) && after[`${name}.codecell-backup`] === text);
      for (const piece of text.match(/\ufeff|(\/\/|#) \w.*|"[^"]*"/g)) assert.ok(after[name].includes(piece), piece);
      if (text.includes("\r")) assert.doesNotMatch(after[name], /[^\r]\n/);
      assert.deepEqual([OWN, `${name}.codecell-backup`].map((file) => statSync(user.path(file)).mode & 0o77), [0, 0]);

      assert.match(user.codecell(["init", "--client", client, "--yes"]).stdout, /has codecell already/);
      assert.deepEqual(user.snapshot(), after);
      user.codecell(["init", "--undo"]);
      assert.deepEqual(user.snapshot(), before);
    }
  });
}

test("a client that asks before a tool still has it asked", () => {
  const user = home([[".codex/config.toml", `[mcp_servers.gates]\ncommand = ${node}\nargs = [${script}]\n[mcp_servers.gates.tools.release]\napproval_mode = "prompt"\n[codeMode]\ndurable = false\n`]]);
  const code = "await MCP.gates.events(); return MCP.gates.release({ key: 'k' }).catch((error) => error.code);";
  assert.equal(user.codecell(["exec", "--config", user.path(".codex/config.toml"), "-e", code]).stdout, "denied\n");
});

test("a project's file gives its folder, its envFile and its unset variables to the server", () => {
  const check = `test "$PWD $1 $FROM_FILE $BOTH $(printenv GONE)" = "$HOME/app app two words env " && exec "$0" "$2"`;
  const gates = { command: "/bin/sh", args: ["-c", check, process.execPath, "${workspaceFolderBasename}", GATES.args[0]], envFile: ".env", env: { GONE: null, BOTH: "env" } };
  const user = home([["app/.vscode/mcp.json", JSON.stringify({ servers: { gates } })], ["app/.env", "FROM_FILE=two words\nBOTH=file\n"]]);
  assert.equal(user.tools("--config", "app/.vscode/mcp.json").length, 4);
  user.codecell(["init", "--client", "zed", "--yes"], { cwd: user.path("app") });
  assert.equal(user.tools().length, 4);
});

test("init shows no secret, keeps every client's restrictions, and gives Codex its variables", () => {
  const remote = { url: "https://user:hunter2@mail.test/hunter2", headers: { Authorization: "Bearer ${MAIL_TOKEN}" } };
  const user = home([
    [".claude.json", JSON.stringify({ mcpServers: { gates: { command: "sh", args: ["hunter2"] }, remote } })],
    [".claude/settings.json", JSON.stringify({ permissions: { deny: ["mcp__remote__wipe"], ask: ["mcp__gates"] } })],
    FILES["claude-desktop"],
    [".cursor/mcp.json", '{ "hunter2'],
    [OWN, "// mine\n{ codeMode: { timeoutMs: 5000 } }\n"],
  ]);
  const { stdout, stderr } = user.codecell(["init"], { input: "Codex\ny\n" });
  assert.doesNotMatch(stdout + stderr + user.read(".codex/config.toml"), /hunter2/);
  assert.match(stdout, /remote \(mail\.test\).*Cursor.*left out: .*Correct the syntax.*"gates" of .*claude_desktop_config.json is left out/s);
  assert.match(user.read(".codex/config.toml"), /^env_vars = \["DISPLAY".*"MAIL_TOKEN"\]\ndefault_tools_approval_mode = "approve"$/m);
  assert.match(user.read(OWN).replace(/\s/g, ""), /^\/\/mine.*5000.*"approveTools":\["\*"\].*"exclude":\["hold","until"\].*"exclude":\["wipe"\]/);
  assert.equal(statSync(user.path(OWN)).mode & 0o77, 0);
});

test("rules in a client's other files are kept, also for a server that codecell has already", () => {
  const gates = { command: process.execPath, args: GATES.args };
  const user = home([
    [".claude/settings.json", JSON.stringify({ permissions: { deny: ["mcp__gates__hold"] } })],
    [".gemini/settings.json", JSON.stringify({ mcpServers: { off: gates } })],
    [".gemini/mcp-server-enablement.json", '{ "off": { "enabled": false } }'],
    [".codex/config.toml", `[mcp_servers.other]\ncommand = ${node}\nargs = [${script}]\n`],
    ["app/.codex/config.toml", '[mcp_servers.other]\nenabled_tools = ["events"]\n'],
  ]);
  user.write(".claude.json", JSON.stringify({ projects: { [user.path("app")]: { mcpServers: { gates } } } }));
  const inProject = { cwd: user.path("app") };
  assert.match(user.codecell(["init", "--dry-run"]).stdout, /"gates".* for the project/);
  assert.doesNotMatch(user.codecell(["tools", "--config", user.path(".claude.json")], inProject).stdout, /gates\.hold/);
  assert.match(user.codecell(["init", "--client", "codex", "--yes"], inProject).stdout, /"gates" is this project's/);
  user.write(".cursor/mcp.json", JSON.stringify({ mcpServers: { gates: { ...gates, disabledTools: ["until"] } } }));
  user.codecell(["init", "--client", "cursor", "--yes"]);
  assert.deepEqual(user.tools(), [...ALLOWED, "MCP.other.events"]);
});

test("undo keeps what was changed since, and codecell's file while a client needs it", () => {
  const user = home([["dotfiles/mcp.json", FILES.cursor[1]], FILES.codex]);
  mkdirSync(user.path(".cursor"));
  symlinkSync(user.path("dotfiles/mcp.json"), user.path(".cursor/mcp.json"));
  for (const client of ["cursor", "codex"]) user.codecell(["init", "--client", client, "--yes"]);
  assert.ok(lstatSync(user.path(".cursor/mcp.json")).isSymbolicLink() && user.read("dotfiles/mcp.json").includes("codecell"));
  user.write(".codex/config.toml", `# later\n${user.read(".codex/config.toml")}`);
  assert.match(user.codecell(["init", "--undo", "--client", "codex"]).stdout, /only codecell's entry/);
  assert.equal(user.read(".codex/config.toml"), `# later\n${FILES.codex[1]}`);
  assert.deepEqual(user.tools(), ALLOWED);
});

test("init changes nothing without a yes, or if the client's file is broken or read-only", () => {
  const user = home([FILES.cursor, [".codex/config.toml", "token = hunter2 x"], [".gemini/settings.json", '{ "mcpServers": [1] }'], FILES.zed]);
  chmodSync(user.path(FILES.zed[0]), 0o444);
  const before = user.snapshot();
  for (const [flags, input, status, message] of [
    [["--client", "cursor"], "n\n", 1, /nothing was changed/],
    [["--client", "cursor"], "", 2, /--yes/],
    [["--yes"], "", 2, /--client with one of: claude-code/],
    [["--client", "codex", "--yes"], "", 1, /config\.toml: .* at line 1\. Correct/],
    [["--client", "gemini", "--yes"], "", 1, /mcpServers\.codecell cannot be changed/],
    [["--client", "zed", "--yes"], "", 1, /read-only/],
  ]) {
    const result = user.codecell(["init", ...flags], { input });
    assert.equal(result.status, status, result.stderr);
    assert.match(result.stderr, message);
    assert.deepEqual(user.snapshot(), before);
  }
});
