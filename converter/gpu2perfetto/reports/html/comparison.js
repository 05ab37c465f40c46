// The page of a comparison: the verdict, the changes behind it, and the two listings side by side.

function change(number, format) {
  const text = signed(number, format);
  return make(text === format(0) ? 'span.dim' : number < 0 ? 'span.faster' : 'span.slower', {}, text);
}

/** A bar for each side on one scale, and the table of their parts. `key` is the column that names a part. */
function pairedBars(rows, key) {
  const full = Math.max(sum(rows.map((row) => row.a)), sum(rows.map((row) => row.b)));
  const bar = (side) =>
    make(
      '.side',
      {},
      make('b', {}, side.toUpperCase()),
      stackedBar(
        rows
          .filter((row) => row[side] > 0)
          .map((row) => ({name: row[key], value: row[side], label: `${row[key]} ${whole(row[side])}`})),
        full,
      ),
    );
  const cells = rows.map((row) => [
    [swatch(row[key]), row[key]],
    whole(row.a),
    whole(row.b),
    change(row.change, whole),
  ]);
  return [bar('a'), bar('b'), table([key, 'A', 'B', 'change'], cells)];
}

/** The matched instructions of the two sides. A side is [pc, text, source, cycles, reason], or null. */
class PairedListing {
  constructor(kernel) {
    const views = [
      [kernel.main_loop?.body ?? [], 'Main loop: cycles in one iteration'],
      [kernel.listing, 'All code: cycles of the dispatch'],
    ].filter(([pairs]) => pairs.length);
    const sideHeader = (name) =>
      ['cycles', 'pc', `${name}'s instruction`, 'source'].map((text) => make('span', {}, text));
    this.list = new LongList({
      name: 'pairs',
      label: 'Instructions of A and B',
      header: [sideHeader('A'), make('span.number', {}, 'change'), sideHeader('B')],
      render: (row) => this.pairRow(this.pairs[row]),
      choose: (row) => this.choose(row),
      heat: (row) => Math.abs(this.pairs[row][2]),
    });
    this.details = make('.details', {id: 'details', ariaLive: 'polite'});
    this.parts = views.map(([pairs]) => pairs);
    this.partChooser = chooser(
      'Part of the code',
      views.map(([, label]) => label),
      (number) => this.show(number),
    );
    const text = (row) =>
      this.pairs[row]
        .slice(0, 2)
        .map((side) => (side ? `0x${side[0]} ${side[1]} ${side[2]}` : ''))
        .join(' ');
    const keys = keyHelp([
      ['\u2191 \u2193', 'move'],
      ['n p', 'next and previous by change'],
      ['/', 'find'],
    ]);
    this.element = section(
      'code',
      'The two listings',
      keys,
      make(
        '.panes',
        {},
        make('.pane.pairs', {}, make('.tools', {}, this.partChooser, this.list.finder(text)), this.list.element),
      ),
      this.details,
    );
    this.show(0);
  }

  show(part) {
    this.partChooser.selectedIndex = part;
    this.pairs = this.parts[part];
    this.hottest = largest(this.pairs.map(([a, b]) => Math.max(a?.[3] ?? 0, b?.[3] ?? 0))) || 1;
    this.list.reset(this.pairs.length);
    this.choose(this.list.ranking[0] ?? 0);
  }

  pairRow([a, b, difference]) {
    const cells = (side, only) => {
      if (!side) return make('span.absent');
      const [pc, text, source, cycles, reason] = side;
      return [
        meter(cycles / this.hottest, reason ?? 'issue', cycles ? tenths.format(cycles) : ''),
        make('span.dim', {}, `0x${pc}`),
        make(only ? 'span.text.only' : 'span.text', {title: text}, text),
        make('span.dim', {title: source}, source.replace(/^(.*):(\d+)$/, '$2 $1')),
      ];
    };
    return make(
      '',
      {},
      cells(a, !b),
      make('span.number', {}, difference !== 0 && change(difference, tenths.format)),
      cells(b, !a),
    );
  }

  choose(row) {
    this.list.reveal(row);
    this.details.replaceChildren(
      ...['A', 'B'].map((name, column) => {
        if (!this.pairs[row][column]) return make('p.dim', {}, `${name} has no such instruction.`);
        const [pc, text, source, cycles, reason] = this.pairs[row][column];
        return make(
          'p',
          {},
          make('b', {}, `${name} `),
          make('code', {}, `0x${pc}  ${text}`),
          ` ${source} ${tenths.format(cycles)} cycles${reason ? `; it stalls for ${reason}` : ''}`,
        );
      }),
    );
  }
}

function kernelView(kernel) {
  const side = (name, {cycles, dispatches, traced_waves: waves}) =>
    `${name}: ${whole(cycles)} cycles${dispatches > 1 ? `, the mean of ${dispatches} dispatches` : ''}, ` +
    `${whole(waves)} traced waves`;
  const loop = kernel.main_loop;
  const changes = kernel.changes.map((row) => [
    change(row.change, whole),
    whole(row.a),
    whole(row.b),
    row.name_b ? `${row.name} (B: ${row.name_b})` : row.name,
  ]);
  return [
    make('h1', {title: kernel.title}, kernel.title),
    make('p.dim', {}, `${side('A', kernel.a)}. ${side('B', kernel.b)}.`),
    section(
      'verdict',
      'Verdict',
      null,
      kernel.caveats.map((text) => make('p.caveat', {}, text)),
      make('p.verdict', {}, kernel.verdict),
      kernel.findings.map((text) => make('p.remark', {}, text)),
    ),
    make(
      '.columns',
      {},
      kernel.bounds.length > 0 &&
        section('bounds', 'Cycles of the dispatch, by bound', null, pairedBars(kernel.bounds, 'bound')),
      loop?.reasons.length > 0 &&
        section(
          'loops',
          "One wave's iteration of the main loop: issuing, idle, or stalled by reason",
          null,
          pairedBars(loop.reasons, 'reason'),
        ),
    ),
    (kernel.listing.length > 0 || loop?.body.length > 0) && new PairedListing(kernel).element,
    changes.length > 0 &&
      section(
        'changes',
        'Largest changes, in cycles of the dispatch',
        null,
        table(['change', 'A', 'B', 'place'], changes),
      ),
  ];
}

showPage(
  'kernels',
  figures.kernels.map((kernel) => kernel.title),
  (number) => [
    ...(figures.kernels.length
      ? kernelView(figures.kernels[number])
      : [make('h1', {}, 'The sides have no kernel in common')]),
    ...[
      ['A', figures.only_in_a],
      ['B', figures.only_in_b],
    ].map(([name, kernels]) => kernels.length > 0 && make('p.caveat', {}, `Only ${name} ran ${kernels.join(', ')}.`)),
    ...figures.problems.map((message) => make('p.dim', {}, message)),
  ],
);
