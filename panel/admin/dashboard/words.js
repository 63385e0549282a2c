// Numbers, times and ids in words.

const plain = new Intl.NumberFormat('en', { maximumSignificantDigits: 3 });
const compact = new Intl.NumberFormat('en', { maximumSignificantDigits: 3, notation: 'compact' });

export const count = (n) => n.toLocaleString('en');
export const plural = (n, noun) => `${count(n)} ${noun}${n === 1 ? '' : 's'}`;
export const rate = (n) => (n < 10 ? String(+n.toFixed(n < 0.1 ? 2 : 1)) : compact.format(n));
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

export const sentences = (parts) => parts.filter(Boolean).map((part) => `${sentence(part)}.`).join(' ');

// visible shows what would hide in an id: spaces that are not single ones between words,
// and characters that have no shape or turn the text around.
export function visible(id) {
  return id
    .replace(/(?! )[\p{C}\p{Z}\p{Default_Ignorable_Code_Point}␣]/gu, (c) => `\\u{${c.codePointAt(0).toString(16)}}`)
    .replace(/^ +| +$| {2,}/g, (spaces) => '␣'.repeat(spaces.length)) || '(empty id)';
}

// quoted also isolates an id with right-to-left letters, which would reorder the sentence around it.
export function quoted(id) {
  return /[\u0590-\u08ff\ufb1d-\ufefc\u{10800}-\u{1efff}]/u.test(id) ? `“\u2068${visible(id)}\u2069”` : `“${visible(id)}”`;
}
