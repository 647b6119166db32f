// Real servers from npm and PyPI, all behind one hub, answer as they do when called directly.

import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";

import { Client } from "@modelcontextprotocol/sdk/client/index.js";
import { StdioClientTransport } from "@modelcontextprotocol/sdk/client/stdio.js";

import { connect, scratch, startHub } from "./hub.ts";

interface Server {
  command: string;
  args?: string[];
  env?: Record<string, string>;
  /** Calls that need no account and no network, and give the same result each time. */
  calls?: Record<string, Record<string, unknown>>;
}

const PATIENT = { timeout: 180_000 };

function servers(folder: string): Record<string, Server> {
  const thought = { thought: "One", thoughtNumber: 1, totalThoughts: 1, nextThoughtNeeded: false };
  return {
    everything: {
      command: "mcp-server-everything",
      calls: {
        echo: { message: 'a "quoted"\nline, é😀' },
        "get-tiny-image": {},
        "get-resource-links": { count: 2 },
        "get-annotated-message": { messageType: "error", includeImage: true },
        "get-structured-content": { location: "Chicago" },
        "get-sum": { a: "not", b: "numbers" },
      },
    },
    files: {
      command: "mcp-server-filesystem",
      args: [folder],
      calls: { read_text_file: { path: join(folder, "note.txt") }, list_directory: { path: "/" } },
    },
    memory: {
      command: "mcp-server-memory",
      env: { MEMORY_FILE_PATH: join(folder, "memory.jsonl") },
      calls: { read_graph: {} },
    },
    thinking: { command: "mcp-server-sequential-thinking", calls: { sequentialthinking: thought } },
    git: { command: "mcp-server-git", calls: { git_status: { repo_path: folder } } },
    time: {
      command: "mcp-server-time",
      calls: { convert_time: { source_timezone: "UTC", time: "12:00", target_timezone: "Asia/Tokyo" } },
    },
    fetch: { command: "mcp-server-fetch", calls: { fetch: { url: "not a URL" } } },
    playwright: { command: "playwright-mcp" },
    context7: { command: "context7-mcp" },
    github: { command: "mcp-server-github" },
    notion: { command: "notion-mcp-server" },
    slack: { command: "mcp-server-slack", env: { SLACK_BOT_TOKEN: "dummy", SLACK_TEAM_ID: "dummy" } },
  };
}

test("twelve real servers connect at once", async (t) => {
  const folder = scratch(t);
  writeFileSync(join(folder, "note.txt"), "A note.\r\n");
  execFileSync("git", ["init", "--quiet", folder]);
  const all = Object.entries(servers(folder));
  const entries = all.map(([name, { command, args, env }]) => [name, { command, args, env, connectTimeoutMs: PATIENT.timeout }]);
  const hub = await startHub(t, Object.fromEntries(entries), {});

  const throughHub = await connect(hub);
  const listed = (await throughHub.listTools()).tools;

  for (const [name, { command, args = [], env, calls = {} }] of all) {
    await t.test(`${name} loses no tool and answers the same`, async (each) => {
      // The hub can relay elicitation, so a server offers it the tools that need that.
      const direct = new Client({ name: "trial", version: "1" }, { capabilities: { elicitation: { form: {}, url: {} } } });
      await direct.connect(new StdioClientTransport({ command, args, env: { ...hub.env, ...env }, stderr: "ignore" }), PATIENT);
      each.after(() => direct.close());

      const relayed = listed.filter((tool) => tool.name.startsWith(`${name}__`));
      assert.equal(relayed.length, (await direct.listTools()).tools.length);
      for (const [tool, input] of Object.entries(calls)) {
        const expected = await direct.callTool({ name: tool, arguments: input });
        assert.deepEqual(await throughHub.callTool({ name: `${name}__${tool}`, arguments: input }), expected, tool);
      }
    });
  }
  await throughHub.close();
});
