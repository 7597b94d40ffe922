// A lane for each track that has events in the window. No bar covers another.

const lanes = byId("lanes");
const BAR_PIXELS = matchMedia("(pointer: coarse)").matches ? 36 : 24;  // the least width, and height
let trackOrder = [];
let actingIds = "";

function eventsInSight() {
  const { start, length } = state.window;
  return state.events.filter(event => (passesFilter(event) || event.id === state.chosen)
    && overlap(event, { start, end: start + length }));
}

/** Those who act at the playhead go on top. */
function sortTracks() {
  const distance = event => Math.max(event.start - state.now, state.now - event.end, 0);
  trackOrder = eventsInSight().sort((a, b) => distance(a) - distance(b)).map(event => event.track);
  lanes.scrollTop = 0;
}

function describe(event) {
  const score = event.score === undefined ? "added" : `score ${event.score.toFixed(2)}`;
  const parts = [`${clock(event.start)} to ${clock(event.end)}`, score];
  return [...parts, ...(event.zone ? [`in ${event.zone}`] : [])].join(", ");
}

function bar(event, left, width, length, row) {
  const title = `${event.action}, ${describe(event)}`;
  const place = { left, width, top: row * (BAR_PIXELS + 3), height: BAR_PIXELS };
  return element("button", {
    className: `event ${event.verdict}`, value: event.id, title, tabIndex: -1,
    "aria-label": `${title}, ${event.verdict}`, "aria-current": event.id === state.chosen,
    style: Object.fromEntries(Object.entries(place).map(([name, pixels]) => [name, `${pixels}px`])),
    "--color": actionColor(event.action), "--length": `${length}px`,
  }, named(length > BAR_PIXELS ? event.action : ""));
}

function lane(track, events, fullWidth) {
  const rowEnds = [];
  const bars = events.map(event => {
    const [from, to] = [event.start, event.end].map(t => clamp(shareOfWindow(t), 0, 1) * fullWidth);
    const width = Math.max(to - from, BAR_PIXELS);
    const left = Math.min(from, fullWidth - width);
    const free = rowEnds.findIndex(end => end <= left + 0.01);
    const row = free < 0 ? rowEnds.length : free;
    rowEnds[row] = left + width;
    return bar(event, left, width, to - from, row);
  });
  const height = `${rowEnds.length * (BAR_PIXELS + 3) + 1}px`;
  const strip = element("div", { className: "strip", style: { height } });
  fill(strip, bars);
  const name = element("span", { className: "name", "--color": trackColor(track) }, trackName(track));
  const label = `Track ${trackName(track)}`;
  return element("div", { className: "lane", role: "group", "aria-label": label }, name, strip);
}

function drawLanes() {
  const byTrack = new Map(trackOrder.map(track => [track, []]));
  for (const event of eventsInSight()) {
    if (!byTrack.has(event.track)) byTrack.set(event.track, []);
    byTrack.get(event.track).push(event);
  }
  const filled = [...byTrack].filter(([, events]) => events.length);
  const [hadFocus, width] = [lanes.contains(document.activeElement), stripWidth()];
  const nothing = state.events.length ? "No events in this part." : "No actions were found.";
  const { scrollTop } = lanes;
  fill(lanes, filled.map(([track, events]) => lane(track, events, width)));
  if (!filled.length) lanes.append(element("p", { className: "muted", id: "empty" }, nothing));
  lanes.scrollTop = scrollTop;

  const { start, length } = state.window;
  byId("in-sight").textContent =
    `${counted(filled.length, "track")} from ${clock(start, 0)} to ${clock(start + length, 0)}`;
  const entry = lanes.querySelector("[aria-current=true]") ?? lanes.querySelector(".event");
  if (entry) entry.tabIndex = 0;
  if (hadFocus) entry?.focus({ preventScroll: true });
}

/** Scroll only the lanes: on a phone, the page must stay with the buttons. */
function revealChosen() {
  const shown = lanes.querySelector("[aria-current=true]")?.getBoundingClientRect();
  const { top, bottom } = lanes.getBoundingClientRect();
  if (shown) lanes.scrollTop += Math.min(shown.top - top - 3, Math.max(shown.bottom - bottom + 3, 0));
}

/** As time passes, bring those who now act into sight, unless the user is pointing at the lanes. */
function followActors() {
  const acting = eventsInSight().filter(event => event.start <= state.now && state.now < event.end);
  const ids = acting.map(event => event.id).join();
  if (ids === actingIds) return;
  actingIds = ids;
  if (lanes.scrollHeight <= lanes.clientHeight || lanes.matches(":hover")) return;
  sortTracks();
  drawLanes();
  revealChosen();
}

byId("detail").addEventListener("click", ({ target, clientX }) => {
  const id = target.closest(".event")?.value;
  const { left, width } = byId("ruler").getBoundingClientRect();
  const time = state.window.start + state.window.length * (clientX - left) / width;
  if (id) playEvent(state.events.find(event => event.id === id));
  else if (target.closest(".strip")) seek(time);
});

new ResizeObserver(drawLanes).observe(byId("ruler"));
whenChanged(["window"], sortTracks);
whenChanged(["window", "events", "filter", "chosen"], drawLanes);
whenChanged(["window", "chosen"], revealChosen);
whenChanged(["now"], followActors);
