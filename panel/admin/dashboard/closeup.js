// Fetches what the list leaves out about the chosen breaker: its last hour, instances and settings.
import { standing } from './health.js';
import { isAlone } from './overview.js';
import { askAround } from './service.js';

const OVERLAP = 20_000, HOUR = 3_600_000;

// held is about one breaker in one scope. Its texts are those of errors, by when they began.
let held = {};

export const closeup = () => held.closeup;
export const forgetCloseup = () => (held = {});

// loadCloseup calls onLoad if it gets something new.
export async function loadCloseup(b, frame, onLoad) {
  const query = { id: b.id, ...(isAlone(frame) ? { scope: 'instance' } : frame.scope === 'instance' && { instance: frame.instance.name }) };
  const subject = JSON.stringify([query, frame.instance?.key, frame.trusted]);
  if (held.subject !== subject) held = { subject, texts: new Map() };
  const mine = held, before = mine.closeup;
  if (mine.loading || (document.hidden && before) || (mine.standing === standing(b) && Date.now() < mine.dueAt)) return;
  // It goes with the next list or the one after. In a fixed rhythm, a load balancer could pick the same instance each time.
  Object.assign(mine, { loading: true, standing: standing(b), dueAt: Date.now() + 2000 * Math.random() });

  const since = before && !mine.incomplete ? Date.parse(before.time) - OVERLAP : 0;
  if (since) query.since = new Date(since).toISOString();
  const wanted = (answer) => (isAlone(frame) ? answer.servedBy.key === frame.servedBy.key : Boolean(answer.instances));
  // The list reports a service that is away, and the next one asks again.
  const next = await askAround(`closeup?${new URLSearchParams(query)}`, { wanted }).catch(() => undefined);
  mine.loading = false;
  if (mine !== held || !next || !wanted(next)) return;

  // New points continue the old ones only if they are sums over the same instances.
  mine.incomplete = Boolean(since) && String(next.covers) !== String(before.covers);
  next.timeline = joinPoints(since ? before.timeline : [], next, since);
  keepTexts(mine.texts, next);
  mine.closeup = next;
  onLoad();
}

function joinPoints(old, { timeline, time }, since) {
  const fresh = timeline.map((p) => ({ ...p, start: Date.parse(p.time), end: Date.parse(p.time) + p.seconds * 1000 }));
  return [...old.filter((p) => p.end <= since && p.end > Date.parse(time) - HOUR), ...fresh.filter((p) => p.end > since)];
}

// Each instance has only its own error texts. Behind a load balancer they come by turns, and are kept.
function keepTexts(texts, { recentErrors, transitions, incidents }) {
  for (const [list, field, time] of [[recentErrors, 'error', 'first'], [transitions, 'error', 'time'], [incidents, 'firstError', 'start']]) {
    for (const [key, entries] of Map.groupBy(list, (entry) => `${entry.instance} ${time} ${entry[time]}`)) {
      if (entries.some((entry) => entry[field])) texts.set(key, entries.map((entry) => entry[field]));
      entries.forEach((entry, i) => (entry[field] = texts.get(key)?.[i]));
    }
  }
}
