"use strict";
const [timeline, scroller, ruler, playhead, zoom, readout] =
  ["timeline", "scroller", "ruler", "playhead", "zoom", "now"].map(id => document.getElementById(id));
const video = document.querySelector("video");
const duration = Number(timeline.dataset.duration);
const TICK_SECONDS = [0.1, 0.2, 0.5, 1, 2, 5, 10, 15, 30, 60, 120, 300, 600, 1800, 3600, 7200];
const TICK_PIXELS = 80;
let now = 0;

function clock(seconds) {
  const text = new Date(Math.round(seconds * 10) * 100).toISOString();
  const hours = Math.floor((seconds + 0.05) / 3600);
  return hours ? hours + text.slice(13, 21) : text.slice(14, 21).replace(/^0/, "");
}

function show(time) {
  now = time;
  playhead.style.left = `${100 * time / duration}%`;
  readout.textContent = clock(time);
  ruler.setAttribute("aria-valuenow", time.toFixed(1));
  ruler.setAttribute("aria-valuetext", clock(time));
}

function seek(time) {
  show(Math.min(Math.max(time, 0), duration));
  // Rounding must not land on the frame before an event.
  if (video) video.currentTime = now + 0.001;
}

// Only the ticks in sight are made: an hour at full zoom has thousands.
function drawTicks() {
  const scale = ruler.offsetWidth / duration;
  const step = TICK_SECONDS.find(seconds => seconds * scale >= TICK_PIXELS) ?? duration;
  const end = Math.min((scroller.scrollLeft + scroller.clientWidth) / scale, duration);
  const ticks = [];
  for (let count = Math.floor(scroller.scrollLeft / scale / step); count * step < end; count++) {
    const tick = document.createElement("span");
    tick.style.left = `${count * step * scale}px`;
    tick.textContent = clock(count * step).replace(/\.0$/, "");
    ticks.push(tick);
  }
  ruler.replaceChildren(...ticks);
}

function revealPlayhead() {
  const x = ruler.offsetWidth * now / duration;
  const inSight = scroller.clientWidth - ruler.offsetLeft;
  if (x < scroller.scrollLeft || x > scroller.scrollLeft + inSight) {
    scroller.scrollLeft = x - inSight / 2;
  }
}

timeline.addEventListener("click", ({ target, clientX }) => {
  if (target.matches(".event")) {
    seek(Number(target.dataset.start));
  } else if (target.closest(".strip")) {
    const { left, width } = ruler.getBoundingClientRect();
    seek(duration * (clientX - left) / width);
  }
});

timeline.addEventListener("keydown", press => {
  const { target, key } = press;
  if (press.altKey || press.ctrlKey || press.metaKey) return;
  if (target === ruler) {
    const step = Math.min(duration / 20, 5);
    const time = { ArrowLeft: now - step, ArrowRight: now + step, Home: 0, End: duration }[key];
    if (time === undefined) return;
    seek(time);
    revealPlayhead();
  } else {
    const next = {
      ArrowLeft: target.previousElementSibling,
      ArrowRight: target.nextElementSibling,
      Home: target.parentNode.firstElementChild,
      End: target.parentNode.lastElementChild,
    }[key];
    if (!next) return;
    target.tabIndex = -1;
    next.tabIndex = 0;
    next.focus();
  }
  press.preventDefault();
});

zoom.max = Math.max(Math.ceil(Math.log2(duration / 10)), 1);
zoom.addEventListener("input", () => {
  timeline.style.width = `${100 * 2 ** zoom.value}%`;
  revealPlayhead();
});
scroller.addEventListener("scroll", drawTicks);
new ResizeObserver(drawTicks).observe(ruler);

if (video) {
  const warn = () => { document.getElementById("no-video").hidden = false; };
  if (video.error) warn();
  video.addEventListener("error", warn);
  video.addEventListener("timeupdate", () => {
    show(video.currentTime);
    if (!video.paused) revealPlayhead();
  });
}
show(0);
