// The real Perfetto UI (v52.0), and a headless Chromium that can reach nothing but loopback.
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

function findChromium() {
  const onPath = process.env.PATH.split(path.delimiter).map((dir) => path.join(dir, 'chromium'));
  const found = process.env.CHROMIUM || onPath.find((file) => fs.existsSync(file));
  if (!found) throw new Error('no chromium on PATH: install it, or set CHROMIUM');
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

function launch() {
  return require(ensure('playwright')).chromium.launch({executablePath: findChromium(), args: FLAGS});
}

module.exports = {launch, serve};
