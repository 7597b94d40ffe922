// Start the timeline, at the event or the time that its address names.

function followAddress() {
  const wanted = new URLSearchParams(location.hash.slice(1));
  if (wanted.get("order") === "certainty") setFilter({ order: "certainty" });
  change({ fromIndex: wanted.get("review") });
  if (Number(wanted.get("time")) > 0) goTo(Number(wanted.get("time")));
  playEvent(state.events.find(event => event.id === wanted.get("event")));
}

resetWindow();
mergeEntry(storedEntry(page.results));
change({ now: 0 });
followAddress();
addEventListener("hashchange", followAddress);
