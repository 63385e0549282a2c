// How a breaker is judged and put in words.

// A closed breaker is failing once this share of its recent calls does.
const FAILING = 0.1;

// The kinds of breaker, the worst first. Those before shadow are trouble.
const KINDS = ['open', 'half-open', 'failing', 'shadow', 'silent', 'closed', 'idle'];

const plain = new Intl.NumberFormat('en', { maximumSignificantDigits: 3 });
const compact = new Intl.NumberFormat('en', { maximumSignificantDigits: 3, notation: 'compact' });

export const count = (n) => n.toLocaleString('en');
export const plural = (n, noun) => `${count(n)} ${noun}${n === 1 ? '' : 's'}`;
export const rate = (n) => (n < 10 ? String(+n.toFixed(1)) : compact.format(n));
export const percent = (share) => (share > 0 && share < 0.01 ? '<1%' : `${Math.round(100 * share)}%`);
export const some = (names) => names.slice(0, 8).join(', ') + (names.length > 8 ? ` and ${names.length - 8} more` : '');
export const sentence = (text) => text.charAt(0).toUpperCase() + text.slice(1);

export function latency(micros) {
  if (!micros) return '–';
  if (micros < 999.5) return `${plain.format(micros)} µs`;
  return micros < 999500 ? `${plain.format(micros / 1e3)} ms` : `${plain.format(micros / 1e6)} s`;
}

export function span(millis) {
  const s = Math.max(0, Math.floor(millis / 1000));
  if (s < 120) return `${s} s`;
  if (s < 7200) return `${Math.floor(s / 60)} min`;
  return s < 172800 ? `${Math.floor(s / 3600)} h` : `${Math.floor(s / 86400)} days`;
}

export function clock(time) {
  const date = new Date(time), hour = date.toLocaleTimeString([], { hourCycle: 'h23' });
  if (date.toDateString() === new Date().toDateString()) return hour;
  return `${date.toLocaleDateString([], { month: 'short', day: 'numeric' })} ${hour}`;
}

// failedShare is of the window's calls. Once a circuit has closed, what it
// rejected before says nothing about the dependency.
export function failedShare({ rolling, state }) {
  if (!rolling) return 0;
  const failed = rolling.failures + rolling.timeouts + rolling.shed + (state === 'closed' ? 0 : rolling.rejected);
  return failed && failed / (failed + rolling.successes);
}

export function judge(b) {
  const verdict = (kind, label) => ({ kind, label, rank: KINDS.indexOf(kind), trouble: KINDS.indexOf(kind) < KINDS.indexOf('shadow') });
  if (b.silent || (b.tally && answering(b) === 0)) return verdict('silent', 'Silent');
  const failing = failedShare(b) >= FAILING;
  if (b.force === 'closed') return verdict(failing ? 'failing' : 'shadow', 'Forced closed');
  if (b.state === 'open') return verdict('open', b.force ? 'Forced open' : 'Open');
  if (b.state === 'half-open') return verdict('half-open', 'Half-open');
  if (failing) return verdict('failing', 'Failing');
  return verdict(b.throughput >= 0.005 || b.rolling || b.inFlight ? 'closed' : 'idle', 'Closed');
}

const answering = ({ tally }) => tally.open + tally.halfOpen + tally.closed + tally.forcedClosed;

export function since(b) {
  if (b.state === 'closed') return b.cause ? `for ${span(b.ageMillis)}` : '';
  return `for ${b.outageLonger ? 'over ' : ''}${span(b.outageMillis ?? 0)}`;
}

export function probe(b) {
  if (b.state === 'half-open') return b.inFlight ? 'probing' : 'the next call is a probe';
  return b.probeInMillis ? `probe in ${span(b.probeInMillis + 999)}` : '';
}

export function spread(b) {
  if (!b.tally) return '';
  const { open, halfOpen, forcedClosed } = b.tally;
  const parts = [open && `open on ${open}`, halfOpen && `half-open on ${halfOpen}`, forcedClosed && `forced closed on ${forcedClosed}`].filter(Boolean);
  return parts.length ? `${parts.join(', ')} of ${plural(answering(b), 'instance')}` : '';
}

export function why(b) {
  const r = b.rolling, reasons = [b.reason];
  if (b.force === 'closed' && b.state !== 'closed') reasons[0] = `would be ${b.state}: ${b.reason ?? 'it has tripped'}`;
  if (b.state === 'closed' && failedShare(b) >= FAILING) {
    const kinds = [r.failures && plural(r.failures, 'failure'), r.timeouts && plural(r.timeouts, 'timeout'), r.shed && `${count(r.shed)} shed`];
    reasons.push(`${kinds.filter(Boolean).join(', ')} in the last ${plural(r.successes + r.failures + r.timeouts + r.shed, 'call')}`);
  }
  return reasons.filter(Boolean).join('; ');
}
