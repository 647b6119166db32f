// The Activity page, and tool search.

import { readFileSync } from 'node:fs';
import { expect, test } from '../fixtures/test.ts';

test('calls appear live, are filtered, open to their detail, and export', async ({ start, hub, ui, page }) => {
  await start({ agents: { ada: '', bob: 'tools:\n  deny: [mcp__wiki__read]\n' } }, '/activity');
  await expect(page.getByText('Nothing here yet')).toBeVisible();
  const [ada, bob, rows] = [await hub.agent('ada'), await hub.agent('bob'), page.locator('tbody tr')];
  await ada.call('wiki__read', { page: 'Home', password: 'marker-secret-value' });
  await bob.call('wiki__read', { page: 'Home' });
  await bob.call('time_now');
  await expect(rows).toHaveText([/bob.*time_now.*ok/, /bob.*mcp__wiki__read.*denied/, /ada.*mcp__wiki__read.*ok/]);
  await expect(page.getByRole('figure', { name: /^Calls/ }).locator('strong')).toHaveText('3');
  await ui.expectAccessible();

  const pick = (name: string, value: string) => page.getByRole('combobox', { name }).selectOption(value);
  await pick('Server', 'wiki');
  await pick('Time', 'hour');
  await expect(rows).toHaveCount(2);
  await pick('Outcome', 'denied');
  await expect(rows).toHaveText([/bob/]);
  await pick('Outcome', '');
  await pick('Agent', 'ada');
  await ui.reload();
  await expect(rows).toHaveText([/ada/]);

  const [download] = await Promise.all([page.waitForEvent('download'), page.getByRole('link', { name: 'CSV' }).click()]);
  expect(readFileSync(await download.path(), 'utf8').trim().split('\n')).toEqual([expect.stringContaining('agent'), expect.stringContaining('ada')]);

  await rows.click();
  await expect(ui.dialog).toContainText('"page": "Home"');
  await expect(ui.dialog).toContainText('Where the time went');
  await expect(ui.dialog).not.toContainText('marker-secret-value');
});

test("older calls are paged, and the operator's own changes are recorded", async ({ start, hub, ui, page }) => {
  await start();
  await ui.groupEye('wiki').click();
  await ui.saved();
  const [bob, rows] = [await hub.agent('bob'), page.locator('tbody tr')];
  await bob.call('wiki__read', { page: 'Home' });
  for (let call = 0; call < 50; call++) await bob.call('time_now');
  await expect.poll(async () => (await hub.audit()).length).toBe(51);

  await ui.tile('Activity').click();
  await expect(rows).toHaveCount(50);
  await ui.button('Older').click();
  await expect(rows).toHaveText([/mcp__wiki__read/]);
  await page.getByRole('searchbox', { name: 'Tool' }).fill('wiki__re');
  await page.keyboard.press('Enter');
  await expect(ui.button('Newer')).toBeHidden();
  await expect(rows).toHaveCount(1);

  await ui.tile('Activity').click();
  await ui.button('Changes').click();
  await expect(rows.filter({ hasText: /3 tools.*ada/ })).toHaveCount(1);
});

test('tool search is a switch, and a model that cannot be read says why', async ({ start, hub, ui, page }) => {
  await start();
  const ada = await hub.agent('ada');
  await page.getByRole('switch', { name: 'Tool search' }).click();
  await expect(page.getByRole('switch', { name: 'Tool search' })).toBeChecked();
  await expect(page.locator('.figures')).toContainText(/tool search saves \d+/);
  expect(await ada.tools()).toEqual(['call_tool', 'find_tools']);
  expect((await ada.call('find_tools', { query: 'remove a page' })).text).toContain('wiki__delete');

  await ui.button('Rank by meaning…').click();
  await expect(ui.dialog.getByLabel('Model')).toHaveValue('sentence-transformers/all-MiniLM-L6-v2');
  await ui.dialog.getByLabel('Model').fill(hub.userHome);
  await ui.button('Set up').click();
  await expect(ui.dialog).toContainText('The model is not in use');
  expect(hub.read('config.yaml')).toContain(hub.userHome);
  await ui.button('Stop using it').click();
  await expect(ui.dialog).toContainText('ranked by their words');
});

test('a row says who called, with what and from where, that it waits, and who allowed it', async ({ start, hub, ui, page }) => {
  await start({ agents: { ada: 'ask: [mcp__wiki__write]\n' } }, '/activity');
  const { token, secret } = await (await hub.admin('/api/tokens', { role: 'agent', holder: 'ada' })).json();
  const call = (await hub.connect(secret)).call('wiki__write', { page: 'a' });
  await page.getByRole('row', { name: 'waiting' }).click();
  await expect(ui.fact('Credential')).toHaveText(token.id);
  await expect(ui.fact('Address')).toHaveText('127.0.0.1');

  const { approvals } = await (await hub.admin('/api/inbox')).json();
  await hub.admin(`/api/inbox/approvals/${approvals[0].id}`, { allow: true });
  await call;
  await expect(ui.fact('Outcome')).toHaveText('ok');
  await expect(ui.fact('Approved by')).toHaveText('operator');

  await ui.button('Close').click();
  await ui.button('Changes').click();
  await ui.button('approval.allow').click();
  await ui.button(/^Row \d+$/).click();
  await expect(ui.dialog).toContainText('"page": "a"');
});

test('a call shows its time on a phone', async ({ start, hub, page }) => {
  await page.setViewportSize({ width: 360, height: 740 });
  await start({}, '/activity');
  await (await hub.agent('ada')).call('wiki__read', { page: 'a' });
  await expect(page.getByRole('cell', { name: /\d\d:\d\d:\d\d/ })).toBeVisible();
});

test('the count and the plots follow every filter, and removed agents and operators can be picked', async ({ start, hub, ui, page }) => {
  await start({}, '/activity');
  const [ada, bob] = [await hub.agent('ada'), await hub.agent('bob')];
  await Promise.all([ada.call('time_now'), bob.call('time_now'), bob.call('wiki__read', { page: 'a' })]);
  await hub.cli('agent', 'remove', 'bob');
  await ui.reload();
  const shown = async (rows: string) => {
    await expect(page.locator('.matching')).toHaveText(rows);
    await expect(page.getByRole('figure', { name: /^Calls/ }).locator('strong')).toHaveText(rows.charAt(0));
  };
  await shown('3 rows');
  await page.getByRole('combobox', { name: 'Agent' }).selectOption('bob');
  await shown('2 rows');
  await page.getByRole('searchbox', { name: 'Tool' }).fill('WIKI');
  await shown('1 row');
  await page.getByRole('combobox', { name: 'Outcome' }).selectOption('error');
  await shown('0 rows');

  await ui.open(`${hub.url}/activity?kind=changes`);
  await page.getByRole('combobox', { name: 'Operator' }).selectOption('operator');
  await expect(page.getByRole('row', { name: 'agent.remove' })).toBeVisible();
});
