// One agent's matrix: groups, eyes, kinds and skills.

import { ADA, expect, skill, test } from '../fixtures/test.ts';
import { Window } from '../fixtures/window.ts';

const STORAGE = 'somora-abilities-expanded';

test('an eye takes a tool from the very next list and call, and the audit has the refusal', async ({ start, hub, ui, wiki }) => {
  await start();
  const [ada, bob] = [await hub.agent('ada'), await hub.agent('bob')];
  expect(await ada.call('wiki__write', { page: 'a' })).toEqual({ failed: false, text: '{"page":"a"}' });

  await ui.fold('wiki').click();
  await ui.eye('mcp__wiki__write').click();
  await ui.saved();

  expect(await ada.tools('wiki')).toEqual(['wiki__delete', 'wiki__read']);
  expect(await bob.tools('wiki')).toContain('wiki__write');
  expect((await ada.call('wiki__write', { page: 'b' })).failed).toBe(true);
  expect(wiki.calls).toHaveLength(1);
  expect(hub.read(ADA)).toContain('mcp__wiki__write');
  await expect(ui.fold('wiki')).toContainText('1 hidden');
  await expect.poll(() => hub.audit()).toContainEqual(expect.objectContaining({ agent: 'ada', tool: 'mcp__wiki__write', outcome: 'denied' }));
});

test('the server renders the page, with toolsets, then servers, then skills, all closed', async ({ start, hub, ui, page }) => {
  await start({ files: skill('review') });
  expect(await (await page.request.get(hub.url)).text()).toContain('data-group="wiki"');
  await expect(ui.tile('Abilities')).toHaveAttribute('aria-current', 'page');

  const kinds = await page.locator('[data-group]').evaluateAll((groups) => groups.map((group) => group.getAttribute('data-kind')));
  expect([...new Set(kinds)]).toEqual(['toolset', 'server', 'skills']);
  await expect(ui.group('time')).toBeVisible();
  await expect(ui.group('builder')).toBeHidden();
  await expect(ui.fold('wiki').locator('.count')).toHaveText('3');
  await expect(page.locator('[data-row]')).toHaveCount(0);
});

test('open groups are remembered, and corrupt or blocked storage means all closed', async ({ start, ui, page }) => {
  await start({ files: skill('review') });
  await ui.fold('wiki').click();
  await ui.fold('skills').click();
  expect(JSON.parse((await page.evaluate((key) => localStorage.getItem(key), STORAGE)) ?? '')).toEqual(['\0skills', 'mcp: wiki']);
  await ui.reload();
  await expect(ui.row('mcp__wiki__read')).toBeVisible();
  await expect(ui.fold('time')).toHaveAttribute('aria-expanded', 'false');

  await page.evaluate((key) => localStorage.setItem(key, '["mcp: wiki"'), STORAGE);
  await ui.reload();
  await expect(page.locator('[aria-expanded="true"]')).toHaveCount(0);

  await page.addInitScript(() => {
    Object.defineProperty(window, 'localStorage', {
      get() {
        throw new DOMException('blocked', 'SecurityError');
      },
    });
  });
  await ui.reload();
  await expect(page.locator('[aria-expanded="true"]')).toHaveCount(0);
  await ui.fold('wiki').click();
  await expect(ui.row('mcp__wiki__read')).toBeVisible();
});

test('a half-hidden group hides the rest and then shows all, in one write each', async ({ start, hub, ui, page }) => {
  await start({ agents: { ada: 'tools:\n  deny: [mcp__wiki__delete]\n' } });
  const ada = await hub.agent('ada');
  let writes = 0;
  page.on('request', (request) => (writes += Number(request.url().endsWith('/toggle'))));
  await expect(ui.groupEye('wiki')).toHaveAttribute('aria-checked', 'mixed');

  await ui.groupEye('wiki').click();
  await ui.saved();
  await expect(ui.groupEye('wiki')).toHaveAttribute('aria-checked', 'false');
  expect([writes, await ada.tools('wiki')]).toEqual([1, []]);

  await ui.groupEye('wiki').click();
  await ui.saved();
  await expect(ui.groupEye('wiki')).toHaveAttribute('aria-checked', 'true');
  expect([writes, await ada.tools('wiki')]).toEqual([2, ['wiki__delete', 'wiki__read', 'wiki__write']]);
  await expect(ui.fold('wiki')).toHaveAttribute('aria-expanded', 'false');
});

test('a builder has its tools first and on, and the rest off', async ({ start, hub, ui, page }) => {
  await start({ agents: { ada: 'kind: builder\n' } });
  const [ada, more] = [await hub.agent('ada'), 'more (off unless switched on)'];
  await expect(page.locator('.group-name')).toHaveText(['builder tools', more, 'wiki']);
  await expect(ui.groupEye('builder tools')).toHaveAttribute('aria-checked', 'true');
  await expect(ui.groupEye(more)).toHaveAttribute('aria-checked', 'false');

  await ui.fold('builder tools').click();
  await ui.fold('wiki').click();
  await ui.eye('mcp__wiki__read').click();
  await ui.eye('time_now').click();
  await ui.saved();

  const { gating } = await (await hub.admin('/agents/ada/tools')).json();
  expect(gating).toEqual({ allow: ['mcp__wiki__read'], deny: ['time_now'] });
  expect(await ada.tools('wiki')).toEqual(['wiki__read']);
  expect(await ada.tools('t')).toEqual(['todo_write']);
});

test("a builder's tasks and plan show as it writes them", async ({ start, hub, page }) => {
  await start({ agents: { ada: 'kind: builder\n' } });
  const ada = await hub.agent('ada');
  await ada.call('todo_write', { todos: [{ content: 'Read the spec', status: 'completed' }, { content: 'Ship', status: 'pending' }] });
  await ada.call('plan_write', { content: 'First read, then ship.' });
  await expect(page.locator('.work')).toContainText('1 of 2 done');
  await expect(page.getByText('Read the spec')).toBeVisible();
  await expect(page.getByText('First read, then ship.')).toBeVisible();
});

test('hand-written patterns are shown, and make the tools read-only', async ({ start, hub, ui, page }) => {
  const rules = 'tools:\n  deny: ["mcp__wiki__w*"]\n';
  await start({ agents: { ada: rules }, files: skill('review') });
  await expect(page.locator('.notices')).toContainText('mcp__wiki__w*');
  await ui.fold('wiki').click();
  await expect(ui.eye('mcp__wiki__write')).not.toBeChecked();
  await expect(ui.groupEye('wiki')).toBeDisabled();
  await expect(ui.groupEye('skills')).toBeEnabled();

  await ui.eye('mcp__wiki__read').click({ force: true });
  await expect(ui.eye('mcp__wiki__read')).toBeChecked();
  expect((await hub.admin('/agents/ada/tools/toggle', { names: ['mcp__wiki__read'], visible: false })).status).toBe(409);
  expect(hub.read(ADA)).toBe(rules);
});

test('a broken agent.yaml is named with its line, and grants nothing', async ({ start, hub, page }) => {
  await start({ agents: { ada: 'kind: chat\ntools:\n  denny: [time_now]\n' } });
  await expect(page.locator('.notices')).toContainText(/agent.yaml:3.*has no tools/);
  expect(await (await hub.agent('ada')).tools()).toEqual([]);
});

test('skills are switched for each agent, and say why they are unavailable', async ({ start, hub, ui }) => {
  const needs = 'metadata:\n  somora:\n    requires:\n      bins: [no-such-program]\n';
  await start({ files: { ...skill('review', 'author: someone else\n'), ...skill('deploy', needs) } });
  const ada = await hub.agent('ada');
  await ui.fold('skills').click();
  await expect(ui.row('deploy')).toContainText(/unavailable.*no-such-program/);
  expect((await ada.call('skill', { name: 'review' })).text).toContain('Do it well.');

  await ui.eye('review').click();
  await ui.saved();
  expect((await ada.call('skill_list')).text).not.toContain('review');
  expect((await ada.call('skill', { name: 'review' })).failed).toBe(true);
});

test('a file that breaks later says that its earlier rules still run', async ({ start, hub, page }) => {
  await start();
  hub.write(ADA, 'tools: [\n');
  await expect(page.locator('.notices')).toContainText('its rules from before the mistake run');
});

test('two tabs do not overwrite which groups the other opened', async ({ start, hub, ui, context }) => {
  await start();
  const other = new Window(await context.newPage());
  await other.open(hub.url);
  await other.fold('time').click();
  await other.page.close();
  await ui.fold('wiki').click();
  await ui.reload();
  await expect(ui.page.locator('[aria-expanded="true"] .group-name')).toHaveText(['time', 'wiki']);
});
