// The part of the video that the lanes show. It follows the playhead, and can be zoomed.

const PIXELS_A_SECOND = 14;  // at first
const SHORTEST_WINDOW = 2;  // seconds

/** Put the playhead at a share of the window's length. */
function placeWindow(wanted, share) {
  const length = Math.min(Math.max(wanted, SHORTEST_WINDOW), page.duration);
  const start = clamp(state.now - share * length, 0, page.duration - length);
  change({ window: { start, length } });
}

const zoom = factor => placeWindow(state.window.length / factor, 0.5);
const shareOfWindow = time => (time - state.window.start) / state.window.length;
const percent = share => `${100 * share}%`;

function resetWindow() {
  const length = byId("overview").offsetWidth / PIXELS_A_SECOND;
  placeWindow(page.duration < 1.5 * length ? page.duration : length, 0.25);
}

whenChanged(["now"], () => {
  const share = shareOfWindow(state.now);
  if (share < 0 || share > 1) placeWindow(state.window.length, 0.25);
  if (document.activeElement !== byId("now")) showTime(byId("now"), state.now, 1);
});
whenChanged(["window"], () => {
  byId("zoom-out").disabled = state.window.length >= page.duration;
  byId("zoom-in").disabled = state.window.length <= SHORTEST_WINDOW;
});
byId("zoom-in").addEventListener("click", () => zoom(2));
byId("zoom-out").addEventListener("click", () => zoom(1 / 2));
byId("now").addEventListener("focus", ({ target }) => target.select());
onTypedTime(byId("now"), seconds => {
  if (seconds > page.duration) return `The video ends at ${clock(page.duration)}.`;
  goTo(seconds);
});

/** Leave the chosen event for some other time. */
function goTo(time) {
  change({ chosen: null });
  seek(time);
  placeWindow(state.window.length, 0.25);
}
