// Times as people read and type them.

/** Such as 0:07.5 or 1:02:07.5. */
function clock(seconds, digits = 1) {
  const rounded = Number(seconds.toFixed(digits));
  const hours = Math.floor(rounded / 3600);
  const minutes = String(Math.floor(rounded / 60) % 60);
  const rest = (rounded % 60).toFixed(digits).padStart(digits ? digits + 3 : 2, "0");
  return hours ? `${hours}:${minutes.padStart(2, "0")}:${rest}` : `${minutes}:${rest}`;
}

/** The seconds in "95", "1:35,5" or "0:01:35.5". Anything else gives NaN. */
function parseClock(text) {
  const plain = text.trim().replace(",", ".");
  if (!/^(\d+:){0,2}(\d+\.?\d*|\.\d+)$/.test(plain)) return NaN;
  return plain.split(":").reduce((total, part) => 60 * total + Number(part), 0);
}

/** Hand each time that is typed in a field to `use`, which may return a reason to refuse it. */
function onTypedTime(input, use) {
  input.addEventListener("input", () => input.setCustomValidity(""));
  input.addEventListener("change", () => {
    const seconds = parseClock(input.value);
    const refusal = Number.isNaN(seconds) ? "Give a time such as 1:35.5." : use(seconds);
    input.setCustomValidity(refusal ?? "");
    if (input.reportValidity()) input.blur();
  });
}

function showTime(input, seconds, digits) {
  input.value = clock(seconds, digits);
  input.setCustomValidity("");
}
