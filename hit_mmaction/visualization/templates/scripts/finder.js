// The filter by action and zone, each action's count, and the steps from event to event.

function setFilter(values) {
  change({ filter: { ...state.filter, ...values }, chosen: null });
}

function actionButton(action, count) {
  return element("button", {
    "aria-pressed": action === state.filter.action,
    ...(action !== null && { "--color": actionColor(action) }),
    onclick: () => {
      setFilter({ action });
      playEvent(action === null ? null : queuedEvents()[0]);
    },
  }, named(action ?? "All"), element("b", {}, count.toLocaleString("en")));
}

function drawActions() {
  const { zone } = state.filter;
  const events = state.events.filter(event => zone === null || event.zone === zone);
  const counts = new Map(allActions().map(action => [action, 0]));
  for (const { action } of events) counts.set(action, counts.get(action) + 1);
  const listed = [...counts].sort((first, second) => !first[1] - !second[1]);
  const hadFocus = byId("actions").contains(document.activeElement);
  fill(byId("actions"), [[null, events.length], ...listed].map(item => actionButton(...item)));
  if (hadFocus) byId("actions").querySelector("[aria-pressed=true]")?.focus();
}

function drawPosition() {
  const events = queuedEvents();
  const place = events.findIndex(event => event.id === state.chosen);
  byId("position").textContent = place < 0 ? counted(events.length, "event")
    : `${(place + 1).toLocaleString("en")} of ${events.length.toLocaleString("en")}`;
  byId("order").value = state.filter.order;
  byId("previous").disabled = !events.length || place === 0;
  byId("next").disabled = place === events.length - 1;
}

/** With no event on that side of the playhead, the nearest on the other side is chosen. */
function step(direction) {
  playEvent(neighbour(direction) ?? (chosenEvent() ? null : neighbour(-direction)));
}

const zones = [...new Set(page.events.map(event => event.zone).filter(Boolean))].sort();
byId("zone").hidden = !zones.length;
fill(byId("zone"), [new Option("All zones", ""), ...zones.map(zone => new Option(zone, zone))]);
byId("zone").addEventListener("change", ({ target }) => setFilter({ zone: target.value || null }));
byId("order").addEventListener("change", ({ target }) => setFilter({ order: target.value }));
byId("previous").addEventListener("click", () => step(-1));
byId("next").addEventListener("click", () => step(1));
whenChanged(["events", "filter"], drawActions);
whenChanged(["events", "filter", "chosen"], drawPosition);
