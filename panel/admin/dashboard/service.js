// Requests to the handler. The token lives as long as the tab, and travels only in a header.

const TOKEN_KEY = `breakerpanel ${location.pathname}`;
const LONGEST_WAIT = 10_000, LONGEST_GAP = 2000, TRIES = 12;

export const token = () => sessionStorage.getItem(TOKEN_KEY) ?? '';
export const setToken = (value) => sessionStorage.setItem(TOKEN_KEY, value.trim());
export const sleep = (millis) => new Promise((wake) => setTimeout(wake, millis));

// Requests keep a gap between them, which widens while a proxy's rate limit refuses some.
let requestGap = 0, nextTurn = 0;

async function takeTurn() {
  const now = performance.now(), wait = Math.max(nextTurn - now, 0);
  nextTurn = now + wait + requestGap;
  if (wait) await sleep(wait);
}

// ask gets a path, or posts body to it. An error has the status if an answer came,
// and a kind, such as "NotFound", if that answer was the handler's own.
async function ask(path, body) {
  await takeTurn();
  const headers = {};
  // A header is bytes, and the service has its token as UTF-8.
  if (token()) headers.Authorization = `Bearer ${String.fromCharCode(...new TextEncoder().encode(token()))}`;
  if (body) headers['Content-Type'] = 'application/json';
  // The path is resolved by hand, since fetch refuses a page address that holds a password.
  const response = await fetch(new URL(path, location.origin + location.pathname), {
    method: body ? 'POST' : 'GET', body: body && JSON.stringify(body), headers, signal: AbortSignal.timeout(LONGEST_WAIT),
  });
  if (response.ok) {
    requestGap *= 0.98;
    return response.json();
  }
  const { status } = response, { name: kind, detail } = await response.json().catch(() => ({}));
  if (!kind && (status === 429 || status === 503)) requestGap = Math.min(1.5 * requestGap + 200, LONGEST_GAP);
  throw Object.assign(new Error(detail ?? `a proxy answered HTTP ${status}`), { status, kind });
}

// askAround asks again while a load balancer picks an instance that will not do: one
// whose answer is not wanted, or one that lacks the path or the breaker, or is not the
// one that an order names. If the same instance keeps answering, there is no other.
export async function askAround(path, { body, wanted = () => true }) {
  for (let tries = 1, last, repeats = 0; ; tries++) {
    try {
      const answer = await ask(path, body);
      if (wanted(answer)) return answer;
      repeats = answer.servedBy.key === last ? repeats + 1 : 0;
      last = answer.servedBy.key;
      if (repeats === 2 || tries === TRIES) return answer;
    } catch (error) {
      if (error.kind !== (body ? 'WrongInstance' : 'NotFound') || tries === TRIES) throw error;
    }
    await sleep(50);
  }
}
