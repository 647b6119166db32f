// An agent's rules beyond its switches, and the skills.

import { ADA, expect, skill, test } from '../fixtures/test.ts';

const MINE = '# Mine.\nguards:\n  # Short titles.\n  - tools: [mcp__wiki__delete]\n    arguments: {properties: {page: {maxLength: 3}}}\n';

test('rules are tried on recent calls before they are saved, and then hold', async ({ start, hub, ui, page }) => {
  await start({ agents: { ada: MINE } });
  const ada = await hub.agent('ada');
  await ada.call('wiki__write', { page: '/srv/notes/a' });
  await ada.call('wiki__write', { page: '/etc/motd' });

  await ui.button('Rules').click();
  await expect(page.getByLabel('Schema of the arguments')).toHaveValue(/maxLength/);
  await ui.button('Add a guard').click();
  const guard = page.getByRole('group', { name: 'Guard' }).last();
  await guard.getByLabel('Guarded tools').fill('mcp__wiki__write');
  await guard.getByLabel('In the argument').fill('page');
  await guard.getByLabel('Folders, one a line').fill('/srv/notes');
  await ui.button('Try these rules on its recent calls').click();
  await expect(ui.dialog).toContainText('would have stopped 1 of its 2 recent calls');
  expect(hub.read(ADA)).toBe(MINE);
  await ui.expectAccessible();

  await page.getByLabel('Calls a minute').fill('90');
  await expect(ui.dialog).not.toContainText('would have stopped');
  await page.getByLabel('propose servers').check();
  await ui.button('Save').click();
  await expect(ui.dialog).toBeHidden();
  expect(hub.read(ADA)).toContain(MINE);
  expect(hub.read(ADA)).toContain('callsPerMinute: 90');
  expect((await ada.call('wiki__write', { page: '/etc/motd' })).failed).toBe(true);
  expect(await ada.tools('propose')).toEqual(['propose_server']);

  await ui.button('Rules').click();
  await expect(guard.getByLabel('Folders, one a line')).toHaveValue('/srv/notes');
  await guard.getByLabel('Otherwise').selectOption('ask');
  await ui.button('Remove this guard').first().click();
  await page.getByLabel('Kind').selectOption('builder');
  await page.getByLabel('Calls a minute').clear();
  await ui.button('Save').click();
  await expect(ui.group('builder tools')).toBeVisible();
  expect(hub.read(ADA)).toContain('otherwise: ask');
  expect(hub.read(ADA)).not.toMatch(/maxLength|callsPerMinute/);
});

test('a guard that cannot work, or a key that was changed meanwhile, is not saved', async ({ start, hub, ui, page }) => {
  await start({ agents: { ada: MINE } });
  ui.expectFailedRequests();
  await ui.button('Rules').click();
  await page.getByLabel('Schema of the arguments').fill('{"pathUndr": "/srv"}');
  await ui.button('Save').click();
  await expect(ui.alert).toContainText('pathUndr');

  await page.getByLabel('Schema of the arguments').fill('{}');
  const theirs = MINE.replace('3', '4');
  hub.write(ADA, theirs);
  await ui.button('Save').click();
  await expect(ui.alert).toContainText('changed in the meantime');
  expect(hub.read(ADA)).toBe(theirs);
});

test('a skill is added, read, edited and removed', async ({ start, hub, ui, page }) => {
  await start();
  ui.expectFailedRequests();
  const ada = await hub.agent('ada');
  await ui.button('Add a skill').click();
  await page.getByLabel('Name', { exact: true }).fill('../agents/ada');
  await page.getByLabel('What it is for').fill('Reviews: with care.');
  await page.getByLabel('Instructions').fill('Read it twice.');
  await ui.button('Add skill').click();
  await expect(ui.alert).toContainText('lowercase letters');
  await page.getByLabel('Name', { exact: true }).fill('review');
  await ui.button('Add skill').click();

  await ui.fold('skills').click();
  await expect(ui.row('review')).toContainText('Reviews: with care.');
  await ui.button('review').click();
  const text = page.getByLabel('Its SKILL.md');
  await expect(text).toHaveValue(/Read it twice/);
  await text.fill((await text.inputValue()).replace('twice', 'thrice'));
  await ui.button('Save').click();
  await expect(ui.dialog).toBeHidden();
  expect((await ada.call('skill', { name: 'review' })).text).toContain('Read it thrice.');

  await ui.button('review').click();
  await ui.button('Remove…').click();
  await ui.button('Remove skill').click();
  await expect(ui.row('review')).toBeHidden();
  expect(hub.read('removed-skills/review/SKILL.md')).toContain('thrice');
});

test('a skill does not show as on while the tool that loads it is hidden', async ({ start, ui }) => {
  await start({ agents: { ada: 'tools:\n  deny: [skill]\n' }, files: skill('review') });
  await ui.fold('skills').click();
  await expect(ui.eye('review')).not.toBeChecked();
  await ui.eye('review').click({ force: true });
  await expect(ui.alert).toContainText('skill is hidden');
  await ui.groupEye('skill tools').click();
  await ui.groupEye('skill tools').click();
  await expect(ui.eye('review')).toBeChecked();
});
