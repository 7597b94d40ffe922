// The card of the chosen event, and what a reviewer can do to it.

const ADDED_SECONDS = 2;  // until its end is set

/** To rename or trim an event is also to say that it happens. */
const amend = values => correct(state.chosen, { verdict: "confirmed", ...values });

/** Events of the same person and time go first, as the judged one needs their verdicts. */
function reviewNext(judged) {
  const [alongside] = judged ? eventsAlongside(judged).sort(byCertainty) : [];
  const next = alongside ?? nextToReview();
  if (judged && !alongside && state.fromIndex) history.back();
  else if (next) playEvent(next);
  else change({ chosen: null });
}

function confirmChosen() {
  amend({});
  reviewNext(chosenEvent());
}

function rejectChosen() {
  const { id, was } = chosenEvent();
  correct(id, was ? { verdict: "rejected", ...was } : { verdict: "deleted" });
  if (was) reviewNext(chosenEvent());
  else change({ chosen: null });
}

/** Move the start or the end, or give the reason why it cannot go there. */
function trim(side, seconds) {
  const span = { ...chosenEvent(), [side]: Number(seconds.toFixed(3)) };
  if (span.end <= span.start) return "The end must come after the start.";
  if (seconds > page.duration + 0.05) return `The video ends at ${clock(page.duration)}.`;
  amend({ [side]: Math.min(span[side], page.duration) });
}

/** The frame in sight becomes the first or the last. */
function trimHere(side) {
  const frame = Math.floor((state.now + SEEK_MARGIN) * page.fps) + (side === "end" ? 1 : 0);
  const refusal = trim(side, Math.min(frame / page.fps, page.duration));
  byId(side).setCustomValidity(refusal ?? "");
  byId(side).reportValidity();
  byId(side).blur();
}

function addEvent() {
  const start = clamp(state.now, 0, Math.max(page.duration - 1 / page.fps, 0));
  const span = { start, end: Math.min(start + ADDED_SECONDS, page.duration) };
  const inView = tracksDuring(span);
  const track = inView.includes(chosenEvent()?.track) ? chosenEvent().track : inView[0] ?? null;
  const action = state.filter.action ?? chosenEvent()?.action ?? page.actions[0];
  const id = `added-${Math.random().toString(36).slice(2)}`;
  video.pause();
  correct(id, { verdict: "confirmed", track, action, ...span, was: null });
  change({ chosen: id });
  byId("action").focus();
}

function rename(choice) {
  const action = choice || prompt("The name of the new action:")?.trim();
  const known = allActions().find(name => name.toLowerCase() === action?.toLowerCase());
  if (action) amend({ action: known ?? action });
  else drawCard();
}

function drawFields(event) {
  const actions = allActions().map(action => new Option(action, action));
  fill(byId("action"), [...actions, new Option("Another action…", "")]);
  byId("action").value = event.action;
  const tracks = new Set([...tracksDuring(event), event.track, null]);
  const who = track => (track === null ? "Somebody with no box" : `Track #${track}`);
  fill(byId("who"), [...tracks].map(track => new Option(who(track), track ?? "")));
  byId("who").value = event.track ?? "";
  byId("who").hidden = byId("who").labels[0].hidden = Boolean(event.was);
  showTime(byId("start"), event.start, 2);
  showTime(byId("end"), event.end, 2);
  byId("reject").firstChild.textContent = event.was ? "Reject" : "Delete";
}

function drawAlongside(event) {
  const links = eventsAlongside(event).flatMap(other => [
    " ", element("button", { className: "link", onclick: () => playEvent(other) }, named(other.action)),
  ]);
  byId("alongside").hidden = !links.length;
  fill(byId("alongside"), ["To count for training, this person's other events at this time need a verdict too:", ...links]);
}

function drawAdvice() {
  const listed = state.events.filter(passesFilter);
  const left = listed.filter(event => event.verdict === "unreviewed").length;
  byId("review").hidden = !left;
  if (left) byId("advice").textContent = "Choose an event to play it and correct it.";
  else if (listed.length) byId("advice").textContent = "All of these are reviewed. Save the corrections.";
  else byId("advice").textContent = "There are no such events. If one was missed, go to it and add it.";
}

function drawCard() {
  const event = chosenEvent();
  byId("editor").hidden = !event;
  byId("nothing-chosen").hidden = Boolean(event);
  fill(byId("caption"), event ? [named(event.action), `, ${describe(event)}`] : []);
  if (!event) return drawAdvice();
  const renamed = event.was && event.was.action !== event.action ? ` (was ${event.was.action})` : "";
  fill(byId("about"), [
    element("span", { className: `verdict muted ${event.verdict}` }, event.verdict),
    element("b", {}, named(event.action)), `${renamed} ${trackName(event.track)}`,
    element("span", {}, describe(event)),
  ]);
  const wantsSure = state.fromIndex ? state.fromIndex === "sure"
    : state.filter.order !== "time" && lacksExamples(queuedEvents());
  byId("why").hidden = !wantsSure || event.verdict !== "unreviewed";
  drawFields(event);
  drawAlongside(event);
}

byId("review").addEventListener("click", () => {
  setFilter({ order: "certainty" });
  reviewNext();
});
byId("confirm").addEventListener("click", confirmChosen);
byId("reject").addEventListener("click", rejectChosen);
byId("replay").addEventListener("click", () => playEvent(chosenEvent()));
byId("action").addEventListener("change", ({ target }) => rename(target.value));
byId("who").addEventListener("change", ({ target }) => {
  amend({ track: target.value ? Number(target.value) : null });
});
for (const side of ["start", "end"]) {
  onTypedTime(byId(side), seconds => trim(side, seconds));
  byId(`${side}-here`).addEventListener("click", () => trimHere(side));
}
byId("add").addEventListener("click", addEvent);
byId("undo").addEventListener("click", () => {
  change({ chosen: undo() });
  playEvent(chosenEvent());
});
whenChanged(["events", "chosen", "filter"], drawCard);
whenChanged(["events"], () => { byId("undo").disabled = !undoSteps.length; });
