// The pane that shows one source file with the cost of each line.

const NO_SOURCE_TEXT =
  "This page holds no text of this file. To include it, run report with --with-source (rocprofv3's snapshots) " +
  'or --source-root FOLDER, and without --redact.';
const COLLAPSED = 'The compiler put code of other lines on this one, so the cost is not its own.';

/** Without its text, a file is shown as the lines that have code. */
const linesOf = (file) => (file.text ? range(1, file.text.length + 1) : [...file.rows.keys()].sort((a, b) => a - b));

class SourcePane {
  constructor(view) {
    const {files} = view.code;
    this.view = view;
    this.list = new LongList({
      name: 'source',
      label: 'Source lines',
      header: [make('span.share', {}, 'share'), make('span.line', {}, 'line'), make('span', {}, 'source')],
      render: (line) => this.lineRow(line),
      choose: (line) => view.chooseLine({file: this.file, line}),
      heat: (line) => this.heat(line),
      keys: {ArrowRight: () => view.instructions.list.focus(), Enter: () => view.nextRelated()},
    });
    const names = files.map((file) => (file.name === file.path ? file.name : `${file.name} (${file.path})`));
    this.chooser = chooser('Source file', names, (number) => {
      this.showFile(files[number]);
      view.chooseLine({file: this.file, line: this.list.hottest ?? linesOf(this.file)[0]});
    });
    this.note = make('p.dim.note-on-text', {}, NO_SOURCE_TEXT);
    this.element = make('.pane.source', {}, make('.tools', {}, this.chooser), this.note, this.list.element);
  }

  heat(line) {
    return line === this.file.collapsed ? 0 : (this.file.costs.get(line)?.cycles ?? 0);
  }

  showFile(file) {
    const {code, matches, finder} = this.view;
    const lines = linesOf(file);
    this.file = file;
    this.chooser.selectedIndex = code.files.indexOf(file);
    this.note.hidden = Boolean(file.text);
    this.hottest = largest(lines.map((line) => this.heat(line))) || 1;
    this.list.fit('line', String(lines.at(-1)).padStart(4));
    this.list.show(finder.isFiltering ? lines.filter((line) => matches.lines.get(file).has(line)) : lines);
  }

  /** Marks a place, or no line for undefined. */
  reveal(place) {
    if (place && place.file !== this.file) this.showFile(place.file);
    this.list.reveal(place?.line ?? null);
  }

  lineRow(line) {
    const {code, finder, matches} = this.view;
    const {file} = this;
    const cost = file.costs.get(line);
    const element = make(
      '',
      {},
      meter(this.heat(line) / this.hottest, cost?.tint, code.share(cost?.cycles)),
      make('span.line.dim', {}, finder.isPlace(file.path, line) ? make('mark', {}, line) : line),
      make(
        'span.text',
        {},
        line === file.collapsed && make('span.note.collapsed', {title: COLLAPSED}, 'collapsed'),
        finder.marked(file.text?.[line - 1] ?? ''),
      ),
    );
    element.classList.toggle('unused', !cost || line === file.collapsed);
    element.classList.toggle('match', matches.lines.get(file).has(line));
    return element;
  }
}
