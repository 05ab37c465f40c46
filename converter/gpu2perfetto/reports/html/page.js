// The frame of a page: the choice of a capture or kernel, the address, the theme, and the keys that work everywhere.

const THEME_KEY = 'gpu2perfetto theme';

/** A browser may refuse storage to a local file. Then the theme lasts only until the page is loaded again. */
function withStorage(use) {
  try {
    return use(localStorage);
  } catch {
    return null;
  }
}

function themeButton() {
  const {dataset} = document.documentElement;
  // On a busy machine, Chromium loses the storage of a local file that uses it before its first frame.
  requestAnimationFrame(() => {
    const stored = withStorage((storage) => storage.getItem(THEME_KEY));
    if (stored) dataset.theme = stored;
  });
  const change = () => {
    const isDark = dataset.theme ? dataset.theme === 'dark' : matchMedia('(prefers-color-scheme: dark)').matches;
    dataset.theme = isDark ? 'light' : 'dark';
    withStorage((storage) => storage.setItem(THEME_KEY, dataset.theme));
  };
  return Object.assign(button('Light or dark', 'Light or dark theme', change), {id: 'theme'});
}

/** A click on a link moves things under the pointer, so the second half of a double click must do nothing. */
function ignoreSecondClicks() {
  let isOnLink = false;
  const onMouse = (event) => {
    if (event.detail < 2) {
      isOnLink = event.target.closest('.flame, .picture, button.topic, .link') !== null;
    } else if (isOnLink) {
      event.preventDefault();
      event.stopPropagation();
    }
  };
  for (const type of ['mousedown', 'click']) document.addEventListener(type, onMouse, {capture: true});
}

/**
 * Shows one of several subjects at a time, and keeps the user's place in the address.
 *
 * `makeView(number)` gives a subject's `elements`, and its `listing` if it has one. A listing gives its `place` as an
 * object, and `restore(place)` goes there. With an empty place, it goes to where it begins.
 */
class Page {
  constructor(noun, labels, makeView) {
    Object.assign(this, {noun, labels, makeView, main: make('main')});
    this.chooser = chooser(`${noun}s`, labels, (number) => {
      this.show({[noun]: number + 1});
      this.write({});
    });
    const subjects = labels.length > 1 && [make('b', {}, `${counted(labels.length, noun)}:`), this.chooser];
    const header = make('header', {}, make('b', {}, `gpu2perfetto ${figures.version}`), subjects, themeButton());
    document.body.append(header, this.main);
    ignoreSecondClicks();
    document.addEventListener('keydown', (event) => this.onKey(event));
    for (const type of ['click', 'change', 'keyup']) document.addEventListener(type, (event) => this.notePlace(event));
    history.scrollRestoration = 'manual';
    addEventListener('popstate', () => this.read());
    this.read();
  }

  read() {
    this.show(Object.fromEntries(new URLSearchParams(location.hash.slice(1))));
  }

  show({[this.noun]: subject, ...place}) {
    const number = subject - 1 in this.labels ? subject - 1 : 0;
    if (number !== this.number) {
      const {elements, listing} = this.makeView(number);
      this.number = this.chooser.selectedIndex = number;
      this.listing = listing;
      this.main.replaceChildren(...elements.filter(Boolean));
      document.title = this.main.querySelector('h1').textContent;
    }
    this.listing?.restore(place);
    if (this.listing && Object.keys(place).length) this.listing.enter();
    else scrollTo(0, 0);
    this.noted = JSON.stringify(this.listing?.place);
    this.isStepping = false;
  }

  /** A jump is one step for the browser's Back, and so is a whole run of moves by key. */
  notePlace(event) {
    const place = this.listing?.place;
    if (JSON.stringify(place) === this.noted) return;
    this.noted = JSON.stringify(place);
    const isStep = event.type === 'keyup' && (event.target.matches('.finder') || !/^(Enter|\d)$/.test(event.key));
    this.write(place, isStep && this.isStepping);
    this.isStepping = isStep;
  }

  write(place, replaces = false) {
    const subject = this.labels.length > 1 ? this.number + 1 : undefined;
    const parts = Object.entries({[this.noun]: subject, ...place}).filter(([, value]) => value !== undefined);
    const address = new URL(location);
    address.hash = String(new URLSearchParams(parts)).replaceAll('%3A', ':');
    history[replaces ? 'replaceState' : 'pushState'](null, '', address);
  }

  onKey(event) {
    if (hasModifier(event) || event.target.matches('.finder') || !this.listing) return;
    if (event.key === '/') {
      this.listing.enter();
      this.listing.finder.box.select();
      this.listing.finder.box.focus();
    } else if (/^[1-9]$/.test(event.key)) {
      this.listing.goToCause?.(event.key - 1);
    } else {
      return;
    }
    event.preventDefault();
  }
}
