// Each breaker's recent seconds, and their plots. The service keeps no such
// series, so they begin when the page is opened.
import { svg } from './dom.js';
import { latency, rate } from './words.js';

// From the bottom of the stack up: failures sit on the axis, where they are easiest to compare.
export const OUTCOMES = ['failures', 'timeouts', 'shed', 'rejected', 'ignored', 'successes'];
const MEDIAN = OUTCOMES.length, P99 = MEDIAN + 1, COLUMNS = P99 + 1;
const SECONDS = 120, LONGEST_STEP = 3;

export class Series {
  #values = new Float32Array(SECONDS * COLUMNS).fill(NaN);
  #last;
  seconds = 0;

  // Totals can be compared only while they come from the same sources.
  add(b, time, sources) {
    const last = this.#last, elapsed = last ? (time - last.time) / 1000 : 0, steps = Math.round(elapsed);
    if (last && steps === 0) return;
    this.#last = { time, sources, totals: b.totals };
    if (steps <= 0) return;
    const rates = OUTCOMES.map((outcome) => (b.totals[outcome] - last.totals[outcome]) / elapsed);
    const known = steps <= LONGEST_STEP && sources === last.sources && rates.every((n) => n >= 0);
    const sample = known ? [...rates, b.medianMicros || NaN, b.p99Micros || NaN] : Array(COLUMNS).fill(NaN);
    for (let i = Math.min(steps, SECONDS); i > 0; i--) this.#values.set(sample, (this.seconds++ % SECONDS) * COLUMNS);
  }

  at(ago, column) {
    return ago < this.seconds ? this.#values[((this.seconds - 1 - ago) % SECONDS) * COLUMNS + column] : NaN;
  }

  calls(ago) {
    return OUTCOMES.reduce((sum, _, column) => sum + this.at(ago, column), 0);
  }
}

const peak = (seconds, value) => Math.max(...Array.from({ length: seconds }, (_, ago) => value(ago) || 0));

function bars(series, { left, right, top, bottom, seconds, most }) {
  const step = (right - left) / seconds, width = step > 3.5 ? step - 1 : step, paths = OUTCOMES.map(() => '');
  for (let ago = 0; ago < seconds; ago++) {
    let y = bottom;
    OUTCOMES.forEach((_, column) => {
      const value = series.at(ago, column);
      if (!(value > 0)) return;
      const height = Math.max((value / most) * (bottom - top), 1); // One failure among thousands still shows.
      paths[column] += `M${right - (ago + 1) * step} ${y}h${width}v${-height}h${-width}z`;
      y -= height;
    });
  }
  return OUTCOMES.flatMap((outcome, column) => (paths[column] ? svg('path', { class: outcome, d: paths[column] }) : []));
}

export function drawSpark(node, series) {
  const seconds = 30, most = peak(seconds, (ago) => series.calls(ago));
  node.replaceChildren(...bars(series, { left: 0, right: 120, top: 2, bottom: 31, seconds, most }));
}

function frame(node, series, value, format) {
  const seconds = [30, 60].find((n) => series.seconds <= n) ?? SECONDS, highest = peak(seconds, value) || 1;
  const unit = 10 ** Math.floor(Math.log10(highest)), most = unit * [1, 2, 4, 6, 8, 10].find((n) => n * unit >= highest);
  const box = { left: 50, right: Math.max(node.clientWidth, 100), top: 8, bottom: 102, seconds, most };
  const label = (x, y, anchor, text) => svg('text', { x, y, 'text-anchor': anchor }, text);
  const axes = [0, 0.5, 1].flatMap((part) => {
    const y = box.bottom - part * (box.bottom - box.top) + 0.5;
    return [svg('path', { class: 'grid', d: `M${box.left} ${y}H${box.right}` }), label(box.left - 6, y + 4, 'end', part ? format(part * most) : '0')];
  });
  node.replaceChildren(...axes, label(box.left, 117, 'start', `${seconds} s ago`), label(box.right, 117, 'end', 'now'));
  return box;
}

export function drawTraffic(node, series) {
  node.append(...bars(series, frame(node, series, (ago) => series.calls(ago), rate)));
}

export function drawLatency(node, series) {
  const { left, right, top, bottom, seconds, most } = frame(node, series, (ago) => series.at(ago, P99), latency);
  for (const [name, column] of [['line-median', MEDIAN], ['line-p99', P99]]) {
    let d = '', pen = 'M';
    for (let ago = 0; ago < seconds; ago++) {
      const value = series.at(ago, column);
      if (value > 0) d += `${pen}${right - ((ago + 0.5) * (right - left)) / seconds} ${bottom - (value / most) * (bottom - top)}`;
      pen = value > 0 ? 'L' : 'M';
    }
    node.append(svg('path', { class: name, d }));
  }
}
