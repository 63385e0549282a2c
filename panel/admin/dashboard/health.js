// The service's verdict on a breaker, in words. Nothing is judged here.
import { clock, percent, sentence, sentences, span } from './words.js';

// look gives the kind, which picks a shape and a colour, and the label of a badge.
export function look(b) {
  if (b.silent || b.health === 'silent') return { kind: 'silent', label: 'Silent' };
  if (b.health !== 'healthy') return { kind: b.health, label: b.force === 'open' ? 'Forced open' : sentence(b.health) };
  if (b.force) return { kind: 'shadow', label: 'Forced closed' };
  return { kind: b.idle ? 'idle' : 'healthy', label: b.idle ? 'Idle' : 'Healthy' };
}

export const inTrouble = (b) => b.health !== 'healthy' && b.health !== 'silent';

// standing changes whenever the result of an earlier order no longer describes the breaker.
export const standing = (b) => `${b.state} ${b.force ?? ''}`;

export function lasted(b) {
  const millis = inTrouble(b) ? b.healthMillis : b.forcedMillis;
  return millis ? `for ${b.outageLonger && !b.force ? 'over ' : ''}${span(millis)}` : '';
}

export function failedShare({ recent }) {
  if (!recent) return '–';
  const answered = recent.successes, all = Object.values(recent).reduce((sum, n) => sum + n) - recent.ignored;
  return percent(all && 1 - answered / all);
}

function nextProbe(b) {
  if (b.health === 'half-open') return b.inFlight ? 'probing' : 'the next call is a probe';
  if (b.health !== 'open') return '';
  return b.probeDue ? 'the next call is a probe' : b.probeInMillis ? `probe in ${span(b.probeInMillis + 999)}` : '';
}

// brief is the line under a breaker's id.
export function brief(b) {
  const recovery = b.recovered && `recovered ${span(b.recoveredMillis)} ago`;
  return [...[b.spread, b.healthReason, recovery].filter(Boolean).map(sentence), nextProbe(b), b.error].filter(Boolean).join(' · ');
}

// story is the longer form, with times of day. forceSource is where a force is set in a file.
export function story(b, now, forceSource) {
  const at = (millis) => clock(now - millis);
  const force = b.force && [b.forcedMillis && `the force was set at ${at(b.forcedMillis)}`, !b.forcedByHand && forceSource && `it comes from ${forceSource}`];
  let start;
  if (b.health === 'healthy' && !b.force) start = b.recoveredMillis ? `last recovered at ${at(b.recoveredMillis)}` : 'has never tripped';
  else if (inTrouble(b) && b.force !== 'open' && b.healthMillis) {
    start = `${b.health.endsWith('open') ? 'tripped at' : 'since'} ${at(b.healthMillis)}${b.outageLonger ? ' or earlier' : ''}`;
  }
  return sentences([b.spread, start, b.healthReason, ...(force || []), nextProbe(b)]);
}
