// Drives HTML pages in one Chromium. Each line on stdin is a JSON list of a step's name and its arguments, and gets a
// line of JSON in answer.
'use strict';
const readline = require('node:readline');
const {pathToFileURL} = require('node:url');
const {launch} = require('../../tools/browser.js');

async function main() {
  const browser = await launch();
  let page;
  let faults = [];
  const steps = {
    async open(file, options) {
      await page?.context().close();
      page = await (await browser.newContext({viewport: {width: 1500, height: 1000}, ...options})).newPage();
      page.setDefaultTimeout(60000);
      const url = pathToFileURL(file).href;
      page.on('console', (message) => faults.push(`console: ${message.text()}`));
      page.on('pageerror', (error) => faults.push(`error: ${error.stack}`));
      page.on('request', (request) => request.url() !== url && faults.push(`request: ${request.url()}`));
      await page.goto(url);
    },
    click: (selector) => page.locator(selector).first().click(),
    choose: (selector, index) => page.locator(selector).first().selectOption({index}),
    focus: (selector) => page.locator(selector).first().focus(),
    press: (key) => page.keyboard.press(key),
    type: (text) => page.keyboard.type(text),
    texts: (selector) => page.locator(selector).allTextContents(),
    evaluate: (expression) => page.evaluate(expression),
    picture: (path, fullPage) => page.screenshot({path, fullPage}).then(() => null),
  };
  for await (const line of readline.createInterface({input: process.stdin})) {
    const [name, ...values] = JSON.parse(line);
    const value = await steps[name](...values).catch((error) => void faults.push(`${name}: ${error.message}`));
    console.log(JSON.stringify({value: value ?? null, faults}));
    faults = [];
  }
  await browser.close();
}

main();
