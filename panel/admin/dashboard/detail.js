// All about the chosen breaker.
import { $, el, fill, setBadge, setText, svg } from './dom.js';
import { OUTCOMES, drawLatency, drawTraffic } from './plots.js';
import { ask } from './service.js';
import { clock, count, failedShare, judge, latency, percent, probe, rate, sentence, since, spread, why } from './words.js';

let shownID, loading;

const tr = (...cells) => el('tr', '', ...cells);
const td = (className, ...children) => el('td', className, ...children.filter(Boolean));

function story(b, now) {
  const parts = [];
  if (b.verdict.kind === 'silent') return 'No instance that has this breaker is answering.';
  if (b.state !== 'closed') {
    parts.push(`${b.force ? 'Since' : 'Tripped at'} ${clock(now - (b.outageMillis ?? 0))}${b.outageLonger ? ' or earlier' : ''}`);
  } else if (!b.force) {
    parts.push(b.cause ? `Closed since ${clock(now - b.ageMillis)}` : 'Has never tripped');
  }
  parts.push(why(b), spread(b), probe(b));
  return parts.filter(Boolean).map((part) => `${sentence(part)}.`).join(' ');
}

export function showDetail(b, frame) {
  $('detail').hidden = !b;
  if (b?.id !== shownID) {
    shownID = b?.id;
    for (const id of ['d-result', 'd-instances', 'd-transitions', 'd-settings', 'd-defaults']) $(id).replaceChildren();
  }
  if (!b) return;
  setText($('d-id'), b.id);
  setBadge($('d-badge'), b.verdict);
  setText($('d-story'), story(b, frame.time));
  setText($('d-error'), b.error ?? '');
  for (const button of $('controls').children) button.disabled = !frame.control;
  if (!frame.control) setText($('d-result'), 'Control is off: the service has no admin token.');
  $('d-fleet').hidden = !b.tally;

  setText($('d-load'), `${rate(b.throughput ?? 0)} over the last minute · ${count(b.inFlight ?? 0)} in flight`);
  setText($('d-latency'), `┅ p99 ${latency(b.p99Micros)} · ━ median ${latency(b.medianMicros)}${b.tally ? ' · slowest instance' : ''}`);
  drawTraffic($('traffic'), b.series);
  drawLatency($('latency'), b.series);
  fill($('legend'), OUTCOMES.map((outcome) => el('li', b.totals[outcome] ? '' : 'soft',
    svg('svg', { 'aria-hidden': true }, svg('rect', { class: outcome, width: 12, height: 12 })),
    `${sentence(outcome)} ${count(b.totals[outcome])}`)));
}

// loadDetail fetches what the stream leaves out: transitions, settings and instances.
export async function loadDetail(id, frame) {
  const path = `breaker?${new URLSearchParams({ id, scope: frame.scope })}`;
  if (path === loading) return;
  loading = path;
  // The stream reports a service that is away, and the next frame asks again.
  const detail = await ask(path).catch(() => undefined);
  if (path !== loading) return;
  loading = undefined;
  if (!detail || id !== shownID) return;

  const transitions = (detail.transitions ?? []).toReversed().map((t) => tr(
    td('tight soft', clock(t.time)), td('tight', t.from === t.to ? `stays ${t.to}` : `${t.from} → ${t.to}`),
    td('', sentence(t.reason), t.error && el('span', 'error', t.error))));
  fill($('d-transitions'), transitions.length ? transitions : [tr(td('soft', 'None yet.'))]);

  const settings = detail.settings ?? [], builtIn = (s) => s.source.endsWith(' preset');
  fill($('d-settings'), settings.filter((s) => !builtIn(s)).map(settingRow));
  fill($('d-defaults'), settings.filter(builtIn).map(settingRow));

  // An instance that fell silent before it sent anything may have this breaker too.
  const instances = detail.instances ?? [], named = new Set(instances.map((i) => i.name));
  const all = [...instances, ...(frame.instances ?? []).filter((i) => i.silent && !named.has(i.name))];
  fill($('d-instances'), all.sort((a, b) => place(a) - place(b)).map((i) => instanceRow(i, frame)));
}

const place = (instance) => judge(instance).rank;

function settingRow(s) {
  return tr(td('', s.key), td('', s.value), td('soft', s.source, s.path && el('small', '', s.path), s.note && el('small', '', s.note)));
}

function instanceRow(i, frame) {
  const name = td('', i.name, i.name === frame.fleet.instance && el('small', '', 'this instance'));
  const badge = setBadge(el('span', 'badge'), judge(i));
  if (i.silent) return tr(name, td('', badge, el('small', '', i.state ? `last seen ${i.state}` : 'no answer')), td(''), td(''), td(''));
  const note = [since(i), why(i)].filter(Boolean).join(': ');
  return tr(name, td('', badge, note && el('small', '', note)), td('number', rate(i.throughput ?? 0)),
    td('number', i.rolling ? percent(failedShare(i)) : '–'), td('number', latency(i.p99Micros)));
}
