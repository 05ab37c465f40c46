// A capture's typical iteration, source and instructions together. A choice in any of them finds it in the others.

const LISTING_KEYS = [
  ['\u2191 \u2193', 'move'],
  ['\u2190 \u2192', 'scroll, other side'],
  ['n p', 'next, previous by cost'],
  ['Enter', 'follow'],
  ['Backspace', 'back'],
  ['/', 'find'],
  ['1\u20139', 'a cause'],
];

class Listing {
  constructor(code) {
    Object.assign(this, {code, row: null, related: new Set(), linked: new Set(), trail: []});
    this.finder = new Finder({
      label: 'Find text, pc or file:line',
      search: () => this.search(),
      show: () => this.showLists(),
      go: (match) => (match.file ? this.chooseLine(match) : this.chooseRow(match.row)),
      leave: () => this.instructions.list.focus(),
    });
    this.instructions = new InstructionPane(this);
    this.source = code.files.length ? new SourcePane(this) : null;
    this.picture = code.capture.iteration && new IterationPicture(this);
    this.details = make('.details', {id: 'details', tabIndex: 0, ariaLive: 'polite'});
    const panes = make('.panes', {}, this.source?.element, this.instructions.element);
    panes.classList.toggle('bare', !code.files.some((file) => file.text));
    const lists = section('code', 'Source and instructions', keyHelp(LISTING_KEYS), panes, this.details);
    this.element = make('.screenful', {}, this.picture?.element, lists);
    this.showLists();
  }

  /** The chosen instruction and line, and the topic that led there. Two code objects can both have a pc. */
  get place() {
    const {code, row, line, topic} = this;
    const isSecond = row !== null && code.pc.indexOf(code.pc[row]) !== row;
    return {
      ...(topic && {[topic.topic]: topic.number}),
      pc: code.pc[row],
      object: isSecond ? code.code_object[row] : undefined,
      line: line && `${line.file.label}:${line.line}`,
    };
  }

  restore(place) {
    const {code} = this;
    const topic = Object.entries(code.topics)
      .map(([kind, all]) => all[place[kind] - 1])
      .find(Boolean);
    const isWanted = (row) => code.pc[row] === place.pc && (!place.object || code.code_object[row] === +place.object);
    const row = code.rows.find(isWanted) ?? topic?.row ?? null;
    const [, label, number] = /^(.*):(\d+)$/.exec(place.line) ?? [];
    const file = code.files.find((each) => each.label === label);
    const line = file && {file, line: Number(number)};
    if (row !== null) {
      const own = code.chain[row].find((each) => each.file === file && each.line === line.line);
      this.choose({row, line: own, topic, related: topic?.rows});
    } else if (line) {
      this.chooseLine(line);
    } else {
      this.choose({row: code.topics.cause[0]?.row ?? code.costliest(code.rows)});
    }
  }

  /** Makes `row` and `line` the chosen ones. `related` rows are shaded; by default they are those of the line. */
  choose({row, line = this.code.chain[row]?.[0], related = line?.file.rows.get(line.line), topic, execution}) {
    if (this.finder.isFiltering && row !== null && !this.matches.rows.has(row)) this.finder.stopFiltering();
    Object.assign(this, {row, line, topic, related: new Set(related), linked: new Set(this.code.linksOf(row))});
    this.details.replaceChildren(make('', {}, describe(this)));
    this.picture?.mark(row, execution);
    this.source?.reveal(line);
    this.instructions.list.reveal(row);
  }

  /** The source stays in its file if the row was inlined from there, since that is where the user is reading. */
  chooseRow(row) {
    this.choose({row, line: this.code.chain[row].find(({file}) => file === this.source.file)});
  }

  chooseLine(line) {
    const rows = line.file.rows.get(line.line) ?? [];
    const shown = this.finder.isFiltering ? rows.filter((row) => this.matches.rows.has(row)) : rows;
    this.choose({row: this.code.costliest(shown.length ? shown : rows), line});
  }

  nextRelated() {
    const related = [...this.related];
    const row = related.find((each) => each > this.row) ?? related[0];
    if (row !== undefined) this.choose({row, line: this.line, related});
  }

  follow(row) {
    if (row === undefined) return;
    this.trail.push(this.place);
    this.chooseRow(row);
    this.instructions.list.focus();
  }

  goBack() {
    if (this.trail.length) this.restore(this.trail.pop());
  }

  /** Brings the listing into the window, and gives it the keyboard. */
  enter() {
    this.element.scrollIntoView({block: 'end'});
    this.instructions.list.focus();
  }

  /** Comes here from another part of the page. */
  goTo(choice) {
    this.choose(choice);
    this.enter();
  }

  goToTopic(topic) {
    this.goTo({row: topic.row, related: topic.rows, topic});
  }

  goToCause(at) {
    const cause = this.code.topics.cause[at];
    if (cause && cause.row !== null) this.goToTopic(cause);
  }

  topicLink(text, topic) {
    return topic.row === null ? text : link(text, () => this.goToTopic(topic));
  }

  /** The matches are the lines at the place that was typed, then those with the text, and then the instructions. */
  search() {
    const {code, finder} = this;
    const lines = code.files.flatMap((file) => linesOf(file).map((line) => ({file, line})));
    const isPlace = ({file, line}) => finder.isPlace(file.path, line) && (finder.place[1] || file.rows.has(line));
    const hasText = ({file, line}) => finder.holds(file.text?.[line - 1] ?? '');
    const names = (row) => [
      `${code.pc[row]} ${code.text[row]}`,
      ...code.chain[row].flatMap(({file, within}) => [file.name, within]),
      ...(code.patternsAt.get(row) ?? []).map((pattern) => pattern.title),
    ];
    const rows = code.rows.filter((row) => names(row).some((name) => finder.holds(name)));
    return [...new Set([...lines.filter(isPlace), ...lines.filter(hasText)]), ...rows.map((row) => ({row}))];
  }

  /** Marks the matches on both sides: a line with its instructions, and an instruction with its lines. */
  showLists() {
    const {code, finder} = this;
    const [rows, lines] = [new Set(), new Map(code.files.map((file) => [file, new Set()]))];
    for (const match of finder.matches) {
      for (const row of match.file ? (match.file.rows.get(match.line) ?? []) : [match.row]) rows.add(row);
      for (const {file, line} of match.file ? [match] : code.chain[match.row]) lines.get(file).add(line);
    }
    this.matches = {rows, lines};
    this.source?.showFile(this.source.file ?? code.files[0]);
    this.instructions.list.show(finder.isFiltering ? code.rows.filter((row) => rows.has(row)) : code.rows);
  }
}
