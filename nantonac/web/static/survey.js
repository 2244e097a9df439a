// Client for the respondent's page: posts each action to the page's URL and renders the returned screen.
// An answer stays on screen until the server responds. Shares the scope of answer_list.js (see shell.py).
const REQUEST_TIMEOUT_MS = 20000;
const KIOSK_POLL_INTERVAL_MS = 15000;
const [INITIAL_RETRY_DELAY_MS, MAX_RETRY_DELAY_MS] = [500, 5000];

const mainElement = document.querySelector("main");
const noteElement = document.querySelector("#note");
let texts = JSON.parse(document.querySelector("#texts").textContent);
let currentScreen = {}; // The last rendered response.
let currentStep = null; // Its AnswerList or QuestionForm.
let stepTimer = null;
let [lastRequestId, renderedRequestId, pendingRequestCount] = [0, 0, 0];

// Equivalent to AbortSignal.timeout, which requires iOS 16.
function createTimeoutSignal(timeoutMs) {
  const controller = new AbortController();
  setTimeout(() => controller.abort(), timeoutMs);
  return controller.signal;
}

// Returns the parsed JSON response, or null on a network error, timeout or HTTP error.
async function postRequest(request) {
  try {
    const response = await fetch(location.href, {
      method: "POST",
      headers: { "Content-Type": "application/json" },
      body: JSON.stringify(request),
      signal: createTimeoutSignal(REQUEST_TIMEOUT_MS),
    });
    return response.ok ? await response.json() : null;
  } catch {
    return null;
  }
}

// On failure, calls `handleError(message, isRejected)`. `isRejected` is true if the server responded.
async function dispatchAction(request, handleError) {
  const requestId = ++lastRequestId;
  pendingRequestCount += 1;
  const response = await postRequest(request);
  pendingRequestCount -= 1;
  if (requestId < renderedRequestId) return; // The response to a later request is already rendered.
  if (response?.html) {
    renderedRequestId = requestId;
    renderScreen(response);
  } else if (response || request.action !== "submit") {
    handleError(response?.refused ?? texts.unavailable, Boolean(response));
  } else {
    handleError(navigator.onLine ? texts.failed : texts.offline);
  }
}

function renderScreen(screen) {
  const isUnchanged = screen.html === currentScreen.html && screen.key === currentScreen.key;
  if (!isUnchanged || screen.note) {
    noteElement.textContent = screen.note ?? "";
    noteElement.className = screen.saved ? "saved" : "";
  }
  if (isUnchanged) return;
  currentScreen = screen;
  texts = screen.texts ?? texts;
  for (const link of document.querySelectorAll("[data-text]")) link.textContent = texts[link.dataset.text];
  stepTimer?.stop();
  currentStep?.remove();
  deleteStaleDrafts(screen);
  document.title = screen.title || "Nantonac";
  Object.assign(document.documentElement, { lang: screen.language, dir: screen.direction });
  mainElement.innerHTML = screen.html; // Escaped by the server.
  syncMissingStudyText(screen);
  currentStep = createStep(screen);
  stepTimer = currentStep && new StepTimer(currentStep);
  mainElement.classList.add("double-tap-guard");
  setTimeout(() => mainElement.classList.remove("double-tap-guard"), DOUBLE_TAP_MS);
  // The builder's preview is in a frame, and must not take the focus from the field being edited.
  if (self === top || document.hasFocus()) mainElement.querySelector("h1").focus({ preventScroll: true });
  scrollTo(0, 0);
  loadSuggestions(mainElement.querySelector("#suggestions"));
}

// The server keeps no text of a deleted study, so a browser stores the message for that case.
function syncMissingStudyText({ missing: isMissing, drafts: draftKeyPrefix, language, direction }) {
  const storageKey = `nantonac:missing-text:${new URLSearchParams(location.search).get("study")}`;
  try {
    if (draftKeyPrefix && !language.startsWith("en")) {
      localStorage.setItem(storageKey, JSON.stringify([texts.not_found, language, direction]));
    } else if (isMissing && localStorage.getItem(storageKey)) {
      const [text, lang, dir] = JSON.parse(localStorage.getItem(storageKey));
      mainElement.querySelector("h1").textContent = text;
      Object.assign(document.documentElement, { lang, dir });
    }
  } catch {
    // localStorage is blocked, so the message is in the browser's language.
  }
}

function createStep({ key: stepKey, drafts: draftKeyPrefix, list: listData }) {
  const draftKey = draftKeyPrefix && draftKeyPrefix + stepKey;
  let step = null;
  let retryTimer = null;
  const serializeAnswer = () => JSON.stringify(["order", "ratings", "answer"].map((field) => step.draft[field]));
  // Retries with exponential backoff until the server responds or the answer changes. Submission is idempotent.
  const submitWithRetry = (request, submittedAnswer, delayMs) =>
    dispatchAction(request, (message, isRejected) => {
      step.resetSubmitState(message);
      const isAnswerCurrent = () => currentStep === step && serializeAnswer() === submittedAnswer;
      if (isRejected || !isAnswerCurrent()) return;
      const nextDelayMs = Math.min(2 * delayMs, MAX_RETRY_DELAY_MS);
      const retrySubmit = () => isAnswerCurrent() && submitWithRetry(request, submittedAnswer, nextDelayMs);
      clearTimeout(retryTimer);
      retryTimer = setTimeout(retrySubmit, delayMs * (0.5 + Math.random()));
    });
  // The request includes `stepKey`, so that the server cannot apply the answer to another step.
  const sendAnswer = ({ answer, order, ratings, moves }) => {
    const seconds = stepTimer.saveElapsedTime();
    noteElement.textContent = noteElement.className = "";
    const request = { action: "submit", key: stepKey, answer: answer ?? order ?? ratings, moves, seconds };
    clearTimeout(retryTimer);
    submitWithRetry(request, serializeAnswer(), INITIAL_RETRY_DELAY_MS);
  };
  if (listData) {
    const data = { ...listData, key: draftKey, draft: stepKey, replies: 0, problem: "" };
    step = new AnswerList(mainElement.querySelector("#list"), data);
    step.updateData(data, sendAnswer);
  } else if (mainElement.querySelector("#question")) {
    step = new QuestionForm(mainElement.querySelector("#question"), draftKey, texts, sendAnswer);
  }
  return step;
}

// Keeps only the current step's draft, so that a shared device retains no other respondent's answers.
function deleteStaleDrafts({ drafts: draftKeyPrefix, key: stepKey, paused: isPaused }) {
  if (!draftKeyPrefix || isPaused) return;
  const storagePrefix = getDraftStorageKey(draftKeyPrefix);
  deleteDrafts((storageKey) => storageKey.startsWith(storagePrefix) && storageKey !== storagePrefix + stepKey);
}

// A separate request, so that the completion screen does not wait for a model to be fitted.
async function loadSuggestions(container) {
  if (!container?.isConnected) return;
  const response = await postRequest({ action: "suggest" });
  if (response) container.innerHTML = response.extra ?? "";
  else setTimeout(loadSuggestions, MAX_RETRY_DELAY_MS / 2, container);
}

function openSurvey() {
  dispatchAction({ action: "open" }, (message) => {
    mainElement.replaceChildren();
    const card = appendElement(mainElement, "section", "card status-card");
    appendElement(card, "h1", "", message).setAttribute("role", "alert");
    appendElement(mainElement, "button", "primary", texts.retry).onclick = openSurvey;
  });
}

// Another tab may have advanced the survey, or an idle kiosk session may have expired.
function refreshScreen() {
  const isKioskActive = currentScreen.kiosk && Date.now() - currentStep?.lastActivityTime < 2 * KIOSK_POLL_INTERVAL_MS;
  if (currentScreen.html && !pendingRequestCount) dispatchAction({ action: isKioskActive ? "stay" : "look" }, () => {});
}

mainElement.addEventListener("submit", (event) => event.preventDefault());
mainElement.addEventListener("click", ({ target }) => {
  const button = target.closest("button");
  if (button?.matches(".footer .primary")) noteElement.textContent = noteElement.className = "";
  if (button?.matches("[data-reveal]")) {
    const confirmation = button.form.querySelector(".confirm");
    confirmation.hidden = !confirmation.hidden;
    (confirmation.hidden ? confirmation.previousElementSibling : confirmation.lastElementChild).focus();
  } else if (button?.dataset.action && !button.form.ariaBusy) {
    const { form } = button;
    const messageElement = form.querySelector(".message");
    messageElement.textContent = "";
    form.ariaBusy = "true";
    const request = { action: button.dataset.action, key: currentScreen.key, receipt: form.elements.receipt?.value };
    dispatchAction(request, (message) => (messageElement.textContent = message)).then(() => (form.ariaBusy = null));
  }
});
addEventListener("pageshow", (event) => event.persisted && refreshScreen());
setInterval(() => currentScreen.kiosk && refreshScreen(), KIOSK_POLL_INTERVAL_MS);
openSurvey();
