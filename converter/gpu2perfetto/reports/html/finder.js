// The box that finds text. It counts the matches, marks them, goes through them, and can hide all else.

/**
 * `search()` gives the matches, by asking `holds` and `isPlace`, and `show()` shows the lists again with their marks
 * and the filter. `go(match)` goes to one, and `leave()` gives the keyboard back to the list.
 */
class Finder {
  constructor({label, search, show, go, leave}) {
    Object.assign(this, {search, show, go, wanted: '', matches: []});
    this.box = make('input.finder', {type: 'search', placeholder: label, ariaLabel: label});
    this.box.oninput = () => this.find();
    this.box.onkeydown = (event) => {
      if (event.key === 'Enter') this.step(event.shiftKey ? -1 : 1);
      else if (event.key === 'Escape') leave();
      else return;
      event.preventDefault();
    };
    this.count = make('span.count', {role: 'status'});
    this.filter = make('input.filter', {type: 'checkbox', onchange: () => this.showMatches()});
    this.element = make(
      '.tools',
      {},
      this.box,
      button('\u2191', 'Previous match', () => this.step(-1)),
      button('\u2193', 'Next match', () => this.step(1)),
      make('label', {}, this.filter, ' Only matches'),
      this.count,
    );
  }

  get isFiltering() {
    return this.filter.checked && this.wanted !== '';
  }

  stopFiltering() {
    this.filter.checked = false;
    this.show();
  }

  find() {
    this.wanted = this.box.value.trim().toLowerCase();
    this.pattern = new RegExp(this.wanted.replace(/[^\w\s]/g, '\\$&'), 'gi');
    this.place = /^(?:(.*):)?(\d+)$/.exec(this.wanted);
    this.matches = this.wanted ? this.search() : [];
    this.at = null;
    this.showMatches();
  }

  /** A filter may hide the chosen row, so it goes to a match. */
  showMatches() {
    this.show();
    if (this.isFiltering && this.matches.length) this.go(this.matches[(this.at ??= 0)]);
    this.showCount();
  }

  showCount() {
    const {length} = this.matches;
    const count = length ? counted(length, 'match', 'matches') : 'No match';
    this.count.textContent = this.wanted && (this.at === null ? count : `${whole(this.at + 1)} of ${count}`);
    this.box.ariaInvalid = this.wanted !== '' && !length;
  }

  step(step) {
    const {length} = this.matches;
    if (!length) return;
    this.at = ((this.at ?? (step > 0 ? -1 : 0)) + step + length) % length;
    this.go(this.matches[this.at]);
    this.showCount();
  }

  holds(text) {
    return this.wanted !== '' && text.toLowerCase().includes(this.wanted);
  }

  /** Whether the user typed this line's number, alone or after the end of its path. */
  isPlace(path, line) {
    return Number(this.place?.[2]) === line && path.toLowerCase().endsWith(this.place[1] ?? '');
  }

  /** The part of a text from `first` to `stop`, with marks around what was typed. */
  marked(text, first = 0, stop = text.length) {
    const parts = [];
    for (const {index, 0: match} of this.wanted ? text.matchAll(this.pattern) : []) {
      const [begin, end] = [index, index + match.length].map((at) => clamp(at, first, stop));
      if (begin < end) parts.push(text.slice(first, begin), make('mark', {}, text.slice(begin, end)));
      first = end;
    }
    return [...parts, text.slice(first, stop)];
  }
}
