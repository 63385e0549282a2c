// The address, which holds the breaker and the instance that are shown.

// The list and the details take turns on a small screen, as in style.css.
export const smallScreen = matchMedia('(width < 960px)');

export function readAddress() {
  const fields = new URLSearchParams(location.hash.slice(1));
  return { id: fields.get('id') ?? undefined, instance: fields.get('instance') ?? '' };
}

// writeAddress adds a step to the history if asked to, so that Back undoes it.
export function writeAddress({ id, instance }, asStep) {
  const fields = new URLSearchParams({ ...(id !== undefined && { id }), ...(instance && { instance }) });
  const hash = fields.size ? `#${fields}` : '';
  if (hash === location.hash) return;
  const url = new URL(location.href);
  url.hash = hash;
  if (asStep) history.pushState({ fromList: readAddress().id === undefined }, '', url);
  else history.replaceState(id === undefined ? null : history.state, '', url);
}
