// What a page does in the browser alone: it sorts tables, saves charts, and follows clicks and drags on them.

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

// Saves a chart for a slide: 16:9, on white, under its title and the name of its data.
function save(button) {
  const frame = button.closest("[class*=chart-frame]"), chart = frame.querySelector(".js-plotly-plot");
  const meta = JSON.parse(chart.layout.meta), { data, layout } = structuredClone(meta.slide) ?? chart;
  const title = meta.title ?? frame.querySelector("h2").textContent;
  const source = document.querySelector("[data-source]").dataset.source + (meta.where ?? "");
  const plain = (text) => new Option(text).innerHTML;
  const room = { l: 24, r: 24, t: 92, b: 16 };
  const margin = { ...layout.margin };
  for (const side in room) margin[side] += room[side];
  const height = 9 * Math.ceil(Math.max(720, layout.height + room.t + room.b) / 9), width = (height * 16) / 9;
  const slide = {
    margin,
    paper_bgcolor: "white",
    font: { ...layout.font, family: "Helvetica, Arial, sans-serif" }, // the page's own font does not travel
    legend: { ...layout.legend, x: (room.l - 8) / width, y: 1 - (room.t - 6) / height },
    title: {
      text: `<b>${plain(title)}</b><br><span style="font-size:13px">${plain(source)}</span>`,
      font: { size: Math.min(20, (1.7 * width) / title.length) },
      x: room.l / width,
      y: 1 - 38 / height,
    },
  };
  const format = button.dataset.save, filename = title.toLowerCase().replace(/[^\p{L}\p{N}]+/gu, "-").slice(0, 80);
  const scale = format === "png" ? 2 : 1;
  return Plotly.downloadImage({ data, layout: { ...layout, ...slide } }, { format, filename, width, height, scale });
}

// Plotly would take every swipe for a zoom, and the page could not scroll. So it sees no touch, and a finger
// that moves sideways is followed here. `done` gets the ends of the range that it covered.
function followFinger(start, chart, done) {
  const plot = start.target.closest(".nsewdrag"), from = start.touches[0];
  const axis = chart._fullLayout._plots[plot?.dataset.subplot]?.xaxis;
  if (!axis || axis.fixedrange) return;
  const box = plot.getBoundingClientRect(), shade = document.createElement("div"), touching = new AbortController();
  let ends;
  const listen = (name, handler) => plot.addEventListener(name, handler, { signal: touching.signal });
  listen("touchmove", ({ touches: [to] }) => {
    const isSideways = Math.abs(to.clientX - from.clientX) > Math.max(20, Math.abs(to.clientY - from.clientY));
    ends = isSideways && [from.clientX, Math.max(box.left, Math.min(to.clientX, box.right))].sort((a, b) => a - b);
    if (!ends) return shade.remove();
    shade.style = `position: fixed; z-index: 9; background: #2f7ed833; top: ${box.top}px; height: ${box.height}px;
      left: ${ends[0]}px; width: ${ends[1] - ends[0]}px`;
    document.body.append(shade);
  });
  const stop = () => (touching.abort(), shade.remove());
  listen("touchcancel", stop);
  listen("touchend", () => (stop(), ends && done(ends.map((x) => axis.p2r(x - box.left)))));
}

// `follow` gets the address of what was clicked in a chart. `zoom` gets a chart and the ends of a drag, or no
// ends after a double click.
function enliven({ follow, zoom, signal }) {
  const listen = (name, handler) => document.addEventListener(name, handler, { capture: true, signal });
  listen("click", ({ target }) => {
    if (target.matches(".view th button")) sortBy(target.parentElement);
    if (target.matches(".view [data-save]")) save(target);
  });
  listen("touchstart", (event) => {
    const chart = event.target.closest(".js-plotly-plot");
    if (!chart) return;
    event.stopPropagation();
    followFinger(event, chart, (ends) => zoom(chart, ends));
  });
  let click; // waits a moment, since it may be the first half of a double click
  const handlersOf = (chart) => ({
    plotly_click: ({ points: [point] }) => {
      clearTimeout(click);
      click = setTimeout(follow, 300, point.customdata || point.data.meta);
    },
    plotly_doubleclick: () => (clearTimeout(click), chart.layout.dragmode && zoom(chart, [])),
    plotly_clickannotation: ({ annotation }) => follow(annotation.name),
    plotly_relayout: (moved) => {
      const ends = Object.keys(moved).filter((name) => /^xaxis\d*\.range\[/.test(name));
      if (ends.length) zoom(chart, ends.slice(0, 2).map((name) => moved[name]));
    },
  });
  // A chart's element is replaced whenever its figure changes, so it is wired when the pointer arrives.
  const wire = ({ target }) => {
    const chart = target.closest(".js-plotly-plot");
    if (!chart?.on) return;
    for (const [name, handler] of Object.entries(chart.wired ?? {})) chart.removeListener(name, handler);
    for (const [name, handler] of Object.entries((chart.wired = handlersOf(chart)))) chart.on(name, handler);
  };
  listen("pointerover", wire);
  listen("pointerdown", wire);
}
