"use strict";
// The picture is already in the page. This makes it explorable, and writes only through textContent.
const byId = (id) => document.getElementById(id);
const map = byId("map");
const view = map.viewBox.baseVal;
const wholeView = map.getAttribute("viewBox");
const wholeWidth = view.width;
const DIRECTIONS = { ArrowLeft: [-1, 0], ArrowRight: [1, 0], ArrowUp: [0, -1], ArrowDown: [0, 1] };
const LISTED_LINKS = 12;

const nodes = new Map();
for (const element of map.querySelectorAll(".node")) {
  const { e: x, f: y } = element.transform.baseVal.getItem(0).matrix;
  nodes.set(element.dataset.index, { element, x, y, name: element.querySelector("title").textContent });
}
// Strongest first.
const links = [...map.querySelectorAll(".link")].map((element) => ({
  element,
  ends: element.dataset.ends.split(" ").map((index) => nodes.get(index)),
}));
const nodeAt = (event) => nodes.get(event.target.closest(".node")?.dataset.index);

// Each entry is the node that it leads to, its name, and the element whose facts it shows.
function list(heading, facts, entries) {
  const hadFocus = byId("list").contains(document.activeElement);
  byId("heading").textContent = heading;
  byId("facts").textContent = facts;
  byId("list").replaceChildren();
  for (const [node, name, element] of entries) {
    const button = document.createElement("button");
    button.textContent = name;
    button.appendChild(document.createElement("small")).textContent = element.dataset.facts;
    button.addEventListener("click", () => choose(node));
    byId("list").appendChild(document.createElement("li")).append(button);
  }
  if (hadFocus) byId("list").querySelector("button")?.focus();
}

function light(things, chosen) {
  const lit = new Set(things);
  map.classList.toggle("narrowed", Boolean(things));
  for (const thing of [...nodes.values(), ...links]) thing.element.classList.toggle("lit", lit.has(thing));
  for (const node of nodes.values()) node.element.setAttribute("aria-pressed", node === chosen);
}

function clear() {
  light(null);
  const entries = links
    .slice(0, LISTED_LINKS)
    .map(({ ends, element }) => [ends[0], ends.map((end) => end.name).join("\n"), element]);
  list("The strongest links", "Choose a code to see its own.", entries);
}

function choose(node) {
  const own = links.filter((link) => link.ends.includes(node));
  light([...own, ...own.flatMap((link) => link.ends)], node);
  const entries = own.map(({ ends, element }) => {
    const other = ends.find((end) => end !== node);
    return [other, other.name, element];
  });
  list(node.name, `${node.element.dataset.facts}. Links: ${own.length}.`, entries);
  goTo(node);
}

function find(words) {
  if (!words) return clear();
  const found = [...nodes.values()].filter((node) => node.name.toLowerCase().includes(words));
  light(found);
  list(`Codes found: ${found.length}`, "", found.map((node) => [node, node.name, node.element]));
}

// The picture is one stop for the tab key, and the node at that stop is kept in view.
function goTo(node) {
  for (const other of nodes.values()) other.element.tabIndex = other === node ? 0 : -1;
  if (node.x < view.x || node.x > view.x + view.width) view.x = node.x - view.width / 2;
  if (node.y < view.y || node.y > view.y + view.height) view.y = node.y - view.height / 2;
}

function nearestToward(from, [dx, dy]) {
  let best = from;
  let leastCost = Infinity;
  for (const node of nodes.values()) {
    const ahead = (node.x - from.x) * dx + (node.y - from.y) * dy;
    const aside = Math.abs((node.x - from.x) * dy - (node.y - from.y) * dx);
    if (ahead > 0 && ahead + 2 * aside < leastCost) [best, leastCost] = [node, ahead + 2 * aside];
  }
  return best;
}

function zoom(factor) {
  const scale = Math.min(Math.max(view.width * factor, wholeWidth / 10), wholeWidth) / view.width;
  view.x += (view.width * (1 - scale)) / 2;
  view.y += (view.height * (1 - scale)) / 2;
  view.width *= scale;
  view.height *= scale;
}

function showLinks(count) {
  links.forEach((link, rank) => link.element.classList.toggle("weak", rank >= count));
}

let draggedPx = 0;
map.addEventListener("pointerdown", () => (draggedPx = 0));
map.addEventListener("pointermove", (event) => {
  if (event.buttons !== 1) return;
  draggedPx += Math.hypot(event.movementX, event.movementY);
  view.x -= event.movementX / map.getScreenCTM().a;
  view.y -= event.movementY / map.getScreenCTM().d;
});
map.addEventListener("click", (event) => {
  if (draggedPx < 5) nodeAt(event) ? choose(nodeAt(event)) : clear();
});
map.addEventListener("keydown", (event) => {
  const node = nodeAt(event);
  if (node && event.key in DIRECTIONS) {
    const next = nearestToward(node, DIRECTIONS[event.key]);
    goTo(next);
    next.element.focus();
  } else if (node && (event.key === "Enter" || event.key === " ")) {
    choose(node);
  } else {
    return;
  }
  event.preventDefault();
});
document.addEventListener("keydown", (event) => event.key === "Escape" && clear());
byId("find").addEventListener("input", (event) => find(event.target.value.trim().toLowerCase()));
byId("shown").addEventListener("input", (event) => showLinks(event.target.valueAsNumber));
byId("zoom-in").addEventListener("click", () => zoom(2 / 3));
byId("zoom-out").addEventListener("click", () => zoom(3 / 2));
byId("reset").addEventListener("click", () => {
  map.setAttribute("viewBox", wholeView);
  byId("find").value = "";
  showLinks((byId("shown").value = links.length));
  clear();
});

goTo(links[0].ends[0]);
clear();
