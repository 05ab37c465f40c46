// The pane that lists the instructions with their costs. A narrow pane has fewer columns; the details have them all.

const LIVE_VGPRS = 'The VGPRs that are live at the instruction, as read from the code';

class InstructionPane {
  constructor(view) {
    const {code} = view;
    this.view = view;
    this.hottest = largest(code.simd_cycles) || 1;
    this.hasLive = code.live_vgprs.some((count) => count !== null);
    this.list = new LongList({
      name: 'instructions',
      label: 'Instructions',
      header: [
        make('span.share', {}, 'share'),
        make('span.hits', {}, 'hits'),
        make('span.each', {}, 'cycles/hit'),
        make('span.stall', {}, 'stall'),
        make('span.reason', {}, 'reason'),
        this.hasLive && make('span.live', {title: LIVE_VGPRS}, 'live'),
        make('span.pc', {}, 'pc'),
        make('span', {}, 'instruction'),
      ],
      render: (row) => this.instructionRow(row),
      choose: (row) => view.chooseRow(row),
      heat: (row) => code.simd_cycles[row],
      keys: {
        ArrowLeft: () => view.source?.list.focus(),
        Enter: () => view.follow(code.linksOf(view.row)[0]),
        Backspace: () => view.goBack(),
      },
    });
    this.list.fit('hits', whole(largest(code.hits)).padStart(4));
    this.list.fit('stall', whole(largest(code.stall)).padStart(5));
    this.list.fit(
      'pc',
      heaviest(code.pc, (pc) => pc.length),
    );
    const hint = !code.files.length && make('p.dim', {}, 'The code has no source lines. Compile with -g for them.');
    this.element = make('.pane.instructions', {}, view.finder.element, hint, this.list.element);
  }

  instructionRow(row) {
    const {code, finder, related, linked, matches} = this.view;
    const {hits, latency, stall, reason, simd_cycles: cycles, text} = code;
    const region = code.regions[row].at(-1);
    const {length} = code.mnemonic(row);
    const element = make(
      '',
      {},
      meter(cycles[row] / this.hottest, code.tintOf(row), code.share(cycles[row])),
      make('span.hits', {}, whole(hits[row])),
      make('span.each', {}, hits[row] > 0 && tenths.format(latency[row] / hits[row])),
      make('span.stall', {}, stall[row] > 0 && whole(stall[row])),
      make('span.reason', {}, stall[row] > 0 && [swatch(reason[row]), reason[row]]),
      this.hasLive && make('span.live.dim', {}, code.live_vgprs[row]),
      make('span.pc.dim', {}, finder.marked(code.pc[row])),
      make(
        'span.text',
        {},
        code.topics.region.length > 0 &&
          tinted(make('i.in-region', {title: region?.name ?? ''}), region?.tint ?? 'none'),
        range(0, code.depth[row]).map(() => make('i.in-loop')),
        make('b', {}, finder.marked(text[row], 0, length)),
        finder.marked(text[row], length),
        this.notes(row),
      ),
    );
    element.classList.toggle('unused', !hits[row]);
    element.classList.toggle('related', related.has(row));
    element.classList.toggle('linked', linked.has(row));
    element.classList.toggle('match', matches.rows.has(row));
    element.classList.toggle('target', code.branchesTo.has(row));
    return element;
  }

  notes(row) {
    const {code, linked} = this.view;
    const [target] = code.targetOf.get(row) ?? [];
    const begun = code.regions[row].filter((region) => !code.regions[row - 1]?.includes(region));
    const head = code.loopHeads.get(row)?.name ?? (code.branchesTo.has(row) && 'branch target');
    return [
      code.patternsAt.get(row)?.map(({title, text}) => make('span.note.pattern', {title: text}, title)),
      begun.map((region) => tinted(make('span.note.region', {}, `\u25b8 ${region.name}`), region.tint)),
      target !== undefined && make('span.note', {}, `${target > row ? '\u2193' : '\u2191'} ${code.pc[target]}`),
      head && make('span.note', {}, head),
      linked.has(row) && make('span.note.linked', {}, this.linkName(row)),
    ];
  }

  linkName(row) {
    const {code, row: chosen} = this.view;
    if (code.loadsOf.get(chosen)?.includes(row)) return 'awaited';
    return code.waitsCovering.get(chosen)?.includes(row) ? 'waits for it' : 'linked';
  }
}
