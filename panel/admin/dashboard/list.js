// The list of breakers. Only the rows in sight exist, however many there are.
import { $, el, setBadge, setText, svg } from './dom.js';
import { brief, failedShare, inTrouble, lasted, look } from './health.js';
import { drawSpark } from './sparks.js';
import { latency, rate, visible } from './words.js';

const ROW = 60, SPARE = 4;
const list = $('list'), rows = $('rows');
let shown = [], selectedID;

function newRow() {
  const row = el('div', 'row',
    el('span', 'state', el('span', 'badge'), el('small')), el('span', 'name', el('b', '', el('bdi')), el('small')),
    svg('svg', { class: 'spark', 'aria-hidden': true }), el('span', 'rate'), el('span', 'failed'), el('span', 'p99'));
  row.role = 'option';
  return row;
}

function paint(row, b, index) {
  const [state, name, spark, calls, failed, p99] = row.children;
  Object.assign(row, { id: `row-${index}`, ariaSelected: b.id === selectedID, ariaPosInSet: index + 1, ariaSetSize: shown.length });
  Object.assign(row.dataset, { kind: look(b).kind, index });
  row.classList.toggle('backend', Boolean(b.backendOf));
  row.style.top = `${index * ROW}px`;
  setBadge(state.firstChild, look(b));
  setText(state.lastChild, lasted(b));
  setText(name.querySelector('bdi'), visible(b.id));
  setText(name.lastChild, brief(b));
  name.title = `${visible(b.id)}\n${brief(b)}`;
  drawSpark(spark, b.id);
  setText(calls, rate(b.throughput ?? 0));
  setText(failed, failedShare(b));
  failed.classList.toggle('high', inTrouble(b));
  setText(p99, latency(b.p99Micros));
}

function drawRows() {
  rows.style.height = `${shown.length * ROW}px`;
  const first = Math.max(0, Math.floor(list.scrollTop / ROW) - SPARE);
  const inSight = shown.slice(first, first + Math.ceil(list.clientHeight / ROW) + 2 * SPARE);
  while (rows.children.length > inSight.length) rows.lastChild.remove();
  inSight.forEach((b, i) => paint(rows.children[i] ?? rows.appendChild(newRow()), b, first + i));
  list.setAttribute('aria-activedescendant', rows.querySelector('[aria-selected=true]')?.id ?? '');
}

export function showList(breakers, chosenID) {
  [shown, selectedID] = [breakers, chosenID];
  drawRows();
}

// matchesFilter looks for each word in the id and in the state.
export function matchesFilter() {
  const words = $('filter').value.toLowerCase().split(/\s+/).filter(Boolean), troubleOnly = $('trouble-only').checked;
  const textOf = (b) => `${b.id} ${look(b).label} ${b.state === 'closed' ? 'closed' : ''} ${b.recovered ? 'recovered' : ''}`.toLowerCase();
  return (b) => (!troubleOnly || inTrouble(b)) && words.every((word) => textOf(b).includes(word));
}

// choose is called with an id, and whether the user wants to go to its details.
export function setUpList(choose) {
  list.style.setProperty('--row', `${ROW}px`);
  list.addEventListener('scroll', drawRows, { passive: true });
  new ResizeObserver(drawRows).observe(list);
  list.addEventListener('click', (event) => {
    const row = event.target.closest('.row');
    if (row) choose(shown[row.dataset.index].id, true);
  });
  list.addEventListener('keydown', move);
  // Home and End belong to the filter's text.
  $('filter').addEventListener('keydown', (event) => event.isComposing || ['Home', 'End'].includes(event.key) || move(event));

  function move(event) {
    const at = shown.findIndex((b) => b.id === selectedID), page = Math.floor(list.clientHeight / ROW);
    const moves = { ArrowDown: at + 1, ArrowUp: at - 1, PageDown: at + page, PageUp: at - page, Home: 0, End: Infinity, Enter: at };
    if (!(event.key in moves) || shown.length === 0) return;
    event.preventDefault();
    const to = Math.max(0, Math.min(moves[event.key], shown.length - 1));
    list.scrollTop = Math.min(to * ROW, Math.max(list.scrollTop, (to + 1) * ROW - list.clientHeight));
    choose(shown[to].id, event.key === 'Enter');
  }
}
