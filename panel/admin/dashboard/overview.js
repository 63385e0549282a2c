// Asks for the list of breakers each second, and knows how old the latest is. The next
// request waits for the last, so a slow line gets fewer lists and never old ones.
import { askAround, sleep } from './service.js';

const PERIOD = 1000, HIDDEN_FOR = 120_000;

// feed.frame is the latest list, which was asked for at feed.askedAt. feed.problem is
// the error since, and feed.several whether instances that are in no fleet take turns to answer.
export const feed = { frame: undefined, askedAt: 0, problem: undefined, several: false };

// isAlone is whether the instance that sent a frame could speak only for itself.
export const isAlone = (frame) => !frame.instances;

let round = 0, hiddenAt;
document.addEventListener('visibilitychange', () => (hiddenAt = document.hidden ? Date.now() : undefined));

// follow asks for one instance, or for the fleet if that is empty, until it is called again.
export async function follow(instance, onChange) {
  const mine = ++round, path = `overview?${new URLSearchParams(instance ? { instance } : {})}`;
  while (mine === round) {
    const askedAt = Date.now();
    // A forgotten tab stops making the fleet report.
    if (!(askedAt - hiddenAt > HIDDEN_FOR)) {
      const news = await nextFrame(path, instance).then((frame) => ({ frame, askedAt, problem: undefined }), (problem) => ({ problem }));
      if (mine !== round) return;
      if (news.frame && news.frame.time === feed.frame?.time) delete news.askedAt; // It is no younger than before.
      Object.assign(feed, news);
      onChange();
    }
    await sleep(askedAt + PERIOD - Date.now());
  }
}

// nextFrame keeps to one instance where each would tell a different story.
async function nextFrame(path, instance) {
  const before = feed.frame?.servedBy.key;
  let strangers = false;
  const frame = await askAround(path, {
    wanted(next) {
      const fits = !isAlone(next) || (before ? next.servedBy.key === before : !instance || next.servedBy.name === instance);
      strangers ||= !fits;
      return fits;
    },
  });
  feed.several ||= strangers && frame.servedBy.key === before;
  return frame;
}
