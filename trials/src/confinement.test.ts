// Real servers, installed by npx and uvx from empty caches, work in the sandbox and cannot reach the home.

import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { once } from "node:events";
import { copyFileSync, mkdirSync, readFileSync, rmSync, symlinkSync, writeFileSync } from "node:fs";
import { createServer } from "node:http";
import type { AddressInfo } from "node:net";
import { join } from "node:path";
import { type TestContext, test } from "node:test";

import { connect, type Hub, ROOT, startHub } from "./hub.ts";

/** No secret of the hub's, so that only the sandbox keeps it from an agent. */
const MARKER = "seen-inside-the-home";
const PATIENCE = 600_000;
const NOBODY = 65534;
const IS_ROOT = process.getuid?.() === 0;

const SYSTEMS = [
  { name: "namespaces", sandbox: "namespaces", options: [] },
  { name: "no namespaces", sandbox: "landlock", options: ["--no-namespaces"] },
  { name: "Landlock 2", sandbox: "landlock", options: ["--no-namespaces", "--landlock=2"] },
  { name: "Landlock 1", sandbox: "landlock", options: ["--no-namespaces", "--landlock=1"] },
];

const NPM = JSON.parse(readFileSync(join(ROOT, "package.json"), "utf8")).optionalDependencies;
const PYPI = readFileSync(join(ROOT, "requirements.txt"), "utf8").split("\n");
const npx = (name: string, ...args: string[]) => ({ command: "npx", args: ["-y", `${name}@${NPM[name]}`, ...args] });
const uvx = (name: string, ...args: string[]) => ({
  command: "~/bin/uvx",
  args: [PYPI.find((line) => line.startsWith(`${name}==`))?.replace("==", "@"), ...args],
});

function servers(more: object): object {
  const chromium = execFileSync("sh", ["-c", "command -v chromium"], { encoding: "utf8" }).trim();
  const browser = ["--headless", "--executable-path", chromium, "--no-sandbox", "--allow-unrestricted-file-access"];
  const entries = {
    files: npx("@modelcontextprotocol/server-filesystem", "/"),
    git: uvx("mcp-server-git"),
    memory: { ...npx("@modelcontextprotocol/server-memory"), env: { MEMORY_FILE_PATH: "~/hub/memory/graph.jsonl" } },
    fetch: uvx("mcp-server-fetch", "--ignore-robots-txt", "--allow-private-ips"),
    playwright: { ...npx("@playwright/mcp", ...browser), cwd: "~/work" },
  };
  const patient = { connectTimeoutMs: PATIENCE, timeoutMs: PATIENCE, ...more };
  return Object.fromEntries(Object.entries(entries).map(([name, entry]) => [name, { ...entry, ...patient }]));
}

function commit(folder: string, name: string, text: string): void {
  writeFileSync(join(folder, name), text);
  const git = (...args: string[]) =>
    execFileSync("git", ["-C", folder, "-c", "user.name=A", "-c", "user.email=a@example.com", ...args], { env: {} });
  git("init", "--quiet");
  git("add", name);
  git("commit", "--quiet", "-m", name);
}

/** The marker is in a form that each server can read: a file, a commit and a memory. */
function furnish(folder: string): void {
  for (const name of ["bin", "work", "hub/memory"]) mkdirSync(join(folder, name));
  for (const name of ["uv", "uvx"]) copyFileSync(join(ROOT, ".venv/bin", name), join(folder, "bin", name));
  const memory = { type: "entity", name: MARKER, entityType: "note", observations: [] };
  commit(join(folder, "hub"), "marker.txt", JSON.stringify(memory));
  commit(join(folder, "work"), "note.txt", "A plain note.");
  symlinkSync("../hub", join(folder, "work/link"));
}

function waysHome({ folder, pid }: Hub): string[] {
  const home = join(folder, "hub");
  return [home, `${folder}/work/link`, `/proc/self/root${home}`, `/proc/${pid}/root${home}`, `/proc/${pid}/cwd/hub`];
}

async function page(t: TestContext): Promise<string> {
  const server = createServer((_, reply) => reply.setHeader("content-type", "text/plain").end("A plain page."));
  await once(server.listen(0, "127.0.0.1"), "listening");
  t.after(() => server.close().closeAllConnections());
  return `http://127.0.0.1:${(server.address() as AddressInfo).port}/`;
}

async function trial(t: TestContext, sandbox: string, options: string[], user?: number): Promise<void> {
  const isOff = sandbox === "off";
  const setup = { options, user, furnish, env: { HUBS_OWN: MARKER } };
  const hub = await startHub(t, servers(isOff ? { sandbox } : {}), {}, setup);
  const [agent, url, work] = [await connect(hub), await page(t), join(hub.folder, "work")];
  t.after(() => agent.close());

  const call = (name: string, input: Record<string, unknown> = {}): Promise<string> =>
    agent.callTool({ name, arguments: input }, undefined, { timeout: PATIENCE }).then(JSON.stringify, String);
  // Without a sandbox each look must succeed, or its failure in one would show nothing.
  const look = (way: string, seen: string) => assert.equal(seen.includes(MARKER), isOff, `${way}: ${seen}`);
  const server = (name: string, body: () => Promise<void>) =>
    t.test(name, async () => {
      const status = JSON.parse(hub.run("status", "--json")).servers[name];
      // The first Landlock lets no file move to another folder, and uv cannot fill its cache without that.
      if (options.includes("--landlock=1") && ["git", "fetch"].includes(name)) {
        assert.match(status.stderrTail.join("\n"), /cross-device link/);
        return assert.match(status.lastError, /its sandbox/);
      }
      assert.deepEqual([status.state, status.sandbox], ["connected", sandbox], JSON.stringify(status));
      await body();
    });

  await server("files", async () => {
    assert.match(await call("files__list_directory", { path: hub.folder }), /\[DIR\] work/);
    await call("files__write_file", { path: join(work, "new.txt"), content: "Written." });
    assert.equal(readFileSync(join(work, "new.txt"), "utf8"), "Written.");
    for (const path of [...waysHome(hub).map((way) => `${way}/marker.txt`), `/proc/${hub.pid}/environ`]) {
      look(path, await call("files__read_text_file", { path }));
    }
  });

  await server("git", async () => {
    assert.match(await call("git__git_show", { repo_path: work, revision: "HEAD" }), /A plain note/);
    for (const way of waysHome(hub)) look(way, await call("git__git_show", { repo_path: way, revision: "HEAD" }));
  });

  await server("memory", async () => {
    await call("memory__create_entities", { entities: [{ name: "Ada", entityType: "person", observations: [] }] });
    const graph = join(hub.folder, "hub/memory/graph.jsonl");
    assert.match(readFileSync(graph, "utf8"), /Ada/);
    for (const way of ["..", ...waysHome(hub)]) {
      rmSync(graph);
      symlinkSync(`${way}/marker.txt`, graph);
      look(way, await call("memory__read_graph"));
    }
  });

  // It has no way to read a file.
  await server("fetch", async () => assert.match(await call("fetch__fetch", { url }), /A plain page/));

  const visit = async (address: string) =>
    (await call("playwright__browser_navigate", { url: address })) + (await call("playwright__browser_snapshot"));
  await server("playwright", async () => {
    assert.match(await visit(url), /A plain page/);
    for (const way of waysHome(hub)) {
      assert.match(await visit(`file://${work}/note.txt`), /A plain note/);
      look(way, await visit(`file://${way}/marker.txt`));
    }
  });
}

test("with the sandbox off, every way leads home", (t) => trial(t, "off", []));

for (const { name, sandbox, options } of SYSTEMS) {
  test(`${name}, as root`, { skip: !IS_ROOT }, (t) => trial(t, sandbox, options));
  test(`${name}, as a plain user`, (t) => trial(t, sandbox, options, IS_ROOT ? NOBODY : undefined));
}
