// The page follows the hub: cheaply while nothing happens, and through an outage.

import { rmSync } from 'node:fs';
import { join } from 'node:path';
import { ADA, expect, test } from '../fixtures/test.ts';
import { Window } from '../fixtures/window.ts';

test('a change in another tab, or to a file by hand, appears without a reload', async ({ start, hub, ui, context }) => {
  await start({}, '/?q=wiki');
  const other = new Window(await context.newPage());
  await other.open(`${hub.url}/?q=wiki`);
  await other.eye('mcp__wiki__read').click();
  await expect(ui.eye('mcp__wiki__read')).not.toBeChecked();
  await other.page.close();

  hub.write(ADA, 'tools:\n  deny: [mcp__wiki__write]\n');
  hub.write('agents/cy/agent.yaml', '');
  await expect(ui.eye('mcp__wiki__write')).not.toBeChecked();
  await expect(ui.eye('mcp__wiki__read')).toBeChecked();
  await expect(ui.agent('cy')).toBeVisible();

  hub.write('config.yaml', 'mcp:\n  servers: [\n');
  await expect(ui.page.locator('.banners')).toContainText(/config\.yaml:\d/);
});

test('when the hub is unreachable the page says so, and it recovers by itself', async ({ start, hub, ui, page }) => {
  await start({}, '/?q=wiki');
  ui.expectFailedRequests();
  await hub.stop();
  await expect(page.getByText('The hub is unreachable')).toBeVisible();
  await ui.eye('mcp__wiki__read').click();
  await expect(ui.alert).toContainText('cannot reach the hub');
  await expect(ui.alert).not.toContainText('TypeError');
  await expect(ui.eye('mcp__wiki__read')).toBeChecked();

  hub.write(ADA, 'tools:\n  deny: [mcp__wiki__write]\n');
  await hub.start();
  await expect(page.getByText('The hub is unreachable')).toBeHidden();
  await expect(ui.alert).toBeHidden();
  await expect(ui.eye('mcp__wiki__write')).not.toBeChecked();
});

test('an idle poll is small and redraws nothing, and a hidden tab polls seldom', async ({ start, ui, page }) => {
  await page.clock.install();
  await start({}, '/?q=wiki');
  await expect(ui.row('mcp__wiki__read').locator('.cost')).toHaveText(/\d/);
  const requests: string[] = [];
  page.on('request', (request) => requests.push(new URL(request.url()).pathname));
  const poll = async () => (await Promise.all([page.waitForResponse('**/api/pulse'), page.clock.runFor(2000)]))[0].body();
  await poll();
  await poll();

  requests.length = 0;
  const changes = await page.evaluateHandle(() => {
    const seen: string[] = [];
    const everything = { subtree: true, childList: true, attributes: true, characterData: true };
    new MutationObserver((records) => seen.push(...records.map((record) => record.type))).observe(document, everything);
    return seen;
  });
  for (let round = 0; round < 3; round++) expect((await poll()).length).toBeLessThan(300);
  expect([...new Set(requests)]).toEqual(['/api/pulse']);
  expect(await changes.jsonValue()).toEqual([]);

  const hide = (hidden: boolean) =>
    page.evaluate((value) => {
      Object.defineProperty(document, 'hidden', { value, configurable: true });
      document.dispatchEvent(new Event('visibilitychange', { bubbles: true }));
    }, hidden);
  await hide(true);
  requests.length = 0;
  await Promise.all([page.waitForResponse('**/api/pulse'), page.clock.runFor(10_000)]);
  expect(requests.length).toBeLessThan(3);
  await Promise.all([page.waitForResponse('**/api/pulse'), hide(false)]);
});

test('what is wrong with the audit shows on every page, until it is mended', async ({ start, hub, ui, page }) => {
  const copy = 'somahub.journal/0.damaged';
  await start({ files: { [copy]: '' } });
  for (const name of ['Inbox', 'Abilities']) {
    await ui.tile(name).click();
    await expect(page.locator('.banners')).toContainText('audit journal was damaged');
  }
  rmSync(join(hub.home, copy));
  await expect(page.locator('.banners')).toHaveText('');
});
