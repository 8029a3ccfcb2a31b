// Comforts on top of pages that work as plain links and forms.

const all = (selector, root = document) => [...root.querySelectorAll(selector)];

// Times, in the viewer's zone. "Ago" counts from the server's clock, as the viewer's may be wrong.

const language = document.documentElement.lang;
const locale = navigator.languages.find((tag) => tag.startsWith(language)) ?? language;
const skew = Date.parse(document.querySelector("main").dataset.now) - Date.now();
const relative = new Intl.RelativeTimeFormat(locale);
const clock = { month: "short", day: "numeric", hour: "2-digit", minute: "2-digit", second: "2-digit", hourCycle: "h23", timeZoneName: "short" };
const thisYear = new Intl.DateTimeFormat(locale, clock);
const anyYear = new Intl.DateTimeFormat(locale, { ...clock, year: "numeric" });
const whole = new Intl.DateTimeFormat(locale, { dateStyle: "full", timeStyle: "long" });
// Each unit, its seconds, and from how many it is used. Rounding one or two would mislead.
const UNITS = [["day", 86400, 3], ["hour", 3600, 2], ["minute", 60, 1], ["second", 1, 0]];

function fromNow(date) {
  const seconds = (date - Date.now() - skew) / 1000;
  const [unit, length] = UNITS.find(([, length, least]) => Math.abs(seconds) >= length * least);
  return relative.format(Math.round(seconds / length), unit);
}

// The zone comes last in every language. Chinese would put it between the date and the time.
function onTheClock(date) {
  const parts = (date.getFullYear() === new Date().getFullYear() ? thisYear : anyYear).formatToParts(date);
  const zone = parts.find((part) => part.type === "timeZoneName");
  const rest = parts.map((part) => (part === zone ? "" : part.value)).join("");
  return `${rest.trim()} ${zone.value}`;
}

function showTimes() {
  for (const time of all("time")) {
    const date = new Date(time.dateTime);
    const text = time.dataset.style === "ago" ? fromNow(date) : onTheClock(date);
    if (time.textContent !== text) time.textContent = text;
    time.title = whole.format(date);
  }
}

function offerZone() {
  const field = document.querySelector("input[data-zone]");
  if (!field) return;
  for (const time of all("[type=time]", field.form).filter((each) => each.defaultValue)) {
    const day = time.previousElementSibling;
    const date = new Date(`${day.defaultValue}T${time.defaultValue}Z`); // the address named no zone
    [day.value, time.value] = new Date(date - date.getTimezoneOffset() * 60000).toISOString().slice(0, 16).split("T");
  }
  field.value = whole.resolvedOptions().timeZone;
  for (const label of all("small[data-zone]")) label.textContent = field.value;
}

// Live pages. The page is fetched again, and each part marked data-live that changed is swapped.

const MOST_OUTPUT = 2 ** 21;
const stateOf = (part) => part.dataset.state ?? part.innerHTML;
const shown = new Map(all("[data-live]").map((part) => [part.id, stateOf(part)]));
const output = document.getElementById("output");

const PATIENCE = 20000;
const lost = Object.assign(document.createElement("p"), { id: "lost", className: "notice caution", role: "alert" });

function loseContact(why = "lost") {
  const main = document.querySelector("main");
  if (lost.textContent !== main.dataset[why]) lost.textContent = main.dataset[why];
  if (!lost.isConnected) main.firstElementChild.after(lost);
}

async function follow(source) {
  let { poll, every } = source.dataset;
  for (;;) {
    await new Promise((resolve) => setTimeout(resolve, every * 1000));
    if (document.hidden) continue;
    // A flood would fill the browser's memory, so the page starts over with the end.
    const afresh = output?.textContent.length > MOST_OUTPUT;
    let page;
    try {
      const answer = await fetch(afresh ? poll.split("?")[0] : poll, {
        headers: { "X-Oncegate-Poll": "1" },
        signal: AbortSignal.timeout(PATIENCE),
      });
      if (answer.redirected) return location.replace(location.href.split("#")[0]); // signed out
      if ([403, 404].includes(answer.status)) return loseContact("ended");
      if (!answer.ok) throw new Error(answer.statusText);
      page = new DOMParser().parseFromString(await answer.text(), "text/html");
    } catch {
      loseContact();
      continue; // the server may be restarting
    }
    lost.remove();
    const next = page.querySelector("[data-poll]");
    if (!next) return loseContact();
    ({ poll, every } = next.dataset);
    if (output) print(page);
    all("[data-live]", page).forEach(swap);
    document.title = page.title;
    showTimes();
  }
}

function swap(fresh) {
  if (shown.get(fresh.id) === stateOf(fresh)) return;
  shown.set(fresh.id, stateOf(fresh));
  const part = document.getElementById(fresh.id);
  if (!part) return; // the viewer's role has changed
  const focused = part.contains(document.activeElement) && document.activeElement.getAttribute("href");
  for (const typed of all("textarea", part)) {
    const field = fresh.querySelector(`textarea[name="${typed.name}"]`);
    if (field) field.value = typed.value;
  }
  part.replaceChildren(...fresh.childNodes);
  all("a", part).find((link) => link.getAttribute("href") === focused)?.focus({ preventScroll: true });
}

function print(page) {
  const fresh = page.getElementById("output");
  const pane = output.parentElement;
  const atEnd = pane.scrollHeight - pane.scrollTop - pane.clientHeight < 24;
  if ("afresh" in fresh.dataset) {
    output.replaceChildren();
    document.getElementById("earlier").replaceChildren(...page.getElementById("earlier").childNodes);
  }
  if ("redraws" in fresh.dataset) dropLastLine();
  if (fresh.textContent) output.append(fresh.textContent);
  if (atEnd) pane.scrollTop = pane.scrollHeight;
}

function dropLastLine() {
  while (output.lastChild && !output.lastChild.data.includes("\n")) output.lastChild.remove();
  const last = output.lastChild;
  last?.deleteData(last.data.lastIndexOf("\n") + 1, last.length);
}

// The usage guide follows its fields. What is typed stays one word to the shell.

const quoted = (text) => (/^[\w@%+=:,./-]+$/.test(text) ? text : `'${text.replaceAll("'", `'"'"'`)}'`);

function rewrite(guide) {
  const fields = Object.fromEntries(all("[name]", guide).map((field) => [field.name, field]));
  const address = fields.address.value.trim().replace(/\/+$/, "");
  const unlisted = fields.unlisted?.value.trim();
  for (const url of all("[data-path]", guide)) {
    const { path, blank } = url.dataset;
    const value = encodeURIComponent((blank === "JOB" && unlisted) || (fields[blank]?.value.trim() ?? ""));
    const word = quoted(address + (value ? path.replace(blank, value) : path));
    url.textContent = word;
    if (!blank || value) continue;
    const start = word.lastIndexOf(blank);
    const mark = Object.assign(document.createElement("mark"), { textContent: blank });
    url.replaceChildren(word.slice(0, start), mark, word.slice(start + blank.length));
  }
  const body = samplesOf(unlisted || fields.JOB?.value, guide) ?? all("template", guide).at(-1);
  guide.querySelector("[data-json]")?.replaceChildren(body.content.cloneNode(true));
}

const samplesOf = (job, within) => all("template", within).find((each) => each.dataset.job === job);

async function fetchSamples(field) {
  const [job, guide] = [field.value.trim(), field.closest("[data-guide]")];
  await new Promise((resolve) => setTimeout(resolve, 300)); // until the typing pauses
  if (!job || job !== field.value.trim() || samplesOf(job, guide)) return;
  const answer = await fetch(`${field.dataset.samples}?${new URLSearchParams({ job })}`);
  const samples = samplesOf(job, new DOMParser().parseFromString(await answer.text(), "text/html"));
  if (!samples) return;
  guide.querySelector("template").before(samples);
  rewrite(guide);
}

async function copy(button) {
  const source = document.getElementById(button.dataset.copy);
  try {
    await navigator.clipboard.writeText(source.textContent);
  } catch {
    return getSelection().selectAllChildren(source); // ready for the viewer to copy
  }
  const label = button.querySelector("span");
  button.dataset.label ??= label.textContent;
  label.textContent = button.dataset.copied;
  setTimeout(() => (label.textContent = button.dataset.label), 2000);
}

// A new token. Its history entry becomes the list, and it leaves the page when the viewer does.

function showOnce(dialog) {
  const after = dialog.dataset.once;
  history.replaceState(null, "", after);
  dialog.removeAttribute("open");
  dialog.showModal();
  dialog.querySelector("[data-copy]").focus();
  let copied = false;
  dialog.addEventListener("click", ({ target }) => (copied ||= target.closest("[data-copy]") !== null));
  addEventListener("copy", () => (copied ||= String(getSelection()).includes(document.getElementById("secret").textContent)));
  // A browser lets a page refuse only the first Esc, so the dialog closes and then opens again.
  dialog.addEventListener("close", () => (copied || confirm(dialog.dataset.uncopied) ? location.replace(after) : dialog.showModal()));
  addEventListener("pagehide", () => dialog.remove());
}

// Every failed login gets the very same page, so it is the tab that carries the name over.

function keepName() {
  const name = sessionStorage.getItem("oncegate.name");
  sessionStorage.removeItem("oncegate.name");
  const field = document.querySelector("[data-kept]");
  field?.form.addEventListener("submit", () => sessionStorage.setItem("oncegate.name", field.value));
  if (!field || !name) return;
  field.value = name;
  field.form.elements.password.focus();
}

// What is typed outlasts a reload, Back, a change of language and signing in again. It stays with
// its history entry, and the tab carries it to the next page unless a link or a form led away.
// A browser writes both to its disk, so passwords, codes and tokens are left out.

const DRAFT = "oncegate.draft";
const TOKENS = /fja_([\w-]{22})_[\w-]*/gi;
const DRAFTED = "main :is(input, select, textarea)[name]:not([type=hidden], [type=password], [autocomplete=one-time-code], dialog *)";

function draftKey({ form, name, type, value }) {
  const { pathname } = new URL(form?.getAttribute("action") ?? "", location);
  return `${pathname} ${name} ${type === "checkbox" ? value : ""}`;
}

function keepDraft(main) {
  const { user } = main.dataset;
  const carried = JSON.parse(sessionStorage.getItem(DRAFT));
  sessionStorage.removeItem(DRAFT);
  const spent = carried?.sent && !("undone" in main.dataset);
  const earlier = [history.state, !spent && carried].filter((each) => each?.user === user);
  const restored = Object.assign({}, ...earlier.map((each) => each.typed));
  const typed = {};
  main.addEventListener("input", ({ target: field }) => {
    if (!field.matches(DRAFTED)) return;
    typed[draftKey(field)] = field.type === "checkbox" ? field.checked : field.value.replace(TOKENS, "$1");
    history.replaceState({ user, typed }, "");
    sessionStorage.setItem(DRAFT, JSON.stringify({ user, typed }));
  });
  addEventListener("submit", ({ target: form }) => {
    if (form.method === "get") history.replaceState(null, ""); // Back shows the earlier search
    sessionStorage.setItem(DRAFT, JSON.stringify({ user, typed, sent: true }));
  });
  addEventListener("click", ({ target }) => target.closest("a:not([lang])") && sessionStorage.removeItem(DRAFT));
  for (const field of all(DRAFTED).filter((each) => draftKey(each) in restored)) {
    field[field.type === "checkbox" ? "checked" : "value"] = restored[draftKey(field)];
    field.closest("details")?.setAttribute("open", "");
    field.dispatchEvent(new Event("input", { bubbles: true }));
  }
  main.querySelector("[method=post] [aria-invalid]")?.focus();
}

// A search goes into the address and the history, so a pasted token is cut to its key id first.
addEventListener("submit", ({ target: form }) => {
  if (form.method !== "get") return;
  for (const field of all("input", form)) {
    field.value = field.value.replace(TOKENS, "$1");
  }
});

// A second click would drop the answer to the first, which may be the only sight of a token.
const sent = new WeakSet();
addEventListener("submit", (event) => {
  const form = event.target;
  if (form.method !== "post") return;
  if (sent.has(form)) return event.preventDefault();
  sent.add(form);
  setTimeout(() => sent.delete(form), 10000);
});

addEventListener("click", ({ target }) => {
  const button = target.closest("button");
  if (button?.dataset.copy) copy(button);
  if (button?.hasAttribute("commandfor") && !("commandForElement" in button)) {
    const dialog = document.getElementById(button.getAttribute("commandfor"));
    dialog.open ? dialog.close() : dialog.showModal();
  }
});

// A page that Back restores from memory may have outlived its session, and its forms' keys.
addEventListener("pageshow", ({ persisted }) => persisted && location.reload());

showTimes();
setInterval(showTimes, 30000);
offerZone();
all("[data-once]").forEach(showOnce);
all("[data-guide]").forEach((guide) => guide.addEventListener("input", () => rewrite(guide)));
all("[data-samples]").forEach((field) => field.addEventListener("input", () => fetchSamples(field)));
all("main[data-user]").forEach(keepDraft);
all("[data-poll]").forEach(follow);
all("[data-at-end]").forEach((pane) => pane.scrollTo(0, pane.scrollHeight));
keepName();
