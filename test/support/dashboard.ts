import { existsSync } from 'node:fs';
import { delimiter, join } from 'node:path';
import { chromium } from 'playwright-core';
import { afterAll, beforeAll, expect, onTestFinished } from 'vitest';

/** Takes a `regatta dashboard` that was just spawned, and ends it with the test. */
export async function untilServing(run) {
  const stop = () => {
    run.child.kill();
    return run.ended;
  };
  onTestFinished(async () => void (await stop()));
  await expect.poll(() => run.output.stderr).toContain('Serving');
  return { stop, child: run.child, link: run.output.stdout.trim() };
}

/** Gives a function that opens a link. A script error or a breach of the page's policy fails the test. */
export function useChromium() {
  let browser;
  beforeAll(async () => {
    const executablePath = process.env.PATH.split(delimiter)
      .map((folder) => join(folder, 'chromium'))
      .find(existsSync);
    browser = await chromium.launch({ executablePath, args: ['--disable-gpu', '--disable-quic'] });
  });
  afterAll(() => browser?.close());

  return async (link: string, { width = 1440, height = 900 } = {}) => {
    const page = await browser.newPage({ viewport: { width, height } });
    const faults = [];
    page.on('pageerror', (error) => faults.push(error.message));
    page.on('console', (message) => /Content Security Policy/.test(message.text()) && faults.push(message.text()));
    onTestFinished(async () => {
      await page.close();
      expect(faults).toEqual([]);
    });
    await page.goto(link, { waitUntil: 'commit' });
    return page;
  };
}

export const shows = (locator, text) => expect.poll(() => locator.innerText()).toMatch(text);
export const button = (page, name) => page.getByRole('button', { name, exact: true });
