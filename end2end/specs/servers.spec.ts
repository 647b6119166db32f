// Servers' health, and changing their entries.

import { ADA, expect, test, tool } from '../fixtures/test.ts';

test('a troubled server sorts first, says what failed and whom it affects, and reconnects', async ({ start, ui, page, wiki, upstream }) => {
  const zoo = await upstream([tool('feed')]);
  zoo.fail(502, 'bad gateway');
  await start({ servers: { wiki: { url: wiki.url }, zoo: { url: zoo.url } }, agents: { ada: '', bob: 'servers: {deny: [zoo]}\n' } });
  await expect(page.locator('[data-server]').first()).toHaveAttribute('data-server', 'zoo');
  await expect(ui.server('wiki')).toContainText('connected · 3 tools · streamable-http');
  await expect(ui.server('zoo')).toContainText(/Failed at \w+ · HTTP 502/);
  await expect(ui.server('zoo')).toContainText(/Downfor .*Next tryin \d+ s.*Affectsada$/);
  await ui.expectAccessible();

  zoo.fail();
  await Promise.all([page.waitForResponse('**/zoo/reconnect'), ui.button('Reconnect zoo').click()]);
  await expect(ui.server('zoo')).toContainText('connected · 1 tool');
  await expect(ui.group('zoo')).toBeVisible();
});

test('a program that dies shows its exit code and the end of its log', async ({ start, ui }) => {
  await start({ servers: { crash: { command: 'sh', args: ['-c', 'echo cannot find the database >&2; exit 3'] } } });
  await expect(ui.server('crash')).toContainText('exit code 3');
  await expect(ui.server('crash').locator('pre')).toContainText('cannot find the database');
});

test('a missing variable is set with one button, and never shown', async ({ start, hub, ui, page, wiki }) => {
  await start({ servers: { wiki: { url: wiki.url, headers: { Authorization: 'Bearer ${WIKI_TOKEN}' } } } });
  await ui.button('Set WIKI_TOKEN').click();
  await page.getByLabel('Value').fill('marker-secret-value');
  await page.keyboard.press('Enter');
  await expect(ui.server('wiki')).toContainText('connected');
  expect(hub.read('somahub.env')).toContain('marker-secret-value');
  expect(await page.content()).not.toContain('marker-secret-value');
});

test('the Servers page has skipped tools, repairs and plots', async ({ start, hub, ui, page, upstream }) => {
  const dangling = tool('mended', { inputSchema: { type: 'object', properties: {}, required: ['gone'] } });
  const odd = await upstream([dangling, tool('huge', { description: 'x'.repeat(300_000) }), tool('fails')]);
  odd.results.set('fails', { isError: true, content: [] });
  await start({ servers: { odd: { url: odd.url } } }, '/servers');
  const ada = await hub.agent('ada');
  await ada.call('odd__mended');
  await ada.call('odd__fails');

  await expect(page.locator('details', { hasText: 'Skipped tools (1)' })).toContainText('huge');
  await expect(page.locator('details', { hasText: 'Schema repairs (1)' })).toContainText(/mended.*required/);
  await expect(page.getByRole('figure', { name: 'Error rate' })).toContainText('50.0%');
  await expect(page.getByRole('figure', { name: 'Mean latency' }).locator('path')).toHaveAttribute('d', /^M/);
  await ui.expectAccessible();
});

test('a server is edited, disabled and removed, and the rest of the config stays', async ({ start, hub, ui, page }) => {
  await start({}, '/servers');
  const ada = await hub.agent('ada');
  await ui.button('Edit').click();
  const entry = page.getByLabel('Its entry in config.yaml');
  await expect(entry).toHaveValue(/url/);
  await entry.fill(`${await entry.inputValue()}\ntools: {exclude: [delete]}\n`);
  await ui.button('Save').click();
  await expect.poll(() => ada.tools('wiki')).toEqual(['wiki__read', 'wiki__write']);

  await ui.button('Disable').click();
  await expect(ui.server('wiki')).toContainText('disabled');
  expect(await ada.tools('wiki')).toEqual([]);
  await ui.button('Enable').click();
  await expect(ui.server('wiki')).toContainText('connected');

  await ui.button('Remove').click();
  await ui.button('Remove server').click();
  await expect(page.getByText('Add your first MCP server')).toBeVisible();
  expect(hub.read('config.yaml')).toContain("# The operator's own comment.");
  expect(hub.read('config.yaml')).not.toContain('wiki');
});

test("a server's page lists its tools, with their cost, their use and who has them", async ({ start, hub, ui, page }) => {
  await start({ agents: { ada: 'ask: [mcp__wiki__write]\n', bob: 'tools:\n  deny: [mcp__wiki__write]\n' } }, '/servers');
  await (await hub.agent('bob')).call('wiki__read', { page: 'a' });
  await expect(page.getByRole('row', { name: /^read/ })).toContainText(/\d+just nowada, bob$/);
  await expect(page.getByRole('row', { name: /^write/ })).toContainText(/\dada \(asks\)$/);
  await expect(ui.fact('Version')).toHaveText('upstream 1');
  await ui.button('write').click();
  await expect(ui.dialog).toContainText('Replaces the text of a page.');
});

test('an edit outlives setting a variable, and an Add that ends meanwhile', async ({ start, hub, ui, page, wiki, upstream }) => {
  await start({ servers: { wiki: { url: wiki.url, headers: { 'X-Team': '${TEAM:-none}' } } } }, '/servers');
  const release = await ui.hold('**/api/servers');
  await ui.button('Add a server').click();
  await ui.paste(page.getByLabel('Paste a URL'), JSON.stringify({ mcpServers: { zoo: { url: (await upstream([])).url } } }));
  await ui.button('Add').click();
  await ui.button('Close').click();

  await ui.button('Edit').click();
  const entry = page.getByLabel('Its entry in config.yaml');
  await expect(entry).toHaveValue(/url/);
  const edited = `${await entry.inputValue()}timeoutMs: 1234\n`;
  await entry.fill(edited);
  release();
  await expect(ui.server('zoo')).toBeVisible();
  await ui.button('Set TEAM').click();
  await page.getByLabel('Value').fill('   ');
  await ui.button('Save').click();
  await expect(ui.alert).toContainText('only spaces');
  await page.getByLabel('Value').fill('blue');
  await ui.button('Save').click();
  await expect(page.getByLabel('Value')).toBeHidden();
  await expect(entry).toHaveValue(edited);
  await ui.button('Save').click();
  await expect.poll(() => hub.read('config.yaml')).toContain('timeoutMs: 1234');
});

test('after a conflict on disk, both texts show and saving again works', async ({ start, hub, ui, page, wiki }) => {
  await start({}, '/servers');
  ui.expectFailedRequests();
  await ui.button('Edit').click();
  const entry = page.getByLabel('Its entry in config.yaml');
  await expect(entry).toHaveValue(/url/);
  hub.write('config.yaml', `${hub.read('config.yaml')}      timeoutMs: 1111\n`);
  await entry.fill(`url: ${wiki.url}\ntimeoutMs: 2222\n`);
  await ui.button('Save').click();
  await expect(ui.alert).toContainText(/changed on disk.*1111/s);
  await expect(entry).toHaveValue(/2222/);
  await ui.button('Save').click();
  await expect.poll(() => hub.read('config.yaml')).toContain('timeoutMs: 2222');
});

test('a key that the server refuses is set with one button', async ({ start, ui, page, wiki }) => {
  wiki.intercept = (request, response) => request.headers.authorization !== 'Bearer the-right-key' && Boolean(response.writeHead(401).end());
  await start({ servers: { wiki: { url: wiki.url, headers: { Authorization: 'Bearer ${WIKI_KEY}' } } }, files: { 'somahub.env': 'WIKI_KEY=the-wrong-key\n' } });
  await ui.button('Set the key').click();
  await page.getByLabel('Value').fill('the-right-key');
  await ui.button('Save').click();
  await expect(ui.server('wiki')).toContainText('connected');
});

test('a local server says what confines it, and is marked if nothing does', async ({ start, ui, page }) => {
  await start({ servers: { held: { command: 'true' }, loose: { command: 'true', sandbox: 'off' } } }, '/servers?server=held');
  await expect(ui.fact('Confined by')).toHaveText(/namespaces|Landlock|macOS/);
  await expect(ui.server('held')).not.toContainText('not confined');
  await ui.server('loose').getByText('not confined').click();
  await expect(page.getByText(/sandbox: off.*can read the hub's home/)).toBeVisible();
});

test('the page of a server that floods the hub says so', async ({ start, hub, ui, page }) => {
  await start({ servers: {} });
  await hub.cli('server', 'add', '--no-test', '--name', 'loud', '--', 'yes');
  await ui.tile('Servers').click();
  await expect(page.getByText('It sends a flood of output that is not MCP')).toBeVisible();
});

test('a server that is renamed by hand is held back until its rules are carried over', async ({ start, hub, ui, page }) => {
  await start({ agents: { ada: 'tools:\n  deny: [mcp__wiki__delete]\n' } });
  const ada = await hub.agent('ada');
  hub.write('config.yaml', hub.read('config.yaml').replace('wiki:', 'docs:'));
  await expect(page.getByText('docs was called wiki. It is held back from ada')).toBeVisible();
  expect(await ada.tools('docs')).toEqual([]);
  await ui.tile('Servers').click();
  await ui.button('Carry the rules over').click();
  await expect.poll(() => ada.tools('docs')).toEqual(['docs__read', 'docs__write']);
  await expect(page.getByText('held back')).toBeHidden();
});

test('an entry with a mistake can be disabled', async ({ start, ui }) => {
  await start({ servers: { odd: { url: 'not a url', timeoutMs: 'soon' } } }, '/servers');
  await expect(ui.tile('Servers').locator('.badge')).toBeVisible();
  await ui.button('Disable').click();
  await expect(ui.server('odd')).toContainText('disabled');
  await expect(ui.tile('Servers').locator('.badge')).toBeHidden();
});

test('the form and the text of an entry follow each other, and both are saved', async ({ start, hub, ui, page, wiki }) => {
  await start({}, '/servers');
  await ui.button('Edit').click();
  const [entry, timeout] = [page.getByLabel('Its entry in config.yaml'), page.getByLabel('Time for a call')];
  await entry.fill(`url: ${wiki.url} # Ours.\ntimeoutMs: 1500\n`);
  await expect(timeout).toHaveValue('1500');
  await page.getByLabel('Hold changed tools').check();
  await expect(entry).toHaveValue(/# Ours[^]*pin: true/);
  await ui.expectAccessible();
  await timeout.fill('2500');
  await ui.button('Save').click();
  await expect.poll(() => hub.read('config.yaml')).toMatch(/# Ours\.\s+timeoutMs: 2500\s+pin: true/);
});

test('calls that queue are pointed out, and can be run in parallel', async ({ start, hub, ui, page, wiki }) => {
  await start({}, '/servers');
  const ada = await hub.agent('ada');
  wiki.delayMs = 300;
  await Promise.all([ada.call('wiki__read', { page: 'a' }), ada.call('wiki__read', { page: 'b' }), ada.call('wiki__read', { page: 'c' })]);
  await ui.button('Run them in parallel').click();
  await expect(page.getByText('one at a time')).toBeHidden();
  expect(hub.read('config.yaml')).toContain('supportsParallelToolCalls: true');
});

test('removing a server offers to remove its rules, and the secrets that only it used', async ({ start, hub, ui, page, wiki }) => {
  await start(
    {
      servers: { wiki: { url: wiki.url, headers: { 'X-Key': '${OWN}', 'X-Team': '${BOTH}' } }, zoo: { url: `${wiki.url}?team=\${BOTH}` } },
      agents: { ada: 'tools:\n  deny: [mcp__wiki__delete, time_now]\n', bob: 'ask: [mcp__wiki__write]\n' },
      files: { 'somahub.env': '# Keys.\nOWN=one\nBOTH=two\n' },
    },
    '/servers?server=wiki',
  );
  await ui.button('Remove').click();
  await expect(ui.dialog.locator('.check code')).toHaveText(['ada', 'bob', 'OWN']);
  await page.getByLabel('of ada').check();
  await page.getByLabel('OWN').check();
  await ui.button('Remove server').click();
  await expect(ui.dialog).toBeHidden();
  expect(['somahub.env', ADA, 'agents/bob/agent.yaml'].map((file) => hub.read(file))).toEqual([
    '# Keys.\nBOTH=two\n',
    'tools:\n  deny: [time_now]\n',
    'ask: [mcp__wiki__write]\n',
  ]);
});
