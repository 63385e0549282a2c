// Requests to the handler. The token lives as long as the tab, and travels only
// in a header, which is why the stream is read with fetch and not EventSource.

const TOKEN_KEY = `breakerpanel ${location.pathname}`;
const SILENCE = 8000, LONGEST_PAUSE = 5000;

export const token = () => sessionStorage.getItem(TOKEN_KEY) ?? '';
export const setToken = (value) => sessionStorage.setItem(TOKEN_KEY, value.trim());

async function request(path, options) {
  // A header is bytes, and the service has its token as UTF-8.
  const bearer = String.fromCharCode(...new TextEncoder().encode(token()));
  // The path is resolved by hand, since fetch refuses a page address that holds a password.
  const url = new URL(path, location.origin + location.pathname);
  const response = await fetch(url, { headers: bearer ? { Authorization: `Bearer ${bearer}` } : {}, ...options });
  if (response.ok) return response;
  const problem = await response.json().catch(() => ({}));
  throw Object.assign(new Error(problem.detail ?? `HTTP ${response.status}`), { status: response.status });
}

export async function ask(path, body) {
  const options = body ? { method: 'POST', body: JSON.stringify(body) } : {};
  return (await request(path, { ...options, signal: AbortSignal.timeout(SILENCE) })).json();
}

// follow reads a stream, and opens it again whenever it ends or falls silent.
// It returns a function that stops it.
export function follow(path, onFrame, onError) {
  const stopped = new AbortController();
  (async () => {
    for (let pause = 500; !stopped.signal.aborted; pause = Math.min(2 * pause, LONGEST_PAUSE)) {
      try {
        for await (const frame of frames(path, stopped.signal)) {
          pause = 500;
          onFrame(frame);
        }
      } catch (error) {
        if (!stopped.signal.aborted) onError(error);
      }
      await new Promise((resume) => setTimeout(resume, pause));
    }
  })();
  return () => stopped.abort();
}

async function* frames(path, stopped) {
  const over = new AbortController();
  let watchdog = setTimeout(() => over.abort(), SILENCE);
  try {
    const response = await request(path, { signal: AbortSignal.any([stopped, over.signal]) });
    const reader = response.body.pipeThrough(new TextDecoderStream()).getReader();
    for (let partial = '', chunk; !(chunk = await reader.read()).done; ) {
      clearTimeout(watchdog);
      watchdog = setTimeout(() => over.abort(), SILENCE);
      const lines = chunk.value.split('\n');
      lines[0] = partial + lines[0];
      partial = lines.pop();
      const latest = lines.findLast((line) => line.startsWith('data: '));
      if (latest && !stopped.aborted) yield JSON.parse(latest.slice('data: '.length));
    }
  } finally {
    clearTimeout(watchdog);
    over.abort();
  }
}
