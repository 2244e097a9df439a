// The rank chart of "How your results vary". Only a change of axis needs the server. Never parses data as HTML.
const POLL_INTERVAL_MS = 200;
const RETRY_INTERVAL_MS = 2000;
const PROGRESS_INTERVAL_MS = 500;
const SELECTION_KEY = "nantonac:rank-chart";
const LAYOUT = `
  <div class="axes" role="group" data-label="axes"></div>
  <p class="summary" role="status"></p>
  <progress data-label="loading" hidden></progress>
  <div class="card content">
    <div class="methods" role="group" data-label="methods"></div>
    <div class="figure">
      <p class="muted" data-text="ranks"></p>
      <div class="plot" aria-hidden="true"></div>
      <label class="slider"><input type="range" min="0" step="1"><span></span></label>
      <p class="legend muted">
        <span class="kept-key" data-text="keptKey"></span><span data-text="droppedKey"></span>
        <span class="later-key" data-text="laterKey"></span>
      </p>
    </div>
    <div class="step"><h3></h3><p class="muted"></p><ol class="rows"></ol></div>
  </div>`;

// Stores `changes`, if any, and returns the selected axis, method id and step.
let selection = {};
function updateSelection(changes) {
  try {
    selection = { ...JSON.parse(sessionStorage.getItem(SELECTION_KEY)), ...selection, ...changes };
    sessionStorage.setItem(SELECTION_KEY, JSON.stringify(selection));
  } catch {
    selection = { ...selection, ...changes };
  }
  return selection;
}

function createElement(tagName, className, ...children) {
  const element = Object.assign(document.createElement(tagName), { className });
  element.append(...children);
  return element;
}

const createPicture = (src) => (src ? Object.assign(createElement("img", ""), { src, alt: "" }) : "");

// Reuses the buttons while `options` are the same, to preserve keyboard focus.
function renderToggles(parent, options, selectedId, onSelect) {
  if (parent.dataset.names !== String(options.map(({ name }) => name))) {
    parent.dataset.names = options.map(({ name }) => name);
    parent.replaceChildren(...options.map(({ name }) => createElement("button", "", name)));
  }
  options.forEach(({ id, colour }, index) => {
    const button = Object.assign(parent.children[index], { onclick: () => onSelect(id) });
    button.setAttribute("aria-pressed", id === selectedId);
    if (colour) button.style.setProperty("--colour", colour);
  });
}

function renderPlot(plot, chart, lists, step, onSelect) {
  const rowCount = Math.max(...lists.map((items) => items.length));
  const getClass = (item) => (lists[lists.length - 1].includes(item) ? "kept" : chart.answered.includes(item) ? "later" : "");
  const lines = lists.slice(1).flatMap((items, column) =>
    items.map((item, row) => {
      const previousRow = lists[column].indexOf(item);
      const path = `M${column + 0.5} ${previousRow + 0.5}c.5 0 .5 ${row - previousRow} 1 ${row - previousRow}`;
      return previousRow < 0 ? "" : `<path class="${getClass(item)}" d="${path}"/>`;
    }),
  );
  plot.innerHTML = `<svg viewBox="0 0 ${lists.length} ${rowCount}" preserveAspectRatio="none">${lines.join("")}</svg>`;
  const rankLabels = Array.from({ length: rowCount }, (_, row) => createElement("span", "", row + 1));
  plot.append(createElement("div", "ranks", ...rankLabels));
  lists.forEach((items, column) => {
    const cells = Array.from({ length: rowCount }, (_, row) => {
      const item = items[row];
      if (item === undefined) return createElement("div", "cell");
      const content = [createPicture(chart.pictures[item]), createElement("span", "", chart.names[item])];
      return createElement("div", "cell", createElement("div", `node ${getClass(item)}`, ...content));
    });
    const tick = createElement("b", "", chart.steps[column].tick);
    const element = createElement("div", column === step ? "size selected" : "size", ...cells, tick);
    plot.append(Object.assign(element, { onclick: () => onSelect(column) }));
  });
}

function renderStep(parent, chart, texts, lists, step) {
  const isLast = step === lists.length - 1;
  parent.querySelector("h3").textContent = chart.steps[step].heading;
  parent.querySelector("p").textContent = `${chart.steps[step].subset} ${lists[step].length ? "" : texts.empty}`;
  const rows = lists[step].map((item, row) => {
    const finalRank = lists[lists.length - 1].indexOf(item) + 1;
    const outcome = finalRank ? texts.kept.replace("{rank}", finalRank) : texts[chart.answered.includes(item) ? "later" : "dropped"];
    const name = createElement("span", "grow", chart.names[item]);
    const note = createElement("span", "muted", isLast ? "" : outcome);
    return createElement("li", "", createElement("b", "", row + 1), createPicture(chart.pictures[item]), name, note);
  });
  parent.querySelector("ol").replaceChildren(...rows);
}

function renderChart(root, { chart, texts }, select) {
  const find = (selector) => root.querySelector(selector);
  const method = chart.methods.find(({ id }) => id === selection.methodId) ?? chart.methods[0];
  const step = Math.min(selection.step ?? 0, chart.steps.length - 1);
  root.style.setProperty("--colour", method.colour);
  root.style.setProperty("--size-count", chart.steps.length);
  renderToggles(find(".methods"), chart.methods, method.id, (methodId) => select({ methodId }));
  renderPlot(find(".plot"), chart, method.lists, step, (step) => select({ step }));
  renderStep(find(".step"), chart, texts, method.lists, step);
  find(".later-key").hidden = !find(".node.later");
  find(".slider span").textContent = chart.title;
  const slider = Object.assign(find("input"), { max: chart.steps.length - 1, value: step });
  slider.setAttribute("aria-valuetext", chart.steps[step].heading);
  slider.oninput = () => select({ step: slider.valueAsNumber });
}

// An event sent during a script run or a navigation could interrupt it.
function isAppIdle() {
  const isNavigating = window.pendingNavigation?.button.isConnected;
  return !isNavigating && document.querySelector(".stApp").dataset.testScriptState === "notRunning";
}

export default function ({ data, parentElement, setTriggerValue }) {
  syncTheme(parentElement);
  const root = parentElement.querySelector(".view") ?? parentElement.appendChild(createElement("div", "view stack"));
  if (!root.firstChild) root.innerHTML = LAYOUT;
  for (const element of root.querySelectorAll("[data-text]")) element.textContent = data.texts[element.dataset.text];
  for (const element of root.querySelectorAll("[data-label]")) element.setAttribute("aria-label", data.texts[element.dataset.label]);
  let missingAxis = null;
  let requestTime = data.pending ? Date.now() : 0;

  function requestMissingAxis() {
    const { top, bottom } = root.getBoundingClientRect();
    const isNearViewport = top < innerHeight + 200 && bottom > 0;
    const interval = data.pending ? PROGRESS_INTERVAL_MS : RETRY_INTERVAL_MS;
    if (!missingAxis || !isNearViewport || !isAppIdle() || Date.now() - requestTime < interval) return;
    requestTime = Date.now();
    setTriggerValue("event", missingAxis);
  }

  function select(changes) {
    const axis = data.axes.find((id) => id === updateSelection(changes).axis) ?? data.axes[0];
    const options = data.axes.map((id) => ({ id, name: data.texts[id] }));
    renderToggles(root.querySelector(".axes"), options, axis, (axis) => select({ axis }));
    missingAxis = data.chart?.axis === axis ? null : axis;
    const isEmpty = root.classList.toggle("empty", Boolean(missingAxis) || !data.chart.methods.length);
    const [summary, text] = [root.querySelector(".summary"), missingAxis ? data.texts.loading : data.chart.summary];
    if (summary.textContent !== text) summary.textContent = text; // A live region announces every assignment.
    const isPending = data.pending?.axis === axis;
    Object.assign(root.querySelector("progress"), { hidden: !isPending, value: isPending ? data.pending.progress : 0 });
    if (!isEmpty) renderChart(root, data, select);
    if (changes) requestMissingAxis();
  }

  select();
  clearInterval(root.pollTimer);
  root.pollTimer = setInterval(requestMissingAxis, POLL_INTERVAL_MS);
  return () => clearInterval(root.pollTimer);
}
