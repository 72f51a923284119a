// Every page works without this file. It adds local times, live updates, and
// verification without a click.
"use strict";

const byId = (id) => document.getElementById(id);
const sleep = (ms) => new Promise((done) => setTimeout(done, ms));

// served holds each part's HTML as the server sent it, before anyone typed in it.
const served = new WeakMap();

const formats = {
  clock: new Intl.DateTimeFormat(undefined, { timeStyle: "medium" }),
  date: new Intl.DateTimeFormat(undefined, { dateStyle: "medium", timeStyle: "short" }),
};

function adopt(root) {
  for (const part of [root, ...root.querySelectorAll("[data-parts] > *")]) served.set(part, part.outerHTML);
  for (const time of root.querySelectorAll("time[data-as]")) time.textContent = formats[time.dataset.as].format(new Date(time.dateTime));
}

// patch changes only the parts that differ, so that selection, focus and what
// was typed or opened survive. The children of a [data-parts] all have ids.
function patch(old, fresh) {
  if (old.hasAttribute("data-parts")) {
    const parts = [...fresh.children];
    for (const gone of [...old.children].filter((c) => !parts.some((p) => p.id === c.id))) gone.remove();
    parts.forEach((part, i) => {
      if (old.children[i]?.id === part.id) return patch(old.children[i], part);
      adopt(part);
      old.insertBefore(part, old.children[i] ?? null);
      settle(part);
    });
  } else if (served.get(old) !== fresh.outerHTML) {
    adopt(fresh);
    const was = old.querySelectorAll("details");
    fresh.querySelectorAll("details").forEach((d, i) => (d.open = was[i]?.open ?? d.open));
    const words = old.querySelector("textarea")?.value;
    if (words && fresh.querySelector("textarea")) fresh.querySelector("textarea").value = words;
    const focused = [...old.querySelectorAll("a, summary, textarea")].indexOf(document.activeElement);
    old.replaceWith(fresh);
    fresh.querySelectorAll("a, summary, textarea")[focused]?.focus({ preventScroll: true });
    settle(fresh);
  }
}

// settle keeps a click that was meant for something else off a button that has
// just appeared under the pointer.
async function settle(part) {
  const buttons = part.querySelectorAll("button");
  for (const b of buttons) b.disabled = true;
  await sleep(1000);
  for (const b of buttons) b.disabled = false;
}

async function load(url, signal) {
  const response = await fetch(url, { signal, redirect: "manual" });
  if (!response.ok) throw response;
  return response.status === 204 ? null : new DOMParser().parseFromString(await response.text(), "text/html");
}

async function verify() {
  const box = byId("verification");
  if (!box?.dataset.load) return;
  const url = box.dataset.load;
  delete box.dataset.load;
  const state = box.querySelector(".badge");
  const before = state.textContent;
  state.textContent = "Verifying…";
  try {
    box.replaceChildren(...(await load(url)).getElementById("report").children);
  } catch {
    state.textContent = before;
  }
}

function tell(text, tone) {
  if (byId("live").textContent === text) return;
  Object.assign(byId("live"), { textContent: text, className: `live small faint ${tone}`, hidden: false });
}

// watch calls step for ever while the tab is in view. A browser has few
// connections to a host, so hidden tabs hold none.
async function watch(step, trouble) {
  let request;
  document.addEventListener("visibilitychange", () => request?.abort());
  for (let failures = 0; ; await sleep(Math.min(400 * 2 ** failures, 15000))) {
    if (document.hidden) continue;
    request = new AbortController();
    try {
      await step(request.signal);
      failures = 0;
    } catch (problem) {
      if (request.signal.aborted) continue;
      const signedOut = problem.type === "opaqueredirect";
      trouble(signedOut ? "Signed out: reload the page" : "Reconnecting…");
      if (signedOut) return;
      failures++;
    }
  }
}

function followRun(run) {
  tell("Live", "good");
  let stale = false;
  watch(async (signal) => {
    // After a failure, look at once and not when the run next changes.
    const wait = !stale;
    stale = true;
    if (!wait || (await load(run.dataset.changes, signal))) {
      const began = performance.now();
      const page = await load(run.dataset.page, signal);
      const fresh = page.getElementById("run");
      patch(byId("navigation"), page.getElementById("navigation"));
      if (fresh.dataset.status !== run.dataset.status) byId("announce").textContent = `The run is now: ${fresh.dataset.status}`;
      Object.assign(run.dataset, fresh.dataset);
      patch(run, fresh);
      verify();
      await sleep(Math.min(3 * (performance.now() - began), 10000)); // a long run costs the server more
    }
    stale = false;
    tell("Live", "good");
  }, (text) => tell(text, "bad"));
}

// Questions never move while someone is deciding: the inbox only offers to reload.
function followInbox(inbox) {
  watch(async (signal) => {
    await sleep(4000);
    if (!(await load(inbox.dataset.changes, signal))) return;
    if (inbox.querySelector(".question")) byId("news").hidden = false;
    else location.replace("/");
  }, () => {});
}

adopt(document.body);
verify();
if (byId("run")) followRun(byId("run"));
if (byId("inbox")?.dataset.changes) followInbox(byId("inbox"));
