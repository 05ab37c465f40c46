// Drives HTML pages in one browser, `chromium` or `firefox`, with its scrollbars visible. Each line on stdin is a JSON
// list of a step's name and its arguments, and gets a line of JSON in answer.
'use strict';
const readline = require('node:readline');
const {launch, launchFirefox} = require('../../tools/browser.js');

async function main(engine) {
  const browser = await (engine === 'firefox' ? launchFirefox() : launch({ignoreDefaultArgs: ['--hide-scrollbars']}));
  const page = await browser.newPage();
  let [opened, faults] = [null, []];
  page.setDefaultTimeout(60000);
  page.on('console', (message) => faults.push(`console: ${message.text()}`));
  page.on('pageerror', (error) => faults.push(`error: ${error.stack}`));
  page.on('request', (request) => {
    if (![opened, 'data:,'].includes(request.url().split('#')[0])) faults.push(`request: ${request.url()}`);
  });
  const first = (selector) => page.locator(selector).first();
  const drawn = () =>
    page.evaluate(() => new Promise((done) => requestAnimationFrame(() => requestAnimationFrame(done))));
  const steps = {
    async open(url, width, height) {
      opened = url.split('#')[0];
      await page.setViewportSize({width, height});
      await page.goto(url);
      await drawn();
    },
    /** The page asks for this itself. A reload from outside can overtake the page's last change of its address. */
    async reload() {
      await Promise.all([page.waitForEvent('load'), page.evaluate(() => void setTimeout(() => location.reload()))]);
      await drawn();
    },
    /** Goes back or forward in the history. */
    go: (step) =>
      page.evaluate(
        (by) =>
          new Promise((done) => {
            addEventListener('popstate', () => done(), {once: true});
            history.go(by);
          }),
        step,
      ),
    prefer: (colorScheme) => page.emulateMedia({colorScheme}),
    click: (selector, options) => first(selector).click(options),
    /** Turns the wheel over an element, and waits until that has scrolled. */
    async wheel(selector, pixels) {
      const {x, y, width, height} = await first(selector).boundingBox();
      await page.mouse.move(x + width / 2, y + height / 2);
      const before = await first(selector).evaluate((element) => element.scrollTop);
      await page.mouse.wheel(0, pixels);
      await page.waitForFunction(([css, top]) => document.querySelector(css).scrollTop !== top, [selector, before]);
      await drawn();
    },
    choose: (selector, index) => first(selector).selectOption({index}),
    focus: (selector) => first(selector).focus(),
    async press(...keys) {
      for (const key of keys) await page.keyboard.press(key);
    },
    type: (text) => page.keyboard.type(text),
    texts: (selector) => page.locator(selector).allTextContents(),
    evaluate: (expression) => page.evaluate(expression),
    picture: (path, fullPage) =>
      drawn()
        .then(() => page.screenshot({path, fullPage, caret: 'initial'}))
        .then(() => null),
  };
  for await (const line of readline.createInterface({input: process.stdin})) {
    const [name, ...values] = JSON.parse(line);
    const value = await steps[name](...values).catch((error) => void faults.push(`${name}: ${error.message}`));
    console.log(JSON.stringify({value: value ?? null, faults}));
    faults = [];
  }
  await browser.close();
}

main(process.argv[2]);
