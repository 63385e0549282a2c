// Acts of control, and the dialog that asks before each.
import { $, setText } from './dom.js';
import { ask, setToken } from './service.js';
import { sentence, some } from './words.js';

const EFFECTS = {
  'trip': 'Calls are rejected until the wait is over and a probe succeeds.',
  'reset': 'The circuit closes and forgets its recent failures. A force stays.',
  'force-open': 'Every call is rejected, with no probes, until someone releases it.',
  'force-closed': 'The circuit rejects no call, however many fail, until someone releases it.',
  'release': 'A force set by hand is lifted, and the circuit decides again.',
};

const dialog = $('ask'), field = $('ask-token').firstElementChild;
$('ask-no').addEventListener('click', () => dialog.close());
dialog.firstElementChild.addEventListener('submit', (event) => {
  event.preventDefault();
  if (field.required) setToken(field.value);
  dialog.close('yes');
});

function confirm(title, text, button, needsToken) {
  setText($('ask-title'), title);
  setText($('ask-text'), text);
  setText($('ask-yes'), button);
  $('ask-token').hidden = !needsToken;
  Object.assign(field, { required: needsToken, value: '' });
  dialog.returnValue = '';
  dialog.showModal();
  return new Promise((answer) => dialog.addEventListener('close', () => answer(dialog.returnValue === 'yes'), { once: true }));
}

export const askForToken = () =>
  confirm('Enter the admin token', 'It shows error texts and file paths, and allows control. This tab keeps it until it is closed.', 'Unlock', true);

// control reports whether anything was sent.
export async function control(button, id, scope, frame) {
  const action = button.value, name = button.textContent, result = $('d-result');
  const where = scope === 'fleet' ? ' on every instance' : frame.fleet ? ' on this instance only' : '';
  if (!(await confirm(`${name} “${id}”${where}?`, EFFECTS[action], name, !frame.trusted))) return false;
  result.className = '';
  setText(result, 'Sending…');
  try {
    const { silent } = await ask('control', { id, action, scope });
    if (silent) result.className = 'high';
    setText(result, `${name} “${id}”: done${silent ? `, but not on the silent instances: ${some(silent)}` : where}.`);
  } catch (error) {
    result.className = 'high';
    setText(result, error.status ? `${sentence(error.message)}.` : 'No answer came, so it may or may not have been done.');
  }
  return true;
}
