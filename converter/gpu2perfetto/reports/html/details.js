// The sentences under the listing, about the chosen instruction.

const MOST_LINKS = 8;

const sentence = (...parts) => make('p', {}, parts);
const separated = (parts) => parts.map((part, number) => [number > 0 && ', ', part]);

/** Whether a cause already has a pattern's words. */
const tells = (cause, pattern) => cause.text.includes(pattern.text);

/** Links to the last of some rows, and one that brings the others. */
function rowLinks(view, rows) {
  const {code} = view;
  const links = (some) =>
    separated(some.map((row) => link(`${code.mnemonic(row)} ${code.pc[row]}`, () => view.follow(row))));
  const showAll = () => {
    element.replaceChildren(make('span', {}, links(rows)));
    element.querySelector('.link').focus();
  };
  const others = rows.length - MOST_LINKS;
  const more = others > 0 && [' and ', link(`${whole(others)} before them`, showAll)];
  const element = make('span', {}, links(rows.slice(-MOST_LINKS)), more);
  return element;
}

function placeSentence(view, row) {
  const {pc, text, chain} = view.code;
  const places = chain[row].map((place, depth) => [
    depth ? ' inlined at ' : ' ',
    link(`${place.file.name}:${place.line}`, () => view.choose({row, line: place})),
    place.line === place.file.collapsed && make('span', {title: COLLAPSED}, ' (collapsed)'),
    place.within && ` in ${place.within}`,
  ]);
  return sentence(make('code', {}, `${pc[row]}  ${text[row]}`), places);
}

function costSentence(view, row) {
  const {hits, stall, reason, live_vgprs: live, regions} = view.code;
  const stalled = stall[row] > 0 && `, and stalled for ${counted(stall[row], 'cycle')} (${reason[row]})`;
  return sentence(
    hits[row] ? [`It ran ${counted(hits[row], 'time')}`, stalled, '.'] : 'No traced wave ran it.',
    live[row] !== null && ` Live VGPRs: ${live[row]}.`,
    regions[row].length > 0 && [' In ', separated(regions[row].map((each) => view.topicLink(each.name, each))), '.'],
  );
}

function linkSentences(view, row) {
  const {capture, loopHeads, loadsOf, waitsCovering, targetOf, branchesTo, taken, hits, waited_for: stall} = view.code;
  const about = (links, opening, ending) => links.has(row) && sentence(opening, rowLinks(view, links.get(row)), ending);
  const [lead, wait] = capture.wait_medians[row] ?? [];
  const timing =
    wait !== undefined && ` The last is issued ${whole(lead)} cycles earlier; the stall is ${whole(wait)} (medians).`;
  const loop = loopHeads.get(row);
  return [
    loop && sentence(`Head of ${loop.name}: ${loop.summary}.`),
    about(loadsOf, 'Waits for ', ['.', timing]),
    about(waitsCovering, 'Awaited by ', stall[row] ? `, for ${counted(stall[row], 'cycle')} in all.` : '.'),
    about(targetOf, 'Branches to ', `, taken ${whole(taken[row])} of ${counted(hits[row], 'time')}.`),
    about(branchesTo, 'Reached from ', '.'),
  ];
}

/** A cause or a pattern, in its own words. */
function topicSentence({title, text, advice, moment}) {
  const look = moment && ` In the trace, look at ${moment}.`;
  return sentence(make('b', {}, `${title}. `), text, look, advice && make('span.dim', {}, ` Try: ${advice}`));
}

function describe(view) {
  const {row, topic, code} = view;
  if (row === null) return [make('p.dim', {}, 'This line has no instructions.')];
  const patterns = code.patternsAt.get(row) ?? [];
  const topics = topic?.topic === 'cause' ? [topic, ...patterns.filter((each) => !tells(topic, each))] : patterns;
  return [placeSentence(view, row), costSentence(view, row), linkSentences(view, row), topics.map(topicSentence)];
}
