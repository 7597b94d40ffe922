// The reviewer's corrections. Each is a whole event with a verdict, and replaces the model's.

const modelEvents = new Map(page.events.map(event => [event.id, event]));
const edits = new Map();
const undoSteps = [];

/** An event in the file's layout, as the model gave it. */
function unreviewed({ id, track, action, start, end }) {
  const was = { action, start, end };
  return { id, verdict: "unreviewed", track, ...was, was, edited: null };
}

const correctionOf = id => edits.get(id) ?? (modelEvents.has(id) ? unreviewed(modelEvents.get(id)) : null);

function showEdits() {
  const ids = new Set([...modelEvents.keys(), ...edits.keys()]);
  const events = [...ids].map(id => ({ ...modelEvents.get(id), ...correctionOf(id) }));
  change({
    events: events.filter(event => event.verdict !== "deleted").sort((a, b) => a.start - b.start),
  });
}

/** Of two versions of an event the later counts, so an edit must be later than what it replaces. */
function record(correction) {
  const before = Date.parse(edits.get(correction.id)?.edited) || 0;
  const edited = new Date(Math.max(Date.now(), before + 1)).toISOString();
  edits.set(correction.id, { ...correction, edited });
  showEdits();
}

function correct(id, values) {
  const before = correctionOf(id);
  undoSteps.push(before ?? { id, ...values, verdict: "deleted" });
  record({ id, ...before, ...values });
}

/** Take back the latest edit, and give its event's id. */
function undo() {
  const before = undoSteps.pop();
  if (before) record(before);
  return before?.id;
}

/** Take the edits of an entry that are later than ours. */
function mergeEntry(entry) {
  for (const event of entry?.events ?? []) {
    if (event.edited > (edits.get(event.id)?.edited ?? "")) edits.set(event.id, event);
  }
  showEdits();
}

/** The unreviewed events of the same person and time. Until they are judged, it is not known. */
function eventsAlongside(event) {
  const spans = [event, event.was].filter(Boolean);
  return state.events.filter(other => other.track === event.track && other.id !== event.id
    && other.verdict === "unreviewed" && spans.some(span => overlap(span, other)));
}

/** All that `hit import` needs of this video. */
function currentEntry() {
  const judged = [...edits.values()].filter(isJudged);
  const ids = new Set([...edits.keys(), ...judged.flatMap(eventsAlongside).map(event => event.id)]);
  const tracks = {};
  for (const track of new Set(judged.map(event => event.track).filter(track => track !== null))) {
    const own = judged.filter(event => event.track === track);
    tracks[track] = boxesDuring(track, own.flatMap(event => [event, event.was ?? event]));
  }
  const { video, results, size, fps, actions } = page;
  return { video, results, size, fps, actions, events: [...ids].map(correctionOf), tracks };
}
