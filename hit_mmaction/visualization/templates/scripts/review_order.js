// Which event a review should take next. tools/label_reviewer.py follows the same order.

const MOST_SPARE_REJECTIONS = 3;

/** Added events have no score, and count as certain. */
const byCertainty = (first, second) => (first.certainty ?? 1) - (second.certainty ?? 1);

/** Whether the least certain events are so often false that training would lack true examples. */
function lacksExamples(events) {
  const count = verdict => events.filter(event => event.verdict === verdict).length;
  return count("rejected") - count("confirmed") >= MOST_SPARE_REJECTIONS;
}

/** The least certain unreviewed event, or while examples lack, the surest of each action in turn. */
function mostUseful(events) {
  const sorted = [...events].sort(byCertainty);
  if (!lacksExamples(events)) return sorted.find(event => event.verdict === "unreviewed");
  const surest = new Map();
  const judgedAbove = new Map();
  for (const event of sorted.reverse()) {
    const action = event.was?.action ?? event.action;
    if (surest.has(action)) continue;
    if (event.verdict === "unreviewed") surest.set(action, event);
    else judgedAbove.set(action, (judgedAbove.get(action) ?? 0) + 1);
  }
  const turns = event => judgedAbove.get(event.action) ?? 0;
  return [...surest.values()].sort((first, second) => turns(first) - turns(second))[0];
}
