// The real binary in a throw-away folder, and an environment that holds nothing of the user's.

import { type ChildProcessByStdio, execFileSync, spawn } from "node:child_process";
import { once } from "node:events";
import { mkdirSync, mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join, resolve } from "node:path";
import type { Readable } from "node:stream";
import type { TestContext } from "node:test";

import { Client } from "@modelcontextprotocol/sdk/client/index.js";
import { StreamableHTTPClientTransport } from "@modelcontextprotocol/sdk/client/streamableHttp.js";

export const ROOT = resolve(import.meta.dirname, "..");
const BINARY = process.env["SOMAHUB_BIN"] ?? resolve(ROOT, "../target/debug/somahub");
const OTHER_SYSTEM = resolve(ROOT, "../scripts/other-system");
/** What `npx` and `uvx` need to reach their registries, of all that a hub passes on. */
const NETWORK = /^(SSL_CERT_(FILE|DIR)|NODE_EXTRA_CA_CERTS|(HTTPS?|NO)_PROXY)$/i;

export interface Hub {
  url: string;
  pid: number;
  /** Scratch space, outside the hub's home. */
  folder: string;
  env: Record<string, string>;
  run(...args: string[]): string;
}

export interface Setup {
  /** Of `scripts/other-system`. */
  options?: string[];
  /** Who runs the hub and owns its folder, if not we. */
  user?: number;
  /** Fills the folder before the hub starts. */
  furnish?(folder: string): void;
  env?: Record<string, string>;
}

export function scratch(t: TestContext): string {
  const folder = mkdtempSync(join(tmpdir(), "somahub-trial-"));
  t.after(() => rmSync(folder, { recursive: true, force: true, maxRetries: 5 }));
  return folder;
}

export function emptiedEnvironment(home: string): Record<string, string> {
  const path = [join(ROOT, "node_modules/.bin"), join(ROOT, ".venv/bin"), "/usr/bin", "/bin"];
  return { HOME: home, PATH: path.join(":") };
}

/** It has one agent, `ada`, with these rules. Each server has connected or failed. */
export async function startHub(t: TestContext, servers: object, rules: object, setup: Setup = {}): Promise<Hub> {
  // Hooks run in order, and the hub must be gone before its folder.
  let hub: ChildProcessByStdio<null, Readable, null> | undefined;
  t.after(async () => hub?.kill() && (await once(hub, "exit")));
  const folder = scratch(t);
  const home = join(folder, "hub");
  mkdirSync(join(home, "agents/ada"), { recursive: true });
  writeFileSync(join(home, "config.yaml"), JSON.stringify({ mcp: { servers } }));
  writeFileSync(join(home, "agents/ada/agent.yaml"), JSON.stringify(rules));

  setup.furnish?.(folder);
  const asUser = setup.user === undefined ? [] : [`--user=${setup.user}`];
  if (setup.user !== undefined) execFileSync("chown", ["-hR", `${setup.user}:${setup.user}`, folder]);

  const env = emptiedEnvironment(folder);
  const network = Object.fromEntries(Object.entries(process.env).filter(([name]) => NETWORK.test(name)));
  const command = [...(setup.options ?? []), ...asUser, BINARY, "--home", home, "serve", "--port", "0"];
  hub = spawn(OTHER_SYSTEM, command, { cwd: folder, env: { ...env, ...network, ...setup.env }, stdio: ["ignore", "pipe", "ignore"] });
  const url = /http\S+/.exec(String(await once(hub.stdout, "data")))?.[0] ?? "";
  const run = (...args: string[]): string =>
    execFileSync(BINARY, ["--home", home, ...args], { env, encoding: "utf8", stdio: "pipe" }).trim();

  // Each server's own time limit ends this.
  for (;;) {
    const status: { servers: Record<string, { state: string }> } = JSON.parse(run("status", "--json"));
    if (Object.values(status.servers).every(({ state }) => state !== "pending")) return { url, pid: hub.pid ?? 0, folder, env, run };
    await new Promise((wake) => setTimeout(wake, 1000));
  }
}

/** The hub as `ada` sees it. */
export async function connect(hub: Hub): Promise<Client> {
  const client = new Client({ name: "trial", version: "1" });
  const requestInit = { headers: { Authorization: `Bearer ${hub.run("agent", "token", "ada")}` } };
  await client.connect(new StreamableHTTPClientTransport(new URL(`${hub.url}/mcp`), { requestInit }));
  return client;
}
