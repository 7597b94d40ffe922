// The keyboard. A key does what the button that names it in `aria-keyshortcuts` does.

const OTHER_KEYS = {
  " ": togglePlaying,
  ",": () => stepFrames(-1),
  ".": () => stepFrames(1),
  "=": () => zoom(2),
};

/** Whether the focused element has its own use for a key. */
function isTaken({ target, key }) {
  if (target.matches("input")) return true;
  if (target.matches("select")) return key.length > 1 || key === " ";
  if (target.matches("video")) return key === " ";
  return key === " " && target.matches("button:not(.event)");
}

addEventListener("keydown", press => {
  if (press.key === "Escape") document.activeElement.blur();
  const isUndo = (press.ctrlKey || press.metaKey) && press.key === "z";
  const isBrowsers = (press.altKey || press.ctrlKey || press.metaKey) && !isUndo;
  if (press.defaultPrevented || isBrowsers || isTaken(press)) return;
  const button = [...document.querySelectorAll("[aria-keyshortcuts]")].find(
    each => each.getAttribute("aria-keyshortcuts").toLowerCase() === press.key.toLowerCase());
  if (!button && !OTHER_KEYS[press.key]) return;
  press.preventDefault();
  // A key that is held down must not judge events that nobody saw.
  if (press.repeat && button?.closest("#card, #saving")) return;
  if (!button) OTHER_KEYS[press.key]();
  else if (!button.closest("[hidden]")) button.click();
});
// After a click, Space plays the video and does not press that button again.
addEventListener("click", ({ target, detail }) => detail && target.closest("button")?.blur());
