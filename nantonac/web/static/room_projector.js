// Client for the projector and the teacher's notes: polls the page's URL, and posts the teacher's actions to it.
const POLL_INTERVAL_MS = 300;
const [POLL_TIMEOUT_MS, ACTION_TIMEOUT_MS] = [5000, 20000];
const ACTION_ERROR_MS = 5000; // How long a failed action's message outlasts successful polls.
// After a stage change or a question, a press this soon is the second half of a double press.
const GUARD_MS = 800;
const DIRECTIONS_BY_KEY = {
  ArrowRight: "next", ArrowDown: "next", PageDown: "next", " ": "next",
  ArrowLeft: "previous", ArrowUp: "previous", PageUp: "previous",
};

const screenElement = document.querySelector("main");
const noteElement = document.querySelector("#note");
const pageUrl = new URL(location);
const roomCode = pageUrl.searchParams.get("room");
const htmlBySectionId = new Map();
let [state, digest] = [{}, ""];
let [lastRequestId, renderedRequestId, pendingActionCount, guardEndTime, errorEndTime] = [0, 0, 0, 0, 0];
let actionQueue = Promise.resolve();
let unconfirmedRequest = null;

const findElement = (selector) => screenElement.querySelector(selector);
const isGuarded = () => performance.now() < guardEndTime;

async function sendRequest(request) {
  const requestId = ++lastRequestId;
  const controller = new AbortController();
  setTimeout(() => controller.abort(), request.action === "poll" ? POLL_TIMEOUT_MS : ACTION_TIMEOUT_MS);
  const reply = await fetch(pageUrl, { method: "POST", body: JSON.stringify({ ...request, digest }), signal: controller.signal })
    .then((response) => response.json())
    .catch(() => ({ error: findElement("#header")?.dataset.error ?? "The server cannot be reached. Reconnecting…" }));
  if (requestId < renderedRequestId) return; // The response to a later request is already rendered.
  renderedRequestId = requestId;
  if (reply.error) errorEndTime = performance.now() + (request.action === "poll" ? 0 : ACTION_ERROR_MS);
  if (reply.error || performance.now() > errorEndTime) noteElement.textContent = reply.error ?? "";
  if (reply.location) location.assign(reply.location);
  else if (reply.question) askQuestion(reply, request);
  else if (reply.html && reply.digest !== digest) renderContent(reply);
}

// Replaces only the sections that changed, so that a new count disturbs no menu, lesson step or focus.
function renderContent(reply) {
  const template = Object.assign(document.createElement("template"), { innerHTML: reply.html }); // Escaped by the server.
  const sections = [...template.content.children];
  const focusedId = document.activeElement.id;
  if (!reply.state || !state.stage) screenElement.replaceChildren();
  for (const section of sections) {
    const [current, html] = [document.getElementById(section.id), section.outerHTML];
    if (!current) screenElement.append(section);
    else if (htmlBySectionId.get(section.id) !== html) current.replaceWith(section);
    htmlBySectionId.set(section.id, html);
  }
  if (focusedId) document.getElementById(focusedId)?.focus();
  if (state.stage && reply.state?.stage !== state.stage) startGuard();
  [state, digest] = [reply.state ?? {}, reply.digest];
  Object.assign(screenElement.dataset, state);
  screenElement.className = !reply.state ? "" : findElement("#clock") ? "notes" : "screen";
  document.documentElement.classList.toggle("projected", screenElement.className === "screen");
  document.title = `${findElement("h1").textContent} · Nantonac`;
  document.documentElement.lang = findElement("#header")?.lang ?? "en";
  if (state.slide) setQueryParameter("slide", state.slide);
  const host = findElement("#lesson");
  if (host && !host.shadowRoot) LessonView.attachTo(host, `nantonac:lesson:${roomCode}`, findElement("#header").dataset.error).showStep(host.dataset.step);
  updateControls();
}

function setQueryParameter(name, value) {
  if (pageUrl.searchParams.get(name) === value) return;
  pageUrl.searchParams.set(name, value);
  history.replaceState(null, "", pageUrl);
}

function startGuard() {
  guardEndTime = performance.now() + GUARD_MS;
  setTimeout(updateControls, GUARD_MS + 20);
}

function updateControls() {
  for (const button of screenElement.querySelectorAll("#next, #confirm")) button.setAttribute("aria-disabled", isGuarded());
  const clock = findElement("#clock");
  if (clock) {
    const seconds = Math.floor((Date.now() - (sessionStorage[`start:${roomCode}`] ??= Date.now())) / 1000);
    clock.textContent = `${Math.floor(seconds / 60)}:${String(seconds % 60).padStart(2, "0")}`;
  }
}

// Actions run in order. Each carries the stage that it was pressed on, and the server ignores it in another.
function enqueueAction(buildRequest, stage = state.stage) {
  pendingActionCount += 1;
  actionQueue = actionQueue.then(() => sendRequest({ stage, ...buildRequest() })).finally(() => (pendingActionCount -= 1));
}

// A held key turns slides, but has no stage, so it cannot start one.
function turnSlide(direction, isRepeat) {
  if (direction === "next" && isGuarded()) return;
  enqueueAction(() => ({ action: "show", slide: state[direction] }), isRepeat ? null : state.stage);
}

function askQuestion({ question, label }, request) {
  unconfirmedRequest = request;
  findElement("#question p").textContent = question;
  findElement("#confirm").textContent = label;
  if (!findElement("#question").open) findElement("#question").showModal();
  startGuard();
  updateControls();
}

const commands = {
  next: () => turnSlide("next"),
  previous: () => turnSlide("previous"),
  cancel: () => findElement("dialog[open]")?.close(),
  confirm() {
    if (isGuarded()) return;
    commands.cancel();
    enqueueAction(() => ({ ...unconfirmedRequest, confirmed: true }));
  },
  menu() {
    findElement("#menu").showModal();
    findElement(`#menu [data-slide="${state.slide}"]`).focus();
  },
  notes: () => open(`?${new URLSearchParams({ room: roomCode, view: "notes" })}`, "nantonac-notes", "width=900,height=760"),
  fullscreen: () => (document.fullscreenElement ? document.exitFullscreen() : document.documentElement.requestFullscreen?.()),
  restartClock: () => sessionStorage.removeItem(`start:${roomCode}`),
};

screenElement.addEventListener("click", ({ target }) => {
  const { command, action, slide } = target.closest("button")?.dataset ?? {};
  if (command) commands[command]();
  if (action && (action === "show" || !pendingActionCount)) {
    commands.cancel();
    enqueueAction(() => ({ action, slide }));
  }
});
screenElement.addEventListener("change", ({ target }) => target.id === "address" && setQueryParameter("address", target.value));
addEventListener("keydown", (event) => {
  if (!state.stage || event.ctrlKey || event.metaKey || event.altKey || event.target.matches("select")) return;
  const direction = event.key === " " && event.shiftKey ? "previous" : DIRECTIONS_BY_KEY[event.key];
  const dialog = findElement("dialog[open]");
  if (dialog && event.key === " " && (dialog.id === "menu" || event.target.id !== "confirm")) return; // It presses the focused button.
  if (!direction) {
    if (!dialog && !event.repeat) commands[{ m: "menu", n: "notes", f: "fullscreen" }[event.key.toLowerCase()]]?.();
    return;
  }
  event.preventDefault();
  if (!dialog) turnSlide(direction, event.repeat);
  else if (dialog.id === "question") event.repeat || commands[direction === "next" ? "confirm" : "cancel"]();
  else {
    const buttons = [...dialog.querySelectorAll("button")];
    buttons[buttons.indexOf(document.activeElement) + (direction === "next" ? 1 : -1)]?.focus();
  }
});
// Firefox presses a focused button when Space is released, even if the keydown was cancelled.
addEventListener("keyup", (event) => event.key === " " && state.stage && !findElement("dialog[open]") && event.preventDefault());

async function pollRoom() {
  if (!pendingActionCount) await sendRequest({ action: "poll" });
  updateControls();
  setTimeout(pollRoom, POLL_INTERVAL_MS);
}

// A link to a slide has no stage, so it cannot reveal the results.
const linkedSlide = pageUrl.searchParams.get("slide");
if (linkedSlide) enqueueAction(() => ({ action: "show", slide: linkedSlide }));
pollRoom();
