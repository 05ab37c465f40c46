// The listings of a comparison's two sides, with matched instructions next to each other.

const SIDES = ['a', 'b'];

/** A change, whose colour page.css shows only if the verdict is that B is faster or slower. */
function change(number, format) {
  const text = signed(number, format);
  return make(text === format(0) ? 'span.dim' : number < 0 ? 'span.less' : 'span.more', {}, text);
}

/** A pair has the instructions `a` and `b`. If it lacks one, `moved` may be that one's pc at another place. */
function pairOf([a, b, difference, moved]) {
  const instruction = ([pc, text, source, cycles, reason]) => ({pc, text, source, cycles, reason});
  return {a: a && instruction(a), b: b && instruction(b), difference, moved};
}

class PairedListing {
  constructor(kernel) {
    this.parts = [
      {name: 'loop', label: 'Main loop: cycles in one iteration', pairs: kernel.body.map(pairOf)},
      {name: 'all', label: 'All code: cycles of the dispatch', pairs: kernel.listing.map(pairOf)},
    ].filter(({pairs}) => pairs.length);
    this.all = this.parts.at(-1);
    const sideHeader = (name) => [
      make('span.share', {}, 'cycles'),
      make('span.pc', {}, 'pc'),
      make('span.text', {}, `${name}'s instruction`),
      make('span.place', {}, 'source'),
    ];
    this.list = new LongList({
      name: 'pairs',
      label: 'Instructions of A and B',
      header: [
        make('.half', {}, sideHeader('A')),
        make('span.change', {}, 'change'),
        make('.half', {}, sideHeader('B')),
      ],
      render: (row) => this.pairRow(this.part.pairs[row]),
      choose: (row) => this.choose(this.part, row),
      heat: (row) => Math.abs(this.part.pairs[row].difference),
      keys: {Enter: () => this.followMove(this.pair)},
    });
    this.finder = new Finder({
      label: 'Find in all of the code',
      search: () => this.all.pairs.filter((pair) => this.isMatch(pair)),
      show: () => this.show(this.part),
      go: (pair) => this.chooseSame(pair, this.finder.isFiltering ? this.all : this.part),
      leave: () => this.list.focus(),
    });
    const labels = this.parts.map((part) => part.label);
    this.partChooser = chooser('Part of the code', labels, (number) => this.choose(this.parts[number]));
    this.finder.element.prepend(this.partChooser);
    this.details = make('.details', {id: 'details', tabIndex: 0, ariaLive: 'polite'});
    const keys = keyHelp([
      ['\u2191 \u2193', 'move'],
      ['n p', 'next, previous by change'],
      ['Enter', 'follow a move'],
      ['/', 'find'],
    ]);
    const panes = make('.panes', {}, make('.pane.pairs', {}, this.finder.element, this.list.element));
    this.element = make('.screenful', {}, section('code', 'The two listings', keys, panes, this.details));
  }

  get pair() {
    return this.part.pairs[this.list.current];
  }

  get place() {
    return {part: this.part.name, a: this.pair?.a?.pc, b: this.pair?.b?.pc};
  }

  restore(place) {
    const part = this.parts.find(({name}) => name === place.part) ?? this.parts[0];
    const row = part.pairs.findIndex((pair) => SIDES.some((side) => place[side] && pair[side]?.pc === place[side]));
    this.choose(part, row < 0 ? undefined : row);
  }

  enter() {
    this.element.scrollIntoView({block: 'end'});
    this.list.focus();
  }

  isMatch(pair) {
    const {finder} = this;
    const isPlace = ([, path, line]) => finder.isPlace(path, Number(line));
    const matches = ({pc, text, source}) =>
      finder.holds(`${pc} ${text}`) || (finder.place ? isPlace(/^(.*?):?(\d*)$/.exec(source)) : finder.holds(source));
    return SIDES.some((side) => pair[side] && matches(pair[side]));
  }

  show(part) {
    const instructions = part.pairs.flatMap(({a, b}) => [a, b]).filter(Boolean);
    const rows = [...part.pairs.keys()];
    this.part = part;
    this.partChooser.selectedIndex = this.parts.indexOf(part);
    this.hottest = largest(instructions.map(({cycles}) => cycles));
    this.list.fit('share', tenths.format(this.hottest).padStart(8));
    this.list.fit('pc', heaviest(instructions, ({pc}) => pc.length).pc);
    this.list.show(this.finder.isFiltering ? rows.filter((row) => this.isMatch(part.pairs[row])) : rows);
  }

  /** With no row, this chooses the largest change. */
  choose(part, row = undefined) {
    if (part !== this.part) this.show(part);
    row ??= this.list.hottest ?? 0;
    if (!this.list.items.includes(row)) this.finder.stopFiltering();
    this.list.reveal(row);
    this.details.replaceChildren(...SIDES.map((side) => this.describe(this.pair, side)));
  }

  /** Chooses the pair with an instruction of the given one, in a part if that has it, or else in all of the code. */
  chooseSame(pair, part) {
    const side = SIDES.find((each) => pair[each]);
    const row = part.pairs.findIndex((each) => each[side]?.pc === pair[side].pc);
    if (row >= 0) this.choose(part, row);
    else if (part !== this.all) this.chooseSame(pair, this.all);
  }

  followMove({a, moved}) {
    if (moved) this.chooseSame({[a ? 'b' : 'a']: {pc: moved}}, this.part);
    this.list.focus();
  }

  /** Links a row of the changes, as in `s_waitcnt vmcnt(0) at k.hip:6`, to its instruction that changed most. */
  changeLink(text, {section, name}) {
    const [, what, place] = /^(.*?)(?: at (.*))?$/.exec(name.replace(/ \(new\)$/, ''));
    const [start, line] = section === 'source line' ? ['', what] : [what, place];
    const side = name.endsWith(' (new)') ? 'b' : 'a';
    const isIt = (each) => each && `${each.text} `.startsWith(start && `${start} `) && (!line || each.source === line);
    const pairs = this.all.pairs.filter((pair) => isIt(pair[side] ?? pair.b));
    const go = () => {
      this.chooseSame(
        heaviest(pairs, ({difference}) => Math.abs(difference)),
        this.all,
      );
      this.enter();
    };
    return pairs.length ? link(text, go) : text;
  }

  pairRow(pair) {
    const {finder} = this;
    const half = (side) => {
      if (!pair[side]) {
        const moved = pair.moved && make('span.note', {}, `moved ${pair.a ? 'to' : 'from'} ${pair.moved}`);
        return make('.half.absent', {}, moved);
      }
      const {pc, text, source, cycles, reason} = pair[side];
      return make(
        '.half',
        {},
        meter(cycles / (this.hottest || 1), reason ?? 'issue', cycles ? tenths.format(cycles) : ''),
        make('span.pc.dim', {}, finder.marked(pc)),
        make(pair.a && pair.b ? 'span.text' : 'span.text.only', {title: text}, finder.marked(text)),
        make('span.place.dim', {title: source}, finder.marked(source.replace(/^(.*):(\d+)$/, '$2 $1'))),
      );
    };
    const difference = make('span.change', {}, pair.difference !== 0 && change(pair.difference, tenths.format));
    return make(this.isMatch(pair) ? '.match' : '', {}, half('a'), difference, half('b'));
  }

  describe(pair, side) {
    const name = side.toUpperCase();
    if (pair[side]) {
      const {pc, text, source, cycles, reason} = pair[side];
      const figures = ` ${source} ${tenths.format(cycles)} cycles${reason ? `; it stalls for ${reason}` : ''}`;
      return make('p', {}, make('b', {}, `${name} `), make('code', {}, `${pc}  ${text}`), figures);
    }
    if (!pair.moved) return make('p.dim', {}, `It has no match in ${name}.`);
    return make(
      'p',
      {},
      `It has moved: ${name} has it at `,
      link(pair.moved, () => this.followMove(pair)),
      '.',
    );
  }
}
