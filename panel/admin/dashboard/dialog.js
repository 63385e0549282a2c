// The dialog that asks before an order, and for the token.
import { $, setText } from './dom.js';
import { setToken } from './service.js';

const dialog = $('ask'), tokenField = $('ask-token').firstElementChild;
$('ask-no').addEventListener('click', () => dialog.close());
dialog.firstElementChild.addEventListener('submit', (event) => {
  event.preventDefault();
  if (tokenField.required) setToken(tokenField.value);
  tokenField.value = '';
  dialog.close('yes');
});

export function agrees(title, text, button, needsToken) {
  setText($('ask-title'), title);
  setText($('ask-text'), text);
  setText($('ask-yes'), button);
  $('ask-token').hidden = !needsToken;
  Object.assign(tokenField, { required: needsToken, value: '' });
  dialog.returnValue = '';
  dialog.showModal();
  return new Promise((answer) => dialog.addEventListener('close', () => {
    setText($('ask-title'), ''); // It may name a breaker, which a locked page must not hold.
    answer(dialog.returnValue === 'yes');
  }, { once: true }));
}

export const askForToken = () =>
  agrees('Enter the admin token', 'It shows error texts and file paths, and allows control. This tab keeps it until it is closed.', 'Unlock', true);
