// All about the chosen breaker.
import { closeup, forgetCloseup, loadCloseup } from './closeup.js';
import { showControls } from './control.js';
import { $, notify, setBadge, setText } from './dom.js';
import { look, story } from './health.js';
import { showHour } from './hour.js';
import { showTables } from './tables.js';
import { quoted, visible } from './words.js';

let latestArguments;

// showDetail shows the breaker with an id, or says that the frame has none.
export function showDetail(id, frame) {
  latestArguments = [id, frame];
  const b = frame?.breakers.find((b) => b.id === id);
  if (b) loadCloseup(b, frame, () => showDetail(...latestArguments));
  else forgetCloseup();
  const c = closeup();

  $('detail').hidden = !frame || id === undefined;
  $('d-found').hidden = !b;
  $('d-hour').hidden = !c;
  notify('d-missing', frame && id !== undefined && !b && `There is no breaker ${quoted(id)} here. One appears when the service first asks for it, unless it is disabled.`);
  setText($('d-id'), b ? visible(id) : '');
  setText($('d-story'), b ? story(b, frame.time, c?.settings?.find((s) => s.key === 'force' && s.value === b.force)?.source) : '');
  setText($('d-error'), b?.error ?? '');
  if (b) setBadge($('d-badge'), look(b));
  showControls(b, frame);
  showTables(c, frame, b ? frame.breakers.filter((other) => other.backendOf === id) : []);
  if (c) showHour(c);
}
