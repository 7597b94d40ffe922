// The index's list of events from all videos, a part at a time.

const ROWS_AT_ONCE = 50;
const allEvents = page.videos.flatMap(video => video.rows.map(
  row => ({ ...Object.fromEntries(page.fields.map((name, place) => [name, row[place]])), video })));
let rowsWanted = ROWS_AT_ONCE;

function listedEvents() {
  const action = byId("action").value;
  const events = allEvents.filter(event => !action || event.action === action);
  return byId("order").value === "time" ? events : events.sort(byCertainty);
}

const addressOf = ({ video, id }, more) => `${video.url}#${new URLSearchParams({ event: id, ...more })}`;
const reviewOf = ({ video, id }) => video.entry?.events.find(each => each.id === id && isJudged(each));

function eventRow(event) {
  const { video, action, start, end, score, zone } = event;
  const href = addressOf(event, { order: byId("order").value });
  const review = reviewOf(event);
  const verdict = review && review.action !== action ? `now ${review.action}` : review?.verdict;
  const place = zone ? element("span", { className: "muted" }, " in ", named(zone)) : "";
  return element("tr", {},
    element("th", {}, named(video.name)),
    element("th", {}, named(action), place),
    element("td", {}, video.url ? element("a", { href }, clock(start)) : clock(start)),
    element("td", { className: "wide" }, clock(end)),
    element("td", {}, score.toFixed(2)),
    element("td", { className: review?.verdict ?? "" }, verdict ?? ""));
}

function drawEvents() {
  const events = listedEvents();
  fill(byId("rows"), events.slice(0, rowsWanted).map(eventRow));
  byId("count").textContent = counted(events.length, "event");
  byId("more").hidden = events.length <= rowsWanted;
}

function listAnew() {
  rowsWanted = ROWS_AT_ONCE;
  drawEvents();
}

byId("action").addEventListener("change", listAnew);
byId("order").addEventListener("change", listAnew);
byId("more").addEventListener("click", () => {
  rowsWanted *= 3;
  drawEvents();
});
for (const button of byId("totals").querySelectorAll("button")) {
  button.addEventListener("click", () => {
    byId("action").value = button.value;
    byId("action").dispatchEvent(new Event("change"));
    byId("events").scrollIntoView();
    byId("action").focus();
  });
}
