// Runs in a hidden frame of Viser's page. It names the tab, and lets the time bar and the curves
// be clicked: it types the time into the "go to" box, and the server draws all that follows.
const page = parent.document;
page.title = document.title;

function type(box, text) {
  // React passes over a plain assignment to `value`.
  Object.getOwnPropertyDescriptor(parent.HTMLInputElement.prototype, "value").set.call(box, text);
  box.dispatchEvent(new parent.Event("input", { bubbles: true }));
}

function goTo(time) {
  const label = [...page.querySelectorAll("label")].find((x) => x.textContent.startsWith("go to"));
  type(label.closest(".mantine-Flex-root").querySelector("input"), time);
}

// A box whose text was refused gets the value in use, once the user has left it or pressed Enter.
setInterval(() => {
  const parts = [...page.querySelectorAll(".mantine-TextInput-input, [data-used]")];
  parts.forEach(({ dataset }, index) => {
    const box = parts[index - 1];
    if (dataset.used && box.value === dataset.typed && box !== page.activeElement) type(box, dataset.used);
  });
}, 200);
page.addEventListener("keydown", (event) => {
  if (event.key === "Enter" && event.target.matches(".mantine-TextInput-input")) event.target.blur();
});

let dragged = null; // the place and the time span of the plot under the pointer

function follow(event) {
  if (!dragged) return;
  const share = Math.min(Math.max((event.clientX - dragged.left) / dragged.width, 0), 1);
  const span = dragged.end - dragged.start;
  goTo((dragged.start + share * span).toFixed(span < 1 ? 4 : 3));
}

page.addEventListener("pointerdown", (event) => {
  const plot = event.target.closest("[data-start]");
  const mark = event.target.closest("[data-time]");
  if (mark) return goTo(mark.dataset.time);
  if (!plot) return;
  const { left, width } = plot.getBoundingClientRect();
  dragged = { left, width, start: Number(plot.dataset.start), end: Number(plot.dataset.end) };
  follow(event);
});
page.addEventListener("pointermove", follow);
for (const kind of ["pointerup", "pointercancel"]) page.addEventListener(kind, () => (dragged = null));
