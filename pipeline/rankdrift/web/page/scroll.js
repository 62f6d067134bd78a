// Each history entry remembers how far it was scrolled. The browser cannot restore that itself,
// as the page is still empty when it tries.

// Safari refuses more than 100 changes to the history in 30 s.
const SAVE_MS = 400;

/** Call `recall` when the address changes, and `restore` after each drawing. */
export function scrollKeeper() {
  let [wanted, saveTimer] = [null, 0];

  function save() {
    if (wanted === null) history.replaceState({ scroll: scrollY }, "");
  }

  function recall() {
    clearTimeout(saveTimer);
    wanted = history.state?.scroll ?? null;
  }

  function restore() {
    if (wanted === null) return;
    scrollTo(0, wanted);
    // Until then the page is too short, as more data is to come.
    if (scrollY >= wanted - 1) wanted = null;
  }

  addEventListener("scroll", () => {
    clearTimeout(saveTimer);
    saveTimer = setTimeout(save, SAVE_MS);
  });
  for (const type of ["wheel", "pointerdown", "keydown"]) addEventListener(type, () => (wanted = null));
  for (const type of ["click", "beforeunload"]) addEventListener(type, save);
  history.scrollRestoration = "manual";
  recall();
  return { recall, restore };
}
