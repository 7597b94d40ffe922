// Keep the corrections through a reload, save them as a file, and go on from such a file.

let wouldBeLost = false;

function tellTrouble(sentence) {
  byId("trouble").hidden = !sentence;
  byId("trouble").textContent = sentence;
}

function keepEdits() {
  wouldBeLost = edits.size > 0 && !storeEntry(currentEntry());
  tellTrouble(wouldBeLost && "This browser cannot keep your corrections. Save them before you leave.");
}

function drawProgress() {
  const count = verdict => state.events.filter(event => event.verdict === verdict).length;
  const counts = ["confirmed", "rejected", "unreviewed"].map(v => `${count(v).toLocaleString("en")} ${v}`);
  byId("progress").textContent = `${counts.join(", ")}.`;
  byId("save").disabled = !edits.size;
  byId("save").classList.toggle("main", edits.size > 0);
}

async function openFile(file) {
  try {
    const entries = parseEntries(await file.text()).filter(entry => entry.results === page.results);
    if (!entries.length) throw new Error("it corrects another video, or another model's results.");
    entries.forEach(mergeEntry);
  } catch (error) {
    tellTrouble(`${file.name} was not opened, as ${error.message}`);
  }
}

byId("save").addEventListener("click", () => {
  downloadEntries([currentEntry()], page.video);
  wouldBeLost = false;
});
byId("load").addEventListener("click", () => askForFile(".json", openFile));
addEventListener("beforeunload", leaving => wouldBeLost && leaving.preventDefault());
// The same page may be open in another tab.
addEventListener("storage", ({ key }) => {
  const entry = key === storageKey(page.results) ? storedEntry(page.results) : null;
  // Merging stores again, so without this check two tabs could wake each other for ever.
  const isNewer = event => event.edited > (edits.get(event.id)?.edited ?? "");
  if (entry?.events.some(isNewer)) mergeEntry(entry);
});
whenChanged(["events"], keepEdits);
whenChanged(["events"], drawProgress);
