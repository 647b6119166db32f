// From nothing to a working agent: the paste box, import and the Connect panel.

import { mkdirSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test, tool } from '../fixtures/test.ts';

test('one paste and four clicks lead from an empty home to a successful agent call', async ({ start, hub, ui, page, wiki }) => {
  await start({ servers: {}, agents: {} });
  await ui.expectAccessible();
  const entry = { url: wiki.url, headers: { Authorization: 'Bearer marker-secret-value' } };
  await ui.paste(page.getByLabel('Paste a URL'), JSON.stringify({ mcpServers: { My_Wiki: entry } }, null, 2));
  await expect(ui.dialog).toContainText(wiki.url);

  await ui.button('Try it first').click();
  await expect(ui.dialog).toContainText(/It works: 3 tools, \d+ tokens/);
  expect(hub.read('config.yaml')).not.toContain('my-wiki');
  await ui.expectAccessible();
  await ui.button('Add').click();
  await ui.button('Connect default').click();
  await ui.button('Fill in a new token').click();
  await expect(ui.dialog).toContainText('The token is shown only now');
  await expect(ui.dialog.locator('pre')).toContainText(/Bearer [\w-]{20,}/);

  const token = /Bearer ([\w-]+)/.exec(await ui.dialog.locator('pre').innerText())?.[1] ?? '';
  const agent = await hub.connect(token);
  expect(await agent.call('my-wiki__read', { page: 'a' })).toEqual({ failed: false, text: '{"page":"a"}' });
  await expect(ui.dialog).toContainText('Connected: the hub has just heard from this agent');
  expect(hub.read('somahub.env')).toContain('marker-secret-value');
  expect(hub.read('config.yaml')).toMatch(/# The operator's own comment[^]*\$\{\w+\}/);
  expect(hub.read('config.yaml')).not.toMatch(/marker-secret-value|agents:/);
});

test('only the agents that are ticked get a new server, and a failed try says why', async ({ start, hub, ui, page, upstream }) => {
  const zoo = await upstream([tool('feed')]);
  zoo.fail(503);
  await start({ agents: { ada: '', bob: '', cy: 'tools:\n  deny: ["time*"]\n' } });
  await ui.button('Add a server').click();
  await page.getByLabel('Paste a URL').fill(zoo.url);
  await ui.button('Continue').click();
  await ui.button('Try it first').click();
  await expect(ui.dialog).toContainText('HTTP 503');
  await expect(ui.dialog.locator('label', { hasText: 'cy' })).toContainText('hand-written rules');

  zoo.fail();
  await ui.dialog.getByLabel('Name').fill('zoo');
  await expect(ui.dialog.getByLabel('added later')).toBeChecked();
  await ui.dialog.getByLabel('bob').uncheck();
  await expect(ui.dialog.getByLabel('added later')).not.toBeChecked();
  await ui.button('Add').click();
  await expect(ui.server('zoo')).toContainText('connected');
  expect(await (await hub.agent('ada')).tools('zoo')).toEqual(['zoo__feed']);
  expect(await (await hub.agent('bob')).tools('zoo')).toEqual([]);
  await page.getByRole('link', { name: 'See its health' }).click();
  await expect(ui.fact('Only for')).toHaveText('ada, cy');
});

test("the first-run page imports another client's servers, and leaves its file alone", async ({ start, hub, ui, wiki }) => {
  const [file, text] = [join(hub.userHome, '.cursor/mcp.json'), `{"mcpServers": {"wiki": {"url": "${wiki.url}"}, "spare": {"command": "true"},}} // mine\n`];
  mkdirSync(join(hub.userHome, '.cursor'));
  writeFileSync(file, text);
  await start({ servers: {} });
  await ui.button('Import from Cursor').click();
  await ui.dialog.getByLabel('spare').uncheck();
  await ui.button('Add').click();
  await expect(ui.dialog).toContainText('bypass');
  await expect(ui.server('wiki')).toContainText('connected');
  await expect(ui.server('spare')).toBeHidden();
  expect(readFileSync(file, 'utf8')).toBe(text);
});

test('the Connect panel has a snippet for each client, ready to copy', async ({ start, ui, page, context }) => {
  await start();
  await context.grantPermissions(['clipboard-read', 'clipboard-write']);
  await ui.button('Connect').click();
  await expect(ui.dialog).toContainText('It has not been seen yet');
  const snippets = new Set<string>();
  for (const client of ['Claude Code', 'Codex', 'Gemini CLI', 'Grok CLI', 'Cursor', 'VS Code', 'Claude Desktop']) {
    await ui.button(client).click();
    await ui.button('Copy').click();
    await expect(ui.button('Copied')).toBeVisible();
    const copied = await page.evaluate(() => navigator.clipboard.readText());
    expect(copied).toBe(await ui.dialog.locator('pre').textContent());
    snippets.add(copied);
  }
  expect(snippets.size).toBe(7);
  await ui.expectAccessible();
});

test('only a client that used the snippet counts as connected, and a playground run is no use', async ({ start, hub, ui }) => {
  await start({}, '/?q=wiki');
  const other = await hub.cli('agent', 'token', 'ada');
  await ui.button('Connect').click();
  await ui.button('Fill in a new token').click();
  await expect(ui.dialog.locator('pre')).toContainText('Bearer smh_');
  await hub.admin('/api/playground', { agent: 'ada', tool: 'mcp__wiki__write', arguments: { page: 'a' } });
  expect(await (await hub.admin('/api/agents/ada/connect', {})).json()).not.toHaveProperty('lastSeenAt');

  await (await hub.connect(other)).call('wiki__read', { page: 'a' });
  await expect(ui.dialog).toContainText(/Waiting for a client.*last seen just now/);
  await expect(ui.row('mcp__wiki__read')).toContainText('just now');
  await expect(ui.row('mcp__wiki__write')).not.toContainText('just now');
});

test('a name that a server cannot have is refused, and another OAuth client is no duplicate', async ({ start, hub, ui, page, wiki }) => {
  await start();
  ui.expectFailedRequests();
  await ui.button('Add a server').click();
  await ui.paste(page.getByLabel('Paste a URL'), JSON.stringify({ mcpServers: { work: { url: wiki.url, auth: { type: 'oauth', clientId: 'work' } } } }));
  for (const name of ['日本語', 'mcp']) {
    await ui.dialog.getByLabel('Name').fill(name);
    await ui.button('Add').click();
    await expect(ui.alert).toContainText(name);
  }
  await ui.dialog.getByLabel('Name').fill('work');
  await ui.button('Add').click();
  await expect.poll(() => hub.read('config.yaml')).toContain('clientId: work');
});
