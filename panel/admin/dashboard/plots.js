// Plots over a period, which is { from, to, now, points, marks } with times in milliseconds.
import { barPaths, mapCounts, total } from './bars.js';
import { fill, svg } from './dom.js';
import { clock, rate } from './words.js';

const LEFT = 50, TOP = 16, BOTTOM = 102;
const ORDERS = ['trip', 'reset', 'force-open', 'force-closed', 'release'];

// perSecond allows for the last point, which has not ended.
export const perSecond = (n, p, period) => n / Math.max((Math.min(p.end, period.now) - p.start) / 1000, 1);

// plot draws the axes, the times at which the circuit was not closed, and what draw returns.
function plot(node, period, highest, format, draw) {
  const right = Math.max(node.clientWidth, 100) - 1, unit = 10 ** Math.floor(Math.log10(highest || 1));
  const most = unit * [1, 2, 4, 6, 8, 10].find((n) => n * unit >= highest);
  const x = (time) => +(LEFT + (Math.max(Math.min(time, period.to) - period.from, 0) / (period.to - period.from)) * (right - LEFT)).toFixed(1);
  const y = (value) => +(BOTTOM - (value / most) * (BOTTOM - TOP)).toFixed(1);
  const label = (x, y, anchor, text) => svg('text', { x, y, 'text-anchor': anchor }, text);
  const outages = period.points.filter((p) => p.state !== 'closed').map((p) => `M${x(p.start)} ${TOP}H${x(p.end)}V${BOTTOM}H${x(p.start)}z`);
  fill(node, [
    svg('path', { class: 'outage', d: outages.join('') }),
    ...[0, most / 2, most].flatMap((value) => [
      svg('path', { class: 'grid', d: `M${LEFT} ${y(value) + 0.5}H${right}` }), label(LEFT - 6, y(value) + 4, 'end', value ? format(value) : '0'),
    ]),
    label(LEFT, 117, 'start', clock(period.from)), label((LEFT + right) / 2, 117, 'middle', clock((period.from + period.to) / 2)), label(right, 117, 'end', 'now'),
    ...draw(x, y, (BOTTOM - TOP) / most),
  ]);
}

export function drawCalls(node, period) {
  const rates = period.points.map((p) => mapCounts(p.calls, (n) => perSecond(n, p, period)));
  plot(node, period, Math.max(0, ...rates.map(total)), rate, (x, _, scale) => {
    const bars = period.points.map((p, i) => {
      const width = x(p.end) - x(p.start);
      return { x: x(p.start), width: width > 4 ? width - 1 : width, counts: rates[i] };
    });
    return [...barPaths(bars, BOTTOM, scale), ...period.marks.map((mark) => drawMark(mark, x(Date.parse(mark.time))))];
  });
}

function drawMark({ time, from, to, cause }, x) {
  const [kind, shape] = cause === 'reload' ? ['reload', 'm-3.5 2h7v7h-7z'] : ORDERS.includes(cause) ? ['order', 'l5 5l-5 5l-5-5z'] : ['transition', 'm-4 2h8l-4 8z'];
  // An outage has many probes, whose stems would hide its bars.
  const isProbe = kind === 'transition' && from !== 'closed' && to !== 'closed';
  return svg('g', { class: `mark ${isProbe ? 'probe ' : ''}${kind}` }, svg('title', {}, `${clock(time)} ${cause}${from === to ? '' : `: ${from} → ${to}`}`),
    svg('path', { class: 'stem', d: isProbe ? '' : `M${x} 10V${BOTTOM}` }), svg('path', { d: `M${x} 1${shape}` }));
}

// drawLines draws a line for each class, with a gap wherever its function gives no value.
export function drawLines(node, period, format, lines) {
  const highest = Math.max(0, ...Object.values(lines).flatMap((value) => period.points.map((p) => value(p) ?? 0)));
  plot(node, period, highest, format, (x, y) => Object.entries(lines).map(([name, value]) => {
    let reached;
    const steps = period.points.filter((p) => value(p) !== undefined).map((p) => {
      const pen = p.start === reached ? 'L' : 'M';
      reached = p.end;
      return `${pen}${x(p.start)} ${y(value(p))}H${x(p.end)}`;
    });
    return svg('path', { class: `line ${name}`, d: steps.join('') });
  }));
}
