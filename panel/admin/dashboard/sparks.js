// The small plots of the list, made from how each breaker's totals grow while the page is open.
import { barPaths, mapCounts, total } from './bars.js';

const SPARK_SECONDS = 30, LONGEST_STEP = 4000;

// Each sample has a time and the totals by id. They can be compared only while their sources are the same.
let samples = [];

export function addSample(frame) {
  const sources = frame.scope === 'fleet' ? frame.instances.filter((i) => !i.silent).map((i) => i.key).join() : frame.instance.key;
  if (frame.time === samples.at(-1)?.time) return;
  if (sources !== samples.at(-1)?.sources) samples = [];
  samples = samples.filter(({ time }) => time < frame.time && time >= frame.time - SPARK_SECONDS * 1000);
  samples.push({ time: frame.time, sources, totals: new Map(frame.breakers.map((b) => [b.id, b.totals])) });
}

export function drawSpark(node, id) {
  const perMilli = 120 / (SPARK_SECONDS * 1000), now = samples.at(-1).time;
  const bars = samples.slice(1).flatMap(({ time, totals }, i) => {
    const before = samples[i].totals.get(id), step = time - samples[i].time;
    if (!before || !totals.has(id) || step > LONGEST_STEP) return [];
    const counts = mapCounts(totals.get(id), (n, outcome) => Math.max(n - before[outcome], 0) / step);
    return { x: 120 - (now - time + step) * perMilli, width: Math.max(step * perMilli - 1, 1), counts };
  });
  node.replaceChildren(...barPaths(bars, 31, 29 / Math.max(...bars.map((bar) => total(bar.counts)))));
}
