// What a page does in the browser alone: it sorts tables, saves charts and follows clicks on them.

function sortBy(heading) {
  const body = heading.closest("table").tBodies[0];
  const cell = (row) => row.cells[heading.cellIndex];
  const isNumeric = [...body.rows].some((row) => "key" in cell(row).dataset);
  const order = heading.ariaSort ? (heading.ariaSort === "ascending" ? -1 : 1) : isNumeric ? -1 : 1;
  const isBlank = (row) => (isNumeric ? !("key" in cell(row).dataset) : !cell(row).textContent);
  const compare = (a, b) =>
    isNumeric ? a.dataset.key - b.dataset.key : a.textContent.localeCompare(b.textContent, "en", { numeric: true });
  body.append(...[...body.rows].sort((a, b) => isBlank(a) - isBlank(b) || order * compare(cell(a), cell(b))));
  for (const other of heading.parentElement.cells) other.ariaSort = null;
  heading.ariaSort = order > 0 ? "ascending" : "descending";
}

// On white, under its title and the name of its data, so that it can stand on a slide.
function save(button) {
  const frame = button.closest("[class*=chart-frame]");
  const { data, layout } = frame.querySelector(".js-plotly-plot");
  const heading = frame.querySelector("h2"), source = document.querySelector("[data-source]").dataset.source;
  const title = JSON.parse(layout.meta ?? "{}").title ?? heading.textContent;
  const plain = (text) => new Option(text).innerHTML;
  const room = { l: 24, r: 24, t: 76, b: 16 };
  const margin = Object.fromEntries(Object.entries(room).map(([side, px]) => [side, layout.margin[side] + px]));
  const place = { x: room.l / (layout.width + room.l + room.r), y: 1, yanchor: "top", pad: { t: 22 } };
  const titled = { ...place, text: `<b>${plain(title)}</b>`, font: { size: 18 }, subtitle: { text: plain(source) } };
  return Plotly.downloadImage(
    { data, layout: { ...layout, margin, title: titled, paper_bgcolor: "white" } },
    {
      format: button.dataset.save,
      filename: title.toLowerCase().replace(/[^\p{L}\p{N}]+/gu, "-").slice(0, 80),
      width: layout.width + room.l + room.r,
      height: layout.height + room.t + room.b,
      scale: button.dataset.save === "png" ? 2 : 1,
    },
  );
}

// `follow` gets the address of what was clicked in a chart, and `zoom` a chart and the ends of a drag.
function enliven({ follow, zoom, signal }) {
  const listen = (name, handler) => document.addEventListener(name, handler, { capture: true, signal });
  listen("click", ({ target }) => {
    if (target.matches(".view th button")) sortBy(target.parentElement);
    if (target.matches(".view [data-save]")) save(target);
  });
  // Plotly would take a swipe for a zoom. Kept from it, a swipe scrolls and a tap is a click.
  listen("touchstart", (event) => event.target.closest(".js-plotly-plot") && event.stopPropagation());
  // A chart's element is replaced whenever its figure changes, so it is wired when the pointer arrives.
  const handlers = new WeakMap();
  const wire = ({ target }) => {
    const chart = target.closest(".js-plotly-plot");
    if (!chart?.on) return;
    if (!handlers.has(chart)) {
      handlers.set(chart, Object.entries({
        plotly_click: ({ points: [point] }) => follow(point.customdata || point.data.meta),
        plotly_clickannotation: ({ annotation }) => follow(annotation.name),
        plotly_relayout: (moved) => {
          const ends = Object.keys(moved).filter((name) => /^xaxis\d*\.range\[/.test(name));
          if (ends.length) zoom?.(chart, ends.slice(0, 2).map((name) => moved[name]));
        },
      }));
    }
    for (const [name, handler] of handlers.get(chart)) {
      chart.removeListener(name, handler);
      chart.on(name, handler);
    }
  };
  listen("pointerover", wire);
  listen("pointerdown", wire);
}
