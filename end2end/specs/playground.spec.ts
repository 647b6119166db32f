// Calling a tool as an agent would.

import { readFileSync } from 'node:fs';
import { expect, test, tool } from '../fixtures/test.ts';

const PIXEL = 'iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mNk+M9QDwADhgGAWjR9awAAAABJRU5ErkJggg==';

test('the playground calls as an agent, from a form or JSON, shows images, and is marked in the audit', async ({ start, ui, page, upstream }) => {
  const properties = { title: { type: 'string' }, size: { type: 'integer' }, tone: { type: 'string', enum: ['warm', 'cold'] }, framed: { type: 'boolean' } };
  const art = await upstream([tool('draw', { inputSchema: { type: 'object', properties } })]);
  art.results.set('draw', { content: [{ type: 'text', text: 'Here it is.' }, { type: 'image', data: PIXEL, mimeType: 'image/png' }] });
  await start({ servers: { art: { url: art.url } }, agents: { ada: '', bob: 'tools:\n  deny: [mcp__art__draw]\n' } });
  await ui.button('Playground').click();
  await ui.dialog.getByLabel('title').fill('7');
  await ui.dialog.getByLabel('size').fill('seven');
  await ui.button('Run').click();
  await expect(ui.alert).toContainText('size must be a JSON integer');

  await ui.dialog.getByLabel('size').fill('7');
  await ui.dialog.getByLabel('tone').selectOption('"cold"');
  await ui.button('Run').click();
  await expect(ui.dialog.getByRole('img')).toHaveJSProperty('naturalWidth', 1);
  expect(art.calls).toEqual([{ name: 'draw', input: { title: '7', size: 7, tone: 'cold' } }]);
  await ui.expectAccessible();

  await ui.button('JSON').click();
  await expect(ui.dialog.getByRole('textbox', { name: 'Arguments' })).toHaveValue(/"size": 7/);
  await ui.dialog.getByRole('combobox', { name: 'Agent' }).selectOption('bob');
  await ui.button('Run').click();
  await expect(ui.dialog.locator('.result .tag')).toHaveText('error');
  expect(art.calls).toHaveLength(1);

  await ui.button('Close').click();
  await ui.tile('Activity').click();
  await expect(page.locator('tbody tr')).toHaveText([/bob.*playground.*denied/, /ada.*playground.*ok/]);
});

test('a playground call that needs approval is allowed where it waits', async ({ start, ui, wiki }) => {
  await start({ agents: { ada: 'ask: [mcp__wiki__delete]' } });
  await ui.button('Playground').click();
  await ui.dialog.getByLabel('page').fill('old');
  await ui.button('Run').click();
  await expect(ui.dialog).toContainText('ada wants to call mcp__wiki__delete');
  expect(wiki.calls).toEqual([]);
  await ui.button('Allow').click();
  await expect(ui.dialog.getByRole('status')).toContainText('{"page":"old"}');
});

test('what is typed passes between the form and JSON, or stays where it is', async ({ start, ui, upstream }) => {
  const art = await upstream([tool('draw', { inputSchema: { type: 'object', properties: { title: { type: 'string' }, size: { type: 'number' } } } })]);
  await start({ servers: { art: { url: art.url } } });
  await ui.button('Playground').click();
  const [title, size, json] = [ui.dialog.getByLabel('title'), ui.dialog.getByLabel('size'), ui.dialog.getByRole('textbox', { name: 'Arguments' })];
  await size.fill('1,5');
  await ui.button('JSON').click();
  await expect(ui.alert).toContainText('size must be a JSON number');
  await size.fill('1.5');
  await ui.button('JSON').click();

  await json.fill('{"size": 2, "frame": true}');
  await ui.button('Form').click();
  await expect(ui.alert).toContainText('cannot hold this frame');
  await json.fill('{"size": 2}');
  await ui.button('Form').click();
  await expect(size).toHaveValue('2');
  await ui.paste(title, 'one\ntwo');
  await ui.button('Run').click();
  await expect.poll(() => art.calls).toEqual([{ name: 'draw', input: { title: 'one\ntwo', size: 2 } }]);
});

test('a result never shows under another agent, nor a form under another tool', async ({ start, ui, page }) => {
  await start({ agents: { ada: 'kind: builder\n', bob: '' } });
  await ui.button('Playground').click();
  const [agent, chosen] = [ui.dialog.getByRole('combobox', { name: 'Agent' }), ui.dialog.getByRole('combobox', { name: 'Tool' })];
  await chosen.selectOption('time_now');
  await expect(ui.dialog.getByLabel('page')).toBeHidden();
  const release = await ui.hold('**/api/playground');
  await ui.button('Run').click();
  await agent.selectOption('bob');
  release();
  await page.waitForResponse('**/api/playground');
  await page.waitForResponse('**/api/pulse');
  await expect(ui.dialog.locator('.result')).toBeHidden();

  await agent.selectOption('ada');
  await chosen.selectOption('todo_write');
  await agent.selectOption('bob');
  await expect(chosen).toHaveValue('mcp__wiki__delete');
  await expect(ui.dialog).toContainText('Removes a page for good.');
});

test('a result comes into view below a long form, with its audio and its files', async ({ start, ui, page, upstream }) => {
  const properties = Object.fromEntries(Array.from({ length: 14 }, (_, index) => [`field${index}`, { type: 'string' }]));
  const studio = await upstream([tool('record', { inputSchema: { type: 'object', properties } })]);
  const score = { uri: 'file:///songs/score.pdf', mimeType: 'application/pdf', blob: btoa('%PDF-1.7') };
  studio.results.set('record', { content: [{ type: 'audio', data: btoa('RIFF'), mimeType: 'audio/wav' }, { type: 'resource', resource: score }] });
  await start({ servers: { studio: { url: studio.url } } });
  await ui.button('Playground').click();
  await ui.button('Run').click();
  await expect(ui.dialog.locator('audio')).toBeInViewport();
  const [download] = await Promise.all([page.waitForEvent('download'), page.getByRole('link', { name: 'score.pdf' }).click()]);
  expect(readFileSync(await download.path(), 'utf8')).toBe('%PDF-1.7');
});
