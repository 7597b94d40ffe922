// The whole video in one strip, with a row for each action. It is also the slider for time.

const overview = byId("overview");

function drawOverview() {
  const canvas = overview.querySelector("canvas");
  canvas.width = overview.offsetWidth * devicePixelRatio;
  canvas.height = overview.offsetHeight * devicePixelRatio;
  const context = canvas.getContext("2d");
  const scale = canvas.width / page.duration;
  const mark = (start, end, top, height) =>
    context.fillRect(start * scale, top, Math.max((end - start) * scale, devicePixelRatio), height);

  const events = state.events.filter(event => passesFilter(event) && event.verdict !== "rejected");
  const present = new Set(events.map(event => event.action));
  const rows = allActions().filter(action => present.has(action));
  const height = canvas.height / rows.length;
  for (const { action, start, end } of events) {
    context.fillStyle = actionColor(action);
    mark(start, end, rows.indexOf(action) * height, Math.max(height, 2));
  }
  context.fillStyle = hatching(context);
  for (const [start, end] of page.gaps) mark(start, end, 0, canvas.height);
}

function hatching(context) {
  const side = 6 * devicePixelRatio;
  const tile = element("canvas", { width: side, height: side }).getContext("2d");
  const colors = getComputedStyle(overview);
  tile.fillStyle = colors.getPropertyValue("--paper");
  tile.fillRect(0, 0, side, side);
  tile.strokeStyle = colors.getPropertyValue("--muted");
  tile.stroke(new Path2D(`M0 ${side}L${side} 0`));
  return context.createPattern(tile.canvas, "repeat");
}

function slideTo({ clientX, buttons }) {
  const { left, width } = overview.getBoundingClientRect();
  if (buttons === 1) goTo(page.duration * (clientX - left) / width);
}

overview.addEventListener("pointerdown", press => {
  overview.setPointerCapture(press.pointerId);
  slideTo(press);
});
overview.addEventListener("pointermove", move => {
  if (overview.hasPointerCapture(move.pointerId)) slideTo(move);
});
// After a click, the arrows should still step through events.
overview.addEventListener("mousedown", press => {
  press.preventDefault();
  document.activeElement.blur();
});
overview.addEventListener("keydown", press => {
  const { now, window: { length } } = state;
  const step = Math.min(page.duration / 20, 5);
  const time = {
    ArrowLeft: now - step, ArrowRight: now + step, PageUp: now - length, PageDown: now + length,
    Home: 0, End: page.duration,
  }[press.key];
  if (time === undefined || press.altKey) return;
  press.preventDefault();
  goTo(time);
});

new ResizeObserver(drawOverview).observe(overview);
whenChanged(["events", "filter"], drawOverview);
whenChanged(["window"], () => {
  const { start, length } = state.window;
  byId("window").hidden = length >= page.duration;
  byId("window").style.left = percent(start / page.duration);
  byId("window").style.width = percent(length / page.duration);
});
whenChanged(["now"], () => {
  overview.querySelector(".playhead").style.left = percent(state.now / page.duration);
  overview.setAttribute("aria-valuenow", state.now.toFixed(1));
  overview.setAttribute("aria-valuetext", clock(state.now));
});
