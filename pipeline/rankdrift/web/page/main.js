// Shows the screen that the address names, and draws it again as data comes.
import { overviewScreen } from "./overview.js";
import { currentRoute, go } from "./route.js";
import { liveSource, reportSource } from "./sources.js";
import { statusBadge } from "./status.js";
import { streamScreen } from "./stream.js";

const FRAME_MS = 500;

const [main, badge] = [document.querySelector("main"), statusBadge(document.getElementById("status"))];
const report = JSON.parse(document.getElementById("data").textContent);
const source = report ? reportSource(report) : liveSource(badge);
let [screen, shownStream, drawnAt, frameTimer, pressed] = [null, null, 0, 0, false];

function drawNow() {
  const route = currentRoute();
  if (!screen || shownStream !== route.stream) {
    const isFirst = !screen;
    screen?.stop();
    shownStream = route.stream;
    screen = shownStream ? streamScreen(shownStream, source, drawSoon) : overviewScreen(source, drawSoon);
    document.title = `${screen.title} · rankdrift`;
    main.replaceChildren(...screen.elements);
    if (!isFirst) main.focus({ preventScroll: true });
    scrollTo(0, 0);
  }
  screen.draw(route);
}

// Drawing waits while a pointer is down, as a link that is replaced meanwhile is not followed.
function drawSoon() {
  frameTimer ||= setTimeout(
    () => {
      [frameTimer, drawnAt] = [0, performance.now()];
      if (pressed) drawSoon();
      else drawNow();
    },
    drawnAt && drawnAt + FRAME_MS - performance.now(),
  );
}

addEventListener("hashchange", () => {
  drawnAt = 0;
  drawNow();
});
addEventListener("resize", drawNow);
for (const type of ["pointerdown", "pointerup", "pointercancel", "contextmenu", "blur"]) {
  addEventListener(type, () => (pressed = type === "pointerdown"));
}
badge.say("", report ? `Report: ${report.file}` : "Connecting…");
if (report?.streams.length === 1 && !location.hash) go({ stream: report.streams[0].name });
drawNow();
