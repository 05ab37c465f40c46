// A list of any length, of which only the rows in sight are in the document.

const ROW_HEIGHT = 20;
const SPARE_ROWS = 6; // beyond each edge
const MOST_KEPT_ROWS = 1000; // between selected text and the rows in sight
const MOST_IN_STRIP = 2000;

/**
 * Each row stands for an item, which is a number. `render(item)` gives its element, and `choose(item)` hears that the
 * user picked it. `keys` has further actions by key. A strip beside the list shows each item's `heat(item)`, and a
 * click on it goes to the hottest item there.
 */
class LongList {
  constructor({name, label, header, render, choose, heat, keys = {}}) {
    Object.assign(this, {name, render, choose, heat, keys, items: [], current: null, first: 0});
    this.head = make('.row.head', {ariaHidden: true}, header);
    this.rows = make('.rows');
    this.extent = make('.extent', {}, this.rows);
    this.scroller = make(
      '.scroller',
      {id: name, tabIndex: 0, role: 'listbox', ariaLabel: label},
      this.head,
      this.extent,
    );
    this.strip = make('canvas.strip', {width: 12, height: 300, title: 'The cost along the whole list'});
    this.element = make('.list', {}, this.scroller, this.strip);
    this.scroller.onscroll = () => this.draw();
    this.scroller.onkeydown = (event) => this.onKey(event);
    this.rows.onclick = (event) => {
      const row = event.target.closest('.row');
      if (row && !this.selectedRow()) choose(this.items[row.ariaPosInSet - 1]);
    };
    this.strip.onclick = (event) => this.chooseHottestNear(event.offsetY / this.strip.clientHeight);
    new ResizeObserver(() => this.draw()).observe(this.scroller);
  }

  get pageRows() {
    return Math.max(Math.floor(this.scroller.clientHeight / ROW_HEIGHT) - 1, 1);
  }

  focus() {
    this.scroller.focus({preventScroll: true});
  }

  /** Makes a column, which page.css names, wide enough for the text. */
  fit(column, longest) {
    this.element.style.setProperty(`--${column}`, `${longest.length}ch`);
  }

  show(items) {
    this.items = items;
    this.extent.style.height = `${items.length * ROW_HEIGHT}px`;
    this.scroller.scrollTo(0, 0);
    const heats = items.map(this.heat);
    this.ranking = [...heats.keys()].filter((at) => heats[at]).sort((a, b) => heats[b] - heats[a]);
    const context = this.strip.getContext('2d');
    const {width, height} = this.strip;
    context.clearRect(0, 0, width, height);
    context.fillStyle = '#d9603b';
    for (const at of this.ranking.slice(0, MOST_IN_STRIP)) {
      const length = width * Math.sqrt(heats[at] / heats[this.ranking[0]]);
      context.fillRect(0, (at / items.length) * height, length, Math.max(height / items.length, 1.5));
    }
    this.reveal(this.current);
  }

  get hottest() {
    return this.items[this.ranking[0] ?? 0];
  }

  /** Makes an item the current one, or none for null, and scrolls to it if it is out of sight. */
  reveal(item) {
    this.current = item;
    const at = this.items.indexOf(item);
    if (at >= 0) {
      const top = this.scroller.scrollTop / ROW_HEIGHT;
      const beyond = at < top ? at - top : Math.max(at + 1 - top - this.pageRows, 0);
      this.scroller.scrollTop = ROW_HEIGHT * (Math.abs(beyond) > 1.5 ? at - (this.pageRows >> 1) : top + beyond);
    }
    this.scroller.setAttribute('aria-activedescendant', at < 0 ? '' : `${this.name}-${item}`);
    this.redraw();
  }

  redraw() {
    this.rows.replaceChildren();
    this.draw();
  }

  /** The row in which the user began to select text, if any. */
  selectedRow() {
    const {isCollapsed, anchorNode} = getSelection();
    return isCollapsed ? undefined : [...this.rows.children].find((row) => row.contains(anchorNode));
  }

  /** Adds and removes rows at the two ends only, so that selected text stays selected. */
  draw() {
    const top = Math.floor(this.scroller.scrollTop / ROW_HEIGHT);
    let first = clamp(top - SPARE_ROWS, 0, this.items.length);
    let stop = Math.min(top + this.pageRows + SPARE_ROWS, this.items.length);
    const {rows} = this;
    if (this.selectedRow() && Math.abs(top - this.first) < MOST_KEPT_ROWS) {
      [first, stop] = [Math.min(first, this.first), Math.max(stop, this.first + rows.childElementCount)];
    }
    [...rows.children].forEach((row, step) => (this.first + step < first || this.first + step >= stop) && row.remove());
    const kept = rows.childElementCount ? Math.max(first, this.first) : first;
    rows.append(...range(kept + rows.childElementCount, stop).map((at) => this.rowAt(at)));
    rows.prepend(...range(first, kept).map((at) => this.rowAt(at)));
    this.first = first;
    this.element.classList.toggle('short', this.items.length <= this.pageRows);
    rows.style.top = `${first * ROW_HEIGHT}px`;
    this.head.style.minWidth = `${rows.offsetWidth - 1}px`;
  }

  rowAt(at) {
    const item = this.items[at];
    const element = this.render(item);
    element.classList.add('row');
    return Object.assign(element, {
      id: `${this.name}-${item}`,
      role: 'option',
      ariaSelected: item === this.current,
      ariaPosInSet: at + 1,
      ariaSetSize: this.items.length,
    });
  }

  chooseHottestNear(fraction) {
    const {length} = this.items;
    const hottest = this.ranking.find((at) => Math.abs((at + 0.5) / length - fraction) < 0.012);
    if (length) this.choose(this.items[hottest ?? clamp(Math.floor(fraction * length), 0, length - 1)]);
  }

  /** Goes `step` places down the ranking by heat, or to its top from an item that was reached in another way. */
  chooseRanked(step) {
    if (!this.ranking.length) return;
    const from = [this.rank, 0].find((rank) => this.items[this.ranking[rank]] === this.current);
    this.rank = from === undefined ? 0 : clamp(from + step, 0, this.ranking.length - 1);
    this.choose(this.items[this.ranking[this.rank]]);
  }

  /** Scrolls along the current row. Where no more of it is hidden on that side, `atEdge` is called if there is one. */
  moveSideways(direction, atEdge) {
    const {scroller} = this;
    const text = this.rows.querySelector('[aria-selected="true"] .text');
    const edge = scroller.getBoundingClientRect().left + scroller.clientWidth;
    const hasMore = direction < 0 ? scroller.scrollLeft > 0 : text?.getBoundingClientRect().right > edge + 1;
    if (hasMore || !atEdge) scroller.scrollLeft += (direction * scroller.clientWidth) / 2;
    else atEdge();
  }

  step(rows) {
    const at = this.items.indexOf(this.current);
    const from = at < 0 ? Math.floor(this.scroller.scrollTop / ROW_HEIGHT) - 1 : at;
    if (this.items.length) this.choose(this.items[clamp(from + rows, 0, this.items.length - 1)]);
  }

  onKey(event) {
    const action = {
      ...this.keys,
      ArrowDown: () => this.step(1),
      ArrowUp: () => this.step(-1),
      j: () => this.step(1),
      k: () => this.step(-1),
      PageDown: () => this.step(this.pageRows),
      PageUp: () => this.step(-this.pageRows),
      End: () => this.step(Infinity),
      Home: () => this.step(-Infinity),
      n: () => this.chooseRanked(1),
      p: () => this.chooseRanked(-1),
      ArrowLeft: () => this.moveSideways(-1, this.keys.ArrowLeft),
      ArrowRight: () => this.moveSideways(1, this.keys.ArrowRight),
    }[event.key];
    if (!action || hasModifier(event)) return;
    event.preventDefault();
    action();
  }
}
