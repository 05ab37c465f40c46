// The page of a report: the findings, causes and patterns, the loops and regions, the code, and the report's tables.

const OPEN_ITEMS = 3;
const OPEN_ROWS = 12;
const NAMES_IN_TEXT = /((?<!, )\b0x[\da-f]+\b|[\w.+-]+:\d+\b)/; // a number after a comma is an operand

class Report {
  constructor(capture) {
    this.capture = capture;
    this.code = new Code(capture);
    this.listing = this.code.rows.length ? new Listing(this.code) : null;
    this.elements = [
      make('h1', {title: capture.kernel}, capture.title),
      make('p.dim', {}, capture.counts),
      make('.columns', {}, this.verdict(), this.causes()),
      this.edits(),
      this.loops(),
      this.regions(),
      this.listing && new FlameGraph(this.listing).element,
      this.listing?.element,
      this.tables(),
    ];
  }

  /** A link to the costliest of the instructions that go by a name, or false if none does. */
  nameLink(text, name = text) {
    const related = this.code.rowsNamed(name);
    return related.length > 0 && link(text, () => this.listing.goTo({row: this.code.costliest(related), related}));
  }

  withLinks(text) {
    const parts = text.split(NAMES_IN_TEXT).map((part, at) => (at % 2 && this.nameLink(part)) || part);
    return make('span', {}, parts);
  }

  verdict() {
    const {bounds, findings, problems} = this.capture;
    const parts = bounds.map(({bound, share}) => ({name: bound, value: share, label: `${bound} ${percent(share)}`}));
    const rows = bounds.map(({bound, share, cycles, lost}) => [
      [swatch(bound), bound],
      percent(share),
      whole(cycles),
      lost ? whole(lost) : '',
    ]);
    const finding = ({text, advice}, at) => [
      make(at ? 'p.remark' : 'p.verdict', {}, this.withLinks(text)),
      advice && make('p.advice.dim', {}, `Try: ${advice}`),
    ];
    return section(
      'verdict',
      'Verdict',
      null,
      findings.map(finding),
      parts.length > 0 && [stackedBar(parts, 1), table(['bound', 'share', 'SIMD cycles', 'with no work'], rows)],
      problems.map((message) => make('p.caveat', {}, message)),
    );
  }

  /** A cause or a pattern is a button only if it has an instruction to go to. */
  topic(topic) {
    const {row, share, title, place, region, text, advice} = topic;
    const content = [
      make(
        'span.title',
        {},
        topic.topic === 'cause' && row !== null && topic.number < 10 && make('kbd', {}, topic.number),
        make('b', {}, percent(share)),
        make('b', {}, title),
        make('code', {}, place ?? this.code.pc[row]),
        region && !text.includes(region) && make('span.dim', {}, `in ${region}`),
      ),
      make('span.words', {}, text),
      advice && make('span.dim', {}, `Try: ${advice}`),
    ];
    const [tag, properties] = row === null ? ['div', {}] : ['button', {onclick: () => this.listing.goToTopic(topic)}];
    return tinted(make(`${tag}.topic.${topic.topic}`, properties, content), topic.bound ?? 'pattern');
  }

  topics(noun, topics) {
    return withFolded(topics, OPEN_ITEMS, noun, (some) => some.map((topic) => this.topic(topic)));
  }

  causes() {
    const {cause: causes} = this.code.topics;
    const title = 'Causes, by the SIMD cycles at stake';
    return causes.length > 0 && section('causes', title, null, this.topics('cause', causes));
  }

  /** The patterns that no cause in sight tells, and the registers. */
  edits() {
    const {cause: causes, pattern: all} = this.code.topics;
    const patterns = all.filter((pattern) => !causes.slice(0, OPEN_ITEMS).some((cause) => tells(cause, pattern)));
    const note = patterns.length > 0 && make('span.dim', {}, 'A share of the SIMD cycles is not what the edit gains.');
    const sentences = this.capture.registers.map((text) => make('p', {}, this.withLinks(text)));
    if (!patterns.length && !sentences.length) return null;
    return section('patterns', 'Which edit?', note, this.topics('pattern', patterns), sentences);
  }

  loop({name, place, summary, spans, cycles, sentences}) {
    const parts = Object.entries(cycles)
      .filter(([, value]) => value >= 0.5)
      .sort((a, b) => b[1] - a[1])
      .map(([name, value]) => ({name, value, label: `${name} ${whole(value)}`}));
    const show = () => this.listing.goTo({row: spans[0][0], related: spans.flatMap((span) => range(...span))});
    return make(
      '.loop',
      {},
      make('p', {}, spans.length ? link(name, show) : name, ' ', make('code', {}, place), ` ${summary}`),
      stackedBar(parts, sum(Object.values(cycles))),
      legend(parts),
      make('p.dim', {}, sentences.join(' ')),
    );
  }

  loops() {
    const {loops, phases} = this.capture;
    const shares = phases.map(({phase, share}) => `${percent(share)} ${phase}`).join(', ');
    return (
      loops.length > 0 &&
      section(
        'loops',
        "One wave's iteration of each loop: cycles issuing, idle, or stalled by reason",
        shares !== '' && make('span.dim', {}, `SIMD cycles: ${shares} the main loop`),
        withFolded(loops, OPEN_ITEMS, 'loop', (some) => some.map((loop) => this.loop(loop))),
      )
    );
  }

  regions() {
    const {simd_cycles: total, region_overlap: overlap} = this.capture;
    const {region: regions} = this.code.topics;
    if (!regions.length) return null;
    const named = (name) => {
      const region = regions.find((each) => each.name === name);
      return [swatch(region?.tint), region && this.listing ? this.listing.topicLink(name, region) : name];
    };
    const regionRow = ({name, kind, simd_cycles: cycles, count, length, stall, reasons: [reason]}) => [
      named(name),
      kind,
      percent(cycles / (total || 1)),
      whole(count),
      length ? whole(length.median) : '',
      whole(stall),
      stall && reason ? `${reason.reason} ${percent(reason.stall / stall)}` : '',
    ];
    const header = ['region', 'kind', 'SIMD cycles', 'executions', 'median cycles', 'stall', 'most of it'];
    const pairRow = ({a, b, share}) => [percent(share), named(a), named(b)];
    const pairTable = (some) => table(['SIMD cycles', 'one wave is in', 'while another is in'], some.map(pairRow));
    return make(
      '.columns.of-tables',
      {},
      section(
        'regions',
        'Regions',
        null,
        withFolded(regions, OPEN_ROWS, 'region', (some) => table(header, some.map(regionRow))),
      ),
      overlap.length > 0 &&
        section(
          'overlap',
          'Regions that run together on a SIMD',
          null,
          withFolded(overlap, clamp(regions.length, OPEN_ITEMS, OPEN_ROWS), 'pair', pairTable),
        ),
    );
  }

  tables() {
    const cell = (text, heading) =>
      this.nameLink(text, heading === 'reason' ? `reason ${text}` : text) || this.withLinks(text);
    const content = ({sentences, header, rows}) => [
      sentences.map((text) => make('p', {}, this.withLinks(text))),
      rows.length > 0 &&
        table(
          header,
          rows.map((row) => row.map((text, column) => cell(text, header[column]))),
        ),
    ];
    const parts = this.capture.sections.map((part) => folded(part.title, () => content(part)));
    return parts.length > 0 && section('tables', 'Tables', null, parts);
  }
}

new Page(
  'capture',
  figures.captures.map((capture) => capture.label),
  (number) => new Report(figures.captures[number]),
);
