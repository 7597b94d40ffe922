// Start the index, and gather the corrections that were made on its videos' pages.

const reviewedEntries = () => page.videos.map(video => video.entry).filter(Boolean);

function gatherCorrections() {
  for (const video of page.videos) video.entry = video.results && storedEntry(video.results);
  const entries = reviewedEntries();
  const count = entries.flatMap(entry => entry.events.filter(isJudged)).length;
  byId("save").hidden = !entries.length;
  byId("save").textContent = `Save ${counted(count, "correction")} of ${counted(entries.length, "video")}`;
  drawEvents();
}

byId("save").addEventListener("click", () => downloadEntries(reviewedEntries(), document.title));
// The first also comes when the Back button returns here, and the second from other tabs.
addEventListener("pageshow", gatherCorrections);
addEventListener("storage", gatherCorrections);
