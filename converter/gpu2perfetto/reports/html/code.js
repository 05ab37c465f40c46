// A capture's code as data: its columns, its source files, and the links between rows. A row is an instruction.

const REGION_COLOURS = 8; // in page.css

/** An object of columns, each of which the figures give by its number in the pool. */
const pooled = (numbers) => Object.fromEntries(Object.entries(numbers).map(([key, at]) => [key, figures.pool[at]]));

/** Turns a list of [row, other rows] into two maps, of which the second leads back. */
function bothWays(links) {
  const back = new Map();
  for (const [row, others] of links) for (const other of others) addTo(back, other, row);
  return [new Map(links), back];
}

class Code {
  constructor(capture) {
    Object.assign(this, {capture}, pooled(capture.code));
    this.rows = [...this.pc.keys()];
    for (const [name, values] of Object.entries(pooled(capture.costs))) {
      this[name] = this.rows.map(() => (name === 'reason' ? null : 0));
      this.ran.forEach((row, at) => (this[name][row] = values[at]));
    }
    [this.branchesTo, this.targetOf] = bothWays(this.branches);
    [this.waitsCovering, this.loadsOf] = bothWays(figures.pool[capture.waits_covering]);
    this.loopHeads = new Map(capture.loops.map((loop) => [loop.spans[0]?.[0], loop]));
    this.indexSource();
    this.indexTopics();
  }

  /** A place is a `file`, a `line` and the function that it is `within`. A file knows the `rows` of each line. */
  indexSource() {
    const byPath = new Map();
    this.files = this.capture.files.map(({path, name, text, lines}, _, all) => {
      const label = all.some((other) => other.name === name && other.path !== path) ? path : name;
      const costs = new Map(figures.pool[lines].map(([line, cycles, tint]) => [line, {cycles, tint}]));
      byPath.set(path, {path, name, label, text: figures.pool[text], costs, rows: new Map()});
      return byPath.get(path);
    });
    const place = ([path, line, within]) => ({file: byPath.get(this.paths[path]), line, within});
    const chains = this.chains.map((chain) => chain.map(place));
    this.chain = this.chain_of_row.map((number) => chains[number]);
    for (const row of this.rows) {
      for (const {file, line} of this.chain[row]) if (file.rows.get(line)?.at(-1) !== row) addTo(file.rows, line, row);
    }
    const [path, line] = this.capture.collapsed ?? [];
    if (byPath.has(path)) byPath.get(path).collapsed = line;
  }

  /** A topic is a cause, a pattern or a region. It has `rows`, and the `row` that shows it best, which may be null. */
  indexTopics() {
    const {causes, patterns, regions} = this.capture;
    const topics = (kind, all) => all.map((each, at) => ({rows: [], ...each, topic: kind, number: at + 1}));
    this.topics = {
      cause: topics('cause', causes),
      pattern: topics('pattern', patterns),
      region: topics('region', regions),
    };
    const byName = new Map(this.topics.region.map((region) => [region.name, region]));
    const sets = this.region_sets.map((names) => names.map((name) => byName.get(name)).filter(Boolean));
    this.regions = this.region_set_of_row.map((number) => sets[number]);
    for (const row of this.rows) for (const region of this.regions[row]) region.rows.push(row);
    for (const region of this.topics.region) {
      Object.assign(region, {row: region.rows[0] ?? null, tint: `region${(region.number - 1) % REGION_COLOURS}`});
    }
    this.patternsAt = new Map();
    for (const pattern of this.topics.pattern) {
      pattern.row = this.costliest(pattern.rows);
      for (const row of pattern.rows) addTo(this.patternsAt, row, pattern);
    }
  }

  mnemonic(row) {
    return this.text[row].split(' ', 1)[0];
  }

  costliest(rows) {
    return rows.length ? heaviest(rows, (row) => this.simd_cycles[row]) : null;
  }

  share(cycles) {
    if (!cycles) return '';
    const share = (100 * cycles) / this.capture.simd_cycles;
    return share < 0.005 ? '<0.01%' : `${share.toFixed(2)}%`;
  }

  /** An instruction that mostly runs is calm, and one that mostly stalls has its reason's colour. */
  tintOf(row) {
    const {stall, latency, reason} = this;
    return reason[row] === 'matrix' || 2 * stall[row] > latency[row] ? reason[row] : 'issue';
  }

  /** The rows at the other end of a branch or a wait. The first is the one that Enter follows. */
  linksOf(row) {
    const [target, loads, waits, branches] = [this.targetOf, this.loadsOf, this.waitsCovering, this.branchesTo].map(
      (links) => links.get(row) ?? [],
    );
    return [...target, ...loads.toReversed(), ...waits, ...branches];
  }

  /** The rows that a report means by a pc, a `file:line`, a mnemonic, or `reason` and the name of one. */
  rowsNamed(name) {
    if (!this.names) {
      this.names = new Map();
      for (const row of this.rows) {
        const [place] = this.chain[row];
        const names = [this.pc[row], this.mnemonic(row), place && `${place.file.name}:${place.line}`];
        if (this.stall[row]) names.push(`reason ${this.reason[row]}`);
        for (const each of names) addTo(this.names, each, row);
      }
    }
    return this.names.get(name) ?? [];
  }
}
