// Acts of control, and the line that says what came of each.
import { agrees } from './dialog.js';
import { $, setText } from './dom.js';
import { standing } from './health.js';
import { feed } from './overview.js';
import { askAround, token } from './service.js';
import { quoted, sentence, some } from './words.js';

const EFFECTS = {
  'trip': 'The circuit opens until a probe succeeds. With default settings, the very next call may be that probe. To keep calls away, force it open.',
  'reset': 'The circuit closes and forgets its recent failures. A force stays.',
  'force-open': 'Every call is rejected, with no probes, until someone releases it.',
  'force-closed': 'The circuit rejects no call, however many fail, until someone releases it.',
  'release': 'A force set by hand is lifted, and the circuit decides again.',
};

// Another instance may go on showing the state before an order for this long.
const SETTLING = 1000;

// target is what the buttons act on. result is the line about the last order, which stays
// while the breaker, the scope and the token are the same, and the breaker stands as the order left it.
let target, result;

const contextOf = ({ b, frame }) => JSON.stringify([b?.id, frame?.instance?.key, token()]);

export function showControls(b, frame) {
  target = { b, frame };
  if (result && result.context !== contextOf(target)) result = undefined;
  if (result && feed.askedAt > result.settledAt) result.standing ??= standing(b);
  if (result?.standing) {
    if (result.standing === standing(b)) result.settledAt = 0;
    else if (feed.askedAt > result.settledAt) result = undefined;
  }
  for (const button of $('controls').children) button.disabled = !frame?.control;
  $('d-result').className = result?.warns ? 'high' : '';
  setText($('d-result'), result?.text ?? (frame && !frame.control ? 'Control is off: the service has no admin token.' : ''));
}

// control asks, and then carries out a button's order. It reports whether anything was sent.
export async function control(button) {
  const { b, frame } = target, action = button.value, name = `${button.textContent} ${quoted(b.id)}`;
  const instance = frame.instance ?? (frame.fleet.connected ? undefined : frame.servedBy);
  const where = !instance ? ' on every instance' : instance.name ? ` on instance ${instance.name} only` : '';
  if (!(await agrees(`${name}${where}?`, EFFECTS[action], button.textContent, !frame.trusted))) return false;

  const mine = (result = { context: contextOf({ b, frame }), text: 'Sending…', settledAt: Infinity });
  showControls(target.b, target.frame);
  const body = { id: b.id, action, ...(instance ? { instance: instance.key ?? instance.name } : { scope: 'fleet' }) };
  const told = await askAround('control', { body }).then((receipt) => tellReceipt(receipt, name, where), tellError);
  Object.assign(mine, { settledAt: Date.now() + SETTLING }, told);
  showControls(target.b, target.frame);
  return true;
}

function tellReceipt({ holds, silent, breaker }, name, where) {
  const text = holds ? `${name}: received${where}, but ${holds}` : `${name}: done${silent ? '' : where}`;
  return {
    text: `${text}${silent ? `${holds ? ';' : ', but'} not on the silent instances: ${some(silent)}` : ''}.`,
    warns: Boolean(holds || silent), standing: breaker && standing(breaker),
  };
}

// An error does not say how the breaker stands, so the first list after it does.
function tellError({ status, kind, message }) {
  const unsure = !kind && !(status < 500), cause = status ? sentence(message) : 'No answer came';
  return { text: unsure ? `${cause}, so it may or may not have been done.` : `${cause}.`, warns: true };
}
