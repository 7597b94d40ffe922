// Start the index, lead a review from video to video, and gather its corrections.

const reviewedEntries = () => page.videos.map(video => video.entry).filter(Boolean);

const eventsToReview = () => listedEvents().filter(event => event.video.url)
  .map(event => ({ ...event, verdict: reviewOf(event)?.verdict ?? "unreviewed" }));

function drawReviewButton() {
  byId("review").disabled = !mostUseful(eventsToReview());
  if (reviewedEntries().length) byId("review").textContent = "Review the next";
}

function gatherCorrections() {
  for (const video of page.videos) video.entry = video.results && storedEntry(video.results);
  const entries = reviewedEntries();
  const count = entries.flatMap(entry => entry.events.filter(isJudged)).length;
  byId("save").hidden = !entries.length;
  byId("save").textContent = `Save ${counted(count, "correction")} of ${counted(entries.length, "video")}`;
  drawEvents();
  drawReviewButton();
}

function gatherIfChanged() {
  const isStale = video => JSON.stringify(video.entry) !== JSON.stringify(storedEntry(video.results));
  if (page.videos.some(video => video.results && isStale(video))) gatherCorrections();
}

byId("save").addEventListener("click", () => downloadEntries(reviewedEntries(), document.title));
byId("action").addEventListener("change", drawReviewButton);
byId("review").addEventListener("click", () => {
  history.replaceState("reviewing", "");
  gatherCorrections();  // The last verdict may have reached the storage only after the return.
  const events = eventsToReview();
  const [next, review] = [mostUseful(events), lacksExamples(events) ? "sure" : "unsure"];
  if (next) location.href = addressOf(next, { review });
});
// This also comes on a return from a video's page. Enter then goes on with the review.
addEventListener("pageshow", () => {
  gatherCorrections();
  if (history.state === "reviewing") byId("review").focus();
  // On a busy machine the last verdict can arrive late, and perhaps with no storage event.
  for (const delay of [300, 1000, 3000]) setTimeout(gatherIfChanged, delay);
});
addEventListener("storage", gatherCorrections);
