// The page's state, and the verdict at its top.
import { askForToken, control } from './control.js';
import { loadDetail, showDetail } from './detail.js';
import { $, setText } from './dom.js';
import { setUpList, showList } from './list.js';
import { Series } from './plots.js';
import { follow, setToken, token } from './service.js';
import { clock, count, judge, plural, sentence, some, span } from './words.js';

const STALE_AFTER = 4000, HIDDEN_FOR = 120_000;
const page = document.body.classList;

let scope = 'fleet'; // A service that has no fleet answers for itself.
let frame, series = new Map(), heardAt = Date.now(), problem, stop;
let chosen = linkedID();

function linkedID() {
  return new URLSearchParams(location.hash.slice(1)).get('id') ?? undefined;
}

function connect() {
  stop?.();
  stop = follow(`dashboard.stream?scope=${scope}`, receive, (error) => {
    problem = error;
    showLink();
  });
}

function receive(next) {
  const before = series, instances = next.instances?.filter((i) => !i.silent).map((i) => i.name).join('\n');
  [frame, series, heardAt, problem] = [next, new Map(), Date.now(), undefined];
  for (const b of frame.breakers) {
    b.verdict = judge(b);
    b.series = before.get(b.id) ?? new Series();
    b.series.add(b, frame.time, instances);
    series.set(b.id, b.series);
  }
  // Within a kind the order is by id, so that rows stay put under the pointer.
  frame.breakers.sort((a, b) => a.verdict.rank - b.verdict.rank || (a.id < b.id ? -1 : 1));
  chosen ??= frame.breakers[0]?.id;
  showVerdict();
  showLink();
  showBreakers();
  if (series.has(chosen)) loadDetail(chosen, frame);
}

function showVerdict() {
  const { breakers, fleet, instances } = frame, kinds = Object.groupBy(breakers, (b) => b.verdict.kind);
  const tell = (kind, words = kind) => kinds[kind] && `${count(kinds[kind].length)} ${words}`;
  const trouble = [tell('open'), tell('half-open'), tell('failing')].filter(Boolean).join(', ');
  const silent = instances?.filter((i) => i.silent).map((i) => i.name) ?? [];
  const alone = frame.fleetUnreachable || (fleet && !fleet.connected);
  const calm = silent.length || alone ? 'No trouble in sight' : 'No breaker is in trouble';
  setText($('headline'), trouble || (breakers.length ? calm : 'No breakers yet'));
  document.querySelector('header').dataset.tone = kinds.open ? 'bad' : trouble || silent.length || alone ? 'warn' : 'good';
  setText($('subline'), [
    plural(breakers.length, 'breaker'), tell('shadow', 'forced closed'),
    instances ? `${plural(instances.length, 'instance')} of ${fleet.name}` : fleet && `instance ${fleet.instance}`,
    fleet?.dropped && `${plural(fleet.dropped, 'bad message')} dropped`,
  ].filter(Boolean).join(' · '));

  notify('fleet-notice', [
    fleet?.problem && `${sentence(fleet.problem)}.`,
    alone && 'The fleet cannot be reached, so this page shows and controls one instance only.',
    silent.length && `Silent, and left out of the sums: ${some(silent)}.`,
  ].filter(Boolean).join(' '));
  page.toggle('fleet', frame.scope === 'fleet');
  $('scope').hidden = !fleet;
  for (const button of $('scope').children) button.ariaPressed = button.value === scope;
}

function notify(id, text) {
  $(id).hidden = !text;
  setText($(id), text);
}

function showLink() {
  const age = Date.now() - heardAt, stale = age > STALE_AFTER || Boolean(problem), locked = problem?.status === 401;
  const cause = problem?.status ? `${sentence(problem.message)}.` : 'The service is not answering.';
  page.toggle('stale', stale);
  setText($('link'), !frame ? 'Not connected' : stale ? `Stale for ${span(age)}` : 'Live');
  notify('stale', locked ? `${token() ? 'That token was refused.' : 'This service needs its admin token.'} Choose “Enter token”.`
    : stale ? `${frame ? `Stale: this is how things stood at ${clock(heardAt)}. ` : ''}${cause} Trying again.`
    : token() && frame?.control && !frame.trusted ? 'That token was refused.' : '');
  $('unlock').hidden = !locked && !frame?.control;
  setText($('unlock'), frame?.trusted && !locked ? 'Forget token' : 'Enter token');
  document.title = `${stale ? 'Stale' : $('headline').textContent} – circuit breakers`;
}

function showBreakers() {
  if (!frame) return;
  const words = $('filter').value.toLowerCase().split(/\s+/).filter(Boolean), troubleOnly = $('trouble-only').checked;
  const matches = (b) => words.every((word) => b.id.toLowerCase().includes(word) || b.verdict.label.toLowerCase().includes(word));
  const shown = frame.breakers.filter((b) => (b.verdict.trouble || !troubleOnly) && matches(b));
  notify('empty', shown.length ? '' : frame.breakers.length ? 'No breaker matches.' : 'A breaker appears here when the service first asks for it.');
  if (!series.has(chosen)) page.remove('inspecting');
  showList(shown, chosen);
  showDetail(frame.breakers.find((b) => b.id === chosen), frame);
}

function choose(id, inspect) {
  chosen = id;
  history.replaceState(null, '', `#${new URLSearchParams({ id })}`);
  page.toggle('inspecting', inspect);
  showBreakers();
  if (inspect) $('detail').focus();
  if (frame) loadDetail(id, frame);
}

function backToList() {
  page.remove('inspecting');
  $('list').focus();
}

setUpList(choose);
page.toggle('inspecting', chosen !== undefined);
$('filter').addEventListener('input', showBreakers);
$('trouble-only').addEventListener('change', showBreakers);
$('back').addEventListener('click', backToList);
$('unlock').addEventListener('click', async () => {
  if (frame?.trusted && problem?.status !== 401) setToken('');
  else if (!(await askForToken())) return;
  connect();
});
$('scope').addEventListener('click', ({ target }) => {
  if (!target.value || target.value === scope) return;
  scope = target.value;
  for (const id of series.keys()) series.set(id, undefined);
  connect();
});
$('controls').addEventListener('click', async ({ target }) => {
  if (target.value && (await control(target, chosen, frame.fleet ? scope : 'instance', frame))) connect();
});
addEventListener('hashchange', () => linkedID() !== undefined && choose(linkedID(), true));
addEventListener('resize', showBreakers);
addEventListener('keydown', (event) => {
  if (event.target.closest('dialog')) return;
  if (event.key === 'Escape') backToList();
  if (event.key === '/' && event.target !== $('filter')) {
    event.preventDefault();
    backToList();
    $('filter').focus();
  }
});

// A forgotten tab gives up its place, and stops making the fleet report.
let parting;
document.addEventListener('visibilitychange', () => {
  clearTimeout(parting);
  if (document.hidden) parting = setTimeout(() => (stop = stop?.()), HIDDEN_FOR);
  else if (!stop) connect();
});
setInterval(showLink, 1000);
connect();
