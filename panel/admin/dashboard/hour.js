// The chosen breaker's last hour, in plots and sums.
import { stacked } from './bars.js';
import { $, el, fill, setText, svg } from './dom.js';
import { drawCalls, drawLines, perSecond } from './plots.js';
import { count, latency, rate, sentence, some } from './words.js';

const STEP = 10_000;

let chosenMinutes, redraw;
$('range').addEventListener('click', ({ target }) => {
  if (!target.value) return;
  chosenMinutes = Number(target.value);
  redraw();
});

// periodOf covers what the user chose, or else the shortest range that holds everything.
function periodOf({ time, timeline, marks }) {
  const now = Date.parse(time), to = Math.ceil(now / STEP) * STEP, buttons = [...$('range').children];
  const oldest = Math.min(now, timeline[0]?.start ?? now, ...marks.map((mark) => Date.parse(mark.time)));
  const minutes = chosenMinutes ?? buttons.map((button) => Number(button.value)).find((n) => to - n * 60_000 <= oldest) ?? 60;
  for (const button of buttons) button.ariaPressed = Number(button.value) === minutes;
  const from = to - minutes * 60_000;
  return { from, to, now, minutes, points: timeline.filter((p) => p.end > from), marks: marks.filter((mark) => Date.parse(mark.time) >= from) };
}

function sumOf(period, field) {
  const sums = {};
  for (const p of period.points) for (const [key, n] of Object.entries(p[field] ?? {})) sums[key] = (sums[key] ?? 0) + n;
  return sums;
}

export function showHour(c) {
  redraw = () => showHour(c);
  const period = periodOf(c), b = c.breaker, calls = sumOf(period, 'calls'), several = c.instances?.length > 1;
  setText($('d-load'), `${rate(b.throughput ?? 0)} over the last minute`);
  drawCalls($('traffic'), period);
  fill($('legend'), [el('li', 'soft', `Calls in these ${period.minutes} min:`), ...stacked(b.totals).map((outcome) => el('li', calls[outcome] ? '' : 'soft',
    svg('svg', { 'aria-hidden': true }, svg('rect', { class: outcome, width: 12, height: 12 })), `${sentence(outcome)} ${count(calls[outcome] ?? 0)}`))]);
  const lacking = c.instances?.map((i) => i.name).filter((name) => !c.covers?.includes(name)) ?? [];
  setText($('d-lacking'), lacking.length ? `The last hour lacks ${some(lacking)}.` : '');

  setText($('d-latency'), `┅ p99 ${latency(b.p99Micros)} · ━ median ${latency(b.medianMicros)}${several ? ' · slowest instance' : ''}`);
  drawLines($('latency'), period, latency, { main: (p) => p.medianMicros, bound: (p) => p.p99Micros });
  showLimit(period, b);
  showActivity(period);
}

function showLimit(period, b) {
  $('s-limit').hidden = !period.points.some((p) => p.limit);
  const last = period.points.at(-1), limit = last?.end > period.now - STEP && last.limit;
  setText($('d-limit'), `┅ limit ${limit ? count(limit) : 'none'} · ━ peak running · ${count(b.inFlight ?? 0)} now`);
  // A point's calls in flight include the queue, which can be a hundred times the limit.
  drawLines($('limit'), period, rate, { main: (p) => Math.max((p.inFlight ?? 0) - (p.queued ?? 0), 0), bound: (p) => p.limit });

  $('s-queue').hidden = !period.points.some((p) => p.queued);
  drawLines($('queue'), period, rate, { main: (p) => p.queued ?? 0 });
}

function showActivity(period) {
  const a = sumOf(period, 'activity'), split = (field) => Object.entries(sumOf(period, field)).map(([key, n]) => `${key} ${count(n)}`).join(', ');
  const tell = (...parts) => parts.filter(([n]) => n).map(([n, words]) => `${count(n)} ${words}`).join(', ');
  const facts = Object.entries({
    'Shed by reason': split('shedBy'),
    'Shed by priority': split('shedByPriority'),
    'Hedges': tell([a.hedges, 'sent'], [a.hedgesWon, 'answered first']),
    'Retries': tell([a.retries, 'made'], [a.retriesDenied, 'over the budget']),
    'Fallbacks': tell([a.fallbackSuccesses, 'answered'], [a.fallbackFailures, 'failed'], [a.fallbackRejections, 'over the limit']),
    'Shadow mode': tell([a.wouldReject, 'would have been rejected']),
  }).filter(([, text]) => text);
  $('s-activity').hidden = !facts.length;
  setText($('d-period'), `in these ${period.minutes} min`);
  fill($('d-activity'), facts.map(([name, text]) => el('tr', '', el('td', 'tight soft', name), el('td', '', text))));

  $('s-attempts').hidden = !a.hedges && !a.retries;
  const rateOf = (key) => (p) => (a[key] ? perSecond(p.activity?.[key] ?? 0, p, period) : undefined);
  drawLines($('attempts'), period, rate, { main: rateOf('hedges'), bound: rateOf('retries') });
}
