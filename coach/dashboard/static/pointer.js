// Where the pointer is, and whether the user is in the middle of a click or a drag.

const MILLISECONDS_UNTIL_THE_CLICK = 50;
let press = null; // a promise, and the function that resolves it
let releasing;

/** The pointer's place in the window, or null. */
export let pointer = null;

/** Resolves once nothing is held down. Replacing an element before that would lose the gesture. */
export async function untilReleased() {
  while (press) await press.ended;
}

function begin({ target }) {
  if (target.matches("input[type=range], select")) return; // these are never replaced
  clearTimeout(releasing);
  releasing = undefined;
  if (press) return;
  press = {};
  press.ended = new Promise((resolve) => (press.end = resolve));
}

function end() {
  if (!press || releasing) return;
  releasing = setTimeout(() => {
    press.end();
    press = null;
    releasing = undefined;
  }, MILLISECONDS_UNTIL_THE_CLICK);
}

addEventListener("pointerdown", (event) => event.button === 0 && begin(event), true);
addEventListener("keydown", (event) => event.key === " " && begin(event), true);
addEventListener("keyup", (event) => event.key === " " && end(), true);
for (const type of ["pointerup", "pointercancel"]) addEventListener(type, end, true);
addEventListener("blur", end);
addEventListener("pointermove", (event) => {
  pointer = { x: event.clientX, y: event.clientY };
  if (!event.buttons) end(); // the button was let go where the page could not see it
});
document.documentElement.addEventListener("pointerleave", () => (pointer = null));
