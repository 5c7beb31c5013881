"use strict";
const all = (selector, within = document) => [...within.querySelectorAll(selector)];
const isShown = (element) => !element.closest(".filtered");
const tip = document.getElementById("tip");
const selects = all("nav select");
const chosen = () => selects.filter((select) => select.value);
const headline = document.querySelector(".headline");
const wholeHeadline = [headline.classList[1], ...all("h1, p", headline).map((part) => part.textContent)];

// An element is hidden when a facet that it has differs from the choice; a group, when emptied.
function filter() {
  const choices = chosen();
  for (const element of all("[data-kernel], [data-machine], [data-group]")) {
    const differs = ({ name, value }) => (element.dataset[name] ?? value) !== value;
    element.classList.toggle("filtered", choices.some(differs));
  }
  for (const group of all("[data-group]")) {
    const members = all("[data-kernel]", group);
    if (members.length && !members.some(isShown)) group.classList.add("filtered");
  }
  for (const section of all("section")) {
    const cards = all(".card", section);
    section.classList.toggle("emptied", cards.length > 0 && !cards.some(isShown));
  }
  showHeadline(choices);
  all(".change").filter(isShown).forEach(showLargestStep);
  all(".legend").forEach(showLegend);
  if (choices.length) unfold();
}

// The page holds a headline for each choice that leaves anything.
function showHeadline(choices) {
  const choice = (name) => choices.find((select) => select.name === name)?.value ?? "";
  const fits = (entry) => Object.entries(entry.dataset).every(([name, value]) => choice(name) === value);
  const entry = all("p", document.getElementById("headlines").content).find(fits);
  let [tone, title, detail] = wholeHeadline;
  if (choices.length) {
    [tone, title, detail] = entry ? [entry.className, entry.title, entry.textContent] : ["quiet", "No case matches the filters", ""];
    detail = `${detail}\nShowing only ${choices.map((select) => select.value).join(" · ")}.`.trim();
  }
  headline.className = `headline ${tone}`;
  headline.querySelector("h1").textContent = title;
  headline.querySelector("p").textContent = detail;
}

function showLargestStep(card) {
  const { size, direction, command } = all("li", card).find(isShown).dataset;
  card.querySelector(".size b").textContent = size;
  card.querySelector(".size span").textContent = direction;
  for (const code of all("code", card)) code.textContent = command;
  for (const details of all("details", card)) {
    details.querySelector("summary").textContent = `${all("li", details).filter(isShown).length} more`;
  }
}

// A legend keeps the entries that the charts beside it still use.
function showLegend(legend) {
  const users = all("[data-legend], g[data-kernel]", legend.parentElement).filter(isShown);
  const keys = new Set(users.flatMap(({ dataset }) => dataset.legend?.split(" ") ?? dataset.kernel));
  for (const entry of all("[data-key]", legend)) entry.classList.toggle("filtered", !keys.has(entry.dataset.key));
}

function unfold() {
  for (const details of all("details")) details.open = true;
}

function readAddress() {
  const query = new URLSearchParams(location.search);
  for (const select of selects) {
    select.value = query.get(select.name) ?? "";
    if (select.selectedIndex < 0) select.value = "";
  }
  filter();
}

function writeAddress() {
  filter();
  const address = new URL(location);
  for (const { name, value } of selects) {
    if (value) address.searchParams.set(name, value);
    else address.searchParams.delete(name);
  }
  // A sandboxed frame, as some CI viewers use, refuses this. The filters work all the same.
  try {
    history.replaceState(null, "", address);
  } catch {}
}

function showTip(text, x, y) {
  tip.hidden = false;
  tip.textContent = text;
  const room = document.documentElement.clientWidth - tip.offsetWidth - 8;
  const above = y - tip.offsetHeight - 16;
  tip.style.left = `${Math.max(8, Math.min(x + 12, room))}px`;
  tip.style.top = `${above > 0 ? above : y + 20}px`;
}

// A history chart's values, and where its slots lie on the screen.
function slotsOf(figure) {
  const svg = figure.querySelector("svg");
  const box = svg.getBoundingClientRect();
  const scale = box.width / svg.viewBox.baseVal.width;
  const values = figure.dataset.values.split("|");
  const left = figure.dataset.left * scale;
  return { box, values, left, step: (figure.dataset.right * scale - left) / values.length };
}

const within = (index, count) => Math.max(0, Math.min(count - 1, index));

// Shows the value and the commit of a slot, with a line to mark the place. Gives the slot.
function readSlot(figure, wanted, y) {
  const { box, values, left, step } = slotsOf(figure);
  const slot = within(wanted, values.length);
  const x = left + (slot + 0.5) * step;
  figure.style.setProperty("--cursor", `${x}px`);
  const commit = document.getElementById(`slots-${figure.dataset.track}`).children[slot];
  showTip(`${values[slot] || "not measured"}\n${commit.textContent}`, box.left + x, y ?? box.top);
  return slot;
}

// The same for a row of bars or a point of a roofline.
function readPoint(chart, wanted) {
  const points = all("[data-tip]", chart).filter(isShown);
  const index = within(wanted, points.length);
  const box = points[index].getBoundingClientRect();
  points[index].classList.add("current");
  showTip(points[index].dataset.tip, box.left, box.top);
  return index;
}

function hideTip() {
  tip.hidden = true;
  for (const point of all(".current")) point.classList.remove("current");
}

function hover({ target, clientX, clientY }) {
  const chart = target.closest("[data-values], [data-tip]");
  if (!chart) return hideTip();
  if (chart.dataset.tip) return showTip(chart.dataset.tip, clientX, clientY);
  const { box, left, step } = slotsOf(chart);
  readSlot(chart, Math.floor((clientX - box.left - left) / step), clientY);
}

// The keyboard's place in the chart that has the focus.
let place = 0;
const keyboardChart = () => document.querySelector(":is([data-values], [data-points]):focus-visible");

function moveTo(wanted) {
  const chart = keyboardChart();
  hideTip();
  if (chart) place = chart.dataset.values ? readSlot(chart, wanted) : readPoint(chart, wanted);
}

function press(event) {
  const wanted = { ArrowLeft: place - 1, ArrowUp: place - 1, ArrowRight: place + 1, ArrowDown: place + 1, Home: 0, End: Infinity }[event.key];
  if (event.key === "Escape") hideTip();
  if (wanted === undefined || event.altKey || !keyboardChart()) return;
  event.preventDefault();
  moveTo(wanted);
}

document.addEventListener("change", writeAddress);
document.addEventListener("pointermove", hover);
document.addEventListener("pointerdown", hover);
document.addEventListener("focusin", ({ target }) => moveTo(target.dataset.values ? Infinity : 0));
document.addEventListener("keydown", press);
document.addEventListener("scroll", () => moveTo(place));
addEventListener("popstate", readAddress);
addEventListener("beforeprint", unfold);
readAddress();
