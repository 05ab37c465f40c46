// The real Perfetto UI (v52.0), and headless browsers that can reach nothing but loopback.
'use strict';
const fs = require('node:fs');
const http = require('node:http');
const path = require('node:path');
const {ensure} = require('./packages.js');

const TYPES = {'.html': 'text/html', '.js': 'text/javascript', '.css': 'text/css',
  '.wasm': 'application/wasm', '.svg': 'image/svg+xml'};

const FLAGS = ['--disable-gpu', '--disable-quic', '--no-first-run', '--disable-sync',
  '--disable-background-networking', '--disable-component-update', '--no-proxy-server',
  '--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1'];

// Playwright's fresh profile turns off updates and most telemetry. These stop the rest, and all name lookups.
const FIREFOX_PREFERENCES = {
  'network.dns.disabled': true,
  'network.trr.mode': 5,
  'network.proxy.type': 0,
  'network.captive-portal-service.enabled': false,
  'browser.region.network.url': '',
  'browser.region.update.enabled': false,
  'browser.topsites.contile.enabled': false,
  'app.normandy.enabled': false,
  'dom.push.connection.enabled': false,
  'extensions.systemAddon.update.enabled': false,
  'services.settings.server': 'data:,#remote-settings-dummy/v1',
  'toolkit.telemetry.enabled': false,
  'toolkit.telemetry.unified': false,
  'general.smoothScroll': false,
  'widget.gtk.overlay-scrollbars.enabled': false,
};

/** Finds a browser by a variable of the environment, or else on PATH. */
function find(variable, name) {
  const onPath = process.env.PATH.split(path.delimiter).map((dir) => path.join(dir, name));
  const found = process.env[variable] || onPath.find((file) => fs.existsSync(file));
  if (!found) throw new Error(`no ${name} on PATH: install it, or set ${variable}`);
  return found;
}

/** Serves the UI on loopback, and returns its origin. */
async function serve() {
  const folder = ensure('ui');
  const server = http.createServer((request, response) => {
    const {pathname} = new URL(request.url, 'http://127.0.0.1');
    const file = path.join(folder, pathname === '/' ? 'index.html' : pathname);
    fs.readFile(file, (error, data) => {
      const type = TYPES[path.extname(file)] || 'application/octet-stream';
      response.writeHead(error ? 404 : 200, {'content-type': type}).end(data);
    });
  });
  await new Promise((resolve) => server.listen(0, '127.0.0.1', resolve));
  return `http://127.0.0.1:${server.address().port}`;
}

/** Starts Chromium. `options` are Playwright's. */
function launch(options = {}) {
  const executablePath = find('CHROMIUM', 'chromium');
  return require(ensure('playwright')).chromium.launch({executablePath, args: FLAGS, ...options});
}

/** Starts an ordinary Firefox, which Playwright drives by WebDriver BiDi. */
function launchFirefox() {
  return require(ensure('playwright')).firefox.launch({
    channel: 'moz-firefox',
    executablePath: find('FIREFOX', 'firefox-esr'),
    firefoxUserPrefs: FIREFOX_PREFERENCES,
    env: {...process.env, MOZ_REMOTE_SETTINGS_DEVTOOLS: '1'}, // without which it ignores services.settings.server
  });
}

module.exports = {launch, launchFirefox, serve};
