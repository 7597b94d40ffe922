// Where each person is. A track is a list of [time, x1, y1, x2, y2], joined by straight lines.

const ROUNDING_SECONDS = 0.002;

const trackName = track => (track === null ? "no box" : `#${track}`);
const trackColor = track => (track in page.colors ? `rgb(${page.colors[track]})` : "#bbb");

/** [x1, y1, x2, y2] in pixels, or null if the track is not in view then. */
function boxAt(track, time) {
  const boxes = page.tracks[track];
  if (!boxes || time < boxes[0][0] - ROUNDING_SECONDS) return null;
  const after = boxes.findIndex(box => box[0] > time);
  if (after < 0) return time < boxes.at(-1)[0] + 1 / page.fps ? boxes.at(-1).slice(1) : null;
  const [from, to] = [boxes[Math.max(after - 1, 0)], boxes[after]];
  const share = from === to ? 0 : (time - from[0]) / (to[0] - from[0]);
  return from.map((value, place) => value + share * (to[place] - value)).slice(1);
}

/** The tracks that are in view during a span, the tallest person first. */
function tracksDuring({ start, end }) {
  const heights = Object.entries(page.tracks)
    .filter(([, boxes]) => boxes[0][0] < end && boxes.at(-1)[0] >= start)
    .map(([track, boxes]) => {
      const [, top, , bottom] = boxAt(track, Math.max(start, boxes[0][0]));
      return [Number(track), bottom - top];
    });
  return heights.sort((first, second) => second[1] - first[1]).map(([track]) => track);
}

/** Those of a track's boxes that are needed to follow it through some spans. */
function boxesDuring(track, spans) {
  return (page.tracks[track] ?? []).filter((box, place, boxes) => {
    const [start, end] = [(boxes[place - 1] ?? box)[0], (boxes[place + 1] ?? box)[0]];
    return spans.some(span => span.start <= end && start <= span.end);
  });
}
