// The video: seeking, playing one event to its end, and showing whose event it is.

const video = document.querySelector("video");
const SEEK_MARGIN = 0.001;  // Rounding must not land on the frame before an event.
let stopAt = Infinity;

const hasVideo = () => !byId("picture").hidden;

function seek(time) {
  stopAt = Infinity;
  change({ now: clamp(time, 0, page.duration) });
  if (hasVideo()) video.currentTime = state.now + SEEK_MARGIN;
}

function play() {
  // A browser may refuse to play before the first click, and a later seek interrupts the start.
  if (hasVideo()) video.play().catch(() => {});
}

function togglePlaying() {
  if (video.paused) play();
  else video.pause();
}

function stepFrames(count) {
  video.pause();
  seek((Math.floor((state.now + SEEK_MARGIN) * page.fps) + count) / page.fps);
}

/** Choose an event, and play it from its start to its last frame. */
function playEvent(event) {
  if (!event) return;
  change({ chosen: event.id });
  seek(event.start);
  stopAt = Math.max(event.end - 0.5 / page.fps, event.start);
  play();
}

function followVideo() {
  if (video.seeking || !hasVideo()) return;
  if (!video.paused && video.currentTime >= stopAt) {
    video.pause();
    seek(stopAt);
  } else {
    change({ now: Math.min(video.currentTime, page.duration) });
  }
}

function followEveryFrame() {
  followVideo();
  if (!video.paused) requestAnimationFrame(followEveryFrame);
}

function drawSpotlight() {
  const event = chosenEvent();
  const box = event && boxAt(event.track, state.now);
  const [shade, outline] = byId("spotlight").children;
  byId("spotlight").style.visibility = box ? "visible" : "hidden";
  if (!box) return;
  const [left, top, right, bottom] = box.map((side, place) => side / page.size[place % 2]);
  shade.setAttribute("d", `M0 0H1V1H0Z M${left} ${top}H${right}V${bottom}H${left}Z`);
  const sides = { x: left, y: top, width: right - left, height: bottom - top };
  for (const [name, value] of Object.entries(sides)) outline.setAttribute(name, value);
}

function showVideo(isThere) {
  byId("picture").hidden = !isThere;
  byId("no-video").hidden = isThere;
}

const setAspect = (width, height) => byId("screen").style.setProperty("--aspect", width / height);

setAspect(...page.size);
if (video.error) showVideo(false);
video.addEventListener("error", () => showVideo(false));
video.addEventListener("resize", () => setAspect(video.videoWidth, video.videoHeight));
video.addEventListener("play", followEveryFrame);
video.addEventListener("timeupdate", followVideo);
video.addEventListener("seeking", () => {
  // A seek with the video's own controls leaves the event.
  if (Math.abs(video.currentTime - state.now) > 2 * SEEK_MARGIN) stopAt = Infinity;
});
byId("open-video").addEventListener("click", () => askForFile("video/*", file => {
  byId("no-video").firstChild.textContent = `This browser cannot play ${file.name}.`;
  video.src = URL.createObjectURL(file);
  showVideo(true);
  seek(state.now);
}));
whenChanged(["now", "chosen", "events"], drawSpotlight);
