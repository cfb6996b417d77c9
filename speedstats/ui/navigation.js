// The address is the dashboard's whole state, and a link or a zoom adds one entry to the browser's history.
// This follows outputs/page.js and status.js.

let running, tell, requested;

// A link to a page takes along the filters that the viewer chose. Those that only came with the link to this
// page stay behind, and so does the benchmark that /benchmark is about.
function completed(address, filters) {
  const url = new URL(address, location), here = new URLSearchParams(location.search);
  const brought = new URLSearchParams(sessionStorage.getItem(location.pathname) ?? "");
  const isChosen = (name) => here.getAll(name).join() !== brought.getAll(name).join();
  if (location.pathname.endsWith("/benchmark")) here.delete("benchmark");
  for (const name of address.startsWith("./") ? filters.filter((name) => !url.searchParams.has(name)) : []) {
    for (const value of isChosen(name) ? here.getAll(name) : []) url.searchParams.append(name, value);
  }
  return url;
}

function follow(address, filters, from) {
  const url = completed(address, filters);
  if (address.startsWith("./")) sessionStorage.setItem(url.pathname, new URL(address, location).search);
  go(url, from);
}

// Within a page the server changes the address, and what is drawn stays until it is replaced. For another
// page, Streamlit is told as it would be of a step Back, which spares loading the app again.
function go(url, from) {
  const subject = ({ pathname, search }) => pathname + search.match(/\b(pr|commit|page|benchmark|finding)=[^&]+/)?.[0];
  const card = url.pathname === location.pathname && from?.closest(".card, [class*=st-key-card-]:not([class*=card-finding])");
  if (card && url.searchParams.has("page")) card.scrollIntoView({ block: "nearest" });
  else if (subject(url) !== subject(location)) document.querySelector("[data-testid=stMain]").scrollTo(0, 0);
  if (url.href === requested) return; // Enter is both a change and a search
  requested = url.href;
  setTimeout(() => (requested = null), 100);
  if (url.pathname === location.pathname) return tell("query", `?${url.searchParams}`);
  history.pushState({}, "", url);
  dispatchEvent(new PopStateEvent("popstate"));
}

function zoom(chart, ends) {
  const { days } = JSON.parse(chart.layout.meta), url = new URL(location);
  url.searchParams.delete("dates");
  for (const end of ends) {
    url.searchParams.append("dates", days.length ? (days.find(([x]) => x >= end) ?? days.at(-1))[1] : end.slice(0, 10));
  }
  go(url);
}

// A text box or a list of outputs/elements.py sets one parameter.
function submit(field) {
  const url = new URL(location), { name, replaces = "" } = field.dataset, value = field.value.trim();
  if (value === (url.searchParams.get(name) ?? "")) return;
  for (const other of [name, "page", ...replaces.split(" ")]) url.searchParams.delete(other);
  if (value) url.searchParams.set(name, value);
  go(url);
}

export default function ({ data, setTriggerValue }) {
  tell = setTriggerValue;
  document.body.dataset.drawing = data.drawing;
  running?.abort();
  const { signal } = (running = new AbortController());
  enliven({ follow: (address) => address && follow(address, data.filters), zoom, signal });
  offerStatuses({ ...data, send: (form) => tell("note", form), signal });
  const onLink = (event) => {
    const link = event.target.closest('.view a:is([href^="./"], [href^="?"], [data-address])');
    if (!link) return;
    link.dataset.address ??= link.getAttribute("href");
    link.href = completed(link.dataset.address, data.filters); // also for a new tab, and for copying
    if (event.type !== "click" || event.ctrlKey || event.metaKey || event.shiftKey) return;
    event.preventDefault();
    follow(link.dataset.address, data.filters, link);
  };
  for (const name of ["pointerdown", "click"]) document.addEventListener(name, onLink, { signal });
  // "search" is Enter in a text box, or a click on its cross.
  const onField = ({ target }) => target.matches(".view [data-name]") && submit(target);
  document.addEventListener("search", onField, { capture: true, signal });
  document.addEventListener("change", onField, { signal });

  // Charts are laid out by the server, which has to know the width for that.
  const page = document.querySelector("[data-testid=stMainBlockContainer]");
  const measure = () => {
    const width = page.clientWidth - 2 * parseFloat(getComputedStyle(page).paddingLeft);
    if (Math.abs(width - data.width) > 20) tell("width", width);
  };
  let pending;
  addEventListener("resize", () => (clearTimeout(pending), (pending = setTimeout(measure, 200))), { signal });
  measure();
  return () => running.abort();
}
