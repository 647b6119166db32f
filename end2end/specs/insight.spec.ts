// What the Abilities page tells beyond on and off: the grid, costs, last use, the filter and a tool's detail.

import type { Locator } from '@playwright/test';
import { expect, skill, test, tool } from '../fixtures/test.ts';

async function figure(place: Locator): Promise<number> {
  return Number((await place.innerText()).replaceAll(',', ''));
}

test('the grid has every agent, switches each, and tells which rule decided', async ({ start, hub, ui, page }) => {
  await start({ agents: { ada: '', bob: 'tools:\n  deny: ["mcp__wiki__d*"]\n', cy: 'kind: builder\n' }, files: skill('review') });
  await ui.button('All agents').click();
  await ui.fold('wiki').click();
  await ui.eye('mcp__wiki__delete', 'bob').hover();
  await expect(page.locator('.explanation')).toContainText(/Hidden: .*mcp__wiki__d\*/);

  await ui.eye('mcp__wiki__read', 'cy').click();
  await ui.groupEye('wiki', 'ada').click();
  await ui.saved();
  expect(await (await hub.agent('cy')).tools('wiki')).toEqual(['wiki__read']);
  expect(await (await hub.agent('ada')).tools('wiki')).toEqual([]);

  await ui.fold('builder').click();
  await expect(ui.eye('todo_write', 'cy')).toBeChecked();
  await expect(ui.eye('todo_write', 'ada')).toBeHidden();
  await expect(ui.groupEye('skills', 'ada')).toBeChecked();
  await ui.expectAccessible();
});

test('costs name their tokenizer, and move with a click', async ({ start, ui, page }) => {
  await start();
  await ui.fold('wiki').click();
  const [ofTool, ofGroup, ofAgent] = [ui.row('mcp__wiki__write').locator('.cost'), ui.group('wiki').locator('.group-head .cost'), page.locator('[data-cost]')];
  await expect(ofTool).toHaveText(/^\d+$/);
  await expect(page.locator('.figures')).toContainText('o200k_base');
  const [one, group, agent] = [await figure(ofTool), await figure(ofGroup), await figure(ofAgent)];

  await ui.eye('mcp__wiki__write').click();
  await expect.poll(async () => [await figure(ofGroup), await figure(ofAgent)]).toEqual([group - one, agent - one]);
});

test('last use comes from the audit, and unused tools are hidden after a preview', async ({ start, hub, ui }) => {
  await start();
  const ada = await hub.agent('ada');
  await ada.call('wiki__read', { page: 'a' });
  await ui.fold('wiki').click();
  await expect(ui.row('mcp__wiki__read')).toContainText('just now');

  await ui.button('Hide unused…').click();
  await expect(ui.dialog).toContainText('mcp__wiki__write');
  await expect(ui.dialog).not.toContainText('mcp__wiki__read');
  expect(await ada.tools('wiki')).toHaveLength(3);
  await ui.dialog.getByLabel('time_now').uncheck();
  await ui.button(/^Hide \d+ tools$/).click();
  await ui.saved();
  expect(await ada.tools()).toEqual(['time_now', 'wiki__read']);
});

test('the filter reads names and descriptions, and stays in the address with the agent', async ({ start, hub, ui, page }) => {
  await start();
  await ui.agent('bob').click();
  await page.keyboard.press('/');
  await page.keyboard.type('for GOOD');
  await expect(page.locator('[data-row]')).toHaveText([/mcp__wiki__delete/]);
  await expect(page).toHaveURL(`${hub.url}/?agent=bob&q=for+GOOD`);

  await ui.reload();
  await expect(page.getByLabel('Filter')).toHaveValue('for GOOD');
  await expect(ui.fold('wiki').locator('.count')).toHaveText('1 of 3');
  await page.getByRole('checkbox', { name: 'The matches in wiki for bob' }).click();
  await ui.saved();
  expect(await (await hub.agent('bob')).tools('wiki')).toEqual(['wiki__read', 'wiki__write']);

  await ui.tile('Servers').click();
  await page.goBack();
  await expect(ui.eye('mcp__wiki__delete', 'bob')).not.toBeChecked();
  await page.getByLabel('Filter').fill('no such words');
  await ui.button('Clear the filter').click();
  await expect(ui.group('time')).toBeVisible();
});

test("a tool's detail has its description, parameters and hints, and gives the focus back", async ({ start, ui, page }) => {
  await start();
  await ui.fold('wiki').click();
  const name = ui.row('mcp__wiki__delete').locator('.name');
  await name.press('Enter');
  await expect(ui.dialog).toContainText('Removes a page for good.');
  await expect(ui.dialog.getByText('destructive', { exact: true })).toBeVisible();
  await expect(ui.dialog.getByRole('row', { name: 'page' })).toContainText(/string, required.*The title of a page/);
  await ui.expectAccessible();
  await page.keyboard.press('Escape');
  await expect(name).toBeFocused();
});

test('a list too long for a model provider is warned of, and all its rows are drawn', async ({ start, ui, page, upstream }) => {
  const many = await upstream(Array.from({ length: 300 }, (_, index) => tool(`t${index}`)));
  await start({ servers: { many: { url: many.url } } });
  await expect(page.locator('.notices')).toContainText(/openai.*128|128.*openai/i);
  await ui.fold('many').click();
  await expect(page.locator('[data-row]')).toHaveCount(300);
});

test('descriptions and errors from servers are text, never markup', async ({ start, ui, page, upstream }) => {
  const markup = '</script><img src=x><b>bold</b>';
  const [odd, down] = [await upstream([tool('odd', { description: markup })]), await upstream([])];
  down.fail(500, markup);
  await start({ servers: { odd: { url: odd.url }, down: { url: down.url } } }, '/?q=odd');
  await expect(ui.row('mcp__odd__odd')).toContainText(markup);
  await expect(ui.server('down')).toContainText('<b>bold</b>');
  await ui.row('mcp__odd__odd').locator('.name').click();
  await expect(ui.dialog).toContainText(markup);
  await expect(page.locator('img, b')).toHaveCount(0);
});

test('a read-only column says why, and offers no hiding of unused tools', async ({ start, ui, page }) => {
  await start({ agents: { ada: '', bob: 'tools:\n  deny: ["mcp__wiki__d*"]\n' } }, '/?view=grid');
  await expect(page.locator('.heads .cell').last()).toContainText('read-only');
  await ui.groupEye('wiki', 'bob').click({ force: true });
  await expect(ui.alert).toContainText(/bob is read-only.*mcp__wiki__d\*/);
  await ui.agent('bob').click();
  await expect(ui.button('Remove agent…')).toBeVisible();
  await expect(ui.button('Hide unused…')).toBeHidden();
});

test("another agent's switches reach every row, also far below the screen", async ({ start, ui, page, upstream }) => {
  const many = await upstream(Array.from({ length: 300 }, (_, index) => tool(`t${index}`)));
  await start({ servers: { many: { url: many.url } }, agents: { ada: '', bob: 'tools:\n  deny: [mcp__many__t299]\n' } }, '/?q=mcp__many');
  await expect(page.locator('[data-row]')).toHaveCount(300);
  await ui.agent('bob').click();
  await expect(page.locator('.row [aria-label$=" for bob"]')).toHaveCount(300);
  await expect(page.locator('.row:has([data-switch="hidden"])')).toHaveAttribute('data-row', 'mcp__many__t299');
});
