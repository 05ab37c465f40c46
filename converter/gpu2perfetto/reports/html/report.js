// The page of a report: the verdict and its causes, the loops, the flame graph, the code, and the report's tables.

const OPEN_CAUSES = 3;
const OPEN_LOOPS = 3;

/** The first `count` elements, and the others folded away. */
function withFolded(elements, count, noun) {
  const rest = elements.slice(count);
  return [
    ...elements.slice(0, count),
    rest.length > 0 &&
      make('details', {}, make('summary', {}, `${rest.length} more ${noun}${rest.length > 1 ? 's' : ''}`), rest),
  ];
}

function verdictSection(capture) {
  const parts = capture.bounds.map(({bound, share}) => ({
    name: bound,
    value: share,
    label: `${bound} ${percent(share)}`,
  }));
  const rows = capture.bounds.map((bound) => [
    [swatch(bound.bound), bound.bound],
    percent(bound.share),
    whole(bound.cycles),
    bound.lost ? whole(bound.lost) : '',
  ]);
  return section(
    'verdict',
    'Verdict',
    null,
    make('p.verdict', {}, capture.verdict.text),
    parts.length > 0 && [stackedBar(parts, 1), table(['bound', 'share', 'SIMD cycles', 'with no work'], rows)],
    capture.remarks.map((text) => make('p.remark', {}, text)),
    capture.problems.map((message) => make('p.caveat', {}, message)),
  );
}

function causeSection(capture, codeView) {
  const causes = capture.causes.map((cause) => {
    const onclick = () => {
      codeView.goTo(cause.row, cause.rows, cause);
      codeView.instructions.scroller.focus({preventScroll: true});
    };
    return tinted(
      make(
        'button.cause',
        {type: 'button', onclick, disabled: !codeView || cause.row === null},
        make(
          'span.title',
          {},
          make('b', {}, percent(cause.share)),
          make('b', {}, cause.title),
          make('code', {}, cause.place),
        ),
        make('span', {}, cause.text),
        cause.advice && make('span.dim', {}, `Try: ${cause.advice}`),
      ),
      cause.bound,
    );
  });
  return (
    causes.length > 0 &&
    section('causes', 'Causes, by the SIMD cycles at stake', null, withFolded(causes, OPEN_CAUSES, 'cause'))
  );
}

function loopBudget(loop, codeView) {
  const {cycles} = loop;
  const total = sum(Object.values(cycles));
  const parts = Object.entries(cycles)
    .filter(([, value]) => value >= 0.5)
    .sort((a, b) => b[1] - a[1])
    .map(([name, value]) => ({name, value, label: `${name} ${whole(value)}`}));
  const listed = codeView && loop.first !== null && loop.last !== null;
  const show = () => {
    codeView.goTo(
      loop.first,
      Array.from({length: loop.last - loop.first + 1}, (_, step) => loop.first + step),
    );
    codeView.instructions.scroller.focus({preventScroll: true});
  };
  return make(
    '.loop',
    {},
    make('p', {}, listed ? link(loop.name, show) : loop.name, ' ', make('code', {}, loop.place), ` ${loop.summary}`),
    stackedBar(parts, total),
    legend(parts),
    make('p.dim', {}, loop.sentences.join(' ')),
  );
}

function loopSection(capture, codeView) {
  const phases = capture.phases.map(({phase, share}) => `${percent(share)} ${phase}`).join(', ');
  return (
    capture.loops.length > 0 &&
    section(
      'loops',
      "One wave's iteration of each loop: cycles issuing, idle, or stalled by reason",
      phases && make('span.dim', {}, `SIMD cycles: ${phases} the main loop`),
      withFolded(
        capture.loops.map((loop) => loopBudget(loop, codeView)),
        OPEN_LOOPS,
        'loop',
      ),
    )
  );
}

function tableSection(capture) {
  return (
    capture.sections.length > 0 &&
    section(
      'tables',
      'Tables',
      null,
      capture.sections.map((part) =>
        make(
          'details',
          {},
          make('summary', {}, part.title),
          part.sentences.map((text) => make('p', {}, text)),
          part.rows.length > 0 && table(part.header, part.rows),
        ),
      ),
    )
  );
}

showPage(
  'captures',
  figures.captures.map((capture) => capture.label),
  (number) => {
    const capture = figures.captures[number];
    const codeView = figures.pool[capture.code.pc].length ? new CodeView(capture) : null;
    return [
      make('h1', {title: capture.kernel}, capture.title),
      make('p.dim', {}, capture.counts),
      make('.columns', {}, verdictSection(capture), causeSection(capture, codeView)),
      loopSection(capture, codeView),
      codeView && new FlameGraph(capture, codeView).element,
      codeView?.element,
      tableSection(capture),
    ];
  },
);
