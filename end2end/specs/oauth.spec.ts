// Logging in to a protected server through a real authorization server.

import { once } from 'node:events';
import { AuthorizationServer } from '../fixtures/authorization.ts';
import { test as base, expect } from '../fixtures/test.ts';

const TOKEN_SECONDS = 6;

const test = base.extend<{ authority: AuthorizationServer }>({
  authority: async ({ wiki }, use) => {
    const authority = new AuthorizationServer();
    await authority.protect(wiki, TOKEN_SECONDS);
    await use(authority);
    authority.stop();
  },
});

test('a login outlives an expiry and a restart, is revoked, and is made again', async ({ authority, start, hub, ui, page }) => {
  const logIn = async () => {
    await ui.button('Log in').first().click();
    await page.getByRole('button', { name: 'Allow access' }).click();
    await page.waitForURL(`${hub.url}/servers?server=wiki&login=done`);
    await ui.hydrated();
    await expect(page.getByText('The login worked')).toBeVisible();
    await expect(page.getByText('logged in')).toBeVisible();
  };
  const read = async () => (await hub.agent('ada')).call('wiki__read', { page: 'Home' });
  const works = { failed: false, text: '{"page":"Home"}' };

  await start({}, '/servers');
  await logIn();
  expect(await read()).toEqual(works);

  await expect.poll(() => authority.allExpired()).toBe(true);
  expect(await read()).toEqual(works);
  expect(authority.refreshes).toBeGreaterThan(0);
  expect(authority.refusals).toBe(0);

  await page.goto('about:blank');
  await hub.stop();
  await expect.poll(() => authority.allExpired()).toBe(true);
  await hub.start();
  expect(await read()).toEqual(works);

  await authority.revoke();
  expect(await read()).toMatchObject({ failed: true, text: expect.stringContaining('401') });
  await ui.open(`${hub.url}/servers`);
  await logIn();
  expect(await read()).toEqual(works);

  const shown = [hub.log, await page.content(), await hub.cli('audit', 'export'), await hub.cli('status', '--json')].join();
  expect(authority.tokens.filter((token) => shown.includes(token))).toEqual([]);

  await ui.button('Log out').click();
  await expect(page.getByText('logged in')).toBeHidden();
  expect((await read()).failed).toBe(true);
});

test('the command line logs in through a browser, and again with a pasted address', async ({ authority: _authority, start, hub, browser }) => {
  await start();
  for (const canReachHub of [true, false]) {
    const login = hub.spawn('login', 'wiki');
    const ended = once(login, 'exit');
    let said = '';
    login.stderr.on('data', (chunk) => (said += chunk));
    await expect.poll(() => said).toContain('Paste');

    // Not the window's browser, so it has no cookie of the hub's.
    const page = await browser.newPage();
    await page.goto(/http\S+/.exec(said)?.[0] ?? '');
    if (!canReachHub) {
      await page.route('**', async (route) => {
        const reply = await route.fetch({ maxRedirects: 0 });
        let next = reply.headers().location ?? '';
        while (!next.startsWith(hub.url)) next = (await page.request.get(new URL(next, page.url()).href, { maxRedirects: 0 })).headers().location ?? '';
        login.stdin.write(`${next}\n`);
        await route.abort();
      });
    }
    await page.getByRole('button', { name: 'Allow access' }).click();
    expect((await ended)[0], said).toBe(0);
    await page.close();
    await expect.poll(async () => (await (await hub.agent('ada')).call('wiki__read', { page: 'Home' })).failed).toBe(false);
  }
});

test('a server that lists its tools to anyone can still be logged in to', async ({ start, ui }) => {
  await start({}, '/servers');
  await expect(ui.server('wiki')).toContainText('connected');
  await expect(ui.fact('Login').getByRole('button', { name: 'Log in' })).toBeVisible();
});
