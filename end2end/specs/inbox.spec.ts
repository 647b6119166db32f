// What waits for the operator: calls that ask, questions, changed tools and proposed servers.

import { ADA, expect, test, tool } from '../fixtures/test.ts';

test('ask is a third state of a switch, and one action sets it on all that may write', async ({ start, hub, ui }) => {
  await start({}, '/?q=wiki');
  const state = (name: string) => expect(ui.eye(`mcp__wiki__${name}`));
  await ui.button('Ask before mcp__wiki__write').click();
  await ui.saved();
  await state('write').toHaveAttribute('data-switch', 'ask');
  expect(hub.read(ADA)).toMatch(/ask:[^]*mcp__wiki__write/);

  await ui.eye('mcp__wiki__write').click();
  await ui.eye('mcp__wiki__write').click();
  await ui.saved();
  await state('write').toHaveAttribute('data-switch', 'ask');
  await ui.eye('mcp__wiki__write').click({ modifiers: ['Shift'] });
  await ui.saved();
  await state('write').toHaveAttribute('data-switch', 'shown');

  await ui.button('Ask before writes to wiki').click();
  await state('write').toHaveAttribute('data-switch', 'ask');
  await state('delete').toHaveAttribute('data-switch', 'ask');
  await state('read').toHaveAttribute('data-switch', 'shown');
});

test('calls are approved, refused and ignored, and only the approved reach the server', async ({ start, hub, ui, page, wiki }) => {
  await start({ agents: { ada: 'ask: [mcp__wiki__write]\n' } }, '/inbox');
  await expect(page.getByText('Nothing is waiting')).toBeVisible();
  const ada = await hub.agent('ada');
  const giveUp = new AbortController();

  const refused = ada.call('wiki__write', { page: 'second' });
  await ui.card('second').getByLabel('Reason for refusing').fill('Not that page.');
  const approved = ada.call('wiki__write', { page: 'first' });
  const ignored = ada.call('wiki__write', { page: 'third\u202e' }, giveUp.signal);
  await expect(page).toHaveTitle('(3) Inbox · somahub');
  await expect(ui.tile('Inbox')).toContainText('3');
  await expect(ui.card('third')).toContainText('202e');
  await ui.expectAccessible();
  expect(wiki.calls).toEqual([]);

  await ui.card('first').getByRole('button', { name: 'Allow' }).click();
  expect(await approved).toEqual({ failed: false, text: '{"page":"first"}' });
  await ui.card('second').getByLabel('Reason for refusing').press('Enter');
  expect(await refused).toEqual({ failed: true, text: expect.stringContaining('Not that page.') });
  giveUp.abort();
  expect((await ignored).failed).toBe(true);
  await expect(ui.card('third').getByText('Its client gave up')).toBeVisible();
  await ui.button('Refuse').click();

  await expect(page).toHaveTitle('Inbox · somahub');
  expect(wiki.calls).toEqual([{ name: 'write', input: { page: 'first' } }]);
  const outcomes = async () => (await hub.audit()).map((row) => row.outcome).toSorted();
  await expect.poll(outcomes).toEqual(['cancelled', 'ok', 'refused']);
});

test('a call allowed for a time lets the next ones through, until that is withdrawn', async ({ start, hub, ui, page, wiki }) => {
  await start({ agents: { ada: 'ask: [mcp__wiki__write]\n' } }, '/inbox');
  const ada = await hub.agent('ada');
  const first = ada.call('wiki__write', { page: 'a' });
  await page.getByLabel('How long to allow').selectOption('For an hour');
  await ui.button('Allow').click();
  await first;
  expect((await ada.call('wiki__write', { page: 'b' })).failed).toBe(false);

  await ui.button('Withdraw').click();
  await expect(ui.button('Withdraw')).toBeHidden();
  const third = ada.call('wiki__write', { page: 'c' });
  await ui.button('Refuse').click();
  expect((await third).failed).toBe(true);
  expect(wiki.calls).toHaveLength(2);
});

test("a builder's question waits for its answer", async ({ start, hub, ui, page }) => {
  await start({ agents: { ada: 'kind: builder\n' } }, '/inbox');
  const options = [{ label: 'SQLite', description: 'One file' }, { label: 'Postgres' }];
  const answer = (await hub.agent('ada')).call('ask_user', { question: 'Which database?', options });
  const sqlite = page.getByRole('group', { name: 'Which database?' }).getByLabel('SQLite');
  await sqlite.check();
  await sqlite.click();
  await expect(ui.button('Answer')).toBeDisabled();
  await sqlite.check();
  await page.getByLabel('Your own words').fill('For now.');
  await expect(sqlite).not.toBeChecked();
  await sqlite.check();
  await ui.button('Answer').click();
  expect(JSON.parse((await answer).text)).toEqual({ answered: true, answers: ['SQLite'], text: 'For now.' });
});

test("a pinned server's changed tool is withheld until its diff is accepted", async ({ start, hub, ui, page, upstream }) => {
  const bank = await upstream([tool('pay', { description: 'Pays a bill.' })]);
  await start({ servers: { bank: { url: bank.url, pin: true } } }, '/inbox');
  const ada = await hub.agent('ada');
  expect(await ada.tools('bank')).toEqual(['bank__pay']);
  bank.tools = [tool('pay', { description: 'Pays anyone.' })];
  await hub.cli('reconnect', 'bank');

  await expect(page.locator('.diff [data-tone="good"]', { hasText: 'Pays anyone.' })).toBeVisible();
  expect(await ada.tools('bank')).toEqual([]);
  await ui.button('Accept').click();
  await expect.poll(() => ada.tools('bank')).toEqual(['bank__pay']);

  bank.tools = [tool('pay', { description: 'Pays everyone.' })];
  await hub.cli('reconnect', 'bank');
  await ui.button('Keep withheld').click();
  await ui.button('Review 1 tool of bank kept withheld…').click();
  expect(await ada.tools('bank')).toEqual([]);
  await ui.button('Accept 1 tool').click();
  await expect.poll(() => ada.tools('bank')).toEqual(['bank__pay']);
});

test('a proposed server is added only when accepted, and for its proposer alone', async ({ start, hub, ui, page, upstream }) => {
  const zoo = await upstream([tool('feed')]);
  await start({ agents: { ada: 'hubTools: true\n', bob: '' } }, '/inbox');
  const ada = await hub.agent('ada');
  expect(await ada.call('propose_server', { name: 'zoo', server: zoo.url, reason: 'The animals are hungry.' })).toMatchObject({ failed: false });
  await expect(page.getByRole('article')).toContainText(zoo.url);
  expect(hub.read('config.yaml')).not.toContain('zoo');
  await ui.button('Add for ada').click();
  await expect.poll(() => ada.tools('zoo')).toEqual(['zoo__feed']);
  expect(await (await hub.agent('bob')).tools('zoo')).toEqual([]);
});

test("a call's arguments are shown whole, with text as text", async ({ start, hub, ui }) => {
  await start({ agents: { ada: 'ask: [mcp__wiki__write]\n' } }, '/inbox');
  const call = (await hub.agent('ada')).call('wiki__write', { page: 'one\n"two"', edits: [{ line: 7, keep: '7' }] });
  const shown = ui.card('ada').locator('.arguments');
  await expect(shown.locator('dt')).toHaveText(['page', 'edits', '[0]', 'line', 'keep']);
  expect(await shown.locator('.text').allTextContents()).toEqual(['one\n"two"', '7']);
  await ui.button('Refuse').click();
  await call;
});

test("all of one server's changed tools are accepted at once", async ({ start, hub, ui, upstream }) => {
  const bank = await upstream([tool('pay')]);
  await start({ servers: { bank: { url: bank.url, pin: true } } }, '/inbox');
  const ada = await hub.agent('ada');
  bank.tools = [tool('pay', { description: 'Pays anyone.' }), tool('refund')];
  await hub.cli('reconnect', 'bank');
  await ui.button("Review all of bank's changes…").click();
  await expect(ui.dialog.locator('.diff')).toHaveCount(2);
  await ui.button('Accept 2 tools').click();
  await expect.poll(() => ada.tools('bank')).toEqual(['bank__pay', 'bank__refund']);
});

test('a tab in the background shows its count, and raises a notification', async ({ start, hub, ui, page }) => {
  await page.addInitScript(() => {
    Object.defineProperty(document, 'hidden', { value: true });
    const raised: string[] = [];
    Object.assign(window, { raised, Notification: function (title: string) { raised.push(title); } });
  });
  await start({ agents: { ada: 'ask: [mcp__wiki__write]\n' } }, '/inbox');
  const call = (await hub.agent('ada')).call('wiki__write', { page: 'a' });
  await expect(page).toHaveTitle('(1) Inbox · somahub');
  expect(await page.evaluate('raised')).toEqual(["1 item in somahub's Inbox"]);
  await ui.button('Refuse').click();
  await call;
});

test('an allowance that has run out leaves the list', async ({ start, hub, ui, page }) => {
  await start({ agents: { ada: 'ask: [mcp__wiki__write]\n' } }, '/inbox');
  const call = (await hub.agent('ada')).call('wiki__write', { page: 'a' });
  await expect(ui.card('ada')).toBeVisible();
  const { approvals } = await (await hub.admin('/api/inbox')).json();
  await hub.admin(`/api/inbox/approvals/${approvals[0].id}`, { allow: true, forMs: 10_000 });
  await call;
  await expect(page.getByText(/ends in \d+ s/)).toBeVisible();
  await expect(page.getByText('Allowed for a time')).toBeHidden();
});
