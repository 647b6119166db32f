// Signing in, agents and their tokens, operators' tokens, and the window behind a proxy.

import { createServer, request as forward } from 'node:http';
import { expect, test } from '../fixtures/test.ts';
import { listen } from '../fixtures/upstream.ts';
import type { Window } from '../fixtures/window.ts';

async function signIn(ui: Window, token: string): Promise<void> {
  await ui.page.getByLabel('Admin token').fill(token);
  await ui.button('Log in').click();
}

test('a page needs a login: the admin token, or a link that works once', async ({ hub, ui, page, context }) => {
  ui.expectFailedRequests();
  await hub.start();
  await page.goto(`${hub.url}/activity?kind=changes`);
  await signIn(ui, 'a wrong guess');
  await expect(ui.alert).toBeVisible();
  await ui.expectAccessible();
  await signIn(ui, hub.read('admin.token').trim());
  await ui.hydrated();
  await expect(page).toHaveURL(`${hub.url}/activity?kind=changes`);

  await ui.button('Settings').click();
  await ui.button('Log out').click();
  await expect(page.getByLabel('Admin token')).toBeVisible();

  const link = await hub.cli('open', '--print');
  await ui.open(link);
  await context.clearCookies();
  await page.goto(link);
  await expect(ui.alert).toBeVisible();
});

test('an agent is added, given a token, has it revoked, and is removed', async ({ start, hub, ui, page }) => {
  await start();
  ui.expectFailedRequests();
  await ui.button('Add an agent').click();
  await page.keyboard.type('ada\n');
  await expect(ui.alert).toContainText('ada');
  await ui.dialog.getByLabel('Name').fill('cy');
  await ui.dialog.getByLabel('Kind').selectOption('builder');
  await ui.button('Add agent').click();
  await expect(ui.group('builder tools')).toBeVisible();

  await ui.button('Access').click();
  await ui.dialog.getByLabel('Label').fill('laptop');
  await ui.button('Issue token').click();
  const token = await page.locator('[data-secret]').innerText();
  expect(await (await hub.connect(token)).tools()).toContain('todo_write');
  await ui.expectAccessible();
  await ui.token('laptop').getByRole('button', { name: 'Revoke' }).click();
  await ui.button('Revoke token').click();
  await expect(ui.dialog).toContainText('None yet');
  await expect(hub.connect(token)).rejects.toMatchObject({ code: 401 });

  await ui.button('Close').click();
  await ui.button('Remove agent…').click();
  await ui.button('Remove agent').click();
  await expect(ui.agent('cy')).toBeHidden();
});

test('a read-only admin token sees all and changes nothing, until it is revoked', async ({ start, hub, ui, page }) => {
  await start();
  ui.expectFailedRequests();
  await ui.button('Settings').click();
  await ui.dialog.getByLabel('Name, for the audit').fill('auditor');
  await ui.dialog.getByLabel('Access').selectOption('read-only');
  await ui.button('Issue token').click();
  const token = await page.locator('[data-secret]').innerText();
  await ui.expectAccessible();
  await ui.button('Log out').click();
  await signIn(ui, token);
  await ui.hydrated();
  await expect(ui.groupEye('wiki')).toBeDisabled();
  await expect(ui.button('Add a server')).toBeHidden();

  const tokens: { id: string }[] = await (await hub.admin('/api/tokens')).json();
  await hub.admin(`/api/tokens/${tokens[0]?.id}/replace`, {});
  await expect(page.getByLabel('Admin token')).toBeVisible();
});

test('the window works under a path, behind a proxy', async ({ hub, ui, page, wiki }) => {
  ui.expectFailedRequests();
  const proxy = createServer((request, response) => {
    if (!request.url?.startsWith('/hub/')) return void response.writeHead(404).end();
    const options = { method: request.method, headers: { ...request.headers, 'x-forwarded-for': '127.0.0.1' } };
    const onward = forward(direct + request.url.slice('/hub'.length), options, (reply) => reply.pipe(response.writeHead(reply.statusCode ?? 502, reply.headers)));
    request.pipe(onward.on('error', () => response.destroy()));
  }).unref();
  const base = `${await listen(proxy)}/hub/`;
  hub.write('config.yaml', `server:\n  publicUrl: ${base}\nmcp:\n  servers:\n    wiki:\n      url: ${wiki.url}\n`);
  await hub.start();
  const direct = hub.url;

  await page.goto(base);
  await signIn(ui, hub.read('admin.token').trim());
  await ui.hydrated();
  await ui.groupEye('wiki', 'default').click();
  await ui.saved();
  expect(hub.read('agents/default/agent.yaml')).toContain('mcp__wiki__read');
  await ui.tile('Servers').click();
  await expect(page).toHaveURL(`${base}servers`);
  await ui.reload();
  await expect(page.getByRole('heading', { name: 'wiki' })).toBeVisible();
});

test('pages carry a strict policy, and assets may be kept for ever', async ({ start, hub, page }) => {
  await start();
  const headers = (await page.request.get(hub.url)).headers();
  expect(headers['content-security-policy']).toMatch(/default-src 'none'.*frame-ancestors 'none'/);
  expect(headers['content-security-policy']).not.toContain('unsafe-inline');
  expect(headers['cache-control']).toBe('no-store');
  const wasm = await page.locator('link[type="application/wasm"]').getAttribute('href');
  expect(wasm).toMatch(/^\/assets\/[0-9a-f]{16}\//);
  expect((await fetch(hub.url + wasm)).headers.get('cache-control')).toContain('immutable');
});

test('the token that one is logged in with can be replaced, and the new one copied', async ({ start, ui, page }) => {
  await start();
  ui.expectFailedRequests();
  await ui.button('Settings').click();
  await ui.dialog.getByLabel('Name, for the audit').fill('eve');
  await ui.button('Issue token').click();
  const old = await page.locator('[data-secret]').innerText();
  await ui.button('Log out').click();
  await signIn(ui, old);
  await ui.hydrated();

  await ui.button('Settings').click();
  await ui.button('Replace').click();
  await ui.button('Replace token').click();
  await expect(ui.dialog).toContainText('You are logged out');
  const renewed = await page.locator('[data-secret]').innerText();
  await page.keyboard.press('Tab');
  await expect(ui.button('Copy')).toBeFocused();
  await ui.button('Close').click();
  await signIn(ui, renewed);
  await ui.hydrated();
});

test('tokens of one name are told apart, say when they have expired, and fit a phone', async ({ start, hub, ui, page }) => {
  await page.setViewportSize({ width: 360, height: 640 });
  await start();
  const issue = async (rest: object): Promise<string> =>
    (await (await hub.admin('/api/tokens', { role: 'agent', holder: 'ada', label: 'w'.repeat(100), ...rest })).json()).token.id;
  const [lasting, brief] = [await issue({}), await issue({ expiresInMs: 1000 })];
  await ui.button('Access').click();
  await expect(ui.token(lasting)).toContainText('never expires');
  await expect(ui.token(brief)).toContainText('· expired');
  await expect(ui.token(lasting).getByRole('button', { name: 'Revoke' })).toBeInViewport({ ratio: 1 });
});

test('the login page sets commands as code', async ({ hub, ui, page }) => {
  ui.expectFailedRequests();
  await hub.start();
  await page.goto(`${hub.url}/login?code=spent`);
  await expect(ui.alert.locator('code')).toHaveText('somahub open');
  await expect(page.locator('body')).not.toContainText('`');
});

test('a login leads to no other site', async ({ hub, page }) => {
  await hub.start();
  for (const next of ['/example.test', '\\example.test', 'inbox?\r\nx: y']) {
    const form = { token: hub.read('admin.token').trim(), next };
    const reply = await page.request.post(`${hub.url}/login`, { form, headers: { origin: hub.url }, maxRedirects: 0 });
    expect(reply.headers().location, next).toBe('/');
  }
});

test("replacing the bridge's token gives the bridge the new one", async ({ start, hub, ui, page }) => {
  await start();
  const file = 'agents/ada/connect.token';
  const old = await hub.cli('agent', 'token', 'ada', '--label', 'somahub connect');
  hub.write(file, `${old}\n`);
  await ui.button('Access').click();
  await ui.button('Replace').click();
  await ui.button('Replace token').click();
  await expect(page.getByText('there is nothing to copy')).toBeVisible();
  expect(hub.read(file)).not.toContain(old);
  expect(await (await hub.connect(hub.read(file))).tools('time')).toEqual(['time_now']);
});
