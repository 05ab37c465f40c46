// A capture's source and instructions side by side. A choice on either side finds the other.

const MOST_LINKS = 8;
const NO_SOURCE_TEXT =
  "This page holds no text of this file. To include it, run report with --with-source (rocprofv3's snapshots) " +
  'or --source-root FOLDER, and without --redact.';

/** An object of columns, each of which the figures give by its number in the pool. */
const pooled = (numbers) => Object.fromEntries(Object.entries(numbers).map(([key, at]) => [key, figures.pool[at]]));

function addTo(lists, key, value) {
  if (!lists.has(key)) lists.set(key, []);
  lists.get(key).push(value);
}

class CodeView {
  constructor(capture) {
    this.capture = capture;
    this.code = pooled(capture.code);
    this.hottest = largest(this.code.simd_cycles) || 1;
    this.related = new Set(); // the rows of the chosen line, cause or part of the flame graph
    this.linked = new Set(); // the loads, waits and branches at the other end of the current row
    this.trail = [];
    this.indexLinks();
    this.instructions = this.instructionList();
    this.source = this.sourceList();
    this.details = make('.details', {id: 'details', ariaLive: 'polite'});
    this.element = this.layOut();
    this.instructions.reset(this.code.pc.length);
    if (capture.files.length) this.showFile(0);
    this.chooseRow(capture.causes[0]?.row ?? this.instructions.ranking[0] ?? 0);
  }

  indexLinks() {
    this.branchesTo = new Map();
    this.waitsCovering = new Map();
    this.code.target.forEach((target, row) => target !== null && addTo(this.branchesTo, target, row));
    for (const [row, wait] of Object.entries(this.capture.waits)) {
      for (const load of wait.loads) addTo(this.waitsCovering, load, Number(row));
    }
    this.lineRows = this.capture.files.map(() => new Map());
    this.code.pc.forEach((_, row) =>
      this.chainOf(row).forEach(([file, line]) => addTo(this.lineRows[file], line, row)),
    );
    this.loopHeads = new Map(this.capture.loops.map((loop) => [loop.first, loop]));
  }

  layOut() {
    const {files} = this.capture;
    this.fileChooser = chooser(
      'Source file',
      files.map((file) => (file.name === file.path ? file.name : `${file.name} (${file.path})`)),
      (file) => this.showFile(file),
    );
    this.fileNote = make('p.dim');
    const finder = this.instructions.finder((row) => `0x${this.code.pc[row]} ${this.code.text[row]}`);
    const panes = make(
      files.length ? '.panes.two' : '.panes',
      {},
      files.length > 0 &&
        make('.pane.source', {}, make('.tools', {}, this.fileChooser), this.fileNote, this.source.element),
      make(
        '.pane.instructions',
        {},
        make(
          '.tools',
          {},
          finder,
          !files.length && make('span.dim', {}, 'The code has no source lines. Compile with -g for them.'),
        ),
        this.instructions.element,
      ),
    );
    const keys = keyHelp([
      ['\u2191 \u2193', 'move'],
      ['\u2190 \u2192', 'other side'],
      ['n p', 'next and previous by cost'],
      ['Enter', 'follow a branch or a wait'],
      ['Backspace', 'back'],
      ['/', 'find'],
      ['1\u20139', 'a cause'],
    ]);
    return section('code', 'Source and instructions', keys, panes, this.details);
  }

  instructionList() {
    const header = [
      make('span', {}, 'share'),
      ...['hits', 'cycles/hit', 'stall'].map((name) => make('span.number', {}, name)),
      make('span', {}, 'reason'),
      make('span', {}, 'pc'),
      make('span', {}, 'instruction'),
    ];
    return new LongList({
      name: 'instructions',
      label: 'Instructions',
      header,
      render: (row) => this.instructionRow(row),
      choose: (row) => this.chooseRow(row),
      heat: (row) => this.code.simd_cycles[row],
      keys: {
        ArrowLeft: () => this.source.scroller.focus(),
        Enter: () => this.follow(this.linksOf(this.instructions.current)[0]),
        Backspace: () => this.trail.length && this.chooseRow(this.trail.pop()),
      },
    });
  }

  sourceList() {
    return new LongList({
      name: 'source',
      label: 'Source lines',
      header: [make('span', {}, 'share'), make('span.number', {}, 'line'), make('span', {}, 'source')],
      render: (row) => this.sourceRow(this.lines[row]),
      choose: (row) => this.chooseLine(row),
      heat: (row) => this.costs.get(this.lines[row])?.cycles ?? 0,
      keys: {ArrowRight: () => this.instructions.scroller.focus(), Enter: () => this.nextRelated()},
    });
  }

  share(cycles) {
    return cycles ? `${((100 * cycles) / this.capture.simd_cycles).toFixed(2)}%` : '';
  }

  instructionRow(row) {
    const {hits, latency, stall, reason, simd_cycles: cycles, text, pc, depth, target} = this.code;
    const [mnemonic] = text[row].split(' ', 1);
    const loop = this.loopHeads.get(row);
    const element = make(
      '',
      {},
      meter(cycles[row] / this.hottest, this.tintOf(row), this.share(cycles[row])),
      make('span.number', {}, whole(hits[row])),
      make('span.number', {}, hits[row] > 0 && tenths.format(latency[row] / hits[row])),
      make('span.number', {}, stall[row] > 0 && whole(stall[row])),
      make('span', {}, stall[row] > 0 && [swatch(reason[row]), reason[row]]),
      make('span.dim', {}, `0x${pc[row]}`),
      make(
        'span.text',
        {},
        make(
          'span.gutter',
          {},
          Array.from({length: depth[row]}, () => make('i')),
        ),
        make('b', {}, mnemonic),
        text[row].slice(mnemonic.length),
        target[row] !== null &&
          make('span.note', {}, `${target[row] > row ? '\u2193' : '\u2191'} 0x${pc[target[row]]}`),
        loop ? make('span.note', {}, loop.name) : this.branchesTo.has(row) && make('span.note', {}, 'branch target'),
        this.linked.has(row) && make('span.note.linked', {}, this.linkName(row)),
      ),
    );
    element.classList.toggle('unused', !hits[row]);
    element.classList.toggle('related', this.related.has(row));
    element.classList.toggle('linked', this.linked.has(row));
    element.classList.toggle('target', this.branchesTo.has(row));
    return element;
  }

  /** An instruction that mostly runs is calm, and one that mostly stalls has its reason's colour. */
  tintOf(row) {
    const {stall, latency, reason} = this.code;
    return reason[row] === 'matrix' || 2 * stall[row] > latency[row] ? reason[row] : 'issue';
  }

  linkName(row) {
    const {current} = this.instructions;
    if (this.capture.waits[current]?.loads.includes(row)) return 'awaited';
    return this.waitsCovering.get(current)?.includes(row) ? 'waits for it' : 'linked';
  }

  sourceRow(line) {
    const cost = this.costs.get(line);
    const element = make(
      '',
      {},
      cost ? meter(cost.cycles / this.hottestLine, cost.tint, this.share(cost.cycles)) : make('span'),
      make('span.number.dim', {}, String(line)),
      make('span.text', {}, this.text?.[line - 1] ?? ''),
    );
    element.classList.toggle('unused', !cost);
    return element;
  }

  /** Without its text, a file is shown as the lines that have code. */
  showFile(number) {
    const file = this.capture.files[number];
    this.file = this.fileChooser.selectedIndex = number;
    this.text = file.text === null ? null : figures.pool[file.text];
    this.costs = new Map(figures.pool[file.lines].map(([line, cycles, tint]) => [line, {cycles, tint}]));
    this.hottestLine = largest([...this.costs.values()].map((cost) => cost.cycles)) || 1;
    this.lines = this.text ? this.text.map((_, index) => index + 1) : [...this.costs.keys()];
    this.fileNote.textContent = this.text ? '' : NO_SOURCE_TEXT;
    this.element.querySelector('.panes').classList.toggle(
      'bare',
      this.capture.files.every((each) => each.text === null),
    );
    this.source.reset(this.lines.length);
    this.source.reveal(this.source.ranking[0] ?? null);
  }

  /** A row's places as [file, line, function], innermost first. */
  chainOf(row) {
    return figures.pool[this.capture.chains][figures.pool[this.capture.chain_of_row][row]];
  }

  rowsOfLine(file, line) {
    return this.lineRows[file].get(line) ?? [];
  }

  linksOf(row) {
    const target = this.code.target[row] === null ? [] : [this.code.target[row]];
    const loads = [...(this.capture.waits[row]?.loads ?? [])].reverse();
    return [...target, ...loads, ...(this.waitsCovering.get(row) ?? []), ...(this.branchesTo.get(row) ?? [])];
  }

  /** The source stays in its file if the row was inlined from there, since that is where the user is reading. */
  chooseRow(row, related = null, cause = null) {
    const chain = this.chainOf(row);
    const place = chain.find(([file]) => file === this.file) ?? chain[0];
    if (place) this.showPlace(place);
    else this.source.reveal(null);
    this.mark(row, related ?? (place ? this.rowsOfLine(place[0], place[1]) : []), cause);
  }

  showPlace([file, line]) {
    if (file !== this.file) this.showFile(file);
    this.source.reveal(this.lines.indexOf(line));
  }

  chooseLine(index) {
    const rows = this.rowsOfLine(this.file, this.lines[index]);
    this.source.reveal(index);
    this.mark(rows.length ? this.costliest(rows) : null, rows);
  }

  costliest(rows) {
    return rows.reduce((best, row) => (this.code.simd_cycles[row] > this.code.simd_cycles[best] ? row : best));
  }

  nextRelated() {
    const rows = [...this.related];
    if (rows.length) this.mark(rows.find((row) => row > this.instructions.current) ?? rows[0], rows);
  }

  follow(row) {
    if (row === undefined) return;
    this.trail.push(this.instructions.current);
    this.chooseRow(row);
    this.instructions.scroller.focus({preventScroll: true});
  }

  /** Comes here from another part of the page. */
  goTo(row, related, cause = null) {
    this.chooseRow(row, related, cause);
    this.element.scrollIntoView({block: 'nearest'});
  }

  mark(row, related, cause = null) {
    this.related = new Set(related);
    this.linked = new Set(row === null ? [] : this.linksOf(row));
    this.instructions.reveal(row);
    const lines = row === null ? [make('p.dim', {}, 'This line has no instructions.')] : this.describe(row, cause);
    this.details.replaceChildren(...lines.filter(Boolean));
  }

  describe(row, cause) {
    const {pc, text, hits, taken, target, waited_for: waitedFor} = this.code;
    const wait = this.capture.waits[row];
    const loop = this.loopHeads.get(row);
    const places = this.chainOf(row).map((place, depth) => [
      depth ? ' inlined at ' : ' ',
      link(`${this.capture.files[place[0]].name}:${place[1]}`, () => this.showPlace(place)),
      place[2] && ` in ${place[2]}`,
    ]);
    const timing =
      wait?.lead == null || wait.stall === null
        ? ''
        : ` The last is issued ${whole(wait.lead)} cycles earlier; the stall is ${whole(wait.stall)} (medians).`;
    return [
      make('p', {}, make('code', {}, `0x${pc[row]}  ${text[row]}`), places),
      loop && make('p', {}, `Head of ${loop.name}: ${loop.summary}.`),
      wait && make('p', {}, 'Waits for ', this.links(wait.loads), '.', timing),
      this.waitsCovering.has(row) &&
        make(
          'p',
          {},
          'Awaited by ',
          this.links(this.waitsCovering.get(row)),
          waitedFor[row] ? `, for ${whole(waitedFor[row])} cycles in all.` : '.',
        ),
      target[row] !== null &&
        make(
          'p',
          {},
          'Branches to ',
          this.links([target[row]]),
          `, taken ${whole(taken[row])} of ${whole(hits[row])} times.`,
        ),
      this.branchesTo.has(row) && make('p', {}, 'Reached from ', this.links(this.branchesTo.get(row)), '.'),
      cause && make('p', {}, make('b', {}, `${cause.title}. `), `${cause.text} In the trace, look at ${cause.moment}.`),
    ];
  }

  links(rows) {
    const name = (row) => `${this.code.text[row].split(' ', 1)[0]} 0x${this.code.pc[row]}`;
    const shown = rows
      .slice(-MOST_LINKS)
      .map((row, number) => [number ? ', ' : '', link(name(row), () => this.follow(row))]);
    return make('span', {}, shown, rows.length > MOST_LINKS && ` and ${whole(rows.length - MOST_LINKS)} before them`);
  }
}
