// The page's data, and short ways to find and make its elements.

const byId = id => document.getElementById(id);
const page = JSON.parse(byId("data").textContent);

/** Children that are strings become text, never markup. Names that start with "--" are CSS's. */
function element(tag, properties = {}, ...children) {
  const made = document.createElement(tag);
  for (const [name, value] of Object.entries(properties)) {
    if (name.startsWith("--")) made.style.setProperty(name, value);
    else if (name === "style") Object.assign(made.style, value);
    else if (name.startsWith("aria-")) made.setAttribute(name, value);
    else made[name] = value;
  }
  made.append(...children);
  return made;
}

/** A user's text, which may be written from right to left. */
const named = text => element("bdi", {}, text);

const counted = (count, thing) => `${count.toLocaleString("en")} ${thing}${count === 1 ? "" : "s"}`;

/** Replace an element's children. Unlike `replaceChildren`, it takes a list of any length. */
function fill(parent, children) {
  parent.replaceChildren();
  for (const child of children) parent.append(child);
}

/** Ask the user for a file, and hand it to `use`. */
function askForFile(accept, use) {
  const input = element("input", { type: "file", accept, hidden: true });
  input.addEventListener("change", () => use(input.files[0]));
  document.querySelector("input[type=file]")?.remove();
  document.body.append(input);
  input.click();
}
