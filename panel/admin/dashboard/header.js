// The top of the page: the verdict on the whole service, notices, and whether the data is live.
import { $, notify, setText } from './dom.js';
import { look } from './health.js';
import { feed } from './overview.js';
import { token } from './service.js';
import { clock, count, plural, sentence, sentences, some, span } from './words.js';

const STALE_AFTER = 4000;

export const isLocked = () => feed.problem?.kind === 'Unauthorized';

export function showHeader(instance) {
  const { frame } = feed;
  $('scope').hidden = !frame?.fleet;
  if (frame) {
    showVerdict(frame);
    const [all, one] = $('scope').children, showsAll = frame.scope === 'fleet';
    Object.assign(all, { ariaPressed: showsAll, disabled: Boolean(frame.fleetUnreachable) && !instance });
    one.ariaPressed = !showsAll;
    setText(one, showsAll ? 'This instance' : `Only ${frame.instance.name ?? instance}`);
  } else {
    setText($('headline'), isLocked() ? 'Locked' : 'Circuit breakers');
    setText($('subline'), '');
    delete document.querySelector('header').dataset.tone;
  }
  notify('fleet-notice', frame && fleetNotice(frame));
  notify('reload-notice', frame && reloadNotice(frame));
  showLink();
}

const silentIn = (frame) => (frame.scope === 'fleet' ? frame.instances : [frame.instance]).filter((i) => i.silent).map((i) => i.name);

function showVerdict(frame) {
  const { breakers, fleet, instances } = frame, labels = Object.groupBy(breakers, (b) => look(b).label.toLowerCase());
  const tell = (label) => labels[label] && `${count(labels[label].length)} ${label}`;
  const trouble = ['open', 'half-open', 'forced open', 'failing', 'limited'].map(tell).filter(Boolean).join(', ');
  const blind = silentIn(frame).length || frame.fleetUnreachable, recovered = breakers.filter((b) => b.recovered).length;
  setText($('headline'), trouble || (!breakers.length ? 'No breakers yet' : blind ? 'No trouble in sight' : 'No breaker is in trouble'));
  document.querySelector('header').dataset.tone = labels.open || labels['forced open'] ? 'bad' : trouble || blind ? 'warn' : 'good';
  setText($('subline'), [
    plural(breakers.length, 'breaker'), tell('forced closed'), recovered && `${count(recovered)} recovered in the last hour`,
    fleet && (frame.scope === 'fleet' ? `${plural(instances.length, 'instance')} of ${fleet.name}` : `instance ${frame.instance.name} of ${fleet.name}`),
    fleet?.dropped && `${plural(fleet.dropped, 'bad message')} dropped`,
  ].filter(Boolean).join(' · '));
}

function fleetNotice(frame) {
  const silent = silentIn(frame);
  return sentences([
    frame.fleet?.problem,
    frame.fleetUnreachable && 'the fleet cannot be reached, so this page shows and controls one instance only',
    !frame.fleet && feed.several && 'several instances answer at this address, and they are in no fleet. This page shows and controls one of them',
    silent.length && `silent, and left out of the sums: ${some(silent)}`,
  ]);
}

function reloadNotice({ instances, refusedReload }) {
  const names = instances?.filter((i) => i.reloadRefused).map((i) => i.name) ?? [];
  if (!refusedReload && !names.length) return '';
  const where = names.length ? ` on ${some(names)}` : '', when = refusedReload ? ` at ${clock(refusedReload.time)}` : '';
  return `New settings were refused${where}${when}, so the earlier ones hold. ${refusedReload?.error ?? 'The log says why.'}`;
}

export function showLink() {
  const { frame, problem } = feed, age = Date.now() - feed.askedAt, stale = frame ? age > STALE_AFTER : Boolean(problem);
  const cause = problem?.status ? `${sentence(problem.message)}.` : 'The service is slow, or not answering.';
  document.body.classList.toggle('stale', stale || !frame);
  setText($('link'), !frame ? 'Not connected' : stale ? `Stale for ${span(age)}` : 'Live');
  notify('stale', isLocked() ? `${token() ? 'That token was refused.' : 'This service needs its admin token.'} Choose “Enter token”.`
    : stale ? `${frame ? `Stale: this is how things stood at ${clock(feed.askedAt)}. ` : ''}${cause} Trying again.`
    : token() && frame?.control && !frame.trusted && 'That token was refused.');
  $('unlock').hidden = !isLocked() && !frame?.control;
  setText($('unlock'), frame?.trusted ? 'Forget token' : 'Enter token');
  document.title = `${stale && frame ? 'Stale' : $('headline').textContent} – circuit breakers`;
}
