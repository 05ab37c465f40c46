// The page of a comparison: the verdict, the changes behind it, and the two listings side by side.

const OPEN_ROWS = 12;

/** A bar for each side on one scale, and the table of their parts. `key` is the column that names a part. */
function pairedBars(rows, key) {
  const full = largest(SIDES.map((side) => sum(rows.map((row) => row[side]))));
  const bar = (side) => {
    const part = (row) => ({name: row[key], value: row[side], label: `${row[key]} ${whole(row[side])}`});
    const parts = rows.filter((row) => row[side] > 0).map(part);
    return make('.side', {}, make('b', {}, side.toUpperCase()), stackedBar(parts, full));
  };
  const cells = (row) => [[swatch(row[key]), row[key]], whole(row.a), whole(row.b), change(row.change, whole)];
  return [SIDES.map(bar), table([key, 'A', 'B', 'change'], rows.map(cells))];
}

/** A section with a table, or nothing if there are no items. `cells(item)` gives a row. */
function tableSection(id, title, header, items, cells) {
  const render = (some) => table(header, some.map(cells));
  return items.length > 0 && section(id, title, null, withFolded(items, OPEN_ROWS, 'row', render));
}

function changeSections(kernel, listing) {
  const figure = (cycles) => (cycles === null ? '-' : whole(cycles));
  const step = (row) => [whole(row.a), whole(row.b), change(row.change, percent), row.name];
  const region = (row) => [
    ...[row.a, row.b].map(figure),
    row.change === null ? '-' : change(row.change, whole),
    ...[row.length_a, row.length_b].map(figure),
    row.name,
  ];
  const place = (row) => {
    const name = row.name_b ? `${row.name} (B: ${row.name_b})` : row.name;
    return [whole(row.a), whole(row.b), change(row.change, whole), listing?.changeLink(name, row) ?? name];
  };
  const {sweep, bounds, reasons, regions, changes} = kernel;
  const header = ['A', 'B', 'change'];
  const ofLoop = "One wave's iteration of the main loop: issuing, idle, or stalled by reason";
  const ofRegions = 'Regions, in cycles of the dispatch and of one execution';
  return [
    tableSection('sweep', 'The paired dispatches, in cycles', [...header, 'in B'], sweep, step),
    make(
      '.columns',
      {},
      bounds.length > 0 && section('bounds', 'Cycles of the dispatch, by bound', null, pairedBars(bounds, 'bound')),
      reasons.length > 0 && section('loops', ofLoop, null, pairedBars(reasons, 'reason')),
    ),
    make(
      '.columns.of-tables',
      {},
      tableSection('changes', 'Largest changes, in cycles of the dispatch', [...header, 'place'], changes, place),
      tableSection('regions', ofRegions, [...header, 'once in A', 'once in B', 'region'], regions, region),
    ),
  ];
}

function kernelView(kernel) {
  const listing = kernel.listing.length || kernel.body.length ? new PairedListing(kernel) : null;
  document.body.dataset.outcome = kernel.outcome ?? '';
  const elements = [
    make('h1', {title: kernel.names}, kernel.title),
    make('p.dim.sides', {}, kernel.sides.join(' ')),
    section(
      'verdict',
      make('span.headline', {}, kernel.headline),
      null,
      kernel.caveats.map((text) => make('p.caveat', {}, text)),
      make('p.verdict', {}, kernel.verdict),
      kernel.findings.map((text) => make('p.remark', {}, text)),
    ),
    ...changeSections(kernel, listing),
    listing?.element,
  ];
  return {elements, listing};
}

new Page(
  'kernel',
  figures.kernels.map((kernel) => `${kernel.headline}. ${kernel.title}`),
  (number) => {
    const kernel = figures.kernels[number];
    const view = kernel ? kernelView(kernel) : {elements: [make('h1', {}, 'The sides have no kernel in common')]};
    for (const [name, kernels] of Object.entries({A: figures.only_in_a, B: figures.only_in_b})) {
      if (kernels.length) view.elements.push(make('p.caveat', {}, `Only ${name} ran ${kernels.join(', ')}.`));
    }
    view.elements.push(...figures.problems.map((message) => make('p.dim', {}, message)));
    return view;
  },
);
