// Bars of calls, stacked by outcome.
import { svg } from './dom.js';

// stacked lists the outcomes of some counts from the bottom of a bar up. The service
// puts successes first, and here they go on top: failures are easiest to compare on the axis.
export function stacked(counts) {
  const [successes, ...others] = Object.keys(counts);
  return [...others, successes];
}

export const total = (counts) => Object.values(counts).reduce((sum, n) => sum + n, 0);

// barPaths draws bars of the form { x, width, counts }. scale turns a count into a height.
export function barPaths(bars, bottom, scale) {
  const paths = new Map();
  for (const { x, width, counts } of bars) {
    let y = bottom;
    for (const outcome of stacked(counts).filter((outcome) => counts[outcome] > 0)) {
      const height = Math.max(counts[outcome] * scale, 1); // One failure among thousands still shows.
      paths.set(outcome, `${paths.get(outcome) ?? ''}M${x} ${y}h${width}v${-height}h${-width}z`);
      y -= height;
    }
  }
  return [...paths].map(([outcome, d]) => svg('path', { class: outcome, d }));
}

export const mapCounts = (counts, change) => Object.fromEntries(Object.entries(counts).map(([key, n]) => [key, change(n, key)]));
