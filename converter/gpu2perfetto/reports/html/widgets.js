// What both pages are built from. Strings enter the document only as text nodes and as properties.

const figures = JSON.parse(document.getElementById('figures').textContent);

/** An element, as in make('p.dim', {title}, 'text'). Children that are null, undefined or false are left out. */
function make(selector, properties, ...children) {
  const [tag, ...classes] = selector.split('.');
  const element = document.createElement(tag || 'div');
  element.className = classes.join(' ');
  Object.assign(element, properties);
  for (const child of children.flat(Infinity)) if ((child ?? false) !== false) element.append(child);
  return element;
}

const plainNumber = new Intl.NumberFormat('en-US', {maximumFractionDigits: 0});
const tenths = new Intl.NumberFormat('en-US', {minimumFractionDigits: 1, maximumFractionDigits: 1});
const whole = (number) => plainNumber.format(number);
const percent = (share) => (share > 0 && share < 0.0005 ? '<0.1%' : `${tenths.format(100 * share)}%`);
const signed = (number, format) =>
  (format(Math.abs(number)) === format(0) ? '' : number < 0 ? '\u2212' : '+') + format(Math.abs(number));
const largest = (numbers) => numbers.reduce((most, number) => Math.max(most, number), 0);
const sum = (numbers) => numbers.reduce((total, number) => total + number, 0);
const counted = (count, noun, plural = `${noun}s`) => `${whole(count)} ${count === 1 ? noun : plural}`;
const range = (first, stop) => Array.from({length: stop - first}, (_, step) => first + step);
const clamp = (number, least, most) => Math.min(Math.max(number, least), most);
const hasModifier = (event) => event.ctrlKey || event.metaKey || event.altKey;

/** The first of the items with the greatest `weight(item)`. */
const heaviest = (items, weight) => items.reduce((best, item) => (weight(item) > weight(best) ? item : best));

function addTo(lists, key, value) {
  if (!lists.has(key)) lists.set(key, []);
  lists.get(key).push(value);
}

/** Colours an element by a reason or a bound. A name that page.css does not know comes out grey. */
function tinted(element, name) {
  element.dataset.tint = name ?? 'other';
  return element;
}

const swatch = (name) => tinted(make('i.swatch'), name);

/** A cell with a bar behind its text. */
function meter(fraction, name, text) {
  const fill = tinted(make('i'), name);
  fill.style.width = `${100 * Math.min(fraction, 1)}%`;
  return make('span.share.meter', {}, fill, make('span', {}, text));
}

/** One bar of {name, value, label} parts. It fills its place if they add up to `full`. */
function stackedBar(parts, full) {
  return make(
    '.stack',
    {role: 'img', ariaLabel: parts.map((part) => part.label).join(', ')},
    parts.map((part) => {
      const segment = tinted(make('span', {title: part.label}, make('span', {}, part.label)), part.name);
      segment.style.width = `${(100 * part.value) / full}%`;
      return segment;
    }),
  );
}

function legend(parts) {
  return make(
    'ul.legend',
    {},
    parts.map((part) => make('li', {}, swatch(part.name), part.label)),
  );
}

/** A table. Columns of numbers are aligned to the right. */
function table(header, rows) {
  const isNumber = (cell) => /^[-+<>\u2212]?[\d,.]*%?$/.test(cell.textContent ?? cell);
  const numeric = header.map((_, column) => rows.every((row) => isNumber(row[column])));
  const cells = (tag, row) => row.map((cell, column) => make(numeric[column] ? `${tag}.number` : tag, {}, cell));
  return make(
    '.table',
    {},
    make(
      'table',
      {},
      make('thead', {}, make('tr', {}, cells('th', header))),
      make(
        'tbody',
        {},
        rows.map((row) => make('tr', {}, cells('td', row))),
      ),
    ),
  );
}

function chooser(label, names, choose) {
  const options = names.map((name) => make('option', {}, name));
  return make('select', {ariaLabel: label, onchange: (event) => choose(event.target.selectedIndex)}, options);
}

const link = (text, onclick) => make('button.link', {type: 'button', onclick}, text);
const button = (text, title, onclick) => make('button.plain', {type: 'button', title, ariaLabel: title, onclick}, text);

/** Content that is folded away. `content()` makes it when it is first opened. */
function folded(summary, content) {
  const element = make('details', {}, make('summary', {}, summary));
  element.addEventListener('toggle', () => element.append(make('', {}, content())), {once: true});
  return element;
}

/** Shows the first items, and folds the others away. `render(items)` gives their content. */
function withFolded(items, open, noun, render) {
  const rest = items.slice(open);
  return [
    render(items.slice(0, open)),
    rest.length > 0 && folded(counted(rest.length, `more ${noun}`), () => render(rest)),
  ];
}

function section(id, title, tools, ...content) {
  return make('section', {id}, make('.heading', {}, make('h2', {}, title), tools), ...content);
}

function keyHelp(keys) {
  return make(
    'p.keys',
    {},
    keys.map(([key, action]) => make('span', {}, make('kbd', {}, key), ` ${action}`)),
  );
}
