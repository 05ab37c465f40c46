// Serves the real Perfetto UI on loopback and prints its address. Then opens the link that arrives on stdin, and
// prints the names of the tracks that can be seen.
'use strict';
const readline = require('node:readline');
const {launch, serve} = require('../../tools/browser.js');

async function main() {
  const origin = await serve();
  console.log(origin);
  const {value: link} = await readline.createInterface({input: process.stdin})[Symbol.asyncIterator]().next();
  const browser = await launch();
  const page = await (await browser.newContext({serviceWorkers: 'block'})).newPage();
  await page.goto(link);
  const visible = () => {
    const tracks = window.app?.trace && !window.app.isLoadingTrace ? window.app.trace.workspace.flatTracksOrdered : [];
    const shown = (track) => !track.parent?.parent || (track.parent.expanded && shown(track.parent));
    const names = tracks.filter(shown).map((track) => track.name);
    return names.some((name) => name.endsWith('instructions')) && names;
  };
  const names = await page.waitForFunction(visible, null, {timeout: 120000, polling: 200});
  console.log(JSON.stringify(await names.jsonValue()));
  await browser.close();
}

main().then(() => process.exit(0));
