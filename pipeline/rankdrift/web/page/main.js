// Shows the screen that the address names, and draws it again as data comes.
import { liveSource } from "./live.js";
import { overviewScreen } from "./overview.js";
import { reportSource } from "./report.js";
import { currentRoute, go } from "./route.js";
import { scrollKeeper } from "./scroll.js";
import { statusBadge } from "./status.js";
import { streamScreen } from "./stream.js";

const FRAME_MS = 500;

const [main, badge] = [document.querySelector("main"), statusBadge(document.getElementById("status"))];
const report = JSON.parse(document.getElementById("data").textContent);
const source = report ? reportSource(report) : liveSource(badge);
const scroll = scrollKeeper();
let [screen, shown, drawnAt, frameTimer, pressed] = [null, null, 0, 0, false];

function drawNow() {
  const route = currentRoute();
  const isOtherStream = !shown || shown.stream !== route.stream;
  if (isOtherStream) {
    screen?.stop();
    screen = route.stream ? streamScreen(route.stream, source, drawSoon) : overviewScreen(source, drawSoon);
    main.replaceChildren(...screen.elements);
  }
  if (shown && (isOtherStream || shown.item !== route.item)) {
    if (!document.activeElement?.matches("input")) main.focus({ preventScroll: true });
    scrollTo(0, 0);
  }
  const isOtherPage = shown?.page && route.page && shown.page !== route.page;
  shown = route;
  document.title = [route.item, screen.title, "rankdrift"].filter(Boolean).join(" · ");
  document.body.classList.toggle("embedded", Boolean(route.embed));
  screen.draw(route);
  if (isOtherPage) scrollBy(0, Math.min(main.querySelector("table")?.getBoundingClientRect().top ?? 0, 0));
  scroll.restore();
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
  // Selected text would hold back the part that the reader has just asked to change.
  if (!document.activeElement?.matches("input")) getSelection()?.removeAllRanges();
  scroll.recall();
  drawNow();
});
addEventListener("resize", drawNow);
for (const type of ["pointerdown", "pointerup", "pointercancel", "contextmenu", "blur"]) {
  addEventListener(type, () => (pressed = type === "pointerdown"));
}
badge.say("", report ? `Report: ${report.file}` : "Connecting…");
if (report?.streams.length === 1 && !location.hash) go({ stream: report.streams[0].name });
drawNow();
