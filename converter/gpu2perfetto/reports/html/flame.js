// The flame graph: the tree of reports/code_tree.py, with the root on top.

const MEASURES = [
  ['simd_cycles', 'SIMD cycles'],
  ['latency', 'wave cycles'],
  ['stall', 'stalled wave cycles'],
];
const NARROWEST = 0.002; // of the width; narrower nodes are drawn as one
const READABLE = 0.02;
const FLAME_ROW = 22;

class FlameGraph {
  constructor(listing) {
    const {code} = listing;
    Object.assign(this, {listing, code});
    const {nodes, holders} = pooled(code.capture.tree);
    this.nodes = nodes.map(([, kind, name]) => ({kind, name, children: []}));
    nodes.forEach(([parent], number) => this.adopt(this.nodes[parent], this.nodes[number]));
    code.ran.forEach((row, at) =>
      this.adopt(this.nodes[holders[at]], {kind: 'instruction', name: code.text[row], row, children: []}),
    );
    this.zoomed = this.focused = this.root = this.nodes[0];
    this.order = 'cost';
    this.graph = make('.flame', {role: 'group', ariaLabel: 'Flame graph', onkeydown: (event) => this.onKey(event)});
    const tools = [
      chooser(
        'Width of a node',
        MEASURES.map(([, unit]) => `By ${unit}`),
        (number) => this.weigh(number),
      ),
      chooser('Order', ['Largest first', 'Program order'], (number) => {
        this.order = number ? 'first' : 'cost';
        this.draw();
      }),
      link('Show it in the listing', () => listing.enter()),
      keyHelp([
        ['\u2190 \u2191 \u2192 \u2193', 'move'],
        ['Enter', 'zoom in'],
        ['Esc', 'zoom out'],
      ]),
    ];
    this.element = section('flame', 'Cycles by code', tools, this.graph);
    this.weigh(0);
  }

  adopt(parent, child) {
    child.parent = parent;
    parent?.children.push(child);
  }

  weigh(measure) {
    const column = this.code[MEASURES[measure][0]];
    const visit = (node) => {
      const depth = largest(node.children.map(visit));
      node.cycles = node.row === undefined ? sum(node.children.map((child) => child.cycles)) : column[node.row];
      node.first = node.row ?? node.children.reduce((first, child) => Math.min(first, child.first), Infinity);
      return depth + 1;
    };
    this.unit = MEASURES[measure][1];
    this.graph.style.height = `${visit(this.root) * FLAME_ROW}px`;
    this.draw();
  }

  draw() {
    const hadFocus = this.graph.contains(document.activeElement);
    this.drawn = new Map();
    this.graph.replaceChildren();
    const path = [];
    for (let node = this.zoomed; node; node = node.parent) path.unshift(node);
    path.slice(0, -1).forEach((node, depth) => this.drawNode(node, depth, 0, 1).classList.add('above'));
    this.drawTree(this.zoomed, path.length - 1, 0, 1);
    this.focusOn(this.drawn.has(this.focused) ? this.focused : this.zoomed, hadFocus);
  }

  drawTree(node, depth, left, width) {
    this.drawNode(node, depth, left, width);
    if (node.kind === 'group') return;
    let narrowFrom = left;
    const drawNarrow = () =>
      left > narrowFrom && this.place(make('.node.rest'), depth + 1, narrowFrom, left - narrowFrom);
    for (const child of this.arranged(node, width)) {
      const childWidth = (width * child.cycles) / node.cycles;
      if (childWidth >= NARROWEST) {
        drawNarrow();
        this.drawTree(child, depth + 1, left, childWidth);
        narrowFrom = left + childWidth;
      }
      left += childWidth;
    }
    drawNarrow();
  }

  /** A node's children in the chosen order. By cost, instructions that are too narrow to read go by their mnemonic. */
  arranged(node, width) {
    const children = node.children.filter((child) => child.cycles);
    if (this.order === 'first') return children.sort((a, b) => a.first - b.first);
    const alike = new Map();
    for (const child of children) {
      const isSmall = child.row !== undefined && (width * child.cycles) / node.cycles < READABLE;
      addTo(alike, isSmall ? this.code.mnemonic(child.row) : child, child);
    }
    const group = ([mnemonic, members]) =>
      members.length === 1
        ? members[0]
        : {
            kind: 'group',
            name: `${mnemonic} \u00d7${members.length}`,
            parent: node,
            children: members,
            cycles: sum(members.map((member) => member.cycles)),
          };
    return [...alike].map(group).sort((a, b) => b.cycles - a.cycles);
  }

  drawNode(node, depth, left, width) {
    const share = percent(node.cycles / (this.root.cycles || 1));
    const title = `${node.name}\n${whole(node.cycles)} ${this.unit}, ${share}`;
    const element = make(
      `button.node.${node.kind}`,
      {type: 'button', title, tabIndex: -1, onclick: () => this.choose(node)},
      width >= READABLE && [make('span', {}, node.name), width > 0.08 && make('small', {}, share)],
    );
    const leaf = node.kind === 'group' ? node.children[0] : node;
    if (leaf.row !== undefined) tinted(element, this.code.tintOf(leaf.row));
    this.drawn.set(node, {element, depth});
    return this.place(element, depth, left, width);
  }

  place(element, depth, left, width) {
    Object.assign(element.style, {top: `${depth * FLAME_ROW}px`, left: `${100 * left}%`, width: `${100 * width}%`});
    this.graph.append(element);
    return element;
  }

  /** Only one node is a tab stop. The arrow keys reach the others. */
  focusOn(node, takeFocus = true) {
    if (this.drawn.has(this.focused)) this.drawn.get(this.focused).element.tabIndex = -1;
    this.focused = node;
    this.drawn.get(node).element.tabIndex = 0;
    if (takeFocus) this.drawn.get(node).element.focus({preventScroll: true});
  }

  /** Zooms in on a node and finds it in the listing. Only an instruction, which has nothing inside, scrolls there. */
  choose(node) {
    const leaves = (each) => (each.row === undefined ? each.children.flatMap(leaves) : [each]);
    const instructions = leaves(node);
    this.focusOn(node, false);
    const isLast = node.kind === 'instruction' || node.kind === 'group';
    if (!isLast) {
      this.zoomed = node;
      this.draw();
    }
    if (node === this.root || !instructions.length) return;
    const {row} = heaviest(instructions, (leaf) => leaf.cycles);
    this.listing.choose({row, related: instructions.map((leaf) => leaf.row)});
    if (isLast) this.listing.enter();
  }

  onKey(event) {
    const {depth} = this.drawn.get(this.focused);
    const level = [...this.drawn].filter(([, drawn]) => drawn.depth === depth).map(([node]) => node);
    const moves = {
      ArrowLeft: level[level.indexOf(this.focused) - 1],
      ArrowRight: level[level.indexOf(this.focused) + 1],
      ArrowUp: this.focused.parent,
      ArrowDown: [...this.drawn.keys()].find((node) => node.parent === this.focused),
    };
    if (event.key === 'Escape') this.choose(this.root);
    else if (!(event.key in moves)) return;
    else if (moves[event.key]) this.focusOn(moves[event.key]);
    event.preventDefault();
  }
}
