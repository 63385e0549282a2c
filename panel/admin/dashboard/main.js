// What the user has chosen to see, and the events that change it.
import { readAddress, smallScreen, writeAddress } from './address.js';
import { control } from './control.js';
import { showDetail } from './detail.js';
import { askForToken } from './dialog.js';
import { $, notify } from './dom.js';
import { isLocked, showHeader, showLink } from './header.js';
import { matchesFilter, setUpList, showList } from './list.js';
import { feed, follow } from './overview.js';
import { setToken } from './service.js';
import { addSample } from './sparks.js';
import { quoted } from './words.js';

// view.id is the chosen breaker, and view.instance the one instance that is shown, or empty for all.
const view = readAddress();
// inspecting is whether a small screen shows the details in place of the list.
let inspecting = view.id !== undefined;
// errorsByID keeps the text of an outage's error while instances that lack it answer.
let errorsByID = new Map();

const connect = () => follow(view.instance, receive);

function receive() {
  if (feed.problem?.kind === 'NoInstance') {
    const missing = view.instance;
    chooseInstance('');
    return notify('address-notice', `The fleet has no instance ${quoted(missing)} now, so this page shows them all.`);
  }
  if (isLocked()) forget();
  else if (!feed.problem) takeIn(feed.frame);
  show();
}

function takeIn(frame) {
  addSample(frame);
  const notClosed = frame.breakers.filter((b) => frame.trusted && b.state !== 'closed');
  errorsByID = new Map(notClosed.map((b) => [b.id, (b.error ??= errorsByID.get(b.id))]));
  view.id ??= frame.breakers.find(matchesFilter())?.id;
}

function forget() {
  feed.frame = undefined;
  errorsByID.clear();
}

function show() {
  const { frame } = feed, matches = matchesFilter();
  // A chosen breaker that stops matching by itself stays, so that the buttons do not pass to another.
  const breakers = frame?.breakers.filter((b) => b.id === view.id || matches(b)) ?? [];
  document.querySelector('main').hidden = !frame;
  document.body.classList.toggle('inspecting', inspecting);
  showHeader(view.instance);
  notify('empty', frame && !breakers.length && (frame.breakers.length ? 'No breaker matches.' : 'A breaker appears here when the service first asks for it.'));
  showList(breakers, view.id);
  showDetail(view.id, frame);
  writeAddress({ ...view, id: inspecting || !smallScreen.matches ? view.id : undefined });
}

function choose(id, inspect) {
  if (inspect && smallScreen.matches) writeAddress({ ...view, id }, true);
  [view.id, inspecting] = [id, inspect];
  show();
  $('detail').scrollTop = 0;
  if (inspect) $('detail').focus();
}

function chooseInstance(instance) {
  if (instance === view.instance) return;
  view.instance = instance;
  errorsByID.clear();
  notify('address-notice', '');
  connect();
}

function filter() {
  const matching = feed.frame?.breakers.filter(matchesFilter()) ?? [];
  choose(matching.some((b) => b.id === view.id) ? view.id : matching[0]?.id, false);
}

function backToList() {
  inspecting = false;
  show();
  $('list').focus();
}

setUpList(choose);
$('filter').addEventListener('input', filter);
$('trouble-only').addEventListener('change', filter);
$('back').addEventListener('click', () => (history.state?.fromList ? history.back() : backToList()));
$('unlock').addEventListener('click', async () => {
  if (feed.frame?.trusted) {
    setToken('');
    forget();
  } else if (!(await askForToken())) return;
  show();
  connect();
});
$('scope').addEventListener('click', ({ target }) => {
  if (!target.value) return;
  const { servedBy, instances } = feed.frame, self = instances?.find((i) => i.key && i.key === servedBy.key) ?? servedBy;
  chooseInstance(target.value === 'fleet' ? '' : view.instance || self.name);
});
$('detail').addEventListener('click', async ({ target }) => {
  if (target.dataset.id) choose(target.dataset.id, true);
  else if (target.dataset.instance) chooseInstance(target.dataset.instance);
  else if (target.parentNode === $('controls') && (await control(target))) connect();
});
addEventListener('popstate', () => {
  const { id, instance } = readAddress();
  chooseInstance(instance);
  if (id === undefined) return backToList();
  [view.id, inspecting] = [id, true];
  show();
});
addEventListener('resize', show);
addEventListener('keydown', (event) => {
  if (event.target.closest('dialog')) return;
  if (event.key === 'Escape') backToList();
  if (event.key === '/' && event.target !== $('filter')) {
    event.preventDefault();
    backToList();
    $('filter').focus();
  }
});
setInterval(showLink, 1000);
connect();
