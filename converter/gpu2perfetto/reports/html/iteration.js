// The picture of the typical iteration: what each wave of its SIMD did meanwhile, its regions, and the matrix unit.

const [AXIS_HEIGHT, MATRIX_HEIGHT, WAVE_HEIGHT, REGION_HEIGHT, LANE_GAP] = [16, 14, 18, 14, 4];
const MOST_PIXELS = 32; // for one cycle
const WIDEST_PICTURE = 4e6; // pixels; browsers limit the size of an element
const TICK_PIXELS = 110;
const [LABEL_INK, AXIS_INK] = ['#14171c', '#7b8591']; // each suits both themes

class IterationPicture {
  constructor(view) {
    const {iteration} = view.code.capture;
    Object.assign(this, {view, code: view.code, iteration, zoom: 1, colours: new Map()});
    this.layOutLanes();
    this.canvas = make('canvas');
    this.marks = make('.marks');
    this.extent = make('.extent', {}, this.canvas, this.marks);
    this.scroller = make('.picture', {tabIndex: 0, role: 'group', ariaLabel: 'The typical iteration'}, this.extent);
    this.extent.style.height = `${this.height}px`;
    this.status = make('p.status', {role: 'status'});
    const tools = [
      make('span.dim', {}, iteration.where),
      button('\u2212', 'Zoom out', () => this.zoomBy(1 / 2)),
      button('+', 'Zoom in', () => this.zoomBy(2)),
      keyHelp([
        ['\u2190 \u2191 \u2192 \u2193', 'move'],
        ['+ \u2212', 'zoom, as does Ctrl and the wheel'],
      ]),
    ];
    const lanes = make('.lanes', {}, this.laneNames(), this.scroller);
    this.element = section(
      'iteration',
      'A typical iteration',
      tools,
      lanes,
      make('.heading', {}, this.status, this.key()),
    );
    this.listen();
  }

  /** A lane has the `executions` of one wave slot in order, and its `stays` in the innermost region. */
  layOutLanes() {
    const {slot, row, cycle, duration, stall} = this.iteration.instructions;
    const bySlot = new Map();
    slot.forEach((_, at) => {
      const times = {begin: cycle[at], issued: cycle[at] + stall[at], end: cycle[at] + duration[at]};
      addTo(bySlot, slot[at], {slot: slot[at], row: row[at], ...times});
    });
    this.height = AXIS_HEIGHT + (this.iteration.matrix.length ? MATRIX_HEIGHT + LANE_GAP : 0);
    this.lanes = [...bySlot].map(([slot, executions]) => {
      const stays = [];
      executions.forEach(({row, begin, end}, at) => {
        const region = this.code.regions[row]?.at(-1);
        if (at && stays.at(-1).region === region) stays.at(-1).end = end;
        else stays.push({region, begin, end});
      });
      const top = this.height;
      this.height += WAVE_HEIGHT + (this.code.topics.region.length ? REGION_HEIGHT : 0) + LANE_GAP;
      return {slot, executions, stays: stays.filter((stay) => stay.region), top};
    });
  }

  laneNames() {
    const name = (tag, top, text, title) => {
      const element = make(tag, {title}, text);
      element.style.top = `${top}px`;
      return element;
    };
    return make(
      '.names',
      {},
      name('span', 0, 'cycle', "Counted from the capture's first wave"),
      this.iteration.matrix.length > 0 &&
        name('span', AXIS_HEIGHT, 'matrix (modelled)', 'When the matrix unit is busy'),
      this.lanes.map(({slot, top}) =>
        slot === this.iteration.slot
          ? name('b', top, `wave slot ${slot}`, 'The wave whose iteration this is')
          : name('span', top, `wave slot ${slot}`, 'Another wave of the same SIMD'),
      ),
    );
  }

  key() {
    const reasons = new Set(this.iteration.instructions.row.map((row) => this.code.reason[row] ?? 'other'));
    const element = legend([...reasons].sort().map((name) => ({name, label: name})));
    element.append(make('li.dim', {}, 'pale: stalled'));
    return element;
  }

  listen() {
    const {scroller} = this;
    scroller.onscroll = () => this.draw();
    scroller.onkeydown = (event) => this.onKey(event);
    this.canvas.onmousemove = (event) => (this.canvas.title = this.tooltip(this.under(event)));
    this.canvas.onclick = (event) => {
      this.choose(this.under(event));
      if (this.view.instructions.list.element.getBoundingClientRect().bottom > innerHeight) this.view.enter();
      scroller.focus({preventScroll: true});
    };
    const onWheel = (event) => {
      if (!event.ctrlKey && !event.metaKey) return;
      event.preventDefault();
      this.zoomBy(2 ** clamp(-event.deltaY / 100, -1, 1), event.clientX - scroller.getBoundingClientRect().left);
    };
    scroller.addEventListener('wheel', onWheel, {passive: false});
    new ResizeObserver(() => this.draw()).observe(scroller);
  }

  /** The pixels of one cycle. */
  get scale() {
    return (this.scroller.clientWidth * this.zoom) / Math.max(this.iteration.cycles, 1);
  }

  /** Where a cycle is in the part that is in sight. */
  xOf(cycle) {
    return cycle * this.scale - this.scroller.scrollLeft;
  }

  /** The cycle at `x` stays in its place. By default, that is the chosen execution or the middle. */
  zoomBy(factor, x = undefined) {
    const {scroller} = this;
    x ??= clamp(this.current ? this.xOf(this.current.begin) : scroller.clientWidth / 2, 0, scroller.clientWidth);
    const cycle = (scroller.scrollLeft + x) / this.scale;
    const widest = Math.min(MOST_PIXELS * this.iteration.cycles, WIDEST_PICTURE);
    this.zoom = Math.max(Math.min(this.zoom * factor, widest / scroller.clientWidth), 1);
    this.extent.style.width = `${100 * this.zoom}%`;
    scroller.scrollLeft = cycle * this.scale - x;
    this.draw();
  }

  colour(tint) {
    if (!this.colours.has(tint)) {
      this.colours.set(tint, getComputedStyle(tinted(this.canvas, tint)).getPropertyValue('--tint'));
    }
    return this.colours.get(tint);
  }

  draw() {
    const {canvas, scale, code} = this;
    const {clientWidth: width, scrollLeft} = this.scroller;
    if (!width) return;
    Object.assign(canvas, {width: width * devicePixelRatio, height: this.height * devicePixelRatio});
    Object.assign(canvas.style, {width: `${width}px`, height: `${this.height}px`});
    const context = Object.assign(canvas.getContext('2d'), {
      font: '11px system-ui, sans-serif',
      textBaseline: 'middle',
    });
    context.scale(devicePixelRatio, devicePixelRatio);
    const bar = (begin, end, top, height, colour, labels = []) => {
      const [left, right] = [begin, end].map((cycle) => clamp(cycle * scale - scrollLeft, 0, width));
      if (left >= right) return;
      context.fillStyle = colour;
      context.fillRect(left, top, right - left - (right - left > 3 ? 0.5 : 0), height);
      const label = right - left > 20 && labels.find((text) => context.measureText(text).width < right - left - 6);
      if (!label) return;
      context.fillStyle = LABEL_INK;
      context.fillText(label, left + 3, top + height / 2 + 0.5);
    };
    this.drawAxis(context, width);
    for (const [begin, end] of this.iteration.matrix)
      bar(begin, end, AXIS_HEIGHT, MATRIX_HEIGHT, this.colour('matrix'));
    for (const {executions, stays, top} of this.lanes) {
      for (const {row, begin, issued, end} of executions) {
        const colour = this.colour(code.reason[row]);
        const names = row < 0 ? ['no pc'] : [code.text[row], code.mnemonic(row)];
        const isMostlyStall = issued - begin > end - issued;
        bar(begin, issued, top, WAVE_HEIGHT, `color-mix(in srgb, ${colour} 45%, white)`, isMostlyStall ? names : []);
        bar(begin, issued, top + WAVE_HEIGHT - 2, 2, colour);
        bar(issued, end, top, WAVE_HEIGHT, colour, isMostlyStall ? [] : names);
      }
      for (const {region, begin, end} of stays) {
        const names = region.kind === 'stage' ? [region.name, `stage ${region.number}`] : [region.name];
        bar(begin, end, top + WAVE_HEIGHT + 1, REGION_HEIGHT - 1, this.colour(region.tint), names);
      }
    }
  }

  drawAxis(context, width) {
    const least = Math.max(TICK_PIXELS / this.scale, 1);
    const step = [1, 2, 5, 10]
      .map((digit) => digit * 10 ** Math.floor(Math.log10(least)))
      .find((each) => each >= least);
    const {cycle: origin} = this.iteration;
    const first = Math.ceil((origin + this.scroller.scrollLeft / this.scale) / step) * step;
    context.fillStyle = AXIS_INK;
    for (let cycle = first; this.xOf(cycle - origin) < width; cycle += step) {
      const [x, label] = [this.xOf(cycle - origin), whole(cycle)];
      context.fillRect(x, 2, 1, AXIS_HEIGHT - 3);
      if (x + 4 + context.measureText(label).width < width) context.fillText(label, x + 4, AXIS_HEIGHT / 2);
    }
  }

  nearest(lane, cycle) {
    return (
      lane &&
      heaviest(lane.executions, ({begin, end}) => (cycle < begin ? cycle - begin : Math.min(end - cycle - 0.01, 0)))
    );
  }

  /** The execution nearest to the pointer in its lane. In the matrix lane, it is the latest matrix instruction. */
  under(event) {
    const cycle = (this.scroller.scrollLeft + event.offsetX) / this.scale;
    const lane = this.lanes.findLast(({top}) => top <= event.offsetY);
    if (lane || event.offsetY < AXIS_HEIGHT) return this.nearest(lane, cycle);
    const isEarlier = ({row, issued}) => this.code.reason[row] === 'matrix' && issued <= cycle;
    const earlier = this.lanes.flatMap((each) => each.executions.filter(isEarlier));
    return earlier.length ? heaviest(earlier, ({issued}) => issued) : undefined;
  }

  timing({slot, begin, issued, end}) {
    const stalled = issued > begin ? `, ${whole(issued - begin)} of them stalled` : '';
    const cycle = whole(this.iteration.cycle + begin);
    return `slot ${slot} at cycle ${cycle}, for ${counted(end - begin, 'cycle')}${stalled}`;
  }

  tooltip(execution) {
    if (!execution) return '';
    const {pc, text, regions} = this.code;
    const {row} = execution;
    const about =
      row < 0 ? ['An instruction with no pc'] : [`${pc[row]} ${text[row]}`, ...regions[row].map(({name}) => name)];
    return [...about, this.timing(execution)].join('\n');
  }

  choose(execution) {
    if (execution?.row >= 0) this.view.choose({row: execution.row, execution});
    else if (execution) this.mark(null, execution);
  }

  /** Marks every execution of a row. The current one is `execution`, or else the first in the typical wave. */
  mark(row, execution = undefined) {
    const all = this.lanes.flatMap(({executions}) =>
      executions.filter((each) => each.row === row || each === execution),
    );
    const {cycles, slot} = this.iteration;
    this.current = execution ?? all.find((each) => each.slot === slot) ?? all[0];
    const marks = all.map((each) => {
      const [left, right] = [each.begin, each.end].map((cycle) => (100 * clamp(cycle, 0, cycles)) / cycles);
      const element = make(each === this.current ? 'i.current' : 'i');
      const top = `${this.laneOf(each).top}px`;
      Object.assign(element.style, {left: `${left}%`, width: `${right - left}%`, top, height: `${WAVE_HEIGHT}px`});
      return element;
    });
    this.marks.replaceChildren(make('', {}, marks));
    const name = this.code.pc[row] ?? 'An instruction with no pc';
    this.status.textContent = this.current
      ? `${name} runs in ${this.timing(this.current)}.`
      : row === null
        ? ''
        : `${name} does not run on this SIMD in this stretch.`;
    if (!this.current) return;
    const {clientWidth: width} = this.scroller;
    const x = this.xOf(this.current.begin);
    if (x > width || this.xOf(this.current.end) < 0) this.scroller.scrollLeft += x - width / 2;
  }

  laneOf({slot}) {
    return this.lanes.find((lane) => lane.slot === slot);
  }

  onKey(event) {
    const from = this.current ?? this.lanes[0].executions[0];
    const lane = this.laneOf(from);
    const along = (step) => this.choose(lane.executions[lane.executions.indexOf(from) + step]);
    const across = (step) => this.choose(this.nearest(this.lanes[this.lanes.indexOf(lane) + step], from.begin));
    const action = {
      ArrowLeft: () => along(-1),
      ArrowRight: () => along(1),
      ArrowUp: () => across(-1),
      ArrowDown: () => across(1),
      '+': () => this.zoomBy(2),
      '=': () => this.zoomBy(2),
      '-': () => this.zoomBy(1 / 2),
    }[event.key];
    if (!action || hasModifier(event)) return;
    event.preventDefault();
    action();
  }
}
