// Serves the real Perfetto UI on loopback and prints its address. Then reads a line: a link, or the path of a trace,
// which is opened so that the link inside it can be followed. Prints how many rows the view named in argv has there.
'use strict';
const readline = require('node:readline');
const {launch, serve} = require('../../tools/browser.js');

const PATIENCE_MS = 300000;

/** Runs in the page. Gives nothing until the trace is loaded and the query works. */
async function firstValue(sql) {
  if (!window.app?.trace || window.app.isLoadingTrace) return null;
  const result = await window.app.trace.engine.tryQuery(sql);
  return result.ok ? String(result.value.iter({}).get('value')) : null;
}

async function answer(page, sql) {
  for (const deadline = Date.now() + PATIENCE_MS; Date.now() < deadline; await page.waitForTimeout(500)) {
    const value = await page.evaluate(firstValue, sql);
    if (value !== null) return value;
  }
  throw new Error(`no answer to: ${sql}`);
}

async function linkInside(page, origin, trace) {
  await page.goto(`${origin}/#!/viewer`);
  await page.locator('input.trace_file').setInputFiles(trace);
  const link = await answer(page, `select string_value as value from args where key = 'debug.link'`);
  await page.waitForURL(/local_cache_key/);
  await page.close();
  return link.replace('https://ui.perfetto.dev', origin);
}

async function main() {
  const origin = await serve();
  console.log(origin);
  const {value: line} = await readline.createInterface({input: process.stdin})[Symbol.asyncIterator]().next();
  const browser = await launch();
  const context = await browser.newContext({serviceWorkers: 'block'});
  context.setDefaultTimeout(PATIENCE_MS);
  const link = line.startsWith(origin) ? line : await linkInside(await context.newPage(), origin, line);
  const page = await context.newPage();
  await page.goto(link);
  console.log(await answer(page, `select count(*) as value from ${process.argv[2]}`));
  await browser.close();
}

main().then(() => process.exit(0));
