// What the parts of the timeline share, and how each hears of a change.

const state = {
  events: [],  // the model's and the added ones, as corrected, in order of time
  filter: { action: null, zone: null, order: "time" },
  chosen: null,  // an event's id
  now: 0,  // seconds
  window: { start: 0, length: 0 },  // the seconds that the lanes show
  fromIndex: null,  // if the index leads the review, the kind of event that it chose: sure or unsure
};
const listeners = [];

function change(values) {
  Object.assign(state, values);
  for (const { names, listener } of listeners) {
    if (names.some(name => name in values)) listener();
  }
}

function whenChanged(names, listener) {
  listeners.push({ names, listener });
}

const chosenEvent = () => state.events.find(event => event.id === state.chosen);
const overlap = (first, second) => first.start < second.end && second.start < first.end;
const clamp = (value, low, high) => Math.min(Math.max(value, low), high);

/** The model's actions, then those that the reviewer named. */
const allActions = () => [...new Set([...page.actions, ...state.events.map(event => event.action)])];

const actionHues = new Map(page.actions.map((action, place) => [action, place]));

/** Light enough for black text. The golden angle keeps successive hues far apart. */
function actionColor(action) {
  if (!actionHues.has(action)) actionHues.set(action, actionHues.size);
  return `hsl(${(205 + 137.5 * actionHues.get(action)) % 360} 72% 68%)`;
}
