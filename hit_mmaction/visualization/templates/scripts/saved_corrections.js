// Corrections in the browser's storage and in a file. Both hold one entry for each video's results,
// as datasets/formats/corrections_file.py describes it.

const storageKey = results => `hit-corrections:${results}`;

/** Null if there is none, or if the browser keeps nothing for this page. */
function storedEntry(results) {
  try {
    return JSON.parse(localStorage.getItem(storageKey(results)));
  } catch {
    return null;
  }
}

/** Whether the browser kept it. */
function storeEntry(entry) {
  try {
    localStorage.setItem(storageKey(entry.results), JSON.stringify(entry));
    return true;
  } catch {
    return false;
  }
}

const isJudged = event => event.verdict === "confirmed" || event.verdict === "rejected";

function downloadEntries(entries, name) {
  const text = JSON.stringify({ ...page.file, videos: entries });
  const href = URL.createObjectURL(new Blob([text], { type: "application/json" }));
  element("a", { href, download: `${name}.corrections.json` }).click();
}

/** The entries in a file's text. It throws a sentence for the user if they cannot be read. */
function parseEntries(text) {
  let file;
  try {
    file = JSON.parse(text);
  } catch {
    throw new Error("it is not whole JSON.");
  }
  if (file?.format !== page.file.format) throw new Error("it holds no corrections.");
  if (file.version > page.file.version) throw new Error("a later release saved it.");
  return file.videos;
}
