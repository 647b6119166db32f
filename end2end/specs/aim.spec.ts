// A click acts only on what the person saw.

import type { Locator } from '@playwright/test';
import { ADA, expect, test } from '../fixtures/test.ts';

const ASKS = { agents: { ada: 'ask: [mcp__wiki__write]\n' } };

async function middle(target: Locator): Promise<[number, number]> {
  const box = await target.boundingBox();
  if (!box) throw new Error('it is not on the page');
  return [box.x + box.width / 2, box.y + box.height / 2];
}

test('a double-click on Allow lets one call through, however slow it is', async ({ start, hub, ui, page, wiki }) => {
  await start(ASKS, '/inbox');
  const ada = await hub.agent('ada');
  const first = ada.call('wiki__write', { page: 'first' });
  const allow = await middle(ui.card('first').getByRole('button', { name: 'Allow' }));
  const second = ada.call('wiki__write', { page: 'second' });
  const below = await middle(ui.card('second'));

  await page.mouse.click(...allow);
  await first;
  await expect(page).toHaveTitle(/^\(1\)/);
  await expect(page.getByRole('note')).toContainText('Allowed');
  await expect(page.getByRole('note')).toBeFocused();
  await page.mouse.dblclick(...allow);
  expect(await middle(ui.card('second'))).toEqual(below);

  await ui.button('Clear settled').click();
  await expect(page.getByRole('note')).toBeHidden();
  await ui.button('Refuse').click();
  expect((await second).failed).toBe(true);
  expect(wiki.calls).toEqual([{ name: 'write', input: { page: 'first' } }]);
  await expect(page.getByRole('heading', { name: 'Inbox' })).toBeFocused();
});

test("a colleague's decision, or a new card, moves no card", async ({ start, hub, ui, page, wiki }) => {
  await start({ agents: { ...ASKS.agents, bob: 'kind: builder\n' } }, '/inbox');
  const [ada, bob] = [await hub.agent('ada'), await hub.agent('bob')];
  const first = ada.call('wiki__write', { page: 'first' });
  const allow = await middle(ui.card('first').getByRole('button', { name: 'Allow' }));
  const question = bob.call('ask_user', { question: 'Which?', options: [{ label: 'This' }, { label: 'That' }] });
  const answer = await middle(ui.button('Answer'));
  const second = ada.call('wiki__write', { page: 'second' });
  await expect(ui.card('second')).toBeVisible();

  const { approvals } = await (await hub.admin('/api/inbox')).json();
  await hub.admin(`/api/inbox/approvals/${approvals[0].id}`, { allow: false });
  await expect(page.getByRole('note')).toContainText('Settled');
  await page.mouse.click(...allow);
  expect(await middle(ui.button('Answer'))).toEqual(answer);

  await page.getByLabel('Your own words').fill('Neither.');
  await ui.button('Answer').click();
  await ui.button('Refuse').click();
  expect((await Promise.all([first, second, question])).map(({ failed }) => failed)).toEqual([true, true, false]);
  expect(wiki.calls).toEqual([]);
});

test('Revoke and Replace ask first, and name their token', async ({ start, hub, ui, page }) => {
  await start();
  const [laptop, phone] = [await hub.cli('agent', 'token', 'ada', '--label', 'laptop'), await hub.cli('agent', 'token', 'ada', '--label', 'phone')];
  await ui.button('Access').click();
  for (const verb of ['Replace', 'Revoke']) {
    await ui.token('laptop').getByRole('button', { name: verb }).dblclick();
    await expect(ui.dialog).toContainText(new RegExp(`${verb} this token.*laptop`));
    await ui.button('Cancel').click();
  }
  await hub.connect(laptop);

  await ui.token('laptop').getByRole('button', { name: 'Revoke' }).click();
  await ui.button('Revoke token').dblclick();
  await expect(ui.token('laptop')).toHaveCount(0);
  await expect(page.getByRole('dialog')).toHaveCount(1);
  await expect(ui.dialog.locator(':focus')).toHaveCount(1);
  await hub.connect(phone);
});

test('the second click of a double-click neither reaches another control nor takes the first back', async ({ start, hub, ui, page }) => {
  await start({ agents: { ada: 'tools:\n  deny: [mcp__wiki__delete]\n' } }, '/?q=wiki');
  const secondClick = async (target: Locator) => {
    await page.mouse.move(...(await middle(target)));
    await page.mouse.down({ clickCount: 2 });
    await page.mouse.up({ clickCount: 2 });
  };
  await ui.agent('ada').click();
  await secondClick(ui.eye('mcp__wiki__read'));
  await ui.groupEye('wiki').dblclick();
  await ui.saved();
  await expect(ui.groupEye('wiki')).toHaveAttribute('aria-checked', 'false');
  await ui.button('Undo').click();
  await expect.poll(() => hub.read(ADA)).toBe('tools:\n  deny: [mcp__wiki__delete]\n');

  await ui.tile('Servers').click();
  await ui.button('Disable').click();
  await secondClick(ui.button('Enable'));
  await ui.reload();
  await expect(ui.server('wiki')).toContainText('disabled');
});

test('an address that names no agent or server shows no other', async ({ start, hub, ui, page }) => {
  await start({}, '/?agent=nobody');
  await expect(page.getByText('There is no agent named nobody')).toBeVisible();
  await expect(page.locator('.eye')).toHaveCount(0);
  await ui.open(`${hub.url}/servers?server=nope`);
  await expect(page.getByText('There is no server named nope')).toBeVisible();
  await expect(ui.button('Remove')).toBeHidden();
});

test('an agent that is added does not take the place of the one shown', async ({ start, hub, ui }) => {
  await start();
  await hub.cli('agent', 'add', 'aaron');
  await expect(ui.agent('aaron')).toBeVisible();
  await expect(ui.groupEye('wiki', 'ada')).toBeVisible();
});
