// What lies across all lanes: the ticks of time, the gaps without results, and the playhead.

const TICK_SECONDS = [0.2, 0.5, 1, 2, 5, 10, 15, 30, 60, 120, 300, 600, 1800, 3600, 7200];
const TICK_PIXELS = 64;

const stripWidth = () => byId("ruler").offsetWidth;

function drawTicksAndGaps() {
  const { start, length } = state.window;
  const step = TICK_SECONDS.find(seconds => seconds * stripWidth() / length >= TICK_PIXELS) ?? length;
  const ticks = [];
  for (let count = Math.ceil(start / step); shareOfWindow(count * step) < 0.97; count++) {
    const style = { left: percent(shareOfWindow(count * step)) };
    ticks.push(element("span", { style }, clock(count * step, step < 1 ? 1 : 0)));
  }
  fill(byId("ruler"), ticks);
  const gaps = page.gaps.filter(([from, to]) => to > start && from < start + length);
  fill(byId("gaps"), gaps.map(gap => {
    const [from, to] = gap.map(time => clamp(shareOfWindow(time), 0, 1));
    return element("div", { style: { left: percent(from), width: percent(to - from) } });
  }));
}

/** Every strip is as wide as the ruler, which leaves room for the lanes' scroll bar. */
function fitStrips() {
  const detail = byId("detail");
  const room = detail.clientWidth - detail.querySelector(".name").offsetWidth - 12;
  detail.style.setProperty("--strip", `${room}px`);
}

fitStrips();
new ResizeObserver(() => {
  fitStrips();
  drawTicksAndGaps();
}).observe(byId("overview"));
whenChanged(["window"], drawTicksAndGaps);
whenChanged(["window", "now"], () => {
  byId("stage").querySelector(".playhead").style.left = percent(shareOfWindow(state.now));
});
