// Edits are safe: files keep their bytes, no click is lost or misplaced, and a failure says why.

import { chmodSync, lstatSync, renameSync, rmSync, symlinkSync } from 'node:fs';
import { join } from 'node:path';
import { ADA, expect, test, tool } from '../fixtures/test.ts';

const STYLES = {
  comments: '# Mine.\ntools:\n  deny:\n    # Too risky.\n    - mcp__wiki__delete # really\nkind: chat\n',
  flow: 'tools: {deny: [mcp__wiki__delete]}\n',
  flush: 'tools:\n  deny:\n  - mcp__wiki__delete\n',
  four: 'tools:\n    deny:\n        - mcp__wiki__delete\n',
  quotes: `"tools":\n  deny:\n    - 'mcp__wiki__delete'\n`,
  crlf: 'tools:\r\n  deny:\r\n    - mcp__wiki__delete\r\n',
  bom: '\uFEFFtools:\n  deny:\n    - mcp__wiki__delete\n',
  unended: 'tools:\n  deny:\n    - mcp__wiki__delete',
};

test('hiding a tool and showing it again gives back the same bytes, however the file is written', async ({ start, hub, ui }) => {
  await start({ agents: { ...STYLES, empty: 'tools:\n' } }, '/?view=grid&q=mcp__wiki__write');
  for (const [agent, text] of Object.entries(STYLES)) {
    const file = `agents/${agent}/agent.yaml`;
    await ui.eye('mcp__wiki__write', agent).click();
    await ui.saved();
    expect(hub.read(file), agent).toContain('mcp__wiki__write');
    await ui.eye('mcp__wiki__write', agent).click();
    await ui.saved();
    expect(hub.read(file), agent).toBe(text);
  }
  await ui.eye('mcp__wiki__write', 'empty').click();
  await ui.saved();
  expect(await (await hub.agent('empty')).tools('wiki')).toEqual(['wiki__delete', 'wiki__read']);
});

test('a linked file stays a link, and a read-only one puts the eye back and says why', async ({ start, hub, ui }) => {
  await start({ agents: { ada: '# Shared.\n', bob: '# Locked.\n' } }, '/?view=grid&q=mcp__wiki__write');
  ui.expectFailedRequests();
  renameSync(join(hub.home, ADA), join(hub.home, 'common.yaml'));
  symlinkSync('../../common.yaml', join(hub.home, ADA));
  chmodSync(join(hub.home, 'agents/bob/agent.yaml'), 0o444);

  await ui.eye('mcp__wiki__write').click();
  await ui.saved();
  expect(lstatSync(join(hub.home, ADA)).isSymbolicLink()).toBe(true);
  expect(hub.read('common.yaml')).toContain('mcp__wiki__write');

  await ui.eye('mcp__wiki__write', 'bob').click();
  await expect(ui.alert).toContainText(/bob.*read-only/);
  await expect(ui.eye('mcp__wiki__write', 'bob')).toBeChecked();
  expect(hub.read('agents/bob/agent.yaml')).toBe('# Locked.\n');
});

test('twenty clicks at once lose none', async ({ start, hub, ui, page, upstream }) => {
  const many = await upstream(Array.from({ length: 21 }, (_, index) => tool(`t${index + 10}`)));
  await start({ servers: { many: { url: many.url } } });
  await ui.fold('many').click();
  const eyes = ui.group('many').getByRole('switch');
  await expect(eyes).toHaveCount(21);
  await eyes.evaluateAll((all: HTMLElement[]) => all.slice(0, 20).forEach((eye) => eye.click()));
  await expect(ui.fold('many')).toContainText('20 hidden');
  await ui.saved();
  expect(await (await hub.agent('ada')).tools('many')).toEqual(['many__t30']);
  await expect(page.locator('[role="switch"][data-switch="hidden"]')).toHaveCount(20);
});

test('a click shows before its reply, and a late reply never lands on another agent', async ({ start, ui }) => {
  await start({}, '/?q=mcp__wiki__write');
  const release = await ui.hold('**/toggle');
  await ui.eye('mcp__wiki__write').click();
  await expect(ui.eye('mcp__wiki__write')).not.toBeChecked();

  await ui.agent('bob').click();
  release();
  await ui.saved();
  await expect(ui.eye('mcp__wiki__write', 'bob')).toBeChecked();
  await ui.agent('ada').click();
  await expect(ui.eye('mcp__wiki__write')).not.toBeChecked();
});

test('the last change can be undone', async ({ start, hub, ui }) => {
  await start({ agents: { ada: STYLES.comments } });
  await expect(ui.button('Undo')).toBeDisabled();
  await ui.groupEye('wiki').click();
  await ui.button('Undo').click();
  await expect(ui.groupEye('wiki')).toHaveAttribute('aria-checked', 'mixed');
  expect(hub.read(ADA)).toBe(STYLES.comments);
  await expect(ui.button('Undo')).toBeDisabled();
});

test('Undo goes back step by step', async ({ start, hub, ui }) => {
  await start({ agents: { ada: STYLES.comments } }, '/?q=wiki');
  await ui.eye('mcp__wiki__read').click();
  await ui.eye('mcp__wiki__write').click();
  await ui.button('Undo').click();
  await expect(ui.eye('mcp__wiki__write')).toBeChecked();
  await expect(ui.eye('mcp__wiki__read')).not.toBeChecked();
  await ui.button('Undo').click();
  await expect.poll(() => hub.read(ADA)).toBe(STYLES.comments);
});

test('agents that share one file are read-only, and say with whom', async ({ start, hub, ui, page }) => {
  await start();
  rmSync(join(hub.home, 'agents/bob/agent.yaml'));
  symlinkSync('../ada/agent.yaml', join(hub.home, 'agents/bob/agent.yaml'));
  await ui.reload();
  await expect(page.locator('.notices')).toContainText('its file is also that of bob');
  await expect(ui.groupEye('wiki')).toBeDisabled();
});

test("Undo takes back its own cell, and leaves another tab's", async ({ start, hub, ui }) => {
  await start({}, '/?q=wiki');
  await ui.eye('mcp__wiki__read').click();
  await ui.saved();
  await hub.admin('/agents/ada/tools/toggle', { names: ['mcp__wiki__write'], visible: false });
  await ui.button('Undo').click();
  await expect(ui.eye('mcp__wiki__read')).toBeChecked();
  expect(await (await hub.agent('ada')).tools('wiki')).toEqual(['wiki__delete', 'wiki__read']);
});

test('turning Ask off says so', async ({ start, ui, page }) => {
  await start({ agents: { ada: 'ask: [mcp__wiki__write]\n' } }, '/?q=wiki');
  await ui.button('Ask before mcp__wiki__write').click();
  await expect(page.locator('.said')).toContainText('without asking');
});
