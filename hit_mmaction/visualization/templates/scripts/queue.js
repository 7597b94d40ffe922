// Which events the filter lets through, in what order, and which comes next.

function passesFilter(event) {
  const { action, zone } = state.filter;
  return (action === null || event.action === action) && (zone === null || event.zone === zone);
}

/** An event that no longer passes, as after a new name, keeps its place while it is chosen. */
function queuedEvents() {
  const events = state.events.filter(event => passesFilter(event) || event.id === state.chosen);
  return state.filter.order === "time" ? events : events.sort(byCertainty);
}

/** The event after the chosen one, or with -1 before it. With none chosen, time counts from now. */
function neighbour(direction) {
  const events = queuedEvents();
  const place = events.findIndex(event => event.id === state.chosen);
  if (place >= 0) return events[place + direction];
  if (state.filter.order !== "time") return direction > 0 ? events[0] : undefined;
  if (direction > 0) return events.find(event => event.end > state.now);
  return events.findLast(event => event.start < state.now);
}

/** The next unreviewed event. In order of time, the search goes on from the start. */
function nextToReview() {
  const events = queuedEvents();
  if (state.filter.order !== "time") return mostUseful(events);
  const after = events.findIndex(event => event.id === state.chosen) + 1;
  return [...events.slice(after), ...events].find(event => event.verdict === "unreviewed");
}
