// The window's benchmark. It reports, and asserts only that what it timed really happened.
// Run it on a release build: SOMAHUB_BIN=../target/release/somahub npm run bench

import type { Locator } from '@playwright/test';
import { expect, test, tool } from '../fixtures/test.ts';

const [SERVERS, TOOLS_EACH, AGENTS, ROUNDS] = [20, 100, 20, 11];

const numbered = (count: number) => Array.from({ length: count }, (_, index) => String(index).padStart(2, '0'));

/** From a click to the end of the first frame that shows `attribute` changed. */
function clickToPaint(target: Locator, attribute: string): Promise<number> {
  return target.evaluate(async (element: HTMLElement, name) => {
    const [before, start] = [element.getAttribute(name), performance.now()];
    element.click();
    do await new Promise(requestAnimationFrame);
    while (element.getAttribute(name) === before);
    await new Promise((painted) => setTimeout(painted));
    return performance.now() - start;
  }, attribute);
}

test('size as sent, and click to paint with 2,000 tools and 20 agents', async ({ start, hub, ui, page, upstream }) => {
  test.setTimeout(600_000);
  const description = 'Looks up a record by its key, and returns the fields that were asked for, with their history.';
  const { url } = await upstream(numbered(TOOLS_EACH).map((index) => tool(`tool_${index}`, { description })));
  await start({
    servers: Object.fromEntries(numbered(SERVERS).map((index) => [`s${index}`, { url }])),
    agents: Object.fromEntries(numbered(AGENTS).map((index) => [`a${index}`, ''])),
  });
  const sent = await page.evaluate(() =>
    (performance.getEntriesByType('resource') as PerformanceResourceTiming[]).filter(({ name }) => /\.(wasm|js|css)$/.test(name)).map((asset) => asset.encodedBodySize),
  );
  expect(sent).toHaveLength(3);
  console.log(`WASM, script and CSS as sent: ${Math.round(sent.reduce((sum, size) => sum + size) / 1000)} KB (budget 500)`);

  const report: Record<string, { median: number; slowest: number }> = {};
  const measure = async (what: string, target: (round: number) => Locator, attribute: string) => {
    const times: number[] = [];
    for (let round = 0; round < ROUNDS; round++) {
      times.push(Math.round(await clickToPaint(target(round), attribute)));
      await ui.saved();
      await expect(page.locator('.undrawn')).toHaveCount(0);
    }
    times.sort((a, b) => a - b);
    report[what] = { median: times[(ROUNDS - 1) / 2] ?? NaN, slowest: times.at(-1) ?? NaN };
  };
  // By attribute, since finding by role is slow among tens of thousands of switches.
  const labelled = (label: string) => page.locator(`[aria-label="${label}"]`);

  for (const [view, path] of [['one agent', '/'], ['grid', '/?view=grid']] as const) {
    await page.evaluate(() => localStorage.clear());
    await ui.open(hub.url + path);
    await measure(`${view}: fold a group`, () => ui.fold('s00'), 'aria-expanded');
    await measure(`${view}: eye`, () => labelled('mcp__s00__tool_01 for a00'), 'aria-checked');
    await measure(`${view}: group eye`, () => labelled('All of s00 for a00'), 'aria-checked');

    await ui.open(`${hub.url}${path}${path === '/' ? '?' : '&'}q=tool_`);
    await expect(page.locator('[data-row]')).toHaveCount(SERVERS * TOOLS_EACH, { timeout: 120_000 });
    await measure(`${view}, all open: eye`, () => labelled('mcp__s00__tool_01 for a00'), 'aria-checked');
    if (view === 'one agent') await measure('one agent, all open: next agent', (round) => ui.agent(`a0${(round + 1) % 2}`), 'aria-pressed');
  }
  console.log('Click to paint, in ms (budget 50):');
  console.table(report);
});
