// Keeps the worklist current, and clears any page whose session has ended. All else works without this.
"use strict";

const EVERY_MS = 15000;
const live = document.getElementById("live");
let isBusy = false;

async function refresh() {
  const options = { headers: { "Moodwatch-Refresh": "1" }, signal: AbortSignal.timeout(EVERY_MS) };
  const response = await fetch(live ? location.href : "/api/session", options);
  if (response.status === 401) return location.reload();
  if (!response.ok) throw new Error(response.statusText);
  if (live) show(new DOMParser().parseFromString(await response.text(), "text/html"));
}

function show(fresh) {
  const content = fresh.getElementById("live");
  if (content.innerHTML === live.innerHTML) return;
  const focused = live.contains(document.activeElement) ? document.activeElement : null;
  const queueId = focused?.closest("section")?.id;
  live.replaceChildren(...content.childNodes);
  if (focused) {
    const same = document.getElementById(focused.id) ?? document.getElementById(queueId);
    same?.focus({ preventScroll: true });
  }
  document.title = fresh.title;
  const summary = fresh.getElementById("summary").textContent;
  const status = document.getElementById("summary");
  if (status.textContent !== summary) status.textContent = summary;
}

async function tick() {
  if (isBusy) return;
  isBusy = true;
  const isCurrent = await refresh().then(() => true, () => false);
  if (live) document.getElementById("stale").hidden = isCurrent;
  isBusy = false;
}

setInterval(tick, EVERY_MS);
document.addEventListener("visibilitychange", () => document.hidden || tick());
addEventListener("pageshow", (event) => event.persisted && location.reload());
