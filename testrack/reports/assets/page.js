const REFRESH_MS = 2000;
const PATIENCE_MS = 10000;
const REFUSALS = {
  401: "You were signed out, or your token was revoked.",
  404: "The server no longer has this.",
  503: "The server cannot answer for now.",
};
const SHOWN = {
  all: /^/,
  skipped: /class="count skipped"/,
  failing: /class="count (?!passed|skipped)/,
};

function localizeTimes(page) {
  for (const time of page.querySelectorAll("time[data-at]")) {
    const moment = new Date(time.dataset.at * 1000);
    time.textContent = moment.toLocaleString([], { dateStyle: "medium", timeStyle: "short" });
  }
}

async function copyCommand(button) {
  const code = button.previousElementSibling;
  // Browsers offer no clipboard to a page on plain HTTP, where the selection has to do.
  if (navigator.clipboard) await navigator.clipboard.writeText(code.textContent);
  else getSelection().selectAllChildren(code);
  button.textContent = navigator.clipboard ? "Copied" : "Selected";
}

const isAtEnd = (log) => log.scrollHeight - log.scrollTop - log.clientHeight < 8;
const isTypedIn = (node) => node.nodeName === "FORM" && [...node.querySelectorAll("input")].some((input) => input.value !== input.defaultValue);
const isSelected = (node) => !getSelection().isCollapsed && getSelection().containsNode(node, true);

/** Equal for the nodes that stand for the same thing in two versions of a page. */
function keyOf(node) {
  if (!(node instanceof Element)) return node.nodeName;
  const subject = node.matches("article, tr") && node.querySelector("a[href]")?.getAttribute("href");
  return `${node.nodeName} ${node.id || node.getAttribute("action") || subject || node.classList[0]}`;
}

/** Make `old` read like `fresh`, with as many of its own nodes as can stay: they hold what the reader did. */
function update(old, fresh) {
  if (old.isEqualNode(fresh)) return old;
  if (!(old instanceof Element)) return Object.assign(old, { data: fresh.data });
  if (old.matches("[data-follow]") && (!isAtEnd(old) || isSelected(old))) return old;
  for (const name of new Set([...old.getAttributeNames(), ...fresh.getAttributeNames()])) {
    const value = fresh.getAttribute(name);
    if (name === "open" || value === old.getAttribute(name)) continue;
    if (value === null) old.removeAttribute(name);
    else old.setAttribute(name, value);
  }
  const spare = new Map([...old.childNodes].map((child) => [keyOf(child), []]));
  for (const child of old.childNodes) spare.get(keyOf(child)).push(child);
  const children = [...fresh.childNodes].map((child) => {
    const match = spare.get(keyOf(child))?.shift();
    return match ? update(match, child) : child;
  });
  for (const child of [...spare.values()].flat()) if (!isTypedIn(child)) child.remove();
  // Only elements are in the way: to move one costs its focus, and to move the text between them nothing.
  let last = null;
  for (const child of children) {
    let next = last ? last.nextSibling : old.firstChild;
    while (child instanceof Element && next && (!(next instanceof Element) || !children.includes(next))) next = next.nextSibling;
    if (child !== next) old.insertBefore(child, last ? last.nextSibling : old.firstChild);
    last = child;
  }
  return old;
}

function show(page) {
  const focused = document.activeElement;
  const scrolled = [...document.querySelectorAll("pre, .scroll")].map((box) => [box, box.scrollLeft, box.scrollTop]);
  const paused = [...document.querySelectorAll("[data-follow]")].filter((log) => !isAtEnd(log));
  localizeTimes(page);
  update(document.querySelector("main"), page.querySelector("main"));
  document.title = page.title;
  // What had to move, as when a commoner cause overtakes another, has lost these.
  for (const [box, left, top] of scrolled) if (box.scrollLeft !== left || box.scrollTop !== top) box.scrollTo(left, top);
  if (document.activeElement !== focused) focused?.focus({ preventScroll: true });
  scrollToEnds(paused);
}

function scrollToEnds(except) {
  for (const log of document.querySelectorAll("[data-follow]")) if (!except.includes(log)) log.scrollTop = log.scrollHeight;
}

/** Fetch the page again and again, until the server stops asking for it. Say so whenever that fails. */
function follow() {
  const address = new URL(location);
  // The grid's default changes with a run's first failure, and must not under the reader's eyes.
  document.querySelectorAll("[name=show]").forEach((show) => address.searchParams.set("show", show.value));
  const warning = Object.assign(document.createElement("p"), { id: "stale", className: "alarm", role: "alert" });
  let heardAt = new Date();

  function warn(status) {
    const why = REFUSALS[status] ?? (status ? `The server answers with an error (${status}).` : "The server does not answer.");
    const text = `${why} This page shows how things stood on ${heardAt.toLocaleString([], { dateStyle: "medium", timeStyle: "medium" })}. `;
    if (warning.isConnected && warning.firstChild.data === text) return;
    if (!warning.isConnected) document.title = `Stale: ${document.title}`;
    warning.replaceChildren(text);
    if (status === 401) warning.append(Object.assign(document.createElement("a"), { href: location.pathname + location.search, textContent: "Sign in" }));
    document.body.prepend(warning);
  }

  async function refresh() {
    const response = await fetch(address, { signal: AbortSignal.timeout(PATIENCE_MS) });
    const page = new DOMParser().parseFromString(await response.text(), "text/html");
    // A proxy may put a page of its own in the server's place.
    if (!response.ok || !page.querySelector(".brand")) return warn(response.ok ? 0 : response.status);
    heardAt = new Date();
    warning.remove();
    show(page);
    document.body.toggleAttribute("data-refresh", page.body.hasAttribute("data-refresh"));
  }

  async function tick() {
    if (!document.hidden) await refresh().catch(() => warn(0));
    if (document.body.hasAttribute("data-refresh")) setTimeout(tick, REFRESH_MS);
  }
  scrollToEnds([]);
  setTimeout(tick, REFRESH_MS);
}

/** Whoever looks for a test by its name wants it however it did. They can narrow that afterwards. */
function widenSearch(event) {
  const { q, show } = event.target.form ?? {};
  if (event.target === q && show && q.value.trim() === "" && event.inputType.startsWith("insert")) show.value = "all";
}

/** report.html has no server to filter and page its grid. The rows are HTML that the template escaped. */
function pageGrid(source) {
  const rows = source.textContent.split("</tr>").slice(0, -1);
  const perPage = Number(source.dataset.perPage);
  const form = document.getElementById("grid-filter");
  const grid = document.getElementById("grid");
  const [previous, next] = grid.querySelectorAll("[data-turn]");
  const entities = { "&": "&amp;", "<": "&lt;", ">": "&gt;", '"': "&#34;", "'": "&#39;" };
  const nameOf = (row) => row.slice(row.indexOf("<th>") + 4, row.indexOf("<small>")).toLowerCase();
  let found = [];
  let start = 0;

  function turnTo(first) {
    start = first;
    history.replaceState({ q: form.q.value, show: form.show.value, start }, "");
    const shown = found.slice(start, start + perPage);
    grid.querySelector("tbody").innerHTML = shown.join("</tr>");
    grid.querySelector(".empty").hidden = shown.length > 0;
    grid.querySelector(".pager").hidden = found.length <= perPage;
    grid.querySelector("output").value = `${start + 1}–${start + shown.length} of ${found.length.toLocaleString()}`;
    previous.disabled = start === 0;
    next.disabled = start + perPage >= found.length;
  }

  function filter(first) {
    const text = form.q.value.trim().toLowerCase().replace(/[&<>"']/g, (character) => entities[character]);
    found = rows.filter((row) => SHOWN[form.show.value].test(row) && nameOf(row).includes(text));
    turnTo(first < found.length ? first : 0);
  }

  form.oninput = form.onsubmit = (event) => {
    event.preventDefault();
    filter(0);
  };
  previous.onclick = next.onclick = (event) => turnTo(start + event.target.dataset.turn * perPage);
  // After Back, a browser would put the form back by itself, and tell no script.
  form.autocomplete = "off";
  const left = history.state ?? { q: "", show: form.show.value, start: 0 };
  [form.q.value, form.show.value] = [left.q, left.show];
  filter(left.start);
}

document.addEventListener("click", ({ target }) => target.matches("[data-copy]") && copyCommand(target));
document.addEventListener("beforeinput", widenSearch);
// A served page's filters are those of its address, whatever they were when it was left.
addEventListener("pageshow", () => document.getElementById("all-rows") || document.querySelectorAll("form.filters").forEach((form) => form.reset()));
document.addEventListener("change", ({ target }) => target.matches("[data-submit]") && target.form.requestSubmit());
if (document.body.hasAttribute("data-refresh")) follow();
document.querySelectorAll("#all-rows").forEach(pageGrid);
localizeTimes(document);
