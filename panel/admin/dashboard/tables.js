// The tables about the chosen breaker.
import { $, el, fill, setBadge, setText } from './dom.js';
import { failedShare, inTrouble, lasted, look } from './health.js';
import { clock, count, latency, plural, rate, sentence, some, span, visible } from './words.js';

const tr = (...cells) => el('tr', '', ...cells);
const td = (className, ...children) => el('td', className, ...children.filter(Boolean));
const small = (text) => text && el('small', '', text);
const errorText = (text) => text && el('span', 'error', text);

// fillTable hides a table's section while it has no rows.
function fillTable(id, rows) {
  $(id).closest('section').hidden = !rows.length;
  fill($(id), rows);
}

// showTables empties them if there is no closeup.
export function showTables(c, frame, backends) {
  const several = c?.instances?.length > 1;
  fillTable('d-incidents', c?.incidents.toReversed().map((i) => incidentRow(i, c.time)) ?? []);
  fillTable('d-errors', c ? errorRows(c.recentErrors, frame, several) : []);
  fillTable('d-backends', backends.map((b) => healthRow(link(visible(b.id.slice(b.backendOf.length + 1)), { id: b.id }), b)));
  fillTable('d-instances', c && frame.scope === 'fleet' ? instanceRows(c.instances, frame) : []);
  fillTable('d-transitions', c?.transitions.toReversed().map((t) => transitionRow(t, several)) ?? []);

  const settings = c?.settings ?? [], builtIn = (s) => s.source.endsWith(' preset');
  setText($('d-settings-of'), several && c.settingsOf ? `of ${c.settingsOf}` : '');
  fill($('d-settings'), settings.filter((s) => !builtIn(s)).map(settingRow));
  fill($('d-defaults'), settings.filter(builtIn).map(settingRow));
}

function incidentRow(i, now) {
  const length = span(Date.parse(i.end ?? now) - Date.parse(i.start));
  return tr(td('tight', `${clock(i.start)} – ${i.end ? clock(i.end) : 'now'}`, small(`${length}, ${i.trips ? plural(i.trips, 'trip') : 'no trip'}`)),
    td('', sentence(i.reason), errorText(i.firstError)), td('number', count(i.lost)));
}

// errorRows joins the errors that have one text. Those without any come last, in one row.
function errorRows(errors, frame, several) {
  const groups = [...Map.groupBy(errors, (e) => e.error).values()];
  const sum = (group) => group.reduce((n, e) => n + e.count, 0), times = (group, key) => group.map((e) => Date.parse(e[key]));
  return groups.sort((a, b) => !a[0].error - !b[0].error || sum(b) - sum(a)).map((group) => tr(
    td('', errorText(group[0].error) || el('span', 'soft', frame.trusted ? 'Only their own instances have the texts' : 'The texts need the token'),
      several && small(`on ${some([...new Set(group.map((e) => e.instance))].sort())}`)),
    td('number', count(sum(group))), td('number soft', clock(Math.min(...times(group, 'first')))), td('number soft', clock(Math.max(...times(group, 'last'))))));
}

function instanceRows(instances, frame) {
  // An instance that fell silent before it sent anything may have this breaker too.
  const unheard = frame.instances.filter((i) => i.silent && !instances.some(({ name }) => name === i.name));
  const notable = (i) => Boolean(i.silent || i.force || inTrouble(i));
  return [...instances, ...unheard].sort((a, b) => notable(b) - notable(a)).map((i) => healthRow(link(i.name, { instance: i.name }), i));
}

function link(text, target) {
  const button = el('button', 'link-button', text);
  Object.assign(button.dataset, target);
  return button;
}

function healthRow(name, b) {
  const badge = setBadge(el('span', 'badge'), look(b));
  if (b.silent) return tr(td('', name), td('', badge, small(b.state ? `last seen ${b.state}` : 'no answer')), td(''), td(''), td(''));
  return tr(td('', name), td('', badge, small([lasted(b), b.healthReason].filter(Boolean).join(': '))),
    td('number', rate(b.throughput ?? 0)), td('number', failedShare(b)), td('number', latency(b.p99Micros)));
}

function transitionRow(t, several) {
  return tr(td('tight soft', clock(t.time)), td('tight', t.from === t.to ? `stays ${t.to}` : `${t.from} → ${t.to}`),
    td('', sentence(t.reason), several && el('span', 'soft', ` on ${t.instance}`), errorText(t.error)));
}

function settingRow(s) {
  return tr(td('', s.key), td('', s.value), td('soft', s.source, small(s.path), small(s.note)));
}
