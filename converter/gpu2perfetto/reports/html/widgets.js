// What both pages are built from. Strings enter the document only as text nodes and as properties.

const figures = JSON.parse(document.getElementById('figures').textContent);
const ROW_HEIGHT = 20;

/** An element, as in make('p.dim', {title}, 'text'). Children that are null or false are left out. */
function make(selector, properties, ...children) {
  const [tag, ...classes] = selector.split('.');
  const element = document.createElement(tag || 'div');
  element.className = classes.join(' ');
  Object.assign(element, properties);
  for (const child of children.flat(2)) if (child !== null && child !== false) element.append(child);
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
  return make('span.meter', {}, fill, make('span', {}, text));
}

/** One bar of {name, value, label} parts. It fills its place if they add up to `full`. */
function stackedBar(parts, full) {
  return make(
    '.stack',
    {role: 'img', ariaLabel: parts.map((part) => part.label).join(', ')},
    parts.map((part) => {
      const segment = tinted(make('span', {title: part.label}, part.value / full > 0.05 && part.label), part.name);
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

/**
 * A list of any length, of which only the rows in sight are in the document.
 *
 * `render(row)` gives a row's element, and `choose(row)` hears that the user picked one. `keys` has further actions by
 * key. A strip beside the list shows each row's `heat(row)`, and a click on it goes to the hottest row there.
 */
class LongList {
  constructor({name, label, header, render, choose, heat, keys = {}}) {
    Object.assign(this, {name, render, choose, heat, keys, count: 0, current: null});
    this.rows = make('.rows');
    this.extent = make('.extent', {}, this.rows);
    this.scroller = make(
      '.scroller',
      {id: name, tabIndex: 0, role: 'listbox', ariaLabel: label},
      make('.row.head', {ariaHidden: true}, header),
      this.extent,
    );
    this.strip = make('canvas.strip', {width: 12, height: 300, title: 'The cost along the whole list'});
    this.element = make('.list', {}, this.scroller, this.strip);
    this.scroller.onscroll = () => this.draw();
    this.scroller.onkeydown = (event) => this.onKey(event);
    this.rows.onclick = (event) => {
      const row = event.target.closest('.row');
      if (row && getSelection().isCollapsed) choose(Number(row.dataset.row));
    };
    this.strip.onclick = (event) => this.chooseHottestNear(event.offsetY / this.strip.clientHeight);
    new ResizeObserver(() => this.reveal(this.current, true)).observe(this.scroller);
  }

  get pageRows() {
    return Math.max(Math.floor(this.scroller.clientHeight / ROW_HEIGHT) - 1, 1);
  }

  reset(count) {
    this.count = count;
    this.current = null;
    this.extent.style.height = `${count * ROW_HEIGHT}px`;
    this.scroller.scrollTop = 0;
    const heats = Array.from({length: count}, (_, row) => this.heat(row));
    this.ranking = [...heats.keys()].filter((row) => heats[row]).sort((a, b) => heats[b] - heats[a]);
    const context = this.strip.getContext('2d');
    const {width, height} = this.strip;
    context.clearRect(0, 0, width, height);
    context.fillStyle = '#d9603b';
    for (const row of this.ranking.slice(0, 2000)) {
      const length = width * Math.sqrt(heats[row] / heats[this.ranking[0]]);
      context.fillRect(0, (row / count) * height, length, Math.max(height / count, 1.5));
    }
    this.draw();
  }

  /** Makes a row the current one, or none for null, and scrolls to it if it is out of sight. */
  reveal(row, centred = false) {
    this.current = row;
    if (row !== null) {
      const top = this.scroller.scrollTop / ROW_HEIGHT;
      const beyond = row < top ? row - top : Math.max(row + 1 - top - this.pageRows, 0);
      this.scroller.scrollTop =
        ROW_HEIGHT * (centred || Math.abs(beyond) > 1.5 ? row - (this.pageRows >> 1) : top + beyond);
    }
    this.draw();
  }

  draw() {
    const first = Math.max(Math.floor(this.scroller.scrollTop / ROW_HEIGHT) - 5, 0);
    const elements = [];
    for (let row = first; row < Math.min(first + this.pageRows + 12, this.count); row++) {
      const element = this.render(row);
      element.classList.add('row');
      element.dataset.row = row;
      elements.push(
        Object.assign(element, {
          id: `${this.name}-${row}`,
          role: 'option',
          ariaSelected: row === this.current,
          ariaPosInSet: row + 1,
          ariaSetSize: this.count,
        }),
      );
    }
    this.element.classList.toggle('short', this.count <= this.pageRows);
    this.rows.style.top = `${first * ROW_HEIGHT}px`;
    this.rows.replaceChildren(...elements);
    this.scroller.setAttribute('aria-activedescendant', this.current === null ? '' : `${this.name}-${this.current}`);
  }

  chooseHottestNear(fraction) {
    const row = this.ranking.find((row) => Math.abs((row + 0.5) / this.count - fraction) < 0.012);
    if (this.count) this.choose(row ?? Math.min(Math.floor(fraction * this.count), this.count - 1));
  }

  /** Goes `step` places down the ranking by heat, or to its top from a row that was reached in another way. */
  chooseRanked(step) {
    if (!this.ranking.length) return;
    const from = [this.rank, 0].find((rank) => this.ranking[rank] === this.current);
    this.rank = from === undefined ? 0 : Math.min(Math.max(from + step, 0), this.ranking.length - 1);
    this.choose(this.ranking[this.rank]);
  }

  /** A box that goes to the next row whose `text(row)` holds what was typed. */
  finder(text) {
    const box = make('input.finder', {type: 'search', placeholder: 'Find text or pc', ariaLabel: 'Find text or pc'});
    box.onkeydown = (event) => {
      if (event.key === 'Escape') this.scroller.focus();
      if (event.key !== 'Enter') return;
      const wanted = box.value.trim().toLowerCase();
      const step = event.shiftKey ? this.count - 1 : 1;
      let row = this.current ?? -1;
      for (let tried = 0; tried < this.count; tried++) {
        row = (row + step + this.count) % this.count;
        if (text(row).toLowerCase().includes(wanted)) {
          box.ariaInvalid = false;
          return this.choose(row);
        }
      }
      box.ariaInvalid = true;
    };
    return box;
  }

  onKey(event) {
    if (event.ctrlKey || event.metaKey || event.altKey || !this.count) return;
    const steps = {
      ArrowDown: 1,
      j: 1,
      ArrowUp: -1,
      k: -1,
      PageDown: this.pageRows,
      PageUp: -this.pageRows,
      End: this.count,
      Home: -this.count,
    };
    const actions = {n: () => this.chooseRanked(1), p: () => this.chooseRanked(-1), ...this.keys};
    if (event.key in steps) {
      const from = this.current ?? Math.floor(this.scroller.scrollTop / ROW_HEIGHT) - 1;
      this.choose(Math.min(Math.max(from + steps[event.key], 0), this.count - 1));
    } else if (event.key in actions) {
      actions[event.key]();
    } else {
      return;
    }
    event.preventDefault();
  }
}

function themeButton() {
  const root = document.documentElement;
  const isDark = () =>
    (root.dataset.theme ?? (matchMedia('(prefers-color-scheme: dark)').matches && 'dark')) === 'dark';
  return make(
    'button',
    {type: 'button', id: 'theme', onclick: () => (root.dataset.theme = isDark() ? 'light' : 'dark')},
    'Light or dark',
  );
}

/** Builds the page around one of several subjects at a time. `view(number)` gives its content. */
function showPage(label, titles, view) {
  const main = make('main');
  const show = (number) => main.replaceChildren(...view(number).filter(Boolean));
  const subjects = titles.length > 1 && [
    make('b', {}, `${whole(titles.length)} ${label}:`),
    chooser(label, titles, show),
  ];
  document.body.append(
    make('header', {}, make('b', {}, `gpu2perfetto ${figures.version}`), subjects, themeButton()),
    main,
  );
  show(0);
  document.addEventListener('keydown', (event) => {
    if (event.ctrlKey || event.metaKey || event.altKey || event.target.matches('input, select')) return;
    if (event.key === '/') main.querySelector('.finder')?.focus();
    else if (/^[1-9]$/.test(event.key)) main.querySelectorAll('button.cause')[event.key - 1]?.click();
    else return;
    event.preventDefault();
  });
}
